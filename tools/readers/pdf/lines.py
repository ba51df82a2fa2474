"""A page's lines in reading order.

That is the order of drawing, except that columns are taken one at a time, however they were drawn.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from memory.language.scripts import starts_full_width
from memory.language.section_numbers import heading_number
from memory.text import CELL_BREAK
from tools.readers.pdf.page import SOFT_HYPHEN, Box, Page, Word
from tools.readers.pdf.tables import TableRow, ruled_rows

BULLET = re.compile(
    r"[•◦▪■●○◆□√‣·*–\uf000-\uf8ff-] |\(?(?:\d{1,2}|[a-z]|[ivx]{1,4})\) |[（(]\d{1,2}[）)]|\[\d+\] "
)
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
# Gaps, in heights of a line.
_PHRASE_GAP = 0.8
_CELL_GAP = 1.8
_LABEL_GAP = 5
_COLUMN_LINES = 4
_TABLE_ROWS = 3
_PROSE_WIDTH = 9


@dataclass(slots=True)
class Line:
    """A line of text or a part of one, with its box and font. `is_ruled` marks a row of a ruled table."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float = 0
    bold: bool = False
    is_row: bool = False
    is_ruled: bool = False

    @property
    def height(self) -> float:
        return self.bottom - self.top


def lines_of(page: Page) -> list[Line]:
    """Return the page's lines in reading order, with each row of a table as one line."""
    words = list(page.words())
    rows = ruled_rows(words, list(page.rules())) if words else []
    phrases = _by_column(list(_phrases(page, words, rows)))
    groups: list[list[Line]] = []
    for phrase in phrases:
        last = groups[-1][-1] if groups else None
        if last and not (last.is_ruled or phrase.is_ruled) and _shares_line(last, phrase):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
    lines = [_joined_line(group, groups[max(at - 1, 0) : at + 2]) for at, group in enumerate(groups)]
    for table in _unruled_tables(lines):
        _restore_empty_cells([(lines[at], groups[at]) for at in table])
    return lines


def line_separator(before: str, after: str) -> str:
    """Return what goes between two lines of one paragraph: a space, or nothing."""
    is_unspaced = starts_full_width(before[-1:]) and starts_full_width(after)
    return "" if is_unspaced or before.endswith(SOFT_HYPHEN) else " "


def _phrases(page: Page, words: Sequence[Word], rows: Sequence[TableRow]) -> Iterator[Line]:
    """Yield the runs of words that stand close together on one line, and whole rows of ruled tables."""
    row_words = [row.words for row in rows]
    in_rows = {word.first for each in row_words for word in each}
    row_at = {each[0].first: row for each, row in zip(row_words, rows, strict=True)}
    run: list[Word] = []
    for word in words:
        if run and (word.first in in_rows or not _follows(run[-1], word)):
            yield _phrase(page, run)
            run = []
        if row := row_at.get(word.first):
            text = CELL_BREAK.join(_text(cell) for cell in row.cells)
            yield Line(text, *_bounding_box(row.words), is_row=True, is_ruled=True)
        elif word.first not in in_rows:
            run.append(word)
    if run:
        yield _phrase(page, run)


def _follows(before: Word, word: Word) -> bool:
    """Return whether `word` stands close beside `before`, on the same line."""
    if word.top == before.top and 0 <= word.left - before.right < _PHRASE_GAP * (word.bottom - word.top):
        return True  # The usual case, made quick.
    height = max(before.bottom - before.top, word.bottom - word.top)
    is_level = min(before.bottom, word.bottom) - max(before.top, word.top) > 0.3 * height
    return is_level and max(word.left - before.right, before.left - word.right) < _PHRASE_GAP * height


def _shares_line(before: Line, phrase: Line) -> bool:
    # A note in the far corner, such as the unit of a table, is no part of the heading beside it.
    is_far = phrase.left - before.right > _LABEL_GAP * phrase.height
    if is_far and before.bold and not phrase.bold and heading_number(before.text):
        return False
    overlap = min(before.bottom, phrase.bottom) - max(before.top, phrase.top)
    return overlap > 0.4 * min(before.height, phrase.height)


def _phrase(page: Page, words: Sequence[Word]) -> Line:
    # A large initial or a bold lead-in does not make a heading, so both ends must agree.
    size, bold = page.font_of(max(words[:2], key=lambda word: len(word.text)))
    if len(words) > 2:
        last_size, last_bold = page.font_of(max(words[-2:], key=lambda word: len(word.text)))
        size, bold = min(size, last_size) if last_size > 0.8 * size else size, bold and last_bold
    return Line(_text(words), *_bounding_box(words), size, bold)


def _text(words: Sequence[Word]) -> str:
    parts = [word.text for word in words[:1]]
    for before, word in pairwise(words):
        if word.left < before.left:
            parts.append(line_separator(before.text, word.text))
        elif (
            word.left - before.right > 0.08 * (word.bottom - word.top)
            or word.first - before.first == len(before.text) + 1
        ):
            parts.append(" ")  # PDFium also breaks a word at a superscript, with a line end and no gap.
        parts.append(word.text)
    text = "".join(parts).translate(_LIGATURES)
    # Characters beyond the basic plane come as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _bounding_box(parts: Sequence[Word] | Sequence[Line]) -> tuple[float, float, float, float]:
    left, right = min(part.left for part in parts), max(part.right for part in parts)
    return left, min(part.top for part in parts), right, max(part.bottom for part in parts)


