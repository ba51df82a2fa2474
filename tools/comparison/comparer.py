"""Comparing documents, off the event loop and only once."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from memory.store.caches import OwnerCache
from memory.store.database import Database
from memory.workers import compute
from tools.comparison.changes import Change, Comparison, compare_texts
from tools.document import Document
from tools.documents.earlier_versions import earlier_version_of

_CACHE_BYTES = 32 * 2**20
_SPAN_PAIR_BYTES = 400
_MIN_SHARED = 0.3


class Compared(NamedTuple):
    """Two texts, and every difference between them."""

    old: Document
    new: Document
    changes: Sequence[Change]
    are_drafts: bool
    """False for two documents that share few of their words, sentence for sentence."""

    @property
    def documents(self) -> list[Document]:
        """The stored documents that were compared: one, if `old` is its earlier version."""
        return [self.new] if self.old.pk == self.new.pk else [self.old, self.new]


class Comparer:
    """Compares documents, and caches the differences. Those are only offsets, and hold no text."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._cache = OwnerCache(database.caches, _CACHE_BYTES, _size_of)

    async def compare(self, documents: Sequence[Document]) -> Compared | None:
        """Compare two documents, or one with its earlier version. Returns None if there are not two texts."""
        match documents:
            case [old, new]:
                pass
            case [new] if earlier := await self.database.read(earlier_version_of, new):
                old = earlier
            case _:
                return None
        across_formats = len({PurePosixPath(each.filename).suffix.lower() for each in (old, new)}) > 1
        key = (old.pk, old.version, new.pk, new.version, across_formats)
        if (found := self._cache.get(new.owner_pk, key)) is None:
            chars = len(old.content.text) + len(new.content.text)
            found = await compute(
                chars, compare_texts, old.content, new.content, across_formats=across_formats
            )
            self._cache.put(new.owner_pk, found, key)
        return Compared(old, new, found.changes, old.pk == new.pk or found.shared >= _MIN_SHARED)


def _size_of(comparison: Comparison) -> int:
    return _SPAN_PAIR_BYTES * (1 + sum(1 + len(change.edits) for change in comparison.changes))
