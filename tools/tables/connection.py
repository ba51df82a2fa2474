"""An in-memory DuckDB that takes queries as syntax trees. Only the query process imports this."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import duckdb

from memory.errors import InvalidInput
from memory.text import ellipsise
from tools.tables import limits
from tools.tables.columns import Column
from tools.tables.names import in_sql
from tools.tables.results import INVALID_QUERY
from tools.tables.syntax import Node, of_type

_ROW_MAKERS = {"range", "generate_series", "unnest"}


class Connection:
    """A database of some tables, with no access to files, the network or extensions."""

    def __init__(self, tables: Mapping[str, Sequence[Column]], sizes: Mapping[str, int]) -> None:
        self._connection = duckdb.connect(
            config={
                "threads": 1,
                "memory_limit": f"{limits.MEMORY_BYTES}B",
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        # In this order, since each forbids those before it.
        self._connection.execute(
            "SET TimeZone = 'UTC'; SET temp_directory = ''; SET enable_external_access = false; "
            "SET lock_configuration = true"
        )
        for name, columns in tables.items():
            loaded = ", ".join(
                f"nullif(unnest(string_split(?, chr(10))), '')::{column.type}"
                f"{' COLLATE NOCASE' * column.ignores_case} AS {in_sql(column.name)}"
                for column in columns
            )
            self._connection.execute(
                f"CREATE TABLE {in_sql(name)} AS SELECT {loaded} LIMIT {sizes[name]}",
                [column.cells for column in columns],
            )

    def parse(self, sql: str) -> Node:
        """Return a query's tree. Raises `InvalidInput` for anything but one SELECT over tables."""
        parsed = json.loads(self._rows("SELECT json_serialize_sql(?::TEXT)", sql)[0][0])
        if parsed["error"] and parsed["error_type"] == "parser":
            raise InvalidInput(ellipsise(parsed["error_message"], limits.ERROR_CHARS), code=INVALID_QUERY)
        if parsed["error"] or len(parsed["statements"]) != 1:
            raise InvalidInput("Only one SELECT statement can be run.", code=INVALID_QUERY)
        query: Node = parsed["statements"][0]["node"]
        functions = {each["function"]["function_name"] for each in of_type(query, "TABLE_FUNCTION")}
        if functions - _ROW_MAKERS or (of_type(query, "SHOW_REF") and not of_type(query, "BASE_TABLE")):
            raise InvalidInput("A query can read only the tables of the documents.", code=INVALID_QUERY)
        return query

    def expressions(self, texts: Sequence[str]) -> list[Node]:
        return list(self.parse(f"SELECT {', '.join(texts)}")["select_list"])

    def text(self, query: Node) -> str:
        tree = json.dumps({"error": False, "statements": [{"node": query}]})
        return str(self._rows("SELECT json_deserialize_sql(?::JSON)", tree)[0][0])

    def fetch(self, query: Node) -> list[tuple[Any, ...]]:
        """Return the first rows, and one more if there is one, as text of a bounded length."""
        cell = "COLUMNS(*)::TEXT"
        cut = f"if(length({cell}) > {limits.CELL_CHARS}, left({cell}, {limits.CELL_CHARS}) || '…', {cell})"
        return self._rows(f"SELECT {cut} FROM ({self.text(query)}) LIMIT {limits.RESULT_ROWS + 1}")

    def relation(self, query: Node) -> duckdb.DuckDBPyRelation:
        return self._connection.sql(self.text(query))

    def _rows(self, sql: str, *parameters: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql, parameters).fetchall()
