"""Showing a model the tool calls that it has made for the current question.

The first call of each round holds what the provider wants back: the model's reasoning, its signatures
and the text that it wrote before the calls. That can quote anything, so it goes when the turn ends.
"""

from dataclasses import dataclass

from memory.llm.model import MESSAGE_OVERHEAD, ChatMessage, Completion, Json, ToolCall, message_tokens
from memory.llm.tokens import clip_middle
from memory.prompt.chat_messages import asking_message, result_message, tool_result_text
from memory.prompt.history import History
from memory.store.tables import Message

_ROUND, _SIGNATURES, _CALL_ID = "round", "signatures", "call_id"
ROUTED = "routed"
"""Marks the details of a call that the server made for the model."""
_SHORTEST_RESULT_SHARE = 4


@dataclass(frozen=True, slots=True)
class ToolRounds:
    """The messages that show the current question's tool calls and their results."""

    messages: list[ChatMessage]
    made_by: str | None = None
    """The model that made the calls, if they are in the providers' own form and not text."""
    precede_question: bool = False
    """For the server's calls. A small model that finds their results last only copies them, in English."""

    @property
    def tokens(self) -> int:
        return sum(map(message_tokens, self.messages))


def details_to_carry(history: History, reply: Completion, call: ToolCall) -> Json:
    """Return what to store with one of a reply's calls, so that `show_rounds` can rebuild the reply."""
    details: Json = {_CALL_ID: call.id, _SIGNATURES: call.signatures}
    if call is reply.tool_calls[0]:
        details[_ROUND] = {
            "model": reply.model,
            "text": reply.text,
            "reasoning": reply.reasoning,
            "erasures": history.owner.erasures,
        }
    return details


def drop_carried_details(call: Message) -> None:
    """Remove what only the turn in progress needs. Even an id can hold encrypted reasoning."""
    carried = (_ROUND, _SIGNATURES, _CALL_ID)
    call.details = {name: value for name, value in (call.details or {}).items() if name not in carried}


def show_rounds(
    history: History, max_tokens: int, *, offers_tools: bool, is_small: bool = False
) -> ToolRounds:
    """Return the question's tool calls with their results, within `max_tokens`.

    They are in the providers' own form if all of them can be, and otherwise text. Providers refuse their form
    in a request that defines no tools, and without the reasoning that led to it.
    """
    if not history.calls:
        return ToolRounds([])
    if offers_tools and (native := _in_native_form(history, max_tokens)):
        return native
    share = max_tokens // len(history.calls)
    messages = [message for call in history.calls for message in call_as_text(call, share)]
    are_routed = all(ROUTED in (call.details or {}) for call in history.calls)
    return ToolRounds(messages, precede_question=is_small and are_routed)


def call_as_text(call: Message, max_tokens: int) -> list[ChatMessage]:
    """Return a finished call as one user message, or as none if there is no room."""
    text = tool_result_text(call.name or "tool", _arguments(call), call.visible_text)
    room = max_tokens - MESSAGE_OVERHEAD
    return [{"role": "user", "content": clip_middle(text, room)}] if room > 0 else []


def _in_native_form(history: History, max_tokens: int) -> ToolRounds | None:
    """Return the rounds as `tool_calls` and `tool` messages, or None if they must be shown as text."""
    rounds: list[tuple[Json, list[Message]]] = []
    for row in history.calls:
        details = row.details or {}
        if _ROUND in details:
            rounds.append((details[_ROUND], []))
        if not rounds or _CALL_ID not in details or row.hidden:
            return None
        rounds[-1][1].append(row)
    models = {reply["model"] for reply, _ in rounds}
    # Reasoning from before an erasure may retell what was erased.
    is_stale = any(
        reply["erasures"] != history.owner.erasures and (reply["reasoning"] or reply["text"])
        for reply, _ in rounds
    )
    asked = [asking_message(reply["text"], [*map(_call, rows)], reply["reasoning"]) for reply, rows in rounds]
    room = (max_tokens - sum(map(message_tokens, asked))) // len(history.calls) - MESSAGE_OVERHEAD
    if is_stale or len(models) > 1 or room <= max_tokens // len(history.calls) // _SHORTEST_RESULT_SHARE:
        return None
    messages = []
    for asking, (_, rows) in zip(asked, rounds, strict=True):
        messages += [
            asking,
            *(result_message(_call(row), clip_middle(row.visible_text, room)) for row in rows),
        ]
    return ToolRounds(messages, models.pop())


def _call(row: Message) -> ToolCall:
    details = row.details or {}
    return ToolCall(details[_CALL_ID], row.name or "", details["arguments"], details[_SIGNATURES])


def _arguments(call: Message) -> str:
    """Return a call's arguments, or nothing if any of the call is hidden."""
    return "" if call.hidden else str((call.details or {}).get("arguments", ""))
