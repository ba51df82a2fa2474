"""The transactions that decide whether an upload is a new version, and that put it in the old one's place."""

import hashlib
from dataclasses import asdict
from typing import Any

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, delete, insert, select, update

from memory.derived.erasure_rules import Erasure, record_erasure, void_derived_work
from memory.errors import Conflict, TooLarge
from memory.key_info.cache import KeyInfoCache
from memory.llm.model import Json
from memory.llm.tokens import count_tokens
from memory.store.leases import Job, Lease
from memory.store.owners import lock_owner, lock_owner_if_any
from memory.store.tables import Owner
from tools.document import Content, short_title, web_url
from tools.documents import uploads
from tools.documents.attachments import attachments_of, keep_attachments, own_conversation_after
from tools.documents.earlier_versions import (
    EarlierVersion,
    drop_earlier_version,
    stays_as_private,
    version_to_keep,
)
from tools.documents.map_results import restore_results, take_results
from tools.documents.tables import LIBRARY, Attachment, DocumentFile, DocumentRow, Upload
from tools.documents.undo import may_be_copied, note_undo, snapshot
from tools.documents.uploads import IS_WAITING, LABELS, Labels

OWNER_TOKENS = 25_000_000

_OF_OWNER = col(DocumentRow.owner_pk) == bindparam("owner_pk")
_CURRENT = (
    select(DocumentRow, DocumentFile.digest, DocumentFile.edition)
    .outerjoin(DocumentFile)
    .where(_OF_OWNER, DocumentRow.id == bindparam("id"))
)
_OTHERS_TOKENS = (
    select(func.sum(col(DocumentRow.tokens) + func.coalesce(EarlierVersion.tokens, 0)))
    .outerjoin_from(DocumentRow, EarlierVersion)
    .where(_OF_OWNER, DocumentRow.id != bindparam("id"))
)
_TAKE_UPLOAD = delete(Upload).where(col(Upload.pk) == bindparam("pk"), IS_WAITING)


class Versions:
    """Writes documents' rows. Each method is the work of one transaction."""

    def __init__(self, key_info: KeyInfoCache) -> None:
        self._key_info = key_info

    def accept(
        self, session: Session, name: str, id: str, labels: Labels, data: bytes, digest: str, edition: str
    ) -> Job:
        """Store a file to be read, unless this `edition` of the readers has read the same file already."""
        owner = lock_owner(session, name)
        if uploads.is_undone(session, name, id, labels):
            raise Conflict("undo_key: this upload has been undone.", code="upload_undone")
        columns = labels.columns(session, owner)
        uploads.discard(session, owner, id)
        row, *reading = current_version(session, owner, id)
        if row and reading == [digest, edition]:
            self._relabel(session, owner, row, _labels_for(session, row, columns))
        else:
            uploads.check_room(session, name, id, len(data))
            columns |= {"version": digest, "undo_key": labels.undo_key}
            session.add(Upload(owner_pk=owner.pk, id=id, data=data, **columns))
        return Job(name, owner.pk)

    def store(
        self, session: Session, name: str, upload: Upload, content: Json, edition: str, lease: Lease | None
    ) -> bool:
        """Replace an upload by its document, unless it has gone. Returns whether an old version went."""
        if (owner := lock_owner_if_any(session, name)) is None:
            return False
        if lease:
            lease.verify(session)
        if not session.connection().execute(_TAKE_UPLOAD, {"pk": upload.pk}).rowcount:
            return False
        old, digest, _ = current_version(session, owner, upload.id)
        labels = _labels_for(session, old, {column: getattr(upload, column) for column in LABELS})
        # A document from before files were kept has its file's digest as its version.
        is_same_file = old is not None and (digest or old.version) == upload.version
        if old and is_same_file and not _improves_on(content, old):
            self._relabel(session, owner, old, labels)
            if digest:
                its_file = update(DocumentFile).where(col(DocumentFile.document_pk) == old.pk)
                session.exec(its_file.values(edition=edition))
            else:
                _keep_file(session, old, upload, edition)
                void_derived_work(owner)
            return False
        spare_tokens = _check_tokens(session, upload, content["tokens"])
        row = DocumentRow(owner_pk=owner.pk, id=upload.id, created_at=upload.created_at, **labels, **content)
        earlier = version_to_keep(session, owner, old, row, is_same_file=is_same_file) if old else None
        can_undo = upload.undo_key and (old is None or may_be_copied(old, row))
        replaced = snapshot(session, old) if old and can_undo else None
        if old:
            results, attached = take_results(session, old.pk), attachments_of(session, old.pk)
            record_erasure(session, Erasure(owner))
            session.delete(old)
            session.flush()
        session.add(row)
        session.flush()
        _keep_file(session, row, upload, edition)
        if old:
            restore_results(session, results, row)
            keep_attachments(session, attached, row)
        if earlier and earlier["tokens"] <= spare_tokens:
            session.add(EarlierVersion(document_pk=row.pk, **earlier))
        self._capture_key_phrases(session, owner, row, old.text if old and is_same_file else None)
        if upload.undo_key and can_undo:
            note_undo(session, row, upload.undo_key, replaced)
        return old is not None

    def _relabel(self, session: Session, owner: Owner, row: DocumentRow, labels: Json) -> None:
        """Update the labels of a file that was uploaded again. It keeps its row, indexes and results."""
        if any(getattr(row, column) != value for column, value in labels.items()):
            if not stays_as_private(row, labels["conversation_pk"]):
                drop_earlier_version(session, row.pk)
            row.sqlmodel_update(labels)
            if row.conversation_pk is None:
                session.exec(delete(Attachment).where(col(Attachment.document_pk) == row.pk))
            void_derived_work(owner)
            self._capture_key_phrases(session, owner, row, row.text)

    def _capture_key_phrases(
        self, session: Session, owner: Owner, row: DocumentRow, last_reading: str | None
    ) -> None:
        """Store a document's key phrases. Those forgotten in the same file's `last_reading` stay so."""
        if owner.name == LIBRARY:
            return
        if last_reading is None:
            self._key_info.capture_document(session, owner.pk, row.id, row.text, row.conversation_pk)
        else:
            texts = (last_reading, row.text)
            self._key_info.recapture_document(session, owner.pk, row.id, texts, row.conversation_pk)


