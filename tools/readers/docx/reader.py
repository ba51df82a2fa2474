"""The DOCX reader. It accepts tracked changes, and leaves out headers, footers and comments."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import docx
from docx.opc.exceptions import OpcError
from docx.oxml import parse_xml
from lxml import etree

from memory.errors import TooLarge
from tools.document import Content
from tools.readers import limits
from tools.readers.docx.numbering import Numbering, W, setting, whole_number
from tools.readers.marks import raised
from tools.readers.writer import Writer, body_size

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_HEADING_STYLE = re.compile(r"heading ?([1-9])", re.IGNORECASE)
_BODY_LEVEL = 9
_TEXTS = (W + "t", "{http://schemas.openxmlformats.org/officeDocument/2006/math}t")
_CHARACTERS = {W + "tab": " ", W + "ptab": " ", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "-"}
# A drawing is stored twice, the second time for old versions of Word.
_NOT_SHOWN = (
    W + "del",
    W + "moveFrom",
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
_NOTE_MARKS = {"footnote": "[{}]", "endnote": "[e{}]"}
_REFERENCES = {f"{W}{kind}Reference": mark for kind, mark in _NOTE_MARKS.items()}
_OFF = (None, "0", "false", "off")


def read(data: bytes) -> Content:
    if data.startswith(_OLD_OFFICE):
        # Word wraps an encrypted file in its old container.
        is_encrypted = "EncryptedPackage".encode("utf-16-le") in data
        raise limits.encrypted() if is_encrypted else limits.unsupported_format("The old .doc format")
    try:
        _check_archive(data)
        document = docx.Document(io.BytesIO(data))
        parts = {
            name: parse_xml(relation.target_part.blob)
            for relation in document.part.rels.values()
            if (name := relation.reltype.rpartition("/")[2]) in ("numbering", "footnotes", "endnotes")
        }
    except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, OpcError, KeyError, ValueError, EOFError):
        raise limits.damaged("DOCX") from None

    reader = _DocxReader(document.styles.element, Numbering(parts.get("numbering", etree.Element("none"))))
    _accept_changes(document.element)
    reader.add_blocks(document.element)
    for kind, mark in _NOTE_MARKS.items():
        for note in parts.get(f"{kind}s", ()):
            _accept_changes(note)
            if text := reader.one_line_text(note).strip():
                reader.writer.paragraph(f"{mark.format(note.get(W + 'id'))} {text}")
    return reader.writer.content()


def _check_archive(data: bytes) -> None:
    """Refuse an archive that is too large when unpacked, is encrypted, or is not a Word document."""
    # No member is ever unpacked beyond the size that it declares.
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
    if sum(member.file_size for member in members) > limits.EXPANDED_BYTES:
        raise TooLarge(f"The file expands to more than {limits.EXPANDED_BYTES // 2**20} MB.")
    if any(member.flag_bits & 1 for member in members):
        raise limits.encrypted()
    if not any(member.filename.startswith("word/") for member in members):
        raise limits.unsupported_format("An archive that is not a Word document")


def _accept_changes(root: Any) -> None:
    """Remove what tracked changes delete.

    A deleted row or paragraph must go altogether, or it would still take a number in its list.
    """
    rows = [row for row in root.iter(W + "tr") if setting(row, "trPr/del")]
    unended = [
        paragraph
        for paragraph in root.iter(W + "p")
        if setting(paragraph, "pPr/rPr/del") or setting(paragraph, "pPr/rPr/moveFrom")
    ]
    etree.strip_elements(root, *_NOT_SHOWN)
    for row in rows:
        row.getparent().remove(row)
    for paragraph in reversed(unended):  # So that no text is moved twice.
        _join_to_next(paragraph)


def _join_to_next(paragraph: Any) -> None:
    """Move what is left of a paragraph whose end was deleted to the start of the next one."""
    following = next(paragraph.itersiblings(W + "p", W + "tbl"), None)
    if _text(paragraph):
        if following is None or following.tag != W + "p":
            return
        for child in reversed([child for child in paragraph if child.tag != W + "pPr"]):
            following.insert(0, child)
    paragraph.getparent().remove(paragraph)


class _DocxReader:
    """Walks a document's paragraphs and tables, and passes them to a `Writer`."""

    def __init__(self, styles: Any, numbering: Numbering) -> None:
        self.writer = Writer()
        self._numbering = numbering
        self._styles = {style.get(W + "styleId"): style for style in styles.iter(W + "style")}
        self._default_style = next(
            (id for id, style in self._styles.items() if setting(style, "name") == "Normal"), None
        )
        self._default_size = setting(styles, "docDefaults/rPrDefault/rPr/sz")
        self._was_item = False

    def add_blocks(self, parent: Any) -> None:
        for block in _outermost(parent, "p", "tbl"):
            if block.tag == W + "p":
                self._add_paragraph(block)
                for box in _outermost(block, "txbxContent"):
                    self.add_blocks(box)
            elif self._is_layout(block):
                self.add_blocks(block)
            else:
                self.writer.table(self._rows(block))
                self._was_item = False

    def one_line_text(self, parent: Any) -> str:
        return " ".join(f"{self._label(each)} {_text(each)}".strip() for each in parent.iter(W + "p"))

    def _add_paragraph(self, paragraph: Any) -> None:
        label, text = self._label(paragraph), _text(paragraph).strip()
        if not text:
            return
        text = f"{label} {text}".lstrip()
        if rank := self._rank(paragraph):
            self.writer.heading(text, rank)
        else:
            size, bold = self._font(paragraph)
            self.writer.paragraph(text, size=size, bold=bold, tight=bool(label) and self._was_item)
        self._was_item = bool(label) and not rank

    def _style_chain(self, paragraph: Any) -> list[Any]:
        """Return the paragraph, its style and that style's ancestors. The first to set a property wins."""
        chain = [paragraph]
        style = self._styles.get(setting(paragraph, "pPr/pStyle") or self._default_style)
        while style is not None and style not in chain:
            chain.append(style)
            style = self._styles.get(setting(style, "basedOn"))
        return chain

    def _rank(self, paragraph: Any) -> int | None:
        """Return the paragraph's heading level, or None if it is not a heading."""
        for source in self._style_chain(paragraph):
            name = (setting(source, "name") or "").lower()
            if name.startswith("toc"):
                return None
            if (level := setting(source, "pPr/outlineLvl")) is not None:
                return depth + 1 if (depth := whole_number(level, _BODY_LEVEL)) < _BODY_LEVEL else None
            if numbered := _HEADING_STYLE.fullmatch(name):
                return int(numbered[1])
            if name in ("title", "subtitle"):
                return 1 if name == "title" else None
        return None

    def _label(self, paragraph: Any) -> str:
        """Return the paragraph's automatic number or bullet, and advance its list."""
        chain = self._style_chain(paragraph)
        if list_id := _first_setting(chain, "pPr/numPr/numId"):
            return self._numbering.next_label(list_id, whole_number(_first_setting(chain, "pPr/numPr/ilvl")))
        return ""

    def _font(self, paragraph: Any) -> tuple[float, bool]:
        """Return the paragraph's font size in points, and whether all of it is bold."""
        styles = self._style_chain(paragraph)[1:]
        size, bold = _first_setting(styles, "rPr/sz") or self._default_size, _first_setting(styles, "rPr/b")
        runs = [(run, text) for run in _outermost(paragraph, "r") if (text := _run_text(run).strip())]
        sizes = ((whole_number(setting(run, "rPr/sz") or size, 20) / 2, text) for run, text in runs)
        return body_size(sizes), all((setting(run, "rPr/b") or bold) not in _OFF for run, _ in runs)

    def _is_layout(self, table: Any) -> bool:
        """Return whether a table only frames ordinary text or divides the page."""
        if all(len(list(_outermost(row, "tc"))) < 2 for row in _outermost(table, "tr")):
            return True
        return any(
            self._rank(each) for row in list(_outermost(table, "tr"))[1:] for each in row.iter(W + "p")
        )

    def _rows(self, table: Any) -> Iterator[list[str]]:
        """Yield each row's cells. A cell that spans rows is repeated, so that every row can be read alone."""
        above: list[str] = []
        for row in _outermost(table, "tr"):
            cells = [""] * min(whole_number(setting(row, "trPr/gridBefore")), 63)
            for cell in _outermost(row, "tc"):
                continues = setting(cell, "tcPr/vMerge") not in (None, "restart") and len(cells) < len(above)
                cells.append(above[len(cells)] if continues else self.one_line_text(cell))
                cells += [""] * (min(whole_number(setting(cell, "tcPr/gridSpan")), 63) - 1)
            yield (above := cells)


