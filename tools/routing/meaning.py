"""Reading what a message asks for, and of what, with heads fitted on the encoder. Reading blocks."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from memory.intents.classifier import Classifier
from memory.search.encoder import Encodes, Floats
from memory.search.intent_reader import CLASSIFIERS
from memory.search.spelling_encoder import SpellingEncoder, word_spans
from memory.text import Span
from tools.routing.features import Encoded
from tools.routing.forms import (
    KINDS,
    LabelledMessage,
    Pointer,
    Target,
    labelled_messages,
    pointer_examples,
    with_other_subjects,
)
from tools.routing.routes import QuestionKind

K = TypeVar("K")
V = TypeVar("V")

READ_CHARS = 400
"""Of a longer message, the start and the end are read."""

_LOOK_UP_WEIGHT = 1.5
"""A wrong look-up costs one call and a wrong full read costs hundreds, so a close call is a look-up."""
_KIND_LENGTH = 1.6
"""There are many ways to ask for each kind, so that head must fit its examples more closely."""
_POSSIBLE_JOINT = 0.15


@dataclass(frozen=True, slots=True)
class Meaning:
    """What the heads make of a message."""

    text: str
    kinds: Mapping[QuestionKind, float]
    """The probability of each kind, likeliest first, supposing that it is a question about a text."""
    forms: Mapping[str, float]
    """The same for each form. Those of a kind add up to the kind's."""
    targets: Mapping[Target, float]
    pointers: Mapping[Pointer, float]
    subject: str | None
    """The words that name what is to be counted, listed or summarised."""
    phrase: str | None
    """The words to count, supposing that it asks how often some occur."""
    joints: Mapping[int, float]
    """The offsets at which a further question may start, each with its probability."""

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
            is_read = self._encoder and (self._encoder.reads(ends) or not any(map(str.isalpha, ends)))
            encoder = self._encoder if is_read else None
            self._read[text] = routing_heads(encoder).read(ends, Encoded(encoder or SpellingEncoder(), ends))
        return self._read[text]


class _Word(NamedTuple):
    text: str
    place: int


class RoutingHeads:
    """Classifiers of messages and of their words. Making them raises `CancelledError` once `stop` is set."""

    def __init__(self, encoder: Encodes, examples: Sequence[LabelledMessage], stop: threading.Event) -> None:
        encode = cache(partial(Encoded, encoder))

        def encoded(text: str) -> Encoded:
            if stop.is_set():
                raise CancelledError
            return encode(text)

        each_word = lru_cache(1)(lambda text: encoded(text).each_word())

        def of_message(text: str) -> Floats:
            return encoded(text).message()

        def of_word(word: _Word) -> Floats:
            return np.array(each_word(word.text)[word.place])

        questions = [each for each in examples if each.form in KINDS]
        kinds = _grouped((KINDS[each.form], each.text) for each in questions)
        forms = _grouped((KINDS[each.form], (each.form, each.text)) for each in questions)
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
        self._kinds = Classifier(kinds, lambda text: _KIND_LENGTH * of_message(text), CLASSIFIERS)
        self._forms = {kind: Classifier(_grouped(forms[kind]), of_message, CLASSIFIERS) for kind in kinds}
        self._targets = Classifier(targets, of_message, CLASSIFIERS)
        self._pointers = Classifier(pointer_examples(), of_message, CLASSIFIERS)
        self._subjects = Classifier(subjects, of_word, CLASSIFIERS)
        self._phrases = Classifier(phrases, of_word, CLASSIFIERS)
        self._joints = Classifier(joints, of_word, CLASSIFIERS)

    def read(self, text: str, encoded: Encoded) -> Meaning:
        message, words, spans = encoded.message(), encoded.each_word(), word_spans(text)

        def stretch(head: Classifier[str]) -> str | None:
            odds = [head.probabilities(each)["yes"] for each in words]
            return _likeliest_stretch(text, dict(zip(spans, odds, strict=True)))

        joints = [0, *(self._joints.probabilities(each)["yes"] for each in words[1:])]
        odds = self._kinds.probabilities(_KIND_LENGTH * message)
        odds["look_up"] *= _LOOK_UP_WEIGHT
        kinds = {kind: odds[kind] / sum(odds.values()) for kind in sorted(odds, key=lambda kind: -odds[kind])}
        return Meaning(
            text,
            kinds,
            {
                form: kinds[kind] * share
                for kind, head in self._forms.items()
                for form, share in head.probabilities(message).items()
            },
            self._targets.probabilities(message),
            self._pointers.probabilities(message),
            stretch(self._subjects),
            stretch(self._phrases),
            {
                spans[at][0]: share
                for at, share in enumerate(joints)
                if share >= max(_POSSIBLE_JOINT, *joints[max(at - 2, 0) : at + 3])
            },
        )


_heads: dict[str, RoutingHeads] = {}
_fitting = threading.Lock()


def routing_heads(encoder: Encodes | None, stop: threading.Event | None = None) -> RoutingHeads:
    """Return the encoder's heads. The first call on a machine fits them, unless `stop` is set meanwhile."""
    encoder = encoder or SpellingEncoder()
    if encoder.name not in _heads:
        with _fitting:
            if encoder.name not in _heads:
                _heads[encoder.name] = RoutingHeads(encoder, labelled_messages(), stop or threading.Event())
    return _heads[encoder.name]


@asynccontextmanager
async def preparing_heads(encoder: Encodes | None) -> AsyncIterator[None]:
    """Load or fit the heads in the background, so that a start does not wait for them. Exit stops that."""
    stop = threading.Event()

    def prepare() -> None:
        with suppress(CancelledError):
            routing_heads(encoder, stop)
            routing_heads(None, stop)  # For the scripts that the encoder does not read.

    preparing = asyncio.create_task(asyncio.to_thread(prepare))
    try:
        yield
    finally:
        stop.set()
        await preparing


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
