"""Reading a GGUF file's metadata. The `gguf` package's reader takes many seconds over a vocabulary."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

from gguf import GGUFValueType

from memory.llm.model import Json

_NUMBER_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_MAX_STRING_BYTES = 2**26


def read_header(path: Path) -> Json:
    """Return a GGUF file's metadata by key. Raises `ValueError` if it is damaged or of another format."""
    with path.open("rb") as file:
        try:
            magic, _version, _tensors, entries = _unpack(file, "4sIQQ")
            if magic == b"GGUF":
                return {_string(file): _value(file, *_unpack(file, "I")) for _ in range(entries)}
        except (struct.error, KeyError, RecursionError):
            pass
    raise ValueError("it is damaged, or no GGUF file")


def _value(file: BinaryIO, kind: int) -> Any:
    if kind == GGUFValueType.STRING:
        return _string(file)
    if kind == GGUFValueType.ARRAY:
        item_kind, count = _unpack(file, "IQ")
        return [_value(file, item_kind) for _ in range(count)]
    return _unpack(file, _NUMBER_FORMATS[kind])[0]


def _string(file: BinaryIO) -> str:
    (length,) = _unpack(file, "Q")
    return file.read(min(length, _MAX_STRING_BYTES)).decode(errors="replace")


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))
