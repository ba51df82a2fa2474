"""The table of conversations that are handed off."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import JSON, String
from sqlmodel import Field, Session, SQLModel, col, select, update

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.llm.model import Json
from memory.store.tables import Conversation, Owner, belongs_to, now

_JSON_OR_NULL: Any = JSON(none_as_null=True)


class Handoff(SQLModel, table=True):
    """A conversation has this row from the request for a person until it is handed back."""

    conversation_pk: int = belongs_to("conversation", primary_key=True, index=False)
    state: Literal["waiting", "agent"] = Field(sa_type=String)
    agent: str | None = None
    reason: str = ""
    since: datetime = Field(default_factory=now)
    announced: bool = False
    """Whether the operator's webhook has been told that it waits."""
    name: str | None = None
    """The customer's name, from the request or else from their last message before it."""
    taken_at: datetime | None = None
    """When an agent last took it. It stays after a lapse."""
    taken_seq: int = 0
    """The conversation's last `seq` just before that."""
    read_seq: int = 0
    """How far its agent has read."""
    files: dict[str, list[str]] | None = Field(default=None, sa_type=_JSON_OR_NULL)
    """The digests of the files that were attached during the handoff, newest last, by their document's id."""

    @property
    def has_lapsed(self) -> bool:
        """Whether it waits again because an agent left the customer unanswered."""
        return self.state == "waiting" and self.taken_at is not None


WITH_ADDRESS = select(Handoff, Owner, Conversation.id).select_from(Handoff).join(Conversation).join(Owner)


def describe(handoff: Handoff | None) -> Json:
    """Return who is answering a conversation, with the handoff's reason and time if there is one."""
    if handoff is None:
        return {"state": "bot", "agent": None, "reason": "", "since": None}
    return {name: getattr(handoff, name) for name in ("state", "agent", "reason", "since")}


@erasure_rule(Handoff)
def _clear_reasons(session: Session, erasure: Erasure) -> None:
    """Clear the owner's reasons for handoffs, since any of them may retell what was erased."""
    # Masking concerns a secret, which no reason holds, or follows an erasure that has cleared them already.
    if not erasure.masked_messages:
        conversations = select(Conversation.pk).where(Conversation.owner_pk == erasure.owner.pk)
        given = (col(Handoff.conversation_pk).in_(conversations), col(Handoff.reason) != "")
        session.exec(update(Handoff).where(*given).values(reason=""))
