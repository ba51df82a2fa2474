"""Running leased work in the background: at once when triggered, and on ticks for what was missed."""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from itertools import count
from weakref import WeakValueDictionary

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from sqlmodel import Session, col, delete

from assistant.access.metering import charged_to
from assistant.monitoring import metrics
from memory.errors import StaleWork, StorageError, ThreadkeepError
from memory.store import leases
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease
from memory.store.tables import LeaseRow, now

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
_FIRST_PAUSE_SECONDS = 5.0
_LONGEST_PAUSE_SECONDS = 24 * 3600.0
_JOBS_PER_SWEEP = 200
_STALE_LEASE_SECONDS = 600.0


class Upkeep:
    """Runs background jobs, each under a lease, and periodic tasks."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._scheduler = AsyncIOScheduler(timezone="UTC", job_defaults={"misfire_grace_time": None})
        self._slots: dict[JobKind, asyncio.Semaphore] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._queues = WeakValueDictionary[str, asyncio.Lock]()
        self._triggered: set[str] = set()
        self._held: set[Lease] = set()
        self._pending_since: dict[JobKind, dict[Job, float]] = {}
        self.every(SWEEP_SECONDS, self.sweep)
        self.every(leases.LEASE_SECONDS / 4, self._renew)
        self.every(_STALE_LEASE_SECONDS, self.delete_stale_leases)

    def add(self, job_kind: JobKind) -> None:
        """Register a kind of job, so that it can be triggered and sweeps look for it."""
        self._slots[job_kind] = asyncio.Semaphore(job_kind.concurrency)

    def every(self, seconds: float, tick: Callable[[], Awaitable[None]], *, at_start: bool = False) -> None:
        """Call `tick` every `seconds` while upkeep is running."""

        async def run() -> None:
            with suppress(asyncio.CancelledError):  # Shutting down is no fault to report.
                try:
                    await tick()
                except StorageError as error:
                    log.warning("Upkeep is waiting for the database. %s", error)

        first = now() + timedelta(seconds=0 if at_start else seconds)
        self._scheduler.add_job(run, "interval", seconds=seconds, next_run_time=first)

    def trigger(self, job_kind: JobKind, job: Job) -> None:
        """Run the job soon. If it is running, it runs once more, since it may have missed the change."""
        if not self._scheduler.running:
            return
        key = _task_key(job_kind, job)
        self._triggered.add(key)
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._run_while_triggered(job_kind, job, key))

    @contextmanager
    def holding(self, lease: Lease) -> Iterator[None]:
        """Keep renewing a lease for the length of the block."""
        self._held.add(lease)
        try:
            yield
        finally:
            self._held.discard(lease)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._scheduler.start()
        try:
            await self.sweep()
            yield
        finally:
            self._scheduler.shutdown(wait=False)
            await asyncio.sleep(0)  # The scheduler stops on the loop's next pass.
            for task in (tasks := list(self._tasks.values())):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def sweep(self) -> None:
        """Trigger the pending jobs that are neither running anywhere nor pausing after a failure."""
        pending, taken = await self._database.read(self._find_pending)
        taken.update(self._tasks)
        for job_kind, jobs in pending.items():
            self._update_lag_metrics(job_kind, jobs)
            free = (
                job for job in jobs if taken.isdisjoint((job_kind.lease_key(job), _task_key(job_kind, job)))
            )
            for job in _owners_in_turn(free)[:_JOBS_PER_SWEEP]:
                self.trigger(job_kind, job)

    async def finish(self, *job_kinds: JobKind) -> None:
        """Wait until every job that can run now has run: those of these kinds, or of all."""
        await self.sweep()
        names = tuple(f"{job_kind.name}:" for job_kind in job_kinds or self._slots)
        while tasks := [task for key, task in self._tasks.items() if key.startswith(names)]:
            await asyncio.wait(tasks)

    async def delete_stale_leases(self) -> None:
        """Delete leases that expired long ago. Nobody claimed them again, so their work is done or gone."""
        stale = delete(LeaseRow).where(col(LeaseRow.expires_at) < time.time() - _STALE_LEASE_SECONDS)
        await self._database.write(lambda session: session.exec(stale))

    def _find_pending(self, session: Session) -> tuple[dict[JobKind, Sequence[Job]], set[str]]:
        """Return each kind's pending jobs, and the keys of the leases that cannot be claimed now."""
        return {
            job_kind: job_kind.pending(session) for job_kind in list(self._slots)
        }, leases.unavailable_keys(session)

    def _update_lag_metrics(self, job_kind: JobKind, jobs: Sequence[Job]) -> None:
        moment, earlier = time.monotonic(), self._pending_since.get(job_kind, {})
        since = self._pending_since[job_kind] = {job: earlier.get(job, moment) for job in jobs}
        metrics.upkeep_pending.labels(job_kind.name).set(len(since))
        metrics.upkeep_lag.labels(job_kind.name).set(moment - min(since.values(), default=moment))

    async def _renew(self) -> None:
        if self._held:
            await self._database.write(leases.renew, list(self._held))

    async def _run_while_triggered(self, job_kind: JobKind, job: Job, key: str) -> None:
        try:
            while key in self._triggered:
                await asyncio.sleep(job_kind.delay)
                async with self._queue_for(job), self._slots[job_kind]:
                    self._triggered.discard(key)
                    if lease := await self._database.write(leases.claim, job_kind.lease_key(job)):
                        with self.holding(lease), charged_to(job.owner):
                            await self._attempt(job_kind, job, lease)
        except StorageError as error:
            log.warning("%s is waiting for the database. %s", key, error)
        finally:
            self._triggered.discard(key)
            del self._tasks[key]

    def _queue_for(self, job: Job) -> asyncio.Lock:
        """Return the lock that keeps an owner's ordered jobs in order. Any other job gets its own."""
        return self._queues.setdefault(job.owner, asyncio.Lock()) if job.in_order else asyncio.Lock()

    async def _attempt(self, job_kind: JobKind, job: Job, lease: Lease) -> None:
        """Run a job once. Release its lease afterwards, or postpone the job if it failed."""
        try:
            await job_kind.run(job, lease)
        except StaleWork:
            pass  # Whatever is still pending will be found again.
        except asyncio.CancelledError:
            await self._database.write(lease.release)
            raise
        except Exception as error:
            known = error if isinstance(error, ThreadkeepError) else ThreadkeepError(type(error).__name__)
            lease = await self._database.read(lease.refreshed)
            # Pauses grow up to a day, so work that keeps failing stops costing money.
            pause = min(_FIRST_PAUSE_SECONDS * 3 ** min(lease.failures, 10), _LONGEST_PAUSE_SECONDS)
            pause = max(pause * random.uniform(0.8, 1.2), known.details.get("retry_after", 0))
            metrics.errors.labels("upkeep", known.code).inc()
            log.error(
                "%s failed, and is tried again in %d s. %s",
                lease.key,
                pause,
                known,
                exc_info=known is not error,
            )
            await self._database.write(lease.postpone, pause)
            return
        await self._database.write(lease.release)


def _owners_in_turn(jobs: Iterable[Job]) -> list[Job]:
    """Put every owner's first job before anyone's second, so that one backlog keeps nobody else waiting."""
    places = defaultdict[str, Iterator[int]](count)
    return sorted(jobs, key=lambda job: next(places[job.owner]))


def _task_key(job_kind: JobKind, job: Job) -> str:
    """Return the key of a job's task. A job that becomes urgent gets a second, which skips the queue."""
    return job_kind.lease_key(job) + ":in order" * job.in_order
