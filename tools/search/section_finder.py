"""SectionFinder: the passages of some documents that answer a query."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar
from weakref import WeakValueDictionary

import numpy as np
from sqlmodel import Session

from memory.errors import StaleWork
from memory.intents.cues import Cue
from memory.language.sentences import sentences
from memory.llm.tokens import count_tokens
from memory.search.encoder import Encoder, Floats
from memory.search.index.corpus import Corpus, ReadingOrder
from memory.search.intent_reader import IntentReader
from memory.search.query import Query, encoded_part, read_query, require_query
from memory.search.ranking.ranker import Ranking, rank
from memory.search.ranking.selection import distinct, pack, runs_of
from memory.search.spelling_encoder import SpellingEncoder
from memory.search.units import Flag, Records
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease
from memory.store.tables import now
from memory.text import Span
from tools.document import Document
from tools.documents.excerpts import Excerpt
from tools.documents.tables import DocumentRow
from tools.search.cross_references import follow_references
from tools.search.index_cache import DocumentIndexCache
from tools.search.lists import with_lists
from tools.search.references import referenced_spans
from tools.search.section_index import (
    CachedDocumentIndex,
    documents_behind,
    is_long_spreadsheet,
    store_keywords,
    store_vectors,
    unanalysed,
)

T = TypeVar("T")

_REFERENCE_WEIGHT = 4.0
_FRONT_MATTER_WEIGHT = 1.3
_FRONT_MATTER: Span = (0, 1200)
"""A document says what it is, and whose, at its start."""
_MAX_REFERENCED_DOCUMENTS = 5
_MIN_REPEAT_TERMS = 6
_GROWN_SHARE = 0.3


@dataclass(frozen=True, slots=True)
class FoundPassage:
    """A span of a document that a search returned."""

    document: Document
    start: int
    end: int
    text: str
    section: str | None
    """The title of the innermost section."""
    page: int | None
    score: float
    """From 0 to 1: higher for a likelier passage, and for documents that bear more on the query."""

    @property
    def column_names(self) -> str:
        """What a model must read before the text, if that starts below a table's header."""
        return Excerpt(self.document, self.start, self.end).column_names


@dataclass(frozen=True, slots=True)
class _Ranked:
    """The ranking of one owner's documents.

    It holds the corpus's arrays and not the corpus, because the next search may change that.
    """

    documents: dict[int, Document]
    units: Records
    reading_order: ReadingOrder
    ranking: Ranking


class SectionFinder:
    """Searches documents for passages, and keeps their index up to date."""

    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        self._database = database
        self._encoder = encoder
        self.cues = IntentReader(encoder or SpellingEncoder())
        self.indexes = DocumentIndexCache(database, encoder)
        self._analysing = WeakValueDictionary[int, asyncio.Lock]()
        self._encoding = WeakValueDictionary[int, asyncio.Lock]()
        self.job_kind = JobKind(
            "index_document", partial(documents_behind, encoder=encoder), self._run_job, concurrency=4
        )

    async def find(
        self, documents: Sequence[Document], query: str, max_tokens: int, only_relevant: bool = False
    ) -> list[FoundPassage]:
        """Return the best passages, best first, whose texts together fill `max_tokens`.

        With `only_relevant`, as for a chat turn, they must pass an absolute threshold, and often none does.
        """
        require_query(query)
        asked = cache(partial(read_query, query, self._encoder, now()))
        # A passage that must be relevant by itself gains nothing from its place.
        is_front = cache(
            lambda: not only_relevant and self.cues.has_cue(_first_topic(query), Cue.front_matter)
        )

        def work(group: Sequence[Document], session: Session, index: CachedDocumentIndex) -> _Ranked:
            ranking = _rank(session, index, group, asked(), max_tokens, only_relevant, is_front())
            corpus, by_key = index.corpus, {document.pk: document for document in group}
            ranking = follow_references(ranking, corpus.units, by_key, index.units_of)
            ranking = with_lists(corpus, _grow(corpus, ranking, max_tokens), by_key, max_tokens)
            return _Ranked(by_key, corpus.units, corpus.reading_order, _without_repeats(corpus, ranking))

        # Each owner's documents are a corpus of their own, so that only the library's is ever shared.
        by_owner = defaultdict(list)
        for document in sorted(documents, key=lambda document: document.pk):
            by_owner[document.owner_pk].append(document)
        results = [await self._with_index(group, partial(work, group)) for group in by_owner.values()]
        results = [each for each in results if len(each.ranking.units)]
        return await asyncio.to_thread(_collect, results, max_tokens) if results else []

    async def score_spans(self, document: Document, query: str, spans: Sequence[Span]) -> list[float]:
        """Score each span by its best sentence: 1 for the best of all, and 0 if none is related."""
        require_query(query)

        def work(session: Session, index: CachedDocumentIndex) -> list[float]:
            units = index.corpus.units
            asked = read_query(query, self._encoder, now())
            ranking = _rank(session, index, [document], asked, 10 * len(units))
            scores = np.zeros(len(units))
            scores[ranking.units] = np.exp(ranking.scores)
            firsts = units["end"].searchsorted([start for start, _ in spans], "right")
            lasts = units["start"].searchsorted([end for _, end in spans])
            return [
                float(scores[first:last].max(initial=0)) for first, last in zip(firsts, lasts, strict=True)
            ]

        return await self._with_index([document], work)

    async def index(self, document: Document) -> None:
        """Index a document, and return once its vectors are stored or it is gone."""
        await self._store_keywords([document])
        if self._encoder:
            async with self._encoding.setdefault(document.pk, asyncio.Lock()):
                with suppress(StaleWork):
                    await store_vectors(self._database, self._encoder, document)

    async def make_searchable(self, document: Document) -> bool:
        """Index a document for someone who waits. Returns whether it is done, or a job must add vectors."""
        is_long = is_long_spreadsheet(document)
        await (self._store_keywords([document]) if is_long else self.index(document))
        return not is_long

    async def _with_index(
        self, documents: Sequence[Document], work: Callable[[Session, CachedDocumentIndex], T]
    ) -> T:
        """Run `work` on a cached index that holds exactly these documents, which have one owner."""
        index = self.indexes.index_for(documents)
        return await self.indexes.use(
            index, partial(index.catch_up, documents), work, partial(self._store_keywords, documents)
        )

    async def _store_keywords(self, documents: Sequence[Document]) -> None:
        for document in await self._database.read(unanalysed, documents):
            async with self._analysing.setdefault(document.pk, asyncio.Lock()):
                with suppress(StaleWork):
                    await store_keywords(self._database, document)

    async def _run_job(self, job: Job, _: Lease) -> None:
        def load(session: Session) -> Document | None:
            row = session.get(DocumentRow, job.target)
            return row.load() if row else None

        if document := await self._database.read(load):
            await self.index(document)


