"""Word's fields, such as form fields and inserted symbols. Each is an instruction followed by its result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tools.readers.body.parts import Font, Run, inset
from tools.readers.marks import check_box

_SYMBOL = re.compile(r"\s*SYMBOL\s+(0x[0-9a-f]{1,4}|\d{1,5})(?:.*?\\f\s*(\"[^\"]*|\S+))?", re.IGNORECASE)
_FRACTION = re.compile(r"\s*EQ\s+\\f\s*\((\w+)[,;]\s*(\w+)\)\s*", re.IGNORECASE)
_PAGE = re.compile(r"\s*(?:PAGE|NUMPAGES|SECTIONPAGES)\b", re.IGNORECASE)
_UNSET = 25
"""The result of a check box or a drop-down that still has its default."""


def is_page_field(instruction: str) -> bool:
    return _PAGE.match(instruction) is not None


def box_value(result: int | None, default: int) -> str:
    return check_box(bool(default if result in (None, _UNSET) else result))


def list_value(entries: Sequence[str], result: int | None, default: int) -> str:
    index = default if result is None or result == _UNSET else result
    return entries[index] if 0 <= index < len(entries) else ""


@dataclass
class _OpenField:
    instruction: str = ""
    value: str | None = None
    is_in_result: bool = False


class Fields:
    """The fields that are open at one place in the text. They nest, and may span paragraphs."""

    def __init__(self) -> None:
        self._open: list[_OpenField] = []

    def begin(self) -> None:
        self._open.append(_OpenField())

    def instruct(self, text: str) -> None:
        """Add to the innermost field's instruction."""
        if self._open:
            self._open[-1].instruction += text

    def fill(self, value: str | None) -> None:
        """Give the innermost field a value to show in place of its result, such as a check box's state."""
        if self._open:
            self._open[-1].value = value

    def separate(self) -> None:
        """End the innermost field's instruction."""
        if self._open:
            self._open[-1].is_in_result = True

    def end(self, font: Font) -> list[Run]:
        """Close the innermost field, and return what it shows if that is not its result."""
        run = _replacement(self._open.pop(), font) if self._open else None
        return self.shown(run) if run else []

    def shown(self, run: Run) -> list[Run]:
        """Return the run if it is shown here. A part of an instruction is noted instead."""
        if self._open and not self._open[-1].is_in_result:
            self.instruct(run.text)
        elif all(each.is_in_result and _replacement(each, run.font) is None for each in self._open):
            counts_pages = self._open and is_page_field(self._open[-1].instruction)
            return [run._replace(font=run.font._replace(is_page_number=True)) if counts_pages else run]
        return []

    def drop_unfinished(self) -> None:
        """Forget fields whose instruction never ended, which would swallow the rest of the text."""
        self._open = [each for each in self._open if each.is_in_result]


def _replacement(field: _OpenField, font: Font) -> Run | None:
    if field.value is not None:
        return inset(field.value, font)
    if symbol := _SYMBOL.match(field.instruction):
        code = int(symbol[1], 16 if "x" in symbol[1].lower() else 10)
        return Run(chr(code), font._replace(name=(symbol[2] or font.name).strip('"')))
    if fraction := _FRACTION.fullmatch(field.instruction):
        return inset(f"{fraction[1]}/{fraction[2]}", font)
    return None
