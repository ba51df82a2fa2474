"""Showing a model the tool calls that it has made for the current question.

The first call of each round holds what the provider wants back: the model's reasoning, its signatures
and the text that it wrote before the calls. That can quote anything, so it goes when the turn ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from memory.llm.model import MESSAGE_OVERHEAD, ChatMessage, Completion, Json, ToolCall, message_tokens
from memory.llm.tokens import clip_middle
from memory.messages.calls import CALL_ID, ROUND, ROUTED, SIGNATURES, client_side, pause_of, said_with
from memory.prompt.chat_messages import asking_message, result_message, tool_result_text
from memory.prompt.history import History
from memory.store.tables import Message

ANY_MODEL = ""
"""Stands for the maker of calls that came without a model's reasoning."""

_SHORTEST_RESULT_SHARE = 4
_SHORTEST_TEXT_TOKENS = 100
"""In less than this, a call's name and arguments leave little of its result."""
_NOTE_TOKENS = 20


@dataclass(frozen=True, slots=True)
class ToolRounds:
    """The messages that show the current question's tool calls and their results."""

    messages: list[ChatMessage]
    made_by: str | None = None
    """The model that made the calls, if any are in the providers' own form and not text."""
    precede_question: bool = False
    """For the server's calls. A small model that finds their results last only copies them, in English."""

    @property
    def tokens(self) -> int:
        return sum(map(message_tokens, self.messages))


@dataclass(frozen=True, slots=True)
class _NativeRound:
    """The calls of one model call, and the assistant's message that makes them."""

    calls: Sequence[Message]
    asking: ChatMessage
    model: str

    @property
    def framing_tokens(self) -> int:
        return message_tokens(self.asking) + len(self.calls) * MESSAGE_OVERHEAD


def details_to_carry(history: History, reply: Completion, call: ToolCall) -> Json:
    """Return what to store with one of a reply's calls, so that `show_rounds` can rebuild the reply."""
    details: Json = {CALL_ID: call.id, SIGNATURES: call.signatures}
    if call is reply.tool_calls[0]:
        details[ROUND] = {
            "model": reply.model,
            "text": reply.text,
            "reasoning": reply.reasoning,
            "erasures": history.owner.erasures,
        }
    return details


