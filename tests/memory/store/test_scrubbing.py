"""Deleted rows leave no copy in SQLite's files, and clearing them harms no other row."""

import asyncio
import random
from contextlib import closing

import pytest

from memory.store import scrubbing
from memory.store.database import Database

OWNERS = 6


def sql(session, statement, *parameters):
    return session.connection().connection.execute(statement, parameters).fetchall()


def churn(session, rng, owners, rows):
    """Rows that grow after they are written, as messages do, and so move between pages."""
    for _ in range(rows):
        owner = rng.choice(owners)
        text = f"secret{owner} " * rng.choice([rng.randint(2, 60)] * 50 + [2000])
        [(pk,)] = sql(session, "INSERT INTO note VALUES (NULL, ?, ?, 'pending') RETURNING pk", owner, text)
        sql(session, "UPDATE note SET status = 'complete' WHERE pk = ?", pk - rng.randrange(9))


async def copies_after_each_deletion(folder, seed):
    rng, copies = random.Random(seed), []
    with closing(Database(f"sqlite:///{folder}/notes.db")) as database:
        await database.write(sql, "CREATE TABLE note (pk INTEGER PRIMARY KEY, owner, text, status)")
        await database.write(churn, rng, range(OWNERS), 5000)
        for owner in range(OWNERS - 1):
            others = range(owner + 1, OWNERS)
            await database.write(sql, "DELETE FROM note WHERE owner = ?", owner)
            kept = await database.read(sql, "SELECT pk, text FROM note")
            clearing = asyncio.create_task(database.scrub())
            for _ in range(10):
                await database.write(churn, rng, others, 10)
            await clearing
            # A write must not bring a copy back from the connection's cache.
            await database.write(sql, "UPDATE note SET status = upper(status)")
            copies.append(sum(file.read_bytes().count(b"secret%d" % owner) for file in folder.iterdir()))
            assert await database.read(sql, "PRAGMA integrity_check") == [("ok",)]
            assert await database.read(sql, "SELECT pk, text FROM note LIMIT ?", len(kept)) == kept
    return copies


@pytest.mark.parametrize(("seed", "stretch"), [(0, 2**24), (1, 2**18)], ids=["at once", "in stretches"])
async def test_scrubbing_leaves_no_copy(tmp_path, monkeypatch, seed, stretch):
    monkeypatch.setattr(scrubbing, "_STRETCH_BYTES", stretch)
    assert not any(await copies_after_each_deletion(tmp_path, seed))


async def test_secure_delete_and_an_empty_log_are_not_enough(tmp_path, monkeypatch):
    """If a later SQLite fails this, the zeroing can go."""
    monkeypatch.setattr(scrubbing, "_remnants", lambda *_: ())
    assert any(await copies_after_each_deletion(tmp_path, 0))
