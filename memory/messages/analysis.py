"""What is worked out about a message's text before it is stored. Workers import this."""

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
    """Text as it would be stored."""
    return redact(clean(text)) if redact else clean(text)


def prepare_texts(texts: Iterable[str], redact: Redact | None) -> list[PreparedText]:
    admitted = (admit(text, redact) for text in texts)
    return [PreparedText(text, count_tokens(text), list(map(list, find_secrets(text)))) for text in admitted]
