"""Reading one page: from its glyphs, drawings and annotations to lines."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tools.readers.pdf.annotations import Annotations
from tools.readers.pdf.check_boxes import drawn_boxes
from tools.readers.pdf.drawings import Drawings
from tools.readers.pdf.filled import entry_words
from tools.readers.pdf.formulas import whole_words
from tools.readers.pdf.geometry import (
    Box,
    Word,
    bounds,
    by_line,
    gap_down,
    height,
    holds,
    middle,
    mirrored,
    set_usual_height,
    touches,
    width,
)
from tools.readers.pdf.justified import close_stretched_spaces
from tools.readers.pdf.line_numbers import without_line_numbers
from tools.readers.pdf.lines import Line, lines_of
from tools.readers.pdf.page import Page
from tools.readers.pdf.right_to_left import in_reading_order, is_right_to_left
from tools.readers.pdf.stamps import without_stamps
from tools.readers.pdf.strikes import slashes_through, with_strikes
from tools.readers.pdf.symbols import spell_symbols
from tools.readers.pdf.tables.walls import cut_at_columns, cut_at_walls
from tools.readers.pdf.unseen import visible
from tools.readers.writer import body_size

_OUTLINED_TEXT = 500
"""A page with this many segments and no text is likely to have had its text turned into drawings."""
RIM = 26
"""In points. No body starts this close to the edge of the paper."""
_TINY = 3
"""A smaller font size is not the true one: bitmap fonts scale their glyphs themselves."""


@dataclass(slots=True)
class Layout:
    """What stands on one page."""

    lines: list[Line]
    box: Box
    asides: list[str] = field(default_factory=list)
    """Watermarks, stamps and the like, which are no part of the running text."""
    pictured: float = 0
    """The share of the page that pictures cover."""
    has_text_layer: bool = False
    """Whether it has the invisible text that OCR adds to a scan."""


def body_size_of(pages: Iterable[Layout]) -> float:
    """Return the font size of the pages' running text."""
    return body_size((line.size, line.text) for page in pages for line in page.lines)


def layout_of(page: Page, form: Any) -> Layout:
    drawings, annotations = Drawings(page), Annotations(page, form)
    rules, box = drawings.rules, page.box
    words = visible(page, list(page.words()), drawings)
    for word in words:
        size = word.style.size
        if size > _TINY and not size < word.bottom - word.top < 1.6 * size and not word.style.angle:
            set_usual_height(word)
        if word.is_placed and page.run_at(word.first) in drawings.after_spaces:
            word.is_placed = False
    words, rules = with_strikes(
        page, words, rules, [*annotations.strokes, *slashes_through(words, drawings.slashes)]
    )
    words = cut_at_walls(page, cut_at_columns(page, words), rules)
    close_stretched_spaces(words)
    spell_symbols(words)
    words, stamps = without_stamps(page, [word for word in words if word.text.strip()])

    entries = [entry for entry in annotations.entries if touches(entry.box, box)]
    boxes, words = drawn_boxes(words, drawings, annotations)
    # A field shows its own state, whatever box is printed under it, and a typed tick has become the box.
    boxes = [
        drawn for drawn in boxes if not any(each.name and holds(each.box, drawn.box) for each in entries)
    ]
    entries = [each for each in entries if not any(holds(drawn.box, each.box) for drawn in boxes)]
    rules = [rule for rule in rules if not any(_is_part_of(rule, each.box) for each in boxes)]
    entries += boxes

    if page.has_right_to_left:
        mirrors = is_right_to_left(words)
        words = in_reading_order(words, mirrors=mirrors)
        if mirrors:
            rules, box = list(map(mirrored, rules)), mirrored(box)
            entries = [entry._replace(box=mirrored(entry.box)) for entry in entries]
    words = without_line_numbers(whole_words(words, rules), box)
    words += entry_words(words, entries)
    lines = [line for part in _apart_from_rims(words, box) for line in lines_of(part, rules)]
    pictured = sum(width(each) * height(each) for each in drawings.pictures) / (width(box) * height(box) or 1)
    if drawings.curves > _OUTLINED_TEXT and not lines:
        pictured = 1
    return Layout(lines, box, stamps, pictured, any(word.style.is_invisible for word in words))


def _apart_from_rims(words: list[Word], page: Box) -> list[list[Word]]:
    """Return the line at the very top of the paper, the body, and the line at the very foot, if it has them.

    A browser prints its header and footer so close to a table that they would pass for rows of it.
    """
    head = [word for word in words if word.top < page.top + RIM]
    foot = [word for word in words if word.bottom > page.bottom - RIM]
    outer = {*head, *foot}
    if not (outer and (body := [word for word in words if word not in outer])):
        return [words]
    head = head if _is_set_off(head, min(body, key=middle)) else []
    foot = foot if _is_set_off(foot, max(body, key=middle)) else []
    outer = {*head, *foot}
    return [part for part in (head, [word for word in words if word not in outer], foot) if part]


def _is_set_off(rim: list[Word], nearest: Word) -> bool:
    if len(by_line(rim)) != 1 or (gap := gap_down(bounds(rim), nearest)) < 0:
        return False
    return rim[0].style.size < nearest.style.size - 0.1 or gap > 1.2 * height(nearest)


def _is_part_of(rule: Box, box: Box) -> bool:
    return touches(rule, box, 1) and max(width(rule), height(rule)) < width(box) + 3
