"""The ODT reader. Like the DOCX reader, it accepts tracked changes and leaves out comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from zipfile import ZipFile

from tools.document import Content
from tools.readers.body.content import content_of
from tools.readers.body.equations import from_mathml
from tools.readers.body.grid import SpanningCell, placed
from tools.readers.body.numbering import NumberedList
from tools.readers.body.parts import Font, Notes, Paragraph, Part, Run, inset, whole_number
from tools.readers.containers import open_archive, refusing_damage, xml_member
from tools.readers.marks import check_box
from tools.readers.word.fields import list_value
from tools.readers.word.odt_styles import TEXT, OdtStyles, margins_of

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_DRAWING = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_FORM = "{urn:oasis:names:tc:opendocument:xmlns:form:1.0}"
_FIELD = "{urn:openoffice:names:experimental:ooo-ms-interop:xmlns:field:1.0}"
_EXTENSION = "{urn:org:documentfoundation:names:experimental:office:xmlns:loext:1.0}"
_MATH = "{http://www.w3.org/1998/Math/MathML}math"
_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
_LINK = "{http://www.w3.org/1999/xlink}href"
_NOT_SHOWN = {
    *(_OFFICE + name for name in ("annotation", "forms")),
    *(TEXT + name for name in ("tracked-changes", "placeholder", "ruby-text", "number", "script")),
}
_CHARACTERS = {TEXT + "s": " ", TEXT + "tab": " ", TEXT + "line-break": "\n"}
_WHITE_SPACE = re.compile(r"[ \t\r\n]+")
_MAX_COUNT = 10_000


def read(data: bytes) -> Content:
    with refusing_damage("ODT"), open_archive(data) as archive:
        content = xml_member(archive, "content.xml")
        shared = [xml_member(archive, "styles.xml")] if "styles.xml" in archive.namelist() else []
        reader = _OdtReader(archive, content, OdtStyles(*shared, content))
        body = reader.parts(content.iterfind(_OFFICE + "body"))
        reader.notes.margins += (reader.parts(each) for root in shared for each in margins_of(root, content))
        return content_of(body, reader.notes)


@dataclass
class _Item:
    """The list item that a paragraph stands in."""

    numbered: NumberedList
    depth: int
    has_label: bool = True
    """Whether its label is still to be written."""


@dataclass
class _Line:
    """What a paragraph holds so far."""

    runs: list[Run] = field(default_factory=list)
    boxes: list[Part] = field(default_factory=list)


class _OdtReader:
    """Walks a document's paragraphs, lists and tables in order."""

    def __init__(self, archive: ZipFile, content: Any, styles: OdtStyles) -> None:
        self.notes = Notes()
        self._archive = archive
        self._styles = styles
        self._controls = {
            each.get(_FORM + "id") or each.get(_XML_ID): each for each in content.iter(_FORM + "*")
        }
        self._headings = NumberedList(styles.list_levels(None))
        self._lists: dict[str | None, NumberedList] = {}

    def parts(self, elements: Any, item: _Item | None = None) -> list[Part]:
        parts: list[Part] = []
        for element in elements:
            if element.tag in (TEXT + "p", TEXT + "h"):
                parts += self._paragraph(element, item)
            elif element.tag == TEXT + "list":
                parts += self._list(element, item)
            elif element.tag == _TABLE + "table":
                parts.append(placed(self._rows(element)))
            elif _is_shown(element):
                parts += self.parts(element, item)
        return parts

    def _paragraph(self, element: Any, item: _Item | None) -> list[Part]:
        label, rank = "", self._styles.rank(element)
        if item and item.has_label:
            label, item.has_label = item.numbered.next_label(item.depth), False
        elif rank and element.tag == TEXT + "h" and self._is_numbered_heading(element):
            if element.get(TEXT + "restart-numbering") == "true":
                self._headings.restarts[rank - 1] = whole_number(element.get(TEXT + "start-value"), 1)
            label = self._headings.next_label(rank - 1)
        line = _Line()
        self._add_inline(element, self._styles.font("paragraph", element, Font(size=12)), line)
        return [Paragraph(line.runs, label, rank), *line.boxes]

    def _is_numbered_heading(self, heading: Any) -> bool:
        return heading.get(TEXT + "is-list-header") != "true" and self._styles.list_name(heading) != ""

    def _list(self, element: Any, outer: _Item | None) -> list[Part]:
        numbered, depth = (outer.numbered, outer.depth + 1) if outer else (self._top_list(element), 0)
        parts = []
        for item in element:
            if start := item.get(TEXT + "start-value"):
                numbered.restarts[depth] = whole_number(start)
            parts += self.parts(item, _Item(numbered, depth, item.tag == TEXT + "list-item"))
        return parts

    def _top_list(self, element: Any) -> NumberedList:
        """Return a list that starts anew, or counts on from the one that it continues."""
        first = next(element.iter(TEXT + "p", TEXT + "h"), element)
        name = element.get(TEXT + "style-name") or self._styles.list_name(first) or ""
        levels = self._styles.list_levels(name)
        continues = element.get(TEXT + "continue-numbering") == "true"
        earlier = self._lists.get(element.get(TEXT + "continue-list") or (name if continues else "none"))
        numbered = NumberedList(levels, earlier.counts if earlier else {}) if levels else self._headings
        self._lists[name] = self._lists[element.get(_XML_ID)] = numbered
        return numbered

    def _rows(self, parent: Any) -> Iterator[tuple[list[SpanningCell], bool]]:
        """Yield each row's cells and whether it is a header, looking inside groups of rows."""
        for row in parent:
            if row.tag != _TABLE + "table-row":
                yield from self._rows(row)
                continue
            cells = []
            for cell in row.iterchildren(_TABLE + "table-cell"):
                columns, height = _count(cell, "columns-spanned"), _count(cell, "rows-spanned")
                cells += [SpanningCell(self.parts(cell), columns, height)] * _count(cell, "columns-repeated")
            yield from [(cells, parent.tag == _TABLE + "table-header-rows")] * _count(row, "rows-repeated")

    def _add_inline(self, parent: Any, font: Font, line: _Line) -> None:
        line.runs.append(Run(_WHITE_SPACE.sub(" ", parent.text or ""), font))
        for child in parent:
            if not _is_shown(child):
                pass
            elif (run := self._run(child, font)) is not None:
                line.runs.append(run)
            elif child.tag.startswith(_DRAWING):
                line.boxes += self.parts(child) if not font.is_hidden else ()
            else:
                self._add_inline(child, self._styles.font("text", child, font), line)
            line.runs.append(Run(_WHITE_SPACE.sub(" ", child.tail or ""), font))

    def _run(self, element: Any, font: Font) -> Run | None:
        """Return the text that an element stands for, if it stands for any."""
        tag = element.tag
        if tag in _CHARACTERS:
            return Run(_CHARACTERS[tag], font._replace(name=""))
        if tag in (TEXT + "page-number", TEXT + "page-count"):
            return Run(element.text or "", font._replace(is_page_number=True))
        if tag == TEXT + "note":
            return self.notes.add(
                self.parts(element), font, is_endnote=element.get(TEXT + "note-class") == "endnote"
            )
        if tag == _FIELD + "fieldmark":
            return inset(_field_value(element), font)
        if tag == _DRAWING + "control":
            control = self._controls.get(element.get(_DRAWING + "control"))
            return None if control is None else inset(_control_value(control), font)
        if element.get(_EXTENSION + "checkbox") == "true":
            return inset(check_box(element.get(_EXTENSION + "checked") == "true"), font)
        if tag == _DRAWING + "frame" and (equation := self._equation(element)) is not None:
            return inset(from_mathml(equation), font)
        return None

    def _equation(self, frame: Any) -> Any:
        """Return the MathML in a frame or in the object that it shows, or None."""
        for shown in frame.iterchildren(_DRAWING + "object"):
            path = f"{shown.get(_LINK, '').removeprefix('./').rstrip('/')}/content.xml"
            root = xml_member(self._archive, path) if path in self._archive.NameToInfo else shown
            return next(root.iter(_MATH), None)
        return None


