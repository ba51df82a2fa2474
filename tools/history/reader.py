"""Reading all of a history to count, list or summarise, under the cost ceiling."""

import asyncio
import math
from dataclasses import asdict, replace

from sqlmodel import Session, col, select

from memory.errors import TooLarge
from memory.llm.tokens import clip, count_tokens
from memory.search.recall import Recall
from memory.store.tables import IS_TOOL_CALL, Conversation, Message
from tools.answers.answerer import Answerer
from tools.answers.estimates import CONFIRMED_MARGIN, Estimate
from tools.answers.run import MAP_OUTPUT_SHARE, Plan, Run, ready
from tools.answers.steps.mapping import chunk_tokens
from tools.answers.steps.writing import compact
from tools.history.erasure import READ_HISTORY
from tools.history.findings import finding_prompt_for, plan_findings, plan_small_model_findings
from tools.history.lines import LABEL_TOKENS, LINE_COLUMNS, lines_of, quoted
from tools.history.results import HistoryResults, require_unchanged, tokens_read_before
from tools.history.scope import HistoryScope, HistorySize
from tools.history.summary import plan_summary
from tools.history.tally import tally
from tools.history.task import UNNAMED, Kind, ReadingTask, read_task
from tools.history.transcript import Transcript
from tools.routing.router import route_for
from tools.tool import ToolContext, ToolResult

MAX_READ_TOKENS = 20_000_000
_LEAST_CHUNK_FILL = 0.6
_EARLY_MARGIN = 1.4
_TOPIC_TOKENS = 40


class WholeHistoryReader:
    """Runs the strategies for documents over a transcript."""

    def __init__(self, answerer: Answerer, recall: Recall) -> None:
        self._answerer = answerer
        self._database = answerer.database
        self._recall = recall

    async def read(
        self,
        context: ToolContext,
        scope: HistoryScope,
        question: str,
        kind: Kind | None,
        ceiling: float | None,
    ) -> ToolResult:
        """Return a count, a list or a summary of the scope, within the context's room.

        Raises `ConfirmationRequired` if that would cost more than `ceiling`. None means that the user has
        agreed to the estimate.
        """
        limit = math.inf if ceiling is None else ceiling
        run = self._answerer.start(scope.owner, question, route_for("count"), [], context.report, limit)
        run = replace(run, results=HistoryResults(self._database, scope.owner))
        size = await self._database.read(scope.measure)
        if size.tokens > MAX_READ_TOKENS:
            raise TooLarge(f"At most {MAX_READ_TOKENS:,} tokens can be read at once. Name a period.")
        whole = await self.word_for_word(scope, context.max_tokens, size)
        if whole and (kind in ("list", "summary") or not whole.sources):
            return _described(whole, run, kind or "list", Estimate(), coverage=1)

        is_small = run.cheap.info.is_small
        if not is_small:
            await self._refuse_early(run, size)
        task = await read_task(run, kind)
        if whole and task.kind != "count":
            return _described(whole, run, task.kind, Estimate(), coverage=1)
        if is_small and task.kind == "summary":
            # It would take many minutes over text that upkeep has read already.
            scope = replace(scope, skips_summarised=not scope.periods)
            await self._refuse_early(run, await self._database.read(scope.measure))
        if task.subject == UNNAMED:
            topic = await self._database.read(_latest_topic, scope, context.conversation)
            run = replace(run, question=f"{question}\n(Said just before: {topic})")
            task.subject = f'the matter of "{topic}"'

        transcript = await Transcript.load(self._database, scope)
        results = HistoryResults(self._database, scope.owner, transcript)
        route = route_for("list" if task.wants == "number" else task.kind)
        run = replace(run, route=route, scopes=[transcript.whole], results=results)
        plan = await self._plan(run, task, transcript, scope, context.max_tokens)
        if ceiling is None:
            run.account.ceiling = self._answerer.max_cost + CONFIRMED_MARGIN * plan.estimate.cost
        run.account.approve(plan.estimate)
        result = await plan.execute()
        await self._database.read(require_unchanged, scope.owner)
        return _described(result, run, task.kind, plan.estimate, run.coverage)

    async def word_for_word(
        self, scope: HistoryScope, max_tokens: int, size: HistorySize | None = None
    ) -> ToolResult | None:
        """Return all of the scope's messages, or None if they do not fit."""
        if (size or await self._database.read(scope.measure)).tokens > 2 * max_tokens:
            return None
        return await asyncio.to_thread(_as_it_is, await Transcript.load(self._database, scope), max_tokens)

    async def _refuse_early(self, run: Run, size: HistorySize) -> None:
        """Raise `ConfirmationRequired` if the history's length alone shows that it costs too much to read.

        It decides by the least that is left to read, which leaves out the labels. The estimate that
        it reports errs on the high side, so that a caller who accepts it is not refused again.
        """

        def estimate(tokens: int) -> Estimate:
            prompt = finding_prompt_for(run)
            calls = math.ceil(tokens / (chunk_tokens(run, prompt) * _LEAST_CHUNK_FILL))
            sent = tokens + calls * prompt.request("").count_tokens()
            return Estimate.of(run.cheap, sent, int(sent * MAP_OUTPUT_SHARE), calls)

        unread = max(size.text_tokens - await self._database.read(tokens_read_before, run.owner), 0)
        if estimate(unread).cost > run.account.ceiling:
            run.account.approve(estimate(int(size.tokens * _EARLY_MARGIN)))

    async def _plan(
        self, run: Run, task: ReadingTask, transcript: Transcript, scope: HistoryScope, max_tokens: int
    ) -> Plan[ToolResult]:
        if task.kind == "summary":
            return await plan_summary(run, self._database, scope, transcript, max_tokens)
        if run.cheap.info.is_small:
            # Its yes or no loses about half of a list, so what fits is better left unjudged.
            if task.kind == "list" and (
                said := await asyncio.to_thread(_all_said, transcript, task, max_tokens)
            ):
                return ready(said)
            finding = await plan_small_model_findings(run, task, transcript, scope, self._recall)
        else:
            finding = await plan_findings(run)

        async def execute() -> ToolResult:
            findings = await finding.execute()
            asking = await self._database.read(_asking_turns, scope)
            return await asyncio.to_thread(tally, run, task, transcript, findings, asking, max_tokens)

        return Plan(finding.estimate, execute)


