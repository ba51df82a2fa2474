"""A sheet and its cells, as the reader of each workbook format fills them in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from tools.readers.marks import Marks, marked, struck
from tools.readers.symbol_fonts import as_shown
from tools.readers.workbook.number_formats import is_date_format, number_text

_PLAIN = Marks()


class CellKind(Enum):
    TEXT = auto()
    NUMBER = auto()
    OTHER = auto()
    """A date, a truth value, an error or a formula without its result."""


class SheetCell(NamedTuple):
    text: str
    kind: CellKind = CellKind.TEXT
    is_bold: bool = False


class CellFont(NamedTuple):
    name: str = ""
    is_bold: bool = False
    marks: Marks = _PLAIN


class MergedRange(NamedTuple):
    """Cells that show as one. `bottom` and `right` are the first row and column after them."""

    top: int
    left: int
    bottom: int
    right: int


SheetRow = dict[int, SheetCell]
"""The cells that hold something, by their columns from 0."""
Runs = Iterable[tuple[str, CellFont | None]]
"""The stretches of a cell's text, each with its font if that is not the cell's."""


@dataclass
class Sheet:
    name: str
    is_hidden: bool = False
    rows: dict[int, SheetRow] = field(default_factory=dict)
    merged: list[MergedRange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Comments and text boxes."""

    def put(self, row: int, column: int, cell: SheetCell) -> None:
        if cell.text.strip():
            self.rows.setdefault(row, {})[column] = cell

    def add_comment(self, row: int, column: int, text: str) -> None:
        """Note a comment under its cell's text and its row's first, since the text has no cell addresses."""
        cells = self.rows.get(row, {})
        about = ", ".join(
            cells[at].text for at in sorted({min(cells, default=column), column}) if at in cells
        )
        self.notes.append(f"Comment on {about}: {text}" if about else f"Comment: {text}")


def text_cell(runs: Runs, font: CellFont) -> SheetCell:
    text = marked((as_shown(text, (own or font).name), (own or font).marks) for text, own in runs)
    return SheetCell(text, CellKind.TEXT, font.is_bold)


def number_cell(value: float, code: str, font: CellFont, *, from_1904: bool = False) -> SheetCell:
    """Return the cell for a stored number, which its format `code` may show as a date."""
    kind = CellKind.OTHER if is_date_format(code) else CellKind.NUMBER
    return value_cell(number_text(value, code, from_1904=from_1904), font, kind)


def value_cell(text: str, font: CellFont, kind: CellKind = CellKind.OTHER) -> SheetCell:
    return SheetCell(struck(text) if font.marks.is_struck else text, kind, font.is_bold)


def uncalculated_cell(formula: str, font: CellFont) -> SheetCell:
    """Return the cell for a formula that was saved without its result, as programs that write files do."""
    return value_cell(f"[not calculated: ={formula}]" if formula else "[not calculated]", font)
