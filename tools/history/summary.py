"""Summarising a history with the summary tree."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from sqlmodel import Session, select

from memory.speakers import defuse_memory_tags
from memory.store.database import Database
from memory.store.tables import Conversation, Summary
from memory.summaries.tree import SummaryNode
from tools.answers.citations import cite
from tools.answers.run import Plan, Run
from tools.answers.steps.collapsing import collapse_estimate, merge_to_fit
from tools.answers.strategies.summarize import merging_prompt, plan_tree
from tools.history.lines import FRAME_TOKENS, quoted
from tools.history.scope import IS_WRITTEN_ROOT, HistoryScope
from tools.history.transcript import Transcript, day_range
from tools.tool import ToolResult

SUMMARY_HEADING = "Summaries of the history, oldest first."
_NOTE_TOKENS = 70
_DATES_SHARE = 0.15
_MIN_TOKENS = 40


async def plan_summary(
    run: Run, database: Database, scope: HistoryScope, transcript: Transcript, max_tokens: int
) -> Plan[ToolResult]:
    """Plan dated summaries of a scope's transcript. The model that asked writes its answer from them.

    Where the scope skips what upkeep has summarised, those summaries stand in for it.
    """
    room = max(int((max_tokens - FRAME_TOKENS - _NOTE_TOKENS) * (1 - _DATES_SHARE)), _MIN_TOKENS)
    stored = await database.read(_upkeeps_summaries, scope) if scope.skips_summarised else []
    tree = await plan_tree(run, transcript.whole, room)

    async def execute() -> ToolResult:
        written = await asyncio.to_thread(_by_days, transcript, await tree.execute())
        nodes = sorted([*stored, *written], key=lambda node: node.start)
        nodes = await merge_to_fit(run, nodes, merging_prompt(run, room), room, None)
        everything = replace(scope, skips_summarised=False)
        cited = await Transcript.load(database, everything) if stored else transcript
        return await asyncio.to_thread(_show, replace(run, scopes=[cited.whole]), cited, nodes)

    stored_tokens = await asyncio.to_thread(sum, (node.tokens for node in stored))
    return Plan(tree.estimate + collapse_estimate(run, stored_tokens, room), execute)


def _upkeeps_summaries(session: Session, scope: HistoryScope) -> list[SummaryNode]:
    """Return the summaries that upkeep has written of the scope. Their ranges are ordinals of days."""
    roots = select(Summary).join(Conversation).where(Conversation.owner_pk == scope.owner.pk, IS_WRITTEN_ROOT)
    if scope.conversation:
        roots = roots.where(Conversation.pk == scope.conversation.pk)
    return [
        SummaryNode(root.text, root.local_start.toordinal(), root.local_end.toordinal())
        for root in sorted(session.exec(roots), key=lambda root: (root.started_at, root.first_turn))
        if root.text
    ]


def _by_days(transcript: Transcript, nodes: Sequence[SummaryNode]) -> list[SummaryNode]:
    """Turn the nodes' ranges from offsets of the transcript into ordinals of days."""
    dated = ((node.text, transcript.days_in(node.start, node.end)) for node in nodes)
    return [SummaryNode(text, min(days).toordinal(), max(days).toordinal()) for text, days in dated if days]


def _show(run: Run, transcript: Transcript, nodes: Sequence[SummaryNode]) -> ToolResult:
    texts = [defuse_memory_tags(" ".join(node.text.split())) for node in nodes]
    citations = cite("\n".join(texts), run.question, transcript.excerpts(), numbered=False) if nodes else []
    cited = [line for each in citations for line in transcript.lines_in(each["start"], each["end"])]
    days = (day_range(map(date.fromordinal, (node.start, node.end))) for node in nodes)
    lines = [f"[{label}] {text}" for label, text in zip(days, texts, strict=True)]
    coverage = min(round(1 - run.share_of(run.account.unread), 4), 0.9999) if run.account.unread else 1
    text = f"{SUMMARY_HEADING} {transcript.coverage_note(coverage)}\n{quoted(lines)}"
    return ToolResult(text, [line.source for line in cited], {"coverage": coverage})
