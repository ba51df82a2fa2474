"""Getting changes to key info out of a small model.

It cannot fill in a list of changes, so it gets small tasks, each after an example. It lists the details in
the users' lines, says what kind of message a line is, and rewrites the facts that a line comes close to. It
rewrites too eagerly, so a rewrite counts only if the other answers bear it out, and if the model also says
that the line is about the same person as the fact.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from memory.key_info.capture.codes import holds_code
from memory.key_info.capture.phones import could_be_phone
from memory.key_info.capture.records import without_records
from memory.key_info.extraction.claims import Claim, normal_key
from memory.key_info.extraction.known import NAMED, NEAR, KnownFact, KnownFacts
from memory.key_info.extraction.small_model_tasks import (
    ENDED,
    ask_for_details,
    ask_for_kind,
    ask_for_rewrite,
    ask_whose,
)
from memory.key_info.extraction.transcript import TranscriptLine
from memory.key_info.facts import USER
from memory.key_info.labels import ADDRESS, EMAIL, NAME, PHONE, is_contact, kind_of, sole_kind
from memory.key_info.values import comparable, mentions_of
from memory.language.sentences import sentences
from memory.llm.model import Model

_QUOTED_TEXT = "quoted text"
"""Stands for whose a contact is when the user only passed it on."""
_SHORT_BATCH_TOKENS = 400
_MOST_LINES_IF_SHORT, _MOST_LINES = 8, 2
"""Each question repeats its example, so in a long conversation only the closest lines are asked about."""
_MOST_FACTS_A_LINE = 3
_POSSESSIVE = re.compile(r"(.+?)(?:['’]s|(?<=s)['’]) ")
"""How the example's keys say whose a detail is."""
_SETS_TEXT_OFF = re.compile(r"[:：\n\"“«「]")


@dataclass(slots=True)
class _Line:
    """A user's line, with the claims that it has given so far."""

    number: int
    source: TranscriptLine
    words: str
    """Without the lines that a program wrote."""
    stated: Sequence[KnownFact]
    """What is stored of its message already."""
    claims: list[Claim] = field(default_factory=list)

    def claim_of(self, value: str) -> Claim | None:
        return next((claim for claim in self.claims if _is_same(claim.value, value)), None)

    @property
    def facts(self) -> list[KnownFact]:
        """The facts that its claims would add."""
        message = self.source.message
        subject, said = message.name or USER, (message.created_at, message.pk)
        return [
            KnownFact(claim.id, subject, claim.key, claim.value, said, claim.about)
            for claim in self.claims
            if claim.action != "withdraw"
        ]

    @property
    def may_be_quoting(self) -> bool:
        """Whether it would matter if its words were someone else's."""
        kinds = {kind_of(each.key) for each in (*self.facts, *self.stated)}
        return bool(
            kinds & {NAME, ADDRESS, PHONE, EMAIL} or (self.claims and _SETS_TEXT_OFF.search(self.words))
        )


async def read_claims(model: Model, transcript: Sequence[TranscriptLine], known: KnownFacts) -> list[Claim]:
    """Ask the model what the users' lines add to the known facts, and what they change."""
    sources = enumerate((line for line in transcript if line.is_source), 1)
    lines = [
        _Line(number, source, words, known.by_message.get(source.message.pk, ()))
        for number, source in sources
        if (words := without_records(source.words))
    ]
    for key, value in await ask_for_details(model, [line.words for line in lines]):
        if is_contact(key) and not _could_be_formal(value):
            continue
        # The first line, since a later one with the same words may well deny them.
        if line := next((line for line in lines if mentions_of(value).search(line.words)), None):
            whose = _POSSESSIVE.match(key := normal_key(key))
            about = whose[1] if whose and whose[1] != USER else None
            line.claims.append(Claim(line=line.number, key=key, value=value, about=about))

    is_short = sum(line.tokens for line in transcript) <= _SHORT_BATCH_TOKENS
    most = _MOST_LINES_IF_SHORT if is_short else _MOST_LINES
    close = await asyncio.to_thread(_closest_lines, lines, known, most, NEAR if is_short else NAMED)
    # One task after the other, so that the model's cache holds each example for all of its questions.
    kinds = {
        line.number: await ask_for_kind(model, line.words)
        for line in lines
        if line.number in close or line.may_be_quoting
    }
    facts = list(known.facts)
    for line in lines:
        if line.number in kinds:
            await _question(model, line, kinds[line.number], known, facts if line.number in close else [])
        facts = _after(line, facts)
    return [claim for line in lines for claim in line.claims]


def _after(line: _Line, facts: Sequence[KnownFact]) -> list[KnownFact]:
    """Return the facts as they stand once a line's claims are applied."""
    gone = {id for claim in line.claims for id in claim.targets}
    gone |= {fact.id for fact in line.stated if line.claim_of(fact.value)}
    return [*line.facts, *(fact for fact in facts if fact.id not in gone)]


def _near_facts(line: _Line, known: KnownFacts, facts: Sequence[KnownFact]) -> list[tuple[KnownFact, float]]:
    earlier = [fact for fact in facts if fact.is_before(line.source.message) and fact.about != _QUOTED_TEXT]
    texts = [line.words, *(fact.text for fact in line.facts)]
    return [each for each in known.nearest(texts, earlier)[:_MOST_FACTS_A_LINE] if each[1] >= NEAR]


