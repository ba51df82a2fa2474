import asyncio

import pytest
from sqlalchemy import text

from assistant.ops.schema import migrate
from memory.errors import StaleWork, StorageError
from memory.store import leases
from memory.store.owners import find_owner, lock_owner, relock_owner
from tests.support import sqlite_only


async def test_simultaneous_first_uses_make_one_owner(database):
    owners = await asyncio.gather(*(database.write(lock_owner, "ada") for _ in range(12)))
    assert {owner.pk for owner in owners} == {(await database.read(find_owner, "ada")).pk}


async def test_work_based_on_erased_text_cannot_be_stored(database):
    def erase(session):
        lock_owner(session, "ada").erasures += 1

    before = await database.write(lock_owner, "ada")
    await database.write(erase)
    with pytest.raises(StaleWork):
        await database.write(relock_owner, before)


async def test_one_claimant_wins_and_a_lost_lease_cannot_write(database):
    claims = await asyncio.gather(*(database.write(leases.claim, "job") for _ in range(12)))
    [first] = filter(None, claims)
    await database.write(leases.expire_all)
    second = await database.write(leases.claim, "job")
    await database.write(second.verify)
    with pytest.raises(StaleWork):
        await database.write(first.verify)


async def test_failed_work_pauses_and_remembers_its_failures(database):
    lease = await database.write(leases.claim, "job")
    await database.write(lease.postpone, 60)
    await database.write(leases.renew, [lease])
    assert await database.write(leases.claim, "job") is None
    await database.write(leases.expire_all)
    assert (await database.write(leases.claim, "job")).failures == 1


async def test_a_database_from_a_newer_version_is_refused(database):
    await database.write(
        lambda session: session.exec(text("UPDATE alembic_version SET version_num = '9999'"))
    )
    with pytest.raises(StorageError, match="newer Threadkeep"):
        migrate(database)


@sqlite_only
async def test_commits_ask_macos_for_a_full_sync(database):
    assert await database.write(lambda session: session.exec(text("PRAGMA fullfsync")).scalar()) == 1
