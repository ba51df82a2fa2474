"""Putting Arabic and Hebrew text in the order in which it is read.

A PDF holds such text as it looks, so the order comes from where the characters stand. A page that is mostly
right to left is then mirrored, and its columns, tables and indents can be read like those of any other.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from statistics import median_low

from tools.readers.pdf.geometry import (
    Word,
    bounds,
    by_line,
    centre,
    close_runs,
    mirrored,
    set_usual_height,
    width,
)

_SPACE = 0.17
"""The narrowest gap between words, in ems."""
_CLASSES = {"L": "L", "R": "R", "AL": "A", "EN": "1", "AN": "1", "CS": ",", "ES": "-", "ET": "%"}
# These match a line's classes, one to a glyph. In Arabic, a hyphen does not hold a number together.
_LATIN_RUN = r"(?:1[1, ]*)?L(?:[^RA]*[L1])?%?"
_FORWARD_IN_ARABIC = re.compile(rf"{_LATIN_RUN}|\$?1+(?:,1+)*%?")
_FORWARD_IN_HEBREW = re.compile(rf"{_LATIN_RUN}|\$?1+(?:[,-]1+)*%?")
_BACKWARD_RUN = re.compile(r"[RA](?:[^L]*[RA])?")
_BRACKETS = ("()", "[]", "{}", "«»")
_ALEF_AND_LAM = re.compile("([اأإآ])(ل)")


def is_right_to_left(words: Iterable[Word]) -> bool:
    """Return whether most of the letters are of a script that runs from right to left."""
    classes = [unicodedata.bidirectional(character) for word in words for character in word.text]
    return classes.count("R") + classes.count("AL") > classes.count("L")


def in_reading_order(words: Sequence[Word], *, mirrors: bool) -> list[Word]:
    """Return the words in reading order, each line laid out from left to right as if it were Latin.

    With `mirrors`, they also move to their places on the mirrored page.
    """
    ordered: list[Word] = []
    for line in _lines(_with_marks(words)):
        if any(_class_of(word) in "RA" for word in line) or mirrors:
            phrases = list(close_runs(_glyphs(line)))
            for phrase in reversed(phrases) if mirrors else phrases:
                ordered += _laid_out(phrase, mirrors)
        else:
            ordered += line
    return ordered


def _with_marks(words: Sequence[Word]) -> list[Word]:
    """Move each vowel mark to the glyph that it sits on. It may have been drawn anywhere in the order."""
    letters = [word for word in words if not _is_mark(word)]
    at_origin = {(word.left, word.style.baseline): word for word in letters}
    on_line = {line[0].style.baseline: line for line in by_line(letters)}
    marks: defaultdict[Word, list[Word]] = defaultdict(list)
    for mark in filter(_is_mark, words if letters else ()):
        base = at_origin.get((mark.left, mark.style.baseline))
        if not base:
            line = on_line[min(on_line, key=lambda baseline: abs(baseline - mark.style.baseline))]
            base = min(line, key=lambda word: abs(centre(word) - centre(mark)) - width(word) / 2)
            mark.left, mark.right = base.left, base.right
        marks[base].append(mark)
    return [each for word in letters for each in (word, *marks.get(word, ()))]


def _lines(words: Iterable[Word]) -> Iterator[list[Word]]:
    line: list[Word] = []
    for word in words:
        if (
            line
            and not _is_mark(word)
            and abs(word.style.baseline - line[0].style.baseline) > 0.6 * word.style.size
        ):
            yield line
            line = []
        line.append(word)
    if line:
        yield line


def _glyphs(line: Sequence[Word]) -> list[Word]:
    """Return a line's glyphs from left to right, each with all its letters and with the marks on it."""
    glyphs = []
    for _, group in groupby(sorted(line, key=lambda word: word.left), key=lambda word: word.left):
        characters = sorted(group, key=lambda word: (_is_mark(word), -word.right, -word.first))
        text = "".join(character.text for character in characters)
        if all(_class_of(character) not in "RA" for character in characters):
            text = "".join(character.text for character in sorted(characters, key=lambda word: word.first))
        # Of these two letters, only lam before alef is drawn as one glyph.
        glyph = replace(characters[0], text=_ALEF_AND_LAM.sub(r"\2\1", text) if len(text) < 4 else text)
        glyph.right = max(character.right for character in characters)
        glyphs.append(glyph)
    baseline = median_low(glyph.style.baseline for glyph in glyphs)
    for glyph in glyphs:
        # Chromium gives a letter the place of the vowel mark on it, which is narrower.
        if len(glyph.text) > 1 and _class_of(glyph) in "RA" and glyph.style.baseline != baseline:
            glyph.right += 0.3 * glyph.style.size
            glyph.style = glyph.style._replace(baseline=baseline)
        set_usual_height(glyph)
    return glyphs


def _laid_out(phrase: Sequence[Word], mirrors: bool) -> Iterator[Word]:
    """Yield a phrase's glyphs in reading order, side by side in the room that the phrase takes."""
    units: list[Word] = []
    right = phrase[0].left
    for glyph in phrase:
        if units and (glyph.left - right > _SPACE * glyph.style.size or glyph.is_spaced):
            units.append(replace(glyph, text=" ", left=right, right=glyph.left))
        elif units:
            units[-1].right = glyph.left
        units.append(glyph)
        right = max(right, glyph.right)
    classes = "".join(map(_class_of, units))
    has_backward = "R" in classes or "A" in classes
    letters = re.sub("[^LRA]", "", classes)
    if is_right_to_left(units) or (mirrors and not (letters.startswith("L") and letters.endswith("L"))):
        units = _backwards(units, classes)
    else:
        for run in _BACKWARD_RUN.finditer(classes):
            units[run.start() : run.end()] = _backwards(units[run.start() : run.end()], run[0])
    if has_backward:
        _turn_brackets(units)
    x, is_spaced = (mirrored(bounds(phrase)) if mirrors else bounds(phrase)).left, True
    for unit in units:
        if unit.text != " ":
            yield replace(unit, left=x, right=x + width(unit), is_spaced=is_spaced)
        x, is_spaced = x + width(unit), unit.text == " "


def _backwards(units: Sequence[Word], classes: str) -> list[Word]:
    """Return the units from right to left, but for the numbers and Latin words among them."""
    turned = list(units)
    for run in (_FORWARD_IN_ARABIC if "A" in classes else _FORWARD_IN_HEBREW).finditer(classes):
        start, end = run.span()
        if "A" not in classes and "R" not in classes and classes[start - 1 : start] == "-":
            start -= 1  # The sign of a number that stands alone.
        turned[start:end] = reversed(turned[start:end])
    return turned[::-1]


def _turn_brackets(units: Sequence[Word]) -> None:
    """Make brackets open before a word and close after one. Files differ in which of a pair they name."""
    for pair in _BRACKETS:
        is_open = False
        for at, unit in enumerate(units):
            if unit.text in tuple(pair):
                follows_word = at > 0 and units[at - 1].text != " "
                leads_word = at + 1 < len(units) and units[at + 1].text[0].isalnum()
                is_open = not is_open if follows_word == leads_word else leads_word
                unit.text = pair[not is_open]


def _class_of(word: Word) -> str:
    letter = next(filter(str.isalnum, word.text), word.text[0])
    if unicodedata.category(letter) == "Sc":
        return "$"
    return _CLASSES.get(unicodedata.bidirectional(letter), " ")


def _is_mark(word: Word) -> bool:
    return unicodedata.category(word.text[0]) == "Mn"
