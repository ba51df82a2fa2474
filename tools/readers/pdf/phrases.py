"""Phrases, which are runs of words that stand close together, and the gaps that part them into cells."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from memory.language.section_numbers import heading_number
from tools.readers.marks import check_box
from tools.readers.pdf.geometry import HeightIndex, Word, bounds, close_runs, height
from tools.readers.pdf.text import is_figure, joined_words

BULLET = re.compile(
    r"[•◦▪■●○◆□☐☒☑➢✓√‣·*–\uf000-\uf8ff-] |\(?(?:\d{1,2}|[a-z]|[ivx]{1,4})\) |[（(]\d{1,2}[）)]|\[\d+\] "
)
BOXES = (check_box(is_checked=True), check_box(is_checked=False))
COLONS = (":", "：")
# Gaps, in heights of a line.
LABEL_GAP = 5
_CELL_GAP = 1.6


@dataclass(slots=True, eq=False)
class Phrase:
    words: list[Word]
    text: str
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, words: list[Word]) -> "Phrase":
        return cls(words, joined_words(words), *bounds(words))

    @property
    def first(self) -> int:
        """Its place in the order of drawing, or -1 for something that was filled in."""
        return self.words[0].first

    def font(self) -> tuple[float, bool]:
        """Return the font size and whether it is bold. Turned text has size 0."""
        # A large initial or a bold lead-in does not make a heading, so both ends must agree.
        size, bold = _font_of(self.words[:2])
        if len(self.words) > 2:
            last_size, last_bold = _font_of(self.words[-2:])
            size, bold = min(size, last_size) if last_size > 0.8 * size else size, bold and last_bold
        return size, bold


def phrases_of(words: Iterable[Word]) -> list[Phrase]:
    return [Phrase.of(run) for run in close_runs(words)]


def with_stretched_lines(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Join the words of justified lines, which may stand as far apart as a table's cells.

    Such a line has equal gaps, and the same two edges as an ordinary line that is near it.
    """
    lines: list[list[Phrase]] = []
    for phrase in phrases:
        if lines and _is_next_word(lines[-1], phrase):
            lines[-1].append(phrase)
        else:
            lines.append([phrase])
    if len(lines) == len(phrases):
        return list(phrases)
    full = HeightIndex(phrase for phrase in phrases if len(phrase.words) > 2)
    joined: list[Phrase] = []
    for line in lines:
        box = bounds(line)
        is_stretched = (
            len(line) > 1
            and 2 * sum(is_figure(each.text) for each in line) < len(line)
            and any(
                abs(each.left - box.left) < 0.5 and abs(each.right - box.right) < 0.25 * height(box)
                for each in full.beside(box, 4 * height(box))
            )
        )
        joined += [Phrase.of([each.words[0] for each in line])] if is_stretched else line
    return joined


def _is_next_word(line: Sequence[Phrase], phrase: Phrase) -> bool:
    last = line[-1]
    if len(last.words) > 1 or len(phrase.words) > 1 or last.top != phrase.top or phrase.left < last.right:
        return False
    return len(line) == 1 or abs((phrase.left - last.right) - (line[1].left - line[0].right)) < 0.7


def cells_of(phrases: Sequence[Phrase], *, is_regular: bool = False) -> list[Phrase]:
    """Join a line's phrases into cells, which wide gaps part. With `is_regular`, narrow ones do too.

    A label stays with what follows it: a bullet, the number of a heading, or words that end in a colon.
    """
    cells = list(phrases[:1])
    for before, phrase in pairwise(phrases):
        text = cells[-1].text
        number = heading_number(f"{text} ")
        is_label = BULLET.fullmatch(f"{text} ") or (number and len(number.label) >= len(text))
        allowed = LABEL_GAP if is_label and len(phrases) == 2 else _CELL_GAP
        is_apart = is_regular or phrase.left - before.right > allowed * height(phrase)
        has_own_label = any(word.text.endswith(COLONS) for word in phrase.words)
        if is_apart and (has_own_label or not text.endswith(COLONS)):
            cells.append(phrase)
        else:
            cells[-1] = Phrase.of(cells[-1].words + phrase.words)
    return cells


def _font_of(words: Sequence[Word]) -> tuple[float, bool]:
    style = max(words, key=lambda word: len(word.text)).style
    return 0 if style.angle else round(style.size * 2) / 2, style.bold
