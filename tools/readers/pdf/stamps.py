"""Telling a page's text from what cannot be seen, and from the watermarks and stamps that lie over it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median_low

from tools.readers.pdf.drawings import Drawings
from tools.readers.pdf.geometry import Word, bounds, close_runs, holds, touches
from tools.readers.pdf.page import Page

_REPEATED = re.compile(r"(.{3,80}?)(?: ?\1)+")
_LARGE = 2
_TILES = 3
_SIDE_MARGIN = 0.1


def visible(page: Page, words: Sequence[Word], drawings: Drawings) -> list[Word]:
    """Return the words without those off the page, and those that are white or invisible on bare paper.

    The invisible text of a scan lies on its picture, and so stays.
    """

    def is_unseen(word: Word) -> bool:
        style = page.style_at(word.first)  # A word may have been given the colour of the one before.
        return (style.is_white or style.is_invisible) and not any(
            touches(word, backdrop) for backdrop in drawings.backdrops
        )

    left, top, right, bottom = page.box
    shown = [w for w in words if w.right >= left and w.left <= right and w.bottom >= top and w.top <= bottom]
    seen = [w for w in shown if not ((w.style.is_white or w.style.is_invisible) and is_unseen(w))]
    return seen or shown  # A page of nothing but unseen text has a backdrop that was not recognised.


def without_stamps(page: Page, words: Sequence[Word]) -> tuple[list[Word], list[str]]:
    """Return the words of the page's own text, and the text of each different watermark or stamp."""
    usual = median_low([word.style.size for word in words if _is_plain(word)] or [0])
    unusual = [word for word in words if not _is_plain(word) or word.style.size >= _LARGE * usual]
    if not unusual:
        return list(words), []
    stamps = [run for run in _turned_runs(unusual) if _is_slanted(run[0]) or _is_in_margin(page, run)]
    runs = list(close_runs(word for word in unusual if not word.style.angle)) if usual else []
    counts = Counter(map(_text, runs))
    body = [word for word in words if _is_plain(word) and word.style.size < _LARGE * usual]
    for run in runs:
        style, text, box = run[0].style, _text(run), bounds(run)
        is_tiled = style.is_pale and counts[text] >= _TILES and style.size > usual
        # A font's box reaches far above and below its letters.
        letters = box._replace(top=style.baseline - 0.7 * style.size, bottom=style.baseline)
        is_large = style.size >= _LARGE * usual
        is_over_text = is_large and sum(holds(letters, word) for word in body) > 1
        is_mid_page = abs(box.top + box.bottom - page.box.top - page.box.bottom) < 0.4 * (
            page.box.bottom - page.box.top
        )
        if len(text) > 2 and (is_tiled or is_over_text or (is_large and style.is_pale and is_mid_page)):
            stamps.append(run)
    stamped = {word for run in stamps for word in run}
    return [word for word in words if word not in stamped], list(dict.fromkeys(map(_text, stamps)))


def _is_plain(word: Word) -> bool:
    return not (word.style.angle or word.style.is_pale)


def _is_slanted(word: Word) -> bool:
    return abs((word.style.angle + 45) % 90 - 45) > 5


def _is_in_margin(page: Page, run: Sequence[Word]) -> bool:
    box, margin = bounds(run), _SIDE_MARGIN * (page.box.right - page.box.left)
    return box.right < page.box.left + margin or box.left > page.box.right - margin


def _turned_runs(words: Sequence[Word]) -> Iterator[list[Word]]:
    """Yield the runs of words that follow one another at the same angle."""
    run: list[Word] = []
    for word in words:
        if run and not (word.style.angle == run[-1].style.angle and touches(run[-1], word, word.style.size)):
            yield run
            run = []
        if word.style.angle:
            run.append(word)
    if run:
        yield run


def _text(run: Sequence[Word]) -> str:
    text = "".join(" " * word.is_spaced + word.text for word in run).strip()
    return repeated[1] if (repeated := _REPEATED.fullmatch(text)) else text
