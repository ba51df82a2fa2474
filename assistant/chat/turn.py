"""One turn, from a stored question to the text of its reply. Every client's turns run through here."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from assistant import limits
from assistant.chat.routing import ToolRouter, has_only_to_report
from assistant.chat.tool_calls import ToolCalls
from assistant.chat.unseen_pictures import unseen_in_turn
from assistant.delivery.events import Delta, ToolActivity
from memory.conversation import ConversationManager
from memory.errors import BadModelReply, ContextOverflow, StaleWork
from memory.llm.budget import Budget
from memory.llm.model import Completion, Json, Model, ModelRequest, Restart
from memory.llm.tokens import count_tokens
from memory.prompt.history import History
from memory.prompt.layout import Context, PromptLayout
from memory.store.leases import Lease
from tools.answers.estimates import Bill
from tools.answers.fixed_sentences import fixed_sentence
from tools.answers.steps.query_results import missing_queries
from tools.chat.document_context import DocumentContext, DocumentRoom
from tools.chat.turn_documents import TurnDocuments
from tools.documents.store import Documents
from tools.tool import OnProgress, Progress, Tool

T = TypeVar("T")
TurnEvent = Delta | ToolActivity

_SHRINK_AFTER_OVERFLOW = 0.6
_STOPPING_SECONDS = 2
_REPORT = "\n\nTell the user what the tool result says, in one sentence, in the language of their message."
_NO_EMPTY_CLAIMS = "\n\nYou have forgotten something only if a tool result says so."
_MEMORY_TOOLS_SHARE = 0.25
"""The most that their definitions may take of what the instructions and the other tools leave."""


@dataclass(slots=True)
class PartialReply:
    """The reply so far. It lives outside the turn, so that a cancelled turn leaves it behind."""

    history: History
    bill: Bill
    text: str = ""
    sources: list[Json] = field(default_factory=list)
    details: Json = field(default_factory=dict)
    context: Context | None = None
    """The last prompt that was sent."""

    def add(self, text: str) -> Delta:
        """Append text, and return the delta that tells clients of it."""
        delta = Delta(self.history.conversation.id, self.history.question.id, len(self.text), text)
        self.text += text
        return delta

    def rewind(self, length: int) -> Delta:
        """Keep only the first `length` characters, and return a delta that starts the reply afresh."""
        kept, self.text = self.text[:length], ""
        return self.add(kept)

    def offer(self, *confirmations: Json | None) -> None:
        """Have clients show a button that agrees to a cost, if the reply asks about one."""
        for confirmation in filter(None, confirmations):
            self.details["confirmation"] = confirmation


@dataclass(frozen=True, slots=True)
class Assistant:
    """Runs turns with one model, its instructions and tools, and the owners' memory and documents."""

    model: Model
    instructions: str
    tools: list[Tool]
    conversations: ConversationManager
    documents: Documents
    turn_documents: TurnDocuments
    tool_calls: ToolCalls
    memory_tools: Sequence[Tool]
    router: ToolRouter

    async def turn(self, reply: PartialReply, lease: Lease) -> AsyncGenerator[TurnEvent, None]:
        """Write the turn's answer into `reply`, and yield its text and tool activity as they come.

        The documents are consulted first, and may give the whole answer. Otherwise the model is called, and
        its tool calls are run, until it stops calling tools or has used up its rounds. If it is not offered
        the memory tools, the server first calls those that the question asks for.

        Raises `StaleWork` after a tool has erased something. The turn must then be run again, and goes on
        from its recorded calls.
        """
        history = reply.history = await self._with_pictures(reply.history)
        layout = self._layout(history, self._offered_tools(history))
        consulting = _ProgressEvents(history, partial(self._consult_documents, history, layout))
        async for activity in consulting:
            yield activity
        from_documents = consulting.result
        reply.details["documents"] = from_documents.details
        if from_documents.answer is not None:
            reply.sources = list(from_documents.sources)
            reply.offer(from_documents.confirmation)
            yield reply.add(from_documents.answer + unseen_in_turn(history, None))
            return

        offered = self._offers_memory_tools(history, self.conversations.budget)
        await self._route(history, from_documents, lease)
        for rounds_left in reversed(range(limits.TOOL_ROUNDS + 1)):
            async with aclosing(self._run_calls(reply, from_documents.tools, lease)) as activities:
                async for activity in activities:
                    yield activity
            tools = self._offered_tools(history, from_documents.tools) if rounds_left else []
            if history.calls or from_documents.tools:  # They take room that the first layout did not know of.
                layout = self._layout(history, tools)
            async with aclosing(self._generate(reply, layout, from_documents, tools)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Delta):
                        yield piece
                    else:
                        completion = piece
            if not (completion.tool_calls and rounds_left):
                break
            await self.tool_calls.record(history, completion, lease)
            if reply.text and not reply.text.endswith("\n"):
                yield reply.add("\n\n")

        # Only a request shows that a model refuses tools. Its reply may claim what no tool has done.
        if offered and not self.model.info.calls_tools and await self._route(history, from_documents, lease):
            raise StaleWork("The model has refused its tools, so the server calls them.")
        self._require_text(reply)
        self._cite(reply, from_documents)
        reply.offer(*((call.details or {}).get("stopped_for") for call in history.calls))
        additions = [f"\n\n{each}" for each in _additions(reply, from_documents)]
        for addition in filter(None, [*additions, unseen_in_turn(history, completion)]):
            yield reply.add(addition)

    async def preview(self, history: History) -> Context:
        """Return the prompt that the model would be sent. This makes no model call and stores nothing."""
        history = await self._with_pictures(history)
        layout = self._layout(history, self._offered_tools(history))
        from_documents = await self._consult_documents(history, layout, lambda progress: None, preview=True)
        if from_documents.tools:
            layout = self._layout(history, self._offered_tools(history, from_documents.tools))
        return await self._context(history, layout, from_documents)

    async def revalidate(self, reply: PartialReply) -> bool:
        """Return whether the reply may still be stored after its owner has erased something.

        It may if it has no text yet, or if its prompt would be the same now. Its history is then replaced by
        the current one.
        """
        then = reply.history
        now = await self.conversations.next_question(then.conversation.pk)
        if not now or now.question.pk != then.question.pk or now.owner.erasures == then.owner.erasures:
            return False
        if reply.text and not (
            reply.context and reply.context.messages == (await self.preview(now)).messages
        ):
            return False
        reply.history = now
        return True

    async def _with_pictures(self, history: History) -> History:
        return await self.conversations.with_pictures(history) if self.model.info.sees_pictures else history

    async def _consult_documents(
        self, history: History, layout: PromptLayout, report: OnProgress, *, preview: bool = False
    ) -> DocumentContext:
        """Return what documents add to the turn. A question too long for a prompt first becomes one."""
        if not layout.question_fits and not preview:
            await self.documents.from_message(history.owner, history.question)
        room = DocumentRoom(layout.room_for_files, layout.room_for_sections)
        # No strategy sees a picture, so a question about one gets only passages.
        may_run = not _may_mean_a_picture(history, calls_tools=self.model.info.calls_tools)
        return await self.turn_documents.consult(
            history.owner, history.question, history.recent, room, report, preview=preview, may_run=may_run
        )

    async def _context(self, history: History, layout: PromptLayout, shown: DocumentContext) -> Context:
        layout.add_hint(shown.hint)
        return await self.conversations.context(history, layout, shown.files.passages, shown.passages)

    async def _route(self, history: History, from_documents: DocumentContext, lease: Lease) -> bool:
        """Record the calls that the question asks for, if the model is not offered the memory tools.

        A call whose cost the user has just agreed to is made again for any model. Returns whether it
        recorded any.
        """
        if history.calls:
            return False
        calls = await self.router.agreed_calls(history)
        if not (calls or self._offers_memory_tools(history, self.conversations.budget)):
            calls = await self.router.calls_for(history, shows_documents=bool(from_documents.consulted))
        names = [tool.name for tool in self._own_memory_tools]
        if calls := [call for call in calls if call.name in names]:
            await self.tool_calls.record_routed(history, calls, lease)
        return bool(calls)

    async def _run_calls(
        self, reply: PartialReply, document_tools: Sequence[Tool], lease: Lease
    ) -> AsyncGenerator[ToolActivity, None]:
        """Run the last round's calls or, after a crash or an erasure, the ones that it interrupted."""
        history, tools = reply.history, [*self.tools, *self._own_memory_tools, *document_tools]
        for call in [call for call in history.calls if call.status == "pending"]:
            room, spent = self.conversations.budget.documents, reply.bill.priced.cost
            run_call = self.tool_calls.runner(history, call, tools, room, spent, lease)
            async for activity in (running := _ProgressEvents(history, run_call, call.name)):
                yield activity
            if running.result.has_erased:
                raise StaleWork("The prompt and the reply so far may hold what has just been erased.")

    async def _generate(
        self,
        reply: PartialReply,
        layout: PromptLayout,
        from_documents: DocumentContext,
        tools: Sequence[Tool],
    ) -> AsyncGenerator[Delta | Completion, None]:
        """Make one model call, and yield its deltas and then its completion.

        If the provider counts tokens differently and reports an overflow, try once more with a smaller
        prompt.
        """
        history, start = reply.history, len(reply.text)
        for may_shrink in (True, False):
            context = reply.context and layout.continuing(reply.context)
            # With its memory before it too, a small model echoes the request or claims what did not happen.
            if self.model.info.is_small and has_only_to_report(history):
                context = self._layout(history, tools, layout.budget, _REPORT).without_memory()
            context = context or await self._context(history, layout, from_documents)
            reply.context, reply.sources = context, context.sources
            # Erasure must know which other conversations a reply could have its words from.
            reply.details["glimpsed"] = [
                [each.conversation, turn] for each in context.glimpses for turn in each.turns
            ]
            reply.details["context"] = self._budget_report(history, context, layout.budget)
            options = _options(history)
            request = ModelRequest(
                context.messages,
                "reply",
                options.get("max_tokens"),
                [tool.definition for tool in tools],
                stable_messages=context.stable_messages,
                sampling=options.get("sampling", {}),
                calls_made_by=context.rounds.made_by,
            )
            try:
                async with aclosing(self.model.stream(request)) as pieces:
                    async for piece in pieces:
                        if isinstance(piece, str):
                            yield reply.add(piece)
                        elif isinstance(piece, Restart):
                            yield reply.rewind(start)
                        else:
                            reply.details["cut_off"] = piece.cut_off
                            yield piece
                return
            except ContextOverflow:
                if not may_shrink:
                    raise
                budget = Budget(int(context.tokens * _SHRINK_AFTER_OVERFLOW))
                if not self._offers_memory_tools(history, budget):
                    tools = [tool for tool in tools if tool not in self.memory_tools]
                layout = self._layout(history, tools, budget)

    def _require_text(self, reply: PartialReply) -> None:
        if not reply.text.strip():
            cause = (
                " within max_tokens, which its thinking counts against" if reply.details["cut_off"] else ""
            )
            raise BadModelReply(f"{self.model.info.name} wrote no reply{cause}.")

    def _cite(self, reply: PartialReply, from_documents: DocumentContext) -> None:
        """Keep only the sources that the reply rests on, and record what it says that they do not support."""
        history = reply.history
        from_tools = [source for call in history.calls for source in call.sources]
        shown = reply.sources + from_tools
        reply.sources = from_documents.cite(reply.text, shown)
        computed = [{"text": call.text} for call in history.calls if call.name == "query_table"]
        if any(each["kind"] == "document" for each in reply.sources) and (
            unsupported := from_documents.unsupported(reply.text, history.question, shown + computed)
        ):
            reply.details["unsupported"] = unsupported

    def _budget_report(self, history: History, context: Context, budget: Budget) -> Json:
        """Return how the token budget was spent, and what sending the whole history would have taken."""
        whole = history.conversation.total_tokens + context.spent["instructions"] + context.spent["tools"]
        return {
            "budget": budget.total,
            "tokens": context.tokens,
            "parts": context.spent,
            "whole_history_tokens": whole,
            "whole_history_input_cost": whole * self.model.info.input_price,
        }

    def _offered_tools(self, history: History, document_tools: Sequence[Tool] = ()) -> list[Tool]:
        """Return the tools whose definitions the model gets. Those that come and go stand last."""
        if not self.model.info.calls_tools:
            return []
        offers_memory = self._offers_memory_tools(history, self.conversations.budget)
        return [*self.tools, *(self._own_memory_tools if offers_memory else ()), *document_tools]

    def _offers_memory_tools(self, history: History, budget: Budget) -> bool:
        """Return whether the model can use the memory tools well, and the budget has room for them.

        It does not depend on the question, so that a conversation's prompts keep one prefix.
        """
        if self.model.info.is_small or not self.model.info.calls_tools:
            return False
        room = budget.total - count_tokens(self._instructions(history)) - _definition_tokens(self.tools)
        return _definition_tokens(self._own_memory_tools) <= room * _MEMORY_TOOLS_SHARE

    @property
    def _own_memory_tools(self) -> list[Tool]:
        """The memory tools, except any that the operator has replaced with a tool of the same name."""
        taken = {tool.name for tool in self.tools}
        return [tool for tool in self.memory_tools if tool.name not in taken]

    def _instructions(self, history: History) -> str:
        return "\n\n".join(filter(None, (self.instructions, _options(history).get("instructions"))))

    def _layout(
        self, history: History, tools: Sequence[Tool], budget: Budget | None = None, task: str = ""
    ) -> PromptLayout:
        instructions, definitions = self._instructions(history) + task, [tool.definition for tool in tools]
        # Routing can miss a request. A small model is spared the tokens.
        if not (self.model.info.calls_tools or self.model.info.is_small):
            instructions += _NO_EMPTY_CLAIMS
        budget = budget or self.conversations.budget
        return PromptLayout(history, budget, instructions, definitions, is_small=self.model.info.is_small)


