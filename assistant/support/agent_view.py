"""What an agent's token may read of a conversation that was handed off.

An agent reads what was said there, and the operator's library. The assistant also draws on the owner's
documents, other conversations and tools, so everything here is built from lists of what may be shown:
a field or an event that is added elsewhere stays private until it is listed.
"""

from collections.abc import Iterable
from dataclasses import asdict

from assistant.delivery.events import (
    BranchChanged,
    Deleted,
    Delta,
    Done,
    Event,
    Failure,
    HandoffChanged,
    Posted,
    ToolActivity,
)
from memory.key_info.facts import Fact, Statement
from memory.llm.model import Json
from tools.documents.catalogue import DocumentInfo

_MESSAGE_FIELDS = (
    *("id", "seq", "turn", "role", "name", "created_at", "status", "reply_to", "superseded"),
    *("usage", "cut_off", "unsupported", "pictures", "handoff", "label"),
)
_ROLES_WITH_TEXT = ("user", "assistant", "agent")
_ARTICLE_FIELDS = (
    *("kind", "number", "document", "library", "filename", "title", "url", "version"),
    *("section", "page", "start", "end", "quote", "matched"),
)
_RECALLED_FIELDS = ("kind", "conversation", "message_id", "start", "end")
_FILE_FIELDS = (
    "version",
    "tokens",
    "size",
    "pages",
    "unread_pages",
    "title",
    "url",
    "outline",
    "page_starts",
)


def message_for_agent(message: Json, conversation: str) -> Json:
    """Return what an agent may see of a `message_json`. A tool's row keeps its place, but not its result."""
    shown = _only_fields(message, _MESSAGE_FIELDS)
    shown["text"] = message["text"] if message["role"] in _ROLES_WITH_TEXT or "handoff" in message else ""
    if "sources" in message:
        shown["sources"] = [
            kept for each in message["sources"] if (kept := _source_for_agent(each, conversation))
        ]
    return shown


def event_for_agent(event: Event) -> Event | None:
    """Return what an agent may see of an event, or None if it is not for agents at all."""
    match event:
        case Delta() | Deleted() | BranchChanged() | HandoffChanged():
            return event
        case ToolActivity(conversation, reply_to, name, status, step, done, total, label):
            return ToolActivity(conversation, reply_to, name, status, step, done, total, label)
        case Posted(conversation, message):
            return Posted(conversation, message_for_agent(message, conversation))
        case Done(conversation, reply_to, message):
            shown = message_for_agent(message, conversation)
            return Done(conversation, reply_to, shown, shown.get("sources", []), shown.get("usage", {}))
        case Failure(code, _, conversation, reply_to):
            # The cause is written for the owner, and may name their files or their spending.
            return Failure(code, "The assistant could not answer.", conversation, reply_to)
    return None


def document_for_agent(entry: Json) -> Json:
    """Return a shared file's entry without its conversations, its earlier version or a later upload."""
    bare = DocumentInfo(entry["id"], entry["filename"], None, entry["created_at"])
    return asdict(bare) | _only_fields(entry, _FILE_FIELDS if entry["upload"] else (*_FILE_FIELDS, "warning"))


def statement_for_agent(fact: Fact, conversation: str) -> Statement | None:
    """Return the statement that shows an agent the fact's current value, or None if the fact is private.

    The owner must have said that value in this conversation, or else have typed it into key info,
    as a new fact or as a correction of something said here.
    """
    here = [each for each in fact.statements if each.message_id and each.conversation == conversation]
    typed = [each for each in fact.statements if each.origin == "manual" and not each.message_id]
    if fact.current.origin == "edited":
        return fact.current if here or typed else None
    # A value that was withdrawn comes with the words that ended it, which may be from another conversation.
    standing = (each for each in (*here, *typed) if not fact.withdrawal_of(each))
    agreeing = (each for each in standing if each.agrees_with(fact.current))
    return max(agreeing, key=lambda each: each.order, default=None)


def _source_for_agent(source: Json, conversation: str) -> Json | None:
    """Return a source's listed fields if it is a library article or a message of this conversation."""
    if source.get("kind") == "document" and source.get("library") is True:
        return _only_fields(source, _ARTICLE_FIELDS)
    if source.get("kind") == "message" and source.get("conversation") == conversation:
        return _only_fields(source, _RECALLED_FIELDS)
    return None


def _only_fields(record: Json, fields: Iterable[str]) -> Json:
    return {name: record[name] for name in fields if name in record}
