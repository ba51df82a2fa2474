"""Putting what was filled in on a form beside its label."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from tools.readers.marks import check_box
from tools.readers.pdf.annotations import Entry
from tools.readers.pdf.geometry import (
    Box,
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
from tools.readers.pdf.phrases import COLONS, Phrase, phrases_of

_BOXES = (check_box(True), check_box(False))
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
    labels = phrases_of(words) if entries else []
    size = median_low([word.style.size for word in words] or [_USUAL_SIZE]) if entries else _USUAL_SIZE
    added = []
    for entry in entries:
        if not entry.text:
            continue
        word = _word_of(entry, labels, size)
        label = None if entry.text in _BOXES else _stacked_label(entry, word, labels, entries)
        if label:
            last = label.words[-1]
            last.text += f"{'' if last.text.endswith(_LABEL_ENDS) else ':'} {entry.text}"
            continue
        is_alone = not any(gap_down(each, entry.box) < 2 * size for each in labels)
        if entry.name and is_alone:
            word.text = f"{entry.name}: {word.text}"
        added.append(word)
    return added


def _word_of(entry: Entry, labels: Sequence[Phrase], size: float) -> Word:
    """Return an entry as a word, on the line of the nearest text beside it."""
    box = entry.box._replace(bottom=min(entry.box.bottom, entry.box.top + 2.6 * size))
    right = box.right if entry.text in _BOXES else min(box.right, box.left + 0.5 * size * len(entry.text))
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
    entry: Entry, word: Word, labels: Sequence[Phrase], entries: Sequence[Entry]
) -> Phrase | None:
    """Return the label above or below a field, unless it has one beside it or is one of a table's cells."""
    box, line = entry.box, height(word)
    others = [other.box for other in entries if other is not entry]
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
    lowest = -float("inf")
    for phrase in phrases:
        is_entry = phrase.first < 0
        if not is_entry and lines and is_level(lines[-1][-1], phrase):
            lines[-1].append(phrase)
            continue
        is_late = is_entry or middle(phrase) < lowest
        lowest = max(lowest, phrase.bottom)
        line = _line_of(phrase, lines, rules) if is_late else None
        if line:
            # The labels in one row of a form may have been drawn at different times too.
            others = [
                each for each in lines if is_entry and each is not line and is_level(each[0], phrase, 0.7)
            ]
            line += [*(each for other in others for each in other), phrase]
            lines = [each for each in lines if each not in others]
        elif is_entry or (is_late and _is_on_rule(phrase, rules)):
            above = [at for at, each in enumerate(lines) if middle(each[0]) < middle(phrase)]
            nearest = min(
                above, key=lambda at: min(_distance(each, phrase) for each in lines[at]), default=-1
            )
            lines.insert(nearest + 1, [phrase])
        else:
            lines.append([phrase])
    return list(map(_in_order, lines))


def _line_of(value: Phrase, lines: Sequence[list[Phrase]], rules: Sequence[Box]) -> list[Phrase] | None:
    """Return the earlier line that a late phrase belongs in, if there is one."""
    beside = [(each, line) for line in lines for each in line if is_level(each, value)]
    if not beside:
        return None
    on_left = [pair for pair in beside if pair[0].left < value.left]
    label, line = min(on_left or beside, key=lambda pair: gap_across(pair[0], value))
    gap = gap_across(label, value) / (height(value) or 1)
    if value.first < 0:
        return line
    if gap < 0:
        return line if _BLANK.search(label.text) else None
    is_answer = label.text.endswith(_LABEL_ENDS) or _is_on_rule(value, rules)
    return (
        line
        if gap < 0.6 or (on_left and is_answer and gap < _FAR and not value.text.endswith(COLONS))
        else None
    )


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


def _is_on_rule(phrase: Phrase, rules: Sequence[Box]) -> bool:
    """Return whether a phrase is written on a blank line, or in a box."""
    line = height(phrase)
    return any(
        -0.4 * line < rule.top - phrase.bottom < 0.7 * line
        and phrase.left - _NEAR * line < rule.left < phrase.left + 1
        and width(rule) > width(phrase) + line
        for rule in rules
    )


def _distance(one: Placed, other: Placed) -> float:
    return max(gap_down(one, other), 0) + 0.2 * max(gap_across(one, other), 0)