def _first_topic(query: str) -> str:
    """Return the query's first sentence, or only the phrase that it quotes if more sentences follow."""
    focus = encoded_part(query)
    return next((focus[start:end] for start, end in sentences(focus)), focus)


def _rank(
    session: Session,
    index: CachedDocumentIndex,
    documents: Sequence[Document],
    query: Query,
    max_tokens: int,
    only_relevant: bool = False,
    wants_front_matter: bool = False,
) -> Ranking:
    """Rank the units outside tables of contents, favouring the places that the query names."""
    allowed = ~index.corpus.reading_order.has(Flag.CONTENTS)
    codes = partial(index.codes, session)
    # Among many documents, "section 2" names no place.
    are_few = len(documents) <= _MAX_REFERENCED_DOCUMENTS
    boosts = _reference_boosts(index, documents, query, wants_front_matter) if are_few else 0
    return rank(index.corpus, query, "documents", allowed, codes, max_tokens, only_relevant, boosts)


def _reference_boosts(
    index: CachedDocumentIndex, documents: Sequence[Document], query: Query, wants_front_matter: bool
) -> Floats:
    """Return a boost for the units in the sections and pages that the query names, most for the first."""
    boosts = np.zeros(index.corpus.size, np.float32)
    for document in documents:
        units = index.units_of[document.pk]
        starts = index.corpus.units["start"][units.start : units.stop]
        weights = {_FRONT_MATTER: _FRONT_MATTER_WEIGHT} if wants_front_matter else {}
        weights |= dict.fromkeys(referenced_spans(document.content, query.text), _REFERENCE_WEIGHT)
        for span in weights:
            first, last = units.start + starts.searchsorted(span)
            boosts[first:last] = weights[span] - np.linspace(0, 0.5, last - first)
    return boosts


def _grow(corpus: Corpus, ranking: Ranking, max_tokens: int) -> Ranking:
    """Grow the best hit to its section or clause if that is short enough."""
    if not len(ranking.units):
        return ranking
    reading_order, best = corpus.reading_order, ranking.units[0]
    for groups in (reading_order.section, reading_order.block):
        whole = np.flatnonzero(groups == groups[best])
        if corpus.units["tokens"][whole].sum() <= _GROWN_SHARE * max_tokens:
            rest = np.flatnonzero(~np.isin(ranking.units, whole))
            grown = ranking.at(np.concatenate([np.zeros(len(whole), np.int64), rest]))
            return Ranking(np.concatenate([whole, ranking.units[rest]]), grown.scores, grown.relevance)
    return ranking


def _without_repeats(corpus: Corpus, ranking: Ranking) -> Ranking:
    kept = corpus.units["terms"][ranking.units] < _MIN_REPEAT_TERMS
    kept[distinct(corpus, ranking.units)] = True
    return ranking.at(np.flatnonzero(kept))


def _collect(results: Sequence[_Ranked], max_tokens: int) -> list[FoundPassage]:
    """Merge the owners' rankings into passages, scaling each by how much its documents bear on the query."""
    rankings = [each.ranking for each in results]
    scores = np.concatenate([each.comparable_scores for each in rankings])
    order = np.argsort(-scores, kind="stable")
    groups = np.repeat(np.arange(len(rankings)), [len(each.units) for each in rankings])[order]
    units = np.concatenate([each.units for each in rankings])[order]
    costs = np.concatenate([each.units["tokens"][each.ranking.units] for each in results])[order]

    def render(places: list[int]) -> list[FoundPassage]:
        found = []
        for group, result in enumerate(results):
            own = [place for place in places if groups[place] == group]
            rows = result.units
            for run in runs_of(units[own].tolist(), result.reading_order.continues_section):
                document = result.documents[rows["thread"][run.first]]
                span = int(rows["start"][run.first]), int(rows["end"][run.last])
                found.append(_passage(document, *span, float(np.exp(scores[order[own[run.rank]]]))))
        return sorted(found, key=lambda passage: -passage.score)

    return pack(costs.tolist(), max_tokens, render, lambda passage: count_tokens(passage.text))[0]


def _passage(document: Document, start: int, end: int, score: float) -> FoundPassage:
    content = document.content
    path = content.path_at(start)
    title = path[-1].title if path else None
    return FoundPassage(document, start, end, content.text[start:end], title, content.page_at(start), score)
