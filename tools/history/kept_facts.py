"""Key info for a caller outside a turn, who has no prompt that would show it."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memory.erasure.descriptions import sentence_vector
from memory.key_info.cache import KeyInfoCache
from memory.key_info.facts import Fact, Statement
from memory.key_info.labels import is_note
from memory.key_info.values import comparable, keywords
from memory.llm.model import Json
from memory.llm.tokens import count_tokens
from memory.packing import fill
from memory.search.encoder import Encoder, Floats
from memory.search.query import MAX_QUERY_CHARS
from memory.store.caches import CacheRegistry, OwnerCache
from memory.text import quote
from tools.history.scope import HistoryScope
from tools.history.search import NOTHING_FOUND
from tools.tool import ToolResult

_CACHED_VECTORS = 20_000
_ENCODING_SECONDS = 1.0
"""What one search spends on facts that it has not met. The rest match by their words until the next."""
_CLEAR_MATCH = 0.35
"""A cosine similarity, for the default encoder, plus the share of the query's words that the fact has."""
_MOST_MATCHES = 20
_FRAME_TOKENS = 50


@dataclass(frozen=True, slots=True)
class ShownFacts:
    """The part of a tool's result that gives facts."""

    text: str = ""
    sources: Sequence[Json] = ()
    is_complete: bool = True

    @property
    def tokens(self) -> int:
        return count_tokens(self.text) + 1 if self.text else 0

    def before(self, result: ToolResult) -> ToolResult:
        """Return a result about messages with these facts in front of it."""
        details = result.details | ({} if self.is_complete else {"complete": False})
        if not self.text:
            return replace(result, details=details)
        text = self.text if result.text == NOTHING_FOUND else f"{self.text}\n{result.text}"
        return ToolResult(text, [*self.sources, *result.sources], details)


class KeptFacts:
    """Searches and lists the facts that hold for an owner."""

    def __init__(self, caches: CacheRegistry, key_info: KeyInfoCache, encoder: Encoder | None) -> None:
        self._key_info, self._encoder = key_info, encoder
        self._vectors = OwnerCache[Floats](caches, _CACHED_VECTORS, lambda _: 1)

    async def matching(self, scope: HistoryScope, query: str, room: int) -> ShownFacts:
        """Show the facts that best match a query, or else the nearest. A blank query matches all."""
        facts = await self._in_scope(scope)
        if not (facts and query.strip()):
            return _shown("Kept facts", facts, room)
        ranked, is_complete = await self._ranked(facts, query)
        if matches := [fact for fact, score in ranked if score >= _CLEAR_MATCH]:
            shown = _shown(f"Kept facts that match, of {len(facts):,} in all", matches, room, _MOST_MATCHES)
        else:
            # "I am vegetarian" bears on "a recipe for tonight", and only a model can see that.
            nearest = [fact for fact, _ in ranked if fact.pinned][:_MOST_MATCHES]
            shown = _shown(f"No kept fact matches clearly. The nearest of {len(facts):,}", nearest, room)
        return shown if is_complete else replace(shown, is_complete=False)

    async def nearest_ids(self, owner: str, words: str) -> set[str]:
        """Return the ids of the facts that are most like the words."""
        ranked, _ = await self._ranked(await self._key_info.facts(owner), words)
        return {fact.current.fact_id for fact, _ in ranked[:_MOST_MATCHES]}

    async def without_messages(self, scope: HistoryScope, room: int) -> ShownFacts:
        """Show the facts that were stored directly, which a reading of the messages would miss."""
        facts = [each for each in await self._in_scope(scope) if each.current.origin != "document"]
        direct = [each for each in facts if not each.current.message_pk]
        return _shown("Kept facts that are in no message", direct, room)

    async def encode_some(self, owner: str) -> bool:
        """Encode an owner's facts for a moment, ahead of a search. Returns whether all are done."""
        facts = (await self._key_info.facts(owner))[:_CACHED_VECTORS]
        return (await asyncio.to_thread(self._vectors_of, facts))[1]

    async def _in_scope(self, scope: HistoryScope) -> list[Fact]:
        def is_in_scope(statement: Statement) -> bool:
            said = statement.said_at.timestamp()
            is_then = not scope.periods or any(start <= said < end for start, end in scope.periods)
            return is_then and (not scope.conversation or statement.conversation_pk == scope.conversation.pk)

        return [each for each in await self._key_info.facts(scope.owner.name) if is_in_scope(each.current)]

    async def _ranked(self, facts: Sequence[Fact], query: str) -> tuple[list[tuple[Fact, float]], bool]:
        scores, is_complete = await asyncio.to_thread(self._scores, facts, query[:MAX_QUERY_CHARS])
        return sorted(zip(facts, scores, strict=True), key=lambda pair: -pair[1]), is_complete

    def _scores(self, facts: Sequence[Fact], query: str) -> tuple[list[float], bool]:
        """Score each fact by its words and its meaning. Also returns whether every meaning was known."""
        asked, letters = keywords(query), comparable(query)
        # Words that are all stop words, or a code in other punctuation, are still found as they stand.
        scores = [
            len(asked & statement.keywords) / max(len(asked), 1) + (letters == comparable(statement.value))
            for statement in (fact.current for fact in facts)
        ]
        if not (self._encoder and self._encoder.reads(query)):
            return [score + _CLEAR_MATCH * (score > 0) for score in scores], True
        meant = sentence_vector(self._encoder, query)
        places = sorted(range(len(facts)), key=lambda place: -scores[place])
        vectors, is_complete = self._vectors_of([facts[place] for place in places])
        for place, vector in zip(places, vectors, strict=True):
            if vector is not None:
                scores[place] += max(float(vector @ meant), 0)
        return scores, is_complete

    def _vectors_of(self, facts: Sequence[Fact]) -> tuple[list[Floats | None], bool]:
        """Return each fact's vector or None, and whether there was time to encode all that can be."""
        deadline, vectors, is_complete = time.monotonic() + _ENCODING_SECONDS, [], True
        for statement in (fact.current for fact in facts):
            vector = self._vectors.get(statement.owner_pk, statement.pk)
            if vector is None and self._encoder and self._encoder.reads(text := _in_words(statement)):
                if time.monotonic() > deadline:
                    is_complete = False
                else:
                    vector = sentence_vector(self._encoder, text)
                    self._vectors.put(statement.owner_pk, vector, statement.pk)
            vectors.append(vector)
        return vectors, is_complete


def _in_words(statement: Statement) -> str:
    return statement.value if is_note(statement.key) else f"{statement.key}: {statement.value}"


def _shown(heading: str, facts: Sequence[Fact], room: int, most: int | None = None) -> ShownFacts:
    """Show the first facts that fit, and say how many more there are.

    They stand newest first, since their dates do not tell which of one day's corrects the other.
    """
    first = (fact.current for fact in facts[: most or room])
    if not (chosen := fill(first, lambda statement: statement.tokens, room - _FRAME_TOKENS)):
        return ShownFacts(is_complete=not facts)
    chosen = sorted(chosen, key=lambda statement: statement.order, reverse=True)
    lines = [f"{heading}, newest first:", quote("facts", "\n".join(each.line for each in chosen))]
    if more := len(facts) - len(chosen):
        more_room = "" if len(chosen) == most else ", or raise max_tokens"
        lines.append(f"There are {more:,} more. Ask more narrowly{more_room}.")
    sources = [{"kind": "fact", "id": each.fact_id} for each in chosen]
    return ShownFacts("\n".join(lines), sources, not more)
