"""Checks one row of an export, so that whatever is stored can also be read."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import orjson
from pydantic import BaseModel, NonNegativeInt, TypeAdapter
from sqlalchemy import BigInteger

from assistant.transfer.catalogue import EXPORTED_TABLES, ExportedTable
from assistant.transfer.entries import JsonEntry, errors_at
from memory.errors import InvalidInput
from memory.language.time_zones import TimeZone
from memory.llm.model import Json
from memory.pictures.decoding import check_stored
from memory.pictures.store import PictureRow
from memory.store.tables import Message, Owner
from memory.text import clean
from tools.document import Section, web_url
from tools.documents.earlier_versions import EarlierVersion
from tools.documents.tables import DocumentFile, DocumentRow
from tools.readers.limits import UNREAD_PAGE

_SPANS = TypeAdapter(list[tuple[NonNegativeInt, NonNegativeInt]])
_OUTLINE = TypeAdapter(list[Section])
_MINUTES_A_DAY = 24 * 60


@dataclass(frozen=True, slots=True)
class ExportRow:
    """A checked row, with its place in the file and its table."""

    place: str
    exported: ExportedTable
    values: Json


class _ExportLine(BaseModel):
    table: str
    row: Json


class _OwnerZone(BaseModel):
    time_zone: TimeZone | None


def read_row(entry: JsonEntry) -> ExportRow:
    """Return an entry as a checked row. Raises `InvalidInput`, naming its place, if it is not valid."""
    with errors_at(entry.place):
        line = _ExportLine.model_validate(entry.value)
        if (exported := EXPORTED_TABLES.get(line.table)) is None:
            raise InvalidInput(f"table: {line.table[:40]!r} is not one of {', '.join(EXPORTED_TABLES)}.")
        values = dict(exported.schema.model_validate(line.row))
        for column, value in values.items():
            _check_storable(exported, column, value)
        if exported.model is Owner:
            _OwnerZone.model_validate(values)
        if exported.model is Message:
            _check_message(values)
        if exported.model is PictureRow:
            check_stored(PictureRow(**values).picture)
        if exported.model in (DocumentRow, EarlierVersion):
            values["outline"] = _OUTLINE.dump_python(_OUTLINE.validate_python(values["outline"]))
        if exported.model is DocumentRow and "unread_pages" not in line.row:
            values["unread_pages"] = _marked_as_unread(values["text"], values["page_starts"]) or None
        if exported.model is DocumentFile:
            values["size"] = len(values["data"])
        for column in values.keys() & {"url", "given_url"}:
            if web_url(values[column]) != values[column]:
                raise InvalidInput(f"{column}: it is not an http or https address.")
        return ExportRow(entry.place, exported, values)


def _marked_as_unread(text: str, page_starts: list[int]) -> list[int]:
    """Return a document's scanned pages. An export of version 0.1.0 marks them only in the text."""
    return sorted({bisect_right(page_starts, at) for at in page_starts if text.startswith(UNREAD_PAGE, at)})


def _check_message(values: Json) -> None:
    for column in ("hidden", "secrets"):
        spans = _SPANS.validate_python(values[column] or [])
        if not all(start <= end <= len(values["text"]) for start, end in spans):
            raise InvalidInput(f"{column}: a span lies outside the text.")
    if values["superseded"] != (values["follows"] is not None):
        raise InvalidInput("follows: a message must have it if it is superseded, and only then.")


def _check_storable(exported: ExportedTable, column: str, value: Any) -> None:
    """Refuse a value that PostgreSQL cannot store. SQLite would take it, and a later move would fail."""
    bits = 63 if isinstance(exported.table.c[column].type, BigInteger) else 31
    numbers = range(1 - _MINUTES_A_DAY, _MINUTES_A_DAY) if column.endswith("utc_offset") else range(2**bits)
    if isinstance(value, int) and value not in numbers:
        raise InvalidInput(f"{column}: the number is out of range.")
    if isinstance(value, str) and clean(value) != value:
        raise InvalidInput(f"{column}: the text holds NUL or a lone surrogate.")
    if isinstance(value, dict | list):
        try:
            orjson.dumps(value)
        except orjson.JSONEncodeError as error:
            raise InvalidInput(f"{column}: {error}.") from None
