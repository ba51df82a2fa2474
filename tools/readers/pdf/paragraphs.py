"""Joining a PDF's lines into paragraphs, without the line breaks of typesetting."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from statistics import median_low

from memory.language.scripts import starts_full_width
from memory.language.section_numbers import heading_number
from tools.readers.headings.blocks import LARGE, SENTENCE_END, points_to_page
from tools.readers.pdf.geometry import width
from tools.readers.pdf.lines import Line
from tools.readers.pdf.phrases import BULLET
from tools.readers.pdf.text import is_broken, line_separator

_WORDS = re.compile(r"[^\W\d_]+,? [^=]*[^\W\d_][.,]?")
_NARROW = 24
"""A width, in ems. One tall symbol would upset a measure in heights of a line."""


def paragraphs(
    lines: Sequence[Line], forced: Collection[int], body: float
) -> Iterator[tuple[int, list[Line], bool]]:
    """Yield each paragraph's first line index, its lines, and whether it sits tight under the one before.

    The lines whose indexes are in `forced` always start a paragraph.
    """
    steps = [after.bottom - line.bottom for line, after in pairwise(lines) if after.size == line.size]
    usual_step = median_low([step for step in steps if step > 1] or [0])
    first, tight = 0, False
    for at, (line, after) in enumerate(pairwise(lines), start=1):
        step = after.bottom - line.bottom
        size, sizes = max(line.size, 1), (line.size, after.size)
        is_close = step <= max(min(1.15 * usual_step, 2.4 * size), 1.35 * size)
        # Code or a formula in a sentence is often set a little smaller.
        is_same_size = abs(after.size - line.size) <= 0.5 or 0.75 * body <= min(sizes) <= max(sizes) <= body
        is_alike = is_same_size and after.bold == line.bold
        beside = [
            each
            for each in lines[max(at - 6, 0) : at + 5]
            if each is line
            or (each.left < line.right and each.right > line.left and each.size <= max(size, body))
        ]
        # A title is broken where it looks best, not where the line is full.
        is_title = line.size >= LARGE * body and step < 1.6 * size and not heading_number(after.text)
        goes_on = is_close and is_alike and (is_title or _wraps(line, after, beside, opens=first == at - 1))
        is_joined = goes_on or (is_broken(line.text) and after.text.lstrip("~")[:1].isalnum())
        if at in forced or line.table or after.table or not is_joined:
            yield first, list(lines[first:at]), tight
            is_indented = 0.5 * size < after.left - line.left < 3 * size and line.text.endswith(SENTENCE_END)
            tight = is_close and is_alike and not is_indented
            if line.table or after.table:
                tight = _are_rows_of_one_list(line, after)
            first = at
    if lines:
        yield first, list(lines[first:]), tight


def _are_rows_of_one_list(line: Line, after: Line) -> bool:
    """Return whether two lines with cells go together. A blank line sets any other table off."""
    if not (line.table and after.table and len(line.table.rows) == len(after.table.rows) == 1):
        return False
    return len(line.table.columns) == len(after.table.columns)


def _wraps(line: Line, after: Line, beside: Sequence[Line], *, opens: bool) -> bool:
    """Return whether `after` is a new line only because its first word did not fit on `line`.

    `opens` says that `line` is the first of its paragraph, and so may be indented.
    """
    edge = max(each.right for each in beside)
    if BULLET.match(after.text) or points_to_page(line.text):
        return False
    is_short = width(line) < 8 * line.height or _is_list(line, beside, edge)
    if is_short and not (width(line) > 4 * line.height and _is_narrow_prose(beside)):
        return False
    is_finished = line.text.endswith(SENTENCE_END)
    if (number := heading_number(after.text)) and (
        is_finished or starts_full_width(number.label) or heading_number(line.text)
    ):
        return False
    is_justified = min(line.right, after.right) > edge - 1
    has_first_indent = opens and is_justified and 0 < line.left - after.left < 3 * line.height
    if is_finished and abs(after.left - line.left) > 0.5 * line.height and not has_first_indent:
        return False
    letters = 2 if line_separator(line.text, after.text) == "" else len(after.text.partition(" ")[0]) + 2
    first_word = (after.right - after.left) * letters / len(after.text)
    return line.right + first_word >= edge or (
        after.text[0].islower() and not is_finished and line.right > (line.left + edge) / 2
    )


def _is_narrow_prose(lines: Sequence[Line]) -> bool:
    """Return whether most lines are words from the middle of a sentence, in a column of even width."""
    usual = median_low(map(width, lines))
    carried_on = sum(
        line.text[0].islower() and _WORDS.fullmatch(line.text) is not None and width(line) > 0.7 * usual
        for line in lines
    )
    return carried_on > max(len(lines) / 2, 3)


def _is_list(line: Line, beside: Sequence[Line], edge: float) -> bool:
    """Return whether the line is among short entries, as in an index. Few of those come near the longest."""
    width = edge - line.left
    full = sum(each.right > edge - 0.15 * width for each in beside)
    return width < _NARROW * line.size and 3 * full < len(beside) and len(beside) > 5


def continues_across_pages(last: Line, first: Line) -> bool:
    """Return whether a sentence goes from the `last` line of one page to the `first` of the next."""
    if last.table or first.table or last.text.endswith(SENTENCE_END) or abs(last.size - first.size) > 0.5:
        return False
    is_mid_sentence = first.text[0].isalpha() and not first.text[0].isupper()
    is_mid_sentence = is_mid_sentence or line_separator(last.text, first.text) != " "
    is_new_item = BULLET.match(first.text) or heading_number(first.text)
    return is_mid_sentence and not is_new_item and (is_broken(last.text) or width(last) > 16 * last.height)
