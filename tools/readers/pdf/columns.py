"""Taking a page's columns of text one at a time, however they were drawn."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tools.readers.pdf.geometry import bounds, centre, height, is_level, width
from tools.readers.pdf.phrases import Phrase

_COLUMN_LINES = 4
_PROSE_WIDTH = 9
_MOST_SPLITS = 4


def column_blocks(phrases: list[Phrase], splits: int = _MOST_SPLITS) -> list[list[Phrase]]:
    """Return the page's columns, and what lies above, between and below them, in reading order."""
    edge = _second_edge(phrases) if splits else None
    if edge is None:
        return [phrases]
    gutter = edge - 2
    parted = [part for phrase in phrases for part in _parted(phrase, edge)]
    order = {phrase: at for at, phrase in enumerate(parted)}
    blocks: list[list[Phrase]] = [[]]
    for band in _bands(parted, gutter):
        band.sort(key=order.__getitem__)
        left = [phrase for phrase in band if phrase.left < gutter]
        right = [phrase for phrase in band if phrase.left >= gutter]
        if _is_running_text(left) and _is_running_text(right):
            blocks += [*column_blocks(left, splits - 1), *column_blocks(right, splits - 1), []]
        else:
            blocks[-1] += band
    return [block for block in blocks if block] if len(blocks) > 1 else [phrases]


def _second_edge(phrases: Sequence[Phrase]) -> float | None:
    """Return where many lines of prose start that have other prose to their left."""
    prose = [phrase for phrase in phrases if _is_prose(phrase)]
    for edge, count in Counter(round(phrase.left) for phrase in prose).most_common(4):
        if count >= _COLUMN_LINES and sum(phrase.right < edge - 2 for phrase in prose) >= _COLUMN_LINES:
            return edge
    return None


def _parted(phrase: Phrase, edge: float) -> Iterator[Phrase]:
    """Part a line that runs so close to the next column that the two were taken for one phrase."""
    words = phrase.words
    for at in range(1, len(words)) if phrase.left < edge < phrase.right else ():
        gap = (words[at].left - words[at - 1].right) / (words[at].style.size or 1)
        if abs(words[at].left - edge) <= 0.5 and not 0.15 < gap < 0.4:
            yield from (Phrase.of(words[:at]), Phrase.of(words[at:]))
            return
    yield phrase


def _bands(phrases: Sequence[Phrase], gutter: float) -> Iterator[list[Phrase]]:
    """Cut the page across at whatever crosses the gutter, such as a title.

    A line that is merely too long for its column cuts nothing.
    """
    band: list[Phrase] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.top):
        if phrase.left < gutter < phrase.right and not _overruns(phrase, phrases, gutter):
            yield from (band, [phrase])
            band = []
        else:
            band.append(phrase)
    yield band


def _overruns(line: Phrase, phrases: Sequence[Phrase], gutter: float) -> bool:
    """Return whether a line that crosses the gutter is one of the first column's."""
    second = [each for each in phrases if gutter <= each.left < gutter + 2 * height(each)]
    if any(is_level(line, each) for each in second):
        return True
    around = [
        each for each in phrases if each.right < gutter and 0 < abs(each.top - line.top) < 1.6 * height(line)
    ]
    is_inside = any(each.top < line.top for each in around) and any(each.top > line.top for each in around)
    return is_inside and bool(second) and line.right < centre(bounds(second))


def _is_prose(phrase: Phrase) -> bool:
    return width(phrase) > _PROSE_WIDTH * height(phrase)


def _is_running_text(phrases: Sequence[Phrase]) -> bool:
    """Return whether the phrases are prose. Unlike a table's cells, many of its lines start mid-sentence."""
    prose = [phrase.text for phrase in phrases if _is_prose(phrase)]
    carried_on = sum(text[0].isalpha() and not text[0].isupper() for text in prose)
    is_mostly_prose = 2 * sum(map(len, prose)) > sum(len(phrase.text) for phrase in phrases)
    return is_mostly_prose and (4 * carried_on >= len(prose) or len(prose) >= 5 * _COLUMN_LINES)
