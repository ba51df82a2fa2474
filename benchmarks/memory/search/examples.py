"""Labelled questions as the ranker sees them: its candidates, their signals, and which hold evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.datasets import Chat, Question, Text
from benchmarks.memory.search.evidence import content_of, marked
from memory.packing import fill
from memory.search.coefficients import Signals, TextKind
from memory.search.encoder import Encoder, Floats, Ints
from memory.search.index.corpus import Corpus
from memory.search.index.messages import analyse_messages
from memory.search.query import read_query
from memory.search.ranking.first_stage import score_units
from memory.search.ranking.ranker import EFFORT, EXACT_BONUS, compute_signals, shortlist
from memory.search.units import SKETCH, Keywords, encode_unit, split_codes
from memory.store.tables import Message, now
from tools.search.section_units import analyse_content


@dataclass(frozen=True, slots=True)
class Example:
    collection: str
    """The name of the chat or document that the question is about."""
    units: Ints
    """The candidates."""
    signals: Signals
    tokens: Ints
    bonus: Floats
    """What is added to the fitted score by rule."""
    evidence: Ints
    """Which piece of evidence each candidate holds, or -1. Any part of a message stands for it."""
    shares: Floats
    """What each piece of evidence is worth. The first stage's misses leave the sum below 1."""

    def recall(self, scores: Floats, max_tokens: int) -> float:
        order = np.argsort(-(scores + self.bonus), kind="stable").tolist()
        found = np.unique(self.evidence[fill(order, self.tokens.tolist().__getitem__, max_tokens)])
        return float(self.shares[found[found >= 0]].sum())


class IndexedCollection:
    """A chat or a document, indexed as the product would, but in memory."""

    def __init__(self, collection: Chat | Text, encoder: Encoder | None) -> None:
        self.collection, self.encoder = collection, encoder
        self.kind: TextKind = "turns" if isinstance(collection, Chat) else "documents"
        self.corpus = Corpus()
        analysed = list(_analyse(collection))
        self.corpus.extend(
            Keywords(
                np.concatenate([each.units for _, each in analysed]),
                np.concatenate([each.terms for _, each in analysed]),
            )
        )
        texts = [
            text[start:end] for text, each in analysed for start, end in each.units[["start", "end"]].tolist()
        ]
        sketches, codes = map(b"".join, zip(*(encode_unit(encoder, text) for text in texts), strict=True))
        self.corpus.attach(np.arange(self.corpus.size), np.frombuffer(sketches, SKETCH))
        self._codes = split_codes(codes, sketches)

    def codes(self, units: Ints) -> list[np.ndarray]:
        return [self._codes[unit] for unit in units]

    def example(self, question: Question, spectral_widths: Sequence[int]) -> Example:
        corpus, effort = self.corpus, EFFORT[self.kind]
        query = read_query(question.text, self.encoder, now())
        first = score_units(corpus, query, np.ones(corpus.size, np.bool_), effort.smoothing)
        units = shortlist(corpus, first.best(effort.units, corpus.reading_order.wording), effort)
        signals = compute_signals(corpus, query, self.kind, first, units, self.codes, spectral_widths)
        tokens, bonus = corpus.units["tokens"][units], EXACT_BONUS * first.exact[units]
        return Example(self.collection.name, units, signals, tokens, bonus, *self._evidence(question, units))

    def _evidence(self, question: Question, units: Ints) -> tuple[Ints, Floats]:
        rows = self.corpus.units
        if isinstance(self.collection, Chat):
            ids = [self.collection.messages[source].id for source in rows["source"][units]]
            held = [id for id in question.messages if id in ids]
            evidence = np.array([held.index(id) if id in held else -1 for id in ids])
            return evidence, np.full(len(held), 1 / len(question.messages), np.float32)
        before = np.append(0, marked(question.spans, len(self.collection.text)).cumsum())
        chars = before[rows["end"]] - before[rows["start"]]
        holds = chars[units] > 0
        return np.where(holds, holds.cumsum() - 1, -1), (chars[units][holds] / chars.sum()).astype(np.float32)


def _analyse(collection: Chat | Text) -> Iterator[tuple[str, Keywords]]:
    if isinstance(collection, Text):
        yield collection.text, analyse_content(content_of(collection))
        return
    for number, each in enumerate(collection.messages):
        place = {"pk": number, "conversation_pk": 0, "turn": number, "created_at": each.created_at}
        message = Message(role=each.role, name=each.name, text=each.text, **place)
        yield each.text, analyse_messages([message])[message.pk]
