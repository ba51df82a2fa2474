"""A client's own tools in a request with memory: their definitions, calls and results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from assistant import limits
from assistant.chat.tool_calls import check_call_count
from assistant.server.completions.request import RequestMessage, unsupported_parameter
from assistant.server.dependencies import CleanText
from memory.errors import InvalidInput, TooLarge
from memory.llm.model import Json, ToolCall
from memory.messages.calls import reply_opening
from memory.messages.log import MAX_MESSAGE_CHARS, NewMessage
from memory.resent.request import SentRound
from memory.text import clean

M = TypeVar("M", bound=BaseModel)

_STORABLE_INTEGERS = range(-(2**63), 2**64)
_Name = Annotated[CleanText, Field(min_length=1, max_length=limits.ID_CHARS)]


class _Function(BaseModel):
    name: _Name
    description: str | None = None
    parameters: Json | None = None


class _Definition(BaseModel):
    type: Literal["function"]
    function: _Function


class _CalledFunction(BaseModel):
    name: _Name
    arguments: CleanText | None = None


class _Call(BaseModel):
    id: CleanText
    function: _CalledFunction


@dataclass(slots=True)
class Dialogue:
    """A request's messages in the form that the log has: each turn's text as one, and its calls apart."""

    spoken: list[RequestMessage] = field(default_factory=list)
    """The messages before the question."""
    question: RequestMessage | None = None
    earlier_rounds: dict[int, list[SentRound]] = field(default_factory=dict)
    last_round: SentRound | None = None
    rounds: list[SentRound] = field(default_factory=list)
    """These three are as in `Resent`."""


def read_dialogue(messages: Sequence[RequestMessage]) -> Dialogue:
    """Sort a request's messages, which must end with the user's or with tool results."""
    sent = [each for each in messages if not each.is_instruction]
    if not (sent and (sent[-1].role == "tool" or _is_question(sent[-1]))):
        raise InvalidInput(
            "messages: with memory, the last must be a tool's result, or the user's with text or a picture.",
            param="messages",
        )
    dialogue, turn = Dialogue(), list[RequestMessage]()
    for message in sent:
        if message.role != "user":
            turn.append(message)
        elif _is_question(message):
            _end_turn(dialogue, turn)
            dialogue.question, turn = message, []
    dialogue.rounds = _rounds(turn)
    for message in takewhile(lambda each: each.role == "tool", reversed(turn)):
        if len(message.text) > MAX_MESSAGE_CHARS:
            raise TooLarge(
                f"messages: a tool's result may hold {MAX_MESSAGE_CHARS:,} characters. Send a shorter one.",
                param="messages",
            )
    check_call_count(sum(len(each.ids) for each in dialogue.rounds))
    return dialogue


def _is_question(message: RequestMessage) -> bool:
    return message.role == "user" and bool(message.text.strip() or message.picture_urls)


def _end_turn(dialogue: Dialogue, answers: Sequence[RequestMessage]) -> None:
    """Move the dialogue's question, and the messages that answer it, to its history."""
    rounds = _rounds(answers)
    if dialogue.question:
        if rounds:
            dialogue.earlier_rounds[len(dialogue.spoken)] = rounds
        dialogue.spoken.append(dialogue.question)
    written = [each for each in answers if each.role == "assistant" and each.text.strip()]
    if rounds and written:
        text = reply_opening(each.text for each in written).strip()
        written = [RequestMessage(role="assistant", content=text, name=written[-1].name)]
    dialogue.spoken += written
    is_unanswered = rounds and (answers[-1].role == "tool" or answers[-1].tool_calls)
    dialogue.last_round = rounds[-1] if is_unanswered else None


def _rounds(answers: Sequence[RequestMessage]) -> list[SentRound]:
    """Return the rounds of calls among the assistant's and the tools' messages of one turn."""
    rounds: list[SentRound] = []
    calls: list[ToolCall] = []
    results: dict[str, NewMessage] = {}
    for message in answers:
        if message.role == "tool":
            if not message.tool_call_id:
                raise InvalidInput("messages: a tool's result needs a `tool_call_id`.", param="messages")
            if not rounds:
                rounds.append(SentRound(results=results))
            # One that was refused for its length stays in the client's history.
            results[message.tool_call_id] = NewMessage("", "tool", message.text[:MAX_MESSAGE_CHARS])
        elif message.tool_calls:
            if results or not rounds:  # Some clients give each call of a round a message of its own.
                calls, results = [], {}
                rounds.append(SentRound(message.text, calls, results))
            for call in (_parsed(_Call, each, "messages") for each in message.tool_calls):
                calls.append(ToolCall(call.id, call.function.name, call.function.arguments or ""))
    return rounds


def read_tools(tools: Sequence[Json], choice: str | Json | None) -> tuple[list[Json], str | Json | None]:
    """Return the definitions that `choice` allows, and the choice as a word or the name of one of them."""
    for tool in tools:
        if tool.get("type") != "function":
            raise unsupported_parameter("tools", "only tools of the type 'function' are supported")
    by_name = {_parsed(_Definition, tool, "tools").function.name: _storable(tool, "tools") for tool in tools}
    if len(by_name) < len(tools):
        raise InvalidInput("tools: two of them have the same name.", param="tools")

    def named(reference: Any) -> Json:
        match reference:
            case {"function": {"name": str(name)}} if name in by_name:
                definition: Json = by_name[name]
                return definition
        raise InvalidInput(
            "tool_choice: use 'none', 'auto' or 'required', or name a function that is in `tools`.",
            param="tool_choice",
        )

    match choice:
        case None | "auto" | "none" | "required":
            return list(by_name.values()), choice
        case {"allowed_tools": {"mode": "auto" | "required" as mode, "tools": [_, *_] as allowed}}:
            return list({each["function"]["name"]: each for each in map(named, allowed)}.values()), mode
    name = named(choice)["function"]["name"]
    return list(by_name.values()), {"type": "function", "function": {"name": name}}


def read_format(given: Json) -> Json:
    """Return a `response_format` as it can be stored, or raise if it is none that OpenAI has."""
    match given:
        case {"type": "json_object"} | {"type": "json_schema", "json_schema": dict()}:
            shape: Json = _storable(given, "response_format")
            return shape
    raise InvalidInput(
        "response_format: its type must be 'text', 'json_object', or 'json_schema' with that field.",
        param="response_format",
    )


def _storable(value: Any, parameter: str) -> Any:
    """Return a JSON value without the characters that a database cannot hold, or raise for such a number."""
    if isinstance(value, dict):
        return {clean(key): _storable(item, parameter) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item, parameter) for item in value]
    if isinstance(value, int) and value not in _STORABLE_INTEGERS:
        raise InvalidInput(f"{parameter}: it holds an integer beyond 64 bits.", param=parameter)
    return clean(value) if isinstance(value, str) else value


def _parsed(shape: type[M], given: Json, parameter: str) -> M:
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        raise InvalidInput(
            f"{parameter}: {InvalidInput.naming_fields(error.errors()).message}", param=parameter
        ) from None
