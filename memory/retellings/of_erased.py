"""Hiding the replies that retell a deleted message or document.

The words of users stay: only what was written from the deleted text counts as derived from it.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby

from sqlalchemy import case, func
from sqlmodel import Session, col, delete, insert, select

from memory.key_info.labels import NAME, kind_of
from memory.key_info.tables import Statement
from memory.packing import batches
from memory.retellings.fact_matcher import FactMatcher
from memory.retellings.quotes import Quotable
from memory.retellings.scan import Address, Scan, question_before, recalled_by
from memory.retellings.tables import ErasedText
from memory.retellings.words import Word, has_digit, readable_text, weighed_words
from memory.search.sentences import sentences
from memory.search.terms import fold
from memory.store.database import Database
from memory.store.owners import lock_owner_if_any
from memory.store.tables import WHOLE, Conversation, Message, Owner

_REACH = 40
"""For how many messages of its conversation a text is taken to have stayed in the prompt."""
_CHARS_A_SCAN = 20_000_000
_ROWS_A_SCAN = 20_000
_MOST_FACTS = 200
_STEM_CHARS = 6
_RARE = 0.9
_LEAST_WEIGHT, _LEAST_SHARE = 0.25, 0.5


def note_erased_messages(session: Session, pks: Sequence[int]) -> None:
    """Before messages are deleted, keep what `hide_retellings` needs of them."""
    kind = case((col(Message.role) == "user", "message"), else_="reply")
    messages = (
        select(Message.owner_pk, kind, Message.text, Message.pk)
        .add_columns(col(Conversation.id), col(Message.id), col(Message.turn))
        .join(Conversation)
        .where(col(Message.pk).in_(pks), Message.role != "system")
    )
    columns = ["owner_pk", "kind", "text", "message_pk", "conversation", "message_id", "turn"]
    session.exec(insert(ErasedText).from_select(columns, messages))
    # Key info was in every prompt, and no reply cites it.
    captured = select(Statement).where(col(Statement.message_pk).in_(pks), Statement.origin == "captured")
    session.add_all(
        ErasedText(owner_pk=said.owner_pk, kind="fact", text=said.value, message_pk=said.message_pk)
        for said in session.exec(captured).all()
        if kind_of(said.key) != NAME
    )


def owners_with_erased_text(session: Session) -> Sequence[int]:
    return session.exec(select(ErasedText.owner_pk).distinct()).all()


async def hide_retellings(database: Database, owner_pk: int) -> None:
    """Hide the replies that retell the owner's `ErasedText`, and delete that."""
    while found := await database.read(_next_erased, owner_pk):
        owner, erased, kept_values = found
        scan = await asyncio.to_thread(_ErasureScan, erased, kept_values)
        await scan.run(database)
        await database.write(_finish, owner, scan, erased[-1].pk)


def _next_erased(session: Session, owner_pk: int) -> tuple[str, Sequence[ErasedText], Sequence[str]] | None:
    """The owner's name, as much erased text as one scan may hold, and the values that key info still has."""
    its = col(ErasedText.owner_pk) == owner_pk
    lengths = select(ErasedText.pk, func.length(ErasedText.text)).where(its).order_by(col(ErasedText.pk))
    sizes = session.exec(lengths.limit(_ROWS_A_SCAN)).all()
    if not (batch := next(batches(sizes, lambda size: size[1], _CHARS_A_SCAN), None)):
        return None
    erased = select(ErasedText).where(its, ErasedText.pk <= batch[-1][0]).order_by(col(ErasedText.pk))
    values = select(Statement.value).where(Statement.owner_pk == owner_pk).distinct()
    return session.get_one(Owner, owner_pk).name, session.exec(erased).all(), session.exec(values).all()


def _finish(session: Session, name: str, scan: Scan, through: int) -> None:
    if owner := lock_owner_if_any(session, name):
        scan.finish(session, owner)
        done = (col(ErasedText.owner_pk) == owner.pk, col(ErasedText.pk) <= through)
        session.exec(delete(ErasedText).where(*done))


