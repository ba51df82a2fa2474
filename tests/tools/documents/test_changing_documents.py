"""A change to one document costs in step with that document, and leaves no old index behind."""

import gc
import random
import tracemalloc
import weakref

import pytest
from sqlmodel import delete

from memory.key_info.cache import KeyInfoCache
from memory.llm.tokens import count_tokens
from memory.search.index.corpus import Corpus
from memory.store.owners import lock_owner
from tests.support import sqlite_only
from tests.support.encoders import toy_encoder
from tests.support.pastes import paste
from tools.documents.cache import DocumentCache
from tools.documents.store import Documents
from tools.documents.tables import LIBRARY, DocumentRow
from tools.readers.plain import outlined_paste
from tools.search import section_index, section_units
from tools.search.section_finder import SectionFinder
from tools.search.section_index import DocumentIndex


class OwnedDocuments:
    """An owner's documents, stored without the reader's process."""

    def __init__(self, database, owner=LIBRARY, encoder=None):
        self.database, self.owner = database, owner
        self.documents = Documents(database, KeyInfoCache(database))
        self.finder = SectionFinder(database, encoder)

    async def add(self, id, text, index=True):
        def store(session):
            names = {"id": id, "filename": id, "version": id}
            owner_pk = lock_owner(session, self.owner).pk
            session.add(DocumentRow(owner_pk=owner_pk, text=text, tokens=count_tokens(text), **names))

        await self.database.write(store)
        if index:
            await self.finder.index(await self.documents.get(self.owner, id))

    async def all(self):
        return [
            await self.documents.get(self.owner, each.id) for each in await self.documents.list(self.owner)
        ]

    async def find(self, query, finder=None):
        documents = sorted(await self.all(), key=lambda each: each.pk)
        found = await (finder or self.finder).find(documents, query, 150)
        return [(each.document.id, each.start, each.end, pytest.approx(each.score, 1e-3)) for each in found]


@pytest.fixture
def loaded_units(monkeypatch):
    sizes, extend = [], Corpus.extend
    monkeypatch.setattr(Corpus, "extend", lambda self, new: (sizes.append(len(new.units)), extend(self, new)))
    return sizes


@sqlite_only
@pytest.mark.parametrize("owner", [LIBRARY, "ada"])
async def test_only_the_changed_document_is_loaded_and_old_ones_are_freed(database, owner, loaded_units):
    owned = OwnedDocuments(database, owner)
    for number in range(4):
        await owned.add(f"book{number}", paste("prose", 15_000, number))
    await owned.find("river")
    book, size = await owned.documents.get(owner, "book0"), owned.finder.indexes.nbytes
    loaded_units.clear()

    for number in range(6):
        await owned.add(f"note{number}", f"Crate {number} holds bolts.")
        assert (await owned.find(f"crate {number}"))[0][0] == f"note{number}"
        if number % 2:
            await owned.documents.delete(owner, f"note{number}")
            await database.caches.drop_erased(book.owner_pk)
            await owned.finder.indexes.prune()
            assert f"note{number}" not in [id for id, *_ in await owned.find("crate")]
    assert loaded_units == [1] * 6
    assert owned.finder.indexes.nbytes < 1.1 * size
    assert await owned.documents.get(owner, "book0") is book

    owner_pk, book = book.owner_pk, weakref.ref(book)
    for document in await owned.documents.list(owner):
        await owned.documents.delete(owner, document.id)
    await database.caches.drop_erased(owner_pk)
    await owned.finder.indexes.prune()
    gc.collect()
    assert (owned.finder.indexes.nbytes, book()) == (0, None)


async def test_a_changed_index_ranks_as_a_new_one_does(database, tmp_path):
    encoder = await toy_encoder(tmp_path / "toy", ["river stream", "rent fee", "team", "roof", "snow"])
    owned, rng, ids = OwnedDocuments(database, encoder=encoder), random.Random(0), []
    for step in range(16):
        if len(ids) > 3 and rng.random() < 0.5:
            await owned.documents.delete(LIBRARY, ids.pop(rng.randrange(len(ids))))
        else:
            ids.append(f"d{step}")
            text = paste(rng.choice(["prose", "transcript"]), rng.randint(50, 6000), step)
            await owned.add(ids[-1], text, index=rng.random() < 0.5)
            await owned.find("snow")
            await owned.finder.index(await owned.documents.get(LIBRARY, ids[-1]))
        query = rng.choice(["stream floods", "the fee of each month", "Ann roof"])
        assert await owned.find(query) == await owned.find(query, SectionFinder(database, encoder)) != []


async def test_a_long_document_is_analysed_elsewhere_and_again_if_its_index_was_cut_off(
    database, monkeypatch
):
    monkeypatch.setattr(section_units, "analyse", None)  # A worker has its own.
    monkeypatch.setattr(section_index, "_KEYWORD_PARTS_AT_ONCE", 10)
    owned = OwnedDocuments(database, "ada")
    await owned.add("d", "The parrot is green.\n" + paste("csv", 50_000), index=False)
    [(_, start, *_), *_] = found = await owned.find("parrot")
    assert start == 0
    assert await database.read(owned.finder.job_kind.pending) == []

    await database.write(lambda session: session.exec(delete(DocumentIndex).where(DocumentIndex.part < 15)))
    assert len(await database.read(owned.finder.job_kind.pending)) == 1
    assert await owned.find("parrot", SectionFinder(database, None)) == found


@sqlite_only
async def test_caches_weigh_what_they_hold(database, tmp_path):
    encoder = await toy_encoder(tmp_path / "toy", ["river"])
    owned = OwnedDocuments(database, "ada", encoder)
    for number, shape in enumerate(["prose", "csv", "transcript"]):
        await owned.add(shape, "😀" + paste(shape, 100_000, number))
    await owned.find("river")
    documents, cache, finder = await owned.all(), DocumentCache(database), SectionFinder(database, encoder)

    for size, fill in (
        (lambda: cache.size, lambda: database.read(cache.contents, ["ada"])),
        (lambda: finder.indexes.nbytes, lambda: finder.find(documents, "river", 150)),
    ):
        tracemalloc.start()
        await fill()
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert 0.9 * held < size() < 1.2 * held


def test_a_paste_of_very_many_lines_or_headings_gets_no_outline():
    assert outlined_paste(paste("headings", 2000)).outline
    assert not outlined_paste(paste("headings", 150_000)).outline
    assert not outlined_paste(paste("headings", 2000) + "a\n" * 60_000).outline
