"""Checking one row of an export, so that what is stored can also be read."""

from dataclasses import dataclass
from typing import Any

import orjson
from pydantic import BaseModel, NonNegativeInt, TypeAdapter
from sqlalchemy import BigInteger

from assistant.transfer.catalogue import KINDS, Kind
from assistant.transfer.entries import JsonEntry, at
from memory.errors import InvalidInput
from memory.llm.model import Json
from memory.store.tables import Message
from memory.text import clean
from tools.document import Section
from tools.documents.tables import DocumentRow

_SPANS = TypeAdapter(list[tuple[NonNegativeInt, NonNegativeInt]])
_OUTLINE = TypeAdapter(list[Section])


@dataclass(frozen=True, slots=True)
class ExportRow:
    place: str
    kind: Kind
    values: Json


class _ExportLine(BaseModel):
    table: str
    row: Json


def read_row(entry: JsonEntry) -> ExportRow:
    with at(entry.place):
        line = _ExportLine.model_validate(entry.value)
        if (kind := KINDS.get(line.table)) is None:
            raise InvalidInput(f"table: {line.table[:40]!r} is not one of {', '.join(KINDS)}.")
        values = dict(kind.schema.model_validate(line.row))
        for column, value in values.items():
            _check_storable(kind, column, value)
        if kind.model is Message:
            _check_message(values)
        if kind.model is DocumentRow:
            values["outline"] = _OUTLINE.dump_python(_OUTLINE.validate_python(values["outline"]))
        return ExportRow(entry.place, kind, values)


def _check_message(values: Json) -> None:
    for column in ("hidden", "secrets"):
        spans = _SPANS.validate_python(values[column] or [])
        if not all(start <= end <= len(values["text"]) for start, end in spans):
            raise InvalidInput(f"{column}: a span lies outside the text.")
    if values["superseded"] != (values["follows"] is not None):
        raise InvalidInput("follows: a message must have it if it is superseded, and only then.")


def _check_storable(kind: Kind, column: str, value: Any) -> None:
    """SQLite would take what PostgreSQL refuses, and the next move would fail."""
    bits = 63 if isinstance(kind.table.c[column].type, BigInteger) else 31
    if isinstance(value, int) and not 0 <= value < 2**bits:
        raise InvalidInput(f"{column}: the number is out of range.")
    if isinstance(value, str) and clean(value) != value:
        raise InvalidInput(f"{column}: the text holds NUL or a lone surrogate.")
    if isinstance(value, dict | list):
        try:
            orjson.dumps(value)
        except orjson.JSONEncodeError as error:
            raise InvalidInput(f"{column}: {error}.") from None
