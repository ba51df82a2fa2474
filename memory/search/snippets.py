"""Showing a person where a text holds the words that they searched for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from memory.language.foreign_stems import foreign_stems
from memory.language.scripts import UNSPACED
from memory.language.terms import STOP_WORDS, fold, lower_case, stemmed, without_accents
from memory.text import Span

_SNIPPET_CHARS = 140
_CHARS_BEFORE = 24
_LEAST_PREFIX = 3
"""A shorter word must match whole, or "a" would mark half of the text."""
_WORD = regex.compile(
    rf"(?V1)(?P<unspaced>[{UNSPACED}][{UNSPACED}\p{{M}}]*|\p{{Extended_Pictographic}})"
    rf"|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+"
)


@dataclass(frozen=True, slots=True)
class Snippet:
    text: str
    marks: Sequence[Span]
    """The spans of `text` that match."""


class Highlighter:
    """Finds a query's words in a text: in any case or inflection, without accents, or as a word's start.

    In a script without spaces, each run of the query must occur as it is.
    """

    def __init__(self, query: str) -> None:
        found = list(_WORD.finditer(lower_case(query)))
        self._phrase = regex.compile(rf"(?i)(?<!\w){regex.escape(' '.join(query.split()))}(?!\w)")
        self._runs = list(dict.fromkeys(each[0] for each in found if each["unspaced"]))
        words = list(dict.fromkeys(each[0] for each in found if not each["unspaced"]))
        stems = _stems(words)
        if (telling := [word for word in words if word not in STOP_WORDS]) or self._runs:
            words = telling
        self._words = [(without_accents(word), stems[word]) for word in words]

    def may_match(self, text: str) -> bool:
        """Rule out most texts that lack one of the words, far more quickly than `has_every_word`."""
        plain = without_accents(fold(text))
        return all(fold(run) in plain for run in self._runs) and all(
            word in plain or any(stem.lstrip("~")[:-1] in plain for stem in stems)
            for word, stems in self._words
        )

    def has_every_word(self, text: str) -> bool:
        wanted = len(self._words) + len(self._runs)
        return wanted > 0 and len({which for which, _ in self._matches(text)}) == wanted

    def marks(self, text: str) -> list[Span]:
        """Return the spans that match, in order. Neighbouring words share one."""
        marks: list[Span] = []
        phrases = [each.span() for each in self._phrase.finditer(text)]
        for start, end in sorted([*phrases, *(span for _, span in self._matches(text))]):
            if marks and not text[marks[-1][1] : start].strip(" -"):
                marks[-1] = (marks[-1][0], max(end, marks[-1][1]))
            else:
                marks.append((start, end))
        return marks

    def snippet(self, text: str) -> Snippet:
        """Return a line or two of the text, from just before its longest match."""
        line = " ".join(text.split())
        first = max(self.marks(line), key=lambda mark: mark[1] - mark[0], default=(0, 0))[0]
        start = max(first - _CHARS_BEFORE, 0)
        if start:
            start = line.find(" ", start - 1, first) + 1 or start
        end = start + _SNIPPET_CHARS
        shown = "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
        return Snippet(shown, self.marks(shown))

    def _matches(self, text: str) -> Iterator[tuple[int, Span]]:
        """Yield each match, after the number of the query's word or run that it is for."""
        for which, run in enumerate(self._runs, len(self._words)):
            yield from ((which, each.span()) for each in regex.finditer(regex.escape(run), text))
        if not self._words:
            return
        found = [(word, each.span()) for each in _WORD.finditer(text) if (word := lower_case(each[0]))]
        stems = _stems([word for word, _ in found])
        places = {word: self._places_matched_by(without_accents(word), stems[word]) for word in stems}
        yield from ((which, span) for word, span in found for which in places[word])

    def _places_matched_by(self, plain: str, stems: set[str]) -> list[int]:
        return [
            place
            for place, (wanted, its_stems) in enumerate(self._words)
            if stems & its_stems or (len(wanted) >= _LEAST_PREFIX and plain.startswith(wanted))
        ]


def _stems(words: Sequence[str]) -> dict[str, set[str]]:
    """Return the stems of each of a text's words, as the index has them."""
    stems = zip(words, stemmed(words), foreign_stems(words), strict=True)
    return {word: {own, *foreign} for word, own, foreign in stems}
