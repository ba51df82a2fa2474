"""Moves a conversation's stored Slack events into the message log, in order."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sqlalchemy import func
from sqlmodel import Session, col, delete, select

from assistant import limits
from assistant.service import Service
from assistant.slack.api import Identity, Refused, SlackApi, Unavailable
from assistant.slack.events import is_direct
from assistant.slack.markup import escape
from assistant.slack.mentions import files_of_mention
from assistant.slack.outbox import Outbox
from assistant.slack.people import People
from assistant.slack.relay import advance_relay
from assistant.slack.tables import OWED, PendingEvent, Relay, ReplyTarget
from assistant.support.transition import ASIDE
from memory.derived.erasure_rules import void_derived_work
from memory.errors import Conflict, InvalidInput, NotFound, RateLimited, ThreadkeepError, TooLarge
from memory.llm.model import Json
from memory.messages.log import Appended, NewMessage, deleted_ids, find_message
from memory.pictures.decoding import is_picture
from memory.pictures.store import attach_pictures, check_picture_count
from memory.store.leases import Job, JobKind, Lease
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Conversation, Message, Owner
from tools.documents.catalogue import PagesRead
from tools.documents.store import OnProgress
from tools.readers.ocr.extra import has_ocr

log = logging.getLogger(__name__)

FILES = "slack_files"
"""In a message's `details`: the ids of the files that came with it, read or refused."""
_FILES_MAY_FOLLOW = "slack_files_may_follow"
"""In the `details` of a mention that was stored without files: a later event may yet list some."""

_DOWNLOAD_TRIES = 3
_FILES_AT_ONCE = 4
_PROGRESS_SECONDS = 60


@dataclass(frozen=True, slots=True)
class _SharedFile:
    name: str
    is_read: bool
    is_picture: bool = False

    @property
    def line(self) -> str:
        """What stands for the file in its message."""
        return f"(Shared {self.name})" if self.is_read else f"(Shared {self.name}, which could not be read)"


