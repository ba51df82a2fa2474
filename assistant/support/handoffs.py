"""Handing a conversation to a person, and back."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

import httpx
import orjson
from sqlalchemy import String
from sqlmodel import Field, Session, SQLModel, col, select, update

from assistant.access.keys import Keys
from assistant.access.visitors import count_for_visitor
from assistant.delivery.events import HandoffChanged
from assistant.delivery.hub import Cancel, Hub
from assistant.upkeep import Upkeep
from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.errors import Conflict, ThreadkeepError
from memory.key_info.capture.secrets import mask_secrets
from memory.llm.model import Json
from memory.messages.log import ensure_conversation, find_conversation, require_conversation
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease
from memory.store.owners import lock_owner
from memory.store.tables import Conversation, Owner, belongs_to, now
from tools.tool import Tool, ToolContext

REASON_CHARS = 1000
_WEBHOOK_SECONDS = 10


class Handoff(SQLModel, table=True):
    """A conversation has this row from the request for a person until it is handed back."""

    conversation_pk: int = belongs_to("conversation", primary_key=True, index=False)
    state: Literal["waiting", "agent"] = Field(sa_type=String)
    agent: str | None = None
    reason: str = ""
    since: datetime = Field(default_factory=now)
    announced: bool = False
    """Whether the operator's webhook has been told."""


@erasure_rule(Handoff)
def _clear_reasons(session: Session, erasure: Erasure) -> None:
    """Clear the owner's reasons for handoffs, since any of them may retell what was erased."""
    # Masking concerns a secret, which no reason holds, or follows an erasure that has cleared them already.
    if not erasure.masked_messages:
        conversations = select(Conversation.pk).where(Conversation.owner_pk == erasure.owner.pk)
        given = (col(Handoff.conversation_pk).in_(conversations), col(Handoff.reason) != "")
        session.exec(update(Handoff).where(*given).values(reason=""))


_WITH_ADDRESS = select(Handoff, Owner, Conversation.id).select_from(Handoff).join(Conversation).join(Owner)


