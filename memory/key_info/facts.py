"""An owner's statements, folded into facts. Everything here is immutable, so threads can share it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlmodel import Session, col

from memory.errors import NotFound
from memory.key_info.labels import says_no_purpose
from memory.key_info.tables import Origin, StatementRow
from memory.key_info.values import comparable, keywords
from memory.llm.tokens import count_tokens
from memory.store.owners import find_owner
from memory.store.tables import Conversation, Message

USER = "user"
"""The subject of what is said in a message that has no `name`."""

_PASTS_KEPT = 4
_WITH_SOURCE = (
    select(
        *StatementRow.__table__.columns,  # type: ignore[attr-defined]
        col(Message.id).label("message_id"),
        col(Message.turn),
        col(Message.superseded),
        col(Message.secrets),
        col(Conversation.id).label("conversation"),
    )
    .outerjoin(Message, col(Message.pk) == StatementRow.message_pk)
    .outerjoin(Conversation, col(Conversation.pk) == StatementRow.conversation_pk)
    .order_by(col(StatementRow.pk))
)


@dataclass(frozen=True)
class Statement:
    """A `StatementRow`, with the names of its source."""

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
    message_id: str | None
    turn: int | None
    superseded: bool | None
    """Whether its message is. It is then neither current nor history, until the message is restored."""
    secrets: Sequence[Sequence[int]] | None = field(compare=False)
    """Where its message holds any."""
    conversation: str | None

    @cached_property
    def order(self) -> tuple[datetime, int, int, int]:
        """When it was said, not when it was extracted. An import can give many messages one time."""
        return self.said_at, self.message_pk or 0, self.start, self.pk

    @cached_property
    def line(self) -> str:
        speaker = "" if self.subject == USER else f"{self.subject} - "
        source = {"edited": "set by the user, overrides earlier mentions, ", "document": "from a document, "}
        line = f"{speaker}{self.key}: {self.value} ({source.get(self.origin, '')}{self.said_at:%Y-%m-%d})"
        return " ".join(line.split())

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.line) + 1

    @cached_property
    def keywords(self) -> frozenset[str]:
        speaker = "" if self.subject == USER else self.subject
        return keywords(f"{speaker} {self.key} {self.value}")

    def as_row(self) -> dict[str, Any]:
        """The columns of a copy."""
        return {name: getattr(self, name) for name in StatementRow.model_fields if name != "pk"}

    def agrees_with(self, other: "Statement") -> bool:
        """A repeat in other spelling changes nothing, but an edit is meant to the letter."""
        if "edited" in (self.origin, other.origin):
            return self.line == other.line
        return comparable(self.value) == comparable(other.value)


@dataclass(frozen=True, slots=True)
class Fact:
    statements: tuple[Statement, ...]
    """In the order that they were stored."""
    current: Statement
    pinned: bool

    @classmethod
    def of(cls, statements: Iterable[Statement]) -> "Fact":
        stored = tuple(statements)
        live = _live(stored)
        pins = [said.pinned for said in live if said.pinned is not None]
        return cls(stored, max(live, key=lambda said: said.order), bool(pins and pins[-1]))

    @property
    def is_withheld(self) -> bool:
        """Whether only its owner may see it: it is a code of unknown purpose, or was found to be a secret."""
        said = self.current
        is_unexplained = not self.pinned and said.origin == "captured" and says_no_purpose(said.key)
        return is_unexplained or any(
            start < said.end and said.start < end for start, end in said.secrets or ()
        )

    @property
    def history(self) -> list[Statement]:
        """Each value that the fact has had, newest first. A run of repeats counts once."""
        newest_first = sorted(_live(self.statements), key=lambda said: said.order, reverse=True)
        return [next(run) for _, run in groupby(newest_first, key=lambda said: (said.key, said.value))]


@dataclass(frozen=True)
class FactSet:
    facts: Mapping[str, Fact] = field(default_factory=dict)
    size: int = 0
    newest_pk: int = 0
    last_turns: Mapping[int | None, int] = field(default_factory=dict)
    """By conversation, the last turn that stated anything."""
    _past: dict[int, "FactSet"] = field(default_factory=dict)

    def adding(self, statements: Iterable[Statement]) -> "FactSet":
        added: dict[str, list[Statement]] = {}
        size, newest_pk, last_turns = self.size, self.newest_pk, dict(self.last_turns)
        for said in statements:
            added.setdefault(said.fact_id, []).append(said)
            size, newest_pk = size + 1, max(newest_pk, said.pk)
            last_turns[said.conversation_pk] = max(last_turns.get(said.conversation_pk, 0), said.turn or 0)
        facts = dict(self.facts)
        for id, new in added.items():
            facts[id] = Fact.of((*facts[id].statements, *new) if id in facts else new)
        return FactSet(facts, size, newest_pk, last_turns, dict(self._past))

    def only(self, keep: Callable[[Statement], bool]) -> "FactSet":
        return FactSet().adding(filter(keep, self.statements()))

    def as_of(self, pk: int) -> "FactSet":
        """The ledger as it was when `pk` was its newest statement."""
        if pk >= self.newest_pk:
            return self
        if (past := self._past.get(pk)) is None:
            if len(self._past) >= _PASTS_KEPT:
                self._past.clear()
            past = self._past[pk] = self.only(lambda said: said.pk <= pk)
        return past

    def statements(self) -> Iterator[Statement]:
        return (said for fact in self.facts.values() for said in fact.statements)

    @cached_property
    def listed(self) -> list[Fact]:
        """The facts that are not superseded: pinned ones first, then the newest."""
        live = (fact for fact in self.facts.values() if not fact.current.superseded)
        return sorted(live, key=lambda fact: (fact.pinned, fact.current.order), reverse=True)

    @cached_property
    def ranked(self) -> list[Fact]:
        """Those of the listed facts that a prompt or a brief may hold."""
        return [fact for fact in self.listed if not fact.is_withheld]


def _live(statements: tuple[Statement, ...]) -> Sequence[Statement]:
    """Those that are not superseded, or all if every one is, so that such a fact can still be forgotten."""
    return [said for said in statements if not said.superseded] or statements


def read_statements(session: Session, owner_pk: int, *chosen: ColumnElement[bool]) -> Iterator[Statement]:
    rows = session.connection().execute(_WITH_SOURCE.where(col(StatementRow.owner_pk) == owner_pk, *chosen))
    return (Statement(**row) for row in rows.mappings())


def require_fact(session: Session, owner_pk: int, fact_id: str) -> Fact:
    if statements := list(read_statements(session, owner_pk, col(StatementRow.fact_id) == fact_id)):
        return Fact.of(statements)
    raise NotFound(f"There is no fact {fact_id!r}.")


def require_owners_fact(session: Session, owner: str, fact_id: str) -> Fact:
    row = find_owner(session, owner)
    return require_fact(session, row.pk if row else 0, fact_id)
