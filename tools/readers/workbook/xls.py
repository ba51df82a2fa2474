"""The reader of XLS, the format of Excel up to 2003."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import xlrd

from tools.document import Content
from tools.readers import limits
from tools.readers.containers import refusing_damage
from tools.readers.marks import Marks
from tools.readers.workbook.layout import workbook_content
from tools.readers.workbook.number_formats import BUILT_IN_FORMATS
from tools.readers.workbook.sheets import (
    CellFont,
    MergedRange,
    Sheet,
    SheetCell,
    number_cell,
    text_cell,
    value_cell,
)


def read(data: bytes) -> Content:
    with refusing_damage("XLS", xlrd.XLRDError, xlrd.compdoc.CompDocError):
        try:
            # Its warnings would otherwise go to standard output, which carries the result.
            book = xlrd.open_workbook(
                file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
            )
        except xlrd.XLRDError as error:
            if "encrypted" in str(error):
                raise limits.encrypted() from None
            raise
        return workbook_content(_XlsReader(book).sheets())


class _XlsReader:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._fonts = [
            CellFont(
                font.name,
                font.weight > 500,
                Marks(bool(font.struck_out), font.escapement == 1, font.escapement == 2),
            )
            for font in book.font_list
        ]
        self._codes = BUILT_IN_FORMATS | {
            key: each.format_str for key, each in book.format_map.items() if each.format_str
        }

    def sheets(self) -> Iterator[Sheet]:
        for source in self._book.sheets():
            sheet = Sheet(source.name, bool(source.visibility))
            for row in range(source.nrows):
                for column, cell in enumerate(source.row(row)):
                    if cell.value != "":
                        sheet.put(
                            row, column, self._cell(cell, source.rich_text_runlist_map.get((row, column), []))
                        )
            sheet.merged += (
                MergedRange(top, left, bottom, right) for top, bottom, left, right in source.merged_cells
            )
            for (row, column), comment in source.cell_note_map.items():
                sheet.add_comment(row, column, comment.text)
            yield sheet

    def _cell(self, cell: Any, font_changes: list[tuple[int, int]]) -> SheetCell:
        """Convert a cell. `font_changes` has the offset in its text and the index of each further font."""
        style = self._book.xf_list[cell.xf_index]
        font = self._fonts[style.font_index]
        if cell.ctype == xlrd.XL_CELL_TEXT:
            changes = pairwise([(0, style.font_index), *font_changes, (len(cell.value), 0)])
            return text_cell(
                [(cell.value[start:end], self._fonts[index]) for (start, index), (end, _) in changes], font
            )
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return value_cell("TRUE" if cell.value else "FALSE", font)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return value_cell(xlrd.error_text_from_code.get(cell.value, "#N/A"), font)
        code = self._codes.get(style.format_key, "")
        return number_cell(float(cell.value), code, font, from_1904=bool(self._book.datemode))
