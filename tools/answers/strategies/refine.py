"""The `refine` strategy: read in document order, carrying a running answer of bounded length."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memory.errors import BadModelReply, ModelError
from memory.llm.model import Json, complete
from memory.llm.tokens import clip
from memory.packing import batches
from tools.answers.estimates import Estimate
from tools.answers.prompts import ONLY_DATA, Prompt, line_tokens
from tools.answers.run import Plan, Run, UncheckedAnswer
from tools.answers.steps.mapping import (
    chunk_tokens,
    every_piece,
    grouped_chunks,
    plan_map,
    require_something_read,
)
from tools.answers.steps.writing import for_prompt, is_refusal, no_answer, write_text, writing_estimate
from tools.answers.strategies.map_reduce import distinct_findings, notes, relevance_prompt
from tools.answers.strategies.summarize import cite_whole_text
from tools.documents.excerpts import Excerpt, joined

MAX_STEPS_OVER_TEXT = 30
_MAX_RUNNING_TOKENS = 400
_LABEL_TOKENS = 20
_WRITE = (
    "The text holds notes taken while reading a document in order. Answer the question from them, in its "
    f'language. If they do not hold the answer, say "No answer." {ONLY_DATA}'
)


@dataclass(frozen=True, slots=True)
class _Step:
    text: str
    covers: Sequence[Excerpt]


async def plan(run: Run) -> Plan[UncheckedAnswer]:
    limit = min(_MAX_RUNNING_TOKENS, min(run.cheap.info.budget, run.main.info.budget) // 6)
    instructions = (
        "You are reading a document in order. Rewrite the answer so far with what the next part adds, "
        f"keeping earlier points and their order. Reply with only the answer, in at most {limit // 2} words. "
        + ONLY_DATA
    )
    prompt = Prompt(instructions, run.question, max_tokens=min(limit, run.cheap.info.reply_tokens))
    size = min(chunk_tokens(run, prompt), (prompt.room(run.cheap) - limit - _LABEL_TOKENS) * 9 // 10)
    chunks = [chunk for scope in run.scopes for chunk in await asyncio.to_thread(grouped_chunks, scope, size)]

    def estimate(tokens: int, steps: int) -> Estimate:
        overhead = prompt.request("").count_tokens() + limit
        return Estimate.of(run.cheap, tokens + steps * overhead, steps * limit, steps) + writing_estimate(
            run, limit
        )

    tokens = sum(chunk.tokens for chunk in chunks)
    if len(chunks) <= MAX_STEPS_OVER_TEXT:
        over_text = [_Step(for_prompt(chunk), [chunk]) for chunk in chunks]
        return Plan(estimate(tokens, len(chunks)), lambda: _refine(run, prompt, over_text))

    # Steps cannot run in parallel, so a long text is first mapped to findings.
    finding = relevance_prompt(run)
    mapping = await plan_map(run, finding, await every_piece(run, finding))

    async def execute() -> UncheckedAnswer:
        findings = distinct_findings(await mapping.execute())
        lines = [note.partition("] ")[2] for note in notes(run, findings)]
        groups = batches(zip(lines, findings, strict=True), lambda pair: line_tokens(pair[0]), size)
        steps = [
            _Step("\n".join(line for line, _ in group), joined(each.piece.source for _, each in group))
            for group in groups
        ]
        return await _refine(run, prompt, steps)

    return Plan(mapping.estimate + estimate(tokens // 6, -(-tokens // 6 // size)), execute)


async def _refine(run: Run, prompt: Prompt, steps: Sequence[_Step]) -> UncheckedAnswer:
    running = ""
    history: list[Json] = []
    for done, step in enumerate(steps):
        run.progress("refine", done, len(steps))
        try:
            running = await _advance(run, prompt, running, step)
        except ModelError:
            run.account.unread += step.covers
            continue
        run.account.read += step.covers
        first, last = step.covers[0], step.covers[-1]
        history.append(
            {"document": last.document.id, "start": first.start, "end": last.end, "answer": running}
        )
    run.progress("refine", len(steps), len(steps))
    require_something_read(run)
    if not running or await is_refusal(run, text := await write_text(run, [running], _WRITE)):
        return replace(no_answer(run), steps=history)
    return replace(await asyncio.to_thread(cite_whole_text, run, text), steps=history)


async def _advance(run: Run, prompt: Prompt, running: str, step: _Step) -> str:
    """Return the running answer, rewritten with what this step's text adds."""
    request = prompt.request(f"Answer so far: {running or '(none)'}\n\nNext part:\n{step.text}")

    async def ask() -> Json:
        if not (text := (await complete(run.cheap, request)).text.strip()):
            raise BadModelReply(f"{run.cheap.info.name} wrote no answer.")
        return {"text": clip(text, prompt.max_tokens or 0)}

    scope = run.single_scope
    text = str((await run.step(request, scope and scope.at(scope.start, step.covers[-1].end), ask))["text"])
    # A part with nothing to add must not wipe out what earlier parts gave.
    return running if await is_refusal(run, text) else text
