"""Reading the uploads that wait, in the background or for someone who needs one now."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from sqlalchemy import bindparam, func
from sqlmodel import select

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
_PROGRESS_SECONDS = 0.5
_OLDEST = select(func.min(Upload.pk)).where(Upload.owner_pk == bindparam("owner_pk"), IS_WAITING)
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


class UploadReader:
    """Turns each waiting upload into a document, or stores the reason why it cannot be read.

    If two nodes read an upload at once, the first to finish stores it.
    """

    def __init__(
        self, database: Database, versions: Versions, settle: Callable[[int], Awaitable[None]]
    ) -> None:
        self._database, self._versions, self._settle = database, versions, settle
        self._slots = FairSlots(_READERS)
        self._reading = WeakValueDictionary[int, asyncio.Lock]()
        self.job_kind = JobKind("read", uploads.owners_with_uploads, self._run_job, concurrency=_READERS)

    async def finish(self, owner: str, id: str) -> None:
        """Return once no upload waits under this id. If the last one has failed, raise the reason."""
        while upload_pk := await self._database.read(uploads.waiting_upload, owner, id):
            await self._read(owner, upload_pk)

    async def _run_job(self, job: Job, lease: Lease) -> None:
        params = {"owner_pk": job.target}
        while pk := await self._database.read(lambda session: session.exec(_OLDEST, params=params).one()):
            await self._read(job.owner, pk, lease)

    async def _read(self, name: str, upload_pk: int, lease: Lease | None = None) -> None:
        async with self._reading.setdefault(upload_pk, asyncio.Lock()), self._slots.one_for(name):
            params = {"pk": upload_pk}
            found = await self._database.read(
                lambda session: session.exec(_WITH_OWNER, params=params).first()
            )
            if not found:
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

        try:
            return await read_in_process(upload.filename, upload.data, record, owner.name)
        except StaleWork:
            return None
