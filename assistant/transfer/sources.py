"""Opens what is to be imported, and tells by its content whether it comes from another product."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from assistant.transfer.moving_in.archives import ZIP_START, NamedFile, history_files
from assistant.transfer.moving_in.history import is_foreign
from memory.errors import InvalidInput

_HEAD_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class ForeignSource:
    """An export of ChatGPT, Claude or mem0."""

    name: str
    files: Iterable[NamedFile]


@contextmanager
def open_source(path: Path | None) -> Iterator[ForeignSource | IO[bytes]]:
    """Open a path or, given None, standard input. Our own export or a message list is a plain file."""
    if path and path.is_dir():
        yield ForeignSource(str(path), history_files(path))
        return
    name = path.name if path else "Standard input"
    with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
        head = file.read(_HEAD_BYTES)
        if not head.startswith(ZIP_START):
            whole = io.BufferedReader(_Rejoined(head, file))
            yield ForeignSource(name, [(name, whole)]) if is_foreign(head) else whole
        elif path and path.is_file():
            yield ForeignSource(name, history_files(path))
        else:
            raise InvalidInput("A zip cannot be read from a pipe. Name its file.")


class _Rejoined(io.RawIOBase):
    """A file with the start that was already read from it, since a pipe cannot be rewound."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
