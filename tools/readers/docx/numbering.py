"""Working out the numbers that Word shows before paragraphs. The file holds only the rules for them."""

import re
from typing import Any

from memory.language.numbers import (
    TO_FORMAL_SIMPLIFIED,
    TO_FORMAL_TRADITIONAL,
    chinese_numeral,
    roman_numeral,
)

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LEVELS = 9
_PLACEHOLDER = re.compile(r"%([1-9])")
_HEAVENLY_STEMS = "甲乙丙丁戊己庚辛壬癸"
_FORMAL_FORMS = {
    "ideographLegalTraditional": TO_FORMAL_TRADITIONAL,
    "chineseLegalSimplified": TO_FORMAL_SIMPLIFIED,
}


def setting(element: Any, path: str) -> str | None:
    """Return the value of a property, such as `pPr/pStyle`. One that is present without a value gives "1"."""
    found = None if element is None else element.find("/".join(W + step for step in path.split("/")))
    return None if found is None else str(found.get(W + "val", "1"))


def whole_number(value: str | None, default: int = 0) -> int:
    """Parse an attribute's value, or return `default` if it is missing, malformed or huge."""
    return int(value) if value and value.isdecimal() and len(value) < 7 else default


class Numbering:
    """A document's list definitions, and how far each list has counted."""

    def __init__(self, definitions: Any) -> None:
        self._lists = {each.get(W + "numId"): each for each in definitions.iter(W + "num")}
        self._levels = {
            (each.get(W + "abstractNumId"), whole_number(level.get(W + "ilvl"))): level
            for each in definitions.iter(W + "abstractNum")
            for level in each.iter(W + "lvl")
        }
        self._counts: dict[str | None, dict[int, int]] = {}
        self._begun: set[str] = set()

    def next_label(self, list_id: str, depth: int) -> str:
        """Count one more paragraph of a list and return its label. Call it in the document's order."""
        definition = setting(self._lists.get(list_id), "abstractNumId")
        if depth >= _LEVELS or (level := self._levels.get((definition, depth))) is None:
            return ""
        if setting(level, "numFmt") == "bullet":
            return "-"
        counts = self._counts.setdefault(definition, {})
        if list_id not in self._begun:
            self._begun.add(list_id)
            for override in self._lists[list_id].iter(W + "lvlOverride"):
                if start := setting(override, "startOverride"):
                    counts[whole_number(override.get(W + "ilvl"))] = whole_number(start) - 1
        for outer in range(depth + 1):
            first = whole_number(setting(self._levels.get((definition, outer)), "start"), 1)
            counts[outer] = counts[outer] + (outer == depth) if outer in counts else first
        for inner in range(depth + 1, _LEVELS):
            counts.pop(inner, None)

        def fill(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            style = setting(self._levels.get((definition, at)), "numFmt")
            if setting(level, "isLgl") and style != "decimalZero":  # As in "Section 1.01" of "Article I".
                style = None
            return _formatted(counts.get(at, 1), style or "decimal")

        return _PLACEHOLDER.sub(fill, setting(level, "lvlText") or "").strip()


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