class _ErasureScan(Scan):
    """Any reply is hidden for a quotation. One that had the text in its prompt is hidden for much less."""

    def __init__(self, erased: Sequence[ErasedText], kept_values: Sequence[str]) -> None:
        super().__init__(erased[0].owner_pk, after=min(each.message_pk for each in erased))
        self._kept_values = "\n".join(kept_values)
        # Replies share their stock phrases, so only documents and users are taken to be quoted.
        self._quotable = Quotable(each.text for each in erased if each.kind in ("document", "message"))
        values = list({each.text: None for each in erased if each.kind == "fact"})[-_MOST_FACTS:]
        facts = (FactMatcher("", value) for value in values if value not in kept_values)
        self._facts = [fact for fact in facts if not any(map(fact.is_restated_by, kept_values))]
        for fact in self._facts:
            fact.discount(kept_values, ())
        self._texts: dict[Address, str] = {}
        """Deleted messages, and of the replies that retold them, the words that they took."""
        self._by_turn: defaultdict[tuple[str, int], list[Address]] = defaultdict(list)
        self._stems = cache(lambda address: _stems(self._texts[address]))
        for each in erased:
            if each.conversation and each.message_id and each.turn:
                self._remember((each.conversation, each.message_id), each.turn, each.text)

    def spans_to_hide(self, session: Session, conversation: str, message: Message) -> list[list[int]]:
        if message.role in ("user", "system") or message.is_hidden:
            return []
        text = readable_text(message)
        other_sources = cache(lambda: _other_sources(session, message))
        taken = self._taken_words(text, self._seen_by(conversation, message), other_sources)
        if not taken and self._copies(text, other_sources):
            taken = text
        if not taken:
            return []
        self._remember((conversation, message.id), message.turn, taken)
        return [WHOLE]

    def _remember(self, address: Address, turn: int, text: str) -> None:
        self._texts[address] = text
        self._by_turn[address[0], turn].append(address)

    def _seen_by(self, conversation: str, reply: Message) -> list[Address]:
        """The erased and hidden messages that were in a reply's prompt."""
        turns = range(reply.turn - _REACH, reply.turn + 1)
        recent = (address for turn in turns for address in self._by_turn.get((conversation, turn), ()))
        return [*recent, *(address for address in recalled_by(reply) if address in self._texts)]

    def _taken_words(self, text: str, seen: Sequence[Address], other_sources: Callable[[], list[str]]) -> str:
        """The words that a reply took from messages that it saw, if they are enough to retell those."""
        if not seen:
            return ""
        erased = set().union(*map(self._stems, seen))
        explained = _stems("\n".join([*other_sources(), self._kept_values]))
        taken, is_retold = [], False
        for start, end in sentences(text):
            new = [word for word in weighed_words(text[start:end]) if _stem(word) not in explained]
            runs = [
                list(run) for is_shared, run in groupby(new, lambda word: _stem(word) in erased) if is_shared
            ]
            is_retold |= _is_enough(runs, new)
            taken += [word.text for run in runs for word in run]
        return " ".join(taken) if is_retold else ""

    def _copies(self, text: str, other_sources: Callable[[], list[str]]) -> bool:
        def explained() -> Iterator[str]:
            yield from (*other_sources(), self._kept_values)

        folded = fold(text) if self._facts else ""
        return self._quotable.is_quoted_in(text, explained()) or any(
            fact.is_retold_in(text[start:end]) and not any(map(fact.is_retold_in, other_sources()))
            for fact in self._facts
            if fact.words_in(folded) or (fact.exact and fact.exact.search(text))
            for start, end in sentences(text)
        )


def _other_sources(session: Session, reply: Message) -> list[str]:
    """What else a reply could have its words from: its question, and documents that are still there."""
    quotes = (str(source.get("quote", "")) for source in (reply.details or {}).get("sources", ()))
    return [question_before(session, reply), *quotes]


def _is_enough(runs: Sequence[Sequence[Word]], sentence: Sequence[Word]) -> bool:
    """Whether the runs of words that a sentence shares hold a rare word or phrase, or are most of it."""
    weights = [sum(word.weight for word in run) for run in runs]
    most = max(_LEAST_WEIGHT, _LEAST_SHARE * sum(word.weight for word in sentence))
    return max(weights, default=0) >= _RARE or sum(weights) >= most


def _stems(text: str) -> set[str]:
    return set(map(_stem, weighed_words(text)))


def _stem(word: Word) -> str:
    return word.text if has_digit(word.text) else word.text[:_STEM_CHARS].removesuffix("s")
