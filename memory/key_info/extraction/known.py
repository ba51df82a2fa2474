"""The facts that a reading may change, and how close a text comes to each in meaning."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from memory.key_info.facts import USER, Fact, Statement
from memory.key_info.values import keywords
from memory.language.sentences import sentences
from memory.store.tables import Message

Vector = NDArray[np.float32]
Embed = Callable[[str], Vector | None]
"""Returns a text's meaning as a vector of length 1, or None if it cannot read the text."""

NEAR = 0.35
"""From this closeness on, a text may be about a fact. It is also what an unknown closeness counts as."""
NAMED = 0.5
"""From this closeness on, a text is about a fact."""

_MOST_FACTS, _MOST_ENCODED = 1000, 200
_TEXT_CHARS = 2000
_SENTENCES_AT_EACH_END = 3


@dataclass(frozen=True)
class KnownFact:
    """A fact's current value, as a model is shown it."""

    id: str
    subject: str
    key: str
    value: str
    said: tuple[datetime, int]
    """When it was said, and the key of that message."""
    about: str | None = None
    words: str | None = None
    """For a value that no model has read, the words that it stands in."""

    @classmethod
    def of(cls, statement: Statement, since: Statement | None = None) -> Self:
        """Describe a statement. `since` is an earlier one that gave the same value."""
        words = statement.words if statement.is_unread else None
        said = (since or statement).order[:2]
        return cls(
            statement.fact_id, statement.subject, statement.key, statement.value, said, statement.about, words
        )

    @property
    def text(self) -> str:
        return " ".join(f"{self.key}: {self.value}".split())

    def is_before(self, message: Message) -> bool:
        """Return whether the speaker of a message had stated this before it."""
        return self.subject == (message.name or USER) and self.said < (message.created_at, message.pk)

    def is_named_by(self, stems: frozenset[str]) -> bool:
        """Return whether the stems hold all of its key, or most of its value."""
        key, value = self._stems
        return bool(key and key <= stems) or 2 * len(value & stems) > len(value)

    @cached_property
    def _stems(self) -> tuple[frozenset[str], frozenset[str]]:
        return keywords(self.key), keywords(self.value)


@dataclass(frozen=True)
class KnownFacts:
    """An owner's current facts, and the means to compare texts with them. Its methods block."""

    facts: Sequence[KnownFact] = ()
    """The pinned ones, then the newest."""
    by_message: Mapping[int, Sequence[KnownFact]] = field(default_factory=dict)
    """What is stored of each of the messages to be read."""
    embed: Embed = field(default=lambda _: None)

    @classmethod
    def for_reading(cls, facts: Sequence[Fact], messages: Sequence[Message], embed: Embed) -> Self:
        """Keep the facts that these messages can change: not a document's, and none captured after them."""
        end = max(((message.created_at, message.pk) for message in messages), default=None)
        by_message: dict[int, list[KnownFact]] = {message.pk: [] for message in messages}
        kept: list[KnownFact] = []
        for fact in facts:
            current = fact.current
            since = min(fact.statements, key=lambda each: each.order) if current.is_unread else current
            if current.document_id or not end or (current.is_unread and since.order[:2] > end):
                continue
            if len(kept) < _MOST_FACTS:
                kept.append(KnownFact.of(current, since))
            for statement in fact.statements:
                if statement.message_pk in by_message and not statement.withdraws:
                    by_message[statement.message_pk].append(KnownFact.of(statement))
        return cls(kept, by_message, embed)

    def closeness(self, text: str, facts: Sequence[KnownFact]) -> list[float]:
        """Return how close a text's nearest sentence comes to each fact, from about 0 to 1.

        Only the first facts are compared by meaning, and the rest by their words.
        """
        if not facts:
            return []
        text = text[:_TEXT_CHARS]
        parts = [text[start:end] for start, end in sentences(text)]
        outer = parts[:_SENTENCES_AT_EACH_END] + parts[_SENTENCES_AT_EACH_END:][-_SENTENCES_AT_EACH_END:]
        vectors = [vector for vector in map(self.embed, outer) if vector is not None]
        stems = keywords(text)

        def by_meaning(fact: KnownFact) -> float:
            own = self.embed(fact.text) if vectors else None
            return NEAR if own is None else max(float(vector @ own) for vector in vectors)

        meanings = [*map(by_meaning, facts[:_MOST_ENCODED]), *[0.0] * (len(facts) - _MOST_ENCODED)]
        return [
            max(meaning, NAMED) if fact.is_named_by(stems) else meaning
            for fact, meaning in zip(facts, meanings, strict=True)
        ]

    def nearest(self, texts: Iterable[str], facts: Sequence[KnownFact]) -> list[tuple[KnownFact, float]]:
        """Return the facts with their closeness to the nearest of the texts, the closest first."""
        rows = [self.closeness(text, facts) for text in islice(texts, _MOST_ENCODED)]
        best = map(max, zip(*rows, strict=True))
        return sorted(zip(facts, best, strict=False), key=lambda pair: pair[1], reverse=True)
