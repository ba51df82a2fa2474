"""Reads a file of JSON lines, or of one JSON value, keeping each value's place for error messages."""

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

from pydantic import ValidationError

from memory.errors import InvalidInput, StorageError, ThreadkeepError, TooLarge

ENTRY_BYTES = 256 * 2**20
"""A line, or a file that is one JSON value, is read whole. The largest document fits in this."""


@dataclass(frozen=True, slots=True)
class JsonEntry:
    """A JSON value and its place in the file."""

    place: str
    """Such as "Line 7"."""
    value: Any


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Put `place` before the message of any error that the block raises about the file's content."""
    try:
        yield
    except ValidationError as error:
        raise InvalidInput(f"{place}: {InvalidInput.naming_fields(error.errors()).message}") from None
    except StorageError:
        raise
    except ThreadkeepError as error:
        raise type(error)(f"{place}: {error.message}", code=error.code) from None


def read_entries(file: IO[bytes]) -> Iterator[JsonEntry]:
    """Yield the value of each line that is not blank, or the one value that spans the whole file."""
    is_first = True
    for number, line in enumerate(iter(lambda: file.readline(ENTRY_BYTES + 1), b""), 1):
        if not line.removeprefix(codecs.BOM_UTF8).strip():
            continue
        try:
            yield JsonEntry(f"Line {number}", _parse(line.rstrip(), number))
        except _Unfinished:
            if not is_first:
                raise
            yield JsonEntry("The file", _parse(line + file.read(ENTRY_BYTES), number))
        is_first = False


class _Unfinished(InvalidInput):
    """The text is valid JSON as far as it goes, so the value may continue on the next line."""


def _parse(data: bytes, first_line: int) -> Any:
    """Parse JSON that starts at line `first_line` of the file. An error names the line at fault."""
    if len(data) > ENTRY_BYTES:
        raise TooLarge(
            f"Line {first_line}: one JSON value may take {ENTRY_BYTES // 2**20} MB. Use JSON lines."
        )
    try:
        return json.loads(data.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        kind = _Unfinished if error.pos == len(error.doc) else InvalidInput
        problem = f"not JSON. {error.msg} (column {error.colno})"
        if error.msg == "Extra data":
            problem = "more follows a whole JSON value. Put each value on one line, as `jq -c .` does"
        raise kind(f"Line {first_line + error.lineno - 1}: {problem}.") from None
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise InvalidInput(f"Line {line}: not UTF-8. Save the file in that encoding.") from None
    except (RecursionError, ValueError):
        raise InvalidInput(f"Line {first_line}: nested too deeply, or holds too long a number.") from None
