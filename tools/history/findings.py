"""Finding the places in a history that a question counts or lists."""

import asyncio
from collections.abc import Sequence

from memory.search.recall import Recall
from tools.answers.prompts import Prompt
from tools.answers.run import Plan, Run
from tools.answers.steps.mapping import Finding, every_piece, finding_prompt, plan_map
from tools.answers.strategies.small_model_map import plan_parts
from tools.documents.excerpts import Excerpt, in_order
from tools.history.scope import HistoryScope
from tools.history.task import ReadingTask
from tools.history.transcript import Transcript

_MOST_JUDGED = 40
_SEARCHED_TOKENS = 10_000
_WHAT = "every place in this chat, if any, that holds what the question counts, lists or asks about"


def finding_prompt_for(run: Run) -> Prompt:
    return finding_prompt(_WHAT, "the thing's id, or a few words unique to it", run.question)


async def plan_findings(run: Run) -> Plan[list[Finding]]:
    """Plan reading every chunk for quotes."""
    prompt = finding_prompt_for(run)
    return await plan_map(run, prompt, await every_piece(run, prompt))


async def plan_small_model_findings(
    run: Run, task: ReadingTask, transcript: Transcript, scope: HistoryScope, recall: Recall
) -> Plan[list[Finding]]:
    """Plan a yes or no for each message of one speaker or, if they are many, for those that search picks."""

    def spoken() -> list[tuple[tuple[str, str], Excerpt]]:
        return [
            ((line.conversation, line.message_id), excerpt)
            for line, excerpt in zip(transcript.lines, transcript.excerpts(), strict=True)
            if task.is_spoken_by(line.role)
        ]

    candidates = await asyncio.to_thread(spoken)
    if len(candidates) > _MOST_JUDGED:
        found = await scope.search(recall, f"{task.subject} {run.question}", _SEARCHED_TOKENS)
        ranks = {(each.conversation, each.message_id): -each.score for each in reversed(found)}
        candidates = sorted(
            (each for each in candidates if each[0] in ranks), key=lambda each: ranks[each[0]]
        )
    parts: Sequence[Excerpt] = in_order(excerpt for _, excerpt in candidates[:_MOST_JUDGED])
    return await plan_parts(run, parts, f"Does this text mention {task.subject}?")
