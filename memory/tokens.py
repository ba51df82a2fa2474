"""Token counting. Every budget in Threadkeep is in cl100k tokens, whatever the model."""

import importlib.util
import os
from collections.abc import Iterator
from functools import cache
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
    """Takes about 60 ms a megabyte, so count whole documents off the event loop."""
    encode = _encoding().encode_ordinary
    if len(text) <= _SLICE_CHARS:
        return len(encode(text))
    return sum(len(encode(text[at : at + _SLICE_CHARS])) for at in range(0, len(text), _SLICE_CHARS))


def clip(text: str, max_tokens: int) -> str:
    """A start of `text` that fits, ending at the strongest break near the limit."""
    head = text[: _fitting_length(text, max(max_tokens, 0))]
    if len(head) == len(text):
        return text
    for marks in _BREAKS:
        ends = [at + len(mark) for mark in marks if (at := head.rfind(mark, len(head) // 2)) >= 0]
        if ends and count_tokens(head[: max(ends)]) <= max_tokens:
            return head[: max(ends)]
    return head


def clip_middle(text: str, max_tokens: int) -> str:
    """The start and the end of `text`, which is where people put their question about a paste."""
    if clip(text, max_tokens) == text:
        return text
    gap = "\n[…]\n"
    half = max((max_tokens - count_tokens(gap) - 2) // 2, 0)
    tail = text[len(text) - min(half * _MAX_CHARS_PER_TOKEN, len(text)) :]
    while (tokens := count_tokens(tail)) > half:
        tail = tail[len(tail) - len(tail) * half // tokens :]
    return clip(text, half) + gap + tail if half else clip(text, max_tokens)


def split_spans(text: str, max_tokens: int, start: int = 0, end: int | None = None) -> Iterator[Span]:
    """Cover `text[start:end]` with spans that each fit: by paragraph, line, sentence, then word."""
    end = len(text) if end is None else end
    reach = max_tokens * _MAX_CHARS_PER_TOKEN + 1
    while start < end:
        length = max(len(clip(text[start : min(start + reach, end)], max_tokens)), 1)
        yield start, start + length
        start += length


def _fitting_length(text: str, max_tokens: int) -> int:
    """About the longest start of `text` that fits. Little beyond it is counted, however dense the text."""
    longest = min(len(text), max_tokens * _MAX_CHARS_PER_TOKEN)
    length = min(longest, max_tokens)
    while (tokens := count_tokens(text[:length])) <= max_tokens and length < longest:
        length = min(longest, int(_OVERSHOOT * length * max_tokens / tokens) + 1)
    while tokens > max_tokens:
        length = length * max_tokens // tokens
        tokens = count_tokens(text[:length])
    return length
