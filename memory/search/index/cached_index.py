"""The in-memory copy of a stored search index, and the bounded cache that holds such copies."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

from sqlmodel import Session

from memory.errors import StorageError
from memory.search.encoder import Encodes, Ints
from memory.search.index.corpus import Corpus
from memory.search.index.rows import encoder_name
from memory.search.units import NO_VECTORS, SKETCH, Codes, encode_unit, split_codes
from memory.store.database import Database

T = TypeVar("T")

MAX_CACHE_BYTES = 512 << 20
QUICKLY_LOADED_TOKENS = 100_000
QUICKLY_ANALYSED_TOKENS = 5_000
"""The most that a quick catch-up loads and analyses. Each takes a few milliseconds."""
_MAX_COUNTED_BYTES = MAX_CACHE_BYTES * 3 // 4
"""A larger index counts as this, so that it and the small ones do not evict each other on every turn."""
_EMPTY_INDEX_BYTES = 10_000
_MAX_CODE_BYTES = 64 << 20
_CODE_ENTRY_BYTES = 300
_SLICE_UNITS = 16

# One thread for all indexing, so that it can never take more than one core from the turns.
_INDEXER = ThreadPoolExecutor(1, "indexer")


class _RowsGone(Exception):
    """Rows that a cached index had loaded are gone: their document was deleted, or they were re-encoded."""


class FarBehind(Exception):
    """A cached index has too much to load or analyse for a quick catch-up. It is left consistent."""


class CachedIndex(ABC):
    """An in-memory copy of some of one owner's stored index rows.

    Keywords and sketches are all in memory. Token codes are read when their units become candidates.
    """

    def __init__(self, owner_pk: int, encoder: Encodes | None) -> None:
        self.owner_pk = owner_pk
        self.encoder = encoder_name(encoder)
        self.queue = asyncio.Lock()
        self.in_use = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Drop everything that has been loaded."""
        self.corpus = Corpus()
        self.forget_codes()

    def forget_codes(self) -> None:
        self._codes: dict[int, Codes] = {}
        self._code_bytes = 0

    @property
    def nbytes(self) -> int:
        return _EMPTY_INDEX_BYTES + self.corpus.nbytes + self._code_bytes

    def codes(self, session: Session, units: Ints) -> list[Codes]:
        """Return each unit's token codes, reading those that are not in memory from the database."""
        if self._code_bytes > _MAX_CODE_BYTES:
            self.forget_codes()
        wanted = units.tolist()
        if missing := [unit for unit in wanted if unit not in self._codes]:
            for first_unit, sketches, codes in self.read_codes(session, missing):
                self._codes.update(enumerate(split_codes(codes, sketches), first_unit))
                self._code_bytes += len(codes) + _CODE_ENTRY_BYTES * len(sketches) // SKETCH.itemsize
            if not all(unit in self._codes for unit in missing):
                raise _RowsGone
        return [self._codes[unit] for unit in wanted]

    @abstractmethod
    def read_codes(self, session: Session, units: Sequence[int]) -> Iterable[tuple[int, bytes, bytes]]:
        """Return the first unit, sketches and codes of each stored row that holds one of `units`."""


IndexT = TypeVar("IndexT", bound=CachedIndex)


class IndexCache(Generic[IndexT]):
    """Holds owners' cached indexes, and evicts the least recently used. For the event loop's thread only."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._sizes = OrderedDict[IndexT, int]()
        self._by_owner: dict[int, list[IndexT]] = {}
        self._loading = asyncio.Lock()
        self.nbytes = 0
        database.caches.add(self.drop_erased)

    def of(self, owner_pk: int) -> list[IndexT]:
        """Return the owner's cached indexes."""
        return list(self._by_owner.get(owner_pk, ()))

    def add(self, index: IndexT) -> IndexT:
        self._by_owner.setdefault(index.owner_pk, []).append(index)
        self._sizes[index] = 0
        return index

    def discard(self, index: IndexT) -> None:
        if index in self._sizes:
            self.nbytes -= self._sizes.pop(index)
            self._by_owner[index.owner_pk].remove(index)
            if not self._by_owner[index.owner_pk]:
                del self._by_owner[index.owner_pk]

    async def drop_erased(self, owner_pk: int) -> None:
        for index in self.of(owner_pk):
            self.discard(index)

    async def use(
        self,
        index: IndexT,
        catch_up: Callable[[Session, bool], None],
        work: Callable[[Session, IndexT], T],
        store_keywords: Callable[[], Awaitable[None]],
    ) -> T:
        """Bring an index up to date and run `work` on it, usually in one hop to a database thread.

        `catch_up` is first called with `quick_only` set, and may then raise `FarBehind`. In that case
        `store_keywords` analyses the text elsewhere, and `catch_up` is called again without the limit. Only
        one index loads that way at a time, to leave threads for turns.
        """

        def attempt(session: Session, quick_only: bool) -> T:
            try:
                catch_up(session, quick_only)
            except FarBehind:
                raise
            except BaseException:
                index.reset()  # It may be half changed.
                raise
            return work(session, index)

        def run(session: Session, quick_only: bool) -> T:
            # The queue keeps waiters off the threads; this lock outlasts a caller that is cancelled.
            with index.in_use:
                try:
                    return attempt(session, quick_only)
                except _RowsGone:
                    index.reset()
                    return attempt(session, quick_only)

        try:
            async with index.queue:
                with suppress(FarBehind):
                    return await self._database.read(run, True)
                with suppress(StorageError):  # With a full disk, the index analyses the text itself.
                    await store_keywords()
                async with self._loading:
                    return await self._database.read(run, False)
        finally:
            self._record_use(index)

    async def change(self, index: IndexT, work: Callable[[], None]) -> None:
        """Run `work` in a thread, between searches of the index."""

        def run() -> None:
            with index.in_use:
                work()

        async with index.queue:
            await asyncio.to_thread(run)
        self._record_use(index)

    def _record_use(self, index: IndexT) -> None:
        """Record an index's new size and that it was just used, and evict others to make room."""
        if index not in self._sizes:
            return
        self.nbytes -= self._sizes.pop(index)
        self._sizes[index] = min(index.nbytes, _MAX_COUNTED_BYTES)
        self.nbytes += self._sizes[index]
        while self.nbytes > MAX_CACHE_BYTES:
            self.discard(next(iter(self._sizes)))


async def encode_units(encoder: Encodes | None, texts: Sequence[str]) -> list[tuple[bytes, bytes]]:
    """Return each text's sketch and codes.

    The work is done in slices, which are short enough to share the indexing thread and to be cancelled.
    """
    if encoder is None:
        return [NO_VECTORS] * len(texts)

    def encode(start: int) -> list[tuple[bytes, bytes]]:
        return [encode_unit(encoder, text) for text in texts[start : start + _SLICE_UNITS]]

    starts = range(0, len(texts), _SLICE_UNITS)
    return [each for start in starts for each in await asyncio.wrap_future(_INDEXER.submit(encode, start))]
