"""Merging a conversation's summaries, even where the model refuses some of them."""

from functools import partial

from memory.attempts import Attempts
from memory.compaction_results import result_key
from memory.model import Json, Model
from memory.summary_tree import summarise, summary_input_tokens, summary_request
from memory.tokens import clip, count_tokens

GAP_NOTICE = "[Part of this could not be summarised.]"
"""Ends a summary that leaves something out, so that neither a model nor a person takes it for the whole."""

_LEAST_SUMMARY_TOKENS = 20
_HARMLESS = "In week {0} the garden club met at the library, planted {0} rows of beans and tidied the shed. "


def harmless_text(summary_tokens: int, room: int) -> str:
    """Text that any working model can summarise, and that is long enough to need it."""
    tokens = min(3 * summary_tokens, room)
    return clip("".join(map(_HARMLESS.format, range(2, tokens // 10))), tokens)


def with_gap_notice(summary: str, max_tokens: int) -> str:
    text = clip(_without_notice(summary), max_tokens - count_tokens(GAP_NOTICE) - 2)
    return f"{text.rstrip()}\n{GAP_NOTICE}".lstrip()


async def merge_summaries(model: Model, attempts: Attempts, max_tokens: int, text: str) -> str:
    """Summaries, one to a line, as one. A gap notice among them is kept."""
    harmless = harmless_text(max_tokens, summary_input_tokens(model))
    control = partial(summarise, model, harmless, max_tokens, upkeep=True)

    async def merge(lines: list[str], share: int) -> str:
        joined = "\n".join(lines)
        if count_tokens(joined) <= share:
            return joined

        async def call() -> Json:
            return {"summary": await summarise(model, joined, share, upkeep=True)}

        key = result_key(model, summary_request(joined, share, "upkeep"))
        if merged := await attempts.ask(key, call, control):
            return str(merged["summary"])
        middle, half = len(lines) // 2, share // 2 - 1
        if not middle or half < _LEAST_SUMMARY_TOKENS:
            return GAP_NOTICE
        return f"{await merge(lines[:middle], half)}\n{await merge(lines[middle:], half)}"

    merged = await merge(_without_notice(text).split("\n"), max_tokens)
    return with_gap_notice(merged, max_tokens) if GAP_NOTICE in text + merged else merged


def _without_notice(text: str) -> str:
    return "\n".join(line for line in text.split("\n") if line != GAP_NOTICE)
