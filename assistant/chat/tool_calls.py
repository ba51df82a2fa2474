"""Runs the tools that a model asks for. Each call is stored before it runs."""

import asyncio
import json
import logging
import secrets
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial

from sqlmodel import Session

from assistant import limits
from assistant.delivery.events import Posted, message_json
from assistant.delivery.hub import Hub
from memory.errors import InvalidInput, StaleWork, StorageError, ThreadkeepError
from memory.key_info.secret_marking import mark_secrets
from memory.llm.model import Completion, Json, ToolCall
from memory.llm.tokens import clip, count_tokens
from memory.messages.calls import ROUTED, SAID, argument_details, client_side, with_new_key, written_arguments
from memory.messages.log import NewMessage, add_message
from memory.prompt.history import History
from memory.prompt.tool_rounds import details_to_carry
from memory.resent.waiting import client_call
from memory.store.database import Database
from memory.store.leases import Lease
from memory.store.owners import relock_owner
from memory.store.tables import REMOVED, Conversation, Message
from memory.text import clean
from tools.tool import CurrentTurn, OnProgress, Tool, ToolContext, ToolResult

log = logging.getLogger(__name__)

INTERRUPTED = (
    "The call was interrupted, and may or may not have taken effect. Do not repeat it; tell the user."
)


class ToolCalls:
    """Stores a model's tool calls in the log, runs them, and stores their results."""

    def __init__(self, database: Database, hub: Hub) -> None:
        self._database = database
        self._hub = hub

    async def record(
        self, history: History, completion: Completion, lease: Lease, clients: Collection[str], said: str
    ) -> None:
        """Add a completion's tool calls to the log and to `history`, as pending.

        `clients` names the tools that the client runs, and `said` is the text that will go with their calls.
        """
        calls, own = [], 0
        for_first: Json = {SAID: said, "cut_off": completion.cut_off}
        for call in completion.tool_calls:
            carried = details_to_carry(history, completion, call)
            if call.name in clients:
                calls.append(client_call(call, carried | for_first))
                for_first = {}
            elif (own := own + 1) <= limits.CALLS_A_ROUND:
                calls.append(_as_message(call, carried))
        earlier = sum(bool(client_side(call)) for call in history.calls)
        check_call_count(earlier + len(completion.tool_calls) - own)
        await self._add(history, calls, lease)

    async def record_routed(self, history: History, calls: Sequence[ToolCall], lease: Lease) -> None:
        """Add calls that the server makes for a model, as `record` does. The model sees them as text."""
        routed = [_as_message(call, {ROUTED: True}) for call in calls[: limits.CALLS_A_ROUND]]
        await self._add(history, routed, lease)

    async def _add(self, history: History, calls: Sequence[NewMessage], lease: Lease) -> None:
        def store(session: Session) -> list[Message]:
            relock_owner(session, history.owner)
            lease.verify(session)
            conversation = session.get_one(Conversation, history.conversation.pk)
            return [add_message(session, conversation, call, history.question) for call in calls]

        history.calls.extend(await self._database.write(store))

    def runner(
        self,
        history: History,
        call: Message,
        tools: Sequence[Tool],
        max_tokens: int,
        spent: float,
        lease: Lease,
    ) -> Callable[[OnProgress], Awaitable[ToolResult]]:
        """Return a function that runs a recorded call, given a callback for its progress."""
        tool = next((tool for tool in tools if tool.name == call.name), None)
        return partial(self._run, history, call, tool, max_tokens, spent, lease)

    async def _run(
        self,
        history: History,
        call: Message,
        tool: Tool | None,
        max_tokens: int,
        spent: float,
        lease: Lease,
        report: OnProgress,
    ) -> ToolResult:
        """Run a call, then store and publish its result.

        A call that an earlier attempt started is run again only if its tool is repeatable. A call that
        erases leaves `history` out of date, so the turn must then start afresh.
        """
        details = call.details or {}
        if details.get("started") and not (tool and tool.repeatable):
            result = ToolResult(INTERRUPTED)
        elif tool is None:
            result = ToolResult("There is no such tool.")
        else:
            call.details = details | {"started": True}
            await self._save(history, call, lease, unchanged=True)
            conclude = partial(_conclude, call, lease)
            turn = CurrentTurn(history.question, history.recent, ROUTED in details, conclude)
            context = ToolContext(
                history.owner.name, history.conversation.id, max_tokens, report, spent, turn=turn
            )
            result = await _call_tool(tool, context, written_arguments(call))
        if result.has_erased:
            call.sqlmodel_update(_after_erasing(call, result.text))
        else:
            call.text = clean(clip(result.text, max_tokens))
            call.tokens, call.status = count_tokens(call.text), "complete"
            call.details = details | {"sources": list(result.sources)}
            if result.confirmation:
                call.details |= {"stopped_for": result.confirmation}
            # A call that is repeated after its erasure would bring back what it names.
            blank = _without_values(details["arguments"])
            if any(
                each.name == call.name and (each.details or {}).get("arguments") == blank
                for each in history.calls
            ):
                call.details |= {"arguments": blank}
            # A result that cannot be had again is kept even if the owner erased something meanwhile.
            await self._save(history, call, lease, unchanged=tool is None or tool.repeatable)
        address = (history.owner.name, history.conversation.id)
        self._hub.publish(address, Posted(history.conversation.id, message_json(call)))
        return result

    async def _save(self, history: History, call: Message, lease: Lease, *, unchanged: bool) -> None:
        """Write the call to its row. With `unchanged`, raise `StaleWork` if the owner erased anything."""

        def store(session: Session) -> int:
            relock_owner(session, history.owner, unchanged=unchanged)
            columns = call.model_dump(include={"text", "tokens", "status", "details"})
            row = _update(session, call, lease, columns)
            return (row if row.status == "pending" else with_new_key(session, row)).pk

        call.pk = await self._database.write(store)


