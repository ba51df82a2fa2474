"""Removing the numbers that count a page's lines, as in pleadings, bills and manuscripts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tools.readers.headings.blocks import SENTENCE_END
from tools.readers.pdf.geometry import (
    Box,
    Word,
    bounds,
    by_line,
    close_runs,
    gap_across,
    height,
    is_level,
    width,
)

_FEWEST = 3
_MOST_COLUMNS = 12
_FULL_PAGE = 20
_STEPS = (1, 2, 3, 5, 10)


def without_line_numbers(words: list[Word], page: Box) -> list[Word]:
    """Return the words without any column of numbers that counts the lines of running text beside it."""
    numbers = [word for word in words if len(word.text) < 5 and word.text.isdecimal()]
    for column in sorted(_columns(numbers), key=len, reverse=True)[:_MOST_COLUMNS]:
        counted = set(column)
        rest = [word for word in words if word not in counted]
        if _counts_lines(column, rest, page):
            words = rest
    return words


def _columns(numbers: Sequence[Word]) -> Iterator[list[Word]]:
    """Yield the runs of numbers that stand under one another and count up in equal steps."""
    stacks: list[list[Word]] = []
    for number in sorted(numbers, key=lambda word: word.left):
        if stacks and gap_across(stacks[-1][0], number) < 0:
            stacks[-1].append(number)
        else:
            stacks.append([number])
    for stack in stacks:
        run: list[Word] = []
        for number in sorted(stack, key=lambda word: word.top):
            step = int(number.text) - int(run[-1].text) if run else 0
            if step not in _STEPS or (len(run) > 1 and step != int(run[1].text) - int(run[0].text)):
                if _is_long_enough(run):
                    yield run
                run = []
            run.append(number)
        if _is_long_enough(run):
            yield run


def _is_long_enough(run: Sequence[Word]) -> bool:
    """Return whether so many numbers can count lines. A short page may have only 5 and 10."""
    return len(run) >= _FEWEST or (len(run) == 2 and all(int(each.text) % 5 == 0 for each in run))


def _counts_lines(column: Sequence[Word], words: Sequence[Word], page: Box) -> bool:
    strip = bounds(column)
    beside = [word for word in words if is_level(word, strip)]
    # Numbers that start their lines may be followed by just a space. Others must stand clear of the text.
    clearance = 0.15 if all(word.left > strip.left for word in beside) else 0.3
    if not beside or any(gap_across(word, strip) < clearance * height(word) for word in beside):
        return False
    after = [word for word in beside if word.left > strip.right]
    before = [word for word in beside if word.left < strip.right]
    lines = by_line(after or before)
    if _counts(column, lines, page):
        return True
    # Beside two columns of text, the numbers count the nearer one.
    runs = [bounds(run) for line in lines for run in close_runs(line)]
    first = min(box.left for box in runs)
    edges = Counter(round(box.left) for box in runs if min(width(box), box.left - first) > 9 * height(box))
    edge, count = (edges.most_common(1) or [(0, 0)])[0]
    if count < _FEWEST:
        return False
    nearer = [word for line in lines for word in line if (word.left < edge - 1) == bool(after)]
    return bool(nearer) and _counts(column, by_line(nearer), page)


def _counts(column: Sequence[Word], lines: Sequence[Sequence[Word]], page: Box) -> bool:
    strip, step = bounds(column), int(column[1].text) - int(column[0].text)
    fewest = 0.3 * len(column) if step == 1 else 0.6 * step * (len(column) - 1)
    most = (2.2 if height(strip) > 0.6 * height(page) else 1.1) * step * len(column)
    if not fewest <= len(lines) <= most:
        return False
    # The first column of a table counts too, and so does a numbered list.
    wide_gaps = [sum(b.left - a.right > 1.5 * height(a) for a, b in pairwise(line)) for line in lines]
    if 2 * sum(map(bool, wide_gaps)) > len(lines) and min(map(len, lines[: len(lines) // 2 + 1])) < 12:
        return False
    longest = max(width(bounds(line)) for line in lines)
    runs_on = sum(
        width(bounds(line)) > max(0.75 * longest, 12 * height(line[0]))
        and not line[-1].text.endswith(SENTENCE_END)
        and not after[0].text[0].isupper()
        for line, after in pairwise(lines)
    )
    blank = sum(not any(is_level(number, line[0]) for line in lines) for number in column)
    in_lower_case = sum(line[0].text[0].islower() for line in lines)
    fills_page = len(column) >= _FULL_PAGE and column[0].text == "1" and height(strip) > 0.6 * height(page)
    is_mixed = blank > 0 or 0 < in_lower_case < len(lines)
    return (step > 1 and runs_on > 1) or runs_on >= 0.3 * len(lines) or (fills_page and is_mixed)
