"""The caches that a process keeps of a database, and clearing erased text out of all of them at once."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

V = TypeVar("V")

DropErased = Callable[[int], Awaitable[None]]
"""Lets go of whatever a cache may hold of the text that the owner with this key has erased."""


class CacheRegistry:
    """Every cache of one database. A cache adds itself as it is made, so nobody keeps a list of them."""

    def __init__(self) -> None:
        self._caches: list[DropErased] = []
        self._running: set[asyncio.Future[list[None]]] = set()

    def add(self, drop_erased: DropErased) -> None:
        self._caches.append(drop_erased)

    def drop_erased(self, owner_pk: int) -> Awaitable[object]:
        """Start clearing every cache for one owner. It finishes whether or not the result is awaited."""
        running = asyncio.gather(*(drop(owner_pk) for drop in self._caches))
        self._running.add(running)
        running.add_done_callback(self._running.discard)
        return asyncio.shield(running)


class OwnerCache(Generic[V]):
    """A thread-safe LRU cache whose entries each belong to an owner, and go when that owner erases anything.

    Another process can erase at any time, so a reader still compares an entry with the owner's `erasures`.
    """

    def __init__(self, registry: CacheRegistry, max_size: int, size_of: Callable[[V], int]) -> None:
        self._entries = LRUCache[tuple[int, Hashable], V](
            max_size, lambda value: min(size_of(value), max_size)
        )
        self._lock = threading.Lock()
        registry.add(self.drop_erased)

    @property
    def size(self) -> int:
        return int(self._entries.currsize)

    def get(self, owner_pk: int, key: Hashable = None) -> V | None:
        with self._lock:
            return self._entries.get((owner_pk, key))

    def put(self, owner_pk: int, value: V, key: Hashable = None) -> None:
        with self._lock:
            self._entries[owner_pk, key] = value

    def discard(self, owner_pk: int) -> None:
        """Remove all of an owner's entries."""
        with self._lock:
            for entry in [entry for entry in self._entries if entry[0] == owner_pk]:
                del self._entries[entry]

    async def drop_erased(self, owner_pk: int) -> None:
        """Clear the cache after an erasure. A subclass may keep what it knows to be intact."""
        self.discard(owner_pk)
