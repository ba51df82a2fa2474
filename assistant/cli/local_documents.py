"""Documents and questions without a server, for the command line and for benchmarks."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import SecretStr

from assistant.service import open_database
from assistant.settings import Settings
from memory.key_info.cache import KeyInfoCache
from memory.llm.model import Model
from memory.search.encoder import Encoder
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import Owner
from tools.answers.answerer import Answerer
from tools.document import Document
from tools.documents.store import Documents, OnProgress
from tools.search.section_finder import SectionFinder


@dataclass(frozen=True, slots=True)
class LocalDocuments:
    """A document store with one owner, and the search over it."""

    database: Database
    owner: Owner
    documents: Documents
    finder: SectionFinder
    encoder: Encoder | None

    async def read(
        self, id: str, filename: str, data: bytes, on_progress: OnProgress | None = None
    ) -> Document:
        """Store a file, and return the document once its text has been extracted."""
        await self.documents.put(self.owner.name, id, filename, data)
        return await self.documents.wait(self.owner.name, id, on_progress)

    def answerer(self, main: Model, cheap: Model, max_cost: float) -> Answerer:
        return Answerer(self.database, self.finder, self.encoder, main, cheap, max_cost)


@asynccontextmanager
async def open_local_documents(
    settings: Settings, file: Path, encoder: Encoder | None
) -> AsyncIterator[LocalDocuments]:
    """Open a document store in the SQLite `file`, so that a server's data is never touched."""
    private = settings.model_copy(update={"database_url": SecretStr(f"sqlite:///{file}")})
    async with open_database(private) as database:
        owner = await database.write(lock_owner, "local")
        finder = SectionFinder(database, encoder)
        yield LocalDocuments(database, owner, Documents(database, KeyInfoCache(database)), finder, encoder)
