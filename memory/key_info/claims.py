"""Checking what a model says a user said. A value is kept only in the user's own words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from memory.key_info.finding import MAX_KEY_CHARS, MAX_VALUE_CHARS, Finding, fold, is_distinctive, mentions_of
from memory.key_info.labels import FILLER_WORDS, sole_kind
from memory.key_info.replies import asks_for_secret
from memory.key_info.secrets import holds_secret, names_secret
from memory.key_info.transcript import Line
from memory.search.terms import word_set
from memory.store.tables import Message
from memory.text import clean

_MAX_CLAIMS = 60
_PLEASANTRIES = FILLER_WORDS | word_set("""
    bye goodbye morning afternoon evening good great nice cool fine perfect awesome sounds lot much many
    day welcome cheers lol haha hmm alright help helpful appreciate s m t ll re nothing else true false none
""")
_CHINESE_PLEASANTRIES = re.compile("[你您]好|谢谢[你您]?|多谢|感谢|再见|好的|没事|没有了|[嗯哦好啊哈吧呢]")


class Claim(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    key: str
    value: str
    line: int


@dataclass(frozen=True, slots=True)
class Extracted:
    """A claim that was found in a user's message."""

    message: Message
    finding: Finding


def supported(claims: Sequence[Claim], lines: Sequence[Line]) -> list[Extracted]:
    """The claims that the users' lines bear out, in the order that they were said."""
    sources = [at for at, line in enumerate(lines) if line.is_source]
    found: list[Extracted] = []
    for claim in claims[:_MAX_CLAIMS]:
        key = " ".join(clean(claim.key).replace("_", " ").lower().split()).removeprefix("user ")
        value = claim.value.strip()
        if not _is_worth_keeping(key, value):
            continue
        cited = sources[claim.line - 1 : claim.line] if claim.line > 0 else []
        # Small models miscount lines, but a distinctive value tells by itself where it came from.
        for at in cited + (sources[::-1] if is_distinctive(value) else []):
            if fact := _locate(key, value, lines, at):
                if not any(_overlap(fact, other) for other in found):
                    found.append(fact)
                break
    return sorted(found, key=lambda fact: (fact.message.seq, fact.finding.start))


def is_small_talk(text: str) -> bool:
    return all(
        word in _PLEASANTRIES for word in re.findall(r"\w+", _CHINESE_PLEASANTRIES.sub(" ", text.lower()))
    )


def _is_worth_keeping(key: str, value: str) -> bool:
    fits = 0 < len(key) <= MAX_KEY_CHARS and len(value) <= MAX_VALUE_CHARS
    return (
        fits
        and fold(key) not in ("", fold(value))
        and bool(fold(value))
        and not (is_small_talk(value) or names_secret(key))
    )


def _locate(key: str, value: str, lines: Sequence[Line], at: int) -> Extracted | None:
    line = lines[at]
    mention = mentions_of(value).search(line.words)
    if not mention or holds_secret(line.words, *mention.span()):
        return None
    if at and not lines[at - 1].is_source and asks_for_secret(lines[at - 1].words):
        return None
    return Extracted(
        line.message, Finding(key, line.start + mention.start(), line.start + mention.end(), sole_kind(key))
    )


def _overlap(one: Extracted, other: Extracted) -> bool:
    return one.message is other.message and one.finding.overlaps(other.finding.start, other.finding.end)
