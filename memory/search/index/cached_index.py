"""A corpus that mirrors stored index rows, and the bounded cache that such mirrors live in."""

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
from memory.search.encoder import Encodes
from memory.search.index.corpus import Corpus
from memory.search.index.rows import encoder_name
from memory.search.spectral import Ints
from memory.search.units import NO_VECTORS, SKETCH, Codes, encode_unit, split_codes
from memory.store.database import Database

T = TypeVar("T")

MAX_CACHE_BYTES = 512 << 20
QUICKLY_LOADED_TOKENS = 100_000
QUICKLY_ANALYSED_TOKENS = 5_000
"""Each takes a few milliseconds."""
_HEAVIEST = MAX_CACHE_BYTES * 3 // 4
"""A larger mirror counts as this, so that it and the small ones do not evict each other on every turn."""
_EMPTY_MIRROR_BYTES = 10_000
_MAX_CODE_BYTES = 64 << 20
_CODE_ENTRY_BYTES = 300
_SLICE_UNITS = 16

# One thread for all indexing, so that it can never take more than one core from the turns.
_INDEXER = ThreadPoolExecutor(1, "indexer")


class _Stale(Exception):
    """Rows that a mirror had seen are gone: their document was deleted, or another encoder rewrote them."""


class FarBehind(Exception):
    """A mirror has more to load or to analyse than it may do in a hurry. It is left consistent."""


class CachedIndex(ABC):
    """Keywords and sketches are all in memory. Token codes are read when their units become candidates."""

    def __init__(self, owner_pk: int, encoder: Encodes | None) -> None:
        self.owner_pk = owner_pk
        self.encoder = encoder_name(encoder)
        self.queue = asyncio.Lock()
        self.in_use = threading.Lock()
        self.reset()

    def reset(self) -> None:
        self.corpus = Corpus()
        self.forget_codes()

    def forget_codes(self) -> None:
        self._codes: dict[int, Codes] = {}
        self._code_bytes = 0

    @property
    def nbytes(self) -> int:
        return _EMPTY_MIRROR_BYTES + self.corpus.nbytes + self._code_bytes

    def codes(self, session: Session, units: Ints) -> list[Codes]:
        if self._code_bytes > _MAX_CODE_BYTES:
            self.forget_codes()
        wanted = units.tolist()
        if missing := [unit for unit in wanted if unit not in self._codes]:
            for first_unit, sketches, codes in self.read_codes(session, missing):
                self._codes.update(enumerate(split_codes(codes, sketches), first_unit))
                self._code_bytes += len(codes) + _CODE_ENTRY_BYTES * len(sketches) // SKETCH.itemsize
            if not all(unit in self._codes for unit in missing):
                raise _Stale
        return [self._codes[unit] for unit in wanted]

    @abstractmethod
    def read_codes(self, session: Session, units: Sequence[int]) -> Iterable[tuple[int, bytes, bytes]]:
        """The first unit, the sketches and the codes of each stored row that holds one of `units`."""


M = TypeVar("M", bound=CachedIndex)


class IndexCache(Generic[M]):
    """Each belongs to one owner. The least recently used go first. For the event loop's thread only."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._weights = OrderedDict[M, int]()
        self._by_owner: dict[int, list[M]] = {}
        self._loading = asyncio.Lock()
        self.nbytes = 0
        database.caches.add(self.drop_erased)

    def of(self, owner_pk: int) -> list[M]:
        return list(self._by_owner.get(owner_pk, ()))

    def add(self, mirror: M) -> M:
        self._by_owner.setdefault(mirror.owner_pk, []).append(mirror)
        self._weights[mirror] = 0
        return mirror

    def discard(self, mirror: M) -> None:
        if mirror in self._weights:
            self.nbytes -= self._weights.pop(mirror)
            self._by_owner[mirror.owner_pk].remove(mirror)
            if not self._by_owner[mirror.owner_pk]:
                del self._by_owner[mirror.owner_pk]

    async def drop_erased(self, owner_pk: int) -> None:
        for mirror in self.of(owner_pk):
            self.discard(mirror)

    async def use(
        self,
        mirror: M,
        catch_up: Callable[[Session, bool], None],
        work: Callable[[Session, M], T],
        store_keywords: Callable[[], Awaitable[None]],
    ) -> T:
        """Bring a mirror up to date and run `work` on it, as a rule in one hop to a database thread.

        `catch_up` is told whether it is in a hurry, and may then raise `FarBehind`. After that, the text is
        analysed elsewhere by `store_keywords`, and one mirror loads at a time, to leave threads for turns.
        """

        def attempt(session: Session, in_a_hurry: bool) -> T:
            try:
                catch_up(session, in_a_hurry)
            except FarBehind:
                raise
            except BaseException:
                mirror.reset()  # It may be half changed.
                raise
            return work(session, mirror)

        def run(session: Session, in_a_hurry: bool) -> T:
            # The queue keeps waiters off the threads; this lock outlasts a caller that is cancelled.
            with mirror.in_use:
                try:
                    return attempt(session, in_a_hurry)
                except _Stale:
                    mirror.reset()
                    return attempt(session, in_a_hurry)

        try:
            async with mirror.queue:
                with suppress(FarBehind):
                    return await self._database.read(run, True)
                with suppress(StorageError):  # With a full disk, the mirror analyses the text itself.
                    await store_keywords()
                async with self._loading:
                    return await self._database.read(run, False)
        finally:
            self._weigh(mirror)

    async def change(self, mirror: M, work: Callable[[], None]) -> None:
        """Run `work` in a thread, between searches of the mirror."""

        def run() -> None:
            with mirror.in_use:
                work()

        async with mirror.queue:
            await asyncio.to_thread(run)
        self._weigh(mirror)

    def _weigh(self, mirror: M) -> None:
        """Note a mirror's new size and that it was just used, and evict others to make room."""
        if mirror not in self._weights:
            return
        self.nbytes -= self._weights.pop(mirror)
        self._weights[mirror] = min(mirror.nbytes, _HEAVIEST)
        self.nbytes += self._weights[mirror]
        while self.nbytes > MAX_CACHE_BYTES:
            self.discard(next(iter(self._weights)))


async def encode_units(encoder: Encodes | None, texts: Sequence[str]) -> list[tuple[bytes, bytes]]:
    """Each text's sketch and codes, in slices short enough to share the thread and to be cancelled."""

    if encoder is None:
        return [NO_VECTORS] * len(texts)

    def encode(start: int) -> list[tuple[bytes, bytes]]:
        return [encode_unit(encoder, text) for text in texts[start : start + _SLICE_UNITS]]

    starts = range(0, len(texts), _SLICE_UNITS)
    return [each for start in starts for each in await asyncio.wrap_future(_INDEXER.submit(encode, start))]
