"""Choosing the facts for one prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from memory.key_info.facts import Fact, FactSet, Statement
from memory.key_info.values import keywords
from memory.llm.tokens import count_tokens
from memory.packing import fill

_SHORTEST_LINE_TOKENS = 10
_QUESTION_CHARS = 1000


@dataclass(frozen=True, slots=True)
class PromptFacts:
    """The lines of key info for one prompt."""

    stable: list[str]
    """Lines for the prompt's prefix. They change at a compaction, or when one of their facts does."""
    volatile: list[str]
    """Lines that stand beside the new message. They depend on the question."""


def choose_facts(
    fact_set: FactSet, question: str, facts_through: int, max_tokens: int, caveats: Sequence[str] = ()
) -> PromptFacts:
    """Choose the facts that fit `max_tokens`: pinned ones, those that match the question, then the newest.

    `facts_through` is the newest statement at the last compaction. `caveats` are lines that follow the facts.
    """
    stable = _stable(fact_set, facts_through, max_tokens)
    shown = {statement.fact_id for statement in stable}
    room = max_tokens - sum(statement.tokens for statement in stable)
    caveats = fill(caveats, _line_tokens, room // 2)
    room -= sum(map(_line_tokens, caveats))
    others = [fact for fact in fact_set.ranked if fact.current.fact_id not in shown]
    if others:
        asked = keywords(question[:_QUESTION_CHARS] + " " + question[_QUESTION_CHARS:][-_QUESTION_CHARS:])
        others.sort(key=lambda fact: (fact.pinned, len(asked & fact.current.keywords)), reverse=True)
    return PromptFacts(_lines(stable), [*_lines(_fitting(others, room)), *caveats])


def _stable(fact_set: FactSet, facts_through: int, max_tokens: int) -> list[Statement]:
    """Return the statements that ranked first at the last compaction and still hold.

    They take at most half of the room, which leaves the rest for the question's matches.
    """
    leading = _fitting(fact_set.as_of(facts_through).ranked, max_tokens // 2)
    kept = [
        statement for statement in leading if statement.agrees_with(fact_set.facts[statement.fact_id].current)
    ]
    # Facts that were pinned since then come before the unpinned ones here.
    pinned = {
        statement.fact_id: statement
        for statement in _fitting(takewhile(lambda fact: fact.pinned, fact_set.ranked), max_tokens)
    }
    room = max_tokens - sum(statement.tokens for statement in pinned.values())
    unpinned = fill(
        (statement for statement in kept if statement.fact_id not in pinned),
        lambda statement: statement.tokens,
        room,
    )
    return list(chain((statement for statement in kept if statement.fact_id in pinned), unpinned))


def _fitting(facts: Iterable[Fact], max_tokens: int) -> list[Statement]:
    """Return the current statements of the first facts that fit `max_tokens`."""
    candidates = islice(facts, max(max_tokens, 0) // _SHORTEST_LINE_TOKENS + 20)
    return fill((fact.current for fact in candidates), lambda statement: statement.tokens, max_tokens)


def _lines(chosen: list[Statement]) -> list[str]:
    return [statement.line for statement in chosen]


def _line_tokens(line: str) -> int:
    return count_tokens(line) + 1
