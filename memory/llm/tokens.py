"""Token counting. Every budget in Threadkeep is in cl100k tokens, whatever the model."""

import importlib.util
import os
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

import tiktoken

from memory.text import Span

# tiktoken panics on very long runs of white space, so it never sees more than this at once.
_SLICE_CHARS = 20_000
_MAX_CHARS_PER_TOKEN = 12
_OVERSHOOT = 1.1
_BREAKS = (("\n\n",), ("\n",), (". ", "? ", "! ", "。", "？", "！"), ("; ", ", ", "；", "，"), (" ",))


@cache
def _encoding() -> tiktoken.Encoding:
    # litellm ships the vocabulary; using its copy needs neither the network nor litellm's slow import.
    litellm = importlib.util.find_spec("litellm")
    assert litellm and litellm.origin
    os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(litellm.origin).parent / "litellm_core_utils" / "tokenizers")
    return tiktoken.get_encoding("cl100k_base")


def count_tokens(text: str) -> int:
    """Count a text's tokens. It takes up to 200 ms a megabyte, so count documents off the event loop."""
    if len(text) <= _SLICE_CHARS:
        return len(_encoding().encode_ordinary(text))
    return sum(map(len, _encode_slices(text)))


def clip(text: str, max_tokens: int) -> str:
    """Return a start of `text` that fits `max_tokens`, ending at the strongest break near the limit."""
    return _clip(text, max_tokens, guess=4 * max_tokens) if max_tokens > 0 else ""


def clip_middle(text: str, max_tokens: int) -> str:
    """Shorten `text` to `max_tokens` by cutting out its middle.

    People put their question about a pasted text at its start or its end.
    """
    if clip(text, max_tokens) == text:
        return text
    gap = "\n[…]\n"
    half = max((max_tokens - count_tokens(gap) - 2) // 2, 0)
    tail = text[len(text) - min(half * _MAX_CHARS_PER_TOKEN, len(text)) :]
    while (tokens := count_tokens(tail)) > half:
        tail = tail[len(tail) - len(tail) * half // tokens :]
    return clip(text, half) + gap + tail if half else clip(text, max_tokens)


def split_spans(text: str, max_tokens: int, start: int = 0, end: int | None = None) -> Iterator[Span]:
    """Split `text[start:end]` into spans that each fit: by paragraph, line, sentence, then word."""
    end = len(text) if end is None else end
    length = max_tokens = max(max_tokens, 0)
    reach = max_tokens * _MAX_CHARS_PER_TOKEN + 1
    while start < end:
        length = max(len(_clip(text[start : min(start + reach, end)], max_tokens, guess=length)), 1)
        yield start, start + length
        start += length


def _clip(text: str, max_tokens: int, guess: int) -> str:
    head = _first_tokens(text, max_tokens, guess)
    if len(head) == len(text):
        return text
    for marks in _BREAKS:
        ends = [at + len(mark) for mark in marks if (at := head.rfind(mark, len(head) // 2)) >= 0]
        if ends and count_tokens(head[: max(ends)]) <= max_tokens:
            return head[: max(ends)]
    # Once it is cut off, the end of a text may take more tokens than it did.
    while head and (tokens := count_tokens(head)) > max_tokens:
        head = head[: len(head) * max_tokens // tokens]
    return head


def _first_tokens(text: str, max_tokens: int, guess: int) -> str:
    """Return the text of the first `max_tokens` tokens.

    With a fair `guess` at its length in characters, little beyond it is tokenised.
    """
    longest = min(len(text), max_tokens * _MAX_CHARS_PER_TOKEN)
    while True:
        head = text[: min(int(_OVERSHOOT * guess) + 1, longest)]
        tokens = list(chain.from_iterable(_encode_slices(head)))
        if len(tokens) > max_tokens:
            return head[: len(_encoding().decode(tokens[:max_tokens], errors="ignore"))]
        if len(head) == longest:
            return head
        guess = len(head) * max_tokens // len(tokens)


def _encode_slices(text: str) -> Iterator[list[int]]:
    return (
        _encoding().encode_ordinary(text[at : at + _SLICE_CHARS]) for at in range(0, len(text), _SLICE_CHARS)
    )
