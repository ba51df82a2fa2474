"""Leaving out the text that is in a page but does not show on it."""

from collections.abc import Iterator, Sequence
from statistics import median

from tools.readers.pdf.drawings import Cover, Drawings
from tools.readers.pdf.geometry import HeightIndex, Word, height, holds, overlap, width
from tools.readers.pdf.page import Page, address_of

_BLACKED_OUT = "█"
# Font sizes, in points.
_UNREADABLE = 1
_MINUTE = 2.1


def visible(page: Page, words: Sequence[Word], drawings: Drawings) -> list[Word]:
    """Return the words without those that are off the page, cropped, painted over, minute or without ink.

    The invisible text of a scan lies on its picture, and so stays. A word under a black bar becomes `█`.
    """
    left, top, right, bottom = page.box
    shown = [w for w in words if w.right >= left and w.left <= right and w.bottom >= top and w.top <= bottom]
    unseen = set(_without_ink(shown, drawings))
    for word in shown if drawings.clipped or drawings.faded else ():
        run = page.run_at(word.first)
        if run in drawings.clipped:
            unseen.add(word)
        elif run in drawings.faded:
            word.style = word.style._replace(is_pale=True)
    covered = list(_covered(page, shown, drawings))
    unseen.update(word for word, cover in covered if not cover.is_black)
    # A page of nothing but unseen text has a backdrop that was not recognised.
    if len(unseen.union(word for word, _ in covered)) == len(shown):
        return shown
    for word, _ in covered:
        word.text = _BLACKED_OUT
    return [word for word in shown if word not in unseen]


def _without_ink(words: Sequence[Word], drawings: Drawings) -> Iterator[Word]:
    """Yield the words that are too small to read, and those that are white or invisible on bare paper."""
    blank = [word for word in words if word.style.is_white or word.style.is_invisible]
    backdrops = HeightIndex(drawings.backdrops if blank else ())
    yield from (word for word in blank if not any(holds(each, word) for each in backdrops.beside(word)))
    # A sheet that was shrunk to fit its page is minute all over, and a chart's labels may be.
    is_ordinary = not drawings.shapes and median([word.style.size for word in words] or [0]) > 4 * _MINUTE
    least = _MINUTE if is_ordinary else _UNREADABLE
    yield from (
        word
        for word in words
        if word.style.size < least and max(width(word) / len(word.text), height(word) / 2) < least
    )


def _covered(page: Page, words: Sequence[Word], drawings: Drawings) -> Iterator[tuple[Word, Cover]]:
    """Yield each word that a rectangle was painted over, with that rectangle."""
    if not drawings.covers:
        return
    placed, pictures = HeightIndex(words), HeightIndex(drawings.pictures)
    order = {address_of(run): at for at, (run, _) in enumerate(drawings.runs)}
    under = {
        word: (cover, at)
        for cover in drawings.covers
        if not any(holds(cover, picture) for picture in pictures.beside(cover))
        for word in placed.beside(cover)
        if holds(cover, word)
        and width(shared := overlap(cover, word)) > 0.8 * width(word)
        and height(shared) > 0.5 * min(height(word), word.style.size)
        and (at := order.get(page.run_at(word.first), len(order))) < cover.runs_before
    }
    if not under:
        return
    # Of two equal runs in one place PDFium gives only the first, though it is the second that shows.
    given = {page.run_at(word.first) for word in words}
    repeats = {
        _place_of(drawings, at): at
        for run, at in order.items()
        if run not in given and run not in drawings.clipped
    }
    for word, (cover, at) in under.items():
        if repeats.get(_place_of(drawings, at), -1) < cover.runs_before:
            yield word, cover


def _place_of(drawings: Drawings, run: int) -> tuple[int, ...]:
    return tuple(round(edge / 2) for edge in drawings.box_of(*drawings.runs[run]))