def _additions(reply: PartialReply, from_documents: DocumentContext) -> list[str]:
    """Return what code adds below a model's reply: the queries that it rests on, and what it did not see."""
    additions = [*missing_queries(reply.text, reply.sources), *from_documents.gaps_behind(reply.sources)]
    if _rests_on_a_sample(reply, from_documents):
        additions.append(fixed_sentence("sample", reply.history.question.visible_text))
    return additions


def _may_mean_a_picture(history: History, *, calls_tools: bool) -> bool:
    """Return whether the question has a picture for the model, or follows one.

    After one, "summarise it" may still mean a document, which only a model with tools could then read.
    """
    pictures = history.pictures or {}
    if history.question.seq in pictures:
        return True
    last = history.recent[-1] if history.recent else None
    return bool(calls_tools and last and last.turn in pictures and "confirmation" not in (last.details or {}))


def _rests_on_a_sample(reply: PartialReply, from_documents: DocumentContext) -> bool:
    """Return whether the reply draws on some of many equal matches, and no tool has read further."""
    is_cited = any(each.get("matched") for each in reply.sources)
    return from_documents.is_sample and is_cited and not reply.history.calls


def _definition_tokens(tools: Sequence[Tool]) -> int:
    return sum(tool.tokens for tool in tools)


def _options(history: History) -> Json:
    """Return the `instructions`, `sampling` and `max_tokens` that the operator's app sent, if any."""
    options: Json = (history.question.details or {}).get("options", {})
    return options


class _ProgressEvents(Generic[T]):
    """Runs work that reports progress to a callback. Iterate for its events, then read `result`."""

    result: T

    def __init__(
        self, history: History, work: Callable[[OnProgress], Awaitable[T]], name: str | None = None
    ) -> None:
        self._ids = (history.conversation.id, history.question.id)
        self._work = work
        self._name = name

    async def __aiter__(self) -> AsyncIterator[ToolActivity]:
        reports: asyncio.Queue[Progress | None] = asyncio.Queue()
        task = asyncio.ensure_future(self._work(reports.put_nowait))
        task.add_done_callback(lambda _: reports.put_nowait(None))
        try:
            if name := self._name:
                yield ToolActivity(*self._ids, name, "started")
            while progress := await reports.get():
                if not name:
                    yield ToolActivity(*self._ids, name := progress.name, "started")
                yield ToolActivity(*self._ids, name, "progress", progress.step, progress.done, progress.total)
            self.result = task.result()
            if name:
                yield ToolActivity(*self._ids, name, "finished")
        finally:
            if task.cancel():  # Its calls go on the bill as they end.
                await asyncio.wait([task], timeout=_STOPPING_SECONDS)
