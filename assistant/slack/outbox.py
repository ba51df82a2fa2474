"""Has each Slack question answered, and shows in Slack the replies and what the desk writes."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field

from sqlmodel import Session, col, select

from assistant.chat.feed import Feed
from assistant.delivery.events import Accepted, Delta, Done, Failure, ToolActivity
from assistant.delivery.literal_marks import escape_literal_marks
from assistant.monitoring import metrics
from assistant.service import Service
from assistant.slack.api import Identity, Refused, SlackApi
from assistant.slack.buttons import offer_button
from assistant.slack.desk_posts import show_desk_message
from assistant.slack.events import owner_prefix
from assistant.slack.inbox import withdraw_reply
from assistant.slack.markup import literal_markdown, with_sources, without_last_word
from assistant.slack.posts import Posts
from assistant.slack.relay import advance_relay, open_relay, relays_with_work
from assistant.slack.tables import OWED, Relay, ReplyTarget
from assistant.support.tables import Handoff
from memory.errors import Conflict, InvalidInput, NotFound, RateLimited
from memory.messages.log import NewMessage, find_message, find_reply
from memory.store.leases import Job, JobKind, Lease
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Conversation, Message, Owner

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0

_ERROR_CHARS = 500


@dataclass(slots=True)
class _WatchedReply:
    """What is known so far of the reply to one question."""

    question: str
    draft: str = ""
    activity: str = ""
    final: str | None = None
    id: str | None = None
    """The reply's id in the log, once it is there."""
    should_refresh: asyncio.Event = field(default_factory=asyncio.Event)
    """Set by the first words and by the end. In between, Slack is updated every `REFRESH_SECONDS`."""

    async def wait_for_news(self) -> bool:
        """Wait up to `REFRESH_SECONDS` for `should_refresh`, and return whether it is set."""
        with suppress(TimeoutError):
            async with asyncio.timeout(REFRESH_SECONDS):
                await self.should_refresh.wait()
        return self.should_refresh.is_set()

    async def follow(self, feed: Feed) -> None:
        """Update this from the feed's events until the final text is known."""
        async for event in feed:
            match event:
                case Delta(reply_to=self.question):
                    had_words = bool(without_last_word(self.draft).strip())
                    self.draft = self.draft[: event.offset] + event.text
                    if not had_words:
                        self.should_refresh.set()
                case ToolActivity(reply_to=self.question):
                    self.activity = (
                        f"_Working… {event.done} of {event.total}_" if event.total else "_Working…_"
                    )
                case Done(reply_to=self.question):
                    self.id = event.message["id"]
                    text = await asyncio.to_thread(escape_literal_marks, event.message["text"])
                    self.final = text and with_sources(text, event.sources)
                case Failure(reply_to=self.question):
                    self.final = "" if event.code == "deleted" else _apology(event.message)
                case Accepted(reply=False):
                    self.final = ""
            if self.final is not None:
                self.should_refresh.set()
                return