def _first_setting(sources: list[Any], path: str) -> str | None:
    return next((value for source in sources if (value := setting(source, path)) is not None), None)


def _outermost(parent: Any, *names: str) -> Iterator[Any]:
    """Yield the outermost elements with these names, looking inside wrappers such as links and controls."""
    tags = [W + name for name in names]
    for child in parent:
        if child.tag in tags:
            yield child
        elif len(child):
            yield from _outermost(child, *names)


def _text(element: Any) -> str:
    """Return an element's text without that of its text boxes, which are paragraphs of their own."""
    return "".join(
        _run_text(child)
        if child.tag == W + "r"
        else (child.text or "")
        if child.tag in _TEXTS
        else _text(child)
        for child in element
    )


def _run_text(run: Any) -> str:
    if setting(run, "rPr/vanish") not in _OFF:
        return ""
    parts = []
    for child in run:
        if child.tag in _TEXTS:
            parts.append(child.text or "")
        elif child.tag in _REFERENCES:
            parts.append(_REFERENCES[child.tag].format(child.get(W + "id")))
        elif child.tag == W + "ruby":
            parts += map(_text, _outermost(child, "rubyBase"))
        else:
            parts.append(_CHARACTERS.get(child.tag, ""))
    text = "".join(parts)
    return raised(text) if setting(run, "rPr/vertAlign") == "superscript" else text