def show_rounds(history: History, room: int, *, offers_tools: bool, is_small: bool = False) -> ToolRounds:
    """Return the question's tool calls with their results, in a share of the prompt's `room`.

    The newest rounds are in the providers' own form as far as they can be, and the others are text. Providers
    refuse their form in a request that defines no tools, and without the reasoning that led to it.
    """
    if not (calls := history.calls):
        return ToolRounds([])
    max_tokens = _share(history, room)
    native = _native_rounds(history, max_tokens) if offers_tools else []
    older = calls[: len(calls) - sum(len(each.calls) for each in native)]
    spare = max_tokens - sum(each.framing_tokens for each in native)
    messages = _as_text(older, spare // 3 if native else spare)
    if not native:
        are_routed = all(ROUTED in (call.details or {}) for call in calls)
        return ToolRounds(messages, precede_question=is_small and are_routed)
    limits = _result_limits(native, spare - sum(map(message_tokens, messages)))
    for each in native:
        results = (result_message(_call(row), _result(row, limits[row.seq])) for row in each.calls)
        messages += [each.asking, *results]
    return ToolRounds(messages, max(each.model for each in native))


def call_as_text(call: Message, max_tokens: int) -> list[ChatMessage]:
    """Return a finished call as one user message, or as none if there is no room."""
    text = tool_result_text(_name(call), _arguments(call), call.visible_text)
    room = max_tokens - MESSAGE_OVERHEAD
    return [{"role": "user", "content": clip_middle(text, room)}] if room > 0 else []


def call_limits(rows: Sequence[Message], max_tokens: int) -> dict[int, int]:
    """Return the tokens that each call among `rows` may take as text, by `seq`.

    The calls of one turn share `max_tokens`, so that a long loop does not push its own turn out of a prompt.
    """
    limits: dict[int, int] = {}
    for _, calls in groupby((row for row in rows if row.role == "tool"), key=lambda row: row.turn):
        limits |= _text_limits(list(calls), max_tokens)
    return limits


def _share(history: History, room: int) -> int:
    """Return how much of a prompt's `room` the question's calls may take.

    The server's tools keep their results short. A client's do not, and are what its turn is about, so they
    get more, as long as the question still fits whole.
    """
    if not any(map(client_side, history.calls)):
        return room // 2
    return max(min(room * 2 // 3, room - history.question.tokens * 4 // 3), room // 3)


def _text_limits(calls: Sequence[Message], max_tokens: int) -> dict[int, int]:
    """Share `max_tokens` among calls that are shown as text. The oldest get none if there are too many."""
    # A token is at least a byte, so this is never too little, and nothing need be counted.
    sizes = [call.tokens + len(f"{call.name}{_arguments(call)}".encode()) + 20 for call in calls]
    first = (
        0 if sum(sizes) <= max_tokens else max(len(calls) - max(max_tokens // _SHORTEST_TEXT_TOKENS, 1), 0)
    )
    limit = _level(sizes[first:], max_tokens)
    return {call.seq: limit if at >= first else 0 for at, call in enumerate(calls)}


def _as_text(calls: Sequence[Message], max_tokens: int) -> list[ChatMessage]:
    """Return calls as text within `max_tokens`, after a note if the oldest are left out."""
    limits, notes = _text_limits(calls, max_tokens), []
    if not all(limits.values()) and max_tokens >= 2 * _NOTE_TOKENS:
        limits = _text_limits(calls, max_tokens - _NOTE_TOKENS)
        left_out = sum(not limit for limit in limits.values())
        notes = [{"role": "user", "content": f"({left_out} earlier tool calls of yours are not shown.)"}]
    return [*notes, *(message for call in calls for message in call_as_text(call, limits[call.seq]))]


def _level(sizes: Sequence[int], total: int) -> int:
    """Return the highest limit at which these sizes, each cut to it, stay within `total`."""
    for shorter, size in enumerate(sorted(sizes)):
        if size > (share := total // (len(sizes) - shorter)) or shorter == len(sizes) - 1:
            return max(share, 0)
        total -= size
    return 0


def _result_limits(rounds: Sequence[_NativeRound], total: int) -> dict[int, int]:
    """Share `total` among the results, by `seq`. The newest round's, which are unread, get half or more."""
    earlier, newest = [call for each in rounds[:-1] for call in each.calls], rounds[-1].calls
    for_newest = max(total // 2, total - sum(call.tokens for call in earlier))
    newest_limit = _level([call.tokens for call in newest], for_newest)
    rest = total - sum(min(call.tokens, newest_limit) for call in newest)
    earlier_limit = _level([call.tokens for call in earlier], rest)
    limits = {call.seq: min(call.tokens, earlier_limit) for call in earlier}
    return limits | {call.seq: min(call.tokens, newest_limit) for call in newest}


def _native_rounds(history: History, max_tokens: int) -> list[_NativeRound]:
    """Return the newest rounds that can be shown as `tool_calls` and `tool` messages, oldest first."""
    kept: list[_NativeRound] = []
    framing = 0
    for calls in reversed(_rounds(history.calls)):
        if not (native := _in_native_form(calls, history.owner.erasures)):
            break
        framing += native.framing_tokens
        most = max_tokens // 2 if kept else max_tokens - max_tokens // _SHORTEST_RESULT_SHARE
        if framing >= most or len({each.model for each in (*kept, native)} - {ANY_MODEL}) > 1:
            break
        kept.append(native)
    return kept[::-1]


def _rounds(calls: Sequence[Message]) -> list[list[Message]]:
    """Group calls by the model call that made them, as far as that is still known."""
    rounds: list[list[Message]] = []
    for call in calls:
        details = call.details or {}
        if CALL_ID in details:
            continues = ROUND not in details
        else:
            continues = bool(rounds) and 0 < pause_of(call) == pause_of(rounds[-1][-1])
        if rounds and continues:
            rounds[-1].append(call)
        else:
            rounds.append([call])
    return rounds


def _in_native_form(calls: Sequence[Message], erasures: int) -> _NativeRound | None:
    """Return a round in the providers' form, or None if it must be shown as text."""
    if any(call.hidden for call in calls):
        return None
    if reply := (calls[0].details or {}).get(ROUND):
        # Reasoning from before an erasure may retell what was erased.
        if reply["erasures"] != erasures and (reply["reasoning"] or reply["text"]):
            return None
    elif all(map(pause_of, calls)):
        reply = {"model": ANY_MODEL, "text": said_with(calls), "reasoning": {}}
    else:
        return None
    asking = asking_message(reply["text"], [*map(_call, calls)], reply["reasoning"])
    return _NativeRound(calls, asking, reply["model"])


def _call(row: Message) -> ToolCall:
    details = row.details or {}
    id = details[CALL_ID] if CALL_ID in details else client_side(row)["id"]
    return ToolCall(id, _name(row), details["arguments"], details.get(SIGNATURES, {}))


def _result(call: Message, max_tokens: int) -> str:
    return clip_middle(call.visible_text, max_tokens)


def _name(call: Message) -> str:
    return str(client_side(call).get("name") or call.name or "tool")


def _arguments(call: Message) -> str:
    """Return a call's arguments, or nothing if any of the call is hidden."""
    return "" if call.hidden else str((call.details or {}).get("arguments", ""))
