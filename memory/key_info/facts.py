"""An owner's statements, grouped into facts. Everything here is immutable, so threads can share it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, case, func, select
from sqlmodel import Session, col

from memory.errors import NotFound
from memory.key_info.excerpts import MARGIN_CHARS, excerpt, without_codes
from memory.key_info.labels import is_contact, says_no_purpose
from memory.key_info.tables import Origin, StatementRow
from memory.key_info.values import comparable, keywords
from memory.language.time_zones import utc_offset
from memory.llm.tokens import count_tokens
from memory.store.owners import find_owner
from memory.store.tables import Conversation, Message, Owner, local_time

USER = "user"
"""The subject of what is said in a message that has no `name`."""

_MAX_EARLIER_VERSIONS = 4
_EXCERPT_START = case((col(StatementRow.start) > MARGIN_CHARS, StatementRow.start - MARGIN_CHARS), else_=0)
_AROUND = func.substr(Message.text, _EXCERPT_START + 1, StatementRow.end + MARGIN_CHARS - _EXCERPT_START)
_WITH_SOURCE = (
    select(
        *StatementRow.__table__.columns,  # type: ignore[attr-defined]
        col(Message.id).label("message_id"),
        col(Message.turn),
        col(Message.superseded),
        col(Message.secrets),
        col(Conversation.id).label("conversation"),
        col(Message.utc_offset),
        col(Message.hidden),
        col(Owner.time_zone),
        case((col(StatementRow.is_unread), _AROUND)).label("around"),
    )
    .join(Owner, col(Owner.pk) == StatementRow.owner_pk)
    .outerjoin(Message, col(Message.pk) == StatementRow.message_pk)
    .outerjoin(Conversation, col(Conversation.pk) == StatementRow.conversation_pk)
    .order_by(col(StatementRow.pk))
)


@dataclass(frozen=True)
class Statement:
    """A `StatementRow`, with the ids and the state of the message that it came from."""

    pk: int
    owner_pk: int
    fact_id: str
    subject: str
    key: str
    value: str
    folded: str
    said_at: datetime
    origin: Origin
    pinned: bool | None
    conversation_pk: int | None
    message_pk: int | None
    document_id: str | None
    start: int
    end: int
    about: str | None
    is_unread: bool
    withdraws: bool
    merged_into: str | None
    message_id: str | None
    turn: int | None
    superseded: bool | None
    """Whether its message is superseded. Until that is undone, it is neither current nor history."""
    secrets: Sequence[Sequence[int]] | None = field(compare=False)
    """The spans of the secrets in its message."""
    conversation: str | None
    utc_offset: int | None
    excerpt: tuple[str, str] | None = field(compare=False)
    """The words before and after an unread value."""

    @cached_property
    def order(self) -> tuple[datetime, int, int, int]:
        """The key that sorts statements by when they were said, not by when they were extracted.

        An import can give many messages one time, so their order breaks ties.
        """
        return self.said_at, self.message_pk or 0, self.start, self.pk

    @cached_property
    def words(self) -> str:
        """The value, among the words around it if it is unread."""
        before, after = map(without_codes, self.excerpt or ("", ""))
        return " ".join(f"{before}{self.value}{after}".split())

    @cached_property
    def line(self) -> str:
        """The statement as a prompt shows it."""
        speaker = "" if self.subject == USER else f"{self.subject} - "
        source = {"edited": "set by the user, overrides earlier mentions, ", "document": "from a document, "}
        remark = f"{source.get(self.origin, '')}{local_time(self.said_at, self.utc_offset):%Y-%m-%d}"
        if self.is_unread and is_contact(self.key):
            # "phone: ..." would say that it is the speaker's.
            return " ".join(f'{speaker}{self.key} mentioned in "{self.words}" ({remark})'.split())
        if comparable(self.words) != comparable(self.value):
            remark += f', in "{self.words}"'
        return " ".join(f"{speaker}{self.key}: {self.value} ({remark})".split())

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.line) + 1

    @cached_property
    def keywords(self) -> frozenset[str]:
        speaker = "" if self.subject == USER else self.subject
        return keywords(f"{speaker} {self.key} {self.value}")

    def as_row(self) -> dict[str, Any]:
        """Return the columns for inserting a copy of the statement."""
        return {name: getattr(self, name) for name in StatementRow.model_fields if name != "pk"}

    def agrees_with(self, other: "Statement") -> bool:
        """Return whether two statements give the same value.

        A repeat in other spelling changes nothing, but an edit is meant to the letter.
        """
        if self.withdraws or other.withdraws:
            return False
        if "edited" in (self.origin, other.origin):
            return self.line == other.line
        return comparable(self.value) == comparable(other.value)


@dataclass(frozen=True, slots=True)
class Fact:
    """The statements that replace one another, and the one of them that is current."""

    statements: tuple[Statement, ...]
    """In the order that they were stored."""
    current: Statement
    pinned: bool

    @classmethod
    def of(cls, statements: Iterable[Statement]) -> "Fact":
        """Build a fact from its statements, given in the order that they were stored."""
        stored = tuple(statements)
        live = _live(stored)
        pins = [statement.pinned for statement in live if statement.pinned is not None]
        return cls(stored, max(_counted(live), key=lambda each: each.order), bool(pins and pins[-1]))

    @property
    def id(self) -> str:
        return self.current.fact_id

    @property
    def is_withdrawn(self) -> bool:
        """Whether a message has ended it. `current` is then that withdrawal."""
        return self.current.withdraws

    @property
    def last_value(self) -> Statement | None:
        """The current statement or, for a withdrawn fact, the one before. Its message may be gone."""
        return next(iter(self.history), None)

    @property
    def is_withheld(self) -> bool:
        """Whether only its owner may see it: it is a code of unknown purpose, or was found to be a secret."""
        statement = self.current
        is_unexplained = not self.pinned and statement.origin == "captured" and says_no_purpose(statement.key)
        return is_unexplained or any(
            start < statement.end and statement.start < end for start, end in statement.secrets or ()
        )

    @property
    def history(self) -> list[Statement]:
        """Each value that the fact has had, newest first. A run of repeats counts once."""
        values = [statement for statement in _live(self.statements) if not statement.withdraws]
        read = {statement.folded for statement in values if not statement.is_unread}
        counted = [each for each in values if not (each.is_unread and each.folded in read)]
        newest_first = sorted(counted, key=lambda each: (each is self.current, each.order), reverse=True)
        return [next(run) for _, run in groupby(newest_first, key=lambda each: (each.key, each.value))]

    def withdrawal_of(self, statement: Statement) -> Statement | None:
        """Return the withdrawal that ended one of its values, or None if that holds or was replaced."""
        if self.is_withdrawn and statement is self.last_value:
            return self.current
        later = (each for each in _counted(_live(self.statements)) if each.order > statement.order)
        following = min(later, key=lambda each: each.order, default=None)
        return following if following and following.withdraws else None


@dataclass(frozen=True)
class FactSet:
    """All of an owner's facts, by id."""

    facts: Mapping[str, Fact] = field(default_factory=dict)
    size: int = 0
    """The number of statements."""
    newest_pk: int = 0
    last_turns: Mapping[int | None, int] = field(default_factory=dict)
    """By conversation, the last turn that stated anything."""
    _earlier_versions: dict[int, "FactSet"] = field(default_factory=dict)

    def adding(self, statements: Iterable[Statement]) -> "FactSet":
        """Return a new set that also holds these statements."""
        added: dict[str, list[Statement]] = {}
        size, newest_pk, last_turns = self.size, self.newest_pk, dict(self.last_turns)
        for statement in statements:
            added.setdefault(statement.fact_id, []).append(statement)
            size, newest_pk = size + 1, max(newest_pk, statement.pk)
            last_turns[statement.conversation_pk] = max(
                last_turns.get(statement.conversation_pk, 0), statement.turn or 0
            )
        facts = dict(self.facts)
        for id, new in added.items():
            facts[id] = Fact.of((*facts[id].statements, *new) if id in facts else new)
        return FactSet(facts, size, newest_pk, last_turns, dict(self._earlier_versions))

    def only(self, keep: Callable[[Statement], bool]) -> "FactSet":
        """Return a new set of just the statements that `keep` accepts."""
        return FactSet().adding(filter(keep, self.statements()))

    def as_of(self, pk: int) -> "FactSet":
        """Return the set as it was when `pk` was its newest statement."""
        if pk >= self.newest_pk:
            return self
        if (earlier := self._earlier_versions.get(pk)) is None:
            if len(self._earlier_versions) >= _MAX_EARLIER_VERSIONS:
                self._earlier_versions.clear()
            earlier = self._earlier_versions[pk] = self.only(lambda statement: statement.pk <= pk)
        return earlier

    def statements(self) -> Iterator[Statement]:
        return (statement for fact in self.facts.values() for statement in fact.statements)

    @cached_property
    def listed(self) -> list[Fact]:
        """The facts that hold now: pinned ones first, then the newest."""
        live = (fact for fact in self.facts.values() if not (fact.current.superseded or fact.is_withdrawn))
        return sorted(live, key=lambda fact: (fact.pinned, fact.current.order), reverse=True)

    @cached_property
    def withdrawn(self) -> list[Fact]:
        """The facts that a message has ended, the last to end first."""
        ended = (fact for fact in self.facts.values() if fact.is_withdrawn and not fact.current.superseded)
        return sorted((fact for fact in ended if fact.last_value), key=lambda fact: fact.current.order)[::-1]

    @cached_property
    def ranked(self) -> list[Fact]:
        """The listed facts that a prompt or a brief may hold."""
        return [fact for fact in self.listed if not fact.is_withheld]


