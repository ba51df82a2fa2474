"""Working out which statements of one draft became which of another."""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from rapidfuzz.distance import LCSseq

from tools.comparison.alignment import equal_runs, gaps_between
from tools.comparison.drafts import Draft, without_punctuation

_MIN_MOVED_WORDS = 4
_CERTAIN_RUN_WORDS = 8
_MIN_SHARE_IN_PLACE = 0.4
_MIN_SHARE_ELSEWHERE = 0.7
_EDGE_WORDS = 250
_MAX_HOLDERS = 8
"""A pair of words that more statements hold says nothing about which of them is meant."""


@dataclass(frozen=True, slots=True)
class Pair:
    """Statements of the old draft, and those that they became. Most often there is one of each."""

    old: range
    new: range
    is_moved: bool = False


class Pairing:
    """Pairs the statements of two drafts, the surest first. What stays unpaired was removed or added."""

    def __init__(self, old: Draft, new: Draft) -> None:
        self._old, self._new = old, new
        self.pairs: list[Pair] = []
        self.removed: dict[int, int] = {}
        """The old statements without a partner, each with its place in `gaps`."""
        self.added: dict[int, int] = {}
        self.gaps: list[tuple[range, range]] = []
        """The statements of each draft between those that stayed as they were."""
        numbers = defaultdict[Hashable, int](count().__next__)
        wordings = [[numbers[wording] for wording in _wordings(draft)] for draft in (old, new)]
        self._pair_unchanged(*wordings)
        self._pair_moved(*wordings)
        self._pair_rows()
        for olds, news in self.gaps:
            self._pair_in_place(
                [at for at in olds if at in self.removed], [at for at in news if at in self.added]
            )
        self._pair_similar()
        self.pairs.sort(key=lambda pair: pair.new.start)

    def _pair(self, olds: range, news: range, *, is_moved: bool = False) -> None:
        is_moved |= self.removed[olds.start] != self.added[news.start]
        self.pairs.append(Pair(olds, news, is_moved))
        for unpaired, places in ((self.removed, olds), (self.added, news)):
            for at in places:
                del unpaired[at]

    def _pair_unchanged(self, old_wordings: Sequence[int], new_wordings: Sequence[int]) -> None:
        old, new = self._old, self._new
        runs = equal_runs(old_wordings, new_wordings)
        self.pairs += [
            Pair(_only(run.old + at), _only(run.new + at)) for run in runs for at in range(run.size)
        ]
        for olds, news in gaps_between(runs, len(old_wordings), len(new_wordings)):
            if olds and news and old.words_at(old.places(olds)) == new.words_at(new.places(news)):
                self.pairs.append(Pair(olds, news))  # The same words, broken into other lines.
                continue
            self.removed |= dict.fromkeys(olds, len(self.gaps))
            self.added |= dict.fromkeys(news, len(self.gaps))
            self.gaps.append((olds, news))

    def _pair_moved(self, old_wordings: Sequence[int], new_wordings: Sequence[int]) -> None:
        """Pair runs of statements that stand elsewhere word for word. A few words may recur by chance."""
        holders = defaultdict[int, deque[int]](deque)
        for at in self.added:
            holders[new_wordings[at]].append(at)
        for first in list(self.removed):
            waiting = holders[old_wordings[first]]
            while waiting and waiting[0] not in self.added:
                waiting.popleft()
            if first not in self.removed or not waiting:
                continue
            run = []
            for old, new in zip(count(first), count(waiting[0])):
                if not (old in self.removed and new in self.added and old_wordings[old] == new_wordings[new]):
                    break
                run.append((old, new))
            statement = self._old.statements[first]
            size = sum(len(without_punctuation(self._old.body(old))) for old, _ in run)
            if size >= _MIN_MOVED_WORDS or statement.is_heading or statement.header is not None:
                for old, new in run:
                    self._pair(_only(old), _only(new), is_moved=True)

    def _pair_rows(self) -> None:
        """Pair the rows that their first cell identifies."""
        olds = _by_unique_key(self.removed, lambda at: _row_key(self._old, at))
        news = _by_unique_key(self.added, lambda at: _row_key(self._new, at))
        for key in olds.keys() & news.keys() - {None}:
            self._pair(_only(olds[key]), _only(news[key]))

    def _pair_in_place(self, olds: Sequence[int], news: Sequence[int]) -> None:
        """Pair the statements of a gap by their shared words. One may have been split, or two joined."""
        groups: list[tuple[range, range]] = []
        for old, new in self._links(olds, news) if olds and news else ():
            if groups and (old in groups[-1][0] or new in groups[-1][1]):
                wider = range(groups[-1][0].start, old + 1), range(groups[-1][1].start, new + 1)
                skips_moved = any(at not in self.removed for at in wider[0][len(groups[-1][0]) :]) or any(
                    at not in self.added for at in wider[1][len(groups[-1][1]) :]
                )
                groups[-1] = groups[-1] if skips_moved else wider
            else:
                groups.append((_only(old), _only(new)))
        first = len(self.pairs)
        for group in groups:
            self._pair(*group)
        for at in range(first, len(self.pairs)):
            pair = self.pairs[at]
            in_old = _with_fragments(
                self._old, pair.old, self.removed, self._new.words_at(self._new.places(pair.new))
            )
            in_new = _with_fragments(
                self._new, pair.new, self.added, self._old.words_at(self._old.places(in_old))
            )
            self.pairs[at] = Pair(in_old, in_new)

    def _links(self, olds: Sequence[int], news: Sequence[int]) -> Iterator[tuple[int, int]]:
        """Yield, in order, the pairs of statements that share a long run of words, or many words."""
        (old_words, old_starts), (new_words, new_starts) = _joined(self._old, olds), _joined(self._new, news)
        shared, certain = Counter[tuple[int, int]](), set()
        for run in equal_runs(old_words, new_words):
            for at in range(run.size):
                link = bisect_right(old_starts, run.old + at) - 1, bisect_right(new_starts, run.new + at) - 1
                shared[link] += 1
                if run.size >= _CERTAIN_RUN_WORDS:
                    certain.add(link)
        for (old, new), words in shared.items():
            mean = (old_starts[old + 1] - old_starts[old] + new_starts[new + 1] - new_starts[new]) / 2
            headers = self._old.statements[olds[old]].header, self._new.statements[news[new]].header
            # A row is never broken in two, and its neighbours may well have the same cells.
            if words >= _MIN_SHARE_IN_PLACE * mean or ((old, new) in certain and None in headers):
                yield olds[old], news[new]

    def _pair_similar(self) -> None:
        """Pair what was both moved and edited."""
        holders = defaultdict[tuple[int, int], list[int]](list)
        for at in self.added:
            for words in set(pairwise(without_punctuation(self._new.body(at)))):
                holders[words].append(at)
        for old in list(self.removed):
            body = without_punctuation(self._old.body(old))
            likely = Counter(
                at
                for words in pairwise(body)
                if len(holding := holders.get(words, ())) <= _MAX_HOLDERS
                for at in holding
                if at in self.added
            )
            for new, _ in likely.most_common(1):
                other = without_punctuation(self._new.body(new))
                shared = sum(run.size for run in equal_runs(body, other))
                if shared >= max(_MIN_MOVED_WORDS, _MIN_SHARE_ELSEWHERE * (len(body) + len(other)) / 2):
                    self._pair(_only(old), _only(new))


