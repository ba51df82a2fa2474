"""Writing a formatted document's parts as plain text with an outline."""

import re
from collections.abc import Iterable, Iterator
from itertools import count

from tools.document import Content
from tools.readers.body.grid import flattened
from tools.readers.body.parts import Notes, Paragraph, Part, Table
from tools.readers.headings.outline import on_one_line
from tools.readers.headings.running_headers import SEPARATORS, states_something
from tools.readers.writer import Writer, body_size

_BETWEEN_NUMBERS = re.compile(r"(?<=\d) *\n\s*(?=\d)")
_PAGE = "\ufffc"
"""Stands for a page's number."""
_PAGE_COUNT = re.compile(rf"(?i:\b(?:page|seite) ?|第 ?)?{_PAGE}+(?: ?(?:/|\w{{1,3}}) ?{_PAGE}+)?(?: ?页)?")


def content_of(parts: Iterable[Part], notes: Notes | None = None) -> Content:
    """Return the text and outline of the parts, with the notes and the margins at the end."""
    body = _Body()
    body.add(parts)
    for mark, note in notes.in_order() if notes else ():
        if text := one_line_text(note):
            body.writer.paragraph(f"{mark} {text}")
    for text in dict.fromkeys(map(_stated_in, notes.margins if notes else ())):
        if text:
            body.writer.paragraph(text)
    return body.writer.content()


def _stated_in(margin: list[Part]) -> str:
    """Return a header or a footer without its page number, or nothing if it is only a running title."""
    for paragraph in paragraphs_in(margin):
        runs = [run._replace(text=_PAGE) if run.font.is_page_number else run for run in paragraph.runs]
        paragraph.runs, paragraph.rank = runs, None
    lines = [_PAGE_COUNT.sub(" ", line).strip(SEPARATORS) for line in content_of(margin).text.split("\n")]
    return "\n".join(map(on_one_line, filter(None, lines))) if any(map(states_something, lines)) else ""


def one_line_text(parts: Iterable[Part]) -> str:
    return _joined(paragraph.text for paragraph in paragraphs_in(parts))


def paragraphs_in(parts: Iterable[Part]) -> Iterator[Paragraph]:
    """Yield the paragraphs in order, including those in tables."""
    for part in parts:
        if isinstance(part, Paragraph):
            yield part
        else:
            yield from paragraphs_in(_parts_in(part))


class _Body:
    """Passes paragraphs and tables to a `Writer`."""

    def __init__(self) -> None:
        self.writer = Writer()
        self._was_item = False
        self._inner_table_numbers = count(1)

    def add(self, parts: Iterable[Part]) -> None:
        for part in parts:
            if isinstance(part, Paragraph):
                self._add_paragraph(part)
            elif _is_layout(part):
                self.add(_parts_in(part))
            else:
                self._add_table(part)

    def _add_paragraph(self, paragraph: Paragraph) -> None:
        if not paragraph.text:
            return
        if paragraph.rank:
            self.writer.heading(paragraph.text, paragraph.rank)
        else:
            runs = [run for run in paragraph.runs if run.is_shown and run.text.strip()]
            self.writer.paragraph(
                paragraph.text,
                size=body_size((run.font.size, run.text) for run in runs) if runs[0].font.size else 0,
                bold=all(run.font.is_bold for run in runs),
                tight=paragraph.is_tight or (self._was_item and bool(paragraph.label)),
            )
        self._was_item = not paragraph.rank and bool(
            paragraph.label or (paragraph.is_tight and self._was_item)
        )

    def _add_table(self, table: Table) -> None:
        """Add a table. One inside a cell follows it, under a mark that stays in the cell."""
        inner: list[tuple[str, Table]] = []
        texts = []
        for row in table.rows:
            marks: dict[str, Table] = {}
            texts.append([_joined(self._in_cell(part, marks) for part in cell.parts) for cell in row.cells])
            inner += [
                (mark if mark in texts[-1][0] else f"{mark} {texts[-1][0]}", marks[mark]) for mark in marks
            ]
        titles, rows = flattened(table, texts)
        for title in titles:
            self.writer.paragraph(title)
        self.writer.table(rows)
        self._was_item = False
        for caption, each in inner:
            self.writer.paragraph(caption.strip())
            self._add_table(each)

    def _in_cell(self, part: Part, marks: dict[str, Table]) -> str:
        """Return what stands in a cell for one of its parts. A table of records is added to `marks`."""
        if isinstance(part, Paragraph):
            return part.text
        if len(part.rows) < 2 or _is_layout(part):
            return _joined(self._in_cell(each, marks) for each in _parts_in(part))
        mark = f"[t{next(self._inner_table_numbers)}]"
        marks[mark] = part
        return mark


def _is_layout(table: Table) -> bool:
    """Return whether a table only frames ordinary text or divides the page."""
    if all(len(row.cells) < 2 for row in table.rows):
        return True
    return any(each.rank and each.text for each in paragraphs_in(_parts_in(Table(table.rows[1:]))))


def _parts_in(table: Table) -> Iterator[Part]:
    return (part for row in table.rows for cell in row.cells for part in cell.parts)


def _joined(lines: Iterable[str]) -> str:
    """Put lines on one line. A semicolon keeps 10 above 200 from reading as 10 200."""
    return on_one_line(_BETWEEN_NUMBERS.sub("; ", "\n".join(lines)))
