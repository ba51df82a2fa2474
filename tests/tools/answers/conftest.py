"""A real store, finder and answerer, on a model that is a script."""

import pytest

from memory.key_info.cache import KeyInfoCache
from memory.store.owners import lock_owner
from tests.support.fake_model import FakeModel
from tests.support.reader import Reader
from tools.answers.answerer import Answerer, Question
from tools.documents.store import Documents
from tools.readers.formats import format_of, read
from tools.search.section_finder import SectionFinder


@pytest.fixture(autouse=True)
def read_in_this_process(monkeypatch):
    """A process for each upload would be most of these tests' time."""

    async def read_here(filename, data, *_):
        return read(format_of(filename, data), data)

    monkeypatch.setattr("tools.documents.reading.read_in_process", read_here)


class Bench:
    def __init__(self, database):
        self.database = database
        self.documents = Documents(database, KeyInfoCache(database))
        self.finder = SectionFinder(database, None)
        self.use(Reader())

    def use(self, script, *, budget=2000, max_cost=10, **info):
        self.main, self.cheap = (FakeModel(script, budget=budget, **info) for _ in range(2))
        self.answerer = Answerer(self.database, self.finder, None, self.main, self.cheap, max_cost)
        return script

    async def upload(self, text, id="d", owner="ada", conversation=None):
        await self.documents.put(owner, id, f"{id}.md", text.encode(), conversation)
        return await self.documents.wait(owner, id)

    async def ask(self, text, *documents, owner="ada", report=lambda progress: None, **options):
        row = await self.database.write(lock_owner, owner)
        answer = await self.answerer.ask(row, Question(text, documents, **options), report)
        texts = {document.id: document.content.text for document in documents}
        for each in answer.citations:
            assert texts[each["document"]][each["start"] : each["end"]] == each["quote"]
        return answer


@pytest.fixture
def bench(database):
    return Bench(database)
