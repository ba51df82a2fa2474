"""Choosing which ranked units to return: fitting a budget, joining neighbours and dropping repeats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from memory.language.sentences import sentences
from memory.llm.tokens import count_tokens
from memory.packing import fill
from memory.search.encoder import Ints
from memory.search.index.corpus import Corpus
from memory.search.query import Query
from memory.search.units import analyse
from memory.text import Span

T = TypeVar("T")


@dataclass(slots=True)
class UnitRun:
    """Units that follow each other in one text."""

    first: int
    last: int
    rank: int
    """The best place that one of them has among those chosen."""


def pack(
    costs: Sequence[int], max_tokens: int, render: Callable[[list[int]], list[T]], cost: Callable[[T], int]
) -> tuple[list[T], set[int], int]:
    """Render the best units of a ranking that fit. Returns the items, their places and the tokens spent.

    `costs` are only estimates, as joined text is tokenised a little differently, so the result is counted.
    """
    allowance = max_tokens
    while chosen := fill(range(len(costs)), costs.__getitem__, allowance):
        items = render(chosen)
        if (excess := sum(map(cost, items)) - max_tokens) <= 0:
            return items, set(chosen), max_tokens + excess
        allowance = sum(costs[place] for place in chosen) - min(excess, allowance // 4 + 1)
    return [], set(), 0


def runs_of(units: Sequence[int], joins: Callable[[int], bool]) -> list[UnitRun]:
    """Group the chosen units into runs of neighbours, wherever `joins` allows. Both come best first."""
    runs: list[UnitRun] = []
    for unit, rank in sorted((unit, rank) for rank, unit in enumerate(units)):
        if runs and runs[-1].last == unit - 1 and joins(unit):
            runs[-1].last, runs[-1].rank = unit, min(runs[-1].rank, rank)
        else:
            runs.append(UnitRun(unit, unit, rank))
    return sorted(runs, key=lambda run: run.rank)


def best_sentences(text: str, query: Query, max_tokens: int) -> Span | None:
    """Return the span of the sentence with most of the query's terms, and as many after it as fit."""
    spans = [span for span in sentences(text) if count_tokens(text[slice(*span)]) <= max_tokens]
    if not spans:
        return None
    start, end = max(spans, key=lambda span: np.isin(query.terms, analyse(text, [span], [None]).terms).sum())
    return start, max(
        last for _, last in spans if last >= end and count_tokens(text[start:last]) <= max_tokens
    )


def distinct(corpus: Corpus, units: Ints, shown: Ints | None = None) -> Ints:
    """Return the places of the units that repeat neither an earlier one nor one that is `shown` already.

    Only the same wording is a repeat: any word that differs may be the one that matters.
    """
    everything = units if shown is None else np.concatenate([shown, units])
    firsts = (
        np.sort(np.unique(corpus.reading_order.wording[everything], return_index=True)[1])
        + len(units)
        - len(everything)
    )
    return firsts[firsts >= 0]
