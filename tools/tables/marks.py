"""Taking out of a cell what is no part of its value: struck-out text, and the marks of footnotes."""

import re

RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"

_STRUCK = re.compile(r"~~(?=\S)[^~]+(?<=\S)~~")
_RAISED = rf"[{RAISED_DIGITS}]+(?:(?:,|\^\(,\))[{RAISED_DIGITS}]+)*⁾?"
# A raised 2 or 3 after a letter belongs to a unit, such as m².
_NOTE_MARK = re.compile(
    rf"(?:[*†‡]{{1,3}}|(?:\[\w{{1,3}}\]){{1,5}}|\^\([\w,]{{1,8}}\)|(?!(?<=[^\W\d])[²³])⁽?{_RAISED})"
    r"(?= ?[^\w\s]?$| [A-Z]{3}$)"
)
_POWER = re.compile(rf"(?:^-?\d|(?<![\d.,$€£])10)(?!¹$)⁻?[{RAISED_DIGITS}]+$")
_LONGEST_CHARS = 80


def unstruck(cell: str) -> str:
    """Return what a cell says without its struck-out text: `~~900~~750` is `750`."""
    return " ".join(_STRUCK.sub("", cell).split()) if "~~" in cell else cell


def without_note_mark(cell: str) -> str:
    """Return a short cell without the mark of a footnote: `$250¹` is `$250`. A power like `10⁶` stays."""
    if len(cell) > _LONGEST_CHARS or not (mark := _NOTE_MARK.search(cell, 1)) or _POWER.search(cell):
        return cell
    return cell[: mark.start()].rstrip() + cell[mark.end() :]
