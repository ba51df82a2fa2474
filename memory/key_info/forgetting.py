"""Forgetting a fact: its history goes, and every mention of its values is hidden.

Hidden text is what upkeep and search read from then on, so nothing can bring the fact back.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlmodel import Session, col, select, tuple_

from memory.hiding import hide_spans
from memory.key_info.finding import fold, is_chinese, is_distinctive, mentions_of
from memory.key_info.labels import FILLER_WORDS
from memory.key_info.ledger import Fact, Ledger, Said, read_statements, require_fact, require_owners_fact
from memory.key_info.tables import Statement
from memory.key_info.writing import add_statements, delete_facts
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import Message, mask
from memory.text import Span

_PAGE = 200
_REPLY_REACH = 8
_NATIONAL_DIGITS = 9
_NOTHING = re.compile("(?!)")


@dataclass(slots=True)
class _Search:
    """A search through an owner's messages that can be taken up again where it stopped."""

    pattern: re.Pattern[str]
    through: int = 0
    unfinished: list[int] = field(default_factory=list)
    """Tool calls whose result had not arrived."""
    spans: dict[int, list[Span]] = field(default_factory=dict)

    def advance(self, session: Session, owner_pk: int) -> bool:
        """Read one more page. False at the end."""
        later = select(Message).where(Message.owner_pk == owner_pk, Message.pk > self.through)
        page = session.exec(later.order_by(col(Message.pk)).limit(_PAGE)).all()
        for message in page:
            self.look_in(message, self.pattern)
            self.through = message.pk
            if message.status == "pending" and message.role == "tool":
                self.unfinished.append(message.pk)
        return len(page) == _PAGE

    def look_in(self, message: Message, pattern: re.Pattern[str]) -> None:
        spans = [match.span() for match in pattern.finditer(message.visible_text)]
        # A tool call with anything hidden is shown without its arguments.
        if not spans and message.details and pattern.search(str(message.details.get("arguments", ""))):
            spans = [(0, 0)]
        if spans:
            self.spans.setdefault(message.pk, []).extend(spans)


async def forget(database: Database, owner: str, fact_id: str) -> int:
    """Returns the owner's key, for `Eraser.settle`. Raises `NotFound` for an unknown fact."""

    def begin(session: Session) -> tuple[int, _Search]:
        owner_pk = require_owners_fact(session, owner, fact_id).current.owner_pk
        return owner_pk, _Search(_anywhere(_doomed(session, owner_pk, fact_id)))

    # The long search runs before the lock is taken, so that other writers do not wait for it.
    owner_pk, search = await database.read(begin)
    while await database.read(search.advance, owner_pk):
        pass
    return await database.write(_finish, owner, fact_id, search)


def _finish(session: Session, owner: str, fact_id: str, search: _Search) -> int:
    row = lock_owner(session, owner)
    doomed = _doomed(session, row.pk, fact_id)
    if (pattern := _anywhere(doomed)) != search.pattern:
        search = _Search(pattern)
    while search.advance(session, row.pk):
        pass
    for message in session.exec(select(Message).where(col(Message.pk).in_(search.unfinished))):
        search.look_in(message, pattern)
    for said in doomed:
        if said.message_pk:
            search.spans.setdefault(said.message_pk, []).append((said.start, said.end))
            echo = _echo_of(said.value)
            for reply in _replies(session, session.get_one(Message, said.message_pk)):
                search.look_in(reply, echo)

    delete_facts(session, row.pk, {said.fact_id for said in doomed})
    for fact in Ledger().adding(read_statements(session, row.pk)).facts.values():
        if any(pattern.search(said.key) or pattern.search(said.value) for said in fact.statements):
            _mask_fact(session, fact, pattern)
    remaining = session.exec(select(Message.pk).where(Message.owner_pk == row.pk))
    hide_spans(session, row, {pk: search.spans[pk] for pk in remaining.all() if pk in search.spans})
    row.erasures += 1
    return row.pk


def _doomed(session: Session, owner_pk: int, fact_id: str) -> list[Said]:
    """A fact's statements, and those of the facts inside them, such as an order number in a note."""
    own = require_fact(session, owner_pk, fact_id).statements
    sources = [said for said in own if said.message_pk]
    neighbours = read_statements(
        session, owner_pk, col(Statement.message_pk).in_({s.message_pk for s in sources})
    )
    inside = {
        other.fact_id
        for other in neighbours
        for said in sources
        if other.message_pk == said.message_pk and said.start <= other.start and other.end <= said.end
    }
    return list(read_statements(session, owner_pk, col(Statement.fact_id).in_(inside | {fact_id})))


def _anywhere(doomed: Sequence[Said]) -> re.Pattern[str]:
    """Matches the values that mean the same in any message. A "2" is hidden only where it was said."""
    values = sorted({said.value for said in doomed if is_distinctive(said.value)}, key=lambda v: (-len(v), v))
    # A phone number is repeated with and without its country code.
    endings = [
        r"[\W_]{0,3}".join(fold(value)[-_NATIONAL_DIGITS:]) + r"(?!\d)"
        for value in values
        if fold(value).isdigit() and len(fold(value)) > _NATIONAL_DIGITS
    ]
    return _any_of([*(mentions_of(value).pattern for value in values), *endings])


def _echo_of(value: str) -> re.Pattern[str]:
    """A reply retells a value in its own words: "I hate olives" comes back as "no olives for you"."""
    words = [word for word in re.findall(r"\w+", value) if word.lower() not in FILLER_WORDS and len(word) > 2]
    pairs = [word[at : at + 2] for word in words if is_chinese(word) for at in range(len(word) - 1)]
    runs = [f"(?:{'|'.join(map(re.escape, pairs))})+"] if pairs else []
    return _any_of([*(mentions_of(each).pattern for each in (value, *words)), *runs])


def _any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE) if patterns else _NOTHING


def _replies(session: Session, source: Message) -> Iterator[Message]:
    """The rest of a message's turn or, in imported history, what follows until a user speaks again."""
    place = tuple_(col(Message.turn), col(Message.seq))
    later = select(Message).where(
        Message.conversation_pk == source.conversation_pk, place > (source.turn, source.seq)
    )
    for message in session.exec(
        later.order_by(col(Message.turn), col(Message.seq)).limit(_REPLY_REACH)
    ).all():
        if message.role == "user":
            return
        yield message


def _mask_fact(session: Session, fact: Fact, pattern: re.Pattern[str]) -> None:
    """Keep the rest of a fact that mentions a forgotten value, if there is a rest."""

    def masked(text: str) -> str:
        return mask(text, [list(match.span()) for match in pattern.finditer(text)])

    delete_facts(session, fact.current.owner_pk, {fact.current.fact_id})
    if fold(masked(fact.current.value)):
        rows = [
            said.as_row() | {"key": masked(said.key), "value": masked(said.value)} for said in fact.statements
        ]
        add_statements(session, rows)
