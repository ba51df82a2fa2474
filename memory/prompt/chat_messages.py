"""Putting a prompt's messages into the form that every provider and chat template accepts."""

from collections.abc import Iterable, Sequence

from memory.llm.model import ChatMessage, Json, ToolCall
from memory.llm.pictures import pictures_in
from memory.text import quote

OPENER: ChatMessage = {"role": "user", "content": "(The assistant speaks first.)"}


def alternating(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Join consecutive messages of one role, and make the first a user's. Many templates require both."""
    joined: list[ChatMessage] = []
    for message in messages:
        last_role = joined[-1]["role"] if joined else "system"
        if message["role"] == "assistant" and last_role == "system":
            joined += [OPENER, message]
        elif joined and message["role"] == last_role != "tool":
            texts = filter(None, (joined[-1]["content"], message["content"]))
            pictures = pictures_in((joined[-1], message))
            joined[-1] = (
                message | {"content": "\n\n".join(texts)} | ({"pictures": pictures} if pictures else {})
            )
        else:
            joined.append(message)
    return joined


def asking_message(text: str, calls: Sequence[ToolCall], reasoning: Json) -> ChatMessage:
    """Build the assistant's message with all of a round's calls, since a signature covers them together."""
    tool_calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        | call.signatures
        for call in calls
    ]
    return {"role": "assistant", "content": text or None, "tool_calls": tool_calls, **reasoning}


def result_message(call: ToolCall, result: str) -> ChatMessage:
    return {"role": "tool", "tool_call_id": call.id, "content": result}


def tool_result_text(name: str, arguments: str, result: str) -> str:
    """Write a finished tool call as quoted text, which needs no tool definition and no signature."""
    return quote("tool_result", f"{name}({arguments}): {result}")


def with_calls_as_text(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Rewrite tool rounds as text, for a model that did not make those calls or will not take them back."""
    # Results come in the order of their calls. Ids would not do: some servers use them again.
    calls = (call["function"] for each in messages for call in each.get("tool_calls") or ())

    def as_text(message: ChatMessage) -> ChatMessage:
        if message["role"] != "tool":
            return message
        call = next(calls, {"name": "tool", "arguments": ""})  # A client may have trimmed the call away.
        return {
            "role": "user",
            "content": tool_result_text(call["name"], call["arguments"], message["content"]),
        }

    return alternating(as_text(message) for message in messages if not message.get("tool_calls"))