class Handoffs:
    """Moves conversations between the assistant, the waiting list and agents, and calls the webhook."""

    def __init__(
        self,
        database: Database,
        hub: Hub,
        upkeep: Upkeep,
        keys: Keys,
        webhook: str | None,
        redact: Callable[[str], str],
    ) -> None:
        self._database, self._hub, self._upkeep, self._keys = database, hub, upkeep, keys
        self._webhook = webhook
        self._redact = redact
        self._client = httpx.AsyncClient(timeout=_WEBHOOK_SECONDS) if webhook else None
        self._job_kind = JobKind("webhook", self._unannounced, self._announce, concurrency=4)
        if webhook:
            upkeep.add(self._job_kind)

    @property
    def tool(self) -> Tool:
        """The tool with which the model asks for a person."""

        async def ask_for_a_person(context: ToolContext, reason: str) -> str:
            """Put this conversation in the queue for a human agent, when the user asks or you cannot help."""
            if context.owner.startswith("slack:"):
                return "No agent can join a Slack conversation. Tell the user so."
            await self.request(context.owner, context.conversation, reason)
            return "A person has been asked for. Tell the user, and keep helping until they arrive."

        return Tool(ask_for_a_person, repeatable=True)

    async def state(self, owner: str, conversation: str) -> Json:
        """Return who is answering the conversation, with the handoff's reason and time if there is one."""

        def read(session: Session) -> Handoff | None:
            row = find_conversation(session, owner, conversation)
            return session.get(Handoff, row.pk) if row else None

        return _describe(await self._database.read(read))

    async def queue(self) -> list[Json]:
        """Return every owner's handed-off conversations, longest waiting first.

        `revision` changes whenever the owner's text is erased or superseded, which outdates a brief.
        """
        rows = await self._database.read(
            lambda session: session.exec(_WITH_ADDRESS.order_by(col(Handoff.since))).all()
        )
        return [
            {"user": owner.name, "conversation": conversation}
            | _describe(row)
            | {"revision": owner.erasures + owner.branch_changes}
            for row, owner, conversation in rows
        ]

    async def request(self, owner: str, conversation: str, reason: str) -> Json:
        """Put the conversation on the waiting list, unless it has been handed off already.

        The assistant keeps answering until someone takes over.
        """
        reason = mask_secrets(self._redact(reason))[:REASON_CHARS]

        def store(session: Session) -> Handoff:
            row = ensure_conversation(session, lock_owner(session, owner), conversation)
            if not (handoff := session.get(Handoff, row.pk)):
                count_for_visitor(session, owner, "handoffs")
                handoff = Handoff(conversation_pk=row.pk, state="waiting", reason=reason)
            session.add(handoff)
            return handoff

        handoff = await self._database.write(store)
        if self._webhook:
            self._upkeep.trigger(self._job_kind, Job(owner, handoff.conversation_pk))
        return self._publish(owner, conversation, handoff)

    async def take(self, owner: str, conversation: str, agent: str) -> Json:
        """Give the conversation to an agent and silence the assistant.

        Raises `Conflict` if another agent has it.
        """

        def store(session: Session) -> Handoff:
            lock_owner(session, owner)
            row = require_conversation(session, owner, conversation)
            handoff = session.get(Handoff, row.pk) or Handoff(conversation_pk=row.pk, state="waiting")
            if handoff.agent not in (None, agent):
                raise Conflict(f"{handoff.agent} has taken this conversation already.", code="already_taken")
            handoff.state, handoff.agent, handoff.announced, row.silenced = "agent", agent, True, True
            session.add(handoff)
            return handoff

        handoff = await self._database.write(store)
        self._hub.signal(Cancel((owner, conversation)))
        return self._publish(owner, conversation, handoff)

    async def hand_back(self, owner: str, conversation: str) -> Json:
        """End the handoff, so that the assistant answers again."""

        def store(session: Session) -> None:
            lock_owner(session, owner)
            row = require_conversation(session, owner, conversation)
            row.silenced = False
            if handoff := session.get(Handoff, row.pk):
                session.delete(handoff)

        await self._database.write(store)
        return self._publish(owner, conversation, None)

    def _publish(self, owner: str, conversation: str, handoff: Handoff | None) -> Json:
        """Tell the conversation's followers of its handoff state, and return that state."""
        state = _describe(handoff)
        self._hub.publish((owner, conversation), HandoffChanged(conversation, state["state"], state["agent"]))
        return state

    def _unannounced(self, session: Session) -> list[Job]:
        rows = session.exec(_WITH_ADDRESS.where(~col(Handoff.announced)))
        return [Job(owner.name, handoff.conversation_pk) for handoff, owner, _ in rows]

    async def _announce(self, job: Job, lease: Lease) -> None:
        """Post a handoff to the operator's webhook, and mark it as announced. Raises if the post fails."""
        due = _WITH_ADDRESS.where(Handoff.conversation_pk == job.target, ~col(Handoff.announced))
        found = await self._database.read(lambda session: session.exec(due).first())
        if not (found and self._client and self._webhook):
            return
        handoff, owner, conversation = found
        body = orjson.dumps(
            {"event": "handoff", "user": owner.name, "conversation": conversation} | _describe(handoff)
        )
        headers = {
            "Content-Type": "application/json",
            "X-Threadkeep-Signature": self._keys.sign_webhook(body),
        }
        # The messages leave the URL out, as it often is the secret.
        try:
            response = await self._client.post(
                self._webhook, content=body, headers=headers | {"Connection": "close"}
            )
        except httpx.HTTPError as error:
            raise ThreadkeepError(f"The handoff webhook is unreachable ({type(error).__name__}).") from None
        if not response.is_success:
            raise ThreadkeepError(f"The handoff webhook answered {response.status_code}.")

        def mark_announced(session: Session) -> None:
            if row := session.exec(
                due.where(Handoff.since == handoff.since).with_for_update(of=Handoff)
            ).first():
                row[0].announced = True

        await self._database.write(mark_announced)


def _describe(handoff: Handoff | None) -> Json:
    if handoff is None:
        return {"state": "bot", "agent": None, "reason": "", "since": None}
    return handoff.model_dump(include={"state", "agent", "reason", "since"})
