"""Seeing to it that every accepted message gets its one reply, in order, whatever becomes of its client.

One lease covers a conversation's queue of unanswered messages. It is claimed in the transaction that
accepts a message and released in the one that empties the queue. Both hold the owner's lock, so no
message can slip between them.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import asdict, dataclass, field, replace

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, select

from assistant import limits
from assistant.access.metering import charged_to
from assistant.chat.tool_calls import INTERRUPTED
from assistant.chat.turn import Assistant, PartialReply
from assistant.delivery.events import Done, Failure, Posted, message_json
from assistant.delivery.hub import Address, Cancel, Follower, Hub, Signal
from assistant.upkeep import Upkeep
from memory.derived.summaries import outdate_summaries
from memory.errors import Conflict, InvalidInput, RateLimited, StaleWork, StorageError, ThreadkeepError
from memory.key_info.secret_marking import mark_secrets
from memory.llm.tokens import count_tokens
from memory.messages.log import AWAITS_REPLY, MessageLog, NewMessage, add_message, find_reply
from memory.prompt.history import History
from memory.prompt.tool_rounds import drop_carried_details
from memory.store import leases
from memory.store.database import Database
from memory.store.leases import Lease
from memory.store.owners import lock_owner, lock_owner_if_any, relock_owner
from memory.store.tables import ANSWERED_WHEN_SENT, Conversation, Message, Owner
from tools.answers.estimates import Bill

log = logging.getLogger(__name__)

_MOST_DOUBLINGS = 5
_PENDING_COUNT = select(func.count()).where(
    Message.conversation_pk == bindparam("conversation_pk"), AWAITS_REPLY
)
_UNANSWERED = (
    select(Owner.name, Conversation.id, Conversation.pk)
    .join(Conversation)
    .where(col(Conversation.pk).in_(select(Message.conversation_pk).where(AWAITS_REPLY)))
)

_Stored = tuple[Done | Failure, Conversation, bool]
"""What to tell followers, the conversation as it now stands, and whether its queue holds more."""


@dataclass(frozen=True, slots=True)
class Receipt:
    question: Message
    conversation: Conversation
    is_repeat: bool
    reply: Message | None = None
    lease: Lease | None = None

    @property
    def is_answered(self) -> bool:
        """Whether it has a reply or will get one."""
        return self.reply is not None or self.question.status == "pending"


@dataclass(slots=True)
class _QueueWork:
    """This node's work on one conversation's queue."""

    address: Address
    conversation_pk: int
    lease: Lease
    generating: asyncio.Task[None] | None = None
    question: str | None = None
    cancelled: bool = False
    bill: Bill = field(default_factory=Bill)
    """Of the question in hand. It goes on when an erasure makes the reply start afresh."""


class Replies:
    def __init__(
        self,
        database: Database,
        log: MessageLog,
        assistant: Assistant,
        hub: Hub,
        upkeep: Upkeep,
        on_stored: Callable[[str, Conversation], None],
    ) -> None:
        self._database, self._log, self._assistant = database, log, assistant
        self._hub, self._upkeep, self._on_stored = hub, upkeep, on_stored
        self._runs: dict[Address, _QueueWork] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._draining = False
        hub.signal_handlers.append(self._on_signal)

    async def accept(
        self, owner: str, conversation: str, message: NewMessage, sender: Follower | None = None
    ) -> Receipt:
        """Put a user's message on disk and start on its reply. A queued or failed one is answered now."""
        if not message.text.strip():
            raise InvalidInput("text: the message is empty.")
        [prepared] = await self._log.prepare([replace(message, status="pending")])
        self._assistant.conversations.anticipate(owner, prepared.text)
        receipt = await self._database.write(self._store_question, owner, conversation, prepared)
        if not receipt.is_repeat:
            self._hub.publish(
                (owner, conversation), Posted(conversation, message_json(receipt.question)), but=sender
            )
        if receipt.lease:
            self._start(_QueueWork((owner, conversation), receipt.conversation.pk, receipt.lease))
        elif not receipt.is_answered:
            self._on_stored(owner, receipt.conversation)
        return receipt

    def cancel(self, owner: str, conversation: str) -> None:
        """Stop the reply in progress, on whichever node, and keep what it has written."""
        self._hub.signal(Cancel((owner, conversation)))

    async def sweep(self) -> None:
        """Take over the queues whose node has died."""

        def orphans(session: Session) -> list[tuple[str, str, int]]:
            unanswered = session.exec(_UNANSWERED).all()
            taken = leases.unavailable_keys(session) if unanswered else set()
            return [row for row in unanswered if _lease_key(row[2]) not in taken]

        for owner, conversation, pk in await self._database.read(orphans):
            if not self._draining and (lease := await self._database.write(leases.claim, _lease_key(pk))):
                self._start(_QueueWork((owner, conversation), pk, lease))

    async def drain(self, seconds: float) -> None:
        """Let the replies in progress finish. The rest are left to another node, or to the next start."""
        self._draining = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _store_question(
        self, session: Session, owner: str, conversation: str, message: NewMessage
    ) -> Receipt:
        appended = self._log.append(session, lock_owner(session, owner), conversation, [message])
        if appended.deleted:
            raise Conflict(
                f"id: the message {message.id!r} was deleted, and its id cannot be used again.",
                code="deleted",
            )
        [question], row = appended.stored or appended.known, appended.conversation
        receipt = Receipt(
            question, row, bool(appended.known), find_reply(session, question) if appended.known else None
        )
        if question.status in ANSWERED_WHEN_SENT:
            question.status = "pending"
        if row.silenced and not receipt.is_repeat:
            question.status = "complete"
        if question.status != "pending":
            return receipt
        lease = None if self._draining else leases.claim(session, _lease_key(row.pk))
        if not lease and not receipt.is_repeat and _pending_count(session, row.pk) > limits.QUEUED_TURNS:
            raise RateLimited(
                f"{limits.QUEUED_TURNS} messages already await a reply here.", code="queue_full"
            )
        return replace(receipt, lease=lease)

    def _on_signal(self, signal: Signal) -> None:
        if isinstance(signal, Cancel) and (run := self._runs.get(signal.address)):
            if signal.only_for is not None and run.question not in signal.only_for:
                return
            run.cancelled = True
            if run.generating:
                run.generating.cancel()

    def _start(self, run: _QueueWork) -> None:
        # An earlier run that is still generating has lost its lease, and cannot store its reply.
        if (earlier := self._runs.get(run.address)) and earlier.generating:
            earlier.generating.cancel()
        self._runs[run.address] = run
        task = asyncio.create_task(self._work_through(run))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _work_through(self, run: _QueueWork) -> None:
        try:
            with self._upkeep.holding(run.lease):
                while not self._draining or run.generating is None:
                    history = await self._assistant.conversations.next_question(run.conversation_pk)
                    step = self._answer(run, history) if history else self._database.write(_may_go_on, run)
                    if not await step:
                        return
            await self._database.write(run.lease.release)
        except StorageError as error:
            # The message is safe. When the lease runs out, a sweep starts its reply afresh.
            log.warning("A reply is waiting for the database. %s", error)
            self._hub.publish(run.address, Failure.of(error, run.address[1]))
            with suppress(StorageError):
                await self._database.write(run.lease.postpone, _pause_after(error, run.lease.failures))
        except asyncio.CancelledError:
            with suppress(StorageError):
                await self._database.write(run.lease.release)
            raise
        finally:
            if self._runs.get(run.address) is run:
                del self._runs[run.address]

    async def _answer(self, run: _QueueWork, history: History) -> bool:
        """Answer one question. True if the queue holds more."""
        if run.question not in (None, history.question.id):
            run.cancelled, run.bill = False, Bill()
        run.question = history.question.id
        draft = PartialReply(history, run.bill)
        try:
            failure = await self._generate(run, draft)
            outcome, conversation, more = await self._commit(run, draft, failure)
        except StaleWork:
            return await self._database.write(_may_go_on, run)
        run.question, run.cancelled, run.bill = None, False, Bill()
        self._hub.publish(run.address, outcome)
        self._on_stored(history.owner.name, conversation)
        return more

    async def _commit(self, run: _QueueWork, draft: PartialReply, failure: Failure | None) -> _Stored:
        """Raises `StaleWork` if the reply may quote what is now erased. It is then written afresh."""
        while True:
            try:
                return await self._database.write(self._store_outcome, run, draft, failure)
            except StaleWork:
                if not await self._assistant.outlives_erasure(draft):
                    raise

    async def _generate(self, run: _QueueWork, draft: PartialReply) -> Failure | None:
        async def publish() -> None:
            async with aclosing(self._assistant.turn(draft, run.lease)) as events:
                async for event in events:
                    self._hub.publish(run.address, event)

        with charged_to(run.address[0], run.bill):
            run.generating = asyncio.create_task(publish())
        run.cancelled |= draft.history.conversation.silenced
        if run.cancelled:
            run.generating.cancel()
        try:
            await run.generating
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
        except (StaleWork, StorageError):
            raise
        except ThreadkeepError as error:
            log.warning("A reply failed. %s", error)
            return Failure.of(error, run.address[1], draft.history.question.id)
        except Exception:
            log.exception("A reply failed.")
            return Failure(
                "internal_error",
                "The reply failed; see the server's log.",
                run.address[1],
                draft.history.question.id,
            )
        return None

    def _store_outcome(
        self, session: Session, run: _QueueWork, draft: PartialReply, failure: Failure | None
    ) -> _Stored:
        history = draft.history
        relock_owner(session, history.owner)
        run.lease.verify(session)
        conversation = session.get_one(Conversation, run.conversation_pk)
        question = session.merge(history.question, load=False)  # A copy, since a rollback would expire it.
        question.status = "failed" if failure else "complete"
        for call in (session.get_one(Message, call.pk) for call in history.calls):
            drop_carried_details(call)
            if call.status == "pending":
                call.status, call.text, call.tokens = "cancelled", INTERRUPTED, count_tokens(INTERRUPTED)
        outcome: Done | Failure
        if failure:
            spent = {"usage": asdict(draft.bill.usage)} if draft.bill.usage.calls else {}
            outcome = replace(failure, details=failure.details | spent)
        else:
            reply = add_message(session, conversation, _as_message(draft, run.cancelled), question)
            mark_secrets(session, [reply])  # It may repeat a password of this turn.
            outcome = Done.of(conversation.id, reply)
        if question.turn <= conversation.summarised_through:
            outdate_summaries(session, [question])
        return outcome, conversation, _has_more(session, run)