def _live(statements: tuple[Statement, ...]) -> Sequence[Statement]:
    """Return the statements that are not superseded.

    If every one is, all are returned, so that such a fact can still be forgotten.
    """
    return [statement for statement in statements if not statement.superseded] or statements


def _counted(statements: Sequence[Statement]) -> Sequence[Statement]:
    """Return the statements that settle a fact. Merely mentioning an old value does not bring it back."""
    return [statement for statement in statements if not statement.is_unread] or statements


def read_statements(session: Session, owner_pk: int, *conditions: ColumnElement[bool]) -> Iterator[Statement]:
    """Yield an owner's statements that meet the conditions, in the order that they were stored."""
    rows = session.connection().execute(
        _WITH_SOURCE.where(col(StatementRow.owner_pk) == owner_pk, *conditions)
    )
    return (_statement(**row) for row in rows.mappings())


def _statement(
    around: str | None, hidden: list[list[int]] | None, time_zone: str | None, **columns: Any
) -> Statement:
    """Build a statement from its row. The words around a value are never stored, so erasure reaches them."""
    if time_zone and not columns["message_pk"]:
        columns["utc_offset"] = utc_offset(time_zone, columns["said_at"])
    masked = [*(hidden or ()), *(columns["secrets"] or ())]
    words = excerpt(around, columns["start"], columns["end"], masked) if around else None
    return Statement(**columns, excerpt=words)


def require_fact(session: Session, owner_pk: int, fact_id: str) -> Fact:
    """Return an owner's fact, or raise `NotFound`."""
    if statements := list(read_statements(session, owner_pk, col(StatementRow.fact_id) == fact_id)):
        return Fact.of(statements)
    raise NotFound(f"There is no fact {fact_id!r}.")


def require_owners_fact(session: Session, owner: str, fact_id: str) -> Fact:
    """Return a fact as `require_fact` does, given the owner's name."""
    row = find_owner(session, owner)
    return require_fact(session, row.pk if row else 0, fact_id)
