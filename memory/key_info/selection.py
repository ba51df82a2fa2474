"""Choosing the facts for one prompt."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from memory.key_info.facts import Fact, FactSet, Statement
from memory.key_info.values import keywords
from memory.packing import fill

_SHORTEST_LINE_TOKENS = 10
_QUESTION_CHARS = 1000


@dataclass(frozen=True, slots=True)
class PromptFacts:
    stable: list[str]
    """Lines for the prompt's prefix. They change at a compaction, or when one of their facts does."""
    volatile: list[str]


def choose(ledger: FactSet, question: str, facts_through: int, max_tokens: int) -> PromptFacts:
    """Pinned facts, then those that match the question, then the newest."""
    stable = _stable(ledger, facts_through, max_tokens)
    shown = {said.fact_id for said in stable}
    room = max_tokens - sum(said.tokens for said in stable)
    others = [fact for fact in ledger.ranked if fact.current.fact_id not in shown]
    if others:
        asked = keywords(question[:_QUESTION_CHARS] + " " + question[_QUESTION_CHARS:][-_QUESTION_CHARS:])
        others.sort(key=lambda fact: (fact.pinned, len(asked & fact.current.keywords)), reverse=True)
    return PromptFacts(_lines(stable), _lines(_fitting(others, room)))


def _stable(ledger: FactSet, facts_through: int, max_tokens: int) -> list[Statement]:
    """What led at the last compaction and still holds. Half the room is left for the question's matches."""
    led = _fitting(ledger.as_of(facts_through).ranked, max_tokens // 2)
    kept = [said for said in led if said.agrees_with(ledger.facts[said.fact_id].current)]
    # Facts that were pinned since then come before the unpinned ones here.
    pinned = {
        said.fact_id: said
        for said in _fitting(takewhile(lambda fact: fact.pinned, ledger.ranked), max_tokens)
    }
    room = max_tokens - sum(said.tokens for said in pinned.values())
    unpinned = fill((said for said in kept if said.fact_id not in pinned), lambda said: said.tokens, room)
    return list(chain((said for said in kept if said.fact_id in pinned), unpinned))


def _fitting(facts: Iterable[Fact], max_tokens: int) -> list[Statement]:
    candidates = islice(facts, max(max_tokens, 0) // _SHORTEST_LINE_TOKENS + 20)
    return fill((fact.current for fact in candidates), lambda said: said.tokens, max_tokens)


def _lines(chosen: list[Statement]) -> list[str]:
    return [said.line for said in chosen]
