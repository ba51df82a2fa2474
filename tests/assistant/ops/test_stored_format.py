"""Databases of earlier versions open whole, and the migrations match the models."""

import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlmodel import SQLModel

import assistant.transfer.catalogue  # noqa: F401 (it imports every table)
from assistant.ops.schema import migrate
from memory.key_info.cache import KeyInfoCache
from memory.search.recall import Recall
from memory.store.database import Database
from tests.support import sqlite_only
from tests.support.encoders import toy_encoder
from tests.support.stored import parrot, places_of, rows_of
from tools.documents.store import Documents
from tools.search.section_finder import SectionFinder

FORMATS = Path(__file__).parents[2] / "formats"
VERSIONS = [path.name.removesuffix(".db.gz") for path in sorted(FORMATS.glob("*.db.gz"))]
INDEXES = ("message_index", "index_cursor", "document_index")


def as_far_as(now, then):
    """`now`, without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_far_as(now[name], then[name]) for name in now.keys() & then.keys()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


@sqlite_only
@pytest.mark.parametrize("version", VERSIONS or ["missing"])
async def test_a_released_database_opens_whole(start_server, model, database_url, tmp_path, version):
    (tmp_path / "threadkeep.db").write_bytes(gzip.decompress((FORMATS / f"{version}.db.gz").read_bytes()))
    record = json.loads(gzip.decompress((FORMATS / f"{version}.json.gz").read_bytes()))
    with closing(Database(database_url)) as database:
        migrate(database)
        assert await database.read(differences) == []
        rows = await rows_of(database)
    expected = record["rows"] | dict.fromkeys(INDEXES, 0)
    assert {table: len(rows[table]) for table in expected} == expected

    # That release listed a conversation under its first question even if a value in it was forgotten.
    for listed in record["views"]["conversations"]["conversations"]:
        listed["title"] = listed["title"].replace("A-88213", "*******")

    model.script = parrot
    # The file is old by now, and would otherwise be summarised as idle while it is compared.
    async with start_server(idle_seconds=10**9) as server:
        for view, then in record["views"].items():
            response = await server.http.get(f"/v1/{view}")
            assert as_far_as(response.text if isinstance(then, str) else response.json(), then) == then, view
        await server.service.upkeep.finish()
        assert (await server.http.get("/v1/documents/unread/text")).text.strip() == "Read at last."
        recalled = str(await server.post("/v1/recall", query="my cat and my order number", max_tokens=300))
        assert "zqmessagex" in recalled and "88213" not in recalled
        assert "zqdocumentx" in str(await server.post("/v1/documents/manual/find", query="vault"))
        resent = await server.post("/v1/conversations/c/messages", messages=[record["deleted"]])
        assert resent["deleted"] == [record["deleted"]["id"]]
        await server.say("What is my dog called?", owner="grace")
        assert "zqdogx" in str(model.requests[-1])
        assert "message" in await places_of(server, "zqdocumentx")
        (await server.http.delete("/v1/documents/manual")).raise_for_status()
        assert await places_of(server, "zqdocumentx") == set()


@sqlite_only
async def test_a_released_database_is_searched_at_once_and_indexed_again(database_url, tmp_path):
    (tmp_path / "threadkeep.db").write_bytes(gzip.decompress((FORMATS / "0.1.0.db.gz").read_bytes()))
    # The heads are fitted on this encoder too, so it must know some words of their examples.
    meanings = ["dog perro", "vault tresor refund battery parking", "the", "is", "my", "parties authors"]
    encoder = await toy_encoder(tmp_path / "toy", meanings)
    with closing(Database(database_url)) as database:
        migrate(database)
        recall, finder = Recall(database, encoder), SectionFinder(database, encoder)
        manual = await Documents(database, KeyInfoCache(database)).wait("ada", "manual")
        jobs = [(kind, await database.read(kind.pending)) for kind in (recall.job_kind, finder.job_kind)]

        assert "zqdogx" in (await recall.search("grace", "dogs", 20))[0].text
        assert "vault" in str([each.text for each in await finder.find([manual], "vaults", 30)])
        assert await recall.search("grace", "perro", 20) == await finder.find([manual], "tresor", 30) == []

        for kind, pending in jobs:
            for job in pending:
                await kind.run(job, None)
            assert await database.read(kind.pending) == []
        assert "zqdogx" in (await recall.search("grace", "perro", 20))[0].text
        assert "vault" in str([each.text for each in await finder.find([manual], "tresor", 30)])


def differences(session):
    return compare_metadata(MigrationContext.configure(session.connection()), SQLModel.metadata)


async def test_the_migrations_build_what_the_models_describe(database):
    assert await database.read(differences) == []
