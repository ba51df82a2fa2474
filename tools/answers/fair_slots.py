"""Sharing a model between owners' document jobs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary


class FairSlots:
    """A fixed number of slots. Owners take turns, however much work each of them has waiting."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._shared = asyncio.Semaphore(size)
        self._by_owner: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def hold(self, owner_pk: int) -> AsyncIterator[None]:
        # An owner's surplus waits in a queue of its own, so it is never ahead of anyone else.
        own = self._by_owner.setdefault(owner_pk, asyncio.Semaphore(self._size))
        async with own, self._shared:
            yield
