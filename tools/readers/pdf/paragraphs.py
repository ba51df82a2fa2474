"""Joining a PDF's lines into paragraphs, without running headers and the line breaks of typesetting."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from statistics import median_low

from memory.language.scripts import starts_full_width
from memory.language.section_numbers import heading_number
from tools.readers.headings.blocks import LARGE
from tools.readers.headings.running_headers import EdgeLine, is_page_number, running_lines
from tools.readers.pdf.lines import BULLET, Line, line_separator
from tools.readers.pdf.page import SOFT_HYPHEN, Box

_MARGIN = 0.16
_EDGE_LINES = 3
_SAME_PLACE = 6
_NARROW = 24
"""A width, in ems. One tall symbol would upset a measure in heights of a line."""
_SENTENCE_END = tuple(".!?:。！？：；")
_COMPOUND = re.compile(r"(?<!\w)(?=(\w++-\w++))")
_BROKEN_WORD = re.compile(rf"(?<!\w)(\w*+){SOFT_HYPHEN}(?=(\w*+))")


def without_running_lines(pages: Sequence[list[Line]], boxes: Sequence[Box], body: float) -> list[list[Line]]:
    """Return the pages without their headers, footers and page numbers. `body` is the body's font size."""
    outermost = [
        (distance, page, line)
        for page, (lines, box) in enumerate(zip(pages, boxes, strict=True))
        for line, distance in _at_edges(lines, box)
    ]
    edges: dict[EdgeLine, Line] = {}
    place = -math.inf
    for distance, page, line in sorted(outermost, key=lambda each: each[0]):
        place = distance if distance - place > _SAME_PLACE else place
        edges[EdgeLine(page, place, line.text, line.bold or line.size > LARGE * body)] = line
    running = {id(edges[edge]) for edge in running_lines(list(edges), len(pages))}
    kept = [[line for line in lines if id(line) not in running] for lines in pages]
    # Pages that hold nothing but one recurring line would otherwise make an empty document.
    return (
        kept if any(kept) else [[line for line in lines if not is_page_number(line.text)] for lines in pages]
    )


def _at_edges(lines: Sequence[Line], box: Box) -> Iterator[tuple[Line, float]]:
    """Yield the few outermost lines that are set off from the rest, each with its distance from the edge."""
    margin = _MARGIN * (box.bottom - box.top)
    for sign, gaps in (
        (1, [(line.top - box.top, line) for line in lines]),
        (-1, [(box.bottom - line.bottom, line) for line in lines]),
    ):
        outermost = sorted(gaps, key=lambda pair: pair[0])[: _EDGE_LINES + 1]
        for at, (distance, line) in enumerate(outermost[:_EDGE_LINES]):
            if line.is_ruled or (distance > margin and not is_page_number(line.text)):
                break
            is_last = at + 1 == len(outermost)
            if is_last or outermost[at + 1][0] - distance > 1.5 * line.height or is_page_number(line.text):
                yield from ((each, sign * far) for far, each in outermost[: at + 1])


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
        is_joined = goes_on or line.text.endswith(SOFT_HYPHEN)
        if at in forced or line.is_row or after.is_row or not is_joined:
            yield first, list(lines[first:at]), tight
            is_indented = 0.5 * size < after.left - line.left < 3 * size and line.text.endswith(_SENTENCE_END)
            tight = (line.is_row and after.is_row) or (is_close and is_alike and not is_indented)
            first = at
    if lines:
        yield first, list(lines[first:]), tight


def _wraps(line: Line, after: Line, beside: Sequence[Line], *, opens: bool) -> bool:
    """Return whether `after` is a new line only because its first word did not fit on `line`.

    `opens` says that `line` is the first of its paragraph, and so may be indented.
    """
    edge = max(each.right for each in beside)
    if BULLET.match(after.text) or line.right - line.left < 8 * line.height or _is_list(line, beside, edge):
        return False
    is_finished = line.text.endswith(_SENTENCE_END)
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


def _is_list(line: Line, beside: Sequence[Line], edge: float) -> bool:
    """Return whether the line is among short entries, as in an index. Few of those come near the longest."""
    width = edge - line.left
    full = sum(each.right > edge - 0.15 * width for each in beside)
    return width < _NARROW * line.size and 3 * full < len(beside) and len(beside) > 5


def continues_across_pages(last: Line, first: Line) -> bool:
    """Return whether a sentence goes from the `last` line of one page to the `first` of the next."""
    if last.is_row or first.is_row or last.text.endswith(_SENTENCE_END) or abs(last.size - first.size) > 0.5:
        return False
    is_mid_sentence = first.text[0].islower() or not line_separator(last.text, first.text)
    is_new_item = BULLET.match(first.text) or heading_number(first.text)
    return is_mid_sentence and not is_new_item and last.right - last.left > 16 * last.height


def compounds_in(pages: Sequence[Sequence[Line]]) -> set[str]:
    """Return the words that the document hyphenates within a line, in lower case."""
    hyphenated = (line.text for lines in pages for line in lines if "-" in line.text)
    return {word for text in hyphenated for word in _COMPOUND.findall(text.lower())}


def paragraph_text(lines: Sequence[Line], compounds: Collection[str]) -> str:
    """Join a paragraph's lines. A hyphen at a line's end goes, unless the word is one of `compounds`."""

    def mend(broken: re.Match[str]) -> str:
        head, tail = broken.groups()
        is_one_word = head.isalpha() and tail[:1].islower() and f"{head}-{tail}".lower() not in compounds
        return head if is_one_word else f"{head}-"

    text = lines[0].text + "".join(
        line_separator(line.text, after.text) + after.text for line, after in pairwise(lines)
    )
    return _BROKEN_WORD.sub(mend, text) if SOFT_HYPHEN in text else text
