"""Checking the changes that a model reports. One counts only if it quotes a user's own words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from memory.key_info.capture.codes import holds_code
from memory.key_info.capture.phones import is_phone_number
from memory.key_info.capture.secrets import holds_secret, names_secret
from memory.key_info.capture.short_replies import asks_for_secret
from memory.key_info.extraction.transcript import TranscriptLine
from memory.key_info.labels import FILLER_WORDS, is_owned, names_identifier, names_only_a_code
from memory.key_info.values import (
    MAX_KEY_CHARS,
    MAX_VALUE_CHARS,
    FoundValue,
    comparable,
    is_distinctive,
    mentions_of,
)
from memory.key_info.writing import new_fact_id
from memory.language.terms import word_set
from memory.store.tables import Message
from memory.text import clean

Action = Literal["add", "replace", "merge", "withdraw"]
Sensitivity = Literal["unknown", "detail", "secret"]

_MAX_CLAIMS = 60
_MAX_SECRET_CHARS = 120
_PLACEHOLDERS = FILLER_WORDS | word_set("false none")


class Claim(BaseModel):
    """A change to key info that a model asks for."""

    line: int
    key: str
    value: str
    """The quote: a new value or, in a withdrawal, the words that end the fact."""
    action: Action = "add"
    targets: list[str] = []
    """The ids of the facts that it replaces, merges or withdraws."""
    about: str | None = None
    """Whose detail it is, if not the speaker's."""
    kind: Sensitivity = "unknown"
    id: str = Field(default_factory=new_fact_id)
    """The name by which a later claim can target the fact that this one states."""


@dataclass(frozen=True, slots=True)
class Extracted:
    """A claim, with the place where its quote was found in a user's message."""

    message: Message
    found: FoundValue
    claim: Claim
    is_secret: bool = False
    """It is to be masked, not kept."""

    @property
    def value(self) -> str:
        return self.message.visible_text[self.found.start : self.found.end]


def supported_claims(claims: Sequence[Claim], lines: Sequence[TranscriptLine]) -> list[Extracted]:
    """Return the claims that the users' lines bear out, in the order that they were said."""
    sources = [at for at, line in enumerate(lines) if line.is_source]
    found: list[Extracted] = []
    # Of two claims on the same words the first is kept, so those that say more go first.
    for claim in sorted(claims[:_MAX_CLAIMS], key=lambda each: (each.kind != "secret", not each.targets)):
        key, value = normal_key(claim.key), claim.value.strip()
        is_secret = claim.kind == "secret" or (names_secret(key) and holds_code(value))
        if not _is_well_formed(claim, key, value, is_secret=is_secret):
            continue
        cited = sources[claim.line - 1 : claim.line] if claim.line > 0 else []
        # Models miscount lines, but a distinctive value tells by itself where it came from.
        for at in cited + (sources[::-1] if is_distinctive(value) else []):
            if not (mention := mentions_of(value).search(lines[at].words)):
                continue
            if is_secret or claim.action == "withdraw" or _may_be_kept(key, claim, mention, lines, at):
                start, end = (lines[at].start + edge for edge in mention.span())
                fact = Extracted(lines[at].message, FoundValue(key, start, end), claim, is_secret)
                if not any(_compete(fact, other) for other in found):
                    found.append(fact)
                break
    return sorted(found, key=lambda fact: (fact.message.created_at, fact.message.pk, fact.found.start))


def normal_key(key: str) -> str:
    """Return a key that a model wrote as lower-case words."""
    return " ".join(clean(key).replace("_", " ").lower().split()).removeprefix("user ")


def _is_well_formed(claim: Claim, key: str, value: str, *, is_secret: bool) -> bool:
    if is_secret:
        return 0 < len(comparable(value)) <= _MAX_SECRET_CHARS
    if not comparable(value) or len(value) > MAX_VALUE_CHARS:
        return False
    if claim.action == "withdraw":
        return bool(claim.targets)
    return (
        len(key) <= MAX_KEY_CHARS
        and comparable(key) not in ("", comparable(value))
        and not _PLACEHOLDERS.issuperset(re.findall(r"\w+", value.lower()))
        and not names_secret(key)
    )


def _may_be_kept(
    key: str, claim: Claim, mention: re.Match[str], lines: Sequence[TranscriptLine], at: int
) -> bool:
    """Return whether a value is safe to keep: neither a secret nor a code whose purpose is unknown."""
    words = lines[at].words
    question = lines[at - 1].words if at and not lines[at - 1].is_source else ""
    if holds_secret(words, *mention.span()) or asks_for_secret(question):
        return False
    if not holds_code(mention[0]) or is_phone_number(mention[0]):
        return True
    # With no word around a code, whatever the model calls it is a guess.
    is_bare = comparable(words) == comparable(mention[0]) and not question and " " not in mention[0]
    if is_bare or names_only_a_code(key):
        return False
    # In English, as in "my locker is B-4471", a secret would have been recognised by its name.
    named = mentions_of(key).search(words)
    return claim.kind == "detail" or names_identifier(key) or bool(named and is_owned(words, named.end() + 1))


def _compete(one: Extracted, other: Extracted) -> bool:
    """Return whether two claims take their values from the same words. A withdrawal takes no value."""
    return (
        one.message is other.message
        and one.found.overlaps(other.found.start, other.found.end)
        and "withdraw" not in (one.claim.action, other.claim.action)
    )
