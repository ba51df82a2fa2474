"""Choosing, among facts and sentences, the ones that a request to forget means.

Forgetting cannot be undone. So a description that fits nothing well, or fits two rival facts, has no target.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from memory.erasure.descriptions import Description, Fit
from memory.erasure.retellings.fact_matcher import exact_pattern
from memory.erasure.retellings.of_facts import ForgottenFact
from memory.erasure.retellings.scan import MessageAddress
from memory.key_info.facts import USER, Fact, Statement
from memory.key_info.labels import is_contact, is_note
from memory.key_info.values import comparable, is_distinctive
from memory.store.tables import Message
from memory.text import Span

_MOST_CANDIDATES = 5
_MOST_MESSAGES = 60
"""A description that fits more is too broad to act on."""
_CLEAR_LEAD = 0.1
_NAMES_IT = 0.3
FORMER = "old "
_QUESTION_MARKS = ("?", "？", "؟")


@dataclass(frozen=True, slots=True)
class Detail:
    """A fact, or only its earlier values."""

    fact: Fact
    statements: tuple[Statement, ...]
    name: str = ""
    sentence: str = ""
    """The words in which it was said, if it has a message."""
    speaker: str = USER

    @property
    def is_whole_fact(self) -> bool:
        return self.statements == self.fact.statements

    @property
    def latest(self) -> Statement:
        return (self.fact.last_value or self.fact.current) if self.is_whole_fact else self.statements[-1]

    @property
    def line(self) -> str:
        return self.name if self.fact.is_withheld else self.sentence or f"{self.name}: {self.latest.value}"


@dataclass(frozen=True, slots=True)
class Remark:
    """A sentence of a user's."""

    address: MessageAddress
    message: Message = field(compare=False)
    span: Span

    @property
    def line(self) -> str:
        return self.message.remembered_text[slice(*self.span)]


Found = TypeVar("Found", bound=Detail | Remark)


@dataclass(frozen=True, slots=True)
class Target:
    """What fits a description. Only a clear one may be forgotten."""

    details: Sequence[Detail] = ()
    remarks: Sequence[Remark] = ()
    topic_words: Sequence[str] = ()
    """A sentence that holds all of these is about the same thing."""
    is_clear: bool = False
    near_misses: Sequence[Detail | Remark] = ()
    is_vague: bool = False
    """The description names nothing, so that nothing fits it does not show what memory lacks."""
    is_beyond_doubt: bool = False
    """Whether it was named by its value, or exactly by its kind. Any other fit may be a mere likeness."""

    @property
    def best_line(self) -> str:
        """What fits best, as a key and a value or else as a sentence."""
        if not self.details:
            return self.remarks[0].line
        best = self.details[0]
        return best.name if best.fact.is_withheld else f"{best.name}: {best.latest.value}"

    @property
    def candidates(self) -> list[str]:
        """The lines among which a user could choose, best first."""
        found: list[Detail | Remark] = [*self.details, *self.remarks]
        return list(dict.fromkeys(each.line for each in found or self.near_misses))[:_MOST_CANDIDATES]

    @property
    def statements(self) -> list[Statement]:
        return [statement for detail in self.details for statement in detail.statements]

    @property
    def owner_pk(self) -> int:
        return self.details[0].latest.owner_pk if self.details else self.remarks[0].message.owner_pk

    @property
    def message_pks(self) -> set[int]:
        """The messages in which it was said."""
        stated = {statement.message_pk for statement in self.statements if statement.message_pk}
        return stated | {remark.message.pk for remark in self.remarks}

    def is_part_of(self, other: "Target") -> bool:
        """Return whether this is, or is one of, the things that another description fits."""
        if self.remarks:
            return not self.message_pks.isdisjoint(other.message_pks)
        return {each.pk for each in self.statements} <= {each.pk for each in other.statements}


def choose_target(description: Description, details: Sequence[Detail], remarks: Sequence[Remark]) -> Target:
    """Return the target: a value that is quoted, else the one identifier that fits, else a whole topic."""
    if quoted := _quoted_details(details, description.words):
        return Target(quoted, is_clear=True, is_beyond_doubt=True)
    if description.is_vague:
        return Target(is_vague=True)
    detail_fits = _best_first([(each, _fit_of(description, each)) for each in details])
    remark_fits = _best_first([(each, description.fit(each.line)) for each in remarks])
    fitting = _of_the_time_meant(description, [(each, fit) for each, fit in detail_fits if fit.is_good])
    leading = _one_for_each_fact(
        [each for each, fit in fitting if fit.similarity > fitting[0][1].similarity - _CLEAR_LEAD]
    )
    if _has_rivals(leading):
        return Target(leading)
    if leading and (description.kind or not leading[0].is_whole_fact):
        return Target(leading[:1], is_clear=True, is_beyond_doubt=description.is_exact)
    # A sentence that states another fact was judged with that fact.
    spared = [each for each, _ in fitting if each not in leading]
    on_topic = [
        remark
        for remark, fit in remark_fits
        if fit.is_good and not any(_is_stated_in(each, remark) for each in spared if each.is_whole_fact)
    ]
    if not leading and all(each.line.endswith(_QUESTION_MARKS) for each in on_topic):
        fits: list[tuple[Detail | Remark, Fit]] = [*detail_fits, *remark_fits]
        return Target(near_misses=[each for each, fit in _best_first(fits) if fit.is_near])
    if len({each.address for each in on_topic}) > _MOST_MESSAGES:
        return Target(leading, on_topic)
    # A word that is also in a fact which stays, as "allergy" may be, does not mark the topic.
    words = description.topic_words([each.line for each in on_topic]) if not spared else []
    inside = [
        each
        for each, fit in detail_fits
        if fit.is_near and each.is_whole_fact and any(_is_stated_in(each, remark) for remark in on_topic)
    ]
    return Target(_one_for_each_fact([*leading, *inside]), on_topic, words, is_clear=True)


