"""Telling a page's text from the watermarks and stamps that lie over it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import median_low

from tools.readers.pdf.geometry import HeightIndex, Word, bounds, close_runs, holds, touches
from tools.readers.pdf.page import Page

_REPEATED = re.compile(r"(.{3,80}?)(?: ?\1)+")
_LARGER = 1.3
_LARGE = 2
_HUGE = 4
_TILES = 3
_SIDE_MARGIN = 0.1


def without_stamps(page: Page, words: Sequence[Word]) -> tuple[list[Word], list[str]]:
    """Return the words of the page's own text, and the text of each different watermark or stamp."""
    usual = median_low([word.style.size for word in words if _is_plain(word)] or [0])
    unusual = [word for word in words if not _is_plain(word) or word.style.size >= _LARGER * usual]
    if not unusual:
        return list(words), []
    stamps = [
        run
        for run in _turned_runs(unusual)
        if _is_slanted(run[0]) or _is_in_margin(page, run) or run[0].style.size >= _LARGE * usual > 0
    ]
    runs = list(close_runs(word for word in unusual if not word.style.angle)) if usual else []
    repeats: defaultdict[str, list[Word]] = defaultdict(list)
    for run in runs:
        repeats[_text(run)].append(run[0])
    usual_lines = {round(word.style.baseline) for word in set(words).difference(unusual)}
    tiled = {text for text, starts in repeats.items() if _is_pattern(starts, usual_lines)}
    body = HeightIndex(word for word in words if _is_plain(word) and word.style.size < _LARGE * usual)
    for run in runs:
        style, text, box = run[0].style, _text(run), bounds(run)
        is_tiled = text in tiled or (style.is_pale and len(repeats[text]) >= _TILES and style.size > usual)
        # A font's box reaches far above and below its letters.
        letters = box._replace(top=style.baseline - 0.7 * style.size, bottom=style.baseline)
        is_large = style.size >= _LARGE * usual
        is_over_text = is_large and sum(holds(letters, word) for word in body.beside(letters)) > 1
        is_mid_page = abs(box.top + box.bottom - page.box.top - page.box.bottom) < 0.4 * (
            page.box.bottom - page.box.top
        )
        is_watermark = style.is_pale and ((is_large and is_mid_page) or style.size >= _HUGE * usual)
        if len(text) > 2 and (is_tiled or is_over_text or is_watermark):
            stamps.append(run)
    stamped = {word for run in stamps for word in run}
    return [word for word in words if word not in stamped], list(dict.fromkeys(map(_text, stamps)))


def _is_pattern(starts: Sequence[Word], usual_lines: Collection[int]) -> bool:
    """Return whether a text is repeated across and down the page. A table's cells keep to its lines."""
    on_lines = sum(round(word.style.baseline) in usual_lines for word in starts)
    is_spread = len({round(word.left) for word in starts}) > 1 and len({word.top for word in starts}) > 1
    return len(starts) >= 2 * _TILES and is_spread and 2 * on_lines < len(starts)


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
    # PDFium takes each slanted word for a line, and sometimes each letter.
    text = "".join(
        " " * (word.is_spaced or (word.style.angle != 0 and len(word.text) > 1)) + word.text for word in run
    ).strip()
    return repeated[1] if (repeated := _REPEATED.fullmatch(text)) else text
