"""Tables read from a file, and queried in this process."""

import pytest

from tools.document import Document
from tools.documents.table_names import every_name, tables_of
from tools.readers.formats import format_of, read
from tools.tables.columns import Conventions
from tools.tables.engine import Engine
from tools.tables.grids import is_spreadsheet
from tools.tables.table import load_tables


class Sheet:
    def __init__(self, text, filename="t.csv", **stated):
        content = read(format_of(filename, text.encode()), text.encode())
        self.document = Document(1, 1, "d", filename, "1", 0, content)
        self.named = tables_of([self.document])
        grids, is_prose = self.document.grids, not is_spreadsheet(filename)
        tables = load_tables(content.text, grids, Conventions(**stated), is_prose=is_prose)
        self.tables = {named.name: table for named, table in zip(self.named, tables, strict=True)}
        self._engine = None

    def values(self, table="t"):
        """Return each column's values as they are given to the engine."""
        return {column.name: column.cells.split("\n") for column in self.tables[table].columns}

    def run(self, sql):
        self._engine = self._engine or Engine(
            {name: table.columns for name, table in self.tables.items()},
            {name: len(table.starts) for name, table in self.tables.items()},
        )
        return self._engine.run(sql, every_name(self.named))


@pytest.fixture(scope="session")
def sheet():
    return Sheet
