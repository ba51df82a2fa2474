"""The reader of ODS, the workbook format of LibreOffice."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from zipfile import ZipFile

from tools.document import Content
from tools.readers import limits
from tools.readers.containers import open_archive, refusing_damage, streamed_elements
from tools.readers.marks import Marks
from tools.readers.workbook.layout import workbook_content
from tools.readers.workbook.sheets import (
    CellFont,
    MergedRange,
    Sheet,
    SheetCell,
    number_cell,
    text_cell,
    uncalculated_cell,
    value_cell,
)

_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")
_DATA_STYLES = ("number-style", "currency-style", "boolean-style", "time-style")
_TRUTH_CODE = "BOOLEAN"
_SPACES = ("s", "tab", "line-break")


def read(data: bytes) -> Content:
    with refusing_damage("ODS"), open_archive(data) as archive:
        return workbook_content(_OdsReader().sheets(archive))


class _OdsReader:
    """Gathers the styles as they come, and turns each table that follows them into a sheet."""

    def __init__(self) -> None:
        self._styles: dict[str, dict[str, str]] = {}
        self._families: dict[str, str] = {}
        self._codes: dict[str, str] = {}
        self._column_styles: list[str] = []
        self._length = 0

    def sheets(self, archive: ZipFile) -> Iterator[Sheet]:
        sheet, row = Sheet(""), 0
        tags = ("font-face", "style", *_DATA_STYLES, "table-column", "table-row", "table")
        for path in (*{"styles.xml"}.intersection(archive.namelist()), "content.xml"):
            for element in streamed_elements(archive, path, *tags):
                settings = _attributes(element)
                if _name(element) == "table-row":
                    rows = range(row, row + int(settings.get("number-rows-repeated", 1)))
                    self._add_rows(sheet, element, rows)
                    row = rows.stop
                elif _name(element) == "table-column":
                    count = min(int(settings.get("number-columns-repeated", 1)), 2**14)
                    self._column_styles += [settings.get("default-cell-style-name", "")] * count
                elif _name(element) == "table":
                    sheet.name = settings.get("name", "")
                    sheet.is_hidden = (
                        self._styles.get(settings.get("style-name", ""), {}).get("display") == "false"
                    )
                    sheet.notes += self._text_boxes(element.iterfind("{*}shapes/*"))
                    yield sheet
                    sheet, row, self._column_styles = Sheet(""), 0, []
                else:
                    self._add_style(element, settings)

    def _add_style(self, element: Any, settings: dict[str, str]) -> None:
        name = settings.get("name", "")
        if _name(element) == "style":
            self._styles[name] = self._styles.get(settings.get("parent-style-name", ""), {}) | settings
            for properties in element:
                self._styles[name] |= _attributes(properties)
        elif _name(element) == "font-face":
            self._families[name] = settings.get("font-family", name).strip("'")
        elif _name(element) == "boolean-style":
            self._codes[name] = _TRUTH_CODE
        elif _name(element) == "time-style":
            self._codes[name] = "[h]:mm" + ":ss" * (element.find("{*}seconds") is not None)
        elif (positive := element.find("{*}map")) is not None:
            self._codes[name] = self._codes.get(_attributes(positive)["apply-style-name"], "")
        else:
            self._codes[name] = "".join(map(_format_code, element))

    def _add_rows(self, sheet: Sheet, element: Any, rows: range) -> None:
        """Add a row that stands for several alike."""
        columns = range(0)
        for source in element:
            settings = _attributes(source)
            columns = range(columns.stop, columns.stop + int(settings.get("number-columns-repeated", 1)))
            if _name(source) != "table-cell" or not (
                len(source) or settings.keys() & {"value-type", "formula"}
            ):
                continue
            top, left = rows.start, columns.start
            default_style = self._column_styles[left] if left < len(self._column_styles) else ""
            cell = self._cell(source, settings, settings.get("style-name", default_style))
            self._length += len(cell.text) * len(rows) * len(columns)
            limits.check_text(self._length)
            for row in rows if cell.text else ():
                for column in columns:
                    sheet.put(row, column, cell)
            down, across = (int(settings.get(f"number-{way}-spanned", 1)) for way in ("rows", "columns"))
            if down * across > 1:
                sheet.merged.append(MergedRange(top, left, top + down, left + across))
            sheet.notes += self._text_boxes(each for each in source if _name(each) not in ("p", "annotation"))
            if comment := " ".join(
                "".join(each.itertext()) for each in source.iterfind("{*}annotation/{*}p")
            ):
                sheet.add_comment(top, left, comment)

    def _cell(self, source: Any, settings: dict[str, str], style: str) -> SheetCell:
        font, kind = self._font(style, CellFont()), settings.get("value-type")
        code = self._codes.get(self._styles.get(style, {}).get("data-style-name", ""), "")
        if kind == "float" and (
            code == _TRUTH_CODE or settings.get("formula") in ("of:=TRUE()", "of:=FALSE()")
        ):
            return value_cell("TRUE" if float(settings["value"]) else "FALSE", font)
        if kind in ("float", "currency", "percentage"):
            return number_cell(float(settings["value"]), "0%" if kind == "percentage" else code, font)
        if kind == "date":
            return value_cell(settings["date-value"].removesuffix("T00:00:00").replace("T", " "), font)
        if kind == "time" and (time := _DURATION.fullmatch(settings["time-value"])):
            days = (int(time[2]) + int(time[3]) / 60 + float(time[4]) / 3600) / 24
            return number_cell(-days if time[1] else days, code if code.startswith("[h]") else "[h]:mm", font)
        if kind == "boolean":
            return value_cell(settings["boolean-value"].upper(), font)
        runs = [run for each in source.iterchildren("{*}p") for run in (*self._runs(each, font), (" ", font))]
        if not runs and not kind and "formula" in settings:
            return uncalculated_cell(settings["formula"].partition("=")[2], font)
        cell = text_cell(runs[:-1], font)
        return value_cell(cell.text, font) if kind == "error" else cell

    def _text_boxes(self, shapes: Iterable[Any]) -> Iterator[str]:
        for shape in shapes:
            runs = [
                run for each in shape.iter("{*}p") for run in (*self._runs(each, CellFont()), (" ", None))
            ]
            if text := text_cell(runs, CellFont()).text.strip():
                yield text

    def _runs(self, element: Any, font: CellFont) -> Iterator[tuple[str, CellFont]]:
        yield " " if _name(element) in _SPACES else element.text or "", font
        for child in element:
            style = _attributes(child).get("style-name")
            yield from self._runs(child, self._font(style, font) if style else font)
            yield child.tail or "", font

    def _font(self, name: str, around: CellFont) -> CellFont:
        style = self._styles.get(name, {})
        position = style.get("text-position", "0").split(" ")[0].rstrip("%")
        shift = {"super": 1, "sub": -1}.get(position) or float(position)
        lines = {style.get(f"text-line-through-{each}") for each in ("style", "type")} - {None}
        marks = Marks("none" not in lines if lines else around.marks.is_struck, shift > 0, shift < 0)
        face = style.get("font-name") or style.get("font-family", around.name).strip("'")
        return CellFont(self._families.get(face, face), style.get("font-weight") == "bold", marks)


def _format_code(part: Any) -> str:
    """Return a part of a number style as Excel's format codes have it."""
    if _name(part) != "number":
        return f'"{part.text}"' if part.text and _name(part) != "fill-character" else ""
    settings = _attributes(part)
    if inserts := {int(_attributes(each)["position"]): each.text or "" for each in part}:
        places = reversed(range(min(max(int(settings.get("min-integer-digits", 1)), max(inserts) + 1), 30)))
        return "".join("0" + f'"{inserts.get(place, "")}"' for place in places)
    whole = (
        "#,##0"
        if settings.get("grouping") == "true"
        else "#" + "0" * min(int(settings.get("min-integer-digits", 1)), 30)
    )
    decimals = min(int(settings.get("min-decimal-places", settings.get("decimal-places", 0))), 30)
    return f"{whole}.{'0' * decimals}#{',' * ('display-factor' in settings)}"


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _attributes(element: Any) -> dict[str, str]:
    """Return the element's attributes by their names without a namespace."""
    return {name.rpartition("}")[2]: value for name, value in element.items()}
