"""Running one SELECT in DuckDB, and tracing its result back to rows. Only the query process imports this."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import duckdb

from memory.errors import InvalidInput
from memory.packing import batches
from memory.text import ellipsise
from tools.tables import limits
from tools.tables.columns import Column
from tools.tables.names import in_sql
from tools.tables.results import AMBIGUOUS_COLUMN, INVALID_QUERY, QueryResult, RowId
from tools.tables.syntax import (
    Node,
    arguments,
    column_uses,
    columns_in,
    of_type,
    resolve_names,
    searched_columns,
    temporary_tables,
)

_ROW_MAKERS = ("range", "generate_series", "unnest")
_OVER_AMOUNTS = ("sum", "avg", "median", "min", "max")
_ERROR_CHARS = 400


class Engine:
    """An in-memory database of some tables, with no access to files, the network or extensions."""

    def __init__(self, tables: Mapping[str, Sequence[Column]], sizes: Mapping[str, int]) -> None:
        self._tables = tables
        self._empty = [name for name in tables if not sizes[name]]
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

    def run(self, sql: str, names: dict[str, str]) -> QueryResult:
        """Run a query. `names` maps each name that a table goes by to its main one.

        Raises `InvalidInput`, in words that let a model correct the query, or `TooLarge`.
        """
        try:
            query = self._parse(sql)
            resolve_names(query, names, {each.name for columns in self._tables.values() for each in columns})
            return self._run(query)
        except duckdb.OutOfMemoryException:
            raise limits.too_much_memory() from None
        except duckdb.Error as error:
            message = ellipsise(
                str(error).partition("\n\nLINE")[0].partition("Candidate func")[0], _ERROR_CHARS
            )
            # Without rows, every column is text, and the engine would complain only of that.
            causes = "".join(f"The table {name} has no rows. " for name in self._empty)
            raise InvalidInput(causes + message, code=INVALID_QUERY) from None

    def _parse(self, sql: str) -> Node:
        parsed = json.loads(self._rows("SELECT json_serialize_sql(?::TEXT)", sql)[0][0])
        if parsed["error"] and parsed["error_type"] == "parser":
            raise InvalidInput(ellipsise(parsed["error_message"], _ERROR_CHARS), code=INVALID_QUERY)
        if parsed["error"] or len(parsed["statements"]) != 1:
            raise InvalidInput("Only one SELECT statement can be run.", code=INVALID_QUERY)
        query: Node = parsed["statements"][0]["node"]
        if any(
            each["function"]["function_name"] not in _ROW_MAKERS for each in of_type(query, "TABLE_FUNCTION")
        ):
            raise InvalidInput("A query can read only the tables of the documents.", code=INVALID_QUERY)
        return query

    def _run(self, query: Node) -> QueryResult:
        read = [each["table_name"] for each in of_type(query, "BASE_TABLE")]
        known = self._tables.keys() | temporary_tables(query)
        if unknown := next((name for name in read if name.lower() not in known), None):
            raise InvalidInput(f"There is no table {ellipsise(unknown, _ERROR_CHARS)}.", code=INVALID_QUERY)
        tables = [name for name in dict.fromkeys(read) if name in self._tables]
        columns = [(table, column) for table in tables for column in self._tables[table]]
        used, computed = column_uses(query, [column.name for _, column in columns])
        for table, column in columns:
            if column.problem and column.name in (computed if column.is_usable_as_text else used):
                raise InvalidInput(
                    f"The column {column.name} of {table} {column.problem}", code=AMBIGUOUS_COLUMN
                )

        relation = self._connection.sql(self._text(query))
        width = len(relation.columns)
        rows, cited = self._traced_rows(query, width) or (self._fetch(query), [])
        total = len(rows)
        if total > limits.RESULT_ROWS:
            total = relation.aggregate("count(*)").fetchall()[0][0]
        matched, first_matches = self._matches(query)
        named, searched = set(columns_in(query)), searched_columns(query)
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
            is_count=width == total == 1 and _is_count(query),
            only_copies=_only_copies(query),
            units=[(each.name, each.unit) for _, each in columns if each.unit and each.name in named],
            searches_prose=any(column.is_prose and column.name in searched for _, column in columns),
            assumed=[(each.name, *how) for _, each in columns if each.name in named for how in each.assumed],
            missing=[
                (each.name, *each.missing) for _, each in columns if each.missing and each.name in named
            ],
            currencies=_mixed_currencies(query, [each for _, each in columns if each.name not in named]),
        )

    def _traced_rows(self, query: Node, width: int) -> tuple[list[tuple[Any, ...]], list[RowId]] | None:
        """Run the query with further columns that name the rows behind each line, if it allows that."""
        if not (sources := self._sources(query)) or of_type(query["modifiers"], "DISTINCT_MODIFIER"):
            return None
        forms = [] if query["aggregate_handling"] == "FORCE_AGGREGATES" else ["[{}.rowid]"]
        for form in (*forms, f"min({{}}.rowid, {limits.CITED_ROWS})"):
            added = self._expressions([form.format(alias) for _, alias in sources])
            if form not in forms:
                added = [
                    self._narrowed(call, query, alias)
                    for call, (_, alias) in zip(added, sources, strict=True)
                ]
            with suppress(duckdb.BinderException):  # The first form is for a query that aggregates nothing.
                rows = self._fetch(query | {"select_list": query["select_list"] + added})
                behind = [list(_row_ids(sources, row[width:])) for row in rows[: limits.CITED_ROWS]]
                share = len(sources) * max(limits.CITED_ROWS // len(sources) // max(len(behind), 1), 1)
                return rows, [each for ids in behind for each in ids[:share]]
        return None

    def _narrowed(self, call: Node, query: Node, alias: str) -> Node:
        """Narrow a call that collects rows to the row of a maximum, or to those that meet a condition."""
        only = query["select_list"][-1]
        if only.get("function_name") in ("max", "min") and len(arguments(only)) == 1:
            call = self._expressions([f"arg_{only['function_name']}({alias}.rowid, 0, 1)"])[0]
            call["arguments"][1]["expression"] = arguments(only)[0]
        return call | {"filter": _condition(query)}

    def _matches(self, query: Node) -> tuple[int | None, list[RowId]]:
        """Count the rows that pass the first part of the query that reads a table, and return the first."""
        for part in of_type(query, "SELECT_NODE"):
            if not (sources := self._sources(part)):
                continue
            firsts = [f"min({alias}.rowid, {limits.CITED_ROWS})" for _, alias in sources]
            counting = self._parse(f"SELECT count(*), {', '.join(firsts)}")
            counting |= {"from_table": part["from_table"], "where_clause": part["where_clause"]}
            counting["select_list"] = [
                each | {"filter": _condition(part)} for each in counting["select_list"]
            ]
            with suppress(duckdb.Error):  # The part may rest on names from outside it.
                count, *lists = self._fetch(counting | {"cte_map": query["cte_map"]})[0]
                return int(count), list(_row_ids(sources, lists))
        return None, []

    def _sources(self, query: Node) -> list[tuple[str, str]]:
        """Return the name and the alias of each table that a SELECT reads directly."""
        pending, found = [query.get("from_table", {})], []
        while pending:
            source = pending.pop()
            if source.get("type") == "JOIN":
                pending += [source["right"], source["left"]]
            elif (name := source.get("table_name")) in self._tables:
                found.append((name, in_sql(source["alias"] or name)))
        return found

    def _expressions(self, texts: Sequence[str]) -> list[Node]:
        return list(self._parse(f"SELECT {', '.join(texts)}")["select_list"])

    def _text(self, query: Node) -> str:
        tree = json.dumps({"error": False, "statements": [{"node": query}]})
        return str(self._rows("SELECT json_deserialize_sql(?::JSON)", tree)[0][0])

    def _fetch(self, query: Node) -> list[tuple[Any, ...]]:
        """Return the first rows, and one more if there is one, as text of a bounded length."""
        cell = "COLUMNS(*)::TEXT"
        cut = f"if(length({cell}) > {limits.CELL_CHARS}, left({cell}, {limits.CELL_CHARS}) || '…', {cell})"
        return self._rows(f"SELECT {cut} FROM ({self._text(query)}) LIMIT {limits.RESULT_ROWS + 1}")

    def _rows(self, sql: str, *parameters: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql, parameters).fetchall()


def _chars(row: Sequence[str | None]) -> int:
    return sum(len(cell or "") + 1 for cell in row)


def _row_ids(sources: Sequence[tuple[str, str]], lists: Sequence[str | None]) -> Iterator[RowId]:
    """Yield the rows in a list for each table, taking turns between the tables."""
    numbers = [json.loads((each or "[]").replace("NULL", "null")) for each in lists]
    for place in range(max(map(len, numbers))):
        for (table, _), rows in zip(sources, numbers, strict=True):
            if place < len(rows) and rows[place] is not None:
                yield table, rows[place]


def _condition(query: Node) -> Node | None:
    """Return the condition of a SELECT that is one conditional aggregate, which acts as a WHERE."""
    if len(query["select_list"]) != 1 or (call := query["select_list"][0])["type"] != "FUNCTION":
        return None
    if call["function_name"] not in ("count", "count_star", "sum", "avg"):
        return None
    checks = [check for each in arguments(call) for check in each.get("case_checks", ())]
    condition: Node | None = call["filter"] or (checks[0]["when_expr"] if len(checks) == 1 else None)
    return condition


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
