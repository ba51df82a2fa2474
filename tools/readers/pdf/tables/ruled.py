"""Reading tables with ruled cells, whose text may wrap or be missing without upsetting the row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from tools.readers.body.grid import SEE_ABOVE, is_amount
from tools.readers.pdf.geometry import (
    Box,
    HeightIndex,
    Word,
    bounds,
    by_line,
    height,
    holds,
    width,
)
from tools.readers.pdf.tables.bands import FEW_BANDS, Band, bands_of, grids_of
from tools.readers.pdf.tables.table import (
    Cells,
    Table,
    has_figure,
    is_wide_gap,
    rows_of,
    with_one_header,
    words_of,
)
from tools.readers.pdf.text import is_figure, is_year, joined_words

_PROSE_LINES = 12
_COMB_BOX = 26


def ruled_tables(
    words: Sequence[Word], rules: Sequence[Box]
) -> tuple[list[Table], list[list[Word]], list[Word]]:
    """Return the ruled tables, the words of each box that holds more than a cell's text, and the rest."""
    tables: list[Table] = []
    boxed: list[list[Word]] = []
    taken: set[Word] = set()
    grids = sorted(grids_of(rules), key=lambda grid: width(bounds(grid[0])))
    placed = HeightIndex(words if grids else ())
    for level, upright in grids:
        box = bounds([*level, *upright])
        inside = [word for word in placed.beside(box) if holds(box, word) and word not in taken]
        bands = bands_of(inside, level, upright)
        for part in _parts(bands):
            if _has_unruled_columns(part):
                continue
            if len(part) == 1 and _is_comb(part[0]):
                first, *others = words_of(part[0].cells)
                first.text = "".join(joined_words(cell) or " " for cell in part[0].cells).strip()
                first.right, cells = others[-1].right, [others]
            elif len(part) <= FEW_BANDS and any(map(_is_panels, part)):
                boxed += (cells := [cell for band in part for cell in band.cells if cell])
            elif table := _table(part):
                tables.append(table)
                cells = [cell for band in part for cell in band.cells]
            else:
                continue
            taken.update(words_of(cells))
    return tables, boxed, [word for word in words if word not in taken]


def _parts(bands: Sequence[Band]) -> Iterator[list[Band]]:
    """Split a grid where its columns change. A band of one cell is a row only between like rows."""
    part: list[Band] = []
    walls: set[float] = set()
    for at, band in enumerate(bands):
        own = set(band.walls)
        if len(own) == 2:
            fits = bool(part) and at + 1 < len(bands) and bands[at + 1].walls == part[-1].walls
        else:
            fits = own <= walls or walls <= own
        if not fits and part:
            yield part
            part, walls = [], set()
        if fits or len(own) > 2:
            part.append(band)
            walls |= own
    if part:
        yield part


def _is_comb(band: Band) -> bool:
    """Return whether a band is a field of a form that has a small box for each character."""
    texts = [joined_words(cell) for cell in band.cells if cell]
    is_narrow = all(right - left < _COMB_BOX for left, right in pairwise(band.walls))
    return is_narrow and len(texts) > 2 and all(len(text) == 1 for text in texts)


def _has_unruled_columns(bands: Sequence[Band]) -> bool:
    """Return whether rules part only groups of columns, so that a cell holds figures side by side."""
    lines = [line for band in bands for cell in band.cells[1:] for line in by_line(cell)]
    several = sum(_has_only_figures(line) and any(map(is_wide_gap, line, line[1:])) for line in lines)
    return several > 2 and 5 * several > len(lines)


def _has_only_figures(line: Sequence[Word]) -> bool:
    return all(is_figure(word.text) or (len(word.text) == 1 and not word.text.isalpha()) for word in line)


