"""Building a document's outline from its headings."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from memory.text import clean
from tools.document import Content, Section

MAX_TITLE_CHARS = 200
_MAX_LEVEL = 12
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdef\ufe70-\ufefc]+")


@dataclass(frozen=True, slots=True)
class Heading:
    """A heading that a reader found, before it is nested."""

    title: str
    rank: float
    """Lower is more important. Only the order matters."""
    start: int


def with_outline(text: str, headings: Iterable[Heading], page_starts: Sequence[int] = ()) -> Content:
    """Return the text with its headings nested into an outline. Levels start at 1 and never skip."""
    kept = sorted((each for each in headings if each.title.strip()), key=lambda heading: heading.start)
    levels: list[int] = []
    ends = [len(text)] * len(kept)
    unclosed: list[int] = []
    for index, heading in enumerate(kept):
        while unclosed and (kept[unclosed[-1]].rank >= heading.rank or len(unclosed) == _MAX_LEVEL):
            ends[unclosed.pop()] = heading.start
        unclosed.append(index)
        levels.append(len(unclosed))
    outline = [
        Section(_title(heading), level, heading.start, end, bisect_right(page_starts, heading.start) or None)
        for heading, level, end in zip(kept, levels, ends, strict=True)
    ]
    return Content(clean(text), outline, page_starts)


def composed(text: str) -> str:
    """Spell text as people type it and models quote it.

    Each accent joins its letter, ligatures and Arabic's positional forms become letters, and soft hyphens go.
    """
    letters = _PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), text)
    return unicodedata.normalize("NFC", letters.replace("\u00ad", ""))


def on_one_line(text: str) -> str:
    """Put text on one line, with single spaces."""
    return " ".join(text.split())


def _title(heading: Heading) -> str:
    return clean(composed(on_one_line(heading.title))[:MAX_TITLE_CHARS])
