"""Putting a document's text together, for formats whose source is not itself readable."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from memory.text import CELL_BREAK
from tools.document import Content
from tools.readers import limits
from tools.readers.headings.blocks import Block
from tools.readers.headings.inference import infer_headings
from tools.readers.headings.numbered import clause_title
from tools.readers.headings.outline import Heading, composed, on_one_line, with_outline
from tools.tables.grids import escaped


class Writer:
    """Collects a document's paragraphs, headings and tables in order, and builds its `Content`."""

    def __init__(self) -> None:
        self.length = 0
        self.headings: list[Heading] = []
        self._parts: list[str] = []
        self._blocks: list[Block] = []

    def paragraph(self, text: str, *, size: float = 0, bold: bool = False, tight: bool = False) -> int:
        """Add a paragraph and return the offset at which it starts.

        `size` is in points, and `tight` leaves no blank line above it.
        """
        text = composed(text)
        if not text.strip():
            return self.length
        gap = "" if not self._parts else "\n" if tight else "\n\n"
        start = self.length + len(gap)
        self._parts += (gap, text)
        self.length = start + len(text)
        limits.check_text(self.length)
        self._blocks.append(Block(on_one_line(text), start, size, bold, apart=not tight))
        return start

    def continue_paragraph(self, gap: str, text: str) -> int:
        """Add text to the last paragraph and return its offset. A word split by the join is closed up."""
        text = composed(text)
        if self._parts[-1].endswith("-") and self._parts[-1][-2:-1].isalpha():
            self._parts[-1], self.length, gap = self._parts[-1][:-1], self.length - 1, ""
        self._parts += (gap, text)
        self.length += len(gap) + len(text)
        return self.length - len(text)

    def heading(self, title: str, rank: float) -> None:
        if title := on_one_line(title):
            self.headings.append(Heading(clause_title(title), rank, self.paragraph(title)))

    def table(self, rows: Iterable[Sequence[str]]) -> None:
        for index, cells in enumerate(cells for cells in rows if any(map(str.strip, cells))):
            self.paragraph(row_text(cells), tight=index > 0)

    def content(self, page_starts: Sequence[int] = ()) -> Content:
        """Return the text with its outline. If fewer than two headings were marked, more are inferred."""
        headings = self.headings
        if len(headings) < 2:
            marked = {heading.start for heading in headings}
            inferred = [each for each in infer_headings(self._sized_blocks()) if each.start not in marked]
            top = min((each.rank for each in inferred), default=0)
            headings = [*(replace(each, rank=top) for each in headings), *inferred]
        return with_outline("".join(self._parts), headings, page_starts)

    def _sized_blocks(self) -> list[Block]:
        """Return the paragraphs with their font sizes as multiples of the body's."""
        body = body_size((block.size, block.text) for block in self._blocks)
        # Where most is bold, bold marks nothing.
        bold_marks = 2 * sum(len(block.text) for block in self._blocks if block.bold) < self.length
        return [
            replace(block, size=round(block.size / body, 2) or 1.0, bold=block.bold and bold_marks)
            for block in self._blocks
        ]


def row_text(cells: Sequence[str]) -> str:
    """Write a table's row as one line. Empty cells stay, so that columns can be told apart."""
    return CELL_BREAK.join(escaped(on_one_line(cell)) for cell in cells)


def body_size(texts: Iterable[tuple[float, str]]) -> float:
    """Return the font size that most of the text is set in, given pairs of size and text."""
    lengths = Counter[float]()
    for size, text in texts:
        if size:
            lengths[size] += len(text)
    return max(lengths, key=lengths.__getitem__, default=1.0)