def current_version(session: Session, owner: Owner, id: str) -> tuple[DocumentRow | None, Any, Any]:
    """Return the document with this id, and its file's digest and edition. Any of them can be None."""
    return session.exec(_CURRENT, params={"owner_pk": owner.pk, "id": id}).first() or (None, None, None)


def digest_of(kind: str, data: bytes) -> str:
    digest = hashlib.sha256(kind.encode())
    digest.update(data)
    return digest.hexdigest()[:16]


def content_columns(content: Content, digest: str, tokens: int | None = None) -> Json:
    """Return the columns of a `DocumentRow` that hold what was read from the file with this digest."""
    return {
        # Offsets into one reading of a file mean nothing in another.
        "version": digest_of(digest, content.text.encode()),
        "tokens": tokens or count_tokens(content.text),
        "text": content.text,
        "outline": [asdict(section) for section in content.outline],
        "page_starts": list(content.page_starts),
        "unread_pages": list(content.unread_pages) or None,
        "title": short_title(content.title),
        "url": web_url(content.url),
    }


def _labels_for(session: Session, old: DocumentRow | None, labels: Json) -> Json:
    """Return an upload's labels as they apply to the document that it replaces, if there is one."""
    if old is None:
        return labels
    return labels | {"conversation_pk": own_conversation_after(session, old, labels["conversation_pk"])}


def _improves_on(content: Json, old: DocumentRow) -> bool:
    """Return whether a second reading of a file should replace the first. Without OCR, it can be worse."""
    has_more_unread = len(content["unread_pages"] or ()) > len(old.unread_pages or ())
    if has_more_unread and len(content["text"]) < len(old.text):
        return False
    return any(getattr(old, column) != content[column] for column in content.keys() - {"version", "tokens"})


def _keep_file(session: Session, row: DocumentRow, upload: Upload, edition: str) -> None:
    file = {"digest": upload.version, "edition": edition, "size": len(upload.data), "data": upload.data}
    session.connection().execute(insert(DocumentFile), file | {"document_pk": row.pk})


def _check_tokens(session: Session, upload: Upload, tokens: int) -> int:
    """Return the tokens that the owner has left after the upload. Raises `TooLarge` if it does not fit."""
    held = session.exec(_OTHERS_TOKENS, params={"owner_pk": upload.owner_pk, "id": upload.id}).one() or 0
    if held + tokens > OWNER_TOKENS:
        raise TooLarge(f"An owner's documents may hold {OWNER_TOKENS:,} tokens in all. Delete some first.")
    return int(OWNER_TOKENS - held - tokens)
