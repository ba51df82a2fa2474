"""Units, the pieces of text that are ranked, in the form in which they are stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from memory.language.chinese import SIMPLIFIED_FORMS
from memory.language.foreign_stems import foreign_stems
from memory.language.terms import (
    Terms,
    fold,
    hashed,
    identifiers_of,
    lower_case,
    stemmed,
    stems_of,
    terms_of,
    word_set,
    written_words,
)
from memory.llm.tokens import count_tokens
from memory.search.encoder import DIMENSIONS, Encodes
from memory.search.spectral import coherence_of
from memory.text import Span

Records = NDArray[Any]
Codes = NDArray[np.uint8]
"""A row of sign bits for each token."""

CODE_BYTES = DIMENSIONS // 8
UNIT = np.dtype(
    [
        ("source", "<i8"),  # The key of the message or document.
        ("thread", "<i8"),  # Units are neighbours only within one conversation or document.
        ("time", "<i8"),
        ("turn", "<i4"),
        ("heading", "<i4"),  # How many units back the heading above this one stands; 0 for none.
        ("start", "<i4"),
        ("end", "<i4"),
        ("tokens", "<i4"),
        ("terms", "<i4"),
        ("foreign_stems", "<i4"),
        ("speaker", "<u4"),
        ("first_name", "<u4"),
        ("fingerprint", "<u4"),  # A hash of its words, by which repeats are found.
        ("flags", "<u4"),
    ]
)
SKETCH = np.dtype(
    [
        ("mean", "u1", CODE_BYTES),
        ("length", "<i4"),  # In the encoder's tokens; 0 for a unit without vectors.
        ("coherence", "<f4"),  # The mean cosine between its tokens.
    ]
)
"""A fixed-size summary of a unit's token vectors, small enough to keep in memory for every unit."""


class Flag(IntFlag):
    """Facts about a unit."""

    OPENS_BLOCK = 1
    """Starts a message or a paragraph."""
    OPENS_SECTION = 2
    HEADING = 4
    UNNAMED_ASSISTANT = 8
    """Written by an assistant that has no name."""
    ASKS = 16
    """Ends with a question mark."""
    REVISES = 32
    """Has a word that marks a change, such as "actually" or "moved"."""
    ASSISTANT = 64
    CONTENTS = 128
    """A line of a table of contents."""
    NEVER_ENCODED = 256
    """In the middle of a very long message."""


_CHANGE_WORDS = word_set("""
    actually anymore cancelled canceled changed correction extended increased instead longer moved new now
    postponed raised reduced replaced rescheduled revised switched update updated 改 换 搬
""")
_CHANGE_WORDS |= {old for old, new in SIMPLIFIED_FORMS.items() if new in _CHANGE_WORDS}
_FILLER = word_set("a an the please just really very so oh well ok okay hi hey btw again also")
# Folding spells out ligatures, and a text of nothing else would grow eighteenfold.
_MOST_GROWTH = 2
_LONGEST_LIGATURE = 18
_SPEAKER_LABEL = regex.compile(
    r"(?!(?:Q|A|Question|Answer):)(\p{Lu}[\w.'-]{0,20}(?: \p{Lu}[\w.'-]{0,20}){0,2}): |(\p{Han}{2,4})："
)


@dataclass(frozen=True, slots=True)
class Keywords:
    """Units, and their terms one unit after another. A unit's foreign stems follow its own terms."""

    units: Records
    terms: Terms

    @classmethod
    def from_bytes(cls, units: Iterable[bytes], terms: Iterable[bytes]) -> "Keywords":
        return cls(np.frombuffer(b"".join(units), UNIT), np.frombuffer(b"".join(terms), np.uint32))

    @property
    def sizes(self) -> NDArray[np.int32]:
        """How many entries of `terms` each unit has."""
        return np.asarray(self.units["terms"] + self.units["foreign_stems"])


def analyse(text: str, spans: Sequence[Span], speakers: Iterable[str | None]) -> Keywords:
    """Make a unit of each span. The caller fills in where the text is from, and its structure."""
    rows, stems = [], []
    for (start, end), speaker in zip(spans, speakers, strict=False):
        names = _name_terms(speaker) if speaker else (0, 0)
        body = text[start:end]
        lowered = lower_case(body)[: _MOST_GROWTH * len(body) + _LONGEST_LIGATURE]
        words, folded = written_words(lowered), fold(lowered)
        own = stems_of(words) + identifiers_of(folded)
        foreign = sorted(set().union(*foreign_stems(words)))
        fingerprint = hashed(" ".join(word for word in words if word not in _FILLER) or folded)
        unplaced = (0, 0, 0, 0, 0)  # The fields from `source` to `heading`.
        sizes = (count_tokens(body), len(own), len(foreign))
        rows.append((*unplaced, start, end, *sizes, *names, fingerprint, _flags(folded, words)))
        stems += own + foreign
    return Keywords(np.array(rows, UNIT), terms_of(stems))


def speaker_label(text: str, at: int) -> str | None:
    """Return the speaker's name if a label such as "Ann: " starts at `at`."""
    label = _SPEAKER_LABEL.match(text, at)
    return label[1] or label[2] if label else None


NO_VECTORS = (bytes(SKETCH.itemsize), b"")


def encode_unit(encoder: Encodes | None, text: str) -> tuple[bytes, bytes]:
    """Encode a unit's text. Returns its sketch and its codes, as they are stored."""
    if not (encoder and encoder.reads(text)):
        return NO_VECTORS
    sketch = np.zeros(1, SKETCH)
    vectors, _ = encoder.encode(text)
    sketch[0] = np.packbits(vectors.sum(axis=0) > 0), len(vectors), coherence_of(np.sign(vectors))
    return sketch.tobytes(), np.packbits(vectors > 0, axis=1).tobytes()


def split_codes(codes: bytes, sketches: bytes) -> list[Codes]:
    """Split the stored codes of a message or document into each unit's own."""
    rows = np.frombuffer(codes, np.uint8).reshape(-1, CODE_BYTES)
    ends = np.frombuffer(sketches, SKETCH)["length"].cumsum().tolist()
    return [rows[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _name_terms(name: str) -> tuple[int, int]:
    words = stemmed(written_words(lower_case(name)))
    return (hashed(" ".join(words)), hashed(words[0]) if len(words[0]) > 1 else 0) if words else (0, 0)


def _flags(folded: str, words: list[str]) -> int:
    asks = folded.endswith(("?", "؟"))
    return Flag.ASKS.value * asks + Flag.REVISES.value * (not _CHANGE_WORDS.isdisjoint(words))