def _joined_line(phrases: Sequence[Line], neighbours: Iterable[Sequence[Line]]) -> Line:
    """Join phrases into a line, with cell breaks at wide gaps.

    Narrow gaps part cells too, if a neighbouring line has as many phrases.
    """
    if len(phrases) == 1:
        return phrases[0]
    is_regular = len(phrases) > 2 and sum(len(each) == len(phrases) for each in neighbours) > 1
    text = phrases[0].text
    for before, phrase in pairwise(phrases):
        number = heading_number(f"{text} ")
        is_label = BULLET.fullmatch(f"{text} ") or (number and len(number.label) >= len(text))
        allowed = _LABEL_GAP if is_label and len(phrases) == 2 else _CELL_GAP
        parts_cells = is_regular or phrase.left - before.right > allowed * phrase.height
        text += (CELL_BREAK if parts_cells else " ") + phrase.text
    main = max(phrases, key=lambda phrase: len(phrase.text))
    return Line(text, *_bounding_box(phrases), main.size, main.bold, is_row=CELL_BREAK in text)


def _unruled_tables(lines: Sequence[Line]) -> list[list[int]]:
    """Return the line indexes of each run of close rows. A line with one cell may stand between two rows."""
    tables: list[list[int]] = []
    for at, line in enumerate(lines):
        if line.is_row and not line.is_ruled:
            steps = at - tables[-1][-1] if tables else 0
            if not (0 < steps <= 2 and 0 < line.top - lines[at - steps].top < 2 * steps * line.height):
                tables.append([])
            tables[-1].append(at)
    return [table for table in tables if len(table) >= _TABLE_ROWS]


def _restore_empty_cells(rows: Sequence[tuple[Line, Sequence[Line]]]) -> None:
    """Rewrite a table's rows with their empty cells.

    The fullest rows show the columns. Another row follows them if each of its phrases is under one.
    """
    most = max(line.text.count(CELL_BREAK) + 1 for line, _ in rows)
    full = [phrases for line, phrases in rows if len(phrases) == line.text.count(CELL_BREAK) + 1 == most]
    columns = [Box(*_bounding_box(cells)) for cells in zip(*full, strict=True)]
    if any(before.right > after.left for before, after in pairwise(columns)):
        return
    for line, phrases in rows:
        cells = [
            [phrase for phrase in phrases if phrase.left < column.right and column.left < phrase.right]
            for column in columns
        ]
        if [phrase for cell in cells for phrase in cell] == list(phrases) and sum(map(bool, cells)) > 1:
            line.text = CELL_BREAK.join(" ".join(phrase.text for phrase in cell) for cell in cells)


def _by_column(phrases: list[Line], most: int = 4) -> list[Line]:
    """Order the phrases one column at a time. `most` bounds how often the page is split."""
    gutter = _gutter(phrases) if most > 1 else None
    if gutter is None:
        return phrases
    # Whatever crosses the gutter, such as a title, ends the columns above it.
    ordered: list[Line] = []
    band: list[tuple[int, Line]] = []
    for at, phrase in sorted(enumerate(phrases), key=lambda pair: pair[1].top):
        if phrase.left < gutter < phrase.right:
            ordered += [*_band_by_column(band, gutter, most), phrase]
            band = []
        else:
            band.append((at, phrase))
    return ordered + _band_by_column(band, gutter, most)


def _band_by_column(band: Iterable[tuple[int, Line]], gutter: float, most: int) -> list[Line]:
    """Order a horizontal band of the page by column, if both sides of the gutter are running text."""
    drawn = [phrase for _, phrase in sorted(band, key=lambda pair: pair[0])]
    left = [phrase for phrase in drawn if phrase.left < gutter]
    right = [phrase for phrase in drawn if phrase.left >= gutter]
    if not (_is_running_text(left) and _is_running_text(right)):
        return drawn
    return _by_column(left, most - 1) + _by_column(right, most - 1)


def _gutter(phrases: Sequence[Line]) -> float | None:
    """Return the position of the gap between two columns: just left of where many lines of prose start."""
    prose = [phrase for phrase in phrases if _is_prose(phrase)]
    for edge, count in Counter(round(phrase.left) for phrase in prose).most_common(4):
        if count >= _COLUMN_LINES and sum(phrase.right < edge - 2 for phrase in prose) >= _COLUMN_LINES:
            return edge - 2
    return None


def _is_prose(phrase: Line) -> bool:
    return not phrase.is_row and phrase.right - phrase.left > _PROSE_WIDTH * phrase.height


def _is_running_text(phrases: Sequence[Line]) -> bool:
    """Return whether the phrases are prose. Unlike a table's cells, many of its lines start mid-sentence."""
    prose = [phrase.text for phrase in phrases if _is_prose(phrase)]
    carried_on = sum(text[0].islower() or starts_full_width(text) for text in prose)
    is_mostly_prose = 2 * sum(map(len, prose)) > sum(len(phrase.text) for phrase in phrases)
    return is_mostly_prose and (4 * carried_on >= len(prose) or len(prose) >= 5 * _COLUMN_LINES)
