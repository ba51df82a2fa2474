"""Running one SELECT, with all that an answer must say of it. Only the query process imports this."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import duckdb

from memory.errors import InvalidInput
from memory.packing import batches
from memory.text import ellipsise
from tools.tables import limits
from tools.tables.columns import TEXT, Column
from tools.tables.connection import Connection
from tools.tables.results import INVALID_QUERY, QueryResult
from tools.tables.rewrites import rewrite
from tools.tables.syntax import (
    Node,
    column_uses,
    columns_in,
    of_type,
    resolve_names,
    searched_columns,
    temporary_tables,
)
from tools.tables.tracing import Tracer

_OVER_AMOUNTS = ("sum", "avg", "median", "min", "max")


class Engine:
    """Runs queries over some tables."""

    def __init__(self, tables: Mapping[str, Sequence[Column]], sizes: Mapping[str, int]) -> None:
        self._tables = tables
        self._empty = [name for name in tables if not sizes[name]]
        self._connection = Connection(tables, sizes)
        self._tracer = Tracer(self._connection, tables)

    def run(self, sql: str, names: dict[str, str]) -> QueryResult:
        """Run a query. `names` maps each name that a table goes by to its main one.

        Raises `InvalidInput`, in words that let a model correct the query, or `TooLarge`.
        """
        try:
            query = self._connection.parse(sql)
            columns = [each for table in self._tables.values() for each in table]
            by_title = {each.title.lower(): each.name for each in reversed(columns) if each.title}
            resolve_names(query, names, by_title | {each.name: each.name for each in columns})
            return self._run(query)
        except duckdb.OutOfMemoryException:
            raise limits.too_much_memory() from None
        except duckdb.Error as error:
            message = ellipsise(
                str(error).partition("\n\nLINE")[0].partition("Candidate func")[0], limits.ERROR_CHARS
            )
            # Without rows, every column is text, and the engine would complain only of that.
            causes = "".join(f"The table {name} has no rows. " for name in self._empty)
            raise InvalidInput(causes + message, code=INVALID_QUERY) from None

    def _run(self, query: Node) -> QueryResult:
        read = [each["table_name"] for each in of_type(query, "BASE_TABLE")]
        known = self._tables.keys() | temporary_tables(query)
        if unknown := next((name for name in read if name.lower() not in known), None):
            raise InvalidInput(
                f"There is no table {ellipsise(unknown, limits.ERROR_CHARS)}.", code=INVALID_QUERY
            )
        tables = [name for name in dict.fromkeys(read) if name in self._tables]
        columns = [column for table in tables for column in self._tables[table]]
        self._refuse_doubtful_columns(query, tables)
        self._rewrite(query, columns)

        relation = self._connection.relation(query)
        width = len(relation.columns)
        rows, cited = self._tracer.traced_rows(query, width) or (self._connection.fetch(query), [])
        total = len(rows)
        if total > limits.RESULT_ROWS:
            total = relation.aggregate("count(*)").fetchall()[0][0]
        matched, first_matches = self._tracer.matches(query)
        names, searched = set(columns_in(query)), searched_columns(query)
        named = [each for each in columns if each.name in names]
        return QueryResult(
            columns=[name.replace("count_star()", "count") for name in relation.columns],
            types=list(map(str, relation.types)),
            rows=next(
                batches((row[:width] for row in rows[: limits.RESULT_ROWS]), _chars, limits.RESULT_CHARS), []
            ),
            total=total,
            tables=tables,
            matched=matched,
            cited=list(dict.fromkeys(cited or first_matches))[: limits.CITED_ROWS],
            tied=self._tracer.tied(query, total),
            is_count=width == total == 1 and _is_count(query),
            only_copies=_only_copies(query),
            units=[(each.name, each.unit) for each in named if each.unit],
            searches_prose=any(column.is_prose and column.name in searched for column in columns),
            assumed=[(each.name, *how) for each in named for how in each.assumed],
            missing=[(each.name, *each.missing) for each in named if each.missing],
            blanks=[(each.name, each.blanks) for each in named if each.blanks and each.type != TEXT],
            currencies=_mixed_currencies(query, [each for each in columns if each.name not in names]),
        )

    def _refuse_doubtful_columns(self, query: Node, tables: Sequence[str]) -> None:
        columns = [(table, column) for table in tables for column in self._tables[table]]
        used, computed = column_uses(query, [column.name for _, column in columns])
        for table, column in columns:
            if column.problem and column.name in (computed if column.is_usable_as_text else used):
                raise column.problem.error(table, column.name)

    def _rewrite(self, query: Node, columns: Sequence[Column]) -> None:
        """Rewrite the query in place. The columns of its result keep the names that they would have had."""
        selected = query.get("select_list", [])
        as_written = deepcopy(selected)
        rewrite(query, columns, lambda text: self._connection.expressions([text])[0])
        for now, before in zip(selected, as_written, strict=True):
            if now != before and not now["alias"]:
                alone = self._connection.parse("SELECT 1") | {"select_list": [before]}
                now["alias"] = self._connection.text(alone).removeprefix("SELECT ")


def _chars(row: Sequence[str | None]) -> int:
    return sum(len(cell or "") + 1 for cell in row)


def _mixed_currencies(query: Node, ignored: Sequence[Column]) -> Sequence[str]:
    if not any(each["function_name"] in _OVER_AMOUNTS for each in of_type(query, "FUNCTION")):
        return ()
    return next((each.currencies for each in ignored if each.currencies), ())


def _only_copies(query: Node) -> bool:
    is_plain = all(each["type"] in ("STAR", "COLUMN_REF") for each in query.get("select_list", [query]))
    modifiers = {each["type"] for each in query["modifiers"]} - {"LIMIT_MODIFIER"}
    reads_one = is_plain and query["from_table"]["type"] == "BASE_TABLE" and not query["cte_map"]["map"]
    return reads_one and not (query["where_clause"] or query["group_expressions"] or modifiers)


def _is_count(query: Node) -> bool:
    selected = query.get("select_list", [{}])[0]
    return selected.get("function_name") in ("count", "count_star", "count_if")
