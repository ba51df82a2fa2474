"""Working out the numbers that are shown before paragraphs. The file holds only the rules for them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from memory.language.numbers import (
    TO_FORMAL_SIMPLIFIED,
    TO_FORMAL_TRADITIONAL,
    chinese_numeral,
    roman_numeral,
)

_MAX_DEPTH = 9
_PLACEHOLDER = re.compile(r"%([1-9])")
_HEAVENLY_STEMS = "甲乙丙丁戊己庚辛壬癸"
_STYLES_BY_SAMPLE = {
    "a": "lowerLetter",
    "A": "upperLetter",
    "i": "lowerRoman",
    "I": "upperRoman",
    "01": "decimalZero",
    "一": "chineseCounting",
    "壹": "chineseLegalSimplified",
    "甲": "ideographTraditional",
    "": "none",
}
_FORMAL_FORMS = {
    "ideographLegalTraditional": TO_FORMAL_TRADITIONAL,
    "chineseLegalSimplified": TO_FORMAL_SIMPLIFIED,
}


class ListLevel(NamedTuple):
    """How the paragraphs at one depth of a list are labelled."""

    style: str = "decimal"
    """One of Word's `numFmt` names."""
    pattern: str = ""
    """The label, with `%1` for the count at the top level, `%2` for the next, and so on."""
    start: int = 1
    is_legal: bool = False
    """Whether outer levels are in digits too, as in "Section 1.01" of "Article I"."""


@dataclass
class NumberedList:
    """A list's rules, and how far it has counted."""

    levels: dict[int, ListLevel]
    counts: dict[int, int] = field(default_factory=dict)
    """Shared between lists that carry on from each other."""
    restarts: dict[int, int] = field(default_factory=dict)
    """The numbers at which depths start again, from the next paragraph on."""

    def next_label(self, depth: int) -> str:
        """Count one more paragraph and return its label. Call it in the document's order."""
        if (level := self.levels.get(depth)) is None:
            return ""
        if level.style == "bullet":
            return bullet(level.pattern)
        counts = self.counts
        counts.update({at: start - 1 for at, start in self.restarts.items()})
        self.restarts.clear()
        for outer in range(min(depth, _MAX_DEPTH) + 1):
            first = self.levels.get(outer, ListLevel()).start
            counts[outer] = counts[outer] + (outer == depth) if outer in counts else first
        for inner in [inner for inner in counts if inner > depth]:
            del counts[inner]

        def fill(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            style = self.levels.get(at, ListLevel()).style
            is_in_digits = level.is_legal and style != "decimalZero"
            return _formatted(counts.get(at, 1), "decimal" if is_in_digits else style)

        return _PLACEHOLDER.sub(fill, level.pattern).strip()


def style_of_sample(first_number: str) -> str:
    """Return the style in which a list's first number is written, such as `lowerRoman` for `i`."""
    return _STYLES_BY_SAMPLE.get(first_number, "decimal")


def bullet(sign: str) -> str:
    """Return the label for a bullet: a dash, unless it is a check box."""
    return sign if sign in ("☐", "☒", "☑") else "-"


def _formatted(number: int, style: str) -> str:
    """Write a number in one of Word's `numFmt` styles."""
    if style == "none":
        return ""
    if not 0 < number < 400:
        return str(number)
    if style.endswith("Letter"):
        text = chr(ord("A") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif style.endswith("Roman"):
        text = roman_numeral(number)
    elif style == "ideographTraditional" and number <= len(_HEAVENLY_STEMS):
        text = _HEAVENLY_STEMS[number - 1]
    elif style.startswith(("chinese", "japanese", "taiwanese", "ideographLegal")):
        text = chinese_numeral(number).translate(_FORMAL_FORMS.get(style, {}))
    else:
        text = f"{number:02}" if style == "decimalZero" else str(number)
    return text.lower() if style.startswith("lower") else text
