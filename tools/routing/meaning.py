"""Reading what a message asks for, and of what, with heads fitted on the encoder. All of it blocks."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from memory.intents.classifier import Classifier
from memory.search.encoder import Encodes, Floats
from memory.search.intent_reader import CLASSIFIERS
from memory.text import Span
from tools.routing.features import Encoded, SpellingEncoder, word_spans
from tools.routing.forms import KINDS, LabelledMessage, Target, labelled_messages, with_other_subjects
from tools.routing.routes import QuestionKind

K = TypeVar("K")
V = TypeVar("V")

READ_CHARS = 400
"""Of a longer message, the start and the end are read."""

_LOOK_UP_WEIGHT = 1.0
"""A wrong look-up costs one call and a wrong full read costs hundreds, so a close call is a look-up."""
_LIKELY_JOINT = 0.6


@dataclass(frozen=True, slots=True)
class Meaning:
    """What the heads make of a message."""

    text: str
    forms: Mapping[str, float]
    """The probability of each form, supposing that the message is a question about a text."""
    targets: Mapping[Target, float]
    subject: str | None
    """The words that name what is to be counted, listed or summarised."""
    phrase: str | None
    """The words to count, supposing that it asks how often some occur."""
    joints: Mapping[int, float]
    """The offsets at which a further question may start, each with its probability."""

    @property
    def kinds(self) -> dict[QuestionKind, float]:
        """The probability of each kind of question, likeliest first."""
        odds: dict[QuestionKind, float] = defaultdict(float)
        for form, share in self.forms.items():
            odds[KINDS[form]] += share
        odds["look_up"] *= _LOOK_UP_WEIGHT
        return {kind: odds[kind] / sum(odds.values()) for kind in sorted(odds, key=lambda kind: -odds[kind])}

    @property
    def kind(self) -> QuestionKind:
        return next(iter(self.kinds))

    def form_of(self, kind: QuestionKind) -> str:
        """Return the likeliest form, supposing that the message is of this kind."""
        return max((form for form in self.forms if KINDS[form] == kind), key=self.forms.__getitem__)

    def share(self, *targets: Target) -> float:
        """Return how likely the message is to be about any of the targets."""
        return sum(self.targets[each] for each in targets)


class MeaningReader:
    """Reads the texts of one question or turn, each of them once. It holds their words, so do not keep it."""

    def __init__(self, encoder: Encodes | None) -> None:
        self._encoder = encoder
        self._read: dict[str, Meaning] = {}

    def read(self, text: str) -> Meaning:
        if text not in self._read:
            half = READ_CHARS // 2
            ends = text if len(text) <= READ_CHARS else f"{text[:half]} {text[1 - half :]}"
            encoder = self._encoder if self._encoder and self._encoder.reads(ends) else None
            self._read[text] = routing_heads(encoder).read(ends, Encoded(encoder or SpellingEncoder(), ends))
        return self._read[text]


class _Word(NamedTuple):
    text: str
    place: int


class RoutingHeads:
    """Two classifiers of messages, and three of their words."""

    def __init__(self, encoder: Encodes, examples: Sequence[LabelledMessage]) -> None:
        encoded = cache(partial(Encoded, encoder))
        each_word = lru_cache(1)(lambda text: encoded(text).each_word())

        def of_message(text: str) -> Floats:
            return encoded(text).message()

        def of_word(word: _Word) -> Floats:
            return np.array(each_word(word.text)[word.place])

        questions = [each for each in examples if each.form in KINDS]
        forms = _grouped((each.form, each.text) for each in questions)
        targets = _grouped((each.target, each.text) for each in examples)
        with_subject = [each for each in examples if each.subject and each.form != "occurrences"]
        # A summary of the whole has no subject. Most words are no subject or joint, so a sample will do.
        subjects = _marked_words(with_subject + [each for each in questions if each.form == "summary"][::3])
        phrases = _marked_words(
            with_other_subjects([each for each in examples if each.form == "occurrences"])
        )
        joints = _grouped(
            ("yes" if start in each.joints else "no", word)
            for at, each in enumerate(examples)
            if each.form in ("two_questions", "explained") or at % 6 == 0
            for start, word in _words(each.text)[1:]
        )
        self._forms = Classifier(forms, of_message, CLASSIFIERS)
        self._targets = Classifier(targets, of_message, CLASSIFIERS)
        self._subjects = Classifier(subjects, of_word, CLASSIFIERS)
        self._phrases = Classifier(phrases, of_word, CLASSIFIERS)
        self._joints = Classifier(joints, of_word, CLASSIFIERS)

    def read(self, text: str, encoded: Encoded) -> Meaning:
        message, words, spans = encoded.message(), encoded.each_word(), word_spans(text)

        def stretch(head: Classifier[str]) -> str | None:
            odds = [head.probabilities(each)["yes"] for each in words]
            return _likeliest_stretch(text, dict(zip(spans, odds, strict=True)))

        joints = [0, *(self._joints.probabilities(each)["yes"] for each in words[1:])]
        return Meaning(
            text,
            self._forms.probabilities(message),
            self._targets.probabilities(message),
            stretch(self._subjects),
            stretch(self._phrases),
            {
                spans[at][0]: share
                for at, share in enumerate(joints)
                if share >= max(_LIKELY_JOINT, *joints[max(at - 2, 0) : at + 3])
            },
        )


_heads: dict[str, RoutingHeads] = {}
_fitting = threading.Lock()


def routing_heads(encoder: Encodes | None) -> RoutingHeads:
    """Return the encoder's heads. The first call on a machine fits them, which takes some seconds."""
    encoder = encoder or SpellingEncoder()
    with _fitting:
        if encoder.name not in _heads:
            _heads[encoder.name] = RoutingHeads(encoder, labelled_messages())
        return _heads[encoder.name]


def _words(text: str) -> list[tuple[int, _Word]]:
    return [(start, _Word(text, place)) for place, (start, _) in enumerate(word_spans(text))]


def _grouped(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def _marked_words(examples: Sequence[LabelledMessage]) -> dict[str, list[_Word]]:
    return _grouped(
        ("yes" if each.subject and each.subject[0] <= start < each.subject[1] else "no", word)
        for each in examples
        for start, word in _words(each.text)
    )


def _likeliest_stretch(text: str, probabilities: Mapping[Span, float]) -> str | None:
    """Return the run of words whose probabilities are furthest above a half in sum, or None if none is."""
    best, found, total, first = 0.0, None, 0.0, 0
    for (start, end), probability in probabilities.items():
        score = probability * text[start].isalnum() - 0.5
        total, first = (total + score, first) if total > 0 else (score, start)
        if total > best:
            best, found = total, text[first:end]
    return found