def _as_it_is(transcript: Transcript, max_tokens: int) -> ToolResult | None:
    """Return all of a transcript word for word, or None if it does not fit."""
    if not transcript.lines:
        return ToolResult("There are no messages to read.", details={"count": 0})
    text = f"These are all of the messages.\n{quoted([compact(transcript.whole.text)])}"
    sources = [line.source for line in transcript.lines]
    return ToolResult(text, sources) if count_tokens(text) <= max_tokens else None


def _all_said(transcript: Transcript, task: ReadingTask, max_tokens: int) -> ToolResult | None:
    """Return all the messages of the task's speaker word for word, or None if they do not fit."""
    lines = [line for line in transcript.lines if task.is_spoken_by(line.role)]
    if len(lines) * LABEL_TOKENS > max_tokens:
        return None
    text = f"These are all of the {task.speaker}'s messages.\n{quoted(line.render() for line in lines)}"
    sources = [line.source for line in lines]
    return ToolResult(text, sources, {"coverage": 1}) if count_tokens(text) <= max_tokens else None


def _described(result: ToolResult, run: Run, kind: Kind, estimate: Estimate, coverage: float) -> ToolResult:
    """Add to a result what a program needs to judge it."""
    details = {
        "kind": kind,
        "count": None,
        "coverage": coverage,
        "complete": run.account.complete,
        "estimate": estimate.as_json(),
        "usage": asdict(run.account.bill.usage),
    }
    return replace(result, details=details | result.details)


def _asking_turns(session: Session, scope: HistoryScope) -> set[tuple[str, int]]:
    """Return the conversation and the turn of each earlier call of `read_history`."""
    calls = select(Conversation.id, Message.turn).join(Conversation)
    of_owner = calls.where(Message.owner_pk == scope.owner.pk, IS_TOOL_CALL, Message.name == READ_HISTORY)
    return {(conversation, turn) for conversation, turn in session.exec(of_owner)}


def _latest_topic(session: Session, scope: HistoryScope, conversation: str) -> str:
    """Return the user's last words before the question, which its "this" stands for.

    They are from the same conversation, if it has any.
    """
    said = LINE_COLUMNS.where(scope.widened.condition, col(Message.role) == "user")
    latest = said.order_by((col(Conversation.id) == conversation).desc(), col(Message.created_at).desc())
    asking = _asking_turns(session, scope)
    lines = lines_of(session.execute(latest.limit(10)))
    earlier = [line for line in lines if (line.conversation, line.turn) not in asking]
    nearest = [line.text for line in earlier[:2] if line.conversation == earlier[0].conversation]
    return " ".join(clip(text, _TOPIC_TOKENS) for text in reversed(nearest))
