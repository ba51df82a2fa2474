"""An owner's documents: accepting files, having them read, handing them out and deleting them.

A file is first stored as an upload. Reading it is background work, which turns the upload into a document in
one transaction, so a crash loses nothing and a file that cannot be read leaves the last version in place.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from memory.errors import Conflict, InvalidInput, NotFound, RateLimited, StaleWork, ThreadkeepError, TooLarge
from memory.key_info.cache import KeyInfoCache
from memory.store.database import Database
from memory.store.leases import Job
from memory.store.owners import relock_owner
from memory.store.tables import Message, Owner
from memory.workers import compute
from tools.document import Document, short_title, web_url
from tools.documents import attachments, catalogue, undo, uploads
from tools.documents.cache import DocumentCache
from tools.documents.catalogue import DocumentInfo, PagesRead, UploadInfo
from tools.documents.earlier_versions import earlier_version_of
from tools.documents.erasure import erase_document, erase_earlier_version
from tools.documents.reading import FairSlots, UploadReader
from tools.documents.tables import LIBRARY, DocumentRow
from tools.documents.uploads import Labels
from tools.documents.versions import Versions, content_columns, current_version, digest_of
from tools.readers import limits
from tools.readers.edition import current_edition
from tools.readers.formats import format_of
from tools.readers.plain import outlined_paste
from tools.readers.process import draw_in_process

OnProgress = Callable[[PagesRead], Awaitable[None]]

_PICTURES_AT_ONCE = 2
_WATCH_SECONDS = 1.0
_UPLOADED = (
    select(DocumentRow)
    .join(Owner)
    .where(
        Owner.name == bindparam("owner"),
        DocumentRow.id == bindparam("id"),
        col(DocumentRow.message_pk).is_(None),
    )
)


class Documents:
    """Stores, reads and deletes owners' documents.

    `settle` is called with an owner's key after text of theirs has been deleted or replaced, and with None
    after a deletion that found nothing.
    """

    def __init__(
        self,
        database: Database,
        key_info: KeyInfoCache,
        settle: Callable[[int | None], Awaitable[None]] | None = None,
    ) -> None:
        self._database = database
        self._settle = settle or self._settle_without_eraser
        self._cache = DocumentCache(database)
        self._versions = Versions(key_info)
        self._reader = UploadReader(database, self._versions, self._settle, self._report_failure)
        self._drawing = FairSlots(_PICTURES_AT_ONCE)
        self.job_kind = self._reader.job_kind
        self.failure_handlers: list[Callable[[str, str], Awaitable[None]]] = []
        """Each is given the owner and id of an upload that was refused, or could not be read."""

    async def put(
        self,
        owner: str,
        id: str,
        filename: str,
        data: bytes,
        conversation: str | None = None,
        *,
        title: str | None = None,
        url: str | None = None,
        undo_key: str | None = None,
    ) -> Job:
        """Store an uploaded file, and return the upkeep job that reads it. `wait` also has it read.

        A file that is refused at once is recorded as a failed upload, and the reason is raised.
        """
        labels = Labels(filename, conversation, short_title(title), web_url(url), undo_key)
        async with self.recording_refusal(owner, id, labels):
            if url and not labels.url:
                raise InvalidInput("url: give an address that starts with http:// or https://.")
            limits.check_upload(len(data))
            digest, edition = await asyncio.to_thread(
                lambda: (digest_of(format_of(filename, data), data), current_edition())
            )
            return await self._database.write(self._versions.accept, owner, id, labels, data, digest, edition)

    @asynccontextmanager
    async def recording_refusal(self, owner: str, id: str, labels: Labels) -> AsyncIterator[None]:
        """Record a failed upload if the block refuses a file, so that turns and listings know of it."""
        try:
            yield
        except (InvalidInput, TooLarge, RateLimited) as error:
            await self._database.write(uploads.record_refusal, owner, id, labels, error)
            await self._report_failure(owner, id)
            raise

    async def record_refusal(
        self, owner: str, id: str, filename: str, conversation: str | None, error: ThreadkeepError
    ) -> None:
        """Record that a file which was sent to `conversation` could not be taken, and why."""
        await self._database.write(uploads.record_refusal, owner, id, Labels(filename, conversation), error)
        await self._report_failure(owner, id)

    async def check_room(self, owner: str, id: str, size: int) -> None:
        """Raise the error that `put` would for a file of `size` bytes, before the file has been received."""
        limits.check_upload(size)
        await self._database.read(uploads.check_room, owner, id, size)

    async def read_again(self, owner: str, id: str) -> Job:
        """Have a document's file read again, as if it had just been uploaded. Its age stays the same."""
        return await self._database.write(uploads.queue_kept_file, owner, id)

    async def outdated(self, owner: str | None = None) -> Sequence[tuple[str, str]]:
        """Return the owner and id of each document whose file another edition of the readers read last."""
        edition = await asyncio.to_thread(current_edition)
        return await self._database.read(catalogue.read_by_other_editions, edition, owner)

    async def count_without_files(self, owner: str | None = None) -> int:
        """Count the documents that were stored before files were kept, and so cannot be read again."""
        return await self._database.read(catalogue.count_without_files, owner)

    async def file(self, owner: str, id: str) -> tuple[str, bytes]:
        """Return the name and bytes of the file of the version in use."""
        row, file = await self._database.read(uploads.kept_file, owner, id)
        return row.filename, file.data

    async def page_picture(self, owner: str, id: str, page: int) -> bytes:
        """Return a page of a PDF, a scan or a photo as a PNG. Pages count from 1."""
        async with self._drawing.one_for(owner):
            row, file = await self._database.read(uploads.kept_file, owner, id)
            if (kind := format_of(row.filename, file.data)) not in ("pdf", "picture"):
                raise NotFound(
                    "Only PDFs, scans and photos have pictures of their pages.", code="no_page_pictures"
                )
            if not 1 <= page <= len(row.page_starts):
                raise NotFound(f"The document has no page {page}. Its last is {len(row.page_starts)}.")
            return await draw_in_process(kind, file.data, page)

    async def wait(self, owner: str, id: str, on_progress: OnProgress | None = None) -> Document:
        """Return the document once its latest upload is read, or raise the reason why it cannot be.

        `on_progress` is called about once a second while a reader, on any node, counts its pages.
        """
        await self.finish_reading(owner, id, on_progress)
        return await self.get(owner, id)

    async def finish_reading(self, owner: str, id: str, on_progress: OnProgress | None = None) -> None:
        """Do what `wait` does, without loading the owner's documents."""
        reading = asyncio.create_task(self._reader.finish(owner, id))
        try:
            while on_progress and not (await asyncio.wait([reading], timeout=_WATCH_SECONDS))[0]:
                for entry in await self.list(owner, id):
                    if entry.progress:
                        await on_progress(entry.progress)
            await reading
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    async def get(self, owner: str, id: str) -> Document:
        """Return the last version of a document that could be read.

        Raises `NotFound` for an unknown id. If no version has been read, it raises the reason for that.
        """

        def find(session: Session) -> Document:
            for document in self._cache.contents(session, [owner])[0]:
                if document.id == id:
                    return document
            if uploads.waiting_upload(session, owner, id) is None:
                raise NotFound(f"There is no document {id!r}.")
            raise Conflict(f"The document {id!r} is still being read.", code="document_not_ready")

        return await self._database.read(find)

    async def load_alone(self, owner: str, id: str) -> Document:
        """Return an uploaded document as `get` does, but without bringing its owner's cache up to date.

        That takes time for each of the owner's documents, which a long run of uploads cannot afford.
        """

        def load(session: Session) -> Document | None:
            row = session.exec(_UPLOADED, params={"owner": owner, "id": id}).first()
            return row.load(in_library=owner == LIBRARY) if row else None

        return await self._database.read(load) or await self.get(owner, id)

    async def earlier_version(self, owner: str, id: str) -> Document:
        """Return the version that a document had before it was last replaced."""
        if earlier := await self._database.read(earlier_version_of, await self.get(owner, id)):
            return earlier
        raise NotFound(f"No earlier version of the document {id!r} is kept.")

    async def visible(self, owner: Owner, conversation_pk: int | None) -> Sequence[Document]:
        """Return the documents that a turn may draw on.

        The conversation's and the owner's come first, oldest first, and then the library's.
        """
        return (await self.visible_with_uploads(owner, conversation_pk))[0]

    async def of_every_conversation(self, owner: str) -> Sequence[Document]:
        """Return all of the owner's documents, oldest first, and then the library's."""
        return (await self._database.read(self._cache.contents, [owner, LIBRARY]))[0]

    async def visible_with_uploads(
        self, owner: Owner, conversation_pk: int | None
    ) -> tuple[Sequence[Document], Sequence[UploadInfo]]:
        """Return what `visible` does, and the waiting and failed uploads that the conversation sees.

        The uploads come oldest first. It takes one query while nothing changes.
        """
        return await self._database.read(self._cache.seen_from, owner.name, conversation_pk)

    async def from_message(self, owner: Owner, message: Message) -> Document:
        """Return a message that is too long for a prompt as a document, which is stored on first use.

        Offsets in the document are the same as in the message.
        """
        id = f"message-{message.pk}"
        made = select(DocumentRow.id).where(DocumentRow.message_pk == message.pk)

        def store(session: Session, row: DocumentRow) -> str:
            relock_owner(session, owner, unchanged=False)
            if session.get(Message, message.pk) is None:
                raise StaleWork("The message has been deleted.")
            if existing := session.exec(made).first():
                return existing
            while current_version(session, owner, row.id)[0]:  # Clients choose ids too.
                row.id += "-"
            session.add(row)
            return row.id

        if (stored := await self._database.read(lambda session: session.exec(made).first())) is None:
            content = await compute(len(message.text), outlined_paste, message.visible_text)
            row = DocumentRow(
                owner_pk=owner.pk,
                conversation_pk=message.conversation_pk,
                message_pk=message.pk,
                id=id,
                filename="pasted text",
                **await asyncio.to_thread(content_columns, content, "message", message.tokens),
            )
            stored = await self._database.write(store, row)
        return await self.get(owner.name, stored)

    async def list(self, owner: str, id: str | None = None) -> Sequence[DocumentInfo]:
        """Describe every document, or the one with `id`, whether it has been read or not."""
        return await self._database.read(catalogue.entries, owner, id)

    async def attach(self, owner: str, id: str, conversation: str) -> None:
        """Let another conversation use a document too. Nothing is copied or read again."""
        await self._database.write(attachments.attach, owner, id, conversation)

    async def detach(self, owner: str, id: str, conversation: str) -> None:
        """Take a document out of one of the several conversations that use it."""
        await self._database.write(attachments.detach, owner, id, conversation)

    async def undo_upload(self, owner: str, id: str, undo_key: str) -> bool:
        """Undo the upload that had this key, however far it has got. Returns whether anything changed."""
        owner_pk = await self._database.write(undo.undo_upload, owner, id, undo_key)
        await self._settle(owner_pk)
        return owner_pk is not None

    async def expire_undos(self) -> None:
        """Delete the replaced versions that can no longer be brought back."""
        if await self._database.read(undo.has_expired):
            await self._database.write(undo.delete_expired)
            await self._database.scrub()

    async def delete(self, owner: str, id: str) -> None:
        """Delete a document with its facts, indexes and results. A missing one is no error."""
        await self._settle(await self._database.write(erase_document, owner, id))

    async def delete_earlier_version(self, owner: str, id: str) -> None:
        """Erase the text that a document had before it was replaced, and its quotes. None is no error."""
        await self._settle(await self._database.write(erase_earlier_version, owner, id))

    async def _report_failure(self, owner: str, id: str) -> None:
        for handle in self.failure_handlers:
            await handle(owner, id)

    async def _settle_without_eraser(self, owner_pk: int | None) -> None:
        """Clear the caches and scrub the files. It is the default `settle`, and hides no replies."""
        if owner_pk is None:
            await self._database.finish_scrubbing()
        else:
            await self._database.caches.drop_erased(owner_pk)
            await self._database.scrub()
