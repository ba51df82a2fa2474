"""Naming the tables of some documents for SQL, without loading them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from tools.document import Document
from tools.documents.excerpts import Excerpt
from tools.tables.grids import Grid, is_spreadsheet
from tools.tables.names import identifier, made_unique


@dataclass(frozen=True, slots=True, eq=False)
class NamedTable:
    """One table of a document."""

    name: str
    document: Document
    place: int
    """Among the document's tables, from 0."""

    @property
    def grid(self) -> Grid:
        return self.document.grids[self.place]

    @property
    def whole(self) -> Excerpt:
        return Excerpt(self.document, self.grid.start, self.grid.end)

    @property
    def first_line(self) -> Excerpt:
        end = self.document.content.text.find("\n", self.grid.start, self.grid.end)
        return self.whole if end < 0 else self.whole.at(self.grid.start, end)


def tables_of(documents: Sequence[Document]) -> list[NamedTable]:
    """Return the documents' tables, those of the newest first. Of equal names, an older one gets a number."""
    newest_first = sorted(documents, key=lambda document: -document.pk)
    tables = [table for document in newest_first for table in _named(document)]
    names = made_unique(table.name for table in tables)
    return [replace(table, name=name) for table, name in zip(tables, names, strict=True)]


def every_name(tables: Sequence[NamedTable]) -> dict[str, str]:
    """Map each name that a table goes by to its main one. It also goes by its sheet and its file's name."""
    others = [
        (identifier(other), table.name)
        for table in tables
        for other in (table.whole.section or "", table.document.filename)
    ]
    uses = Counter(other for other, _ in set(others))
    return {other: name for other, name in others if other and uses[other] == 1} | {
        table.name: table.name for table in tables
    }


def passed_over(read: Sequence[NamedTable], tables: Sequence[NamedTable]) -> list[NamedTable]:
    """Return the other tables that may hold more of the same records: those of the same file and shape."""

    def is_alike(one: NamedTable, other: NamedTable) -> bool:
        if one.document is not other.document or one.grid.width != other.grid.width:
            return False
        return one.grid.names == other.grid.names or not (one.grid.names and other.grid.names)

    return [table for table in tables if table not in read and any(is_alike(table, each) for each in read)]


def _named(document: Document) -> list[NamedTable]:
    """Name a file's only table after the file, and each of several after its sheet or its number too."""
    stem, grids = identifier(PurePath(document.filename).stem) or "data", document.grids
    # A sheet of notes beside the data does not make that one of several.
    main = [grid for grid in grids if grid.width > 1] or grids
    tables = []
    for place, grid in enumerate(grids):
        sheet = Excerpt(document, grid.start, grid.end).section if is_spreadsheet(document.filename) else None
        suffix = "" if len(main) == 1 and main[0] is grid else f"_{identifier(sheet or '') or place + 1}"
        tables.append(NamedTable(stem + suffix, document, place))
    return tables
