"""One turn, from a stored question to the text of its reply. Every client's turns run through here."""

from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from assistant import limits
from assistant.access.owners import is_visitor
from assistant.chat.client_options import ClientOptions
from assistant.chat.partial_reply import PartialReply
from assistant.chat.progress import ProgressEvents
from assistant.chat.reply_sources import cite, notes_on_sources
from assistant.chat.routing import ToolRouter, has_only_to_report
from assistant.chat.tool_calls import ToolCalls
from assistant.chat.toolset import Toolset
from assistant.chat.unseen_pictures import unseen_in_turn
from assistant.delivery.events import Delta, ToolActivity
from memory.conversation import ConversationManager
from memory.errors import BadModelReply, ContextOverflow, StaleWork
from memory.llm.budget import Budget
from memory.llm.model import Json, Model, ModelRequest
from memory.messages.calls import client_side
from memory.prompt.history import History
from memory.prompt.layout import Context, PromptLayout
from memory.prompt.tool_rounds import ANY_MODEL
from memory.resent.request import OPTIONS
from memory.store.leases import Lease
from tools.chat.document_context import DocumentContext, DocumentRoom
from tools.chat.turn_documents import TurnDocuments
from tools.documents.store import Documents
from tools.tool import OnProgress, Tool

TurnEvent = Delta | ToolActivity

