"""Check boxes and radio buttons that are only drawn, as on a printed or flattened form."""

from collections.abc import Iterator, Sequence

from tools.readers.marks import check_box
from tools.readers.pdf.annotations import Annotations, Entry
from tools.readers.pdf.drawings import MAX_SHAPE, MAX_SHAPES, Drawings, Shape
from tools.readers.pdf.geometry import (
    Box,
    HeightIndex,
    Word,
    bounds,
    gap_across,
    height,
    holds,
    is_level,
    touches,
    width,
)

_MIN_BOX = 6
_TICKS = frozenset("xX×✓✔✕✖✗✘√●•■★◆")
_EMPTY_BOXES = frozenset("☐□❏❑◻")


def drawn_boxes(
    words: Sequence[Word], drawings: Drawings, annotations: Annotations
) -> tuple[list[Entry], list[Word]]:
    """Return an entry for each drawn box, and the words without those that are a box or the tick in one."""
    typed = [word for word in words if word.text in _EMPTY_BOXES]
    shapes = [*drawings.shapes, *_squares_of(drawings.rules)]
    shapes += [Shape(bounds([word]), "square", is_outlined=True, is_solid=False) for word in typed]
    added = [*annotations.scribbles, *(entry.box for entry in annotations.entries if entry.text in _TICKS)]
    if not 0 < len(shapes) <= MAX_SHAPES:
        return [], list(words)
    found: list[tuple[Shape, bool, list[Word]]] = []
    frames = _outermost(shapes)
    placed = HeightIndex(words if frames else ())
    for shape in frames:
        box = shape.box
        beside = [word for word in placed.beside(box) if is_level(word, box)]
        inside = [word for word in beside if holds(box, word) or gap_across(box, word) < -0.4 * width(box)]
        if not {word.text for word in inside} <= _TICKS | _EMPTY_BOXES or len(beside) == len(inside):
            continue
        marks = [other for other in shapes if other is not shape and _is_tick(other, shape)]
        has_tick = bool(marks) or any(word.text in _TICKS for word in inside)
        has_tick = has_tick or any(holds(box, each) and width(each) < 2 * MAX_SHAPE for each in added)
        is_outlined = any(other.is_outlined for other in shapes if _is_same(other.box, box))
        if is_outlined or (has_tick and shape.is_solid):
            found.append((shape, has_tick, inside))
    return _entries(found, words)


def _entries(
    found: Sequence[tuple[Shape, bool, list[Word]]], words: Sequence[Word]
) -> tuple[list[Entry], list[Word]]:
    entries, used = [], set[Word]()
    for shape, has_tick, inside in found:
        peers = [
            (other, is_ticked)
            for other, is_ticked, _ in found
            if other.kind == shape.kind and abs(width(other.box) - width(shape.box)) < 2
        ]
        # Solid squares alone are the key of a chart, and empty circles alone are bullets.
        if shape.is_solid and not has_tick and all(other.is_solid for other, _ in peers):
            continue
        is_chosen = [is_ticked or other.is_solid for other, is_ticked in peers]
        if shape.kind == "circle" and (all(is_chosen) or not any(is_chosen)):
            continue
        if has_tick or not any(word.text in _EMPTY_BOXES for word in inside):
            entries.append(Entry(check_box(has_tick or shape.is_solid), shape.box))
            used.update(inside)
    return entries, [word for word in words if word not in used]


def _outermost(shapes: Sequence[Shape]) -> list[Shape]:
    """Return the squares and circles that lie in no other, and are no part of a row of touching cells."""
    kept: list[Shape] = []
    for shape in sorted(shapes, key=lambda shape: -width(shape.box)):
        is_box = shape.kind != "other" and width(shape.box) >= _MIN_BOX
        if is_box and not any(holds(other.box, shape.box) for other in kept):
            kept.append(shape)
    return [
        shape
        for shape in kept
        if sum(is_level(shape.box, other.box) and touches(shape.box, other.box) for other in kept) == 1
    ]


def _is_tick(mark: Shape, frame: Shape) -> bool:
    if not holds(frame.box, mark.box) or not 0.2 * width(frame.box) <= width(mark.box) < 2.5 * width(
        frame.box
    ):
        return False
    if mark.kind == "other":
        return mark.is_outlined or (mark.is_solid and width(mark.box) < 0.9 * width(frame.box))
    return mark.is_solid and width(mark.box) < 0.8 * width(frame.box)


def _is_same(one: Box, other: Box) -> bool:
    return holds(one, other) and abs(width(one) - width(other)) < 0.3 * width(other)


def _squares_of(rules: Sequence[Box]) -> Iterator[Shape]:
    """Yield the squares that are drawn as four separate lines."""
    short = [rule for rule in rules if _MIN_BOX <= max(width(rule), height(rule)) <= MAX_SHAPE]
    if len(short) > MAX_SHAPES:
        return
    placed = HeightIndex(short)
    for top in short if any(height(rule) > width(rule) for rule in short) else ():
        if width(top) > height(top):
            box = Box(top.left, top.top, top.right, top.top + width(top))
            sides = [rule for rule in placed.beside(box, 1.5) if touches(box, rule, 1.5)]
            is_frame = len(sides) == 4 and sum(width(side) > height(side) for side in sides) == 2
            if is_frame and abs(height(around := bounds(sides)) - width(around)) < 2:
                yield Shape(around, "square", is_outlined=True, is_solid=False)
