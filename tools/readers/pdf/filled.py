"""Putting what was filled in on a form beside its label."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from tools.readers.pdf.annotations import Entry
from tools.readers.pdf.geometry import (
    Box,
    HeightIndex,
    Placed,
    Style,
    Word,
    gap_across,
    gap_down,
    height,
    is_level,
    middle,
    width,
)
from tools.readers.pdf.phrases import BOXES, COLONS, Phrase, phrases_of

_BLANK = re.compile(r"_{2,}|\.{4,}|…{2,}")
_LABEL_ENDS = (*COLONS, "?", "？", "_", "....")
_USUAL_SIZE = 10
# Gaps, in heights of a line.
_NEAR = 3
_FAR = 14


def entry_words(words: Sequence[Word], entries: Sequence[Entry]) -> list[Word]:
    """Return a word for each entry that is filled in.

    An entry whose label stands above or below it is added to that label among `words` instead.
    """
    if not entries:
        return []
    labels, fields = HeightIndex(phrases_of(words)), HeightIndex(entry.box for entry in entries)
    size = median_low([word.style.size for word in words] or [_USUAL_SIZE])
    added = []
    for entry in entries:
        if not entry.text:
            continue
        near = labels.beside(entry.box, 2 * size)
        word = _word_of(entry, near, size)
        others = [box for box in fields.beside(entry.box, 4 * size) if box is not entry.box]
        label = None if entry.text in BOXES else _stacked_label(entry, word, near, others)
        if label:
            last = label.words[-1]
            last.text += f"{'' if last.text.endswith(_LABEL_ENDS) else ':'} {entry.text}"
            continue
        if entry.name and not near:
            word.text = f"{entry.name}: {word.text}"
        added.append(word)
    return added


def _word_of(entry: Entry, labels: Sequence[Phrase], size: float) -> Word:
    """Return an entry as a word, on the line of the nearest text beside it."""
    box = entry.box._replace(bottom=min(entry.box.bottom, entry.box.top + 2.6 * size))
    right = box.right if entry.text in BOXES else min(box.right, box.left + 0.5 * size * len(entry.text))
    beside = [label for label in labels if is_level(label, box)]
    beside = beside or [label for label in labels if is_level(label, entry.box) and label.right < box.left]
    if beside:
        near = min(
            beside, key=lambda label: gap_across(label, box) + 3 * abs(middle(label) - middle(box))
        ).words[0]
        return Word(
            entry.text, box.left, near.top, right, near.bottom, Style(near.style.size, near.style.baseline)
        )
    baseline = middle(box) + 0.3 * size
    return Word(
        entry.text, box.left, baseline - 0.9 * size, right, baseline + 0.2 * size, Style(size, baseline)
    )


def _stacked_label(
    entry: Entry, word: Word, labels: Sequence[Phrase], others: Sequence[Box]
) -> Phrase | None:
    """Return the label above or below a field, unless it has one beside it or is one of a table's cells."""
    box, line = entry.box, height(word)
    if not entry.name or any(
        abs(other.left - box.left) < 2 and gap_down(other, box) < 0.8 * line for other in others
    ):
        return None
    placed: list[Placed] = [*labels, *others]
    on_left = [each for each in placed if is_level(each, word) and each.left < box.left]
    nearest = max(on_left, key=lambda each: each.right, default=None)
    if isinstance(nearest, Phrase):
        return None
    stacked = [
        label
        for label in labels
        if abs(label.left - box.left) < 1.5 * line
        and gap_down(label, box) < 1.2 * line
        and not any(is_level(label, other) and other.left > label.left for other in others)
    ]
    return min(stacked, key=lambda label: (label.top > word.top, gap_down(label, box)), default=None)