def _only(place: int) -> range:
    return range(place, place + 1)


def _with_fragments(draft: Draft, statements: range, unpaired: dict[int, int], other: Sequence[int]) -> range:
    """Widen `statements` over neighbours whose words the `other` side has, and take those from `unpaired`.

    An edit can move the end of a sentence, which leaves a few words on their own in one draft.
    """
    for step in (-1, 1):
        edge = slice(_EDGE_WORDS) if step < 0 else slice(-_EDGE_WORDS, None)
        while (at := statements.start - 1 if step < 0 else statements.stop) in unpaired:
            wider = range(min(at, statements.start), max(at + 1, statements.stop))
            before, after = (
                LCSseq.similarity(draft.words_at(draft.places(each)[edge]), other[edge])
                for each in (statements, wider)
            )
            if after - before < _MIN_SHARE_ELSEWHERE * len(draft.places(_only(at))):
                break
            del unpaired[at]
            statements = wider
    return statements


def _wordings(draft: Draft) -> Iterator[Hashable]:
    """Yield what identifies each statement: its words without its number, and whether it has one."""
    return ((bool(draft.label(at)), *draft.body(at)) for at in range(len(draft.statements)))


def _joined(draft: Draft, statements: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return the statements' words without punctuation, and where each statement starts and the last ends."""
    words, starts = [], [0]
    for at in statements:
        words += without_punctuation(draft.words_at(draft.places(_only(at))))
        starts.append(len(words))
    return words, starts


def _row_key(draft: Draft, statement: int) -> Hashable:
    """Return the first cell of a row and that of its header, or None for a statement that is no row."""
    if (header := draft.statements[statement].header) is None:
        return None
    rows = (draft.text[slice(*draft.span(draft.places(_only(at))))] for at in (header, statement))
    return tuple(row.lstrip("| ").partition("|")[0].strip() for row in rows)


def _by_unique_key(places: dict[int, int], key: Callable[[int], Hashable]) -> dict[Hashable, int]:
    keys = list(map(key, places))
    counts = Counter(keys)
    return {each: at for each, at in zip(keys, places, strict=True) if counts[each] == 1}
