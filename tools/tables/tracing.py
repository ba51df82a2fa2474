"""Finding the rows behind a query's result, by running variations of the query."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import duckdb

from tools.tables import limits
from tools.tables.connection import Connection
from tools.tables.names import in_sql
from tools.tables.results import RowId
from tools.tables.syntax import Node, arguments, of_type, sort_keys, whole_number


class Tracer:
    def __init__(self, connection: Connection, tables: Collection[str]) -> None:
        self._connection, self._tables = connection, tables

    def traced_rows(self, query: Node, width: int) -> tuple[list[tuple[Any, ...]], list[RowId]] | None:
        """Run the query with further columns that name the rows behind each line, if it allows that."""
        if not (sources := self._sources(query)) or of_type(query["modifiers"], "DISTINCT_MODIFIER"):
            return None
        forms = [] if query["aggregate_handling"] == "FORCE_AGGREGATES" else ["[{}.rowid]"]
        for form in (*forms, f"min({{}}.rowid, {limits.CITED_ROWS})"):
            added = self._connection.expressions([form.format(alias) for _, alias in sources])
            if form not in forms:
                added = [
                    self._narrowed(call, query, alias)
                    for call, (_, alias) in zip(added, sources, strict=True)
                ]
            with suppress(duckdb.BinderException):  # The first form is for a query that aggregates nothing.
                rows = self._connection.fetch(query | {"select_list": query["select_list"] + added})
                behind = [list(_row_ids(sources, row[width:])) for row in rows[: limits.CITED_ROWS]]
                share = len(sources) * max(limits.CITED_ROWS // len(sources) // max(len(behind), 1), 1)
                return rows, [each for ids in behind for each in ids[:share]]
        return None

    def matches(self, query: Node) -> tuple[int | None, list[RowId]]:
        """Count the rows that meet the query's conditions, and return the first. None means not known."""
        parts = of_type(query, "SELECT_NODE")
        reading = [query] if self._sources(query) else [part for part in parts if self._sources(part)]
        if reading != [query] and any(_picks_rows(part) for part in parts if part not in reading):
            return None, []  # A later step picks among the rows, where they have no numbers any more.
        try:
            counted = [self._counted(part, query["cte_map"]) for part in reading]
        except duckdb.Error:  # A part may rest on names from outside it.
            return None, []
        rows = [each for turn in zip_longest(*(first for _, first in counted)) for each in turn if each]
        # Parts that read one table may count a row twice.
        tables = [name for part in reading for name in dict(self._sources(part))]
        is_known = tables and len(tables) == len(set(tables))
        return sum(count for count, _ in counted) if is_known else None, rows

    def tied(self, query: Node, total: int) -> int:
        """Count the lines beyond the query's limit that sort level with the last one within it."""
        limit = next((each for each in query["modifiers"] if each["type"] == "LIMIT_MODIFIER"), None)
        if not (limit and total and whole_number(limit["limit"]) == total and not limit["offset"]):
            return 0
        if not (keys := sort_keys(query)):
            return 0
        last, most = self._connection.expressions([str(total - 1), str(limits.RESULT_ROWS + 1)])
        modifiers = [
            each | {"offset": last, "limit": most} if each is limit else each for each in query["modifiers"]
        ]
        with suppress(duckdb.Error):  # Not every key can be selected.
            rows = self._connection.fetch(
                query | {"select_list": query["select_list"] + keys, "modifiers": modifiers}
            )
            return sum(row[-len(keys) :] == rows[0][-len(keys) :] for row in rows[1:])
        return 0

    def _narrowed(self, call: Node, query: Node, alias: str) -> Node:
        """Narrow a call that collects rows to the row of a maximum, or to those that meet a condition."""
        only = query["select_list"][-1]
        if only.get("function_name") in ("max", "min") and len(arguments(only)) == 1:
            call = self._connection.expressions([f"arg_{only['function_name']}({alias}.rowid, 0, 1)"])[0]
            call["arguments"][1]["expression"] = arguments(only)[0]
        return call | {"filter": _condition(query)}

    def _counted(self, part: Node, cte_map: Node) -> tuple[int, list[RowId]]:
        """Count the rows that pass one SELECT that reads tables, and return the first."""
        sources = self._sources(part)
        firsts = [f"min({alias}.rowid, {limits.CITED_ROWS})" for _, alias in sources]
        counting = self._connection.parse(f"SELECT count(*), {', '.join(firsts)}")
        counting["select_list"] = [each | {"filter": _condition(part)} for each in counting["select_list"]]
        counting |= {"from_table": part["from_table"], "where_clause": part["where_clause"]}
        count, *lists = self._connection.fetch(counting | {"cte_map": cte_map})[0]
        return int(count), list(_row_ids(sources, lists))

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


def _picks_rows(select: Node) -> bool:
    is_joined = select["from_table"]["type"] == "JOIN"
    return bool(
        is_joined or select["where_clause"] or select["having"] or select["qualify"] or _condition(select)
    )
