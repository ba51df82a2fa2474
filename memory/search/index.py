"""A corpus that mirrors stored index rows, and the bounded cache that such mirrors live in."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

from cachetools import LRUCache
from sqlmodel import Session

from memory.search.corpus import Corpus
from memory.search.encoder import Encodes
from memory.search.spectral import Ints
from memory.search.tables import encoder_name
from memory.search.units import Codes, encode_unit, split_codes
from memory.store.database import Database

T = TypeVar("T")

MAX_CACHE_BYTES = 512 << 20
_MAX_CODE_BYTES = 64 << 20
_SLICE_UNITS = 16

# One thread for all indexing, so that it can never take more than one core from the turns.
_INDEXER = ThreadPoolExecutor(1, "indexer")


class _Stale(Exception):
    """Rows that a mirror had seen are gone: their document was deleted, or another encoder rewrote them."""


class Mirror(ABC):
    """Keywords and sketches are all in memory. Token codes are read when their units become candidates."""

    def __init__(self, encoder: Encodes | None) -> None:
        self.encoder = encoder_name(encoder)
        self.queue = asyncio.Lock()
        self.in_use = threading.Lock()
        self.reset()

    def reset(self) -> None:
        self.corpus = Corpus()
        self._codes: dict[int, Codes] = {}
        self._code_bytes = 0

    @property
    def nbytes(self) -> int:
        return 10_000 + self.corpus.nbytes + self._code_bytes

    def codes(self, session: Session, units: Ints) -> list[Codes]:
        if self._code_bytes > _MAX_CODE_BYTES:
            self._codes, self._code_bytes = {}, 0
        wanted = units.tolist()
        if missing := [unit for unit in wanted if unit not in self._codes]:
            for first_unit, sketches, codes in self.read_codes(session, missing):
                self._codes.update(enumerate(split_codes(codes, sketches), first_unit))
                self._code_bytes += len(codes) + 4 * len(sketches)
            if not all(unit in self._codes for unit in missing):
                raise _Stale
        return [self._codes[unit] for unit in wanted]

    @abstractmethod
    def catch_up(self, session: Session) -> None:
        """Come level with the session's snapshot, which other nodes may have written."""

    @abstractmethod
    def read_codes(self, session: Session, units: Sequence[int]) -> Iterable[tuple[int, bytes, bytes]]:
        """The first unit, the sketches and the codes of each stored row that holds one of `units`."""


M = TypeVar("M", bound=Mirror)


class Mirrors(Generic[M]):
    """Each belongs to one owner. The least recently used go first."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: LRUCache[tuple[int, Hashable], M] = LRUCache(
            MAX_CACHE_BYTES, lambda mirror: min(mirror.nbytes, MAX_CACHE_BYTES * 3 // 4)
        )

    async def use(
        self, owner_pk: int, name: Hashable, make: Callable[[], M], work: Callable[[Session, M], T]
    ) -> T:
        """Run `work` on a mirror that is up to date, in one hop to a database thread."""
        key = (owner_pk, name)
        if (mirror := self._cache.get(key)) is None:
            mirror = self._cache[key] = make()

        def attempt(session: Session) -> T:
            try:
                mirror.catch_up(session)
            except BaseException:
                mirror.reset()  # It may be half extended.
                raise
            return work(session, mirror)

        def run(session: Session) -> T:
            # The queue keeps waiters off the threads; this lock outlasts a caller that is cancelled.
            with mirror.in_use:
                try:
                    return attempt(session)
                except _Stale:
                    mirror.reset()
                    return attempt(session)

        async with mirror.queue:
            result = await self._database.read(run)
        if self._cache.get(key) is mirror:
            self._cache[key] = mirror  # Weighs it again.
        return result

    def drop(self, owner_pk: int) -> None:
        for key in [key for key in self._cache if key[0] == owner_pk]:
            del self._cache[key]


async def in_background(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_INDEXER.submit(work))


async def encode_units(encoder: Encodes | None, texts: Sequence[str]) -> list[tuple[bytes, bytes]]:
    """Each text's sketch and codes, in slices short enough to share the thread and to be cancelled."""

    def encode(start: int) -> list[tuple[bytes, bytes]]:
        return [encode_unit(encoder, text) for text in texts[start : start + _SLICE_UNITS]]

    starts = range(0, len(texts), _SLICE_UNITS)
    return [each for start in starts for each in await in_background(partial(encode, start))]
