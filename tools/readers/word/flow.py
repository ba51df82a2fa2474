"""Building paragraphs and tables from the stream of text and end marks that DOC and RTF files hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tools.readers.body.content import one_line_text
from tools.readers.body.parts import Cell, Paragraph, Part, Row, Run, Table

_MAX_DEPTH = 20


class CellFormat(NamedTuple):
    left: int
    right: int
    continues: bool = False
    """Whether it is the lower part of the cell above."""
    is_joined: bool = False
    """Whether it is one of several cells side by side that show as one."""


@dataclass
class _OpenTable:
    rows: list[Row] = field(default_factory=list)
    cells: list[list[Part]] = field(default_factory=list)
    """The finished cells of the open row."""
    parts: list[Part] = field(default_factory=list)
    """What the open cell holds so far."""


class Flow:
    """One stretch of text, such as the body or a note. A depth counts the tables around a paragraph."""

    def __init__(self) -> None:
        self.boxes: list[Part] = []
        """The text boxes that follow the open paragraph."""
        self._runs: list[Run] = []
        self._tables: defaultdict[int, _OpenTable] = defaultdict(_OpenTable)

    def add(self, runs: Iterable[Run]) -> None:
        self._runs += runs

    def end_paragraph(self, depth: int = 0, label: str = "", rank: int | None = None) -> None:
        self._table_at(depth).parts += (Paragraph(self._runs, label, rank), *self.boxes)
        self._runs, self.boxes = [], []

    def end_cell(self, depth: int) -> None:
        table = self._table_at(depth)
        table.cells.append(table.parts)
        table.parts = []

    def end_row(self, depth: int, formats: Sequence[CellFormat], *, is_header: bool) -> None:
        table = self._table_at(depth)
        if len(formats) < len(table.cells):
            formats = [CellFormat(index, index + 1) for index in range(len(table.cells))]
        cells: list[Cell] = []
        was_joined = False
        for parts, (left, right, continues, is_joined) in zip(table.cells, formats, strict=False):
            if is_joined and was_joined and not one_line_text(parts):
                cells[-1].right = right
            else:
                cells.append(Cell(parts, left, right, continues))
            was_joined = is_joined
        table.rows.append(Row(cells, is_header))
        table.cells = []

    def finish(self) -> list[Part]:
        self.end_paragraph()
        return self._tables[0].parts

    def _table_at(self, depth: int) -> _OpenTable:
        """Close the tables that lie deeper, and return the one at this depth. Depth 0 is the text itself."""
        depth = min(max(depth, 0), _MAX_DEPTH)
        for inner in range(max(self._tables, default=0), depth, -1):
            table = self._tables.pop(inner, _OpenTable())
            unended = [part for parts in (*table.cells, table.parts) for part in parts]
            self._tables[inner - 1].parts += (Table(table.rows), *unended)
        return self._tables[depth]