def _is_shown(element: Any) -> bool:
    return not (
        element.tag in _NOT_SHOWN
        or element.get(TEXT + "display") == "none"
        or "true" in (element.get(TEXT + "is-hidden"), element.get(_EXTENSION + "showing-place-holder"))
    )


def _count(element: Any, name: str) -> int:
    return min(max(whole_number(element.get(f"{_TABLE}number-{name}")), 1), _MAX_COUNT)


def _field_value(mark: Any) -> str:
    """Return what a check box or a drop-down in Word's manner shows."""
    pairs = [(each.get(_FIELD + "name"), each.get(_FIELD + "value", "")) for each in mark]
    if mark.get(_FIELD + "type", "").endswith("FORMCHECKBOX"):
        return check_box(dict(pairs).get("Checkbox_Checked") == "true")
    entries = [value for name, value in pairs if name == "Dropdown_ListEntry"]
    return list_value(entries, whole_number(dict(pairs).get("Dropdown_Selected")), 0)


def _control_value(control: Any) -> str:
    """Return what a form's control shows."""

    def current(element: Any, name: str) -> str:
        return str(element.get(f"{_FORM}current-{name}", element.get(_FORM + name, "")))

    label = control.get(_FORM + "label", "")
    if control.tag in (_FORM + "checkbox", _FORM + "radio"):
        is_checked = current(control, "state") == "checked" or current(control, "selected") == "true"
        return f"{check_box(is_checked)} {label}".strip()
    options = control.iterchildren(_FORM + "option")
    chosen = [option.get(_FORM + "label", "") for option in options if current(option, "selected") == "true"]
    return ", ".join(chosen) or current(control, "value") or label