def beside_labels(phrases: Sequence[Phrase], rules: Sequence[Box]) -> list[list[Phrase]]:
    """Group phrases into lines in the order of drawing, but move each value to the line of its label.

    A form's values are often drawn after all its labels.
    """
    lines: list[list[Phrase]] = []
    line_of: dict[Phrase, list[Phrase]] = {}
    placed, blanks = HeightIndex[Phrase](), HeightIndex(rules)
    lowest = -float("inf")
    for phrase in phrases:
        is_entry = phrase.first < 0
        line = lines[-1] if not is_entry and lines and is_level(lines[-1][-1], phrase) else None
        is_late = not line and (
            is_entry or (middle(phrase) < lowest and not _is_next_line(lines[-1], phrase))
        )
        is_on_rule = is_late and _is_on_rule(phrase, blanks)
        beside = [each for each in placed.beside(phrase) if is_level(each, phrase)] if is_late else []
        if label := _label_of(phrase, beside, is_on_rule=is_on_rule):
            line = line_of[label]
            # The labels in one row of a form may have been drawn at different times too.
            for other in (line_of[each] for each in beside if is_entry and is_level(each, phrase, 0.7)):
                if other is not line:
                    line += other
                    line_of.update(dict.fromkeys(other, line))
                    lines.remove(other)
        if line is None:
            above = (
                [at for at, each in enumerate(lines) if middle(each[0]) < middle(phrase)]
                if is_entry or is_on_rule
                else [len(lines) - 1]
            )
            line = []
            lines.insert(_nearest(above, lines, phrase) + 1, line)
        line.append(phrase)
        line_of[phrase] = line
        placed.add(phrase)
        lowest = max(lowest, phrase.bottom)
    return list(map(_in_order, lines))


def _is_next_line(line: Sequence[Phrase], phrase: Phrase) -> bool:
    """Return whether a phrase goes on with a text that stands alone on the line above."""
    is_just_below = 0 < phrase.top - line[0].top < 1.25 * height(phrase)
    return (
        len(line) == 1
        and is_just_below
        and abs(line[0].left - phrase.left) < 0.5
        and 0 < phrase.first - line[0].first < len(line[0].text) + 4
    )


def _nearest(places: Sequence[int], lines: Sequence[Sequence[Phrase]], phrase: Phrase) -> int:
    """Return which of the lines at these places is nearest to a phrase, or -1."""
    if len(places) == 1:
        return places[0]
    return min(places, key=lambda at: min(_distance(each, phrase) for each in lines[at]), default=-1)


def _label_of(value: Phrase, beside: Sequence[Phrase], *, is_on_rule: bool) -> Phrase | None:
    """Return the earlier phrase in whose line a late one belongs, if there is one."""
    if not beside:
        return None
    on_left = [each for each in beside if each.left < value.left]
    label = min(on_left or beside, key=lambda each: gap_across(each, value))
    gap = gap_across(label, value) / (height(value) or 1)
    if value.first < 0:
        return label
    if gap < 0:
        return label if _BLANK.search(label.text) else None
    is_answer = (
        on_left and (label.text.endswith(_LABEL_ENDS) or is_on_rule) and not value.text.endswith(COLONS)
    )
    return label if gap < 0.6 or (is_answer and gap < _FAR) else None


def _in_order(line: list[Phrase]) -> list[Phrase]:
    """Return a line from left to right, without the blanks that values are written on."""
    words = [word for phrase in line for word in phrase.words]
    is_ordered = all(word.right - 2 < after.left for word, after in pairwise(words))
    if (is_ordered and words[-1].first >= 0) or any(word.style.angle for word in words):
        return line
    for word in words:
        blank = _BLANK.search(word.text)
        values = (
            [other for other in words if other is not word and gap_across(word, other) < -2] if blank else []
        )
        if blank and values:
            word.text = word.text[: blank.start()] + word.text[blank.end() :]
            word.left = word.left if blank.start() else max(value.right for value in values)
    return phrases_of(sorted((word for word in words if word.text), key=lambda word: word.left)) or line


def _is_on_rule(phrase: Phrase, rules: HeightIndex[Box]) -> bool:
    """Return whether a phrase is written on a blank line, or in a box."""
    line = height(phrase)
    return any(
        -0.4 * line < rule.top - phrase.bottom < 0.7 * line
        and phrase.left - _NEAR * line < rule.left < phrase.left + 1
        and width(rule) > width(phrase) + line
        for rule in rules.beside(phrase, line)
    )


def _distance(one: Placed, other: Placed) -> float:
    return max(gap_down(one, other), 0) + 0.2 * max(gap_across(one, other), 0)
