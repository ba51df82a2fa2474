"""A change as it is shown to a model or a user: its texts, its place and the numbers that cite it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from memory.llm.model import Json
from memory.text import Span, ellipsise
from tools.comparison.changes import Change
from tools.comparison.comparer import Compared
from tools.document import Document
from tools.documents.excerpts import Excerpt

STRIKE = "~~"

_MAX_CITED_CHARS = 4000
_MAX_NAMED_EDITS = 4
_MAX_EDIT_CHARS = 60
_NAMING_CELLS = 3
"""So many of a changed row's first cells are shown to say which row it is."""

_Cell = tuple[str, str]


@dataclass(frozen=True, slots=True)
class CitedChange:
    """A change with two citations: one in the old draft, and the next in the new."""

    old_mark: int
    change: Change
    old_document: Document
    new_document: Document

    @property
    def marks(self) -> tuple[int, int]:
        return self.old_mark, self.old_mark + 1

    @property
    def excerpts(self) -> tuple[Excerpt, Excerpt]:
        return _excerpt(self.old_document, self.change.old), _excerpt(self.new_document, self.change.new)

    @property
    def citations(self) -> list[Json]:
        old, new = (
            excerpt.citation(mark) | {"matched": True}
            for excerpt, mark in zip(self.excerpts, self.marks, strict=True)
        )
        return [old | {"earlier": True} if self.old_document.pk == self.new_document.pk else old, new]

    @property
    def place(self) -> str:
        """The section that the change is in."""
        old, new = (excerpt.place(with_filename=False) for excerpt in self.excerpts)
        return old if self.change.kind == "removed" else new

    @property
    def texts(self) -> tuple[str, str]:
        """The old and the new text, each on one line. A row's cells follow the names of their columns."""
        if not (rows := self._changed_row()):
            old, new = map(_with_column_names, self.excerpts)
            return old, new
        old, new = (
            _row_text([cell for at, cell in enumerate(cells) if at < _NAMING_CELLS or cell not in others])
            for cells, others in zip(rows, map(set, reversed(rows)), strict=True)
        )
        return old, new

    @property
    def edits(self) -> str:
        """The words that differ, such as `79 → 99, + not`. Empty where the two texts show that better."""
        change = self.change
        if rows := self._changed_row():
            pairs = _edited_cells(*rows)
        elif change.edits == [(change.old, change.new)]:
            return ""
        else:
            pairs = [
                (_on_one_line(self.old_document, old), _on_one_line(self.new_document, new))
                for old, new in self._with_struck_words()
            ]
        is_rewritten = len(pairs) > _MAX_NAMED_EDITS or any(
            len(old + new) > _MAX_EDIT_CHARS for old, new in pairs
        )
        if change.kind != "renumbered" and is_rewritten:
            return ""
        return ", ".join(
            f"{old} → {new}" if old and new else f"− {old}" if old else f"+ {new}" for old, new in pairs
        )

    def _changed_row(self) -> list[list[_Cell]]:
        """Return the old and the new cells if a table's row was changed, and otherwise nothing."""
        rows = list(map(_named_cells, self.excerpts)) if self.change.kind == "changed" else []
        return rows if all(rows) else []

    def _with_struck_words(self) -> list[tuple[Span, Span]]:
        """Return the edits, with the two that open and close a strike joined around the words between."""
        edits: list[tuple[Span, Span]] = []
        is_open = False
        for old, new in self.change.edits:
            edited = _on_one_line(self.old_document, old) + _on_one_line(self.new_document, new)
            if is_open:
                first_old, first_new = edits.pop()
                old, new = (first_old[0], old[1]), (first_new[0], new[1])
            edits.append((old, new))
            is_open ^= edited.count(STRIKE) % 2 == 1
        return edits


def cite_changes(compared: Compared, changes: Sequence[Change], after: int = 0) -> list[CitedChange]:
    """Give each of some changes its two citations, numbered from `after` plus one."""
    return [
        CitedChange(after + 2 * at + 1, change, compared.old, compared.new)
        for at, change in enumerate(changes)
    ]


def _excerpt(document: Document, span: Span) -> Excerpt:
    return Excerpt(document, span[0], min(span[1], span[0] + _MAX_CITED_CHARS))


def _on_one_line(document: Document, span: Span) -> str:
    return ellipsise(_excerpt(document, span).text, _MAX_CITED_CHARS)


def _with_column_names(excerpt: Excerpt) -> str:
    """Return a text on one line. If it starts among a table's rows, each of those is given by its cells."""
    lines = excerpt.lines()
    if not (lines and _named_cells(lines[0])):
        return " ".join(excerpt.text.split())
    return " / ".join(_row_text(_named_cells(line)) or " ".join(line.text.split()) for line in lines)


def _named_cells(row: Excerpt) -> list[_Cell]:
    """Return each cell of a row with the name of its column, or nothing if it is no row under a header."""
    text, grids = row.document.content.text, row.document.grids
    at = bisect_right(grids, row.start, key=lambda grid: grid.body)
    if not at or row.start >= (grid := grids[at - 1]).end or not grid.names or "\n" in row.text:
        return []
    end = text.find("\n", row.start)
    cells = grid.cells(text[text.rfind("\n", 0, row.start) + 1 : end if end >= 0 else None])
    return [(name or "–", cell or "–") for name, cell in zip_longest(grid.names, cells)]


def _row_text(cells: Sequence[_Cell]) -> str:
    return "; ".join(f"{name}: {cell}" for name, cell in cells)


def _edited_cells(old: Sequence[_Cell], new: Sequence[_Cell]) -> list[tuple[str, str]]:
    """Return the name and old value of each cell that differs, with its new value, if the columns agree."""
    if [name for name, _ in old] != [name for name, _ in new]:
        return []
    return [(_row_text([was]), now[1]) for was, now in zip(old, new, strict=True) if was != now]
