"""Turning ranked units into passages of messages, within a token budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import islice

import numpy as np
from sqlalchemy import bindparam, select
from sqlmodel import Session, col

from memory.language.dates import spell_out
from memory.language.terms import fold
from memory.llm.tokens import count_tokens
from memory.passage import Passage
from memory.search.query import Query
from memory.search.ranking.ranker import Ranking
from memory.search.ranking.selection import best_sentences, pack, runs_of
from memory.search.units import Records
from memory.speakers import join_false_labels, user_label
from memory.store.tables import Conversation, Message, mask, shorten_name

_TYPICAL_LABEL_TOKENS = 12
_ROOM_WORTH_FILLING = 10
_PARTS_TRIED = 3
_DATES = 2
_COLUMNS = ("pk", "id", "role", "name", "created_at", "text", "hidden", "secrets")
_TEXTS = (
    select(*(getattr(Message, name) for name in _COLUMNS), col(Conversation.id).label("conversation"))
    .join(Conversation)
    .where(col(Message.pk).in_(bindparam("pks", expanding=True)))
)


@dataclass(frozen=True)
class RecalledPassage:
    conversation: str
    message_id: str
    start: int
    end: int
    text: str
    score: float
    """1 for the best passage, and falling with how much less likely each is to hold the answer."""
    role: str
    name: str | None
    created_at: datetime
    dates: Sequence[str] = ()
    """The dates that words such as "yesterday" in the text stood for, if the query asks about a time."""

    @cached_property
    def for_prompt(self) -> Passage:
        speaker, text = shorten_name(self.name) or self.role, self.text
        if self.role == "user":
            speaker, text = user_label(self.name) if self.name else speaker, join_false_labels(text)
        dates = "; ".join([str(self.created_at.date()), *self.dates])
        where = {"conversation": self.conversation, "message_id": self.message_id}
        source = {"kind": "message", **where, "start": self.start, "end": self.end}
        return Passage(f"[{dates}] {speaker}:", text, source)


@dataclass(frozen=True, slots=True)
class Collector:
    """Reads the text of a ranking's units from the database."""

    session: Session
    units: Records
    query: Query
    ranking: Ranking
    labelled: bool
    """Whether a passage costs its line in a prompt, and not only its text."""

    def fill(self, max_tokens: int) -> list[RecalledPassage]:
        """Return the passages that fit, best first. Sentences of the next units fill what room is left."""
        costs = (self.units["tokens"][self.ranking.units] + self.labelled * _TYPICAL_LABEL_TOKENS).tolist()
        # A part of the best unit is worth more than the whole of a worse one.
        fits = costs and costs[0] <= max_tokens
        found, taken, spent = pack(costs if fits else [], max_tokens, self._read, self._cost)
        for place in islice((place for place in range(len(costs)) if place not in taken), _PARTS_TRIED):
            if found and (self.labelled or max_tokens - spent < _ROOM_WORTH_FILLING):
                break
            if part := self._part(place, max_tokens - spent):
                found.append(part)
                spent += self._cost(part)
        return sorted(found, key=lambda each: -each.score)

    def _cost(self, found: RecalledPassage) -> int:
        return found.for_prompt.tokens if self.labelled else count_tokens(found.text)

    def _part(self, place: int, max_tokens: int) -> RecalledPassage | None:
        [whole] = self._read([place])
        span = best_sentences(whole.text, self.query, max_tokens - self._cost(replace(whole, text="")))
        if span is None:
            return None
        start, end = span
        part = replace(whole, start=whole.start + start, end=whole.start + end, text=whole.text[start:end])
        return part if self._cost(part) <= max_tokens else None

    def _read(self, places: list[int]) -> list[RecalledPassage]:
        """Load the units at `places`, joining neighbours within a message into one passage."""
        chosen, sources = self.ranking.units[places], self.units["source"]
        rows = self.session.connection().execute(_TEXTS, {"pks": list(set(sources[chosen].tolist()))})
        by_key = {row.pk: row for row in rows}
        texts = {
            pk: mask(row.text, [*(row.hidden or ()), *(row.secrets or ())]) for pk, row in by_key.items()
        }
        scores = np.exp(self.ranking.scores[places]).tolist()
        found = []
        for run in runs_of(chosen.tolist(), lambda unit: sources[unit] == sources[unit - 1]):
            row = by_key[sources[run.first]]
            start, end = int(self.units["start"][run.first]), int(self.units["end"][run.last])
            text, said = texts[row.pk][start:end], (row.role, row.name, row.created_at)
            dates = spell_out(fold(text), row.created_at)[:_DATES] if self.query.wants_time else ()
            place = (row.conversation, row.id, start, end)
            found.append(RecalledPassage(*place, text, scores[run.rank], *said, dates))
        return found