def _closest_lines(lines: Sequence[_Line], known: KnownFacts, most: int, least: float) -> set[int]:
    """Return the numbers of the lines that come closest to an earlier fact, and at `least` so close."""
    facts, closeness = list(known.facts), {}
    for line in lines:
        if (near := _near_facts(line, known, facts)) and near[0][1] >= least:
            closeness[line.number] = near[0][1]
        facts = _after(line, facts)
    ranked = sorted(closeness, key=lambda number: (closeness[number], number), reverse=True)
    return set(ranked[:most])


async def _question(
    model: Model, line: _Line, kind: str, known: KnownFacts, facts: Sequence[KnownFact]
) -> None:
    """Mend a line's claims to match its kind, and what the model says that it does to the facts."""
    if kind == "translate" or (kind == "pasted" and _SETS_TEXT_OFF.search(line.words)):
        line.claims = [
            Claim(line=line.number, key=fact.key, value=fact.value, about=_QUOTED_TEXT)
            for fact in line.stated
            if is_contact(fact.key)
        ]
        return
    near = await asyncio.to_thread(_near_facts, line, known, facts)
    may_deny = kind == "change" or (kind != "question" and any(each >= NAMED for _, each in near))
    if not near or not (may_deny or line.claims or line.stated):
        return
    by_key = {comparable(fact.key): fact for fact, _ in reversed(near)}
    for key, value in await ask_for_rewrite(model, [fact.text for fact, _ in near], line.words):
        if not (fact := by_key.get(comparable(key))):
            continue
        old, new = comparable(fact.value), comparable(value)
        # The model adds to a value at its end, and denies it at its start.
        is_denied = ENDED in value.lower() or (old in new and not new.startswith(old))
        is_quoted = (
            not is_denied and _could_follow(fact.value, value) and mentions_of(value).search(line.words)
        )
        if new == old:
            await asyncio.to_thread(_repeat, line, known, fact)
        elif is_quoted:
            await _replace(model, line, fact, value, is_change=kind == "change")
        elif may_deny if is_denied else kind == "change" and old not in new:
            await _withdraw(model, line, known, fact)


def _repeat(line: _Line, known: KnownFacts, fact: KnownFact) -> None:
    """Keep a line that says a fact again from adding a second one.

    If its wording is stored already, that takes the fact's place, unless it is short enough to say less.
    """

    def is_rewording(key: str, value: str) -> bool:
        is_other = comparable(value) != comparable(fact.value) and not _could_be_formal(value)
        return is_other and known.closeness(f"{key} {value}", [fact])[0] >= NAMED

    line.claims = [each for each in line.claims if each.targets or not is_rewording(each.key, each.value)]
    line.claims += [
        Claim(line=line.number, key=each.key, value=each.value, action="merge", targets=[fact.id])
        for each in line.stated
        if not each.words and is_rewording(each.key, each.value) and 2 * len(each.value) > len(fact.value)
    ]


async def _replace(model: Model, line: _Line, fact: KnownFact, value: str, *, is_change: bool) -> None:
    """Have a value replace a fact, if the line is a correction or the value was found in it anyway."""
    claim = line.claim_of(value)
    is_stated = any(_is_same(each.value, value) for each in line.stated)
    # Only a correction replaces one of many, such as an order.
    if not (is_change or ((claim or is_stated) and sole_kind(fact.key))):
        return
    if claim is None:
        line.claims.append(claim := Claim(line=line.number, key=fact.key, value=value))
    claim.about = claim.about or await ask_whose(model, fact.key, line.words)
    if claim.about == fact.about:
        claim.action, claim.targets = "replace", [fact.id]
        claim.value = max(claim.value, value, key=len)


async def _withdraw(model: Model, line: _Line, known: KnownFacts, fact: KnownFact) -> None:
    """End a fact with the line's closest sentence, unless that is about another or has ended one."""
    if any(claim.action == "withdraw" for claim in line.claims):
        return
    if bool(await ask_whose(model, fact.key, line.words)) != bool(fact.about):
        return
    parts = [line.words[start:end] for start, end in sentences(line.words)]
    words = await asyncio.to_thread(lambda: max(parts, key=lambda part: known.closeness(part, [fact])))
    # The model also lists a denial, or the value that it denies, as a detail.
    line.claims = [
        claim
        for claim in line.claims
        if comparable(fact.value) not in comparable(claim.value)
        and (_could_be_formal(claim.value) or 2 * len(claim.value) < len(words))
    ]
    line.claims.append(
        Claim(line=line.number, key=fact.key, value=words, action="withdraw", targets=[fact.id])
    )


def _could_be_formal(value: str) -> bool:
    return "@" in value or any(map(str.isdigit, value))


def _could_follow(old: str, new: str) -> bool:
    """Return whether one value can follow another. Words alone are no new phone number or code."""
    return _could_be_formal(new) or not ("@" in old or could_be_phone(old) or holds_code(old))


def _is_same(value: str, other: str) -> bool:
    """Return whether two values are one, though the model may have cut one short."""
    return comparable(value) in comparable(other) or comparable(other) in comparable(value)
