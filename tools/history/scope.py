"""The part of an owner's history that a tool looks at."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, and_, func, or_
from sqlmodel import Session, col, select

from memory.derived.summaries import IN_USE
from memory.errors import InvalidInput
from memory.language.dates import periods_in
from memory.language.terms import fold
from memory.search.index.messages import SEARCHABLE
from memory.search.passages import RecalledPassage
from memory.search.recall import Recall
from memory.store.tables import IS_LIVE, Conversation, Message, Owner, Summary
from tools.history.lines import LABEL_TOKENS

IS_WRITTEN_ROOT = col(Summary.parent_pk).is_(None) & IN_USE & (col(Summary.text) != "")
_COVERING_ROOT = select(Summary.pk).where(
    Summary.conversation_pk == Message.conversation_pk,
    col(Message.turn).between(Summary.first_turn, Summary.last_turn),
    IS_WRITTEN_ROOT,
)
_MAX_PERIOD_CHARS = 100

Periods = Sequence[tuple[float, float]]


@dataclass(frozen=True, slots=True)
class HistorySize:
    messages: int
    text_tokens: int

    @property
    def tokens(self) -> int:
        """About what the messages take with their labels."""
        return self.text_tokens + self.messages * LABEL_TOKENS


@dataclass(frozen=True, slots=True)
class HistoryScope:
    """All of an owner's messages, or those of one conversation, of some periods, or both."""

    owner: Owner
    now: datetime
    """The present on the owner's clock, for the dates in a query."""
    conversation: Conversation | None = None
    periods: Periods = ()
    through: int | None = None
    """The key of the last message that may be read."""
    skips_summarised: bool = False
    """Whether the turns that upkeep has summarised are left out."""

    @property
    def condition(self) -> ColumnElement[bool]:
        """The condition for its messages. A question that is waiting for its reply is not history yet."""
        sent_at = col(Message.created_at)
        conditions = [
            col(Message.owner_pk) == self.owner.pk,
            IS_LIVE & SEARCHABLE & col(Message.status).not_in(("queued", "pending")),
        ]
        if self.conversation:
            conditions.append(col(Message.conversation_pk) == self.conversation.pk)
        if self.periods:
            moments = [[datetime.fromtimestamp(edge, UTC) for edge in period] for period in self.periods]
            conditions.append(or_(*((sent_at >= start) & (sent_at < end) for start, end in moments)))
        if self.through:
            conditions.append(col(Message.pk) <= self.through)
        if self.skips_summarised:
            conditions.append(~_COVERING_ROOT.exists())
        return and_(*conditions)

    @property
    def widened(self) -> "HistoryScope":
        """All of the same owner's messages."""
        return HistoryScope(self.owner, self.now)

    def measure(self, session: Session) -> HistorySize:
        """Return its size, without reading any text."""
        totals = select(func.count(), func.coalesce(func.sum(Message.tokens), 0)).where(self.condition)
        return HistorySize(*map(int, session.exec(totals).one()))

    async def search(
        self, recall: Recall, query: str, max_tokens: int, *, only_relevant: bool = False
    ) -> list[RecalledPassage]:
        """Return the passages of its messages that best match `query`, best first, with their repeats."""
        conversation = self.conversation.id if self.conversation else None
        return await recall.search(
            self.owner.name,
            query,
            max_tokens,
            conversation,
            self.periods,
            answered_only=True,
            only_relevant=only_relevant,
            every_copy=True,
            asked_at=self.now,
        )


def read_period(period: str, now: datetime) -> Periods:
    """Return the periods that a tool's `period` names, on the clock of `now`. A blank one names none."""
    if not period.strip():
        return ()
    if len(period) <= _MAX_PERIOD_CHARS and (periods := periods_in(fold(period), now)):
        return periods
    raise InvalidInput(
        "period: give a day, a month, a year or a range, such as 2026-05-03, 2026-05 or "
        f"2026-05-01 to 2026-06-15, or leave it out. Today is {now.date()}."
    )
