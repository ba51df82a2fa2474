"""Getting deleted text out of SQLite's files.

`secure_delete` zeroes a row where it is deleted, which leaves two kinds of copy. The write-ahead log holds
old pages. And a row that once moved between pages can still lie in the unallocated region of the page that
it left (sqlite.org/fileformat.html, "B-tree Pages"). VACUUM would clear both, but stops every writer for as
long as it takes to rewrite the database. So those regions, which SQLite never reads, are zeroed in place,
a stretch of the file at a time.
"""

import asyncio
import os
import sqlite3
import struct
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path

from sqlalchemy import Engine

from memory.errors import StorageError
from memory.store.files import sync
from memory.store.waiting import LockWait

_STRETCH_BYTES = 2**24
_MAX_WAIT_SECONDS = 10
_READER_WAIT_MS = 50
_PAUSE_SECONDS = 0.2
_HEADER_BYTES = {0x02: 12, 0x05: 12, 0x0A: 8, 0x0D: 8}
"""By a b-tree page's first byte. Other pages start with a page number, whose first byte is 0 or 1..."""
_MOST_PAGES = 2**25
"""...in a database of up to this many pages."""
_WAL_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24


class Scrubber:
    """Overwrites what is left of deleted rows in one SQLite database's files."""

    def __init__(self, engine: Engine, writer: Executor) -> None:
        """Open the database's file. `engine` has the one writing connection, used by the `writer` thread."""
        self._engine, self._writer = engine, writer
        self._wal = Path(f"{engine.url.database}-wal")
        # Closing any descriptor of a file drops the process's locks on it, so this outlives the connections.
        self._file = Path(str(engine.url.database)).open("r+b", buffering=0)  # noqa: SIM115
        self._pass_lock = asyncio.Lock()
        self._begun = self._finished = self._needed = 0
        self._wait = LockWait(_MAX_WAIT_SECONDS, forget_after=_MAX_WAIT_SECONDS)

    async def scrub(self) -> None:
        """Clear from the files all that was deleted before this call. Overlapping calls share a pass."""
        self._needed = self._begun + 1
        await self.finish()

    async def finish(self) -> None:
        """Complete the passes that have been asked for so far, if any failed or is under way."""
        needed = self._needed
        async with self._pass_lock:
            if self._finished >= needed:
                return
            self._begun += 1
            offset = 0
            while offset <= os.fstat(self._file.fileno()).st_size:
                await self._clear_when_possible(offset)
                offset += _STRETCH_BYTES
            self._finished = self._begun

    def close(self) -> None:
        """Close the file. Call this only once every connection is closed."""
        self._file.close()

    async def _clear_when_possible(self, offset: int) -> None:
        try:
            while not await asyncio.wrap_future(self._writer.submit(self._try_to_clear, offset)):
                self._wait.note_refusal(time.monotonic())
                if not self._wait.remaining():
                    raise StorageError(
                        "The data is deleted, but a long read or write keeps it on disk for now."
                    )
                await asyncio.sleep(_PAUSE_SECONDS)
            self._wait.note_success()
        except (sqlite3.OperationalError, OSError) as error:
            raise StorageError(f"The data is deleted, but is still on disk for now: {error}") from None

    def _try_to_clear(self, offset: int) -> bool:
        """Empty the write-ahead log and zero the stretch at `offset`. False if others are in the way."""
        with closing(self._engine.raw_connection()) as connection:
            cursor = connection.cursor()

            def pragma(name: str) -> int:
                cursor.execute(f"PRAGMA {name}")
                return int(cursor.fetchall()[0][0])

            size, usual_wait = pragma("page_size"), pragma("busy_timeout")
            if pragma("page_count") >= _MOST_PAGES or pragma("auto_vacuum"):
                raise StorageError(
                    "The data is deleted, but in this database only VACUUM clears it from disk."
                )
            # A page that was written since the last stretch may have moved behind it.
            moved = set(self._pages_in_wal(size)) if offset else set()
            # Waiting long for a reader would hold up every other writer.
            pragma(f"busy_timeout={_READER_WAIT_MS}")
            is_blocked = pragma("wal_checkpoint(TRUNCATE)")
            pragma(f"busy_timeout={usual_wait}")
            if is_blocked:
                return False
            # With the write lock held and the log empty, no process can change the file.
            cursor.execute("BEGIN IMMEDIATE")
            try:
                if self._wal.stat().st_size:
                    return False
                self._zero_unallocated(size, [(offset, _STRETCH_BYTES), *((at, size) for at in moved)])
            finally:
                cursor.execute("ROLLBACK")
                cursor.execute("PRAGMA shrink_memory")  # Cached pages would bring their remnants back.
            return True

    def _pages_in_wal(self, size: int) -> Iterator[int]:
        """Yield the offset in the database file of each page that the write-ahead log holds."""
        with self._wal.open("rb", buffering=0) as wal:
            for frame in range(_WAL_HEADER_BYTES, self._wal.stat().st_size, _FRAME_HEADER_BYTES + size):
                wal.seek(frame)
                if number := int.from_bytes(wal.read(4)):
                    yield (number - 1) * size

    def _zero_unallocated(self, size: int, stretches: list[tuple[int, int]]) -> None:
        for offset, length in stretches:
            self._file.seek(offset)
            for start, end in _remnants(self._file.read(length), size):
                self._file.seek(offset + start)
                self._file.write(bytes(end - start))
        sync(self._file.fileno())


def _remnants(pages: bytes, size: int) -> Iterator[tuple[int, int]]:
    """Yield the regions between each page's cell pointers and its cells that are not all zero."""
    for page in range(0, len(pages), size):
        if header := _HEADER_BYTES.get(pages[page]):
            cells, content = struct.unpack_from(">HH", pages, page + 3)
            start, end = page + header + 2 * cells, page + min(content or size, size)
            if start < end and pages[start:end] != bytes(end - start):
                yield start, end
