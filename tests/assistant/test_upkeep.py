import asyncio

from assistant.upkeep import Upkeep
from memory.store.leases import Job, JobKind
from tests.support import eventually, sqlite_only


@sqlite_only
async def test_a_job_that_becomes_urgent_does_not_wait_for_the_owners_backlog(database):
    started, release = [], asyncio.Event()

    async def run(job, lease):
        started.append(job.target)
        await release.wait()

    upkeep, kind = Upkeep(database), JobKind("read", lambda session: [], run, concurrency=4)
    upkeep.add(kind)
    async with upkeep.running():
        for target in (1, 2, 3):
            upkeep.trigger(kind, Job("ada", target, in_order=True))
        await eventually(lambda: started)
        upkeep.trigger(kind, Job("ada", 3))
        await eventually(lambda: len(started) > 1)
        assert started == [1, 3]
        release.set()
        await upkeep.finish()
        assert 2 in started
