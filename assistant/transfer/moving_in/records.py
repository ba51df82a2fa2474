"""Reads the records of a JSON file one at a time, so that memory does not grow with the file."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import ijson

from memory.errors import InvalidInput, TooLarge

RECORD_BYTES = 64 * 2**20
PAGE_KEY = "results"
"""An object with a list under this key is a page of records, and not a record itself."""

_CHUNK_BYTES = 2**18
_ESCAPE_BYTES = b"\\u0123456789abcdefABCDEF"
_ESCAPES = re.compile(rb"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")

_Event = tuple[str, Any]


def first_keys(head: bytes) -> set[str]:
    """Return the keys of the first object in the start of a file, as far as that is valid JSON."""
    keys, depth, valid = set(), 0, head.decode("utf-8-sig", "replace").encode()
    with suppress(ijson.JSONError, ValueError, ArithmeticError):
        for event, value in ijson.get_backend("python").basic_parse(valid):
            depth += (event == "start_map") - (event == "end_map")
            if event == "map_key" and depth == 1:
                keys.add(value)
            elif event == "end_map" and not depth:
                break
    return keys


def read_records(file: IO[bytes]) -> Iterator[Any]:
    """Yield the items of each list or page in the file, and each other value whole."""
    unfinished = 0

    def chunks() -> Iterator[bytes]:
        nonlocal unfinished
        held = file.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while chunk := file.read(_CHUNK_BYTES):
            if (unfinished := unfinished + len(chunk)) > RECORD_BYTES + _CHUNK_BYTES:
                raise TooLarge(f"one conversation or memory may take {RECORD_BYTES // 2**20} MB.")
            # An end that may be part of an escape waits for the next chunk.
            if whole := chunk.rstrip(_ESCAPE_BYTES):
                yield _mended(held + whole)
                held = b""
            held += chunk[len(whole) :]
        yield held

    try:
        for record in _records(ijson.basic_parse(ijson.from_iter(chunks()), multiple_values=True)):
            unfinished = 0
            yield record
    # ijson's C parser raises `SystemError` for a number of thousands of digits.
    except (ijson.JSONError, ValueError, ArithmeticError, SystemError):
        raise InvalidInput("not JSON in UTF-8, or cut short.") from None
    except RecursionError:
        raise InvalidInput("nested too deeply.") from None


def _mended(data: bytes) -> bytes:
    """Replace the escape of each lone surrogate, which is left where an emoji was cut, and ijson refuses."""
    return _ESCAPES.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], data)


def _records(events: Iterator[_Event]) -> Iterator[Any]:
    for first in events:
        if first[0] == "start_array":
            yield from _items(events)
        elif first[0] == "start_map":
            fields: dict[str, Any] = {}
            for key in _keys(events):
                start = next(events)
                if key == PAGE_KEY and start[0] == "start_array":
                    fields[key] = None
                    yield from _items(events)
                else:
                    fields[key] = _value(start, events)
            if PAGE_KEY not in fields:
                yield fields
        else:
            yield first[1]


def _value(first: _Event, events: Iterator[_Event]) -> Any:
    """Build the value that starts with `first`. `ijson.items` takes memory in the square of its depth."""
    if first[0] == "start_map":
        return {key: _value(next(events), events) for key in _keys(events)}
    return list(_items(events)) if first[0] == "start_array" else first[1]


def _items(events: Iterator[_Event]) -> Iterator[Any]:
    return (_value(first, events) for first in iter(events.__next__, ("end_array", None)))


def _keys(events: Iterator[_Event]) -> Iterator[str]:
    return (key for _, key in iter(events.__next__, ("end_map", None)))