def _is_panels(band: Band) -> bool:
    """Return whether the band's cells are boxes side by side, each with a list or a column of its own."""

    def is_list(lines: Sequence[Sequence[Word]]) -> bool:
        parted = [
            line
            for line in lines
            if any(after.left - word.right > 1.8 * height(word) for word, after in pairwise(line))
        ]
        return (
            len(parted) > 1
            and 2 * len(parted) >= len(lines)
            and any(has_figure(line[-1:]) for line in parted)
        )

    cells = [by_line(cell) for cell in band.cells if cell]
    is_prose = all(len(lines) > _PROSE_LINES and len(words_of(lines)) > 4 * len(lines) for lines in cells)
    # A box of nothing but figures needs the names in the box beside it.
    has_bare_figures = any(
        len(lines) > 2 and 2 * sum(map(_has_only_figures, lines)) > len(lines) for lines in cells
    )
    return is_prose or (any(map(is_list, cells)) and not has_bare_figures)


def _table(bands: Sequence[Band]) -> Table | None:
    xs = sorted({wall for band in bands for wall in band.walls})
    rows: list[Cells] = []
    for band in bands:
        row: Cells = [[] for _ in xs[1:]]
        for left, cell, is_open in zip(band.walls, band.cells, band.is_open, strict=False):
            above = rows[-1][xs.index(left)] if is_open and rows else []
            row[xs.index(left)] = _repeated(above, is_first=left == xs[0]) if above else cell
        rows += _split(row, is_main=len(bands) <= FEW_BANDS)
    if not any(sum(map(bool, row)) > 1 for row in rows):
        return None
    used = [
        at
        for at in range(len(xs) - 1)
        if len(rows) < 2 or xs[at + 1] - xs[at] > 12 or any(row[at] for row in rows)
    ]
    table = Table.of(
        [[row[at] for at in used] for row in rows],
        [Box(xs[at], 0, xs[at + 1], 0) for at in used],
        is_ruled=True,
    )
    if len(bands) > 1 and len(rows) > 2 and len(used) == len(xs) - 1 and _has_two_headers(bands, table):
        spans = [range(xs.index(left), xs.index(right)) for left, right in pairwise(bands[0].walls)]
        table.rows = with_one_header(table.rows, spans)
    return table


def _repeated(cell: list[Word], *, is_first: bool) -> list[Word]:
    """Return what stands in the lower rows of a cell that spans rows. An amount must be summed once."""
    text = joined_words(cell)
    is_key = (is_first and text[0].isdecimal()) or is_year(text)
    return [replace(cell[0], text=SEE_ABOVE)] if is_amount(text) and not is_key else cell


def _has_two_headers(bands: Sequence[Band], table: Table) -> bool:
    """Return whether the second band names the columns under the wide cells of the first."""
    upper, lower = bands[:2]
    is_named = not any(map(is_figure, table.rows[1])) or not upper.cells[0]
    return set(upper.walls) < set(lower.walls) and (any(lower.is_open) or is_named)


def _split(row: Cells, *, is_main: bool) -> list[Cells]:
    """Split a band that holds several rows, as in a table that rules only its columns.

    Such a band has stacks of figures, or equally many entries in each cell. `is_main` says that the table
    has few other bands.
    """
    cells = [by_line(cell) for cell in row if cell]
    stacks = [len(lines) for lines in cells if len(lines) > 1 and all(map(has_figure, lines))]
    counts = {len(lines) for lines in cells}
    is_entries = (
        len(counts) == 1
        and max(counts) > 2
        and not any(
            2 * sum(line[0].text[0].islower() for line in lines) >= len(lines)
            and not lines[0][0].text[0].islower()
            for lines in cells
        )
    )
    is_stacked = sum(len(lines) > 1 for lines in cells) > 1 and (
        is_main or len(stacks) > 1 or sum(stacks) > 3
    )
    if len(cells) < 2 or not ((stacks and is_stacked) or (is_main and is_entries)):
        return [row]
    column_of = {word: at for at, cell in enumerate(row) for word in cell}
    return rows_of(
        [
            [[word for word in line if column_of[word] == at] for at in range(len(row))]
            for line in by_line(column_of)
        ]
    )
