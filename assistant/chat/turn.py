"""One turn, from a stored question to the text of its reply. Every client's turns run through here."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from assistant import limits
from assistant.chat.tool_calls import ToolCalls
from assistant.delivery.events import Delta, ToolActivity
from memory.conversation import ConversationManager
from memory.errors import BadModelReply, ContextOverflow
from memory.llm.budget import Budget
from memory.llm.model import Completion, Json, Model, ModelRequest, Restart
from memory.prompt.history import History
from memory.prompt.layout import Context, PromptLayout
from memory.store.leases import Lease
from tools.answers.estimates import Bill
from tools.chat.turn_documents import DocumentContext, TurnDocuments
from tools.documents.store import Documents
from tools.tool import OnProgress, Progress, Tool

T = TypeVar("T")
TurnEvent = Delta | ToolActivity

_SHRINK_AFTER_OVERFLOW = 0.6
_STOPPING_SECONDS = 2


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
    turn_documents: TurnDocuments
    tool_calls: ToolCalls

    async def turn(self, draft: PartialReply, lease: Lease) -> AsyncGenerator[TurnEvent, None]:
        history = draft.history
        layout = self._layout(history, self._offered())
        consulting = _Reporting(history, partial(self._consult, history, layout))
        async for activity in consulting:
            yield activity
        found = consulting.result
        draft.details["documents"] = found.details
        if found.answer is not None:
            draft.sources = list(found.sources)
            yield draft.add(found.answer)
            return

        for rounds_left in reversed(range(limits.TOOL_ROUNDS + 1)):
            tools = self._offered(found.tools)
            # These are the last round's calls or, after a crash, the ones that it interrupted.
            for call in [call for call in history.calls if call.status == "pending"]:
                room, spent = self.conversations.budget.documents, draft.bill.priced.cost
                run = self.tool_calls.runner(history, call, tools, room, spent, lease)
                async for activity in _Reporting(history, run, call.name):
                    yield activity

            tools = tools if rounds_left else []
            if history.calls or found.tools:  # They take room that the first layout did not know of.
                layout = self._layout(history, tools)
            async with aclosing(self._generate(draft, layout, found, tools)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Delta):
                        yield piece
                    else:
                        reply = piece
            if not (reply.tool_calls and rounds_left):
                break
            await self.tool_calls.record(history, reply, lease)
            if draft.text and not draft.text.endswith("\n"):
                yield draft.add("\n\n")

        if not draft.text.strip():
            cause = " within max_tokens, which its thinking counts against" if reply.cut_off else ""
            raise BadModelReply(f"{self.model.info.name} wrote no reply{cause}.")
        self._cite(draft)

    async def preview(self, history: History) -> Context:
        """What the model would be sent. It costs no model call and stores nothing."""
        layout = self._layout(history, self._offered())
        found = await self._consult(history, layout, lambda progress: None, preview=True)
        if found.tools:
            layout = self._layout(history, self._offered(found.tools))
        return await self.conversations.context(history, layout, found.passages)

    async def outlives_erasure(self, draft: PartialReply) -> bool:
        """Whether the draft rests on nothing that its owner has erased. If so, bring it up to date."""
        then = draft.history
        now = await self.conversations.next_question(then.conversation.pk)
        if not now or now.question.pk != then.question.pk or now.owner.erasures == then.owner.erasures:
            return False
        if draft.text and not (
            draft.context and draft.context.messages == (await self.preview(now)).messages
        ):
            return False
        draft.history = now
        return True

    async def _consult(
        self, history: History, layout: PromptLayout, report: OnProgress, *, preview: bool = False
    ) -> DocumentContext:
        if not layout.question_fits and not preview:
            await self.documents.from_message(history.owner, history.question)
        room = layout.room_for_sections
        return await self.turn_documents.consult(
            history.owner, history.question, history.recent, room, report, preview=preview
        )

    async def _generate(
        self, draft: PartialReply, layout: PromptLayout, found: DocumentContext, tools: Sequence[Tool]
    ) -> AsyncGenerator[Delta | Completion, None]:
        """One model call. If the provider counts differently and reports an overflow, shrink once."""
        history, start = draft.history, len(draft.text)
        for may_shrink in (True, False):
            context = draft.context and layout.continuing(draft.context)
            context = context or await self.conversations.context(history, layout, found.passages)
            draft.context, draft.sources = context, context.sources
            draft.details["context"] = self._account(history, context, layout.budget)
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
                            yield draft.add(piece)
                        elif isinstance(piece, Restart):
                            yield draft.rewind(start)
                        else:
                            draft.details["cut_off"] = piece.cut_off
                            yield piece
                return
            except ContextOverflow:
                if not may_shrink:
                    raise
                layout = self._layout(history, tools, Budget(int(context.tokens * _SHRINK_AFTER_OVERFLOW)))

    def _cite(self, draft: PartialReply) -> None:
        """Keep the sources that the reply rests on, and note what it says beyond them."""
        history = draft.history
        from_tools = [source for call in history.calls for source in (call.details or {}).get("sources", ())]
        shown = draft.sources + from_tools
        draft.sources = self.turn_documents.cite(draft.text, shown)
        if unsupported := self.turn_documents.unsupported(draft.text, history.question, shown):
            draft.details["unsupported"] = unsupported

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

    def _offered(self, document_tools: Sequence[Tool] = ()) -> list[Tool]:
        return [*self.tools, *document_tools] if self.model.info.calls_tools else []

    def _layout(self, history: History, tools: Sequence[Tool], budget: Budget | None = None) -> PromptLayout:
        instructions = "\n\n".join(filter(None, (self.instructions, _options(history).get("instructions"))))
        definitions = [tool.definition for tool in tools]
        budget = budget or self.conversations.budget
        return PromptLayout(history, budget, instructions, definitions, notes_apart=self.model.info.is_small)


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
            if task.cancel():  # Its calls go on the bill as they end.
                await asyncio.wait([task], timeout=_STOPPING_SECONDS)
