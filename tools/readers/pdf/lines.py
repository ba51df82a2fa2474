"""A page's lines and tables in reading order.

That is the order of drawing, except that columns are taken one at a time and a value goes with its label.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memory.language.section_numbers import heading_number
from memory.text import CELL_BREAK
from tools.readers.pdf.columns import column_blocks
from tools.readers.pdf.filled import beside_labels
from tools.readers.pdf.geometry import Box, Word, bounds, gap_across, gap_down, height, is_level
from tools.readers.pdf.phrases import COLONS, LABEL_GAP, Phrase, cells_of, phrases_of, with_stretched_lines
from tools.readers.pdf.tables.continued import extend
from tools.readers.pdf.tables.ruled import ruled_tables
from tools.readers.pdf.tables.table import Table
from tools.readers.pdf.tables.unruled import unruled_tables

_BLOCK_LINES = 8


@dataclass(slots=True, eq=False)
class Line:
    """A line of text with its box and font, or a whole table. A line with wide gaps is a table of one row."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float = 0
    bold: bool = False
    table: Table | None = None
    is_pale: bool = False

    @property
    def height(self) -> float:
        return self.bottom - self.top


def lines_of(words: Sequence[Word], rules: Sequence[Box]) -> list[Line]:
    """Return the lines that a page's words make, in reading order."""
    tables, boxed, rest = ruled_tables(words, rules)
    entries = [Phrase.of([word]) for word in rest if word.first < 0]
    blocks = column_blocks(with_stretched_lines(phrases_of(word for word in rest if word.first >= 0)))
    for entry in entries:
        min(blocks, key=lambda block: _distance(block, entry)).append(entry)
    lines = [line for block in blocks for line in _lines_of_block(block, rules)]
    for table in tables:
        _insert(lines, [_table_line(table)])
    if boxed:
        _insert(lines, [line for box in boxed for line in _lines_of_block(phrases_of(box), rules)])
    return list(_with_headers_joined(lines))


def _distance(block: Sequence[Phrase], entry: Phrase) -> float:
    return min(
        (max(gap_across(each, entry), 0) + 5 * max(gap_down(each, entry), 0) for each in block), default=0
    )


def _lines_of_block(block: Sequence[Phrase], rules: Sequence[Box]) -> list[Line]:
    tables, rest = unruled_tables(block, rules)
    groups = [part for group in beside_labels(rest, rules) for part in _without_corner_note(group)]
    if sum(phrase.first < 0 for phrase in block) > 1:  # The parts of a form are drawn in any order.
        groups = _from_the_top(groups)
    lines = [_line(group, groups[max(at - 1, 0) : at + 2]) for at, group in enumerate(groups)]
    for table in tables:
        _insert(lines, [_table_line(table)])
    return lines


def _from_the_top(groups: Sequence[list[Phrase]]) -> list[list[Phrase]]:
    """Sort lines by their height. A label keeps the lines beside it that were drawn right after it."""
    tops = [group[0].top for group in groups]
    label: Phrase | None = None
    for at, group in enumerate(groups):
        if label and group[0].left > label.right and -2 < label.top - tops[at] < LABEL_GAP * height(label):
            tops[at] = label.top
        else:
            label = group[-1] if group[-1].text.endswith(COLONS) else None
    return [groups[at] for at in sorted(range(len(groups)), key=tops.__getitem__)]


def _insert(lines: list[Line], added: Sequence[Line]) -> None:
    """Put lines after the nearest one above them, or else before the first that is not above them."""
    box = bounds(added)
    above = [at for at, line in enumerate(lines) if line.top < box.top + 1]
    over = [at for at in above if gap_across(lines[at], box) < 0]
    at = max(over, key=lambda at: lines[at].bottom, default=-1) + 1
    # Whatever stands a little to the side, such as a short caption, still comes first.
    # So does a block beside the last one, such as the dates beside an invoice's address.
    while at in above and (
        lines[at].top >= lines[max(at - 1, 0)].top - 1
        or (at in over and any(is_level(lines[at], line) for line in lines[max(at - _BLOCK_LINES, 0) : at]))
    ):
        at += 1
    lines[at:at] = added


def _without_corner_note(phrases: list[Phrase]) -> Iterator[list[Phrase]]:
    """Part a numbered heading from a note in the far corner, such as the unit of a table."""
    if len(phrases) == 2:
        heading, note = phrases
        is_far = note.left - heading.right > LABEL_GAP * height(note)
        if is_far and heading.font()[1] and not note.font()[1] and heading_number(heading.text):
            yield from ([heading], [note])
            return
    yield phrases


def _line(phrases: Sequence[Phrase], neighbours: Sequence[Sequence[Phrase]]) -> Line:
    """Join phrases into a line. Narrow gaps part cells too, if a neighbouring line has as many phrases."""
    if len(phrases) == 1:
        only = phrases[0]
        return Line(
            only.text,
            only.left,
            only.top,
            only.right,
            only.bottom,
            *only.font(),
            is_pale=only.words[0].style.is_pale,
        )
    is_regular = len(phrases) > 2 and sum(len(each) == len(phrases) for each in neighbours) > 1
    cells, box = cells_of(phrases, is_regular=is_regular), bounds(phrases)
    texts = [cell.text for cell in cells]
    table = Table([texts], [bounds([cell]) for cell in cells], box) if len(cells) > 1 else None
    main = max(phrases, key=lambda phrase: len(phrase.text))
    return Line(CELL_BREAK.join(texts), *box, *main.font(), table)


def _table_line(table: Table) -> Line:
    return Line("\n".join(map(CELL_BREAK.join, table.rows)), *table.box, table=table)


def _with_headers_joined(lines: Sequence[Line]) -> Iterator[Line]:
    """Join each table to a row of ruled cells just above it: some tables rule nothing but their header."""
    before: Line | None = None
    for line in lines:
        header = before.table if before and before.table and len(before.table.rows) == 1 else None
        is_under = header and header.is_ruled and gap_down(header.box, line) < 2 * height(header.box)
        if header and is_under and line.table and extend(header, line.table):
            header.box = bounds([header.box, line])
            before = _table_line(header)
            continue
        if before:
            yield before
        before = line
    if before:
        yield before