def whole_message(message: Message, details: Sequence[Detail], remarks: Sequence[Remark]) -> Target:
    """Return the target that is all of one message, with the values that it gave."""
    stated = [
        replace(detail, statements=own)
        for detail in details
        if detail.is_whole_fact
        and (own := tuple(each for each in detail.statements if each.message_pk == message.pk))
    ]
    return Target(stated, remarks, is_clear=bool(remarks), is_beyond_doubt=True)


def _of_the_time_meant(
    description: Description, fits: Sequence[tuple[Detail, Fit]]
) -> list[tuple[Detail, Fit]]:
    """Keep the former values if the description is like "my old address", and else the facts that hold."""
    former = [
        (each, fit)
        for each, fit in fits
        if each.name.startswith(FORMER)
        and description.similarity(each.name) > description.similarity(each.name.removeprefix(FORMER))
    ]
    whole = [(each, fit) for each, fit in fits if each.is_whole_fact]
    return former or [(each, fit) for each, fit in whole if not each.fact.is_withdrawn] or whole or list(fits)


def _fit_of(description: Description, detail: Detail) -> Fit:
    statement = detail.latest
    # A note without a message has only its own words to say what its number is.
    if ForgottenFact.can_be_reworded(statement) or (is_note(statement.key) and not detail.sentence):
        said = f"{detail.name}: {statement.value}"
        fits = description.fit(said), description.fit(detail.name, detail.sentence or said)
        return max(fits, key=lambda fit: (fit.is_good, fit.similarity))
    # A phone number is not part of whatever else its sentence tells.
    if (
        is_contact(statement.key)
        and not description.kind
        and description.similarity(statement.key) < _NAMES_IT
    ):
        return Fit()
    return description.fit(detail.name, detail.sentence)


def _quoted_details(details: Sequence[Detail], words: str) -> list[Detail]:
    """Return the details whose values the words spell out."""
    current = [each for each in details if each.is_whole_fact and is_quoted(each.latest, words)]
    earlier = [
        replace(each, statements=quoted)
        for each in details
        if not each.is_whole_fact
        and (quoted := tuple(statement for statement in each.statements if is_quoted(statement, words)))
    ]
    return _one_for_each_fact([*current, *earlier])


def is_quoted(statement: Statement, words: str) -> bool:
    """Return whether the words give a statement's value: anywhere if it is an identifier, or else alone."""
    value = statement.value
    if statement.withdraws or not is_distinctive(value):
        return False
    if ForgottenFact.can_be_reworded(statement) or value.isalpha():
        return comparable(words) in (comparable(value), comparable(statement.key + value))
    return bool((pattern := exact_pattern(value)) and pattern.search(words))


def _has_rivals(details: Sequence[Detail]) -> bool:
    """Return whether two of the details are alternatives, like two phones, and not sides of one topic."""
    by_value = {comparable(each.latest.value): each.latest for each in details}
    # A note that holds a number is no rival of that number.
    values = [each for value, each in by_value.items() if sum(other in value for other in by_value) == 1]
    nouns = {each.key.rpartition(" ")[2] for each in values}
    return len(nouns) < len(values) or sum(not ForgottenFact.can_be_reworded(each) for each in values) > 1


def _one_for_each_fact(details: Sequence[Detail]) -> list[Detail]:
    first: dict[str, Detail] = {}
    for detail in details:
        first.setdefault(detail.fact.current.fact_id, detail)
    return list(first.values())


def _best_first(fits: Sequence[tuple[Found, Fit]]) -> list[tuple[Found, Fit]]:
    return sorted(fits, key=lambda pair: -pair[1].similarity)


def _is_stated_in(detail: Detail, remark: Remark) -> bool:
    start, end = remark.span
    return any(
        each.message_pk == remark.message.pk and each.start < end and start < each.end
        for each in detail.statements
    )