def check_call_count(count: int) -> None:
    """Raise if one turn may not hold that many calls of its client's tools."""
    if count > limits.CLIENT_CALLS_A_TURN:
        raise InvalidInput(
            f"One message may lead to {limits.CLIENT_CALLS_A_TURN} tool calls. Send a new message.",
            code="too_many_tool_calls",
        )


def _conclude(call: Message, lease: Lease, session: Session, result: str) -> None:
    """Store the result of a call in the transaction in which it erases, so that it never runs twice."""
    _update(session, call, lease, _after_erasing(call, result))


def _after_erasing(call: Message, result: str) -> Json:
    """Return the columns of a call that has erased what its arguments name. Nothing in it is left to hide."""
    details = call.details or {}
    details = details | {"arguments": _without_values(details["arguments"]), "sources": []}
    return {
        "text": result,
        "tokens": count_tokens(result),
        "status": "complete",
        "details": details,
        "hidden": None,
    }


def _without_values(arguments: str) -> str:
    return json.dumps(dict.fromkeys(json.loads(arguments), REMOVED))


def _update(session: Session, call: Message, lease: Lease, columns: Json) -> Message:
    """Change a call's row, and return it. Needs the owner's lock."""
    lease.verify(session)
    if (row := session.get(Message, call.pk)) is None:
        raise StaleWork("The message that led to this call has been deleted.")
    row.sqlmodel_update(columns | {"secrets": None})
    mark_secrets(session, [row])
    conversation = session.get_one(Conversation, call.conversation_pk)
    conversation.verbatim_tokens += columns["tokens"]
    conversation.total_tokens += columns["tokens"]
    return row


async def _call_tool(tool: Tool, context: ToolContext, arguments: str) -> ToolResult:
    """Call a tool under the time limit.

    A failure is returned as a result, so that the model can correct itself or tell the user.
    """
    try:
        async with asyncio.timeout(limits.TOOL_SECONDS):
            return await tool.call(context, arguments)
    except (StaleWork, StorageError):
        raise
    except ThreadkeepError as error:
        return ToolResult(f"Error: {error.message}")
    except Exception:
        # An operator's exception may hold secrets, so the model never sees it.
        log.exception("The tool %s failed.", tool.name)
        return ToolResult("Error: the tool failed.")


def _as_message(call: ToolCall, carried: Json) -> NewMessage:
    """Return a call as a pending tool message, with the `carried` details added to its own."""
    details, name = carried | argument_details(clean(call.arguments)), clean(call.name)[: limits.ID_CHARS]
    return NewMessage(f"call-{secrets.token_hex(8)}", "tool", "", name, details=details, status="pending")
