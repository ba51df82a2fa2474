"""Shortening text with the cheap model, level by level, until it fits one request."""

import asyncio
from collections.abc import Sequence

from memory.llm.model import Json, complete
from memory.llm.tokens import count_tokens
from memory.summaries.tree import SummaryNode, accept_summary, merge_nodes, with_task_reminder
from tools.answers.estimates import Estimate
from tools.answers.prompts import ONLY_DATA, Prompt, line_tokens
from tools.answers.run import Run
from tools.documents.excerpts import Excerpt

_MAX_MERGED_TOKENS = 400


async def shorten(run: Run, prompt: Prompt, text: str, source: Excerpt | None) -> str:
    """Have the cheap model shorten `text` to the prompt's `max_tokens`, unless it is that short already."""
    assert prompt.max_tokens
    limit = prompt.max_tokens
    if count_tokens(text) <= limit:
        return text
    request = prompt.request(text)

    async def ask() -> Json:
        asked = request if prompt.question else with_task_reminder(run.cheap, request)
        return {"text": accept_summary((await complete(run.cheap, asked)).text, text, limit)}

    return str((await run.step(request, source, ask))["text"])


async def merge_to_fit(
    run: Run, nodes: Sequence[SummaryNode], prompt: Prompt, target: int, source: Excerpt | None
) -> list[SummaryNode]:
    """Merge summaries with the cheap model until together they take at most `target` tokens."""
    merges = 0

    async def merge(text: str) -> str:
        nonlocal merges
        merged = await shorten(run, prompt, text, source)
        merges += 1
        run.progress("collapse", merges, merges)
        return merged

    return await merge_nodes(nodes, merge, batch_tokens=prompt.room(run.cheap), target=target)


async def collapse(run: Run, lines: Sequence[str], keep: str, room: int) -> list[str]:
    """Merge numbered notes, in order, until they fit `room`. `keep` says what matters in them."""
    if await asyncio.to_thread(sum, map(line_tokens, lines)) <= room:
        return list(lines)
    limit = min(_MAX_MERGED_TOKENS, room // 3, run.cheap.info.budget // 5, run.cheap.info.reply_tokens)
    instructions = (
        f"Shorten these notes to at most {limit // 2} words. Keep {keep}, with their marks like [1]. "
        + ONLY_DATA
    )
    prompt = Prompt(instructions, run.question, max_tokens=limit)
    nodes = [SummaryNode(line, at, at) for at, line in enumerate(lines)]
    return [root.text for root in await merge_to_fit(run, nodes, prompt, room, run.single_scope)]


def collapse_estimate(run: Run, tokens: int, room: int) -> Estimate:
    """Estimate the cost of collapsing `tokens` of notes to fit `room`."""
    if tokens <= room:
        return Estimate()
    calls = -(-tokens * 5 // 4 // run.cheap.info.budget)
    return Estimate.of(run.cheap, tokens * 5 // 4, calls * min(_MAX_MERGED_TOKENS, room // 3), calls)