class Intake:
    """The background job that turns stored events into messages, edits, documents and pictures."""

    def __init__(
        self, service: Service, api: SlackApi, identity: Identity, people: People, outbox: Outbox
    ) -> None:
        self._service, self._api, self._identity = service, api, identity
        self._people, self._outbox = people, outbox
        self._file_slots = asyncio.Semaphore(_FILES_AT_ONCE)
        self.job_kind = JobKind(
            "slack_intake", _conversations_with_events, self._process_events, concurrency=500
        )

    async def _process_events(self, job: Job, lease: Lease) -> None:
        """Apply a conversation's stored events, oldest first, until none is left."""
        database = self._service.database
        while found := await database.read(_next_event, job):
            event, stored, is_deleted = found
            if stored:
                await self._apply_edit(job.owner, event, stored, lease)
            elif event.kind == "edit" or is_deleted:
                await database.write(finish_event, job.owner, event, lease)
            else:
                await self._add_message(job, event, lease)

    async def _add_message(self, job: Job, event: PendingEvent, lease: Lease) -> None:
        """Read a new message's files, store the message, and start the outbox on any reply."""
        ids = (
            await files_of_mention(self._service.database, self._api, event)
            if event.files is None
            else event.files
        )
        files = await self._read_files(job.owner, event, ids, lease)
        message = await self._prepare_message(event, files)
        if event.files is None and not ids:
            message = replace(message, details={_FILES_MAY_FOLLOW: True})
        if event.kind == "note":
            message = replace(message, details=(message.details or {}) | {ASIDE: True})
        # A refused file has had its notice, which is answer enough if nothing came with it.
        has_content = bool(event.text.strip()) or any(each.is_read for each in files.values())
        try:
            appended, is_queue_full = await self._service.database.write(
                self._store_message, job.owner, event, message, has_content, lease
            )
        except NotFound:
            await self._delete_files(job.owner, event, files)
            return
        if appended:
            self._service.announce_stored(job.owner, appended.conversation, appended.stored)
        self._service.upkeep.trigger(self._outbox.job_kind, job)
        if is_queue_full:
            await self._notify_sender(event, f"{limits.QUEUED_TURNS} messages already await a reply here.")

    def _store_message(
        self,
        session: Session,
        owner: str,
        event: PendingEvent,
        message: NewMessage,
        has_content: bool,
        lease: Lease,
    ) -> tuple[Appended | None, bool]:
        """Replace the event by its message, with a `ReplyTarget` if the message is to be answered.

        Returns what was stored, and whether it goes unanswered because the conversation's queue is full.
        """
        if (row := finish_event(session, owner, event, lease)) is None:
            raise NotFound("The message has been erased.")
        if message.is_empty:
            return None, False
        conversation = session.get_one(Conversation, event.conversation_pk)
        place = event.model_dump(include={"channel", "thread_ts", "user"})
        place["user_team"] = event.user_team or self._identity.team
        if event.kind == "ask" and (relay := session.get(Relay, conversation.pk)):
            # What the desk has written so far goes first, and to where the person was then.
            advance_relay(session, conversation, relay)
            relay.sqlmodel_update(place)
        replies = (ReplyTarget.conversation_pk == conversation.pk, OWED, ReplyTarget.question != "")
        owed = session.exec(select(func.count()).where(*replies)).one()
        is_question = event.kind == "ask" and has_content and not conversation.silenced
        is_answered = is_question and owed < limits.QUEUED_TURNS
        # The outbox sends each queued question on when the reply before it has reached Slack.
        message = replace(message, status="queued" if is_answered else "complete")
        appended = self._service.log.append(session, row, conversation.id, [message])
        if appended.stored and is_answered:
            session.add(ReplyTarget(conversation_pk=conversation.pk, question=event.ts, **place))
        return appended, is_question and not is_answered

    async def _apply_edit(self, owner: str, event: PendingEvent, stored: Message, lease: Lease) -> None:
        """Bring a stored message's text and files in line with a later event about it."""
        service = self._service
        details = stored.details or {}
        files: dict[str, _SharedFile] = {}
        if details.get(_FILES_MAY_FOLLOW) and event.files:
            files = await self._add_late_files(owner, event, event.files, stored, lease)
        for id in details.get(FILES, ()):
            if event.files is None or id in event.files:
                for entry in await service.documents.list(owner, id):
                    files[id] = _SharedFile(entry.filename, is_read=entry.version is not None)
            else:
                await self._delete_files(owner, event, [id])
        edit = await self._prepare_message(event, files)
        if edit.text != stored.text:  # The second event for a mention mostly changes nothing.
            await service.database.write(lease.verify)
            with suppress(NotFound):
                await service.eraser.edit_message(owner, event.conversation, edit)
        await service.database.write(finish_event, owner, event, lease)

    async def _add_late_files(
        self, owner: str, event: PendingEvent, ids: list[str], stored: Message, lease: Lease
    ) -> dict[str, _SharedFile]:
        """Read the files of a mention that is in the log already. Returns them by id."""
        files = await self._read_files(owner, event, ids, lease)

        def attach(session: Session) -> Message | None:
            row = lock_owner_if_any(session, owner)
            lease.verify(session)
            if message := session.get(Message, stored.pk):
                message.details = {FILES: list(files)}
            if row and message and (pictures := _picture_ids(files)):
                message.pictures = pictures
                conversation = session.get_one(Conversation, message.conversation_pk)
                attach_pictures(session, conversation, pictures, dict.fromkeys(pictures))
                void_derived_work(row)  # Cached turns, and a reply in progress, lack the pictures.
            return message

        names = ", ".join(each.name for each in files.values() if each.is_read)
        if (message := await self._service.database.write(attach)) is None:
            await self._delete_files(owner, event, files)
        elif names and message.status == "complete":
            await self._notify_sender(
                event, f"I got {names} only after I had answered. Ask again, and I will use it."
            )
        return files

    async def _delete_files(self, owner: str, event: PendingEvent, ids: Iterable[str]) -> None:
        """Delete files of the event's message, whether they are documents or pictures."""
        for id in ids:
            await self._service.documents.delete(owner, id)
            await self._service.eraser.delete_picture(owner, event.conversation, id)

    async def _prepare_message(self, event: PendingEvent, files: dict[str, _SharedFile]) -> NewMessage:
        """Return the event as a message for the log, with mentions as names and a line for each document."""
        lines = [
            await self._people.name_mentions(event.text),
            *(each.line for each in files.values() if not each.is_picture),
        ]
        message = NewMessage(
            event.ts,
            "user",
            "\n".join(filter(None, lines)),
            None if is_direct(event.channel) else await self._people.speaker(event.user),
            datetime.fromtimestamp(float(event.ts), UTC),
            {FILES: list(files)} if files else None,
            time_zone=await self._people.time_zone(event.user),
            pictures=_picture_ids(files),
        )
        [prepared] = await self._service.log.prepare([message])
        return prepared

    async def _read_files(
        self, owner: str, event: PendingEvent, ids: list[str], lease: Lease
    ) -> dict[str, _SharedFile]:
        """Download files and store them as pictures or documents. Returns them by id.

        The sender is told of a file that cannot be read, or only in part.
        """
        files: dict[str, _SharedFile] = {}
        for id in ids:
            name, problem = "a file", None
            try:
                file = (await self._api.call("files.info", file=id))["file"]
                name = self._service.log.admit(file.get("name") or id)
                files[id] = await self._store_file(owner, event, id, name, file, len(_picture_ids(files)))
            except (Refused, Unavailable, InvalidInput, TooLarge, RateLimited, NotFound, Conflict) as error:
                if isinstance(error, Unavailable) and lease.failures + 1 < _DOWNLOAD_TRIES:
                    raise
                await self._record_refusal(owner, event, id, name, error)
                files[id] = _SharedFile(name, is_read=False)
                problem = f"I could not read {name}. {error.message}"
            warnings = [
                each.warning for each in await self._service.documents.list(owner, id) if each.warning
            ]
            if problem or warnings:
                opening = problem or f"I could read only a part of {name}."
                await self._notify_sender(event, " ".join([opening, *warnings]))
        return files

    async def _store_file(
        self, owner: str, event: PendingEvent, id: str, name: str, file: Json, pictures_before: int
    ) -> _SharedFile:
        """Download a file and store it. If it is a document, wait until it has been read."""
        service = self._service
        async with self._file_slots:
            data = await self._api.download(file)
            is_shown = await asyncio.to_thread(self._is_for_showing, data)
            shared = _SharedFile(name, is_read=True, is_picture=is_shown)
            if await self._is_erased(event):
                return shared
            if shared.is_picture:
                check_picture_count(pictures_before + 1)
                await service.pictures.put(owner, event.conversation, id, data)
                return shared
            await service.documents.put(owner, id, name, data)
        await service.handoffs.share(owner, event.conversation, id)
        del data  # A scan can take hours, and must hold neither a slot nor its bytes.
        document = await service.documents.wait(owner, id, self._progress_notices(event, name))
        service.upkeep.trigger(service.finder.job_kind, Job(owner, document.pk))
        return shared

    def _is_for_showing(self, data: bytes) -> bool:
        """Return whether a file is a picture for the model. One that cannot see gets its text, given OCR."""
        return is_picture(data) and (self._service.models.main.info.sees_pictures or not has_ocr())

    async def _record_refusal(
        self, owner: str, event: PendingEvent, id: str, name: str, error: ThreadkeepError
    ) -> None:
        """Record a refusal for the event's conversation alone, though a file that is read serves them all."""
        was_deleted_while_read = isinstance(error, NotFound)
        if not (was_deleted_while_read or await self._is_erased(event)):
            await self._service.documents.record_refusal(owner, id, name, event.conversation, error)

    async def _is_erased(self, event: PendingEvent) -> bool:
        return not await self._service.database.read(lambda session: session.get(PendingEvent, event.pk))

    def _progress_notices(self, event: PendingEvent, name: str) -> OnProgress:
        """Return a function that tells the sender how far a slow file has been read, once a minute."""
        due = 0.0

        async def notify(pages: PagesRead) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _PROGRESS_SECONDS
                await self._notify_sender(event, f"I am reading {name}: {pages} so far.")

        return notify

    async def _notify_sender(self, event: PendingEvent, text: str) -> None:
        """Show the event's sender a notice that nobody else sees. A failure is only logged."""
        # Slack shows a notice in a thread only if that has replies, so any other goes to the channel.
        thread = event.thread_ts if event.is_in_thread else None
        place = {"channel": event.channel, "user": event.user, "thread_ts": thread}
        try:
            await self._api.call("chat.postEphemeral", **place, text=escape(text))
        except (Refused, Unavailable) as error:
            log.warning("A notice was not delivered. %s", error)


