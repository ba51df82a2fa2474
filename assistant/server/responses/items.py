"""The items of a request's input, as the messages of a chat completion."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from assistant.server.completions.request import unsupported_parameter
from assistant.server.dependencies import CleanText
from assistant.server.responses import carried
from assistant.server.responses.fields import Fields, invalid, unsupported_type
from memory.llm.model import ChatMessage, Json
from memory.text import clean

SYSTEM_ROLES = ("system", "developer")

_TEXT_FIELDS = {"input_text": "text", "output_text": "text", "text": "text", "refusal": "refusal"}
_PART_FIELDS = _TEXT_FIELDS | {"input_image": "image_url"}
_Parts = Annotated[
    list[Json],
    BeforeValidator(
        lambda given: [{"type": "input_text", "text": given}] if isinstance(given, str) else given
    ),
]
_Name = Annotated[CleanText, Field(min_length=1)]


class Item(Fields):
    id: CleanText | None = None

    def refuse_unknown(self, path: str) -> None:
        """Accept any further field, since clients send items back with whatever their SDK added."""


class MessageItem(Item):
    role: Literal["system", "developer", "user", "assistant"]
    content: _Parts


class CallItem(Item):
    call_id: _Name
    name: _Name
    arguments: CleanText


class OutputItem(Item):
    call_id: _Name
    output: _Parts


class ReasoningItem(Item):
    encrypted_content: str | None = None


class Reference(Item):
    id: _Name


_KINDS: dict[Any, type[Item]] = {
    "message": MessageItem,
    "function_call": CallItem,
    "function_call_output": OutputItem,
    "reasoning": ReasoningItem,
    "item_reference": Reference,
}


def read_items(given: Sequence[Json]) -> list[Item]:
    """Check a request's `input`, and give its content the parts of a chat completion."""
    return [_read_item(each, f"input[{at}]", is_last=at == len(given) - 1) for at, each in enumerate(given)]


def _read_item(given: Json, path: str, *, is_last: bool) -> Item:
    kind = given.get("type") or ("item_reference" if given.keys() - {"type"} == {"id"} else "message")
    if str(kind) not in _KINDS:
        raise unsupported_type(path, kind, f"use one of {', '.join(_KINDS)}")
    match item := _KINDS[kind].read(given, path):
        case MessageItem():
            # A client resends what it was once refused, and does not choose what its tools return.
            if is_last or item.role in SYSTEM_ROLES:
                _refuse_left_out(item, path)
            item.content = list(_chat_parts(item.content, f"{path}.content"))
        case OutputItem():
            item.output = list(_chat_parts(item.output, f"{path}.output"))
    return item


def _refuse_left_out(message: MessageItem, path: str) -> None:
    """Raise if the model would not get a part of the message."""
    for at, part in enumerate(message.content):
        kind, here = str(part.get("type")), f"{path}.content[{at}]"
        if kind not in _TEXT_FIELDS and (kind, message.role) != ("input_image", "user"):
            raise unsupported_type(here, kind, "send text or a user's input_image, and a file as a document")
        if part.get("file_id"):
            raise unsupported_parameter(f"{here}.file_id", "not supported; send an image_url")


def _chat_parts(parts: Sequence[Json], path: str) -> Iterator[Json]:
    for at, part in enumerate(parts):
        field = _PART_FIELDS.get(str(part.get("type")))
        if not field or part.get("file_id"):
            yield {"type": "file"}  # The model gets a note in its place.
        elif not isinstance(value := part.get(field), str):
            raise invalid(f"{path}[{at}].{field}", "a string is required")
        elif field == "image_url":
            yield {"type": "image_url", "image_url": {"url": clean(value)}}
        else:
            yield {"type": "text", "text": clean(value)}


def as_messages(items: Iterable[Item]) -> list[ChatMessage]:
    """Return items as chat messages. References must have been replaced by what they refer to."""
    messages: list[ChatMessage] = []
    for is_models, group in groupby(items, _is_from_model):
        run = list(group)
        messages += _model_messages(run) if is_models else map(_message, run)
    return messages


def _is_from_model(item: Item) -> bool:
    return item.role == "assistant" if isinstance(item, MessageItem) else not isinstance(item, OutputItem)


def _message(item: Item) -> ChatMessage:
    if isinstance(item, OutputItem):
        return {"role": "tool", "tool_call_id": item.call_id, "content": item.output}
    assert isinstance(item, MessageItem)
    return {"role": item.role, "content": item.content}


def _model_messages(run: Sequence[Item]) -> list[ChatMessage]:
    """Return neighbouring items of the model's. Its calls join its last text, since they were one reply."""
    messages = [_message(item) for item in run if isinstance(item, MessageItem)]
    if calls := [item for item in run if isinstance(item, CallItem)]:
        messages = messages or [{"role": "assistant", "content": []}]
        messages[-1]["tool_calls"] = [
            {
                "id": call.call_id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in calls
        ]
        for item in run:
            if isinstance(item, ReasoningItem) and item.encrypted_content:
                carried.restore(messages[-1], item.encrypted_content)
    return messages


def check_calls_are_answered(messages: Sequence[ChatMessage]) -> None:
    """Raise unless each call is followed by its output, and each output follows its call."""
    awaited: set[str] = set()
    for message in (*messages, {"role": "user"}):
        if message["role"] == "tool":
            if (id := message["tool_call_id"]) not in awaited:
                raise invalid("input", f"no function call was found for the output with call_id {id[:80]!r}")
            awaited.remove(id)
        elif awaited:
            raise invalid("input", f"no output was found for the function call {min(awaited)[:80]!r}")
        else:
            awaited = {call["id"] for call in message.get("tool_calls", ())}