class Outbox:
    """The background job that delivers what a conversation is owed, one at a time."""

    def __init__(self, service: Service, api: SlackApi, identity: Identity) -> None:
        self._service, self._api, self._identity = service, api, identity
        self._database = service.database
        self._deliveries: set[asyncio.Future[None]] = set()
        self.job_kind = JobKind("slack_outbox", self._pending, self._deliver_all, concurrency=500)

    def on_stored(self, owner: str, conversation: Conversation) -> None:
        """Look at once for what the desk has written. What other nodes store is found by a sweep."""
        if owner.startswith(owner_prefix(self._identity)):
            self._service.upkeep.trigger(self.job_kind, Job(owner, conversation.pk))

    async def drain(self, seconds: float) -> None:
        """Wait up to `seconds` for deliveries in progress. The rest are resumed later, as after a crash."""
        if self._deliveries:
            await asyncio.wait(self._deliveries, timeout=seconds)

    def _pending(self, session: Session) -> list[Job]:
        owed = select(ReplyTarget.conversation_pk).where(OWED)
        found = select(Owner.name, Conversation.pk).join(Conversation).where(col(Conversation.pk).in_(owed))
        relayed = relays_with_work(session, owner_prefix(self._identity))
        return [Job(owner, pk) for owner, pk in dict.fromkeys([*session.exec(found), *relayed])]

    async def _deliver_all(self, job: Job, lease: Lease) -> None:
        while target := await self._next_target(job, lease):
            delivery = asyncio.ensure_future(self._deliver(job.owner, target, lease))
            self._deliveries.add(delivery)
            delivery.add_done_callback(self._deliveries.discard)
            await delivery

    async def _next_target(self, job: Job, lease: Lease) -> ReplyTarget | None:
        """Return the oldest target that is owed, looking in the log for more only during a handoff."""

        def look(session: Session) -> tuple[ReplyTarget | None, bool]:
            if target := _oldest_owed(session, job):
                return target, False
            return None, any(session.get(table, job.target) for table in (Relay, Handoff))

        target, is_relayed = await self._database.read(look)
        return await self._database.write(_relay, job, lease) if is_relayed else target

    async def _deliver(self, owner: str, target: ReplyTarget, lease: Lease) -> None:
        """Show a target's message in Slack, or remove its posts if it was erased, and settle the target."""
        posts = Posts(self._database, self._api, self._identity, owner, target, lease)
        try:
            if target.is_reply:
                await self._show_reply(owner, target, posts, lease)
            else:
                await show_desk_message(self._database, target, posts)
        except Refused as error:
            log.warning("A %s could not be delivered. %s", "reply" if target.is_reply else "message", error)
            metrics.errors.labels("slack", error.code).inc()
            await self._tell_the_desk(owner, target, error)
        await self._database.write(_settle, owner, target, lease)

    async def _tell_the_desk(self, owner: str, target: ReplyTarget, error: Refused) -> None:
        row = await self._database.read(lambda session: session.get(Conversation, target.conversation_pk))
        if row and target.message:
            with suppress(NotFound):
                cause = f"Slack refused it ({error.code})."
                await self._service.handoffs.note_undelivered(owner, row.id, target.message, cause)

    async def _show_reply(self, owner: str, target: ReplyTarget, posts: Posts, lease: Lease) -> None:
        await posts.resume(since=target.question)
        try:
            while (final := await self._ask_and_watch(owner, target, posts, lease)) is None:
                pass
            await self._database.write(_check_wanted, target, lease)
            await posts.show(final)
            await self._offer_consent(target)
        except NotFound:
            await posts.show("")

    async def _offer_consent(self, target: ReplyTarget) -> None:
        """Show a button below a reply that asks for consent to a cost."""
        reply = await self._database.read(
            lambda session: find_reply(session, _read_question(session, target)[1])
        )
        if reply and (confirmation := (reply.details or {}).get("confirmation")):
            await offer_button(self._api, target, reply.id, confirmation["label"])

    async def _ask_and_watch(self, owner: str, target: ReplyTarget, posts: Posts, lease: Lease) -> str | None:
        """Send the question on for its reply, show drafts, and return the final text.

        Returns None if the question changed and must be asked again. `target.message` gets the reply's id.
        """
        conversation, question = await self._database.read(_read_question, target)
        reply = _WatchedReply(question.id)
        with self._service.feed(owner) as feed:
            try:
                again = NewMessage(question.id, "user", question.text, pictures=question.pictures or ())
                await feed.send(conversation, again)
            except Conflict:
                _, current = await self._database.read(_read_question, target)
                # Unless it was edited, masking has since been turned on, and no other try would do better.
                is_edited = (current.text, current.pictures) != (question.text, question.pictures)
                return None if is_edited else _apology("Please send the message again.")
            except (InvalidInput, RateLimited) as error:
                return _apology(error.message)
            following = asyncio.create_task(reply.follow(feed))
            try:
                return await self._show_drafts(reply, target, posts, lease)
            finally:
                following.cancel()
                target.message = reply.id or target.message

    async def _show_drafts(
        self, reply: _WatchedReply, target: ReplyTarget, posts: Posts, lease: Lease
    ) -> str | None:
        """Keep Slack up to date with the unfinished reply, and return its final text.

        Returns None if the question stops awaiting a reply and no event says why.
        """
        while True:
            # No event tells of a deletion on a node that then died, or of a lost lease.
            if not (await reply.wait_for_news() or await self._database.write(_is_awaited, target, lease)):
                await reply.wait_for_news()
                return reply.final
            if reply.final is not None:
                return reply.final
            reply.should_refresh.clear()
            draft = await asyncio.to_thread(escape_literal_marks, without_last_word(reply.draft))
            await posts.show_draft(draft or reply.activity)


def _apology(reason: str) -> str:
    return f"I could not answer. {literal_markdown(reason, _ERROR_CHARS)}"


def _oldest_owed(session: Session, job: Job) -> ReplyTarget | None:
    owed = select(ReplyTarget).where(ReplyTarget.conversation_pk == job.target, OWED)
    return session.exec(owed.order_by(col(ReplyTarget.pk)).limit(1)).first()


def _relay(session: Session, job: Job, lease: Lease) -> ReplyTarget | None:
    """Make what the desk has written owed, and return the oldest target that is."""
    lock_owner_if_any(session, job.owner)
    lease.verify(session)
    conversation = session.get(Conversation, job.target)
    if conversation and (relay := open_relay(session, conversation)):
        advance_relay(session, conversation, relay)
    return _oldest_owed(session, job)


def _read_question(session: Session, target: ReplyTarget) -> tuple[str, Message]:
    """Return a target's conversation id and its question. Raises `NotFound` if either was erased."""
    conversation = session.get(Conversation, target.conversation_pk)
    if conversation and (question := find_message(session, conversation, target.question)):
        return conversation.id, question
    raise NotFound("The message has been erased.")


def _is_awaited(session: Session, target: ReplyTarget, lease: Lease) -> bool:
    """Return whether the question still awaits its reply. Raises if it was erased or the lease is lost."""
    lease.verify(session)
    return _read_question(session, target)[1].status == "pending"


def _check_wanted(session: Session, target: ReplyTarget, lease: Lease) -> None:
    """Raise `NotFound` if the reply has been erased or withdrawn."""
    lease.verify(session)
    if (row := session.get(ReplyTarget, target.pk)) is None or row.is_withdrawn:
        raise NotFound("The reply has been erased.")


def _settle(session: Session, owner: str, target: ReplyTarget, lease: Lease) -> None:
    """Mark a target as owed nothing more, and have its message erased if it was withdrawn."""
    locked = lock_owner_if_any(session, owner)
    lease.verify(session)
    if not (locked and (row := session.get(ReplyTarget, target.pk))):
        return
    row.status, row.message = "settled", target.message
    conversation = session.get_one(Conversation, row.conversation_pk)
    if row.is_withdrawn:
        withdraw_reply(session, locked, conversation.id, row)
    if row.is_reply:
        question = find_message(session, conversation, row.question)
        if question and question.status == "queued":
            question.status = "failed"  # Slack or the server refused it before its reply could start.
        # The model may have asked for a person. While Slack was down, that handoff may even have ended.
        if relay := open_relay(session, conversation, question.seq if question else 0):
            advance_relay(session, conversation, relay)