def _picture_ids(files: dict[str, _SharedFile]) -> list[str]:
    return [id for id, file in files.items() if file.is_picture]


def finish_event(session: Session, owner: str, event: PendingEvent, lease: Lease) -> Owner | None:
    """Delete an event that has taken effect. Returns its locked owner, or None if an erasure came first."""
    row = lock_owner_if_any(session, owner)
    lease.verify(session)
    return (
        row if session.exec(delete(PendingEvent).where(col(PendingEvent.pk) == event.pk)).rowcount else None
    )


def _conversations_with_events(session: Session) -> list[Job]:
    waiting = select(Owner.name, PendingEvent.conversation_pk).join(Owner).distinct()
    return [Job(owner, pk) for owner, pk in session.exec(waiting) if pk]


def _next_event(session: Session, job: Job) -> tuple[PendingEvent, Message | None, bool] | None:
    """Return the oldest event, its message if the log has it, and whether that message was deleted."""
    waiting = select(PendingEvent, Conversation).join(Conversation).where(Conversation.pk == job.target)
    if (found := session.exec(waiting.order_by(col(PendingEvent.version)).limit(1)).first()) is None:
        return None
    event, conversation = found
    is_deleted = bool(deleted_ids(session, job.owner, conversation.id, [event.ts]))
    return event, find_message(session, conversation, event.ts), is_deleted
