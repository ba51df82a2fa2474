"""Listing every difference between two drafts of a text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from memory.text import Span
from tools.comparison.alignment import equal_runs, gaps_between
from tools.comparison.drafts import Draft, Vocabulary
from tools.comparison.pairing import Pair, Pairing
from tools.document import Content

ChangeKind = Literal["changed", "added", "removed", "moved", "renumbered"]

_MAX_WHOLE_WORDS = 80
_CONTEXT_WORDS = 12
_MAX_BLOCK_WORDS = 400
_MAX_MOVED_ROW_RUNS = 10


@dataclass(frozen=True, slots=True)
class Change:
    """One difference, with its place in each draft.

    In the draft that lacks added or removed text, that place is the statement beside it.
    """

    kind: ChangeKind
    old: Span
    new: Span
    edits: Sequence[tuple[Span, Span]] = ()
    """The words or numbers that differ, as they stand in each draft. One of a pair may be empty."""


@dataclass(frozen=True, slots=True)
class Comparison:
    changes: Sequence[Change]
    """In the order of the new draft."""
    shared: float
    """The share of the shorter draft's words that the other has too."""


def compare_texts(old: Content, new: Content, *, across_formats: bool = False) -> Comparison:
    """Find every difference between two texts, apart from white space, line breaks and typography.

    `across_formats` also ignores the marks of headings, emphasis, bullets and cells, which each format has
    its own way to write.
    """
    # Reading a page joins a word that was broken at its own hyphen, as it does any other.
    vocabulary = Vocabulary([old.text, new.text], ignore_hyphens=bool(old.page_starts or new.page_starts))
    drafts = [Draft(content, vocabulary, without_markup=across_formats) for content in (old, new)]
    return _ChangeList(*drafts).comparison() if drafts[0].words != drafts[1].words else Comparison([], 1)


