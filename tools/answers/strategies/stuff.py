"""The `stuff` strategy: put the whole text in one request."""

import asyncio

from tools.answers.prompts import line_tokens
from tools.answers.run import Plan, Run, UncheckedAnswer
from tools.answers.steps.writing import answer_prompt, numbered, write, writing_estimate
from tools.documents.excerpts import Excerpt


async def plan(run: Run) -> Plan[UncheckedAnswer] | None:
    """Plan answering from the whole text. Returns None if it does not fit."""
    room = answer_prompt(run).room(run.main)
    if sum(scope.tokens for scope in run.scopes) > 2 * room:
        return None
    sources, lines, tokens = await asyncio.to_thread(_lay_out, run)
    if tokens > room:
        return None

    async def execute() -> UncheckedAnswer:
        run.account.read += run.scopes
        return await write(run, lines, sources)

    return Plan(writing_estimate(run, tokens), execute)


def _lay_out(run: Run) -> tuple[list[Excerpt], list[str], int]:
    sources = [passage for scope in run.scopes for passage in scope.passages()]
    lines = numbered(run, sources)
    return sources, lines, sum(map(line_tokens, lines))
