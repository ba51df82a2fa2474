"""Telling repeated mentions of one thing from different things. Counts come from here, not from a model."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from memory.search.terms import fold, stems_of, words_of
from tools.excerpts import Excerpt
from tools.strategies.mapping import Finding, Piece

_CODE = re.compile(r"#\d+|\b[a-z]{0,8}[-_]?\d{3,}(?:[-_]\w+)*\b(?![.,]\d)")
_YEAR_OR_ROUND = re.compile(r"(?:19|20)\d\d|\d+00")
_LABEL_NUMBER = re.compile(r"\d+")
_CONTEXT_CHARS = 300


@dataclass(slots=True)
class Item:
    name: str
    kind: str | None
    mentions: list[Excerpt]


def merge(findings: Sequence[Finding], question: str, *, by_name: bool = True) -> list[Item]:
    """Findings, in document order, as distinct items. Without `by_name`, every mention is an item."""
    asked = set(_stems(question))
    items: list[Item] = []
    by_identity: dict[Hashable, Item] = {}
    piece: Piece | None = None
    previous: list[tuple[Excerpt, Item]] = []
    current: list[tuple[Excerpt, Item]] = []
    for finding in findings:
        if finding.piece is not piece:
            piece, previous, current = finding.piece, current, []
        excerpt = finding.excerpt
        place = (excerpt.document.pk, excerpt.start, excerpt.end)
        identity = (by_name and _identity(finding, asked)) or place
        # Neighbouring pieces share a few sentences, and may name what they both see differently.
        seen_twice = next((item for other, item in previous if other.overlaps(excerpt)), None)
        item = by_identity.get(identity) or seen_twice
        if item is None:
            items.append(item := Item(finding.name, finding.kind, []))
        if not (item.mentions and item.mentions[-1].overlaps(excerpt)):
            item.mentions.append(excerpt)
        by_identity[identity] = item
        current.append((excerpt, item))
    return items


def _identity(finding: Finding, asked: set[str]) -> Hashable:
    """An id from the text, or else the telling words of the name, or else the words of the quote."""
    name, excerpt = fold(finding.name), finding.excerpt
    nearby = fold(excerpt.at(max(excerpt.start - _CONTEXT_CHARS, 0), excerpt.end + _CONTEXT_CHARS).text)
    for code in _CODE.findall(name):
        if code.lstrip("#") in nearby and not _YEAR_OR_ROUND.fullmatch(code):
            return str(code).lstrip("#")
    # "Objection 2" may be the model's own numbering, which starts again in every piece.
    invented = set(_LABEL_NUMBER.findall(name)) - set(_LABEL_NUMBER.findall(nearby))
    # Words of the question describe every item, so they tell none apart.
    telling = frozenset(_stems(name)) - (asked - set(_LABEL_NUMBER.findall(name))) - invented
    if telling:
        return telling
    # With no name to go by, the whole line decides: equal words under two ticket numbers are two items.
    before = excerpt.at(max(excerpt.start - _CONTEXT_CHARS, 0), excerpt.start).text.rpartition("\n")[2]
    return tuple(words_of(fold(before + excerpt.text)))


def _stems(text: str) -> list[str]:
    # A lone "A" or "I" is a label here, as in "Plan A", and no stop word.
    words = words_of(fold(text))
    return stems_of(words) + [word for word in words[1:] if word in ("a", "i") and word == words[-1]]
