"""The DOCX reader. It accepts tracked changes, and leaves out comments."""

import io
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from docx.opc.exceptions import OpcError
from docx.opc.part import XmlPart
from docx.oxml import parse_xml
from docx.package import Package
from lxml import etree

from tools.document import Content
from tools.readers import formats
from tools.readers.body.content import content_of
from tools.readers.body.equations import OMML, UNREAD_EQUATION, from_omml
from tools.readers.body.parts import Cell, Font, Notes, Paragraph, Part, Row, Run, Table, inset, whole_number
from tools.readers.containers import refusing_damage
from tools.readers.marks import check_box
from tools.readers.word.docx_markup import DocxStyles, W, is_on, number_setting, outermost, setting
from tools.readers.word.docx_unseen import hide_unreadable
from tools.readers.word.fields import Fields, is_page_field, list_value

_W14 = "{http://schemas.microsoft.com/office/word/2010/wordml}"
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_DIAGRAM = "{http://schemas.openxmlformats.org/drawingml/2006/diagram}"
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_WORD_ART = "{urn:schemas-microsoft-com:vml}textpath"
_CHARACTERS = {W + "tab": " ", W + "ptab": " ", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "-"}
# A drawing is stored twice, the second time for old versions of Word.
_NOT_SHOWN = (
    W + "del",
    W + "moveFrom",
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
_NOTE_KINDS = {W + "footnoteReference": "footnotes", W + "endnoteReference": "endnotes"}
_RELATED_KINDS = ("styles", "numbering", "footnotes", "endnotes", "settings")
_KINDS_BY_ID = ("diagramData", "header", "footer")
_MAX_COLUMNS = 1000


def read(data: bytes) -> Content:
    with refusing_damage("DOCX", OpcError):
        main = Package.open(io.BytesIO(data)).main_document_part
        # There is one part of each kind, but for those that the text names by id.
        related, inserted = {}, {}
        for id, relation in main.rels.items():
            if (kind := relation.reltype.rpartition("/")[2]) in (*_RELATED_KINDS, *_KINDS_BY_ID):
                related[id if kind in _KINDS_BY_ID else kind] = _root(relation.target_part)
            elif kind == "aFChunk":
                inserted[id] = relation.target_part
        none = etree.Element("none")
        styles = DocxStyles(related.get("styles", none), related.get("numbering", none))
        reader, document = _DocxReader(styles, related, inserted), _root(main)
        margins = list(dict.fromkeys(_margins(document, related)))
        hide_unreadable(document, margins, styles)
        body = reader.parts(document)
        reader.notes.margins += map(reader.parts, margins)
        return content_of(body, reader.notes)


def _margins(document: Any, related: dict[str, Any]) -> Iterator[Any]:
    """Yield the headers and footers that show. A file also keeps those that were switched off."""
    has_even = is_on(related.get("settings"), "evenAndOddHeaders")
    for reference in document.iter(W + "headerReference", W + "footerReference"):
        is_shown = {"first": is_on(reference.getparent(), "titlePg"), "even": has_even}
        if (
            is_shown.get(reference.get(W + "type"), True)
            and (id := reference.get(_RELATION + "id")) in related
        ):
            yield related[id]


def _root(part: Any) -> Any:
    """Return a part's XML, with its changes accepted and its controls settled."""
    root = part.element if isinstance(part, XmlPart) else parse_xml(part.blob)
    _accept_changes(root)
    _settle_controls(root)
    return root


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
    if any(each.text for each in paragraph.iter(W + "t", OMML + "t")):
        if following is None or following.tag != W + "p":
            return
        for child in reversed([child for child in paragraph if child.tag != W + "pPr"]):
            following.insert(0, child)
    paragraph.getparent().remove(paragraph)


def _settle_controls(root: Any) -> None:
    """Leave in each content control what was filled in: a check box's state, and no prompt."""
    for control in root.iter(W + "sdt"):
        content, box = control.find(W + "sdtContent"), control.find(f"{W}sdtPr/{_W14}checkbox")
        if content is None or (box is None and not is_on(control, "sdtPr/showingPlcHdr")):
            continue
        runs = list(outermost(content, "r"))
        for run in runs:
            run.clear()
        if box is not None:
            is_checked = any(
                each.get(_W14 + "val", "1") in ("1", "true") for each in box.iter(_W14 + "checked")
            )
            run = runs[0] if runs else etree.SubElement(content, W + "r")
            etree.SubElement(run, W + "t").text = check_box(is_checked)


class _DocxReader:
    """Walks a document's paragraphs and tables in order."""

    def __init__(self, styles: DocxStyles, related: dict[str, Any], inserted: dict[str, Any]) -> None:
        self.notes = Notes()
        self._styles = styles
        self._related = related
        self._inserted = inserted
        self._fields = Fields()
        self._unused_notes = {
            (kind, note.get(W + "id")): note
            for kind in _NOTE_KINDS.values()
            for note in related.get(kind, ())
        }

    def parts(self, parent: Any) -> list[Part]:
        parts: list[Part] = []
        for block in outermost(parent, "p", "tbl", "altChunk"):
            if block.tag == W + "tbl":
                parts.append(self._table(block))
            elif block.tag == W + "p":
                parts += self._paragraph(block)
            elif file := self._inserted.pop(block.get(_RELATION + "id"), None):
                # Programs that write reports insert whole files, which Word converts when it opens them.
                text = formats.read(formats.format_of(file.partname, file.blob), file.blob).text
                parts.append(Paragraph([Run(text)], is_verbatim=True))
        return parts

    def _paragraph(self, paragraph: Any) -> list[Part]:
        """Return a paragraph, followed by its text boxes."""
        label, boxes = self._styles.next_label(paragraph), list[Part]()
        runs = list(self._runs(paragraph, self._styles.paragraph_font(paragraph), boxes))
        self._fields.drop_unfinished()
        return [Paragraph(runs, label, self._styles.rank(paragraph)), *boxes]

    def _table(self, table: Any) -> Table:
        widths = [
            max(whole_number(each.get(W + "w")), 1) for each in table.iterfind(f"{W}tblGrid/{W}gridCol")
        ]
        edges = [0, *accumulate([*widths, *[1] * _MAX_COLUMNS])]
        rows: list[Row] = []
        for row in outermost(table, "tr"):
            cells: list[Cell] = []
            column = _span(row, "trPr/gridBefore", 0)
            for cell in outermost(row, "tc"):
                left, column = edges[column], min(column + _span(cell, "tcPr/gridSpan", 1), _MAX_COLUMNS)
                if cells and setting(cell, "tcPr/hMerge") not in (None, "restart"):
                    cells[-1].right = edges[column]
                else:
                    continues = bool(rows) and setting(cell, "tcPr/vMerge") not in (None, "restart")
                    cells.append(Cell([] if continues else self.parts(cell), left, edges[column], continues))
            rows.append(Row(cells, is_on(row, "trPr/tblHeader")))
        return Table(rows)

    def _runs(self, parent: Any, font: Font, boxes: list[Part]) -> Iterator[Run]:
        """Yield the runs within an element, and add the paragraphs of its text boxes to `boxes`."""
        for child in parent:
            if child.tag == W + "r":
                yield from self._runs(child, self._styles.run_font(child, font), boxes)
            elif child.tag == W + "fldChar":
                yield from self._at_field_mark(child, font)
            elif child.tag in (W + "txbxContent", _DIAGRAM + "relIds"):
                boxes += self._box(child) if not font.is_hidden else ()
            elif child.tag == W + "fldSimple" and is_page_field(child.get(W + "instr", "")):
                yield from self._runs(child, font._replace(is_page_number=True), boxes)
            elif child.tag == W + "instrText":
                self._fields.instruct(child.text or "")
            elif (run := self._run(child, font)) is not None:
                yield from self._fields.shown(run)
            elif child.tag not in (W + "pPr", W + "rPr", W + "rt"):
                yield from self._runs(child, font, boxes)

    def _run(self, element: Any, font: Font) -> Run | None:
        """Return the text that an element stands for, if it stands for any."""
        tag = element.tag
        if tag == W + "t":
            return Run(element.text or "", font)
        if tag in _CHARACTERS:
            return Run(_CHARACTERS[tag], font._replace(name=""))
        if tag == W + "sym":
            sign = chr(int(element.get(W + "char", "20"), 16))
            return Run(sign, font._replace(name=element.get(W + "font", font.name)))
        if tag in (OMML + "oMath", OMML + "oMathPara"):
            looks = {self._styles.run_font(run, font) for run in element.iter(OMML + "r")}
            return inset(from_omml(element), looks.pop() if len(looks) == 1 else font)
        if tag == _WORD_ART and "WaterMark" not in element.getparent().get("id", ""):
            return inset(element.get("string", ""), font)
        if element.get("ProgID", "").startswith("Equation"):
            return inset(UNREAD_EQUATION, font)
        if tag in _NOTE_KINDS:
            note = self._unused_notes.pop((_NOTE_KINDS[tag], element.get(W + "id")), ())
            return self.notes.add(self.parts(note), font, is_endnote=tag == W + "endnoteReference")
        return None

    def _box(self, element: Any) -> list[Part]:
        """Return the paragraphs of a text box or a diagram."""
        if (diagram := self._related.get(element.get(_RELATION + "dm"))) is None:
            return self.parts(element)
        return [
            Paragraph(
                [Run(each.text or " ") for each in paragraph.iter(_DRAWING + "t", _DRAWING + "br")], "-"
            )
            for paragraph in diagram.iter(_DRAWING + "p")
        ]

    def _at_field_mark(self, mark: Any, font: Font) -> list[Run]:
        kind = mark.get(W + "fldCharType")
        if kind == "end":
            return self._fields.end(font)
        if kind == "separate":
            self._fields.separate()
        else:
            self._fields.begin()
            self._fields.fill(_form_value(mark))
        return []


def _span(element: Any, path: str, least: int) -> int:
    return min(max(number_setting(element, path) or 0, least), _MAX_COLUMNS)


def _form_value(mark: Any) -> str | None:
    """Return what a legacy check box or drop-down shows, or None for another field."""
    if (box := mark.find(f"{W}ffData/{W}checkBox")) is not None:
        return check_box(is_on(box, "default" if setting(box, "checked") is None else "checked"))
    if (choices := mark.find(f"{W}ffData/{W}ddList")) is not None:
        entries = [entry.get(W + "val", "") for entry in choices.iter(W + "listEntry")]
        return list_value(entries, number_setting(choices, "result"), number_setting(choices, "default") or 0)
    return None
