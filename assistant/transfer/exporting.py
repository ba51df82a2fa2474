"""Writes an export: a header, a line for each row, and a count that shows the file to be whole."""

import base64
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import IO

import orjson
from sqlalchemy import ColumnElement, select, true
from sqlmodel import Session, col

from assistant.transfer.catalogue import EXPORTED_TABLES, FORMAT, OWNED, OWNERLESS, ExportedTable
from memory.errors import NotFound
from memory.llm.model import Json
from memory.messages.log import tombstone_prefix
from memory.store.owners import find_owner
from memory.store.tables import Tombstone


def write_export(session: Session, file: IO[bytes], owner: str | None = None) -> Counter[str]:
    """Write a snapshot of one owner's data, or of everything. Returns the number of rows by table."""

    def write(entry: Json) -> None:
        file.write(orjson.dumps(entry, _as_base64, orjson.OPT_APPEND_NEWLINE))

    rows = _everything(session) if owner is None else _one_owner(session, owner)
    counts: Counter[str] = Counter()
    write({"threadkeep_export": FORMAT})
    for table, row in rows:
        write({"table": table, "row": row})
        counts[table] += 1
    write({"rows": counts.total()})
    return counts


def _everything(session: Session) -> Iterator[tuple[str, Json]]:
    for _, owner in _rows(session, EXPORTED_TABLES["owner"], true()):
        yield from _owned(session, owner["pk"])
    for exported in OWNERLESS:
        yield from _rows(session, exported, true())


def _one_owner(session: Session, name: str) -> Iterator[tuple[str, Json]]:
    if (owner := find_owner(session, name)) is None:
        raise NotFound(f"There is no owner {name!r}.")
    theirs = col(Tombstone.key).startswith(tombstone_prefix(name))
    return chain(_owned(session, owner.pk), _rows(session, EXPORTED_TABLES["tombstone"], theirs))


def _owned(session: Session, owner_pk: int) -> Iterator[tuple[str, Json]]:
    for exported in OWNED:
        yield from _rows(session, exported, exported.of_one_owner, owner_pk=owner_pk)


def _rows(
    session: Session, exported: ExportedTable, chosen: ColumnElement[bool], **params: int
) -> Iterator[tuple[str, Json]]:
    """Yield the table's name and the values of each row that meets the condition `chosen`."""
    # In the order of their keys, which is the order in which they were written, and stays so.
    query = select(exported.table).where(chosen).order_by(*exported.table.primary_key)
    with session.connection().execute(query.execution_options(yield_per=exported.batch), params) as rows:
        for row in rows:
            yield exported.name, dict(zip(map(str, row._fields), row, strict=True))


def _as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
