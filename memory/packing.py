"""Packing things into a token budget."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def fill(ranked: Iterable[T], cost: Callable[[T], int], budget: int) -> list[T]:
    """Return the first items that fit the budget. One that is too big is skipped, so smaller ones can fit."""
    chosen = []
    for item in ranked:
        if budget <= 0:
            break
        if (price := cost(item)) <= budget:
            chosen.append(item)
            budget -= price
    return chosen


def batches(items: Iterable[T], cost: Callable[[T], int], budget: int) -> Iterator[list[T]]:
    """Yield all items, in order, in batches that fit. An item above the budget is a batch by itself."""
    batch: list[T] = []
    spent = 0
    for item in items:
        price = cost(item)
        if batch and spent + price > budget:
            yield batch
            batch, spent = [], 0
        batch.append(item)
        spent += price
    if batch:
        yield batch
