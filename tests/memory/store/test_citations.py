"""The citation table says what the messages' sources say, however the messages got into the database."""

import io
import random

import pytest
from alembic import command
from sqlalchemy import text
from sqlmodel import select

from assistant.ops import schema
from assistant.settings import Settings
from assistant.transfer.files import export_to, import_from
from memory.messages.log import NewMessage, add_message, ensure_conversation
from memory.store.citations import Citation
from memory.store.owners import lock_owner
from memory.store.tables import Message

CITING = [
    {"kind": "document", "library": library, "document": id, "quote": "Rent is due."}
    for library in (True, False)
    for id in ("lease", "租约")
]
NOT_CITING = [
    {"kind": "message", "quote": '"kind":"document"'},
    {"kind": "document", "url": "https://example.com"},
    {"kind": "document", "library": "British", "document": 7},
    "an operator's own",
]


def write_replies(session):
    """Add replies with random sources, and then change the sources of some and delete others."""
    rng = random.Random(0)

    def details():
        return rng.choice([None, {"sources": 3}, *[{"sources": rng.choices(CITING + NOT_CITING, k=4)}] * 4])

    for owner in ("ada", "grace"):
        conversation = ensure_conversation(session, lock_owner(session, owner), "c")
        replies = [NewMessage(str(number), "assistant", "Yes.", details=details()) for number in range(30)]
        rows = [add_message(session, conversation, reply) for reply in replies]
        session.flush()
        for row in rows[:10]:
            row.details = details()
        for row in rows[-5:]:
            session.delete(row)


def assert_in_step(session):
    expected = {
        (message.owner_pk, message.pk, source["library"], source["document"])
        for message in session.exec(select(Message))
        for source in CITING
        if isinstance(sources := (message.details or {}).get("sources"), list) and source in sources
    }
    stored = select(Citation.owner_pk, Citation.message_pk, Citation.in_library, Citation.document_id)
    assert sorted(map(tuple, session.exec(stored))) == sorted(expected)
    assert len(expected) > 20


@pytest.fixture
async def database(database):
    await database.write(write_replies)
    return database


async def test_saving_a_message_keeps_its_citations(database):
    await database.read(assert_in_step)


async def test_importing_an_export_rebuilds_them(database, database_url):
    settings, file = Settings(database_url=database_url), io.BytesIO()
    await export_to(settings, file)
    await database.write(lambda session: session.execute(text("DELETE FROM owner")))
    await import_from(settings, io.BytesIO(file.getvalue()), None, "c")
    await database.read(assert_in_step)


async def test_the_migration_finds_those_of_stored_messages(database):
    def migrate_again(session):
        session.execute(text("DROP TABLE citation"))
        config = schema._config(session.connection())
        command.stamp(config, "0011")
        command.upgrade(config, "0012")

    await database.write(migrate_again)
    await database.read(assert_in_step)