def _pause_after(error: StorageError, failures: int) -> float:
    """Seconds until a reply that could not be stored is written again. Each try costs a model call.

    A nearly full disk takes a lease but no reply, time after time. A lost connection is seldom lost twice.
    """
    if not failures and error.code != "disk_full":
        return 0
    return float(leases.LEASE_SECONDS * 2 ** min(failures, _MOST_DOUBLINGS))


def _may_go_on(session: Session, run: _QueueWork) -> bool:
    """`_has_more`, for a run whose owner or lease may be gone."""
    lock_owner_if_any(session, run.address[0])
    return run.lease.is_held(session) and _has_more(session, run)


def _has_more(session: Session, run: _QueueWork) -> bool:
    """Whether the queue holds more. If not, the lease is released. Needs the owner's lock."""
    if _pending_count(session, run.conversation_pk):
        return True
    run.lease.release(session)
    return False


def _pending_count(session: Session, conversation_pk: int) -> int:
    return session.exec(_PENDING_COUNT, params={"conversation_pk": conversation_pk}).one()


def _lease_key(conversation_pk: int) -> str:
    return f"reply:{conversation_pk}"


def _as_message(draft: PartialReply, cancelled: bool) -> NewMessage:
    return NewMessage(
        f"reply-{secrets.token_hex(8)}",
        "assistant",
        draft.text,
        details=draft.details | {"sources": draft.sources, "usage": asdict(draft.bill.usage)},
        status="cancelled" if cancelled else "complete",
        tokens=count_tokens(draft.text),
    )
