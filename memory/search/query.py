"""Reading a query: its terms, its vectors, and what kind of question it is."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import regex

from memory.errors import InvalidInput
from memory.language.dates import periods_in
from memory.language.foreign_stems import foreign_stems
from memory.language.scripts import UNSPACED
from memory.language.sentences import sentences
from memory.language.terms import (
    WRITTEN_WORD,
    Terms,
    fold,
    hashed,
    identifiers_of,
    lower_case,
    pairs_of,
    stemmed,
    stems_of,
    terms_of,
    written_words,
)
from memory.search.associations import expected_answer
from memory.search.encoder import Encodes, Floats, Ints, unit_length
from memory.search.subjects import UNKNOWN_SUBJECT, Subject, subject_reader
from memory.text import Span, clean

MAX_QUERY_CHARS = 2000
"""Of a longer query, the start and the end are read: that is where people put their question."""

_ENCODED_CHARS = 400
_CONTEXT_CHARS = 200
_CONTEXT_WEIGHT = 0.5
_QUOTED_WEIGHT = 2.0
_FRAME_WEIGHT = 0.2
_NAME_WORDS = 4

_UNSPACED = regex.compile(f"[{UNSPACED}]")
_QUOTED = regex.compile(r'"([^"]{2,80})"|“([^”]{2,80})”|「([^」]{1,40})」')


@dataclass(frozen=True, slots=True)
class QueryVectors:
    pooled: Floats
    """The unit vector of the whole query."""
    tokens: Floats
    """A unit vector for each token of a word that is a term."""
    term: Ints
    """Which of the query's terms each of those belongs to."""
    answer: Floats | None
    """The direction in which a document's sentences answer such a question, if that is known."""


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    terms: Terms
    weights: Floats
    foreign_stems: Sequence[tuple[int, int]]
    """Pairs of a place in `terms`, and a stem that its word has in another language than English."""
    pairs: Terms
    identifier_places: Ints
    """The places of identifiers among `terms`."""
    names: Set[int]
    """Every short run of its words, to be compared with the names of speakers."""
    periods: Sequence[tuple[float, float]]
    subjects: Mapping[Subject, float]
    """How likely it is to be after each party's words."""
    unspaced: bool
    """Whether it is mostly in a script without spaces, whose terms are single characters."""
    vectors: QueryVectors | None
    """None if there is no encoder, or it cannot read the query's script."""

    @property
    def asks_assistant(self) -> bool:
        """Whether it asks about something that the assistant said."""
        return self.subjects[Subject.assistant] > 0.5


def encoded_part(text: str) -> str:
    """Return the text that `read_query` encodes for a query without context."""
    return _ends(_focus(clean(_ends(text, MAX_QUERY_CHARS))), _ENCODED_CHARS).strip()


def require_query(text: str) -> None:
    if not text.strip():
        raise InvalidInput("The query is empty.", code="empty_query")


def read_query(text: str, encoder: Encodes | None, now: datetime, context: Sequence[str] = ()) -> Query:
    """Turn a query's text into weighted terms, vectors, and the names and periods that it mentions.

    `context` is what was said just before a follow-up. Its words count for less.
    """
    text = clean(_ends(text, MAX_QUERY_CHARS))
    before = clean(" ".join(_ends(each, _CONTEXT_CHARS) for each in context))
    words, folded = written_words(lower_case(text)), fold(text)
    spelled, stems, identifiers = stemmed(words), stems_of(words), identifiers_of(folded)
    weights = dict.fromkeys(_stems(before) + identifiers_of(fold(before)), _CONTEXT_WEIGHT)
    focus = _focus(text)
    weights |= dict.fromkeys(stems, _FRAME_WEIGHT)
    weights |= dict.fromkeys(_stems(focus) + identifiers, 1.0)
    for quoted in _QUOTED.finditer(text):
        weights |= dict.fromkeys(_stems(quoted[0]), _QUOTED_WEIGHT)
    places = {stem: place for place, stem in enumerate(weights)}
    spoken = f"{before} {encoded_part(text)}".strip()
    vectors, subjects = None, UNKNOWN_SUBJECT
    if encoder and (words or before) and encoder.reads(spoken):
        encoded = encoder.encode(spoken)
        vectors = _vectors(*encoded, spoken, places, encoder.name)
        subjects = subject_reader(encoder).read(*encoded)
    return Query(
        text=text,
        terms=terms_of(weights),
        weights=np.array(list(weights.values()), np.float32),
        foreign_stems=[
            (places[stem], hashed(foreign))
            for stem, others in zip(spelled, foreign_stems(words), strict=True)
            if stem in places
            for foreign in others
        ],
        pairs=np.array(sorted(set(pairs_of(terms_of(_stems(focus) or _stems(before))).tolist())), np.uint32),
        identifier_places=np.array([places[each] for each in dict.fromkeys(identifiers)], np.int64),
        names={
            hashed(" ".join(spelled[at : at + n + 1])) for at in range(len(words)) for n in range(_NAME_WORDS)
        },
        periods=periods_in(folded, now),
        subjects=subjects,
        unspaced=2 * sum(bool(_UNSPACED.match(stem)) for stem in stems) > len(stems),
        vectors=vectors,
    )


def _focus(text: str) -> str:
    """In a query of several sentences, replace each sentence that quotes a phrase with that phrase."""
    parts = [text[start:end] for start, end in sentences(text)] if _QUOTED.search(text) else []
    if len(parts) < 2:
        return text
    return " ".join(
        " ".join(f"{quoted[0][1:-1]}." for quoted in _QUOTED.finditer(part)) or part for part in parts
    )


def _vectors(
    vectors: Floats, spans: Sequence[Span], text: str, places: dict[str, int], encoder: str
) -> QueryVectors:
    term_at = np.full(len(text) + 1, -1)
    for word in WRITTEN_WORD.finditer(text):
        if stems := _stems(word[0]):
            term_at[word.start() : word.end()] = places.get(stems[0], -1)
    term = term_at[[end - 1 for _, end in spans]]
    pooled = unit_length(vectors.sum(axis=0))
    return QueryVectors(
        pooled, unit_length(vectors[term >= 0]), term[term >= 0], expected_answer(encoder, pooled)
    )


def _stems(text: str) -> list[str]:
    return stems_of(written_words(lower_case(text)))


def _ends(text: str, chars: int) -> str:
    """Shorten a text to `chars` characters by cutting out its middle."""
    return text if len(text) <= chars else f"{text[: chars // 2]} {text[1 - chars // 2 :]}"
