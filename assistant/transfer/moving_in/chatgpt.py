"""Reads a conversation of ChatGPT's data export: the branch that was last shown, as the user saw it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from pydantic import AliasChoices, AliasPath, Field

from assistant.transfer.moving_in.foreign import (
    Exported,
    ForeignConversation,
    ForeignMessage,
    Omission,
    Omissions,
    Time,
    file_mark,
    paragraphs,
    path_to,
    short_hash,
)

_SPEAKERS: dict[str, Literal["user", "assistant"]] = {"user": "user", "assistant": "assistant"}
_OMITTED_CONTENT = {
    "thoughts": Omission.REASONING,
    "reasoning_recap": Omission.REASONING,
    "code": Omission.TOOL,
    "user_editable_context": Omission.HIDDEN,
    "model_editable_context": Omission.HIDDEN,
}
_CANVAS = "canmore.create_textdoc"
# A widget is its kind and its arguments, between private-use characters. Older citations have a dagger.
_MARK = re.compile(
    "\ue200(?P<kind>\\w*)\ue202?(?P<arguments>[^\ue200\ue201]*)\ue201|【[\\d:]+†[^【】]*】|[\ue200-\ue206]"
)


class _Part(Exported):
    content_type: str = ""
    text: str = ""


class _Attachment(Exported):
    name: str = ""
    mime_type: str = Field("", validation_alias=AliasChoices("mime_type", "mimeType"))


class _Message(Exported):
    role: str = Field(validation_alias=AliasPath("author", "role"))
    create_time: Time = None
    recipient: str = "all"
    content_type: str = Field("text", validation_alias=AliasPath("content", "content_type"))
    parts: list[str | _Part | None] | None = Field(None, validation_alias=AliasPath("content", "parts"))
    attachments: list[_Attachment] | None = Field(None, validation_alias=AliasPath("metadata", "attachments"))
    is_hidden: bool | None = Field(
        None, validation_alias=AliasPath("metadata", "is_visually_hidden_from_conversation")
    )


class _Node(Exported):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(Exported):
    id: str = Field("", validation_alias=AliasChoices("conversation_id", "id"))
    title: str = ""
    create_time: Time = None
    current_node: str | None = None
    mapping: dict[str, _Node] = Field(default_factory=dict)


def read_conversation(record: Any, omitted: Omissions) -> Iterator[ForeignMessage]:
    """Yield what the user and ChatGPT said. A message without a time takes that of the one before."""
    chat = _Conversation.model_validate(record)
    id = chat.id or short_hash(f"{chat.create_time} {chat.title}")
    conversation = ForeignConversation(f"chatgpt-{id}", chat.title)
    messages = {key: node.message for key, node in chat.mapping.items() if node.message}
    shown = [key for key in _shown_branch(chat) if key in messages]
    omitted[Omission.BRANCH] += len(messages) - len(shown)
    sent_at = chat.create_time
    for key in shown:
        message = messages[key]
        sent_at = message.create_time or sent_at
        if text := _shown_text(message, omitted):
            yield ForeignMessage(conversation, key, _SPEAKERS[message.role], text, sent_at)


def _shown_branch(chat: _Conversation) -> list[str]:
    """Return the nodes that lead to the current one or, if none is named, to the newest leaf."""
    parents = {key: node.parent for key, node in chat.mapping.items()}
    if chat.current_node in parents:
        return path_to(chat.current_node, parents)

    def time_of(key: str) -> float:
        message = chat.mapping[key].message
        return message.create_time.timestamp() if message and message.create_time else 0

    inner = set(parents.values())
    leaves = [key for key in reversed(parents) if key not in inner]
    return path_to(max(leaves, key=time_of, default=None), parents)


def _shown_text(message: _Message, omitted: Omissions) -> str:
    """Return a message's words, or count it as left out."""
    if message.is_hidden or message.role == "system":
        omitted[Omission.HIDDEN] += 1
    elif message.role == "assistant" and message.recipient == _CANVAS and (document := _canvas(message)):
        return document
    elif message.role == "tool" or message.recipient != "all":
        omitted[Omission.TOOL] += 1
    elif message.role not in _SPEAKERS or message.content_type not in ("text", "multimodal_text"):
        omitted[_OMITTED_CONTENT.get(message.content_type, Omission.UNKNOWN)] += 1
    else:
        # A picture is among the attachments as well as the parts.
        files = [each for each in message.attachments or () if not each.mime_type.startswith("image/")]
        text = paragraphs(
            [_part_text(part, omitted) for part in message.parts or () if part]
            + [file_mark(file.name, omitted) for file in files]
        )
        return _MARK.sub(_words_of_mark, text) if message.role == "assistant" else text
    return ""


def _part_text(part: str | _Part, omitted: Omissions) -> str:
    """Return a part's text, which for speech is its transcript."""
    if isinstance(part, str):
        return part
    return file_mark("a picture", omitted) if part.content_type == "image_asset_pointer" else part.text


def _canvas(message: _Message) -> str:
    """Return the document that a call writes to the canvas, or nothing if the call was cut off."""
    with suppress(ValueError, RecursionError):
        match message.parts and json.loads(str(message.parts[0])):
            case {"content": str(content)}:
                return content
    return ""


def _words_of_mark(mark: re.Match[str]) -> str:
    """Return the words that a widget showed in its sentence. Citations and galleries have none."""
    first = (mark["arguments"] or "").partition("\ue202")[0]
    if mark["kind"] in ("url", "link_title", "video"):
        return first
    with suppress(ValueError, RecursionError):
        match json.loads(first):
            case [_, str(name), *_]:
                return name
    return ""
