"""Writing formatting that carries meaning as plain text, the same way for every format."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

_RAISED = dict(zip("0123456789+-−–=()ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿⁱ", strict=True))
_LOWERED = dict(zip("0123456789+-−–=()ni", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ₙᵢ", strict=True))
# Raising changes nothing about a sign such as ®, a reference in brackets, or the ending of an ordinal.
_SAME_WHEN_RAISED = re.compile(rf"[®™©*†‡°′″ºª{''.join(_RAISED.values())}]+|\[.*\]|st|nd|rd|th|er|[èe]me")
_LINE_WITHOUT_MARGINS = re.compile(r"\S(?:.*\S)?")


class Marks(NamedTuple):
    """How a run of text is formatted."""

    is_struck: bool = False
    is_raised: bool = False
    is_lowered: bool = False


def marked(runs: Iterable[tuple[str, Marks]]) -> str:
    """Join runs of text, with their formatting written out. Neighbours that look alike share one mark."""
    parts = []
    for is_struck, stretch in groupby((run for run in runs if run[0]), key=lambda run: run[1].is_struck):
        text = "".join(
            _shifted("".join(text for text, _ in alike), marks)
            for marks, alike in groupby(stretch, key=lambda run: run[1])
        )
        parts.append(struck(text) if is_struck else text)
    return "".join(parts)


def raised(text: str) -> str:
    """Write a superscript, as in `10⁶`, or as `^(...)` if Unicode lacks one of its characters."""
    if _SAME_WHEN_RAISED.fullmatch(text.strip()):
        return text
    return _LINE_WITHOUT_MARGINS.sub(lambda line: _spelled(line[0], _RAISED, "^"), text)


def lowered(text: str) -> str:
    """Write a subscript, as in `H₂O`, or as `_(...)` if Unicode lacks one of its characters."""
    return _LINE_WITHOUT_MARGINS.sub(lambda line: _spelled(line[0], _LOWERED, "_"), text)


def struck(text: str) -> str:
    """Write struck-out text as `~~900~~`. Each line is marked, and the spaces around it stay outside."""
    return _LINE_WITHOUT_MARGINS.sub(r"~~\g<0>~~", text)


def check_box(is_checked: bool) -> str:
    return "☒" if is_checked else "☐"


def _shifted(text: str, marks: Marks) -> str:
    return raised(text) if marks.is_raised else lowered(text) if marks.is_lowered else text


def _spelled(text: str, characters: dict[str, str], sign: str) -> str:
    if all(character in characters for character in text):
        return "".join(map(characters.__getitem__, text))
    return f"{sign}({text})"
