"""Has each Slack question answered, and shows the reply in Slack as it is written."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import literal_column
from sqlmodel import Session, col, select, update

from assistant.chat.feed import Feed
from assistant.delivery.events import Accepted, Delta, Done, Failure, ToolActivity
from assistant.service import Service
from assistant.slack.api import Identity, Refused, SlackApi
from assistant.slack.buttons import offer_button
from assistant.slack.inbox import withdraw_reply
from assistant.slack.markup import literal_markdown, with_sources, without_last_word
from assistant.slack.posts import Posts
from assistant.slack.tables import ReplyTarget
from memory.errors import Conflict, InvalidInput, NotFound, RateLimited
from memory.messages.log import NewMessage, find_message, find_reply
from memory.store.leases import Job, JobKind, Lease
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Conversation, Message, Owner

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0
OWED = col(ReplyTarget.status) == literal_column("'owed'")

_ERROR_CHARS = 500


@dataclass(slots=True)
class _WatchedReply:
    """What is known so far of the reply to one question."""

    question: str
    draft: str = ""
    activity: str = ""
    final: str | None = None
    should_refresh: asyncio.Event = field(default_factory=asyncio.Event)
    """Set by the first words and by the end. In between, Slack is updated every `REFRESH_SECONDS`."""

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
                    self.final = with_sources(event.message["text"], event.sources)
                case Failure(reply_to=self.question):
                    self.final = "" if event.code == "deleted" else _apology(event.message)
                case Accepted(reply=False):
                    self.final = ""
            if self.final is not None:
                self.should_refresh.set()
                return


class Outbox:
    """The background job that delivers the replies that a conversation is owed, one at a time."""

    def __init__(self, service: Service, api: SlackApi, identity: Identity) -> None:
        self._service, self._api, self._identity = service, api, identity
        self._database = service.database
        self._deliveries: set[asyncio.Future[None]] = set()
        self.job_kind = JobKind("slack_outbox", _conversations_owed, self._deliver_all, concurrency=500)

    async def drain(self, seconds: float) -> None:
        """Wait up to `seconds` for deliveries in progress. The rest are resumed later, as after a crash."""
        if self._deliveries:
            await asyncio.wait(self._deliveries, timeout=seconds)

    async def _deliver_all(self, job: Job, lease: Lease) -> None:
        oldest = (
            select(ReplyTarget)
            .where(ReplyTarget.conversation_pk == job.target, OWED)
            .order_by(col(ReplyTarget.pk))
        )
        while target := await self._database.read(lambda session: session.exec(oldest.limit(1)).first()):
            delivery = asyncio.ensure_future(self._deliver(job.owner, target, lease))
            self._deliveries.add(delivery)
            delivery.add_done_callback(self._deliveries.discard)
            await delivery

    async def _deliver(self, owner: str, target: ReplyTarget, lease: Lease) -> None:
        """Show one reply in Slack, or remove its posts if it was erased, and mark its target as settled."""
        posts = Posts(self._database, self._api, self._identity, owner, target, lease)
        try:
            await posts.resume()
            try:
                while (final := await self._ask_and_watch(owner, target, posts, lease)) is None:
                    pass
                await self._database.write(_check_wanted, target, lease)
                await posts.show(final)
                await self._offer_consent(target)
            except NotFound:
                await posts.show("")
        except Refused as error:
            log.warning("A reply could not be delivered. %s", error)
        await self._database.write(_settle, owner, target, lease)

    async def _offer_consent(self, target: ReplyTarget) -> None:
        """Show a button below a reply that asks for consent to a cost."""
        reply = await self._database.read(
            lambda session: find_reply(session, _read_question(session, target)[1])
        )
        if reply and (confirmation := (reply.details or {}).get("confirmation")):
            await offer_button(self._api, target, reply.id, confirmation["label"])

    async def _ask_and_watch(self, owner: str, target: ReplyTarget, posts: Posts, lease: Lease) -> str | None:
        """Send the question on for its reply, show drafts, and return the final text.

        Returns None if the question changed and must be asked again.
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

    async def _show_drafts(
        self, reply: _WatchedReply, target: ReplyTarget, posts: Posts, lease: Lease
    ) -> str | None:
        """Keep Slack up to date with the unfinished reply, and return its final text.

        Returns None if the question stops awaiting a reply and no event says why.
        """
        while True:
            try:
                await asyncio.wait_for(reply.should_refresh.wait(), REFRESH_SECONDS)
            except TimeoutError:
                # No event tells of a deletion on a node that then died, or of a lost lease.
                if not await self._database.write(_is_awaited, target, lease):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(reply.should_refresh.wait(), REFRESH_SECONDS)
                    return reply.final
            if reply.final is not None:
                return reply.final
            reply.should_refresh.clear()
            await posts.show_draft(without_last_word(reply.draft) or reply.activity)


def _apology(reason: str) -> str:
    return f"I could not answer. {literal_markdown(reason, _ERROR_CHARS)}"


def _conversations_owed(session: Session) -> list[Job]:
    owed = select(ReplyTarget.conversation_pk).where(OWED)
    found = select(Owner.name, Conversation.pk).join(Conversation).where(col(Conversation.pk).in_(owed))
    return [Job(owner, pk) for owner, pk in session.exec(found)]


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
    """Mark a target as owed nothing more, and have its reply erased if it was withdrawn."""
    locked = lock_owner_if_any(session, owner)
    lease.verify(session)
    if locked and (row := session.get(ReplyTarget, target.pk)):
        row.status = "settled"
        # Slack or the server refused the question before its reply could start.
        its = (col(Message.conversation_pk) == row.conversation_pk, col(Message.id) == row.question)
        session.exec(update(Message).where(*its, col(Message.status) == "queued").values(status="failed"))
        if row.is_withdrawn:
            withdraw_reply(session, locked, session.get_one(Conversation, row.conversation_pk).id, row)
