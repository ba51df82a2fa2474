"""Aligning two sequences of numbers, in time that grows little faster than their length."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import LCSseq, Levenshtein

_MAX_EXACT_CELLS = 1 << 26
"""An exact alignment takes a bit of memory for each pair of items."""
_MAX_BAND = 2000
_LANDMARK_WIDTHS = (6, 1, 24)


class EqualRun(NamedTuple):
    """A stretch that two sequences share: where it starts in each, and how long it is."""

    old: int
    new: int
    size: int


def equal_runs(old: Sequence[int], new: Sequence[int]) -> list[EqualRun]:
    """Return the stretches that the sequences share, in an order that both have."""
    runs: list[EqualRun] = []
    for run in _align(old, new, 0, 0, _LANDMARK_WIDTHS):
        if runs and (last := runs[-1]).old + last.size == run.old and last.new + last.size == run.new:
            runs[-1] = last._replace(size=last.size + run.size)
        elif run.size:
            runs.append(run)
    return runs


def gaps_between(runs: Iterable[EqualRun], old_size: int, new_size: int) -> Iterator[tuple[range, range]]:
    """Yield the places in each sequence that `runs` leave out. One of a pair may be empty."""
    old = new = 0
    for run in (*runs, EqualRun(old_size, new_size, 0)):
        if old < run.old or new < run.new:
            yield range(old, run.old), range(new, run.new)
        old, new = run.old + run.size, run.new + run.size


def _align(
    old: Sequence[int], new: Sequence[int], old_at: int, new_at: int, widths: Sequence[int]
) -> Iterator[EqualRun]:
    """Align exactly where that is cheap. Otherwise fix some runs, and align what lies between them."""
    if len(old) * len(new) <= _MAX_EXACT_CELLS:
        for block in LCSseq.editops(old, new).as_matching_blocks():
            yield EqualRun(old_at + block.a, new_at + block.b, block.size)
        return
    fixed = _if_nearly_equal(old, new)
    while not fixed and widths:
        fixed, widths = _landmarks(old, new, widths[0]), widths[1:]
    # With nothing to go by, each half is aligned with its counterpart.
    fixed = fixed or [EqualRun(len(old) // 2, len(new) // 2, 0)]
    old_from = new_from = 0
    for run in (*fixed, EqualRun(len(old), len(new), 0)):
        if old_from < run.old and new_from < run.new:
            between = old[old_from : run.old], new[new_from : run.new]
            yield from _align(*between, old_at + old_from, new_at + new_from, widths)
        yield EqualRun(old_at + run.old, new_at + run.new, run.size)
        old_from, new_from = run.old + run.size, run.new + run.size


def _if_nearly_equal(old: Sequence[int], new: Sequence[int]) -> list[EqualRun]:
    """Align sequences that are few edits apart, however much they repeat. Returns nothing for others."""
    if (distance := Levenshtein.distance(old, new, score_cutoff=_MAX_BAND, score_hint=64)) > _MAX_BAND:
        return []
    blocks = Levenshtein.editops(old, new, score_hint=distance).as_matching_blocks()
    return [EqualRun(block.a, block.b, block.size) for block in blocks if block.size]


def _landmarks(old: Sequence[int], new: Sequence[int], width: int) -> list[EqualRun]:
    """Return the starts of the stretches of `width` items that each sequence has exactly once."""
    in_old, in_new = _unique_stretches(old, width), _unique_stretches(new, width)
    shared = [(at, in_new[stretch]) for stretch, at in in_old.items() if stretch in in_new]
    # Equal hashes all but prove equal stretches, but a run must be certain.
    return [EqualRun(*pair, 1) for pair in _longest_rising(shared) if old[pair[0]] == new[pair[1]]]


def _unique_stretches(items: Sequence[int], width: int) -> dict[int, int]:
    stretches = list(map(hash, zip(*(items[skip:] for skip in range(width)), strict=False)))
    counts = Counter(stretches)
    return {stretch: at for at, stretch in enumerate(stretches) if counts[stretch] == 1}


def _longest_rising(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return as many of the pairs as can be kept in order while their second numbers rise."""
    lowest_ends: list[int] = []
    lengths = []
    for _, second in pairs:
        length = bisect_left(lowest_ends, second)
        lowest_ends[length : length + 1] = [second]
        lengths.append(length)
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(lowest_ends) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]
