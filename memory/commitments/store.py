"""Storing commitments, and reading those that are still open."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, func
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from memory.commitments.tables import CommitmentRow
from memory.llm.tokens import clip
from memory.store.tables import IS_LIVE, Conversation, Message
from memory.text import Span

_NEWEST = 12
"""How many a model may be shown. An older one that nobody ever settled is left to recall."""
_MOST_TOKENS = 70
_SETTLING = aliased(Message)
_OPEN = (
    select(CommitmentRow, Message, Conversation.id)
    .join(Message, col(Message.pk) == CommitmentRow.message_pk)
    .join(Conversation, col(Conversation.pk) == Message.conversation_pk)
    .outerjoin(_SETTLING, col(_SETTLING.pk) == CommitmentRow.settled_by_pk)
    .where(CommitmentRow.owner_pk == bindparam("owner_pk"), Message.created_at <= bindparam("until"))
    .where(IS_LIVE, func.coalesce(_SETTLING.superseded, True))
    .order_by(col(Message.created_at).desc(), col(Message.pk).desc(), col(CommitmentRow.start))
    .limit(bindparam("limit"))
)


@dataclass(frozen=True, slots=True)
class Commitment:
    """An open promise or question, with the message that holds it."""

    pk: int
    conversation: str
    message: Message
    start: int
    end: int

    @property
    def is_promise(self) -> bool:
        return self.message.role != "user"

    @property
    def words(self) -> str:
        """Its words on one line, without any that have been hidden since."""
        return clip(" ".join(self.message.remembered_text[self.start : self.end].split()), _MOST_TOKENS)

    def precedes(self, message: Message) -> bool:
        """Return whether it was made before `message`. An import can give many messages one time."""
        return (self.message.created_at, self.message.pk) < (message.created_at, message.pk)


@dataclass(frozen=True, slots=True)
class CommitmentChanges:
    """What some messages add to the commitments, and which of those they settle."""

    made: Sequence[tuple[Message, Span]] = ()
    settled: Sequence[tuple[int, Message]] = ()
    """The key of each commitment, with the message that settles it."""

    def __add__(self, later: "CommitmentChanges") -> "CommitmentChanges":
        return CommitmentChanges([*self.made, *later.made], [*self.settled, *later.settled])


def open_commitments(
    session: Session, owner_pk: int, until: datetime, limit: int = _NEWEST
) -> list[Commitment]:
    """Return the owner's open commitments that were made by `until`, newest first."""
    rows = session.exec(_OPEN, params={"owner_pk": owner_pk, "until": until, "limit": limit})
    found = (Commitment(row.pk, conversation, said, row.start, row.end) for row, said, conversation in rows)
    return [each for each in found if any(map(str.isalnum, each.words))]


def store_commitments(session: Session, owner_pk: int, changes: CommitmentChanges) -> None:
    """Store new commitments and settle old ones. A message that is read again adds nothing twice."""
    for message, (start, end) in changes.made:
        overlapping = select(CommitmentRow.pk).where(
            CommitmentRow.message_pk == message.pk, CommitmentRow.start < end, CommitmentRow.end > start
        )
        if not session.exec(overlapping).first():
            session.add(CommitmentRow(owner_pk=owner_pk, message_pk=message.pk, start=start, end=end))
    for pk, message in changes.settled:
        if row := session.get(CommitmentRow, pk):
            row.settled_by_pk = message.pk
