"""The order in which the shapes on a slide are read."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tools.readers.body.parts import Part


class PlacedParts(NamedTuple):
    """What a shape says, and from where to where it reaches."""

    parts: list[Part]
    across: tuple[int, int]
    down: tuple[int, int]


def in_reading_order(shapes: Sequence[PlacedParts]) -> list[PlacedParts]:
    """Order shapes by parting them at the widest gap, again and again, which keeps a label with its text.

    Shapes that no gap parts are read from the top.
    """
    by_top, by_left = (
        sorted(shapes, key=lambda each: each.down[0]),
        sorted(shapes, key=lambda each: each.across[0]),
    )
    cuts = [(gap, at, by_top) for gap, at in _gaps([each.down for each in by_top])]
    cuts += [(gap, at, by_left) for gap, at in _gaps([each.across for each in by_left])]
    if not cuts:
        return by_top
    _, at, ordered = max(cuts, key=lambda cut: cut[0])
    return in_reading_order(ordered[:at]) + in_reading_order(ordered[at:])


def _gaps(spans: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Yield the width of each gap between sorted spans, and the index of the span after it."""
    ends = accumulate((end for _, end in spans), max)
    for at, ((start, _), end) in enumerate(zip(spans[1:], ends, strict=False), 1):
        if start >= end:
            yield start - end, at
