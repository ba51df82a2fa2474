"""Keeping a list with the sentence that introduces it, and a term with its definition.

"One of the following:" matches a question, but the items that answer it seldom do.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from memory.language.section_numbers import heading_number
from memory.search.encoder import Ints
from memory.search.index.corpus import Corpus
from memory.search.ranking.ranker import Ranking
from memory.search.units import Flag
from tools.document import Document
from tools.search.section_units import LIST_MARK

_READ_SHARE = 0.45
"""The best hits fill this share of the budget, together with their lists."""
_LISTS_SHARE = 0.3
_FURTHER_LISTS_SHARE = 0.25
"""After them, this share may go to the lists of further hits, which score at least `_LEAST_SCORE`."""
_LEAST_SCORE = -4.0
_MAX_LISTS_TRIED = 64
_MAX_LIST_UNITS = 80
_LEAST_ITEMS = 2
_TERM_CHARS = 40
_LABEL_CHARS = 15
_LINE_CHARS = 200
_OTHER_BULLETS = ("o  ", "+ ", "– ", "◦", "▪", "●")


class _Item(NamedTuple):
    """The units of one item of a list."""

    opening: list[int]
    rest: list[int]


def with_lists(
    corpus: Corpus, ranking: Ranking, documents: Mapping[int, Document], max_tokens: int
) -> Ranking:
    """Rank a list's items right after the good hit that introduces them, and a definition after its term."""
    layout, order = _Layout(corpus, documents), _Order(corpus.units["tokens"], max_tokens)
    hits = list(enumerate(ranking.units.tolist()))
    good = hits[: np.count_nonzero(ranking.scores >= _LEAST_SCORE)]
    leads = islice(((place, unit) for place, unit in good if layout.introduces(unit)), _MAX_LISTS_TRIED)
    lists = {place: (unit, layout.items_after(unit)) for place, unit in leads}

    room = _LISTS_SHARE * max_tokens
    for place, unit in takewhile(lambda _: order.spent < _READ_SHARE * max_tokens, hits):
        order.add(layout.opening(unit), place)
        if place in lists:
            room -= order.add_list(*lists[place], place, room)
    room = _FURTHER_LISTS_SHARE * max_tokens
    for place, (lead, items) in lists.items():
        room -= order.add_list(lead, items, place, room)
    for place, unit in takewhile(lambda _: order.spent < max_tokens, hits):
        order.add(layout.opening(unit), place)

    rest = np.flatnonzero(~np.isin(ranking.units, list(order.places)))
    scored = ranking.at(np.concatenate([np.fromiter(order.places.values(), np.int64), rest]))
    units = np.concatenate([np.fromiter(order.places, np.int64), ranking.units[rest]])
    return Ranking(units, scored.scores, scored.relevance)


class _Order:
    """The first units of a new order, each with the place in the ranking whose score it takes."""

    def __init__(self, tokens: Ints, max_tokens: int) -> None:
        self._tokens, self._max_tokens = tokens, max_tokens
        self.places: dict[int, int] = {}
        self.spent = 0

    def add(self, units: Iterable[int], place: int) -> None:
        for unit in units:
            if unit not in self.places:
                self.places[unit] = place
                self.spent += int(self._tokens[unit])

    def add_list(self, lead: int, items: Sequence[_Item], place: int, room: float) -> int:
        """Add the whole items, or else their openings or first units, if those fit. Returns their tokens."""
        forms = (
            [unit for item in items for unit in (*item.opening, *item.rest)],
            [unit for item in items for unit in item.opening],
            [item.opening[0] for item in items],
        )
        for form in forms if len(items) >= _LEAST_ITEMS else ():
            new = [unit for unit in (lead, *form) if unit not in self.places]
            if (cost := int(self._tokens[new].sum())) <= min(room, self._max_tokens - self.spent):
                self.add(new, place)
                return cost
        return 0


def _has_mark(text: str) -> bool:
    return bool(
        LIST_MARK.match(text) or text.startswith(_OTHER_BULLETS) or heading_number(text[:_TERM_CHARS])
    )


class _Layout:
    """Reads the shape of the text around a unit."""

    def __init__(self, corpus: Corpus, documents: Mapping[int, Document]) -> None:
        self._rows, self._order, self._documents = corpus.units, corpus.reading_order, documents

    def text(self, unit: int) -> str:
        row = self._rows[unit]
        return self._documents[row["thread"]].content.text[row["start"] : row["end"]]

    def introduces(self, unit: int) -> bool:
        return self.text(unit).endswith((":", "："))

    def opening(self, unit: int) -> list[int]:
        """Return a unit, and its definition too if it is a term."""
        if not self._is_term(unit):
            return [unit]
        # A definition may start with a word such as "Optional."
        goes_on = self._continues(unit + 2) and self._order.block[unit + 2] == self._order.block[unit + 1]
        return list(range(unit, unit + (3 if goes_on and len(self.text(unit + 1)) < _LABEL_CHARS else 2)))

    def items_after(self, lead: int) -> list[_Item]:
        """Return the items of the list after `lead`, if one follows."""
        margin, items = self._indent(lead), list[_Item]()
        for unit in takewhile(self._continues, range(lead + 1, lead + _MAX_LIST_UNITS)):
            if items and unit in items[-1].opening:
                continue
            indent, opens = self._indent(unit), self._rows["flags"][unit] & Flag.OPENS_BLOCK
            if opens and indent < margin:
                break
            if self._is_term(unit) or (opens and _has_mark(self.text(unit))):
                items.append(_Item(self.opening(unit), []))
            elif items and (not opens or indent > margin):
                items[-1].rest.append(unit)
            else:
                break
        return items

    def _continues(self, unit: int) -> bool:
        return unit < len(self._rows) and self._order.continues_section(unit)

    def _is_term(self, unit: int) -> bool:
        """Return whether a unit is a few words on their own, above a line that is indented further."""
        row = self._rows[unit]
        if row["end"] - row["start"] > _TERM_CHARS or not row["flags"] & Flag.OPENS_BLOCK:
            return False
        return self._continues(unit + 1) and self._indent(unit + 1) > self._indent(unit)

    def _indent(self, unit: int) -> int:
        """Return the indentation of the line on which a unit starts."""
        row = self._rows[unit]
        text, start = self._documents[row["thread"]].content.text, int(row["start"])
        line = text[max(start - _LINE_CHARS, 0) : start + 1].rpartition("\n")[2]
        return len(line) - len(line.lstrip())
