"""One turn, from a stored question to the text of its reply. Every client's turns run through here."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from assistant import limits
from assistant.events import Delta, ToolActivity
from assistant.tool_calls import ToolCalls
from memory.budget import Budget
from memory.context import Context, Layout
from memory.conversation import ConversationManager
from memory.errors import BadModelReply, ContextOverflow
from memory.history import History
from memory.model import ChatMessage, Completion, Json, Model, ModelRequest, Restart, Usage
from memory.store.leases import Lease
from tools.desk import Consultation, DocumentDesk
from tools.documents import Documents
from tools.tool import OnProgress, Progress, Tool

T = TypeVar("T")
TurnEvent = Delta | ToolActivity

_SHRINK_AFTER_OVERFLOW = 0.6


@dataclass(slots=True)
class Draft:
    """The reply so far. It lives outside the turn, so that a cancelled turn leaves it behind."""

    history: History
    text: str = ""
    usage: Usage = field(default_factory=Usage)
    sources: list[Json] = field(default_factory=list)
    details: Json = field(default_factory=dict)
    prompt: Sequence[ChatMessage] = ()

    def add(self, text: str) -> Delta:
        delta = Delta(self.history.conversation.id, self.history.question.id, len(self.text), text)
        self.text += text
        return delta

    def rewind(self, length: int) -> Delta:
        kept, self.text = self.text[:length], ""
        return self.add(kept)


@dataclass(frozen=True, slots=True)
class Assistant:
    """What a turn is made with."""

    model: Model
    instructions: str
    tools: list[Tool]
    conversations: ConversationManager
    documents: Documents
    desk: DocumentDesk
    tool_calls: ToolCalls

    async def turn(self, draft: Draft, lease: Lease) -> AsyncGenerator[TurnEvent, None]:
        history = draft.history
        consulting = _Reporting(history, lambda report: self._consult(history, report))
        async for activity in consulting:
            yield activity
        found = consulting.result
        draft.usage += found.usage
        draft.details["documents"] = found.details
        if found.answer is not None:
            draft.sources = list(found.sources)
            yield draft.add(found.answer)
            return

        for rounds_left in reversed(range(limits.TOOL_ROUNDS + 1)):
            tools = self._offered(found)
            # These are the last round's calls or, after a crash, the ones that it interrupted.
            for call in [call for call in history.calls if call.status == "pending"]:
                room = self.conversations.budget.documents
                running = _Reporting(
                    history, self.tool_calls.runner(history, call, tools, room, lease), call.name
                )
                async for activity in running:
                    yield activity
                draft.usage += running.result.usage

            async with aclosing(self._generate(draft, found, tools if rounds_left else [])) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Delta):
                        yield piece
                    else:
                        calls = piece.tool_calls[: limits.CALLS_A_ROUND] if rounds_left else ()
            if not calls:
                break
            await self.tool_calls.record(history, calls, lease)
            if draft.text and not draft.text.endswith("\n"):
                yield draft.add("\n\n")

        if not draft.text.strip():
            raise BadModelReply(f"{self.model.info.name} wrote no reply.")
        from_tools = [source for call in history.calls for source in (call.details or {}).get("sources", ())]
        shown = draft.sources + from_tools
        draft.sources = self.desk.cite(draft.text, shown)
        if unsupported := self.desk.unsupported(draft.text, history.question, shown):
            draft.details["unsupported"] = unsupported

    async def preview(self, history: History) -> Context:
        """What the model would be sent. It costs no model call and stores nothing."""
        found = await self._consult(history, lambda progress: None, preview=True)
        layout = self._layout(history, self._offered(found), self.conversations.budget)
        return await self.conversations.context(history, layout, found.passages)

    async def outlives_erasure(self, draft: Draft) -> bool:
        """Whether the draft rests on nothing that its owner has erased. If so, bring it up to date."""
        then = draft.history
        now = await self.conversations.next_question(then.conversation.pk)
        if not now or now.question.pk != then.question.pk or now.owner.erasures == then.owner.erasures:
            return False
        if draft.text and draft.prompt != (await self.preview(now)).messages:
            return False
        draft.history = now
        return True

    async def _consult(self, history: History, report: OnProgress, *, preview: bool = False) -> Consultation:
        layout = self._layout(history, self.tools, self.conversations.budget)
        if not layout.question_fits and not preview:
            await self.documents.from_message(history.owner, history.question)
        room = layout.room_for_sections
        return await self.desk.consult(
            history.owner, history.question, history.recent, room, report, preview=preview
        )

    async def _generate(
        self, draft: Draft, found: Consultation, tools: Sequence[Tool]
    ) -> AsyncGenerator[Delta | Completion, None]:
        """One model call. If the provider counts differently and reports an overflow, shrink once."""
        history, budget, start = draft.history, self.conversations.budget, len(draft.text)
        for may_shrink in (True, False):
            context = await self.conversations.context(
                history, self._layout(history, tools, budget), found.passages
            )
            draft.prompt, draft.sources = context.messages, context.sources
            draft.details["context"] = self._account(history, context, budget)
            options = _options(history)
            request = ModelRequest(
                context.messages,
                "reply",
                options.get("max_tokens"),
                [tool.definition for tool in tools],
                stable_messages=context.stable_messages,
                sampling=options.get("sampling", {}),
            )
            try:
                async with aclosing(self.model.stream(request)) as pieces:
                    async for piece in pieces:
                        if isinstance(piece, str):
                            yield draft.add(piece)
                        elif isinstance(piece, Restart):
                            yield draft.rewind(start)
                        else:
                            draft.usage += piece.usage
                            draft.details["cut_off"] = piece.cut_off
                            yield piece
                return
            except ContextOverflow:
                if not may_shrink:
                    raise
                budget = Budget(int(context.tokens * _SHRINK_AFTER_OVERFLOW))

    def _account(self, history: History, context: Context, budget: Budget) -> Json:
        """How the budget was spent, beside what sending the whole history would have taken."""
        whole = history.conversation.total_tokens + context.spent["instructions"] + context.spent["tools"]
        return {
            "budget": budget.total,
            "tokens": context.tokens,
            "parts": context.spent,
            "whole_history_tokens": whole,
            "whole_history_input_cost": whole * self.model.info.input_price,
        }

    def _offered(self, found: Consultation) -> list[Tool]:
        return [*self.tools, *found.tools] if self.model.info.calls_tools else []

    def _layout(self, history: History, tools: Sequence[Tool], budget: Budget) -> Layout:
        instructions = "\n\n".join(filter(None, (self.instructions, _options(history).get("instructions"))))
        definitions = [tool.definition for tool in tools] if self.model.info.calls_tools else []
        return Layout(history, budget, instructions, definitions)


def _options(history: History) -> Json:
    """`instructions`, `sampling` and `max_tokens` that the operator's own app sent with the message."""
    options: Json = (history.question.details or {}).get("options", {})
    return options


class _Reporting(Generic[T]):
    """Runs work that reports progress to a callback. Iterate for its events, then read `result`."""

    result: T

    def __init__(
        self, history: History, work: Callable[[OnProgress], Awaitable[T]], name: str | None = None
    ) -> None:
        self._about = (history.conversation.id, history.question.id)
        self._work = work
        self._name = name

    async def __aiter__(self) -> AsyncIterator[ToolActivity]:
        reports: asyncio.Queue[Progress | None] = asyncio.Queue()
        task = asyncio.ensure_future(self._work(reports.put_nowait))
        task.add_done_callback(lambda _: reports.put_nowait(None))
        try:
            if name := self._name:
                yield ToolActivity(*self._about, name, "started")
            while progress := await reports.get():
                if not name:
                    yield ToolActivity(*self._about, name := progress.name, "started")
                yield ToolActivity(
                    *self._about, name, "progress", progress.step, progress.done, progress.total
                )
            self.result = task.result()
            if name:
                yield ToolActivity(*self._about, name, "finished")
        finally:
            task.cancel()
