"""Choosing which of llama.cpp's slots serves a request. Each slot caches the last prompt that it read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(slots=True)
class Slot:
    id: int
    owner: str | None = None
    prompt: str = ""
    is_own: bool = True
    """Whether all that it caches is its owner's. If not, a quick reply could betray what another wrote."""


class Slots:
    """A pool of free slots. The caller must not run more jobs at once than there are slots."""

    def __init__(self, ids: Iterable[int]) -> None:
        self._free = [Slot(id) for id in ids]

    @contextmanager
    def take(self, owner: str | None, prompt: str) -> Iterator[Slot]:
        """Reserve the owner's slot whose prompt this one mostly continues, or else the longest free."""
        own = (slot for slot in self._free if slot.owner == owner and slot.prompt)
        slot = next((slot for slot in own if prompt.startswith(slot.prompt[: len(slot.prompt) // 2])), None)
        slot = slot or self._free[0]
        self._free.remove(slot)
        slot.is_own &= slot.owner == owner or not slot.prompt
        slot.owner, slot.prompt = owner, prompt
        try:
            yield slot
        finally:
            self._free.append(slot)
