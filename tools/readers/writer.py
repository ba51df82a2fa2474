"""Putting a document's text together, for formats whose source is not itself readable."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from memory.text import CELL_BREAK
from tools.document import Content
from tools.readers import limits
from tools.readers.headings.blocks import Block
from tools.readers.headings.inference import infer_headings
from tools.readers.headings.numbered import title_in
from tools.readers.headings.outline import Heading, composed, squeeze, with_outline

_EXPONENT = re.compile(r"\s*[-−]?[0-9]+\s*")
_RAISED = str.maketrans("-−0123456789", "⁻⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Writer:
    def __init__(self) -> None:
        self.length = 0
        self.headings: list[Heading] = []
        self._parts: list[str] = []
        self._blocks: list[Block] = []

    def paragraph(self, text: str, *, size: float = 0, bold: bool = False, tight: bool = False) -> int:
        """Returns where it starts. `size` is in points; `tight` leaves no blank line above it."""
        if not text.strip():
            return self.length
        text = composed(text)
        gap = "" if not self._parts else "\n" if tight else "\n\n"
        start = self.length + len(gap)
        self._parts += (gap, text)
        self.length = start + len(text)
        limits.check_text(self.length)
        self._blocks.append(Block(squeeze(text), start, size, bold, apart=not tight))
        return start

    def carry_on(self, gap: str, text: str) -> int:
        """Add to the last paragraph, and close up a word that was hyphenated at its end."""
        text = composed(text)
        if self._parts[-1].endswith("-") and self._parts[-1][-2:-1].isalpha():
            self._parts[-1], self.length, gap = self._parts[-1][:-1], self.length - 1, ""
        self._parts += (gap, text)
        self.length += len(gap) + len(text)
        return self.length - len(text)

    def heading(self, title: str, rank: float) -> None:
        if title := squeeze(title):
            self.headings.append(Heading(title_in(title), rank, self.paragraph(title)))

    def table(self, rows: Iterable[Sequence[str]]) -> None:
        for index, cells in enumerate(cells for cells in rows if any(map(str.strip, cells))):
            self.paragraph(row_text(cells), tight=index > 0)

    def content(self, page_starts: Sequence[int] = ()) -> Content:
        """With the headings that were marked as such. If there are hardly any, more are inferred."""
        headings = self.headings
        if len(headings) < 2:
            marked = {heading.start for heading in headings}
            inferred = [each for each in infer_headings(self._sized_blocks()) if each.start not in marked]
            top = min((each.rank for each in inferred), default=0)
            headings = [*(replace(each, rank=top) for each in headings), *inferred]
        return with_outline("".join(self._parts), headings, page_starts)

    def _sized_blocks(self) -> list[Block]:
        body = body_size((block.size, block.text) for block in self._blocks)
        # Where most is bold, bold marks nothing.
        bold_marks = 2 * sum(len(block.text) for block in self._blocks if block.bold) < self.length
        return [
            replace(block, size=round(block.size / body, 2) or 1.0, bold=block.bold and bold_marks)
            for block in self._blocks
        ]


def raised(text: str) -> str:
    """A raised number stays raised, or ten to the sixth would read as 106."""
    return text.translate(_RAISED) if _EXPONENT.fullmatch(text) else text


def row_text(cells: Sequence[str]) -> str:
    """A table's row is one line, in every format. Empty cells stay, so that columns can be told."""
    return CELL_BREAK.join(map(squeeze, cells))


def body_size(texts: Iterable[tuple[float, str]]) -> float:
    """The type size that most of the text is set in."""
    lengths = Counter[float]()
    for size, text in texts:
        if size:
            lengths[size] += len(text)
    return max(lengths, key=lengths.__getitem__, default=1.0)
