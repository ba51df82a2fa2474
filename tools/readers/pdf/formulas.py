"""Writing raised and lowered text, fractions and roots on one line, and joining the parts of words."""

import re
from collections.abc import Sequence
from itertools import chain
from statistics import median_low

from tools.readers.marks import Marks, marked
from tools.readers.pdf.geometry import (
    Box,
    HeightIndex,
    Word,
    bounds,
    centre,
    gap_across,
    height,
    is_level,
    middle,
    touches,
    width,
)

_SIMPLE_TERM = re.compile(r"[\d.,]+|[^\W\d_][⁰¹²³⁴-₉ⁿᵢ]*|\([^()]*\)")
_MAX_BAR = 250
_MAX_DROP = 12
_MAX_BARS = 300
_MAX_SCRIPT_PARTS = 24


def whole_words(parts: Sequence[Word], rules: Sequence[Box]) -> list[Word]:
    """Join parts into words, with their formatting written out. A fraction becomes one word."""
    words = _with_scripts_in_place(parts)
    bars = [rule for rule in rules if height(rule) < width(rule) < _MAX_BAR]
    if not 0 < len(bars) <= _MAX_BARS:
        return _joined(words)
    placed, uprights = HeightIndex(words), HeightIndex(rule for rule in rules if height(rule) > width(rule))
    for bar in sorted(bars, key=width):  # An inner fraction comes before the one around it.
        has_text_below = any(
            word.style.baseline > bar.top and bar.left < centre(word) < bar.right
            for word in placed.beside(bar._replace(bottom=bar.bottom + _MAX_DROP))
        )
        if has_text_below and not any(gap_across(bar, wall) < 1 for wall in uprights.beside(bar, 1)):
            words = _with_bar(words, bar)
    return _joined(words)


def _with_scripts_in_place(parts: Sequence[Word]) -> list[Word]:
    """Move each raised or lowered part that was drawn on its own to follow the word that it stands on."""
    usual = median_low([part.style.size for part in parts] or [0])
    strays = [
        part
        for at, part in enumerate(parts)
        if part.style.size < 0.88 * usual
        and not any(touches(part, other, usual) for other in [*parts[at - 1 : at], *parts[at + 1 : at + 2]])
    ]
    placed = HeightIndex(parts if strays else ())
    scripts: dict[Word, Word] = {}
    for stray in strays:
        for base in placed.beside(stray):
            if abs(gap := stray.left - base.right) < 0.2 * base.style.size and _shift(stray, base, gap):
                scripts.setdefault(base, stray)
                break
    if not scripts:
        return list(parts)
    moved = set(scripts.values()).difference(scripts)
    pairs = (
        (part, scripts[part]) if scripts.get(part) in moved else (part,)
        for part in parts
        if part not in moved
    )
    return list(chain.from_iterable(pairs))


def _with_bar(words: list[Word], bar: Box) -> list[Word]:
    """Return the words with the fraction or the root that this line is the bar of, if there is one."""
    y = middle(bar)
    over = [at for at, word in enumerate(words) if bar.left < (word.left + word.right) / 2 < bar.right]
    near = [at for at in over if -1.35 < _drop(words[at], y) < 1.1]
    if not near:
        return words
    # Raised and lowered parts stand farther from the bar.
    terms = {
        at
        for at in over
        if -2 < _drop(words[at], y) < 2 and words[at].style.size < 0.9 * words[near[0]].style.size
    }.union(near)
    start, end = near[0], near[-1] + 1
    while end in terms:
        end += 1
    if not terms.issuperset(range(start, end)):
        return words
    above = [word for word in words[start:end] if word.style.baseline < y]
    below = [word for word in words[start:end] if word.style.baseline >= y]
    size = max(word.style.size for word in words[start:end])
    if not below or abs(width(bounds(words[start:end])) - width(bar)) > 0.8 * size:
        return words
    before, style = words[start - 1], max(below, key=lambda word: word.style.size).style
    if not above and start and before.text.endswith("√") and abs(before.right - bar.left) < 0.3 * size:
        text, box = before.text + _term(below), bounds(below)._replace(left=before.left)
        return [*words[: start - 1], Word(text, *box, style, before.first, before.is_spaced), *words[end:]]
    if not above or any(abs(centre(bounds(part)) - centre(bar)) > 0.25 * size for part in (above, below)):
        return words
    # A bar lies at the height of a minus sign in the text beside it. An underline lies at the baseline.
    beside = [
        word.style
        for word in words[max(start - 1, 0) : start] + words[end : end + 1]
        if gap_across(word, bar) < 2 * size and 0.1 < (word.style.baseline - y) / (word.style.size or 1) < 0.6
    ]
    # A longer figure on a line is more likely the end of a sum.
    texts = ["".join(word.text for word in part) for part in (above, below)]
    is_short = all(len(text) <= (2 if text.isdigit() else 3) for text in texts)
    if not (beside or (is_short and y - above[0].style.baseline > 0.22 * size)):
        return words
    style = beside[0] if beside else style._replace(baseline=y + 0.3 * size)
    box = Box(bar.left, style.baseline - 0.9 * style.size, bar.right, style.baseline + 0.2 * style.size)
    is_spaced = before.text[-1:] not in "([" or words[start].is_spaced
    fraction = Word(f"{_term(above)}/{_term(below)}", *box, style, words[start].first, is_spaced)
    for after in words[end : end + 1]:
        after.is_spaced = after.text[:1].isalnum() or after.is_spaced
    return [*words[:start], fraction, *words[end:]]


