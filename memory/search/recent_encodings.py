"""Encoding a user's message once, and early, though it is first a query and then a text to index."""

from concurrent.futures import Future, ThreadPoolExecutor

from cachetools import TTLCache

from memory.search.encoder import Encoder, Encodes, Floats
from memory.store.caches import CacheRegistry
from memory.text import Span

_OWNERS = 128
_CHARS = 1500
"""Kept for each owner. A token's vector takes 1.5 KB, so this is about 500 KB."""
_SECONDS = 60
_AHEAD = ThreadPoolExecutor(2, "encode-ahead")


class OwnersEncoder:
    """An encoder that keeps the vectors of the last texts that it was told to expect."""

    def __init__(self, encoder: Encoder) -> None:
        self.name = encoder.name
        self._encoder = encoder
        self._expected: dict[str, Future[tuple[Floats, list[Span]]]] = {}

    def expect(self, text: str) -> None:
        if text not in self._expected:
            self._expected[text] = _AHEAD.submit(self._encoder.encode, text)
        while sum(map(len, self._expected)) > _CHARS:
            del self._expected[next(iter(self._expected))]

    def reads(self, text: str) -> bool:
        return self._encoder.reads(text)

    def encode(self, text: str) -> tuple[Floats, list[Span]]:
        ahead = self._expected.get(text)
        return ahead.result() if ahead else self._encoder.encode(text)


class OwnersEncoders:
    """For the event loop's thread only."""

    def __init__(self, caches: CacheRegistry, encoder: Encoder | None) -> None:
        self._encoder = encoder
        self._by_owner: TTLCache[str, OwnersEncoder] = TTLCache(_OWNERS, _SECONDS)
        caches.add(self._drop_erased)

    def expect(self, owner: str, text: str) -> None:
        """Start to encode `text` in another thread."""
        if self._encoder and self._encoder.reads(text):
            own = self._by_owner[owner] = self._by_owner.get(owner) or OwnersEncoder(self._encoder)
            own.expect(text)

    def of(self, owner: str) -> Encodes | None:
        return self._by_owner.get(owner) or self._encoder

    async def _drop_erased(self, owner_pk: int) -> None:
        # Entries are kept by the owner's name, and are cheap to make again.
        self._by_owner.clear()
