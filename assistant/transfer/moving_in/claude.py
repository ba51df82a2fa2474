"""Reads the conversations, memories and projects of Claude's data export."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from pydantic import AliasPath, Field

from assistant.transfer.moving_in.foreign import (
    ATTACHMENT,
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

_ROOT = "00000000-0000-4000-8000-000000000000"
_OMITTED_BLOCKS = {
    "thinking": Omission.REASONING,
    "tool_use": Omission.TOOL,
    "tool_result": Omission.TOOL,
    "token_budget": Omission.HIDDEN,
    "injected_prompt_block": Omission.HIDDEN,
}
# Replies of 2024 hold their reasoning in the text. A tag that is never closed costs only one pass.
_INLINE_THINKING = re.compile(r"<antThinking>(?:(?!</?antThinking>).)*+</antThinking>\s*", re.DOTALL)


class _Block(Exported):
    type: str = ""
    text: str = ""
    name: str = ""
    input: Any = None


class _File(Exported):
    file_name: str = ""
    extracted_content: str = ""


class _Message(Exported):
    uuid: str
    sender: Literal["human", "assistant"]
    created_at: Time = None
    parent_message_uuid: str | None = None
    text: str = ""
    content: list[_Block] = Field(default_factory=list)
    attachments: list[_File] = Field(default_factory=list)
    files: list[_File] = Field(default_factory=list)


class _Conversation(Exported):
    uuid: str
    name: str = ""
    account: str | None = Field(None, validation_alias=AliasPath("account", "uuid"))
    created_at: Time = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[_Message] = Field(default_factory=list)


class _MemoryFile(Exported):
    path: str
    content: str = ""
    updated_at: Time = None


class _Memories(Exported):
    account_uuid: str | None = None
    conversations_memory: str = ""
    project_memories: dict[str, str] = Field(default_factory=dict)
    memory_files: list[_MemoryFile] = Field(default_factory=list)


class _ProjectFile(Exported):
    uuid: str
    filename: str = ""
    content: str = ""
    created_at: Time = None


class _Project(Exported):
    uuid: str
    name: str = ""
    account: str | None = Field(None, validation_alias=AliasPath("creator", "uuid"))
    created_at: Time = None
    is_starter_project: bool = False
    description: str = ""
    prompt_template: str = ""
    docs: list[_ProjectFile] = Field(default_factory=list)


def read_conversation(record: Any, omitted: Omissions) -> Iterator[ForeignMessage]:
    """Yield what the user and Claude said, each message followed by the text of its attachments."""
    chat = _Conversation.model_validate(record)
    conversation = ForeignConversation(f"claude-{chat.uuid}", chat.name, chat.account)
    shown = _shown_branch(chat)
    omitted[Omission.BRANCH] += len(chat.chat_messages) - len(shown)
    sent_at = chat.created_at
    for message in shown:
        sent_at = message.created_at or sent_at
        attached = [file for file in message.attachments if file.extracted_content.strip()]
        # Beside blocks, `text` repeats them with the reasoning, and a notice for each tool step.
        texts = [_block_text(block, omitted) for block in message.content] or [message.text]
        names = dict.fromkeys(file.file_name for file in (*message.attachments, *message.files))
        read = {file.file_name for file in attached}
        text = paragraphs(texts + [file_mark(name, omitted) for name in names if name not in read])
        if message.sender == "human":
            yield ForeignMessage(conversation, message.uuid, "user", text, sent_at)
        else:
            text, thoughts = _INLINE_THINKING.subn("", text)
            omitted[Omission.REASONING] += thoughts
            yield ForeignMessage(conversation, message.uuid, "assistant", text, sent_at)
        for number, file in enumerate(attached, 1):
            id, text = f"{message.uuid}-file-{number}", _file_text(file.file_name, file.extracted_content)
            yield ForeignMessage(conversation, id, "tool", text, sent_at, ATTACHMENT, message.uuid)


def read_memories(record: Any, _: Omissions) -> Iterator[ForeignMessage]:
    """Yield what Claude remembers of an account and of its projects."""
    kept = _Memories.model_validate(record)
    conversation = ForeignConversation(
        "claude-memories", "Memories from Claude", kept.account_uuid, holds_memories=True
    )
    for id, text in {"account": kept.conversations_memory, **kept.project_memories}.items():
        yield ForeignMessage(conversation, id, "user", text, None)
    for file in kept.memory_files:
        yield ForeignMessage(conversation, short_hash(file.path), "user", file.content, file.updated_at)


def read_project(record: Any, _: Omissions) -> Iterator[ForeignMessage]:
    """Yield a project's description, instructions and files, unless it is Claude's own example."""
    project = _Project.model_validate(record)
    if project.is_starter_project:
        return
    conversation = ForeignConversation(f"claude-{project.uuid}", project.name, project.account)
    about = paragraphs([project.description, project.prompt_template])
    yield ForeignMessage(conversation, "about", "tool", about, project.created_at, ATTACHMENT)
    for file in project.docs:
        text, added_at = _file_text(file.filename, file.content), file.created_at or project.created_at
        yield ForeignMessage(conversation, file.uuid, "tool", text, added_at, ATTACHMENT)


def _shown_branch(chat: _Conversation) -> list[_Message]:
    """Return the messages that lead to the last one, or all of them if the export holds no whole tree."""
    messages = {each.uuid: each for each in _in_order_sent(chat.chat_messages)}
    parents = {each.uuid: each.parent_message_uuid for each in chat.chat_messages}
    roots = [each for each in chat.chat_messages if each.parent_message_uuid not in messages]
    if any(root.parent_message_uuid != _ROOT or root.sender != "human" for root in roots):
        return list(messages.values())
    last = chat.current_leaf_message_uuid
    if last not in messages:
        inner = set(parents.values())
        last = next((uuid for uuid in reversed(messages) if uuid not in inner), None)
    return [messages[uuid] for uuid in path_to(last, parents)]


def _in_order_sent(messages: list[_Message]) -> list[_Message]:
    """Sort messages, which an export may list in any order. A reply can have the time of its question."""
    seen, places = Counter[tuple[datetime, str]](), {}
    for message in messages:
        if not (time := message.created_at):
            return messages
        seen[time, message.sender] += 1
        places[message.uuid] = (time, seen[time, message.sender], message.sender == "assistant")
    return sorted(messages, key=lambda each: places[each.uuid])


def _block_text(block: _Block, omitted: Omissions) -> str:
    """Return a block's words, or count it as left out. What Claude wrote into an artifact is kept."""
    match block.type, block.name, block.input:
        case ("text" | "voice_note", _, _):
            return block.text
        case ("tool_use", "artifacts", {"content": str(written)} | {"new_str": str(written)}):
            return written
        case ("tool_use", "create_file", {"file_text": str(written)}):
            return written
    omitted[_OMITTED_BLOCKS.get(block.type, Omission.UNKNOWN)] += 1
    return ""


def _file_text(name: str, content: str) -> str:
    return f"Attached file {name}:\n\n{content}" if name else f"Pasted text:\n\n{content}"
