"""Accepts what a user asks for: a message, an edit, another answer, an earlier version or a stop."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sqlmodel import Session

from assistant import limits
from assistant.access.visitors import check_visitors_text, count_for_visitor
from assistant.chat.reply_queues import ReplyQueues, end_turn, pending_count
from assistant.chat.revisions import Reviser, Revision, was_asked_again
from assistant.chat.stopping import ask_to_stop, can_stop, set_stopped
from assistant.chat.turn import Assistant
from assistant.delivery.events import Posted, message_json
from assistant.delivery.hub import Cancel, ConversationAddress, Follower, Hub
from memory.errors import Conflict, InvalidInput, RateLimited
from memory.llm.model import Json
from memory.messages.log import MessageLog, NewMessage, find_reply
from memory.pictures.store import check_picture_count
from memory.resent.waiting import close_waiting_turns
from memory.store.database import Database
from memory.store.leases import Lease
from memory.store.owners import lock_owner
from memory.store.tables import Conversation, Message


@dataclass(frozen=True, slots=True)
class Receipt:
    """The result of accepting a user's message. `lease` is set if this node is to answer the queue."""

    question: Message
    conversation: Conversation
    is_repeat: bool
    reply: Message | None = None
    lease: Lease | None = None
    revision: Revision = field(default_factory=Revision)
    """What else changed: the turns that it replaced, and those closed that were waiting for a client."""

    @property
    def is_answered(self) -> bool:
        """Whether the message has a reply or will get one."""
        return self.reply is not None or self.question.status in ("pending", "waiting")


class Replies:
    """Stores users' requests, and hands the questions that need a reply to the queues."""

    def __init__(
        self,
        database: Database,
        log: MessageLog,
        assistant: Assistant,
        hub: Hub,
        queues: ReplyQueues,
        on_stored: Callable[[str, Conversation], None],
    ) -> None:
        self._database, self._log, self._assistant = database, log, assistant
        self._hub, self._queues, self._on_stored = hub, queues, on_stored

    async def accept(
        self,
        owner: str,
        conversation: str,
        message: NewMessage,
        sender: Follower | None = None,
        replaces: str | None = None,
    ) -> Receipt:
        """Store a user's message and start on its reply. It may be an edit, which `replaces` an earlier one.

        Sending a stored message again stores nothing, but starts its reply if it was queued or had failed.
        """
        if message.is_empty:
            raise InvalidInput("text: the message is empty.")
        check_visitors_text(owner, message.text)
        check_picture_count(len(message.pictures))
        [prepared] = await self._log.prepare([replace(message, status="pending")])
        self._assistant.conversations.encode_ahead(owner, prepared.text)
        receipt = await self._database.write(self._store_question, owner, conversation, prepared, replaces)
        return self._act_on(receipt, (owner, conversation), sender)

    async def answer_again(
        self, owner: str, conversation: str, question: str, request: str, details: Json | None
    ) -> Receipt:
        """Supersede a question's reply and all after it, and start on another, once for each `request` id."""

        def store(session: Session) -> Receipt:
            reviser = self._reviser(session, owner, conversation)
            asked = reviser.question(question)
            revision = Revision()
            if not was_asked_again(asked, request):
                revision = reviser.ask_again(asked, request)
                count_for_visitor(session, owner, "messages")
            receipt = Receipt(
                asked, reviser.conversation, True, find_reply(session, asked), revision=revision
            )
            return self._queue(session, receipt, details)

        return self._act_on(await self._database.write(store), (owner, conversation))

    async def restore(self, owner: str, conversation: str, message: str) -> Revision:
        """Return to the branch of a superseded message."""

        def store(session: Session) -> tuple[Revision, Conversation]:
            reviser = self._reviser(session, owner, conversation)
            return reviser.restore(message), reviser.conversation

        revision, row = await self._database.write(store)
        revision.announce(self._hub, (owner, conversation))
        self._on_stored(owner, row)
        return revision

    async def cancel(self, owner: str, conversation: str, question: str | None = None) -> None:
        """Stop the reply to `question`, or else the one in progress, on whichever node. Its text is kept.

        A question that is still queued gets an empty reply when its turn comes, with no model call.
        """
        signal = Cancel((owner, conversation), [question] if question else None)
        self._hub.signal(signal)
        if question is not None and await self._database.read(can_stop, owner, conversation, question):
            await self._database.write(ask_to_stop, owner, conversation, question)
            self._hub.signal(signal)  # Its turn may have begun in between.

    def _reviser(self, session: Session, owner: str, conversation: str) -> Reviser:
        return Reviser(session, owner, conversation, self._assistant.conversations.budget)

    def _act_on(
        self, receipt: Receipt, address: ConversationAddress, sender: Follower | None = None
    ) -> Receipt:
        """Publish what was stored, and start on the queue if this node has claimed it."""
        receipt.revision.announce(self._hub, address)
        if not receipt.is_repeat:
            self._hub.publish(address, Posted(address[1], message_json(receipt.question)), but=sender)
        if receipt.lease:
            self._queues.start(address, receipt.conversation.pk, receipt.lease)
        elif not receipt.is_answered:
            self._on_stored(address[0], receipt.conversation)
        return receipt

    def _store_question(
        self, session: Session, owner: str, conversation: str, message: NewMessage, replaces: str | None
    ) -> Receipt:
        """Append the message to the log, in place of any that it replaces, and queue it for a reply."""
        revision = Revision()
        if replaces:
            revision = self._reviser(session, owner, conversation).make_way(message.id, replaces)
        appended = self._log.append(session, lock_owner(session, owner), conversation, [message])
        if appended.deleted:
            raise Conflict(
                f"id: the message {message.id!r} was deleted, and its id cannot be used again.",
                code="deleted",
            )
        [question], row = appended.stored or appended.known, appended.conversation
        if appended.known:
            receipt = Receipt(question, row, True, find_reply(session, question))
        else:
            count_for_visitor(session, owner, "messages")
            revision = replace(revision, added=[*revision.added, *close_waiting_turns(session, row)])
            receipt = Receipt(question, row, False, revision=revision)
        return self._queue(session, receipt, message.details)

    def _queue(self, session: Session, receipt: Receipt, details: Json | None) -> Receipt:
        """If the receipt's question needs a reply, make it pending and try to claim the queue's lease."""
        question, row = receipt.question, receipt.conversation
        if question.status in ("queued", "failed"):
            if details:
                question.details = (question.details or {}) | details
            question.status = "pending"
            set_stopped(question, False)
        if row.silenced and not receipt.is_repeat:
            end_turn(question, (), "complete")
        if question.status != "pending":
            return receipt
        lease = self._queues.claim(session, row.pk)
        if not lease and not receipt.is_repeat and pending_count(session, row.pk) > limits.QUEUED_TURNS:
            raise RateLimited(
                f"{limits.QUEUED_TURNS} messages already await a reply here.", code="queue_full"
            )
        return replace(receipt, lease=lease)
