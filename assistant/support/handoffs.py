"""Handing a conversation to a person, and back."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta

from sqlmodel import Session

from assistant.delivery.events import BranchChanged, HandoffChanged, Posted, message_json
from assistant.delivery.hub import Cancel, Hub
from assistant.support.shared_files import handoff_of_failed_upload, latest_digest
from assistant.support.tables import Handoff, describe
from assistant.support.transition import Transition
from assistant.support.waiting_list import unanswered, waiting_list
from assistant.support.webhook import Webhook
from assistant.upkeep import SWEEP_SECONDS, Upkeep
from memory.errors import NotFound, StorageError
from memory.key_info.capture.secrets import mask_secrets
from memory.llm.budget import Budget
from memory.llm.model import Json
from memory.messages.log import (
    Appended,
    MessageLog,
    NewMessage,
    ensure_conversation,
    find_conversation,
    find_message,
    require_conversation,
)
from memory.store.database import Database
from memory.store.leases import Job
from memory.store.owners import lock_owner, lock_owner_if_any
from memory.store.tables import Conversation, now
from tools.tool import Tool, ToolContext

REASON_CHARS = 1000


class Handoffs:
    """Moves conversations between the assistant, the waiting list and agents, and tells whom it concerns.

    `on_stored` is called when a conversation has new messages, and `start_replies` when one awaits a reply.
    """

    def __init__(
        self,
        database: Database,
        log: MessageLog,
        hub: Hub,
        upkeep: Upkeep,
        *,
        budget: Budget,
        webhook: Webhook | None,
        lapse_seconds: float,
        on_stored: Callable[[str, Conversation], None],
        start_replies: Callable[[], Awaitable[None]],
    ) -> None:
        self._database, self._log, self._hub, self._upkeep = database, log, hub, upkeep
        self._budget, self._webhook = budget, webhook
        self._lapse_after = timedelta(seconds=lapse_seconds)
        self._on_stored, self._start_replies = on_stored, start_replies
        self.find_name: Callable[[str, str], Awaitable[str | None]] | None = None
        """Set by an adapter whose owners are bare ids. It names the customer in an owner's conversation."""
        upkeep.every(SWEEP_SECONDS, self.lapse_unanswered)
        if webhook:
            upkeep.add(webhook.job_kind)

    @property
    def tool(self) -> Tool:
        """The tool with which the model asks for a person."""

        async def ask_for_a_person(context: ToolContext, reason: str) -> str:
            """Put this conversation in the queue for a human agent, when the user asks or you cannot help."""
            address = context.owner, context.conversation
            await self.request(*address, reason, await self.find_name(*address) if self.find_name else None)
            return "A person has been asked for. Tell the user, and keep helping until they arrive."

        return Tool(ask_for_a_person, repeatable=True)

    async def state(self, owner: str, conversation: str) -> Json:
        """Return who is answering the conversation, with the handoff's reason and time if there is one."""

        def read(session: Session) -> Handoff | None:
            row = find_conversation(session, owner, conversation)
            return session.get(Handoff, row.pk) if row else None

        return describe(await self._database.read(read))

    async def queue(self) -> list[Json]:
        """Return every owner's handed-off conversations, longest waiting first."""
        return await self._database.read(waiting_list)

    async def request(self, owner: str, conversation: str, reason: str, name: str | None = None) -> Json:
        """Put the conversation on the waiting list, unless it is handed off. `name` is the customer's.

        The assistant keeps answering until someone takes over.
        """
        reason = mask_secrets(self._log.admit(reason))[:REASON_CHARS]

        def store(session: Session) -> Transition:
            row = lock_owner(session, owner)
            transition = Transition(
                session, row, ensure_conversation(session, row, conversation), self._budget
            )
            transition.request(reason, name)
            return transition

        return await self._announce(await self._database.write(store))

    async def take(
        self,
        owner: str,
        conversation: str,
        agent: str,
        *,
        replacing: str | None = None,
        may_open: bool = True,
    ) -> Json:
        """Give the conversation to an agent and silence the assistant.

        Raises `Conflict` if anyone but `replacing` has it. Without `may_open`, it must be handed off.
        """

        def change(transition: Transition) -> None:
            if not (may_open or transition.handoff):
                transition.admit(agent)
            transition.take(agent, replacing)

        return await self._change(owner, conversation, change)

    async def hand_back(
        self, owner: str, conversation: str, *, agent: str | None = None, by_customer: bool = False
    ) -> Json:
        """End the handoff, so that the assistant answers again. An `agent` may not end a colleague's."""

        def change(transition: Transition) -> None:
            if agent:
                transition.admit(agent)
            transition.hand_back(by_customer=by_customer)

        return await self._change(owner, conversation, change)

    async def write(
        self, owner: str, conversation: str, agent: str, messages: Sequence[NewMessage]
    ) -> Appended:
        """Store an agent's messages, taking the conversation if it waits. Raises if a colleague has it."""
        prepared = await self._log.prepare(messages)
        ahead = await self._log.read_ahead(prepared)

        def store(session: Session) -> tuple[Transition, Appended]:
            transition = self._begin(session, owner, conversation)
            transition.admit(agent)
            if prepared:
                transition.take(agent)
            appended = self._log.append(session, transition.owner, conversation, prepared, ahead)
            transition.stored += appended.stored
            return transition, appended

        transition, appended = await self._database.write(store)
        await self._announce(transition)
        return appended

    async def mark_read(self, owner: str, conversation: str, agent: str | None, seq: int) -> None:
        """Record that the conversation's agent has read up to `seq`. A colleague's reading is ignored."""

        def change(transition: Transition) -> None:
            if (handoff := transition.handoff) and agent in (None, handoff.agent):
                handoff.read_seq = max(handoff.read_seq, min(seq, transition.conversation.last_seq))

        await self._change(owner, conversation, change)

    async def share(self, owner: str, conversation: str, document: str) -> None:
        """Let agents read a file that has just been attached, if its conversation is handed off."""

        def change(transition: Transition) -> None:
            if digest := latest_digest(transition.session, transition.conversation, document):
                transition.share(document, digest)
            else:
                transition.note_unreadable()

        if (await self.state(owner, conversation))["state"] != "bot":
            await self._change(owner, conversation, change)

    async def note_failed_upload(self, owner: str, document: str) -> None:
        """If this upload was meant for the desk, tell both sides that it will not arrive."""
        if conversation := await self._database.read(handoff_of_failed_upload, owner, document):
            with suppress(NotFound):
                await self._change(owner, conversation, Transition.note_unreadable)

    async def note_undelivered(self, owner: str, conversation: str, id: str, cause: str) -> None:
        """If this is an agent's message, tell the desk that it will never reach the customer."""

        def change(transition: Transition) -> None:
            message = find_message(transition.session, transition.conversation, id)
            if message and message.role == "agent" and message.status != "failed":
                transition.note_undelivered(message, cause)

        await self._change(owner, conversation, change)

    async def lapse_unanswered(self) -> None:
        """Return to the waiting list each conversation that its agent has left unanswered too long."""
        cutoff = now() - self._lapse_after

        def change(transition: Transition) -> None:
            # The agent may have answered since, or another node may have been quicker.
            if unanswered(transition.session, cutoff, transition.conversation.pk):
                transition.lapse()

        for owner, conversation in await self._database.read(unanswered, cutoff):
            with suppress(NotFound):
                await self._change(owner, conversation, change)

    def _begin(self, session: Session, owner: str, conversation: str) -> Transition:
        if (row := lock_owner_if_any(session, owner)) is None:
            raise NotFound(f"There is no conversation {conversation!r}.")
        return Transition(session, row, require_conversation(session, owner, conversation), self._budget)

    async def _change(self, owner: str, conversation: str, change: Callable[[Transition], None]) -> Json:
        """Make a change in one transaction, announce it, and return the state afterwards."""

        def store(session: Session) -> Transition:
            change(transition := self._begin(session, owner, conversation))
            return transition

        return await self._announce(await self._database.write(store))

    async def _announce(self, done: Transition) -> Json:
        """Tell followers of a committed change, start the work that it left, and return the state."""
        owner, conversation = address = (done.owner.name, done.conversation.id)
        state = describe(done.handoff)
        if done.stopped:
            self._hub.signal(Cancel(address, done.stopped))
        if done.cause:
            self._hub.publish(
                address, HandoffChanged(conversation, state["state"], state["agent"], done.cause)
            )
        if done.superseded:
            self._hub.publish(address, BranchChanged(conversation, done.superseded, []))
        for message in done.stored:
            self._hub.publish(address, Posted(conversation, message_json(message)))
        if done.stored:
            self._on_stored(owner, done.conversation)
        if self._webhook and done.handoff and not done.handoff.announced:
            self._upkeep.trigger(self._webhook.job_kind, Job(owner, done.conversation.pk))
        if done.has_reopened:
            with suppress(StorageError):  # The question is pending on disk, so a sweep will find it.
                await self._start_replies()
        return state
