"""Working out which sentences of its sources an answer rests on.

A model's own marks, such as "[2]", are used where it wrote them, but nothing depends on them.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import regex

from memory.language.scripts import UNSPACED
from memory.language.sentences import sentences
from memory.language.terms import fold, stems_of, words_of
from memory.llm.model import Json
from memory.text import Span
from memory.workers import compute_blocking
from tools.documents.excerpts import Excerpt

MARK = re.compile(r" ?\[(\d{1,5}(?: ?[,，] ?\d{1,5}){0,20})\]")
_MARKS_AFTER_STOP = re.compile(r"([.!?。！？])((?: ?\[[\d, ，]{1,100}\])+)")
_UNSPACED_CHARACTER = regex.compile(f"[{UNSPACED}]")
_MIN_SHARE = 0.3
_FALLBACK_SOURCES = 3


def content_words(text: str) -> set[str]:
    """Return the stems of a text's words, with pairs of characters for scripts that have no spaces."""
    stems = stems_of(words_of(fold(text)))
    characters = set(filter(_UNSPACED_CHARACTER.fullmatch, set(stems)))
    pairs = {first + second for first, second in pairwise(stems) if {first, second} <= characters}
    return (set(stems) - characters) | pairs if pairs else set(stems)


def cite(answer: str, question: str, sources: Sequence[Excerpt], *, numbered: bool = True) -> list[Json]:
    """Return the citations of `answer`. With `numbered`, the model saw the sources numbered from 1.

    If nothing ties the answer to a source, the sources nearest to the question stand in, whole.
    """
    texts = [source.text for source in sources]
    numbers = range(1, len(sources) + 1) if numbered else ()
    spans, ranked = compute_blocking(
        sum(map(len, texts)), _spans_or_nearest, texts, answer, question, numbers
    )
    if spans:
        cited = {at: sources[at].within(span) for at, span in sorted(spans.items())}
    else:
        nearest = dict.fromkeys([*ranked, *range(len(sources))])
        cited = {at: sources[at] for at in list(nearest)[:_FALLBACK_SOURCES]}
    return [
        excerpt.citation(at + 1 if numbered else place) | {"matched": bool(spans)}
        for place, (at, excerpt) in enumerate(cited.items(), 1)
    ]


def narrow(reply: str, citations: Sequence[Json]) -> list[Json]:
    """Return the citations that a reply rests on, each cut to the sentences that it used.

    If it rests on none of them, all are returned, with `matched` false.
    """
    index = _SentenceIndex([citation["quote"] for citation in citations])
    if not (spans := index.attribute(reply, [citation["number"] for citation in citations])):
        return [citation | {"matched": False} for citation in citations]
    narrowed = []
    for at, (start, end) in sorted(spans.items()):
        whole = citations[at]
        place = {"start": whole["start"] + start, "end": whole["start"] + end}
        narrowed.append(whole | place | {"quote": whole["quote"][start:end], "matched": True})
    return narrowed


def is_clearly_used(citation: Json, reply: str) -> bool:
    """Return whether a reply marks a citation, or has more in common with it than one chance word."""
    shared = content_words(citation["quote"]) & content_words(reply)
    return citation["number"] in marks_in(reply) or len(shared) > 1


def marks_in(text: str) -> list[int]:
    """Return the source numbers in marks such as "[2]" and "[1, 3]"."""
    return [int(number) for mark in MARK.findall(text) for number in re.findall(r"\d+", mark)]


def _spans_or_nearest(
    texts: Sequence[str], answer: str, question: str, numbers: Sequence[int]
) -> tuple[dict[int, Span], list[int]]:
    """Return the spans that `answer` draws on and, if there are none, the texts nearest the question."""
    index = _SentenceIndex(texts)
    spans = index.attribute(answer, numbers)
    return spans, [] if spans else index.ranked_sources(question)


class _SentenceIndex:
    """The sentences of some texts, indexed by their content words."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._sentences = [(at, span) for at, text in enumerate(texts) for span in sentences(text)]
        self._sentences_by_word: defaultdict[str, list[int]] = defaultdict(list)
        for sentence, (at, (start, end)) in enumerate(self._sentences):
            for word in content_words(texts[at][start:end]):
                self._sentences_by_word[word].append(sentence)

    def attribute(self, answer: str, numbers: Sequence[int | None]) -> dict[int, Span]:
        """Map each text that `answer` draws on to the span from its first sentence used to its last."""
        answer = _MARKS_AFTER_STOP.sub(r"\2\1", answer)
        used: defaultdict[int, list[Span]] = defaultdict(list)
        for start, end in sentences(answer):
            claim = answer[start:end]
            marks = marks_in(claim)
            matches = self._matches(MARK.sub("", claim))
            chosen = [at for at, number in enumerate(numbers) if number in marks]
            best_marked = max((matches[at][0] for at in chosen if at in matches), default=0.0)
            # A mark on the wrong passage must not hide the right one.
            chosen += [at for at in list(matches)[:1] if matches[at][0] > 2 * best_marked]
            for at in chosen:
                used[at].append(matches[at][1] if at in matches else (0, len(self._texts[at])))
        return {at: (min(spans)[0], max(end for _, end in spans)) for at, spans in used.items()}

    def ranked_sources(self, text: str) -> list[int]:
        """Return the positions of the texts that share words with `text`, best first."""
        return list(self._matches(text, min_share=0))

    def _matches(self, claim: str, min_share: float = _MIN_SHARE) -> dict[int, tuple[float, Span]]:
        """Return the score and span of each text's best sentence for `claim`, best first.

        Rare words count for more.
        """
        words = content_words(claim)
        scores: defaultdict[int, float] = defaultdict(float)
        shared: Counter[int] = Counter()
        for word in sorted(words):
            holding = self._sentences_by_word.get(word, [])
            shared.update(holding)
            for sentence in holding:
                scores[sentence] += math.log(1 + len(self._sentences) / len(holding))
        enough = min(len(words) * min_share, 5)
        best: dict[int, tuple[float, Span]] = {}
        for sentence in sorted(scores, key=lambda sentence: (-scores[sentence], sentence)):
            if shared[sentence] >= enough:
                at, span = self._sentences[sentence]
                best.setdefault(at, (scores[sentence], span))
        return best
