"""A value found in text, and how values are compared."""

import re
from dataclasses import dataclass

from memory.language import terms
from memory.language.scripts import HAN, WORD_CHARACTER, has_han

MAX_KEY_CHARS = 80
MAX_VALUE_CHARS = 500

JUST_SAID = ""
"""What a correction takes the place of when it does not repeat the wrong value."""

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


@dataclass(frozen=True, slots=True)
class FoundValue:
    key: str
    start: int
    end: int
    replaces: str | None = None
    """Names what a speaker has only one of, such as `phone`. Without it, the value joins the others."""
    pinned: bool = False
    corrects: str | None = None
    """The value that it takes the place of, or `JUST_SAID`."""

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


def comparable(value: str) -> str:
    """What stays the same however a value is typed: `AB-12` and `ab 12` fold alike."""
    return _NOT_ALPHANUMERIC.sub("", terms.fold(value))


def keywords(text: str) -> frozenset[str]:
    return frozenset(terms.stems_of(terms.words_of(terms.fold(text))))


def is_distinctive(value: str) -> bool:
    """Whether the same characters in another message are likely to mean the same thing."""
    folded = comparable(value)
    shortest = 2 if has_han(folded) else 4 if folded.isdigit() else 3
    return len(folded) >= shortest and folded != "may" and folded not in terms.STOP_WORDS


def mentions_of(value: str) -> re.Pattern[str]:
    """Matches a value as whole words, in any case and with any spacing or punctuation."""
    # "12:34" is not the code 1234, but a long number is grouped in many ways.
    digits = r"\d" if len(comparable(value)) >= 7 else r"\d+"
    pieces = re.findall(rf"{digits}|[{HAN}]|[^\W\d_{HAN}]+", value) or [value]
    loosely = r"[\W_]{0,3}".join(map(re.escape, pieces))
    before, after = _edge(pieces[0], "<!"), _edge(pieces[-1], "!")
    return re.compile(f"{before}(?:{re.escape(value)}|{loosely}){after}", re.IGNORECASE)


def _edge(piece: str, look: str) -> str:
    neighbour = r"\d" if piece.isdigit() else WORD_CHARACTER
    return "" if has_han(piece) else f"(?{look}{neighbour})"
