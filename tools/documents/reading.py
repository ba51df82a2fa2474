"""Reading the uploads that wait, in the background or for someone who needs one now."""

import asyncio
import time
from asyncio import FIRST_COMPLETED
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from sqlalchemy import bindparam, func
from sqlmodel import Session, select

from memory.errors import InvalidInput, StaleWork, TooLarge
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease
from memory.store.tables import Owner
from tools.document import Content
from tools.documents import uploads
from tools.documents.tables import Upload
from tools.documents.uploads import IS_WAITING
from tools.documents.versions import Versions, content_columns
from tools.readers.edition import current_edition
from tools.readers.process import read_in_process

_READERS = 4
_LONG_SCANS = _READERS // 2
"""A scan can take hours, so half of the readers, and half of each owner's, are kept for other files."""
_SHORT_SCAN_PAGES = 5
_OWNERS_AT_ONCE = 100
_PROGRESS_SECONDS = 0.5
_POLL_SECONDS = 1.0
_NEXT = select(func.min(Upload.pk)).where(
    Upload.owner_pk == bindparam("owner_pk"), Upload.pk > bindparam("after"), IS_WAITING
)
_WITH_OWNER = select(Owner, Upload).join(Upload).where(Upload.pk == bindparam("pk"), IS_WAITING)


class FairSlots:
    """Bounds how many tasks run at once, and lets no owner take more than half of the places."""

    def __init__(self, count: int) -> None:
        self._all, self._share = asyncio.Semaphore(count), count // 2
        self._by_owner = WeakValueDictionary[str, asyncio.Semaphore]()

    @asynccontextmanager
    async def one_for(self, owner: str) -> AsyncIterator[None]:
        async with self._by_owner.setdefault(owner, asyncio.Semaphore(self._share)), self._all:
            yield


class _LongScanError(Exception):
    """The file has turned out to be a long scan, and must wait for one of the places for those."""


class UploadReader:
    """Turns each waiting upload into a document, or stores the reason why it cannot be read.

    If two nodes read an upload at once, the first to finish stores it.
    """

    def __init__(
        self,
        database: Database,
        versions: Versions,
        settle: Callable[[int], Awaitable[None]],
        on_failed: Callable[[str, str], Awaitable[None]],
    ) -> None:
        self._database, self._versions = database, versions
        self._settle, self._on_failed = settle, on_failed
        self._slots, self._scan_slots = FairSlots(_READERS), FairSlots(_LONG_SCANS)
        self._reading = WeakValueDictionary[int, asyncio.Lock]()
        self._long_scans: set[int] = set()
        self.job_kind = JobKind(
            "read", uploads.owners_with_uploads, self._run_job, concurrency=_OWNERS_AT_ONCE
        )

    async def finish(self, owner: str, id: str) -> None:
        """Return once no upload waits under this id. If the last one has failed, raise the reason."""
        while upload_pk := await self._database.read(uploads.waiting_upload, owner, id):
            await self._read(owner, upload_pk)

    async def _run_job(self, job: Job, lease: Lease) -> None:
        """Read an owner's uploads one after another, without waiting for the long scans among them."""
        running: dict[asyncio.Task[None], int] = {}
        last_pk = 0
        try:
            while True:
                if self._long_scans.issuperset(running.values()) and (
                    pk := await self._database.read(_next_upload, job.target, last_pk)
                ):
                    running[asyncio.create_task(self._read(job.owner, pk, lease))] = last_pk = pk
                if not running:
                    return
                done, _ = await asyncio.wait(running, timeout=_POLL_SECONDS, return_when=FIRST_COMPLETED)
                for task in done:
                    task.result()
                    del running[task]
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _read(self, name: str, upload_pk: int, lease: Lease | None = None) -> None:
        """Read one upload, unless it has been read meanwhile."""
        async with self._reading.setdefault(upload_pk, asyncio.Lock()):
            try:
                await self._read_in_slot(name, upload_pk, lease)
            except _LongScanError:
                self._long_scans.add(upload_pk)
                async with self._scan_slots.one_for(name):
                    await self._read_in_slot(name, upload_pk, lease)
            finally:
                self._long_scans.discard(upload_pk)

    async def _read_in_slot(self, name: str, upload_pk: int, lease: Lease | None) -> None:
        async with self._slots.one_for(name):
            if not (found := await self._database.read(_waiting_with_owner, upload_pk)):
                return
            owner, upload = found
            try:
                if (content := await self._content_of(owner, upload)) is None:
                    return
                columns, edition = await asyncio.to_thread(
                    lambda: (content_columns(content, upload.version), current_edition())
                )
                has_replaced = await self._database.write(
                    self._versions.store, name, upload, columns, edition, lease
                )
            except (InvalidInput, TooLarge) as error:
                await self._database.write(uploads.record_failure, owner, upload.pk, error)
                await self._on_failed(name, upload.id)
                return
        if has_replaced:
            await self._settle(owner.pk)

    async def _content_of(self, owner: Owner, upload: Upload) -> Content | None:
        """Read an upload's file and store the progress. Returns None once the upload no longer waits."""
        due = 0.0

        async def record(done: int, total: int) -> None:
            nonlocal due
            if time.monotonic() >= due:
                await self._database.write(uploads.record_progress, owner, upload.pk, done, total)
                due = time.monotonic() + _PROGRESS_SECONDS
            if total > _SHORT_SCAN_PAGES and upload.pk not in self._long_scans:
                raise _LongScanError

        try:
            return await read_in_process(upload.filename, upload.data, record, owner.name)
        except StaleWork:
            return None


def _next_upload(session: Session, owner_pk: int, after: int) -> int | None:
    return session.exec(_NEXT, params={"owner_pk": owner_pk, "after": after}).one()


def _waiting_with_owner(session: Session, upload_pk: int) -> tuple[Owner, Upload] | None:
    return session.exec(_WITH_OWNER, params={"pk": upload_pk}).first()
