"""Writing the pages' lines as one text, in which paragraphs and tables go on over page breaks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from tools.document import Content
from tools.readers.headings.outline import Heading
from tools.readers.limits import UNREAD_PAGE
from tools.readers.pdf.bookmarks import Bookmark, located, title_of
from tools.readers.pdf.geometry import height
from tools.readers.pdf.layout import Layout
from tools.readers.pdf.lines import Line
from tools.readers.pdf.paragraphs import continues_across_pages, paragraphs
from tools.readers.pdf.tables.continued import extend, repeats_header
from tools.readers.pdf.tables.table import Table
from tools.readers.pdf.text import Spelling, is_broken, joined_lines, line_separator
from tools.readers.writer import Writer, row_text

_NOTES_AT_BREAK = 2
_FOOTNOTE_LINES = 30


def write(
    pages: Sequence[Layout], unread: Collection[int], bookmarks: Mapping[int, Sequence[Bookmark]], body: float
) -> Content:
    """Build the text from the pages' lines, with a heading for each bookmark. `unread` has page indexes."""
    spelling = Spelling([line.text for page in pages for line in page.lines])
    _mend_around_notes([line for page in pages for line in page.lines])
    goes_on = _join_pages(pages, bookmarks, body)
    writer, page_starts = Writer(), []
    asides: list[str] = []
    written: set[str] = set()
    for index, page in enumerate(pages):
        marked = list(located(bookmarks[index], page.lines))
        starts: dict[int, int] = {}
        for first, group, tight in paragraphs(page.lines, {line for line, _ in marked}, body):
            line, is_continued = group[0], not first and index in goes_on
            if line.table:
                starts[first] = _write_table(writer, line, spelling, tight=tight or is_continued)
                continue
            text = spelling.mended(joined_lines(each.text for each in group))
            if is_continued:
                starts[first] = writer.continue_paragraph(goes_on[index], text)
            else:
                starts[first] = writer.paragraph(text, size=line.size, bold=line.bold, tight=tight)
        if index in unread:  # A reader of the text must be able to tell that something is missing here.
            starts.setdefault(0, writer.paragraph(UNREAD_PAGE))
        page_starts.append(starts.setdefault(0, writer.length))
        writer.headings += [
            Heading(title_of(mark, page.lines[line : line + 1]), mark.depth, starts.get(line, writer.length))
            for line, mark in marked
        ]
        # Each aside is written once, where it interrupts nothing.
        asides += page.asides
        if index + 1 not in goes_on:
            for text in dict.fromkeys(text for text in asides if text not in written):
                writer.paragraph(spelling.mended(text))
            written.update(asides)
            asides = []
    return replace(writer.content(page_starts), unread_pages=[index + 1 for index in sorted(unread)])


def _mend_around_notes(lines: Sequence[Line]) -> None:
    """Make whole each word whose halves are parted by footnotes, at the foot of a column or a page."""
    for at, (line, note) in enumerate(pairwise(lines)):
        if not line.table and 0 < note.size < line.size - 0.5 and is_broken(line.text):
            following = lines[at + 1 : at + _FOOTNOTE_LINES]
            rest = next((each for each in following if each.size >= line.size - 0.5), None)
            if (
                rest
                and rest.top < line.top
                and not rest.table
                and rest.text[0].islower()
                and " " in rest.text
            ):
                tail, rest.text = rest.text.split(" ", 1)
                line.text = joined_lines((line.text, tail))


def _write_table(writer: Writer, line: Line, spelling: Spelling, *, tight: bool) -> int:
    """Write a table's rows, and return the offset of the first."""
    rows = line.table.rows if line.table else []
    starts = [
        writer.paragraph(
            row_text([spelling.mended(cell) for cell in row]),
            size=line.size,
            bold=line.bold,
            tight=tight or at > 0,
        )
        for at, row in enumerate(rows)
    ]
    return starts[0] if starts else writer.length


def _join_pages(
    pages: Sequence[Layout], bookmarks: Mapping[int, Sequence[Bookmark]], body: float
) -> dict[int, str]:
    """Join what goes on over a page break. Return the index of each page that starts so, with the gap."""
    goes_on: dict[int, str] = {}
    whole: Table | None = None
    for index in range(1, len(pages)):
        before, page = pages[index - 1], pages[index]
        if not (before.lines and page.lines) or any(
            at == 0 for at, _ in located(bookmarks[index], page.lines)
        ):
            whole = None
            continue
        whole = _join_tables(before, page, whole, body)
        if whole:
            goes_on[index] = "\n"
        elif continues_across_pages(last := before.lines[-1], first := page.lines[0]):
            if is_broken(last.text):  # The word is mended on the page where it starts.
                tail, _, first.text = first.text.partition(" ")
                last.text = joined_lines((last.text, tail))
                page.lines = page.lines if first.text else page.lines[1:]
            if first.text:
                goes_on[index] = line_separator(last.text, first.text)
    return goes_on


def _join_tables(before: Layout, page: Layout, whole: Table | None, body: float) -> Table | None:
    """Join the table that ends one page to the one that starts the next, and return it with all its rows.

    `whole` is the table that the page before carried on, if any. Each page keeps its own rows.
    """
    ends = [at for at, line in enumerate(before.lines) if line.table][-1:]
    starts = [at for at, line in enumerate(page.lines) if line.table][:1]
    if not (
        ends and starts and (last := before.lines[ends[0]].table) and (part := page.lines[starts[0]].table)
    ):
        return None
    table = whole if whole and ends == [0] else replace(last, rows=list(last.rows))
    below, above = before.lines[ends[0] + 1 :], page.lines[: starts[0]]
    # A note such as "continued" may stand at the break, but a title starts a new table.
    if below or above:
        is_cut = last.box.bottom > before.box.top + 0.75 * height(before.box) and repeats_header(table, part)
        is_title = any(line.bold or line.size > body for line in above) and not any(
            line.text and above[0].text.startswith(line.text) for line in before.lines
        )
        if not is_cut or is_title or max(len(below), len(above)) > _NOTES_AT_BREAK:
            return None
    count = len(table.rows)
    if count == len(part.rows) == 1 or not extend(table, part):
        return None
    last.rows[-1:], part.rows = table.rows[count - 1 : count] if last.rows else [], table.rows[count:]
    before.asides += [line.text for line in (*below, *above)]
    before.lines, page.lines = before.lines[: ends[0] + 1], page.lines[starts[0] :]
    return table