def _drop(word: Word, y: float) -> float:
    """Return how far a height lies below a word's baseline, in ems."""
    return (y - word.style.baseline) / (word.style.size or 1)


def _term(parts: Sequence[Word]) -> str:
    text = " ".join(word.text for word in _joined(parts))
    return text if _SIMPLE_TERM.fullmatch(text) else f"({text})"


def _joined(parts: Sequence[Word]) -> list[Word]:
    """Join each part to the one before, if it touches it or is raised or lowered beside it."""
    words: list[Word] = []
    at = 0
    while at < len(parts):
        base = parts[at]
        end = at + 1
        if (
            end < len(parts)
            and parts[end].is_spaced
            and parts[end].style[:2] == base.style[:2]
            and not base.is_struck
        ):
            words.append(base)  # The usual case, made quick.
            at = end
            continue
        runs = [(base.text, Marks(base.is_struck))]
        is_smaller = end < len(parts) and base.style.size < 0.88 * parts[end].style.size
        if is_smaller and (marks := _shift(base, parts[end], gap_across(base, parts[end]))):
            runs, base = [(base.text, marks)], parts[end]  # A footnote starts with its number.
            if base.is_spaced or base.left - parts[at].right > 0.1 * base.style.size:
                box = Box(parts[at].left, base.top, parts[at].right, base.bottom)
                words.append(Word(marked(runs), *box, base.style, parts[at].first))
                at = end
                continue
        right, on_line, shifted = parts[at].right, [base], 0
        for index in range(end, len(parts)):
            part = parts[index]
            gap = part.left - right
            is_after = part.left >= parts[at].left
            if is_after and shifted < _MAX_SCRIPT_PARTS and (marks := _shift(part, base, gap)):
                runs.append((" " * (shifted > 0 and gap > 0.2 * part.style.size) + part.text, marks))
                shifted += 1
            elif is_after and not part.is_spaced and _touches(base, part, gap):
                runs.append((part.text, Marks(part.is_struck)))
                on_line.append(part)
                base, shifted = part if part.style.size >= 0.9 * base.style.size else base, 0
            else:
                break
            right, end = max(right, part.right), index + 1
        words.append(_word(runs, parts[at], on_line, right))
        at = end
    return [word for word in words if word.text]


def _word(runs: Sequence[tuple[str, Marks]], first: Word, on_line: Sequence[Word], right: float) -> Word:
    if len(runs) == 1 and not any(runs[0][1]) and on_line[0] is first:
        first.is_spaced = True
        return first
    main = max(on_line, key=lambda part: len(part.text))
    box = bounds(on_line) if main.style.angle else Box(first.left, main.top, right, main.bottom)
    return Word(
        marked(runs),
        *box,
        main.style,
        first.first,
        is_placed=first.is_placed,
        is_set_apart=first.is_set_apart,
    )


def _touches(base: Word, part: Word, gap: float) -> bool:
    return gap <= 0.1 * height(base) and is_level(base, part, 0.3)


def _shift(part: Word, base: Word, gap: float) -> Marks | None:
    """Return the marks of a part that is raised or lowered beside `base`, or None if it is neither."""
    size = base.style.size
    if not size or base.style.angle or part.style.angle or part.style.is_invisible or gap > 0.45 * size:
        return None  # The sizes and places in a scan's invisible text are only estimates.
    rise, scale = (base.style.baseline - part.style.baseline) / size, part.style.size / size
    is_small = 0.42 < scale < 0.88
    is_shifted_figure = (
        0.88 <= scale < 1.02 and part.text.isdigit() and abs(gap) < 0.1 * size and abs(rise) > 0.18
    )
    if (is_small or is_shifted_figure) and (0.15 < rise < 0.75 or -0.56 < rise < -0.07):
        return Marks(part.is_struck, is_raised=rise > 0, is_lowered=rise < 0)
    return None
