"""Turning ranked units into passages of messages, within a token budget."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice

import numpy as np
from sqlalchemy import bindparam, select
from sqlmodel import Session, col

from memory.llm.model import Json
from memory.llm.tokens import count_tokens
from memory.search.query import Query
from memory.search.ranking.ranker import Ranking
from memory.search.ranking.selection import best_sentences, pack, runs_of
from memory.search.units import Records
from memory.store.tables import Conversation, Message, local_time, mask

_ROOM_WORTH_FILLING = 10
_PARTS_TRIED = 3
_COLUMNS = ("pk", "id", "role", "name", "seq", "created_at", "utc_offset", "text", "hidden", "secrets")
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
    seq: int
    local_time: datetime

    @property
    def created_at(self) -> datetime:
        return self.local_time.astimezone(UTC)

    @property
    def source(self) -> Json:
        """Where it is from, as a reply's `sources` show it."""
        where = {"conversation": self.conversation, "message_id": self.message_id}
        return {"kind": "message", **where, "start": self.start, "end": self.end}


@dataclass(frozen=True, slots=True)
class Collector:
    """Reads the text of a ranking's units from the database."""

    session: Session
    units: Records
    query: Query
    ranking: Ranking

    def fill(self, max_tokens: int) -> list[RecalledPassage]:
        """Return the passages that fit, best first. Sentences of the next units fill what room is left."""
        costs = self.units["tokens"][self.ranking.units].tolist()
        # A part of the best unit is worth more than the whole of a worse one.
        fits = costs and costs[0] <= max_tokens
        found, taken, spent = pack(costs if fits else [], max_tokens, self.read, _cost)
        for place in islice((place for place in range(len(costs)) if place not in taken), _PARTS_TRIED):
            if found and max_tokens - spent < _ROOM_WORTH_FILLING:
                break
            if part := self._part(place, max_tokens - spent):
                found.append(part)
                spent += _cost(part)
        return sorted(found, key=lambda each: -each.score)

    def _part(self, place: int, max_tokens: int) -> RecalledPassage | None:
        [whole] = self.read([place])
        span = best_sentences(whole.text, self.query, max_tokens)
        if span is None:
            return None
        start, end = span
        part = replace(whole, start=whole.start + start, end=whole.start + end, text=whole.text[start:end])
        return part if _cost(part) <= max_tokens else None

    def read(self, places: list[int]) -> list[RecalledPassage]:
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
            place = (row.conversation, row.id, start, end)
            said = (row.role, row.name, row.seq, local_time(row.created_at, row.utc_offset))
            found.append(RecalledPassage(*place, texts[row.pk][start:end], scores[run.rank], *said))
        return found


def _cost(passage: RecalledPassage) -> int:
    return count_tokens(passage.text)
