"""Gives every accepted message exactly one reply, in order, even if its client has left.

One lease covers a conversation's queue of unanswered messages. It is claimed in the transaction that accepts
a message and released in the one that empties the queue. Both hold the owner's lock, so no message can slip
between them.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict, dataclass, field, replace

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, select

from assistant.access.metering import charged_to
from assistant.chat.partial_reply import PartialReply
from assistant.chat.stopping import is_stopped, set_stopped
from assistant.chat.tool_calls import INTERRUPTED
from assistant.chat.turn import Assistant
from assistant.delivery.events import Done, Failure, Waiting
from assistant.delivery.hub import Cancel, ConversationAddress, Hub, Signal
from assistant.upkeep import Upkeep
from memory.derived.summaries import outdate_summaries
from memory.errors import StaleWork, StorageError, ThreadkeepError
from memory.key_info.secret_marking import mark_secrets
from memory.llm.tokens import count_tokens
from memory.messages.calls import calls_with_ids, drop_carried_details, pause_of
from memory.messages.log import AWAITS_REPLY, NewMessage, add_message
from memory.prompt.history import History
from memory.resent.request import set_status
from memory.resent.waiting import new_reply_id, pause_turn, with_parts
from memory.store import leases
from memory.store.database import Database
from memory.store.leases import Lease
from memory.store.owners import lock_owner_if_any, relock_owner
from memory.store.tables import Conversation, Message, Owner, Status
from tools.answers.estimates import Bill

log = logging.getLogger(__name__)

_MOST_DOUBLINGS = 5
_PENDING_COUNT = select(func.count()).where(
    Message.conversation_pk == bindparam("conversation_pk"), AWAITS_REPLY
)
_CONVERSATIONS_AWAITING_REPLY = (
    select(Owner.name, Conversation.id, Conversation.pk)
    .join(Conversation)
    .where(col(Conversation.pk).in_(select(Message.conversation_pk).where(AWAITS_REPLY)))
)

_StoredOutcome = tuple[Done | Failure | Waiting, Conversation, bool]
"""What to tell followers, the conversation as it now stands, and whether its queue holds more."""


@dataclass(slots=True)
class _QueueWork:
    """This node's work on one conversation's queue."""

    address: ConversationAddress
    conversation_pk: int
    lease: Lease
    generating: asyncio.Task[None] | None = None
    question: str | None = None
    cancelled: bool = False
    stopped: set[str] = field(default_factory=set)
    """The questions named by a cancel since the queue was last read. That read may have missed it."""
    bill: Bill = field(default_factory=Bill)
    """The cost of the current question. It keeps counting if an erasure makes the reply start afresh."""


class ReplyQueues:
    """Answers each conversation's queue of messages in a background task."""

    def __init__(
        self,
        database: Database,
        assistant: Assistant,
        hub: Hub,
        upkeep: Upkeep,
        on_stored: Callable[[str, Conversation], None],
    ) -> None:
        self._database, self._assistant = database, assistant
        self._hub, self._upkeep, self._on_stored = hub, upkeep, on_stored
        self._active: dict[ConversationAddress, _QueueWork] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._draining = False
        self.stored_with_reply: list[Callable[[Session, Message, Message], None]] = []
        """Each is given a question and its reply, in the transaction that stores the reply."""
        hub.signal_handlers.append(self._on_signal)

    def claim(self, session: Session, conversation_pk: int) -> Lease | None:
        """Claim a queue, unless it is taken or this node is stopping. Call `start` after the commit."""
        return None if self._draining else leases.claim(session, _lease_key(conversation_pk))

    def start(self, address: ConversationAddress, conversation_pk: int, lease: Lease) -> None:
        """Start to answer a queue that this node has claimed."""
        # Earlier work that is still generating has lost its lease, and cannot store its reply.
        if (earlier := self._active.get(address)) and earlier.generating:
            earlier.generating.cancel()
        work = self._active[address] = _QueueWork(address, conversation_pk, lease)
        task = asyncio.create_task(self._answer_all(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def sweep(self) -> None:
        """Take over the queues whose node has died."""

        def unclaimed(session: Session) -> list[tuple[str, str, int]]:
            unanswered = session.exec(_CONVERSATIONS_AWAITING_REPLY).all()
            taken = leases.unavailable_keys(session) if unanswered else set()
            return [row for row in unanswered if _lease_key(row[2]) not in taken]

        for owner, conversation, pk in await self._database.read(unclaimed):
            if not self._draining and (lease := await self._database.write(leases.claim, _lease_key(pk))):
                self.start((owner, conversation), pk, lease)

    async def drain(self, seconds: float) -> None:
        """Let the replies in progress finish. The rest are left to another node, or to the next start."""
        self._draining = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _on_signal(self, signal: Signal) -> None:
        if isinstance(signal, Cancel) and (work := self._active.get(signal.address)):
            work.stopped.update(signal.only_for or ())
            if signal.only_for is not None and work.question not in signal.only_for:
                return
            work.cancelled = True
            if work.generating:
                work.generating.cancel()

    async def _answer_all(self, work: _QueueWork) -> None:
        """Answer the queue's questions in order, until it is empty, the lease is lost or the node stops."""
        try:
            with self._upkeep.holding(work.lease):
                while not self._draining or work.generating is None:
                    work.stopped.clear()
                    history = await self._assistant.conversations.next_question(work.conversation_pk)
                    step = (
                        self._answer(work, history)
                        if history
                        else self._database.write(_should_continue, work)
                    )
                    if not await step:
                        return
            await self._database.write(work.lease.release)
        except StorageError as error:
            # The message is safe. When the lease runs out, a sweep starts its reply afresh.
            log.warning("A reply is waiting for the database. %s", error)
            self._hub.publish(work.address, Failure.of(error, work.address[1]))
            with suppress(StorageError):
                await self._database.write(work.lease.postpone, _retry_delay(error, work.lease.failures))
        except asyncio.CancelledError:
            with suppress(StorageError):
                await self._database.write(work.lease.release)
            raise
        finally:
            if self._active.get(work.address) is work:
                del self._active[work.address]

    async def _answer(self, work: _QueueWork, history: History) -> bool:
        """Generate, store and publish the reply to one question. Returns whether the queue holds more."""
        if work.question not in (None, history.question.id):
            work.cancelled, work.bill = False, Bill()
        work.question = history.question.id
        reply = PartialReply(history, work.bill)
        try:
            failure = await self._generate(work, reply)
            outcome, conversation, more = await self._commit(work, reply, failure)
        except StaleWork:
            return await self._database.write(_should_continue, work)
        work.question, work.cancelled, work.bill = None, False, Bill()
        self._hub.publish(work.address, outcome)
        self._on_stored(history.owner.name, conversation)
        return more

    async def _commit(self, work: _QueueWork, reply: PartialReply, failure: Failure | None) -> _StoredOutcome:
        """Store the reply or its failure.

        Raises `StaleWork` if the reply may quote something that has since been erased. The caller then
        generates it afresh.
        """
        while True:
            try:
                return await self._database.write(self._store_outcome, work, reply, failure)
            except StaleWork:
                if not await self._assistant.revalidate(reply):
                    raise

    async def _generate(self, work: _QueueWork, reply: PartialReply) -> Failure | None:
        """Run the turn and publish its events. Returns its failure, or None if it ended or was cancelled."""

        async def publish() -> None:
            async with aclosing(self._assistant.turn(reply, work.lease)) as events:
                async for event in events:
                    self._hub.publish(work.address, event)

        with charged_to(work.address[0], work.bill):
            work.generating = asyncio.create_task(publish())
        question = reply.history.question
        work.cancelled |= (
            reply.history.conversation.silenced or is_stopped(question) or question.id in work.stopped
        )
        if work.cancelled:
            work.generating.cancel()
        try:
            await work.generating
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
        except (StaleWork, StorageError):
            raise
        except ThreadkeepError as error:
            log.warning("A reply failed. %s", error)
            return Failure.of(error, work.address[1], reply.history.question.id)
        except Exception:
            log.exception("A reply failed.")
            return Failure(
                "internal_error",
                "The reply failed; see the server's log.",
                work.address[1],
                reply.history.question.id,
            )
        return None

    def _store_outcome(
        self, session: Session, work: _QueueWork, reply: PartialReply, failure: Failure | None
    ) -> _StoredOutcome:
        """Store how the turn ended: with its reply, a failure, or a pause for its client's tools."""
        history = reply.history
        relock_owner(session, history.owner)
        work.lease.verify(session)
        conversation = session.get_one(Conversation, work.conversation_pk)
        question = session.merge(history.question, load=False)  # A copy, since a rollback would expire it.
        if work.cancelled:
            session.refresh(question, ["details"])
            set_stopped(question, False)
        # By id, since a call gets a new key with its result, even if the turn is stopped just then.
        calls = calls_with_ids(session, conversation, [call.id for call in history.calls])
        outcome: Done | Failure | Waiting
        if reply.awaits_client and not (failure or work.cancelled):
            pause_turn(question, calls, reply.bill.usage)
            outcome = Waiting(conversation.id, question.id)
        elif failure:
            end_turn(question, calls, "failed")
            spent = {"usage": asdict(reply.bill.usage)} if reply.bill.usage.calls else {}
            outcome = replace(failure, details=failure.details | spent)
        else:
            new = with_parts(_as_message(reply, work.cancelled), calls)
            end_turn(question, calls, "complete")
            message = add_message(session, conversation, new, question)
            mark_secrets(session, [message])  # It may repeat a password of this turn.
            for store in self.stored_with_reply:
                store(session, question, message)
            outcome = Done.of(conversation.id, message)
        if question.turn <= conversation.summarised_through:
            outdate_summaries(session, [question])
        return outcome, conversation, _keep_or_release_lease(session, work)


def end_turn(question: Message, calls: Sequence[Message], status: Status) -> None:
    """Give a question its last status, close its unfinished calls, and drop what only the turn needed."""
    set_status(question, status)
    may_go_on = status == "failed" and any(map(pause_of, calls))  # Its client will send the results again.
    for call in calls:
        if not may_go_on:
            drop_carried_details(call)
        if call.status == "pending":
            call.status, call.text, call.tokens = "cancelled", INTERRUPTED, count_tokens(INTERRUPTED)


def _retry_delay(error: StorageError, failures: int) -> float:
    """Return the seconds to wait before generating again a reply that could not be stored.

    Each try costs a model call. A nearly full disk can store a lease but no reply, time after time, so the
    delay grows. A lost connection is seldom lost twice, so its first retry is immediate.
    """
    if not failures and error.code != "disk_full":
        return 0
    return float(leases.LEASE_SECONDS * 2 ** min(failures, _MOST_DOUBLINGS))


def _should_continue(session: Session, work: _QueueWork) -> bool:
    """Return whether the lease is still held and the queue holds more. The owner may have been erased."""
    lock_owner_if_any(session, work.address[0])
    return work.lease.is_held(session) and _keep_or_release_lease(session, work)


def _keep_or_release_lease(session: Session, work: _QueueWork) -> bool:
    """Return whether the queue holds more, and release the lease if not. Needs the owner's lock."""
    if pending_count(session, work.conversation_pk):
        return True
    work.lease.release(session)
    return False


def pending_count(session: Session, conversation_pk: int) -> int:
    return session.exec(_PENDING_COUNT, params={"conversation_pk": conversation_pk}).one()


def _lease_key(conversation_pk: int) -> str:
    return f"reply:{conversation_pk}"


def _as_message(reply: PartialReply, cancelled: bool) -> NewMessage:
    return NewMessage(
        new_reply_id(),
        "assistant",
        reply.text,
        details=reply.details | {"sources": reply.sources, "usage": asdict(reply.bill.usage)},
        status="cancelled" if cancelled else "complete",
        tokens=count_tokens(reply.text),
    )