_SHRINK_AFTER_OVERFLOW = 0.6
_REPORT = "\n\nTell the user what the tool result says, in one sentence, in the language of their message."
_NO_EMPTY_CLAIMS = "\n\nYou have forgotten something only if a tool result says so."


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
    mcp_tools: Callable[[History | None], Sequence[Tool]] = lambda _: ()
    """Returns the tools of the operator's MCP servers that a turn may call now or, without one, any may."""
    visitor_tools: Collection[str] = ()
    """The only ones of the operator's tools that an anonymous visitor's turn may call."""

    async def turn(self, reply: PartialReply, lease: Lease) -> AsyncGenerator[TurnEvent, None]:
        """Write the turn's answer into `reply`, and yield its text and tool activity as they come.

        The documents are consulted first, and may give the whole answer. Otherwise the model is called, and
        its tool calls are run, until it stops calling tools or has used up its rounds. If it is not offered
        the memory tools, the server first calls those that the question asks for.

        The turn stops early, with `reply.awaits_client`, at calls of the client's own tools. It is run again
        when their results are stored, and then writes the next part of its reply.

        Raises `StaleWork` after a tool has erased something. The turn must then be run again, and goes on
        from its recorded calls.
        """
        history = reply.history = await self._with_pictures(reply.history)
        toolset = self._toolset(history)
        layout = _layout(history, toolset)
        consulting = ProgressEvents(history, partial(self._consult_documents, history, toolset, layout))
        async for activity in consulting:
            yield activity
        from_documents = consulting.result
        reply.details["documents"] = from_documents.details
        if from_documents.answer is not None:
            reply.sources = list(from_documents.sources)
            reply.offer(from_documents.confirmation)
            yield reply.add(from_documents.answer + unseen_in_turn(history, None))
            return

        if from_documents.tools:
            toolset = replace(toolset, document_tools=from_documents.tools)
            layout = _layout(history, toolset)
        await self._route(history, toolset, from_documents, lease)
        async with aclosing(self._rounds(reply, toolset, layout, from_documents, lease)) as events:
            async for event in events:
                yield event
        if reply.awaits_client:
            return

        # Only a request shows that a model refuses tools. Its reply may claim what no tool has done.
        now = replace(toolset, info=self.model.info)
        if (
            toolset.offers_memory
            and not now.info.calls_tools
            and await self._route(history, now, from_documents, lease)
        ):
            raise StaleWork("The model has refused its tools, so the server calls them.")
        self._require_text(reply)
        cite(reply, from_documents)
        reply.offer(*((call.details or {}).get("stopped_for") for call in history.calls))
        if not toolset.client.is_for_a_program:
            additions = [f"\n\n{each}" for each in notes_on_sources(reply, from_documents)]
            for addition in filter(None, [*additions, unseen_in_turn(history, reply.completion)]):
                yield reply.add(addition)

    def check_options(self, options: Json) -> None:
        """Raise unless the model and the budget can serve a client's instructions, tools and format."""
        self._toolset_for(ClientOptions(**options)).check()

    async def preview(self, history: History) -> Context:
        """Return the prompt that the model would be sent. This makes no model call and stores nothing."""
        history = await self._with_pictures(history)
        toolset = self._toolset(history)
        layout = _layout(history, toolset)
        from_documents = await self._consult_documents(history, toolset, layout, lambda _: None, preview=True)
        if from_documents.tools:
            layout = _layout(history, replace(toolset, document_tools=from_documents.tools))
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
        self,
        history: History,
        toolset: Toolset,
        layout: PromptLayout,
        report: OnProgress,
        *,
        preview: bool = False,
    ) -> DocumentContext:
        """Return what documents add to the turn. A question too long for a prompt first becomes one."""
        if not layout.question_fits and not preview:
            await self.documents.from_message(history.owner, history.question)
        room = DocumentRoom(layout.room_for_files, layout.room_for_sections)
        # No strategy sees a picture, so a question about one gets only passages.
        may_run = not _may_mean_a_picture(history, calls_tools=self.model.info.calls_tools)
        # Nor can one call a client's tool, use its result or write its format.
        may_run &= not (toolset.client.is_for_a_program or any(map(client_side, history.calls)))
        asked = (history.owner, history.question, history.recent, room, report)
        found = await self.turn_documents.consult(*asked, preview=preview, may_run=may_run)
        if found.answer is not None and not found.asked_of and toolset.clients_names:
            # The file that the server lacks may be one that the client's tools can read.
            return await self.turn_documents.consult(*asked, may_run=False)
        return found

    async def _context(self, history: History, layout: PromptLayout, shown: DocumentContext) -> Context:
        layout.add_hint(shown.hint)
        return await self.conversations.context(history, layout, shown.files.passages, shown.passages)

    async def _route(
        self, history: History, toolset: Toolset, from_documents: DocumentContext, lease: Lease
    ) -> bool:
        """Record the calls that the question asks for, if the model is not offered the memory tools.

        A call whose cost the user has just agreed to is made again for any model. Returns whether it
        recorded any.
        """
        if history.calls:
            return False
        calls = await self.router.agreed_calls(history)
        if not (calls or toolset.offers_memory):
            calls = await self.router.calls_for(history, shows_documents=bool(from_documents.consulted))
        names = [tool.name for tool in toolset.memory_tools]
        if calls := [call for call in calls if call.name in names]:
            await self.tool_calls.record_routed(history, calls, lease)
        return bool(calls)

    async def _rounds(
        self,
        reply: PartialReply,
        toolset: Toolset,
        layout: PromptLayout,
        from_documents: DocumentContext,
        lease: Lease,
    ) -> AsyncGenerator[TurnEvent, None]:
        """Call the model and run its calls, until it makes none or the client must run some."""
        history = reply.history
        for rounds_left in reversed(range(limits.TOOL_ROUNDS + 1)):
            async with aclosing(self._run_calls(reply, toolset, lease)) as activities:
                async for activity in activities:
                    yield activity
            if _has_open_calls(history):
                break
            if history.calls:
                toolset = replace(toolset, info=self.model.info, offers_own=bool(rounds_left))
                layout = _layout(history, toolset)
            async with aclosing(self._generate(reply, toolset, layout, from_documents)) as deltas:
                async for delta in deltas:
                    yield delta
            assert reply.completion
            clients, said = toolset.clients_names, reply.text
            calls = [call for call in reply.completion.tool_calls if rounds_left or call.name in clients]
            if not calls:
                break
            await self.tool_calls.record(
                history, replace(reply.completion, tool_calls=calls), lease, clients, said
            )
            if said and not said.endswith("\n") and not any(call.name in clients for call in calls):
                yield reply.add("\n\n")
        reply.awaits_client = _has_open_calls(history)

    async def _run_calls(
        self, reply: PartialReply, toolset: Toolset, lease: Lease
    ) -> AsyncGenerator[ToolActivity, None]:
        """Run the last round's calls or, after a crash or an erasure, the ones that it interrupted.

        A client's calls stay pending.
        """
        history, tools = reply.history, toolset.runnable
        for call in [call for call in history.calls if call.status == "pending" and not client_side(call)]:
            room, spent = self.conversations.budget.documents, reply.bill.priced.cost
            run_call = self.tool_calls.runner(history, call, tools, room, spent, lease)
            async for activity in (running := ProgressEvents(history, run_call, call.name)):
                yield activity
            if running.result.has_erased:
                raise StaleWork("The prompt and the reply so far may hold what has just been erased.")

    async def _generate(
        self, reply: PartialReply, toolset: Toolset, layout: PromptLayout, from_documents: DocumentContext
    ) -> AsyncGenerator[Delta, None]:
        """Make one model call, and yield its deltas.

        If the provider counts tokens differently and reports an overflow, try once more with a smaller
        prompt.
        """
        history = reply.history
        for may_shrink in (True, False):
            context = reply.context and layout.continuing(reply.context)
            # With its memory before it too, a small model echoes the request or claims what did not happen.
            if toolset.info.is_small and has_only_to_report(history) and not toolset.client.is_for_a_program:
                context = _layout(history, toolset, _REPORT).without_memory()
            context = context or await self._context(history, layout, from_documents)
            reply.context, reply.sources = context, context.sources
            # Erasure must know which other conversations a reply could have its words from.
            reply.details["glimpsed"] = [
                [each.conversation, turn] for each in context.glimpses for turn in each.turns
            ]
            reply.details["context"] = self._budget_report(history, context, layout.budget)
            made_by = context.rounds.made_by
            request = ModelRequest(
                context.messages,
                "reply",
                toolset.client.max_tokens,
                toolset.definitions,
                stable_messages=context.stable_messages,
                sampling=toolset.sampling,
                needs_tools=toolset.client.demands_call,
                calls_made_by=self.model.info.name if made_by == ANY_MODEL else made_by,
            )
            try:
                async with aclosing(reply.write(self.model, request, toolset.clients_names)) as deltas:
                    async for delta in deltas:
                        yield delta
                return
            except ContextOverflow:
                if not may_shrink:
                    raise
                toolset = replace(toolset, budget=Budget(int(context.tokens * _SHRINK_AFTER_OVERFLOW)))
                layout = _layout(history, toolset)

    def _require_text(self, reply: PartialReply) -> None:
        if not reply.text.strip():
            cause = (
                " within max_tokens, which its thinking counts against" if reply.details["cut_off"] else ""
            )
            raise BadModelReply(f"{self.model.info.name} wrote no reply{cause}.")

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

    def _toolset(self, history: History) -> Toolset:
        options = (history.question.details or {}).get(OPTIONS, {})
        return self._toolset_for(ClientOptions(**options), history)

    def _toolset_for(self, client: ClientOptions, history: History | None = None) -> Toolset:
        instructions = "\n\n".join(filter(None, (self.instructions, client.instructions)))
        budget, operators = self.conversations.budget, [*self.tools, *self.mcp_tools(history)]
        if history and is_visitor(history.owner.name):
            operators = [tool for tool in operators if tool.name in self.visitor_tools]
        return Toolset(self.model.info, budget, instructions, client, operators, self.memory_tools)


def _layout(history: History, toolset: Toolset, task: str = "") -> PromptLayout:
    info, instructions = toolset.info, toolset.instructions + task
    # Routing can miss a request. A small model is spared the tokens.
    if not (info.calls_tools or info.is_small):
        instructions += _NO_EMPTY_CLAIMS
    return PromptLayout(
        history,
        toolset.budget,
        instructions,
        toolset.definitions,
        is_small=info.is_small,
        format_tokens=toolset.client.format_tokens,
    )


def _has_open_calls(history: History) -> bool:
    return any(call.status == "pending" for call in history.calls)


def _may_mean_a_picture(history: History, *, calls_tools: bool) -> bool:
    """Return whether the question has a picture for the model, or follows one.

    After one, "summarise it" may still mean a document, which only a model with tools could then read.
    """
    pictures = history.pictures or {}
    if history.question.seq in pictures:
        return True
    last = history.recent[-1] if history.recent else None
    return bool(calls_tools and last and last.turn in pictures and "confirmation" not in (last.details or {}))
