"""Merging a conversation's summaries, even where the model refuses some of them."""

from memory.llm.model import Json, Model
from memory.llm.tokens import clip, count_tokens
from memory.summaries.attempts import CONTROL_SIZE, Attempts, harmless_text
from memory.summaries.results import result_key
from memory.summaries.tree import summarise, summary_input_tokens, summary_request

GAP_NOTICE = "[Part of this could not be summarised.]"
"""Ends a summary that leaves something out, so that neither a model nor a person takes it for the whole."""

_LEAST_SUMMARY_TOKENS = 20


def with_gap_notice(summary: str, max_tokens: int) -> str:
    """End the summary with the gap notice, shortening it so that both fit `max_tokens`."""
    text = clip(_without_notice(summary), max_tokens - count_tokens(GAP_NOTICE) - 2)
    return f"{text.rstrip()}\n{GAP_NOTICE}".lstrip()


async def merge_summaries(model: Model, attempts: Attempts, max_tokens: int, text: str) -> str:
    """Merge summaries, given one to a line, into one of at most `max_tokens`.

    What the model refuses is tried in halves. The result ends in a gap notice if anything was left out, now
    or earlier.
    """

    async def control() -> str:
        harmless = harmless_text(min(CONTROL_SIZE * max_tokens, summary_input_tokens(model)))
        return await summarise(model, harmless, max_tokens, upkeep=True)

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
