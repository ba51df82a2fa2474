"""A change as it is shown to a model or a user: its texts, its place and the numbers that cite it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from memory.llm.model import Json
from memory.text import Span, ellipsise
from tools.comparison.changes import Change
from tools.comparison.comparer import Compared
from tools.document import Document
from tools.documents.excerpts import Excerpt

_MAX_CITED_CHARS = 4000
_MAX_NAMED_EDITS = 4
_MAX_EDIT_CHARS = 60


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
        change = self.change
        old, new = (" ".join(excerpt.text.split()) for excerpt in self.excerpts)
        if change.kind == "moved":
            return old, new
        old_cells, new_cells = map(_named_cells, self.excerpts)
        if change.kind == "changed" and old_cells and new_cells:
            # The first cell says which row it is.
            old_cells, new_cells = (
                [*cells[:1], *(cell for cell in cells[1:] if cell not in others)]
                for cells, others in ((old_cells, set(new_cells)), (new_cells, set(old_cells)))
            )
        return "; ".join(old_cells) or old, "; ".join(new_cells) or new

    @property
    def edits(self) -> str:
        """The words that differ, such as `79 → 99, + not`. Empty where the two texts show that better."""
        change = self.change
        pairs = [
            (_on_one_line(self.old_document, old), _on_one_line(self.new_document, new))
            for old, new in change.edits
        ]
        is_rewritten = len(pairs) > _MAX_NAMED_EDITS or any(
            len(old + new) > _MAX_EDIT_CHARS for old, new in pairs
        )
        is_plain = all(map(_named_cells, self.excerpts)) or change.edits == [(change.old, change.new)]
        if change.kind != "renumbered" and (is_rewritten or is_plain):
            return ""
        return ", ".join(
            f"{old} → {new}" if old and new else f"− {old}" if old else f"+ {new}" for old, new in pairs
        )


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


def _named_cells(row: Excerpt) -> list[str]:
    """Return each cell of a row after the name of its column, or nothing if it is no row under a header."""
    text, grids = row.document.content.text, row.document.grids
    at = bisect_right(grids, row.start, key=lambda grid: grid.body)
    if not at or row.start >= (grid := grids[at - 1]).end or "\n" in row.text:
        return []
    end = text.find("\n", row.start)
    cells = grid.cells(text[text.rfind("\n", 0, row.start) + 1 : end if end >= 0 else None])
    if len(cells) != len(grid.names):
        return []
    return [f"{name or '–'}: {cell or '–'}" for name, cell in zip(grid.names, cells, strict=True)]
