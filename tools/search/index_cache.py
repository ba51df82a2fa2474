"""The documents' indexes that are held in memory: which one serves a search, and removing erased parts."""

import asyncio
from collections.abc import Sequence
from functools import partial

from sqlmodel import Session, col, select

from memory.search.encoder import Encoder
from memory.search.index.cached_index import IndexCache
from memory.search.index.heap import trim_heap
from memory.store.database import Database
from memory.store.tables import Message
from tools.document import Document
from tools.documents.tables import DocumentRow
from tools.search.section_index import CachedDocumentIndex


class DocumentIndexCache(IndexCache[CachedDocumentIndex]):
    """Holds the cached indexes of documents. An owner can have several, over different documents."""

    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        super().__init__(database)
        self._encoder = encoder
        self._to_prune: set[int] = set()

    def index_for(self, documents: Sequence[Document]) -> CachedDocumentIndex:
        """Return the owner's index that needs the least change, or a new one if all are mostly other text."""
        owner_pk, wanted = documents[0].owner_pk, {each.pk: each.tokens for each in documents}

        def net_overlap(index: CachedDocumentIndex) -> int:
            return sum(tokens if pk in wanted else -tokens for pk, tokens in index.wanted.items())

        # A turn often searches one document and then all, which would change one index back and forth.
        indexes = [each for each in self.of(owner_pk) if len(wanted) > 1 or each.wanted == wanted]
        best = max(indexes, key=net_overlap, default=None)
        if best is None or net_overlap(best) <= 0:
            best = self.add(CachedDocumentIndex(owner_pk, self._encoder))
        if best.wanted != wanted:
            best.wanted = wanted
            self._to_prune.add(owner_pk)  # A command may have deleted documents without telling this node.
        return best

    async def drop_erased(self, owner_pk: int) -> None:
        """Mark the owner for the next `prune`, so that deleting many articles rebuilds an index once.

        An index holds no text, and a search is told its documents, so it never finds an erased one.
        """
        self._to_prune.add(owner_pk)

    async def prune(self) -> None:
        """Take erased documents out of the indexes, and keep the rest loaded."""
        if not self._to_prune:
            return
        for owner_pk in list(self._to_prune):
            self._to_prune.discard(owner_pk)
            indexes = self.of(owner_pk)
            intact = await self._database.read(_intact_documents, owner_pk) if indexes else set()
            for index in indexes:
                if intact.isdisjoint(index.wanted):
                    self.discard(index)
                elif not intact.issuperset(index.wanted):
                    index.wanted = {pk: tokens for pk, tokens in index.wanted.items() if pk in intact}
                    await self.change(index, partial(index.keep_only, intact))
        await asyncio.to_thread(trim_heap)


def _intact_documents(session: Session, owner_pk: int) -> set[int]:
    """Return the keys of an owner's documents, except for pasted texts of which a part has been hidden."""
    rows = session.exec(
        select(DocumentRow.pk, Message.hidden)
        .outerjoin(Message, col(Message.pk) == DocumentRow.message_pk)
        .where(DocumentRow.owner_pk == owner_pk)
    )
    return {pk for pk, hidden in rows if not hidden}
