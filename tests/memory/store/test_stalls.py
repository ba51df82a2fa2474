"""Whatever holds a lock or stops answering, other work goes on and no wait lasts for ever."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager, closing

import psycopg
import pytest

from assistant.ops import schema
from memory.errors import StorageError
from memory.store import leases, watchdog
from memory.store.database import Database
from memory.store.owners import find_owner, lock_owner
from tests.support import eventually
from tests.support.proxy import FlakyProxy

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)

FROZEN_SECONDS = 0.5


@pytest.fixture(autouse=True)
def quick_watchdog(monkeypatch):
    monkeypatch.setattr(watchdog, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(watchdog, "FROZEN_SECONDS", FROZEN_SECONDS)


@pytest.fixture
def behind_proxy(postgres, database_url):
    @asynccontextmanager
    async def connect():
        async with FlakyProxy(postgres.port) as proxy:
            database = Database(database_url.replace(f":{postgres.port}/", f":{proxy.port}/"))
            try:
                yield database, proxy
            finally:
                proxy.thaw()
                await asyncio.to_thread(database.close)

    return connect


def sql(session, statement):
    return session.connection().exec_driver_sql(statement)


def count_up(session, name="ada"):
    lock_owner(session, name).erasures += 1


async def count_of(database, name="ada"):
    return (await database.read(find_owner, name)).erasures


def holding(url, statement):
    """Another program's open transaction."""
    connection = psycopg.connect(url)
    connection.execute(statement)
    return closing(connection)


@pytest.mark.parametrize(
    ("statement", "last_bytes"),
    [
        ("SELECT 1", 0),
        (f"SELECT '{'x' * 10_000}'", 1000),
        ("SELECT repeat('x', 100000) FROM generate_series(1, 300)", 1000),
    ],
    ids=["between statements", "in a statement", "in a result"],
)
async def test_a_frozen_writer_loses_its_lock_and_writes_once_when_it_thaws(
    database, behind_proxy, statement, last_bytes
):
    has_lock, is_frozen = threading.Event(), threading.Event()

    def work(session):
        count_up(session)
        session.flush()
        has_lock.set()
        is_frozen.wait()
        sql(session, statement)

    await database.write(count_up)
    async with behind_proxy() as (frozen, proxy):
        writing = asyncio.create_task(frozen.write(work))
        await eventually(has_lock.is_set)
        proxy.freeze(last_bytes)
        is_frozen.set()
        await database.write(count_up)
        assert await count_of(database) == 2
        proxy.thaw()
        await writing
    assert await count_of(database) == 3


async def test_a_process_that_freezes_while_it_migrates_does_not_stop_the_next(database, behind_proxy):
    await database.write(sql, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    async with behind_proxy() as (frozen, proxy):
        with await asyncio.to_thread(frozen.write_engine.connect) as connection:
            await asyncio.to_thread(schema._lock_for_migration, connection)
            proxy.freeze()
            await asyncio.to_thread(schema.migrate, database)
            connection.invalidate()
    assert schema.stored_revision(database) == schema.revisions()[0]


async def test_long_transactions_of_live_processes_and_of_other_programs_are_left_alone(
    database, database_url
):
    def dawdle(session):
        time.sleep(3 * FROZEN_SECONDS)
        return sql(session, "SELECT 1").scalar()

    await database.check()
    with closing(Database(database_url)) as slow, holding(database_url, "SELECT FROM owner") as dump:
        assert await asyncio.gather(slow.write_once(dawdle), slow.read_once(dawdle)) == [1, 1]
        dump.commit()


async def test_writes_that_wait_for_many_owners_hold_up_no_other_and_all_arrive(database, database_url):
    held = [f"held-{number}" for number in range(8)]
    for name in held:
        await database.write(count_up, name)
    with holding(database_url, "SELECT FROM owner FOR UPDATE"):
        queued = [asyncio.create_task(database.write(count_up, name)) for name in held * 10]
        await asyncio.sleep(0)
        await database.write(count_up, "free")
        await database.check()
        assert not any(write.done() for write in queued)
    await asyncio.gather(*queued)
    assert {await count_of(database, name) for name in held} == {11}


async def test_writes_for_an_owner_that_stays_locked_are_refused(database_url, monkeypatch):
    monkeypatch.setattr("memory.store.database._OWNER_SECONDS", 0.1)
    with closing(Database(database_url)) as database:
        await database.write(count_up)
        with holding(database_url, "SELECT FROM owner FOR UPDATE"):
            ends = await asyncio.gather(
                *(database.write(count_up) for _ in range(30)), return_exceptions=True
            )
        assert {end.code for end in ends} == {"storage_unavailable"}
        await database.write(count_up)
        assert await count_of(database) == 2


async def test_a_locked_claim_delays_neither_other_renewals_nor_its_claimants(database, database_url):
    held = [await database.write(leases.claim, key) for key in ("locked", "free")]
    await database.write(sql, "UPDATE claim SET expires_at = 0 WHERE key = 'free'")
    with holding(database_url, "SELECT FROM claim WHERE key = 'locked' FOR UPDATE"):
        await database.write(leases.renew, held)
        assert [await database.write(leases.claim, lease.key) for lease in held] == [None, None]


async def test_a_locked_table_fails_the_check(database, database_url, monkeypatch):
    monkeypatch.setattr("memory.store.database._PROBE_SECONDS", 0.05)
    with holding(database_url, "LOCK message IN EXCLUSIVE MODE"), pytest.raises(StorageError, match="locked"):
        await database.check()
    await database.check()


async def test_a_silent_database_fails_every_call_and_is_used_again_once_it_answers(
    behind_proxy, monkeypatch
):
    async def is_healthy():
        return await asyncio.gather(database.check(), return_exceptions=True) == [None]

    async with behind_proxy() as (database, proxy):
        await asyncio.gather(*(database.write(count_up) for _ in range(12)), database.check())
        await asyncio.sleep(0.1)
        monkeypatch.setattr(watchdog, "SILENT_SECONDS", 0.3)
        proxy.freeze()
        calls = [database.check(), count_of(database), *(database.write(count_up) for _ in range(50))]
        ends = await asyncio.gather(*calls, return_exceptions=True)
        assert {end.code for end in ends} == {"storage_unavailable"}
        proxy.thaw()
        await eventually(is_healthy)
        assert await count_of(database) == 12


async def test_a_stream_is_not_read_twice_when_its_connection_breaks(database):
    lines = iter(["first", "second"])

    def work(session):
        lock_owner(session, next(lines))
        sql(session, "SELECT pg_terminate_backend(pg_backend_pid())")

    with pytest.raises(StorageError):
        await database.write_once(work)
    assert list(lines) == ["second"]
