"""Describing and querying an owner's tables, which are loaded on first use and kept until an erasure."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from sqlmodel import select

from memory.errors import InvalidInput, TooLarge
from memory.llm.model import Json
from memory.llm.tokens import clip, count_tokens
from memory.store.caches import OwnerCache
from memory.store.database import Database
from memory.store.tables import Owner
from memory.text import clean, ellipsise
from memory.workers import compute
from tools.document import Document
from tools.documents.excerpts import Excerpt
from tools.documents.table_names import NamedTable, every_name, passed_over
from tools.tables import limits
from tools.tables.columns import Conventions
from tools.tables.grids import WORKBOOK_SUFFIXES, is_spreadsheet
from tools.tables.names import in_snake_case, in_sql
from tools.tables.process import run_query
from tools.tables.results import INVALID_QUERY, QueryResult
from tools.tables.table import Table, load_tables

_CACHE_BYTES = 256 << 20
_TABLE_BYTES = 2000
_PROCESSES = 4
_MOST_DESCRIBED = 12
_MOST_LISTED = 30
_TITLE_CHARS = 60
_UNSTATED = Conventions()


@dataclass(frozen=True, slots=True)
class CitedResult:
    """A query's result, with the places in the documents that it rests on."""

    sql: str
    result: QueryResult
    read: Sequence[NamedTable]
    rows: Sequence[Excerpt]
    """Some of the rows behind the result, and the header of any table that has none among them."""
    left_out: Sequence[Excerpt]
    """The totals and notes of the tables that were read."""
    alike: str
    """The names of the tables that have the same columns as one that was read, but were not."""

    def citations(self, *, numbered: bool) -> list[Json]:
        return [
            row.citation(number if numbered else None) | {"matched": True, "query": self.sql}
            for number, row in enumerate(self.rows, 1)
        ]

    def as_json(self, most_rows: int) -> Json:
        result = self.result
        return {
            "query": self.sql,
            "columns": result.columns,
            "rows": result.written_rows()[:most_rows],
            "total_rows": result.total,
            "matching_rows": result.matched,
        }


class TableQueries:
    """Runs queries over tables. The caller says which an owner may see, and no other is within reach."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache = OwnerCache[list[Table]](database.caches, _CACHE_BYTES, _size_of)
        self._loading = WeakValueDictionary[int, asyncio.Lock]()
        self._querying = WeakValueDictionary[int, asyncio.Lock]()
        self._processes = asyncio.Semaphore(_PROCESSES)

    async def describe(self, owner: Owner, tables: Sequence[NamedTable], room: int) -> str:
        """Describe the tables to a model within `room` tokens: the first fully, and then only by names."""
        parts: list[str] = []
        for named in tables[:_MOST_DESCRIBED]:
            table = await self._load(owner, named)
            title = ellipsise(named.whole.section or "", _TITLE_CHARS)
            # Each table that follows keeps a little room for its names.
            share = room * 3 // 4 if len(parts) + 1 < len(tables) else room
            if not (part := await asyncio.to_thread(_description, table, named.name, title, share)):
                break
            parts.append(part)
            room -= count_tokens(part) + 1
        if others := tables[len(parts) :]:
            parts.append(clip(f"More tables: {_listed(others)}", room - 1))
        return "\n\n".join(filter(None, parts))

    async def has_prose(self, owner: Owner, tables: Sequence[NamedTable]) -> bool:
        """Return whether any of the tables has a column of free text."""
        loaded = [await self._load(owner, named) for named in tables[:_MOST_DESCRIBED]]
        return any(column.is_prose for table in loaded for column in table.columns)

    async def run(
        self, owner: Owner, tables: Sequence[NamedTable], sql: str, stated: Conventions = _UNSTATED
    ) -> CitedResult:
        """Run one SELECT. Raises `InvalidInput` or `TooLarge`, in words that let a model correct it."""
        if len(sql := clean(sql).strip()) > limits.SQL_CHARS:
            raise TooLarge(f"A query may have at most {limits.SQL_CHARS:,} characters.")
        names = await asyncio.to_thread(every_name, tables)
        by_name = {table.name: table for table in named_in(sql, tables, names)}
        loaded = {name: await self._load(owner, table, stated) for name, table in by_name.items()}
        try:
            # An owner's queries take turns, so that slow ones hold up nobody else's.
            async with self._querying.setdefault(owner.pk, asyncio.Lock()), self._processes:
                result = await run_query(sql, loaded, names)
        except InvalidInput as error:
            if error.code != INVALID_QUERY:
                raise
            raise InvalidInput(
                f"{error.message} The tables are: {_listed(tables)}.", code=error.code
            ) from None
        rows = [
            by_name[name].whole.at(loaded[name].starts[at], loaded[name].ends[at])
            for name, at in result.cited
        ]
        rows += [by_name[name].first_line for name in result.tables if name not in dict(result.cited)]
        left_out = [by_name[name].whole.at(*span) for name in result.tables for span in loaded[name].left_out]
        read = [by_name[name] for name in result.tables]
        alike = passed_over(read, tables)
        return CitedResult(sql, result, read, rows, left_out, _listed(alike) if alike else "")

    async def _load(self, owner: Owner, named: NamedTable, stated: Conventions = _UNSTATED) -> Table:
        document = named.document
        key = (owner.erasures, document.pk, document.filename, stated)
        async with self._loading.setdefault(document.pk, asyncio.Lock()):
            if (tables := self._cache.get(owner.pk, key)) is None:
                tables = await _load_all(document, stated)
                self._cache.put(owner.pk, tables, key)
                erasures = select(Owner.erasures).where(Owner.pk == owner.pk)
                # An erasure during the load has cleared the cache too early.
                if (
                    await self._database.read(lambda session: session.exec(erasures).first())
                    != owner.erasures
                ):
                    self._cache.discard(owner.pk)
        return tables[named.place]


def named_in(sql: str, tables: Sequence[NamedTable], names: dict[str, str]) -> list[NamedTable]:
    """Return the tables of which a name stands anywhere in a query. `names` are from `every_name`."""
    words = f"_{in_snake_case(sql)}_"
    mentioned = {main for name, main in names.items() if f"_{name.rstrip('_')}" in words}
    return [table for table in tables if table.name in mentioned]


async def _load_all(document: Document, stated: Conventions) -> list[Table]:
    # A workbook stores numbers as such, and its reader writes them with a point.
    if document.filename.lower().endswith(WORKBOOK_SUFFIXES) and stated.decimal_comma is None:
        stated = Conventions(False, stated.day_first)
    text, is_prose = document.content.text, not is_spreadsheet(document.filename)
    return await compute(len(text), load_tables, text, document.grids, stated, is_prose=is_prose)


def _description(table: Table, name: str, title: str, room: int) -> str:
    if count_tokens(full := table.describe(name, title)) <= room:
        return full
    names = f"TABLE {in_sql(name)}: {', '.join(in_sql(column.name) for column in table.columns)}"
    return clip(names, room)


def _listed(tables: Sequence[NamedTable]) -> str:
    names = [in_sql(table.name) for table in tables[:_MOST_LISTED]]
    return ", ".join(names + ["…"] * (len(tables) > len(names))) or "none"


def _size_of(tables: list[Table]) -> int:
    return sum(_TABLE_BYTES + table.nbytes for table in tables)
