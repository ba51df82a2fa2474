"""Telling repeated mentions of one thing from different things. Counts come from here, not from a model."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from memory.language.terms import fold, stems_of, words_of
from memory.text import CELL_BREAK
from tools.answers.steps.mapping import Finding, Piece
from tools.documents.excerpts import Excerpt
from tools.routing.routes import Counted

_CODE = re.compile(r"#(\d+)\b|\b([a-z]{1,8}[-_]?\d{3,}(?:[-_]\w+)*)")
_LABELLED_NUMBER = re.compile(r"(?:^|\b(\w+) )(\d+)(?![-/.,:]?\w)")
_NUMBER = re.compile(r"\d+")
_SENTENCE_END = re.compile(r"[\n.!?。！？]")
_CONTEXT_CHARS = 300
_AROUND_AN_ID = "-*|[]:, "


@dataclass(slots=True)
class Item:
    """One distinct thing that was found, with every place that mentions it."""

    name: str
    kind: str | None
    mentions: list[Excerpt]


def merge(findings: Sequence[Finding], question: str, counted: Counted = "things") -> list[Item]:
    """Group findings, given in document order, into the distinct items that `question` is about."""
    identities = _Identities(fold(question), counted)
    items: list[Item] = []
    by_identity: dict[Hashable, Item] = {}
    piece: Piece | None = None
    previous: list[tuple[Excerpt, Item]] = []
    current: list[tuple[Excerpt, Item]] = []
    for finding in findings:
        if finding.piece is not piece:
            piece, previous, current = finding.piece, current, []
        excerpt, identity = finding.excerpt, identities.of(finding)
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


def opens_with_its_only_id(line: str) -> bool:
    return [code.start() for code in _CODE.finditer(fold(line).lstrip(_AROUND_AN_ID))] == [0]


class _Identities:
    """Gives each finding a key, which is equal for mentions of the same item.

    A model names each finding, and a name counts only as far as the text around the quote bears it out.
    """

    def __init__(self, question: str, counted: Counted) -> None:
        self._asked = {stem for stem in _stems(question) if not stem.isdigit()}
        self._counted = counted

    def of(self, finding: Finding) -> Hashable:
        excerpt = finding.excerpt
        if self._counted == "events":
            return excerpt.document.pk, excerpt.start, excerpt.end
        before = excerpt.at(max(excerpt.start - _CONTEXT_CHARS, 0), excerpt.start).text
        nearby = fold(before + excerpt.at(excerpt.start, excerpt.end + _CONTEXT_CHARS).text)
        name = fold(finding.name)
        if id := self._id_in(name, nearby):
            return _scoped(id, excerpt)
        # With no name to go by, the whole line decides: equal words under two ids are two items.
        lead = fold(before.rpartition("\n")[2])
        rest = _SENTENCE_END.split(excerpt.at(excerpt.end - 1, excerpt.end + _CONTEXT_CHARS).text)[0][1:]
        line = tuple(words_of(lead + fold(excerpt.text + rest)))
        if self._counted == "records":
            # Two tickets about one thing get one name, and are still two tickets.
            # A code that opens the record is its id; one further on may be an error that records share.
            opening = _CODE.fullmatch(lead.strip(_AROUND_AN_ID))
            quoted = fold(excerpt.text)
            if CELL_BREAK in quoted:  # In a row, an id has a cell to itself.
                quoted = " ".join(filter(_CODE.fullmatch, quoted.split(CELL_BREAK)))
            id = (opening[1] or opening[2]) if opening else self._id_in(quoted, nearby)
            return _scoped(id, excerpt) if id else line
        return self._distinguishing_words(name, nearby) or line

    def _id_in(self, words: str, nearby: str) -> str | None:
        """Return an id in `words` that `nearby` has too, or None.

        An id is a code such as T-1043 or #17, or a number that the question's own noun labels.
        """
        spaced = f" {' '.join(words_of(nearby))} "
        ids = [code[1] or code[2] for code in _CODE.finditer(words)]
        ids += [
            number[2]
            for number in _LABELLED_NUMBER.finditer(words)
            if number[0] == words or self._asked.intersection(_stems(number[1] or ""))
            # "Objection 2" may be the model's own numbering, which starts again in every piece.
            if f" {number[0]} " in spaced
        ]
        return next((id for id in ids if id in nearby), None)

    def _distinguishing_words(self, name: str, nearby: str) -> frozenset[str] | None:
        invented = set(_NUMBER.findall(name)) - set(_NUMBER.findall(nearby))
        # Words of the question describe every item, so they tell none apart.
        distinguishing = frozenset(_stems(name)) - self._asked - invented
        words = words_of(nearby)
        return None if distinguishing.isdisjoint([*words, *stems_of(words)]) else distinguishing


def _scoped(id: str, excerpt: Excerpt) -> Hashable:
    """Return an id's key. A plain number is tied to its document, since numbering starts again in each."""
    return (excerpt.document.pk, id) if id.isdigit() else id


def _stems(folded: str) -> list[str]:
    # A last "A" or "I" is a label, as in "Plan A", and no stop word.
    words = words_of(folded)
    return stems_of(words) + [word for word in words[1:][-1:] if word in ("a", "i")]
