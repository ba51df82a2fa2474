"""The XLSX reader.

It parses the XML itself: no library gives a cell's stored value, format, font, formula and merges in one
pass over a sheet that need not fit in memory.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import Any
from zipfile import ZipFile

from lxml import etree

from tools.document import Content
from tools.readers.containers import open_archive, refusing_damage, streamed_elements
from tools.readers.marks import Marks
from tools.readers.workbook.layout import workbook_content
from tools.readers.workbook.number_formats import BUILT_IN_FORMATS
from tools.readers.workbook.sheets import (
    CellFont,
    MergedRange,
    Runs,
    Sheet,
    SheetCell,
    number_cell,
    text_cell,
    uncalculated_cell,
    value_cell,
)

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_ON = ("1", "true")
_DIGITS = "0123456789"
_DEFAULT_STYLE = ("", CellFont())


def read(data: bytes) -> Content:
    with refusing_damage("XLSX"), open_archive(data) as archive:
        return workbook_content(_XlsxReader(archive).sheets())


class _XlsxReader:
    """Reads a workbook's shared strings and styles, and then its sheets one at a time."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.lower(): name for name in archive.namelist()}
        [self._path] = self._related("", "officeDocument").values()
        self._book = self._parsed(self._path)
        self._from_1904 = self._has_setting("workbookPr", "date1904")
        # Such a workbook holds a zero in place of each formula's result.
        self._awaits_calculation = self._has_setting("calcPr", "fullCalcOnLoad")
        self._styles = {str(index): style for index, style in enumerate(self._cell_styles())}
        self._strings = [
            _runs(string)
            for path in self._related(self._path, "sharedStrings").values()
            for string in streamed_elements(archive, path, "si")
        ]
        self._shared_cell = cache(lambda index, font: text_cell(self._strings[int(index)], font))

    def sheets(self) -> Iterator[Sheet]:
        """Yield the sheets that have cells, and not those that are only a chart."""
        paths = self._related(self._path, "worksheet")
        for entry in self._book.iterfind("{*}sheets/{*}sheet"):
            if path := next((paths.get(id) for name, id in entry.items() if name.endswith("}id")), None):
                sheet = Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
                self._add_cells(sheet, path)
                self._add_notes(sheet, path)
                yield sheet

    def _add_cells(self, sheet: Sheet, path: str) -> None:
        row = -1
        for element in streamed_elements(self._archive, path, "row", "mergeCell"):
            if merged := element.get("ref"):
                (top, left), (bottom, right) = (_place(merged.split(":")[end]) for end in (0, -1))
                sheet.merged.append(MergedRange(top, left, bottom + 1, right + 1))
                continue
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                address = cell.get("r")
                column = _column(address.rstrip(_DIGITS)) if address else column + 1
                if len(cell):
                    sheet.put(row, column, self._cell(cell))

    def _cell(self, element: Any) -> SheetCell:
        code, font = self._styles.get(element.get("s", "0"), _DEFAULT_STYLE)
        kind, value, formula = element.get("t", "n"), "", None
        for child in element:
            if (tag := child.tag).endswith("}v"):
                value = child.text or ""
            elif tag.endswith("}f"):
                formula = child.text or ""
            elif tag.endswith("}is"):
                return text_cell(_runs(child), font)
        if kind == "str":
            return text_cell([(_unescaped(value), None)], font)
        if formula is not None and (not value or (value == "0" and self._awaits_calculation)):
            return uncalculated_cell(formula, font)
        if not value:
            return SheetCell("")
        if kind == "s":
            return self._shared_cell(value, font)
        if kind == "n":
            return number_cell(float(value), code, font, from_1904=self._from_1904)
        if kind == "b":
            return value_cell("TRUE" if value in _ON else "FALSE", font)
        return value_cell(value.removesuffix("Z").removesuffix("T00:00:00") if kind == "d" else value, font)

    def _add_notes(self, sheet: Sheet, path: str) -> None:
        for comments in self._related(path, "comments").values():
            for comment in self._parsed(comments).iter("{*}comment"):
                text = "".join(each.text or "" for each in comment.iter("{*}t"))
                sheet.add_comment(*_place(comment.attrib["ref"]), text)
        for drawing in self._related(path, "drawing").values():
            for paragraph in self._parsed(drawing).iterfind(".//{*}txBody/{*}p"):
                if text := "".join(each.text or "" for each in paragraph.iter("{*}t")).strip():
                    sheet.notes.append(text)

    def _cell_styles(self) -> Iterator[tuple[str, CellFont]]:
        """Yield the number format and the font of each cell style."""
        for path in self._related(self._path, "styles").values():
            styles = self._parsed(path)
            codes = BUILT_IN_FORMATS | {
                int(each.attrib["numFmtId"]): each.get("formatCode", "")
                for each in styles.iterfind("{*}numFmts/{*}numFmt")
            }
            fonts = dict(enumerate(map(_font, styles.iterfind("{*}fonts//{*}font"))))
            for style in styles.iterfind("{*}cellXfs//{*}xf"):
                code_id, font_id = int(style.get("numFmtId", 0)), int(style.get("fontId", 0))
                yield codes.get(code_id, ""), fonts.get(font_id, CellFont())

    def _has_setting(self, tag: str, name: str) -> bool:
        return any(each.get(name) in _ON for each in self._book.iterfind("{*}" + tag))

    def _related(self, path: str, kind: str) -> dict[str, str]:
        """Return the paths of the parts of one kind to which a part refers, by their ids."""
        folder, name = posixpath.split(path)
        if not (index := self._names.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())):
            return {}
        targets = {
            each.attrib["Id"]: posixpath.normpath(posixpath.join(folder, each.attrib["Target"]))
            .lstrip("/")
            .lower()
            for each in self._parsed(index)
            if each.get("Type", "").endswith(f"/{kind}")
        }
        # A missing sheet is damage, where missing styles or drawings are not.
        return {id: self._names[to] for id, to in targets.items() if kind == "worksheet" or to in self._names}

    def _parsed(self, path: str) -> Any:
        return etree.fromstring(self._archive.read(path), etree.XMLParser(resolve_entities=False))


def _runs(string: Any) -> Runs:
    """Return the runs of a string, without the phonetic guides that Japanese text carries."""
    runs: list[tuple[str, CellFont | None]] = []
    for child in string:
        if child.tag.endswith("}t"):
            runs.append((_unescaped(child.text or ""), None))
        elif child.tag.endswith("}r"):
            font = child.find("{*}rPr")
            runs.append((_unescaped(child.findtext("{*}t", "")), None if font is None else _font(font)))
    return runs


def _font(element: Any) -> CellFont:
    values = {etree.QName(child).localname: child.get("val", "1") for child in element.iterchildren("{*}*")}
    position = values.get("vertAlign")
    marks = Marks(values.get("strike") in _ON, position == "superscript", position == "subscript")
    return CellFont(values.get("name") or values.get("rFont", ""), values.get("b") in _ON, marks)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)


def _place(address: str) -> tuple[int, int]:
    """Return the row and the column, from 0, of an address such as `B7`."""
    letters = address.rstrip(_DIGITS)
    return int(address[len(letters) :]) - 1, _column(letters)


@cache
def _column(letters: str) -> int:
    return sum((int(letter, 36) - 9) * 26**power for power, letter in enumerate(reversed(letters))) - 1
