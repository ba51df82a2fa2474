"""Cutting a message into search units. Worker processes import this, so it imports no database code."""

from collections.abc import Iterable
from itertools import repeat

from memory.language.sentences import passages
from memory.search.units import Flag, Keywords, analyse, speaker_label

ENCODED_TOKENS = 24_000
"""Of a longer message, only the start and the end get vectors: they are stored and read as one value."""


def analyse_texts(messages: Iterable[tuple[str, str, str | None]]) -> list[Keywords]:
    """Return the units and keywords of each (text, role, name). The caller fills in positions and times."""
    return [_analyse_text(*message) for message in messages]


def _analyse_text(text: str, role: str, name: str | None) -> Keywords:
    speaker = (name if name != role else None) or speaker_label(text, 0)
    keywords = analyse(text, passages(text), repeat(speaker))
    flags, tokens = keywords.units["flags"], keywords.units["tokens"]
    flags[:1] |= Flag.OPENS_BLOCK.value
    if role in ("assistant", "agent"):
        flags |= Flag.ASSISTANT.value
    if role == "assistant" and not speaker:
        flags |= Flag.UNNAMED_ASSISTANT.value
    if (total := tokens.sum()) > ENCODED_TOKENS:
        ends, half = tokens.cumsum(), ENCODED_TOKENS // 2
        flags[(ends - tokens >= half) & (ends <= total - half)] |= Flag.NEVER_ENCODED.value
    return keywords
