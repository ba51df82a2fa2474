"""Encoding a user's message once, and early, though it is first a query and then a text to index."""

from concurrent.futures import Future, ThreadPoolExecutor

from cachetools import TTLCache

from memory.search.encoder import Encoder, Encodes, Floats
from memory.store.caches import CacheRegistry
from memory.text import Span

_MOST_OWNERS = 128
_CHARS_AN_OWNER = 1500
"""A token's vector takes 1.5 KB, so this much text takes about 500 KB."""
_KEEP_SECONDS = 60
_THREADS = ThreadPoolExecutor(2, "encode-ahead")


class _CachingEncoder:
    """An encoder that keeps the vectors of the last texts that it encoded ahead."""

    def __init__(self, encoder: Encoder) -> None:
        self.name = encoder.name
        self._encoder = encoder
        self._encodings: dict[str, Future[tuple[Floats, list[Span]]]] = {}

    def encode_ahead(self, text: str) -> None:
        if text not in self._encodings:
            self._encodings[text] = _THREADS.submit(self._encoder.encode, text)
        while sum(map(len, self._encodings)) > _CHARS_AN_OWNER:
            del self._encodings[next(iter(self._encodings))]

    def reads(self, text: str) -> bool:
        return self._encoder.reads(text)

    def encode(self, text: str) -> tuple[Floats, list[Span]]:
        ahead = self._encodings.get(text)
        return ahead.result() if ahead else self._encoder.encode(text)


class RecentEncodings:
    """The vectors of each owner's latest messages, kept for a minute. For the event loop's thread only."""

    def __init__(self, caches: CacheRegistry, encoder: Encoder | None) -> None:
        self._encoder = encoder
        self._by_owner: TTLCache[str, _CachingEncoder] = TTLCache(_MOST_OWNERS, _KEEP_SECONDS)
        caches.add(self._drop_erased)

    def encode_ahead(self, owner: str, text: str) -> None:
        """Start to encode `text` in another thread."""
        if self._encoder and self._encoder.reads(text):
            own = self._by_owner[owner] = self._by_owner.get(owner) or _CachingEncoder(self._encoder)
            own.encode_ahead(text)

    def encoder_for(self, owner: str) -> Encodes | None:
        """Return an encoder that reuses the vectors which were made ahead for this owner."""
        return self._by_owner.get(owner) or self._encoder

    async def _drop_erased(self, owner_pk: int) -> None:
        # Entries are kept by the owner's name, and are cheap to make again.
        self._by_owner.clear()
