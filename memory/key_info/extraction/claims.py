"""Checking what a model says a user said. A value is kept only in the user's own words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from memory.key_info.capture.codes import holds_code
from memory.key_info.capture.secrets import holds_secret, names_secret
from memory.key_info.capture.short_replies import asks_for_secret
from memory.key_info.extraction.transcript import TranscriptLine
from memory.key_info.labels import FILLER_WORDS, is_owned, names_identifier, names_only_a_code, sole_kind
from memory.key_info.values import (
    MAX_KEY_CHARS,
    MAX_VALUE_CHARS,
    FoundValue,
    comparable,
    is_distinctive,
    mentions_of,
)
from memory.language.small_talk import is_small_talk
from memory.language.terms import word_set
from memory.store.tables import Message
from memory.text import clean

_MAX_CLAIMS = 60
_MAX_SECRET_CHARS = 120
_PLACEHOLDERS = FILLER_WORDS | word_set("false none")


class Claim(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    key: str
    value: str
    line: int
    kind: Literal["unknown", "detail", "secret"] = "unknown"


@dataclass(frozen=True, slots=True)
class Extracted:
    """A claim that was found in a user's message."""

    message: Message
    found: FoundValue
    is_secret: bool = False
    """It is to be masked, not kept."""


def supported_claims(claims: Sequence[Claim], lines: Sequence[TranscriptLine]) -> list[Extracted]:
    """Return the claims that the users' lines bear out, in the order that they were said."""
    sources = [at for at, line in enumerate(lines) if line.is_source]
    found: list[Extracted] = []
    for claim in sorted(claims[:_MAX_CLAIMS], key=lambda claim: claim.kind != "secret"):
        key = " ".join(clean(claim.key).replace("_", " ").lower().split()).removeprefix("user ")
        value = claim.value.strip()
        is_secret = claim.kind == "secret" or (names_secret(key) and holds_code(value))
        if not (
            0 < len(comparable(value)) <= _MAX_SECRET_CHARS if is_secret else _is_worth_keeping(key, value)
        ):
            continue
        cited = sources[claim.line - 1 : claim.line] if claim.line > 0 else []
        # Small models miscount lines, but a distinctive value tells by itself where it came from.
        for at in cited + (sources[::-1] if is_distinctive(value) else []):
            if not (mention := mentions_of(value).search(lines[at].words)):
                continue
            if is_secret or _may_be_kept(key, claim, mention, lines, at):
                start, end = (lines[at].start + edge for edge in mention.span())
                fact = Extracted(lines[at].message, FoundValue(key, start, end, sole_kind(key)), is_secret)
                if not any(_overlap(fact, other) for other in found):
                    found.append(fact)
                break
    return sorted(found, key=lambda fact: (fact.message.seq, fact.found.start))


def _is_worth_keeping(key: str, value: str) -> bool:
    fits = 0 < len(key) <= MAX_KEY_CHARS and len(value) <= MAX_VALUE_CHARS
    return (
        fits
        and comparable(key) not in ("", comparable(value))
        and bool(comparable(value))
        and not (
            _PLACEHOLDERS.issuperset(re.findall(r"\w+", value.lower())) or is_small_talk(value, strict=True)
        )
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
    if not holds_code(mention[0]):
        return True
    # With no word around a code, whatever the model calls it is a guess.
    is_bare = comparable(words) == comparable(mention[0]) and not question and " " not in mention[0]
    if is_bare or names_only_a_code(key):
        return False
    # In English, as in "my locker is B-4471", a secret would have been recognised by its name.
    named = mentions_of(key).search(words)
    return claim.kind == "detail" or names_identifier(key) or bool(named and is_owned(words, named.end() + 1))


def _overlap(one: Extracted, other: Extracted) -> bool:
    return one.message is other.message and one.found.overlaps(other.found.start, other.found.end)