class _ChangeList:
    """Turns the pairing of two drafts' statements into changes of the size that a reader would name."""

    def __init__(self, old: Draft, new: Draft) -> None:
        self._old, self._new = old, new
        self._pairing = Pairing(old, new)
        self._shared_words = 0

    def comparison(self) -> Comparison:
        changes = [*self._moves(), *self._renumberings(), *self._removals_and_additions()]
        changes += [change for pair in self._pairing.pairs for change in self._edits(pair)]
        shorter = min(len(self._old.words), len(self._new.words))
        changes.sort(key=lambda change: (change.new[0], change.old[0]))
        return Comparison(changes, self._shared_words / max(shorter, 1))

    def _change(self, kind: ChangeKind, olds: range, news: range) -> Change:
        return Change(kind, _span(self._old, olds), _span(self._new, news))

    def _keeps_its_body(self, pair: Pair) -> bool:
        """Return whether the statement is the same, apart from a number that it has in both drafts."""
        old, new, first, second = self._old, self._new, pair.old.start, pair.new.start
        is_single = len(pair.old) == len(pair.new) == 1
        return (
            is_single
            and bool(old.label(first)) == bool(new.label(second))
            and old.body(first) == new.body(second)
        )

    def _edits(self, pair: Pair) -> Iterator[Change]:
        """Yield the changes of wording in a pair. Those that lie far apart in a long one are listed apart."""
        old, new = self._old, self._new
        olds, news = old.places(pair.old), new.places(pair.new)
        if self._keeps_its_body(pair):
            self._shared_words += min(len(olds), len(news))
            return
        runs = equal_runs(old.words_at(olds), new.words_at(news))
        self._shared_words += sum(run.size for run in runs)
        whole = self._change("changed", pair.old, pair.new)
        is_short = max(len(olds), len(news)) <= _MAX_WHOLE_WORDS or _is_row(new, pair.new)
        groups: list[list[tuple[range, range]]] = []
        for gap in gaps_between(runs, len(olds), len(news)):
            if not groups or not (is_short or _is_close(groups[-1], gap)):
                groups.append([])
            groups[-1].append(gap)
        for group in groups:
            edits = [(old.span(_part(olds, each)), new.span(_part(news, other))) for each, other in group]
            change = replace(whole, edits=edits)
            if not is_short:
                in_old, in_new = (
                    _with_context(first, last) for first, last in zip(group[0], group[-1], strict=True)
                )
                change = replace(change, old=old.span(_part(olds, in_old)), new=new.span(_part(news, in_new)))
            yield change

    def _moves(self) -> Iterator[Change]:
        """Yield a change for each stretch that was moved, or one for a table that was sorted anew."""
        stretches: list[Pair] = []
        for pair in self._pairing.pairs:
            if pair.is_moved and stretches and self._follows(stretches[-1], pair):
                last = stretches.pop()
                pair = Pair(range(last.old.start, pair.old.stop), range(last.new.start, pair.new.stop), True)
            stretches += [pair] if pair.is_moved else []
        by_tables = defaultdict(list)
        for pair in stretches:
            by_tables[
                self._old.statements[pair.old.start].header, self._new.statements[pair.new.start].header
            ].append(pair)
        for tables, pairs in by_tables.items():
            if None not in tables and len(pairs) > _MAX_MOVED_ROW_RUNS:
                olds = range(min(pair.old.start for pair in pairs), max(pair.old.stop for pair in pairs))
                yield self._change("moved", olds, range(pairs[0].new.start, pairs[-1].new.stop))
            else:
                yield from (self._change("moved", pair.old, pair.new) for pair in pairs)

    def _follows(self, before: Pair, pair: Pair) -> bool:
        """Return whether only removed or added statements stand between two pairs."""
        pairing = self._pairing
        return (
            before.old.stop <= pair.old.start
            and all(at in pairing.removed for at in range(before.old.stop, pair.old.start))
            and all(at in pairing.added for at in range(before.new.stop, pair.new.start))
        )

    def _renumberings(self) -> Iterator[Change]:
        """Yield a change for each series of numbers that differ, which a number that stayed ends."""
        old, new = self._old, self._new
        series: list[list[Pair]] = [[]]
        for pair in self._pairing.pairs:
            if (label := old.label(pair.old.start)) and self._keeps_its_body(pair):
                if old.words_at(label) != new.words_at(new.label(pair.new.start)):
                    series[-1].append(pair)
                elif series[-1] and old.statements[pair.old.start].is_heading:
                    series.append([])
        for pairs in filter(None, series):
            edits = [
                (old.span(old.label(each.old.start)), new.span(new.label(each.new.start))) for each in pairs
            ]
            yield replace(self._change("renumbered", pairs[0].old, pairs[0].new), edits=edits)

    def _removals_and_additions(self) -> Iterator[Change]:
        old, new, pairing = self._old, self._new, self._pairing
        for olds, news in pairing.gaps:
            removed, added = _blocks(old, olds, pairing.removed), _blocks(new, news, pairing.added)
            if (
                (removed, added) == ([olds], [news])
                and len(olds) == len(news) == 1
                and not _is_row(new, news)
            ):
                # A statement in the very place of another is its rewording, as "No" is of "Yes".
                change = self._change("changed", olds, news)
                yield replace(change, edits=[(change.old, change.new)])
                continue
            yield from (self._change("removed", block, _beside(new, news)) for block in removed)
            yield from (self._change("added", _beside(old, olds), block) for block in added)


def _blocks(draft: Draft, gap: range, unpaired: Mapping[int, int]) -> list[range]:
    """Group a gap's unpaired statements. A heading starts a new group, and each row of a table is its own."""
    blocks: list[range] = []
    for at in filter(unpaired.__contains__, gap):
        statement = draft.statements[at]
        if blocks and blocks[-1].stop == at and not statement.is_heading:
            wider = range(blocks[-1].start, at + 1)
            is_prose = statement.header is None and draft.statements[at - 1].header is None
            if is_prose and len(draft.places(wider)) <= _MAX_BLOCK_WORDS:
                blocks[-1] = wider
                continue
        blocks.append(range(at, at + 1))
    return blocks


def _beside(draft: Draft, gap: range) -> range:
    """Return the statement before a gap, or the first one if the gap opens the draft."""
    return range(len(draft.statements))[max(gap.start - 1, 0) :][:1]


def _span(draft: Draft, statements: range) -> Span:
    return draft.span(draft.places(statements)) if statements else (0, 0)


def _is_row(draft: Draft, statements: range) -> bool:
    return len(statements) == 1 and draft.statements[statements.start].header is not None


def _is_close(group: Sequence[tuple[range, range]], gap: tuple[range, range]) -> bool:
    """Return whether an edit can be shown with those before it, in a quotation that is still short."""
    return all(
        later.stop - first.start <= _MAX_WHOLE_WORDS for first, later in zip(group[0], gap, strict=True)
    )


def _with_context(first: range, last: range) -> range:
    return range(max(first.start - _CONTEXT_WORDS, 0), last.stop + _CONTEXT_WORDS)


def _part(places: range, part: range) -> range:
    return places[part.start : part.stop]
