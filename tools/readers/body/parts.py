"""What a formatted document is made of: runs of text in paragraphs, and paragraphs in tables."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tools.readers.marks import Marks, marked
from tools.readers.symbol_fonts import as_shown

_SEAM = "\u2063"
_TIGHT_SEAM = re.compile(rf"(?<=[\w:☐☒]){_SEAM}+(?=[\w☐☒(])")
# Marks of direction are invisible, but would hide a word or a number from search.
_INVISIBLE = re.compile(f"[{_SEAM}\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_BLANK_FIELD = "\u2002" * 5
"""What Word shows in a text field that was not filled in."""
_MIN_OFFSET_POINTS = 2
_MAX_OFFSET_CHARS = 8


class Font(NamedTuple):
    """How a run of text looks."""

    name: str = ""
    size: float = 0
    """In points, or 0 if it is not known."""
    is_bold: bool = False
    is_struck: bool = False
    is_struck_twice: bool = False
    is_hidden: bool = False
    is_deleted: bool = False
    is_page_number: bool = False
    """Whether it is a field that gives the number of its page, or of all pages."""
    script: int = 0
    """1 for a superscript, and -1 for a subscript."""
    offset: float = 0
    """How many points the text was moved above its line."""


class Run(NamedTuple):
    text: str
    font: Font = Font()

    @property
    def is_shown(self) -> bool:
        return not (self.font.is_hidden or self.font.is_deleted)

    @property
    def marks(self) -> Marks:
        font = self.font
        # Text is also moved for the sake of layout, but then slightly or at length.
        is_moved = abs(font.offset) >= _MIN_OFFSET_POINTS and len(self.text) <= _MAX_OFFSET_CHARS
        shift = font.script or is_moved * font.offset
        return Marks(font.is_struck or font.is_struck_twice, shift > 0, shift < 0)


def inset(text: str, font: Font) -> Run:
    """Return the run for a field's value or an equation, which must not fuse with the words beside it."""
    return Run(f"{_SEAM}{text}{_SEAM}", font._replace(name="", script=0, offset=0))


@dataclass
class Paragraph:
    runs: list[Run] = field(default_factory=list)
    label: str = ""
    """Its automatic number or bullet."""
    rank: int | None = None
    """Its level, if it is a heading."""
    is_tight: bool = False
    """Whether it follows the paragraph above without a blank line."""
    is_verbatim: bool = False
    """Whether its first line keeps its indent, as code does."""

    @cached_property
    def text(self) -> str:
        """The text that is shown, after its label and with its formatting written out."""
        text = marked((as_shown(run.text, run.font.name), run.marks) for run in self.runs if run.is_shown)
        if not text.isascii():
            text = _INVISIBLE.sub("", _TIGHT_SEAM.sub(" ", text))
            text = text.replace(_BLANK_FIELD, " ").replace("\N{NON-BREAKING HYPHEN}", "-")
        if self.is_verbatim:
            return text.strip("\n").rstrip()
        return f"{self.label} {text.strip()}".lstrip() if text.strip() else ""


@dataclass
class Cell:
    """A table's cell. Its edges may be in any unit, since only their order and distances matter."""

    parts: list["Part"]
    left: int
    right: int
    continues: bool = False
    """Whether it is the lower part of the cell above."""


@dataclass
class Row:
    cells: list[Cell]
    is_header: bool = False


@dataclass
class Table:
    rows: list[Row]


Part = Paragraph | Table


class Notes:
    """A document's footnotes and endnotes, numbered in the order of their references, and its margins."""

    def __init__(self) -> None:
        self.margins: list[list[Part]] = []
        """The headers and footers of its pages."""
        self._notes: dict[bool, list[tuple[str, list[Part]]]] = {False: [], True: []}

    def add(self, parts: list[Part], font: Font, *, is_endnote: bool) -> Run:
        """Keep a note, and return the run that refers to it. A hidden or deleted reference has no note."""
        notes = self._notes[is_endnote]
        reference = Run(f"[{'e' * is_endnote}{len(notes) + 1}]", font._replace(name="", script=0, offset=0))
        if reference.is_shown:
            notes.append((reference.text, parts))
        return reference

    def in_order(self) -> list[tuple[str, list[Part]]]:
        """Return each note with its mark, footnotes first."""
        return [*self._notes[False], *self._notes[True]]


def whole_number(value: str | None, default: int = 0) -> int:
    """Parse an attribute's value, or return `default` if it is missing, malformed or huge."""
    return int(value) if value and value.removeprefix("-").isdecimal() and len(value) < 7 else default
