"""Summarising a history with the summary tree."""

import asyncio
from collections.abc import Sequence

from memory.speakers import defuse_memory_tags
from memory.summaries.tree import SummaryNode
from tools.answers.citations import cite
from tools.answers.run import Plan, Run
from tools.answers.strategies.summarize import plan_tree
from tools.history.lines import FRAME_TOKENS, quoted
from tools.history.transcript import Transcript
from tools.tool import ToolResult

SUMMARY_HEADING = "Summaries of the history, oldest first."
_NOTE_TOKENS = 70
_DATES_SHARE = 0.15
_MIN_TOKENS = 40


async def plan_summary(run: Run, transcript: Transcript, max_tokens: int) -> Plan[ToolResult]:
    """Plan dated summaries of all of a transcript. The model that asked writes its answer from them."""
    room = int((max_tokens - FRAME_TOKENS - _NOTE_TOKENS) * (1 - _DATES_SHARE))
    tree = await plan_tree(run, transcript.whole, max(room, _MIN_TOKENS))

    async def execute() -> ToolResult:
        return await asyncio.to_thread(_show, run, transcript, await tree.execute())

    return Plan(tree.estimate, execute)


def _show(run: Run, transcript: Transcript, nodes: Sequence[SummaryNode]) -> ToolResult:
    texts = [defuse_memory_tags(" ".join(node.text.split())) for node in nodes]
    citations = cite("\n".join(texts), run.question, transcript.excerpts(), numbered=False) if nodes else []
    cited = [line for each in citations for line in transcript.lines_in(each["start"], each["end"])]
    lines = [
        f"[{transcript.days_in(node.start, node.end)}] {text}"
        for node, text in zip(nodes, texts, strict=True)
    ]
    text = f"{SUMMARY_HEADING} {transcript.coverage_note(run.coverage)}\n{quoted(lines)}"
    return ToolResult(text, [line.source for line in cited])
