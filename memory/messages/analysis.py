"""Cleaning, redacting and counting a message's text before it is stored. Worker processes import this."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from memory.key_info.capture.secrets import find_secrets
from memory.llm.tokens import count_tokens
from memory.text import clean

Redact = Callable[[str], str]


class PreparedText(NamedTuple):
    text: str
    tokens: int
    secrets: list[list[int]]


def admit(text: str, redact: Redact | None) -> str:
    """Return text as it would be stored: cleaned, and redacted if `redact` is given."""
    return redact(clean(text)) if redact else clean(text)


def prepare_texts(texts: Iterable[str], redact: Redact | None) -> list[PreparedText]:
    """Clean and redact each text, count its tokens, and find the secrets in it."""
    admitted = (admit(text, redact) for text in texts)
    return [PreparedText(text, count_tokens(text), list(map(list, find_secrets(text)))) for text in admitted]
