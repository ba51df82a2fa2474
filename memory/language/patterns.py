"""Patterns for what people write, in any letter case and in Simplified or Traditional characters."""

import re

from memory.language.chinese import SIMPLIFIED_FORMS

_ESCAPE_SET_OR_CHARACTER = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|[^\x00-\x7f]")


def _all_forms() -> dict[int, str]:
    """Return a table for `str.translate` that adds its Traditional forms to a Simplified character."""
    forms: dict[int, str] = {}
    for traditional, simplified in SIMPLIFIED_FORMS.items():
        forms[ord(simplified)] = forms.get(ord(simplified), simplified) + traditional
    return forms


_ALL_FORMS = _all_forms()


def any_of(*alternatives: str) -> re.Pattern[str]:
    """Compile a pattern that matches any of the alternatives, in any case and in either Chinese script.

    Write Chinese in Simplified characters. The pattern is widened and the text is left alone, so a match
    keeps the words as they were typed.
    """
    return re.compile(_ESCAPE_SET_OR_CHARACTER.sub(_widened, "|".join(alternatives)), re.IGNORECASE)


def _widened(part: re.Match[str]) -> str:
    forms = part[0].translate(_ALL_FORMS)
    return f"[{forms}]" if len(part[0]) == 1 < len(forms) else forms
