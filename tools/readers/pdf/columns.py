"""Taking a page's columns of text one at a time, however they were drawn."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from tools.readers.headings.blocks import SENTENCE_END
from tools.readers.pdf.geometry import (
    HeightIndex,
    bounds,
    centre,
    gap_across,
    gap_down,
    height,
    is_level,
    width,
)
from tools.readers.pdf.phrases import COLONS, Phrase

_COLUMN_LINES = 3
# In heights of a line.
_PROSE_WIDTH = 7.5
_NARROW_PROSE_WIDTH = 5
_SOLID_LINES = 6
_LONG_COLUMN = 20
_INDENT = 2
_MOST_SPLITS = 4


def column_blocks(phrases: list[Phrase]) -> list[list[Phrase]]:
    """Return the page's columns, and what lies above, between and below them, in reading order."""
    return _as_drawn(phrases) or _by_place(phrases, _MOST_SPLITS)


def _as_drawn(phrases: list[Phrase]) -> list[list[Phrase]]:
    """Return the columns if they were drawn one at a time and from left to right, or else nothing."""
    flows = [phrases[:1]]
    across = 0
    for before, phrase in pairwise(phrases):
        if phrase.bottom < before.top - height(phrase) and gap_across(before, phrase) > 0:
            flows.append([])
        across += _is_wide(phrase) and _is_wide(before) and phrase.left > before.right
        flows[-1].append(phrase)
    blocks = flows[:1]
    for flow in flows[1:]:
        if not (len(flow) >= _COLUMN_LINES and _is_running_text(flow) and _is_running_text(blocks[-1])):
            blocks[-1] += flow
        elif flow[0].left < blocks[-1][-1].left:
            return []
        else:
            blocks.append(flow)
    return blocks if len(blocks) > 1 and across < len(flows) + _COLUMN_LINES else []


def _by_place(phrases: list[Phrase], splits: int) -> list[list[Phrase]]:
    for edge in _second_edges(phrases) if splits else ():
        if blocks := _blocks_at(edge, phrases, splits - 1):
            return blocks
    return [phrases]


def _blocks_at(edge: float, phrases: Sequence[Phrase], splits: int) -> list[list[Phrase]]:
    """Return the blocks if a column starts at `edge`, or else nothing."""
    gutter = edge - 2
    parted = [part for phrase in phrases for part in _parted(phrase, edge)]
    order = {phrase: at for at, phrase in enumerate(parted)}
    blocks: list[list[Phrase]] = [[]]
    for band in _bands(parted, gutter):
        left = [phrase for phrase in band if phrase.left < gutter]
        right = [phrase for phrase in band if phrase.left >= gutter]
        is_text = all(_is_running_text(side) or _is_narrow_text(side) for side in (left, right))
        is_text = is_text or _are_solid(left, right)
        if (
            is_text
            and _are_side_by_side(left, right)
            and not _is_drawn_by_cell(sorted(band, key=order.__getitem__), gutter)
        ):
            blocks += [left, right, []]
        else:
            blocks[-1] += band
    # What lies above or below these columns may have other ones.
    return [
        part
        for block in (blocks if len(blocks) > 1 else ())
        if block
        for part in _by_place(sorted(block, key=order.__getitem__), splits)
    ]


def _second_edges(phrases: Sequence[Phrase]) -> Iterator[float]:
    """Yield the places where many lines of prose start that have other prose to their left."""
    prose = [phrase for phrase in phrases if _is_prose(phrase)]
    for edge, count in Counter(round(phrase.left) for phrase in prose).most_common(4):
        if count >= _COLUMN_LINES and sum(phrase.right < edge - 2 for phrase in prose) >= _COLUMN_LINES:
            # The commonest edge may be that of a list's indented lines.
            yield round(min(each.left for each in prose if each.left > edge - _INDENT * height(each)))


def _are_side_by_side(left: Sequence[Phrase], right: Sequence[Phrase]) -> bool:
    """Return whether these are columns, and not a scrap of other ones beside a short line."""
    return len(left) > 1 and gap_down(bounds(left), bounds(right)) < 0


