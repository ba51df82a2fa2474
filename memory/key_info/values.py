"""A value found in text, and how values are compared."""

import re
from dataclasses import dataclass

from memory.language import terms
from memory.language.scripts import HAN, WORD_CHARACTER, has_han

MAX_KEY_CHARS = 80
MAX_VALUE_CHARS = 500

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


@dataclass(frozen=True, slots=True)
class FoundValue:
    """A span of a text that may become a fact, with its key."""

    key: str
    start: int
    end: int

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


def comparable(value: str) -> str:
    """Return a value's folded letters and digits, so that `AB-12` and `ab 12` compare equal."""
    return _NOT_ALPHANUMERIC.sub("", terms.fold(value))


def keywords(text: str) -> frozenset[str]:
    """Return the stems of a text's words, without stop words."""
    return frozenset(terms.stems_of(terms.words_of(terms.fold(text))))


def is_distinctive(value: str) -> bool:
    """Return whether the same characters in another message are likely to mean the same thing."""
    folded = comparable(value)
    shortest = 2 if has_han(folded) else 4 if folded.isdigit() else 3
    return len(folded) >= shortest and folded != "may" and folded not in terms.STOP_WORDS


def mentions_of(value: str) -> re.Pattern[str]:
    """Compile a pattern that matches a value as whole words, in any case, spacing or punctuation."""
    # "12:34" is not the code 1234, but a long number is grouped in many ways.
    digits = r"\d" if len(comparable(value)) >= 7 else r"\d+"
    pieces = re.findall(rf"{digits}|[{HAN}]|[^\W\d_{HAN}]+", value) or [value]
    loosely = r"[\W_]{0,3}".join(map(re.escape, pieces))
    before, after = _boundary(pieces[0], "<!"), _boundary(pieces[-1], "!")
    return re.compile(f"{before}(?:{re.escape(value)}|{loosely}){after}", re.IGNORECASE)


def _boundary(piece: str, look: str) -> str:
    """Return a lookaround that keeps a match from running on into a longer word or number."""
    neighbour = r"\d" if piece.isdigit() else WORD_CHARACTER
    return "" if has_han(piece) else f"(?{look}{neighbour})"
