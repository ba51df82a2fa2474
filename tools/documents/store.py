"""An owner's documents: accepting files, having them read, handing them out and deleting them.

A file is first stored as it came. Reading it is background work, which swaps it for its text in one
transaction, so a crash loses nothing and a file that cannot be read leaves the last version in place.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict
from weakref import WeakValueDictionary

from sqlalchemy import func
from sqlmodel import Session, col, delete, select, update

from memory.derived.erasure_rules import Erasure, record_erasure, void_derived_work
from memory.errors import Conflict, InvalidInput, NotFound, RateLimited, StaleWork, ThreadkeepError, TooLarge
from memory.key_info.cache import KeyInfoCache
from memory.llm.model import Json
from memory.llm.tokens import count_tokens
from memory.messages.log import ensure_conversation
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease
from memory.store.owners import lock_owner, lock_owner_if_any, relock_owner
from memory.store.tables import Message, Owner
from memory.workers import compute
from tools.document import Content, Document
from tools.documents import catalogue
from tools.documents.cache import DocumentCache
from tools.documents.erasure import erase_document
from tools.documents.map_results import restore_results, take_results
from tools.documents.tables import LIBRARY, DocumentRow, Upload
from tools.readers import limits
from tools.readers.formats import format_of
from tools.readers.plain import outlined_paste
from tools.readers.process import read_in_process

OWNER_TOKENS = 25_000_000
WAITING_UPLOADS = 200
_READERS = 4
_WAITING = col(Upload.error).is_(None)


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
        self._key_info = key_info
        self._settle = settle or self._settle_without_eraser
        self._cache = DocumentCache(database)
        self._readers = asyncio.Semaphore(_READERS)
        self._reading = WeakValueDictionary[int, asyncio.Lock]()
        self.job_kind = JobKind("read", _owners_with_uploads, self._read_waiting, concurrency=_READERS)

    async def put(
        self, owner: str, id: str, filename: str, data: bytes, conversation: str | None = None
    ) -> Job:
        """Store an uploaded file, and return the upkeep job that reads it. `wait` also has it read."""
        limits.check_upload(len(data))
        kind = format_of(filename, data)
        version = await asyncio.to_thread(_version, kind, data)

        def accept(session: Session) -> Job:
            row = lock_owner(session, owner)
            attached_to = ensure_conversation(session, row, conversation).pk if conversation else None
            session.exec(delete(Upload).where(col(Upload.owner_pk) == row.pk, col(Upload.id) == id))
            current = _find_row(session, row, id)
            if current and current.version == version:
                self._relabel(session, row, current, filename, attached_to)
            else:
                _check_queue(session, row)
                place: Json = {"owner_pk": row.pk, "conversation_pk": attached_to, "id": id}
                session.add(Upload(**place, filename=filename, version=version, data=data))
            return Job(owner, row.pk)

        return await self._database.write(accept)

    async def wait(self, owner: str, id: str) -> Document:
        """Return the document once its latest upload is read, or raise the reason why it cannot be."""
        while upload := await self._database.read(catalogue.find_upload, owner, id):
            if upload.error:
                raise limits.refusal(upload.error, upload.error_code)
            await self._read_upload(upload.pk)
        return await self.get(owner, id)

    async def get(self, owner: str, id: str) -> Document:
        """Return the last version of a document that could be read.

        Raises `NotFound` for an unknown id. If no version has been read, it raises the reason for that.
        """

        def find(session: Session) -> Document:
            for document in self._cache.documents(session, [owner]):
                if document.id == id:
                    return document
            if (upload := catalogue.find_upload(session, owner, id)) is None:
                raise NotFound(f"There is no document {id!r}.")
            if upload.error:
                raise limits.refusal(upload.error, upload.error_code)
            raise Conflict(f"The document {id!r} is still being read.", code="document_not_ready")

        return await self._database.read(find)

    async def visible(self, owner: Owner, conversation_pk: int | None) -> Sequence[Document]:
        """Return the documents that a turn may draw on.

        The conversation's and the owner's come first, oldest first, and then the library's.
        """
        documents = await self._database.read(self._cache.documents, [owner.name, LIBRARY])
        return [document for document in documents if document.conversation_pk in (None, conversation_pk)]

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
            while _find_row(session, owner, row.id):  # Clients choose ids too.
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
                version=await asyncio.to_thread(_version, "message", content.text.encode()),
                **await asyncio.to_thread(_columns, content, message.tokens),
            )
            stored = await self._database.write(store, row)
        return await self.get(owner.name, stored)

    async def list(self, owner: str, id: str | None = None) -> Sequence[catalogue.DocumentInfo]:
        """Describe every document, or the one with `id`, whether it has been read or not."""
        return await self._database.read(catalogue.entries, owner, id)

    async def delete(self, owner: str, id: str) -> None:
        """Delete a document with its facts, indexes and results. A missing one is no error."""
        await self._settle(await self._database.write(erase_document, owner, id))

    async def _settle_without_eraser(self, owner_pk: int | None) -> None:
        """Clear the caches and scrub the files. It is the default `settle`, and hides no replies."""
        if owner_pk is None:
            await self._database.finish_scrubbing()
        else:
            await self._database.caches.drop_erased(owner_pk)
            await self._database.scrub()

    async def _read_waiting(self, job: Job, lease: Lease) -> None:
        oldest = select(func.min(Upload.pk)).where(Upload.owner_pk == job.target, _WAITING)
        while upload_pk := await self._database.read(lambda session: session.exec(oldest).one()):
            await self._read_upload(upload_pk, lease)

    async def _read_upload(self, upload_pk: int, lease: Lease | None = None) -> None:
        """Read an upload, and store either its text or the reason why it cannot be read.

        If two nodes read it at once, the first to finish stores it.
        """
        wanted = select(Owner, Upload).join(Upload).where(Upload.pk == upload_pk, _WAITING)
        async with self._reading.setdefault(upload_pk, asyncio.Lock()), self._readers:
            if not (found := await self._database.read(lambda session: session.exec(wanted).first())):
                return
            owner, upload = found
            try:
                content = await read_in_process(upload.filename, upload.data)
                columns = await asyncio.to_thread(_columns, content)
                has_replaced = await self._database.write(self._store_document, owner, upload, columns, lease)
            except (InvalidInput, TooLarge) as error:
                await self._database.write(_record_failure, owner, upload, error)
                return
        if has_replaced:
            await self._settle(owner.pk)

    def _store_document(
        self, session: Session, earlier: Owner, upload: Upload, columns: Json, lease: Lease | None
    ) -> bool:
        """Replace an upload by its document, unless it has gone. Returns whether an old version went."""
        if (owner := lock_owner_if_any(session, earlier.name)) is None:
            return False
        if lease:
            lease.verify(session)
        if not session.exec(delete(Upload).where(col(Upload.pk) == upload.pk, _WAITING)).rowcount:
            return False
        _check_room(session, upload, columns["tokens"])
        row = DocumentRow(
            **upload.model_dump(include={"owner_pk", "conversation_pk", "id", "filename", "version"}),
            created_at=upload.created_at,
            **columns,
        )
        if old := _find_row(session, owner, upload.id):
            results = take_results(session, old.pk)
            record_erasure(session, Erasure(owner))
            session.delete(old)
            session.flush()
        session.add(row)
        session.flush()
        if old:
            restore_results(session, results, row)
        self._capture_key_phrases(session, owner, row)
        return old is not None

    def _relabel(
        self, session: Session, owner: Owner, row: DocumentRow, filename: str, conversation_pk: int | None
    ) -> None:
        """Update the name and conversation of a file that was uploaded again unchanged.

        It keeps its row, and so its indexes and results.
        """
        if (row.filename, row.conversation_pk) != (filename, conversation_pk):
            row.filename, row.conversation_pk = filename, conversation_pk
            void_derived_work(owner)
            self._capture_key_phrases(session, owner, row)

    def _capture_key_phrases(self, session: Session, owner: Owner, row: DocumentRow) -> None:
        if owner.name != LIBRARY:
            self._key_info.capture_document(session, row.owner_pk, row.id, row.text, row.conversation_pk)


def _owners_with_uploads(session: Session) -> list[Job]:
    owners = select(Owner.name, Owner.pk).join(Upload).where(_WAITING).distinct()
    return [Job(name, pk) for name, pk in session.exec(owners)]


def _find_row(session: Session, owner: Owner, id: str) -> DocumentRow | None:
    return session.exec(
        select(DocumentRow).where(DocumentRow.owner_pk == owner.pk, DocumentRow.id == id)
    ).first()


def _record_failure(session: Session, owner: Owner, upload: Upload, error: ThreadkeepError) -> None:
    """Store why an upload could not be read, and discard its file."""
    lock_owner_if_any(session, owner.name)
    failed = update(Upload).where(col(Upload.pk) == upload.pk)
    session.exec(failed.values(error=error.message, error_code=error.code, data=b""))


def _check_queue(session: Session, owner: Owner) -> None:
    """Raise `RateLimited` if too many of the owner's files are waiting to be read."""
    waiting = session.exec(select(func.count()).where(Upload.owner_pk == owner.pk, _WAITING)).one()
    if waiting >= WAITING_UPLOADS:
        raise RateLimited(f"{waiting} files are waiting to be read. Send this one later.", retry_after=10)


def _check_room(session: Session, upload: Upload, tokens: int) -> None:
    """Raise `TooLarge` if the upload would take the owner's documents over their token limit."""
    others = (DocumentRow.owner_pk == upload.owner_pk, DocumentRow.id != upload.id)
    held = session.exec(select(func.sum(DocumentRow.tokens)).where(*others)).one() or 0
    if held + tokens > OWNER_TOKENS:
        raise TooLarge(f"An owner's documents may hold {OWNER_TOKENS:,} tokens in all. Delete some first.")


def _version(kind: str, data: bytes) -> str:
    digest = hashlib.sha256(kind.encode())
    digest.update(data)
    return digest.hexdigest()[:16]


def _columns(content: Content, tokens: int | None = None) -> Json:
    """Return the columns of a `DocumentRow` that hold its content."""
    return {
        "text": content.text,
        "tokens": tokens or count_tokens(content.text),
        "outline": [asdict(section) for section in content.outline],
        "page_starts": list(content.page_starts),
    }