def _are_solid(left: Sequence[Phrase], right: Sequence[Phrase]) -> bool:
    """Return whether both sides are close, full lines in one font. A table has a header or short cells."""
    if len(right) < _SOLID_LINES:
        return False
    box = bounds(right)
    beside = [each for each in left if is_level(each, box)]
    lines = [*beside, *right]
    longest = max(map(width, lines))
    return (
        len(beside) >= _SOLID_LINES
        and len({line.font() for line in lines}) == 1
        and all(_is_wide(line) and width(line) > 0.6 * longest for line in lines)
        and not any(line.text.endswith((*COLONS, "?")) for line in beside)
        and median(gap_down(*pair) / height(pair[0]) for pair in pairwise(beside)) < 0.7
    )


def _is_drawn_by_cell(phrases: Sequence[Phrase], gutter: float) -> bool:
    """Return whether blocks of lines are drawn in pairs that start level, as a table's wrapped cells are."""
    runs = [list(run) for _, run in groupby(phrases, key=lambda phrase: phrase.left < gutter)]
    pairs = [(left, right) for left, right in pairwise(runs) if left[0].left < gutter]
    cells = sum(is_level(left[0], right[0]) and min(len(left), len(right)) > 1 for left, right in pairs)
    return cells > max(1, len(pairs) / 2)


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
    placed = HeightIndex(phrases)
    second = [each for each in phrases if gutter <= each.left < gutter + 2 * height(each)]
    limit = centre(bounds(second)) if second else gutter
    for phrase in sorted(phrases, key=lambda phrase: phrase.top):
        if phrase.left < gutter < phrase.right and not _overruns(phrase, placed, gutter, limit):
            yield from (band, [phrase])
            band = []
        else:
            band.append(phrase)
    yield band


def _overruns(line: Phrase, placed: HeightIndex[Phrase], gutter: float, limit: float) -> bool:
    """Return whether a line that crosses the gutter is one of the first column's.

    With nothing of the second column beside it, it may reach as far as `limit`.
    """
    near = placed.beside(line, height(line))
    if any(gutter <= each.left < gutter + 2 * height(each) and is_level(line, each) for each in near):
        return True
    steps = [each.top - line.top for each in near if line.left < each.right < gutter]
    steps = [step for step in steps if abs(step) < 1.6 * height(line)]
    return min(steps, default=0) < 0 < max(steps, default=0) and line.right < limit


def _is_wide(phrase: Phrase) -> bool:
    return width(phrase) > _PROSE_WIDTH * height(phrase)


def _is_prose(phrase: Phrase) -> bool:
    """Return whether a phrase is a long line, or a short one from the middle of a sentence."""
    return _is_wide(phrase) or (
        len(phrase.words) > 2
        and phrase.text[0].islower()
        and width(phrase) > _NARROW_PROSE_WIDTH * height(phrase)
    )


def _is_running_text(phrases: Sequence[Phrase]) -> bool:
    """Return whether the phrases are prose. Unlike a table's cells, many of its lines start mid-sentence."""
    prose = [phrase.text for phrase in phrases if _is_wide(phrase)]
    carried_on = sum(text[0].isalpha() and not text[0].isupper() for text in prose)
    is_mostly_prose = 2 * sum(map(len, prose)) > sum(len(phrase.text) for phrase in phrases)
    return is_mostly_prose and (4 * carried_on >= len(prose) or len(prose) >= _LONG_COLUMN)


def _is_narrow_text(phrases: Sequence[Phrase]) -> bool:
    """Return whether short lines hold whole sentences, and most of them break off in the middle of one."""
    ends = sum(phrase.text.endswith(SENTENCE_END) for phrase in phrases)
    carried_on = sum(_is_prose(phrase) and phrase.text[0].islower() for phrase in phrases)
    return 0 < 2 * ends < len(phrases) <= 2 * carried_on
