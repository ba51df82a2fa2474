"""Imports messages in OpenAI's format: one to a line, or in lists that are each a conversation."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, TypeAdapter
from sqlmodel import Session

from assistant.server.completions.pictures import picture_ids, read_pictures
from assistant.server.completions.request import RequestMessage
from assistant.server.dependencies import CleanText, Id
from assistant.server.routes.conversations import ImportedMessage
from assistant.transfer.entries import JsonEntry, errors_at
from memory.errors import Conflict, InvalidInput, TooLarge
from memory.llm.pictures import Picture
from memory.messages.log import Appended, MessageLog, NewMessage
from memory.packing import batches
from memory.store.owners import lock_owner
from memory.store.tables import Owner

_BATCH_CHARS = 500_000
_CHARS_A_ROW = 1000
_CONVERSATION_KEYS = ("conversation", "conversation_id", "conversationId")
_TIME_KEYS = ("created_at", "createdAt", "create_time", "timestamp")
ID: TypeAdapter[str] = TypeAdapter(Id)


class _Function(BaseModel):
    name: CleanText
    arguments: CleanText


class _ListedCall(BaseModel):
    id: CleanText
    function: _Function


class _Extras(BaseModel):
    """What other products' logs add to a message."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str | None = None
    conversation: Id | None = Field(default=None, validation_alias=AliasChoices(*_CONVERSATION_KEYS))
    created_at: Any = Field(default=None, validation_alias=AliasChoices(*_TIME_KEYS))
    tool_calls: list[_ListedCall] | None = None


class _ListedConversation(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    messages: list[Any]
    id: Id | None = Field(default=None, validation_alias=AliasChoices(*_CONVERSATION_KEYS, "id"))


@dataclass(frozen=True, slots=True)
class _PlacedMessage:
    """A message, with its place in the file and the conversation that it goes to."""

    place: str
    conversation: str
    message: NewMessage

    @property
    def size(self) -> int:
        pictures = filter(None, self.message.enclosed.values())
        return _CHARS_A_ROW + len(self.message.text) + sum(len(each.data) for each in pictures)


def import_lists(
    session: Session, log: MessageLog, entries: Iterable[JsonEntry], owner: str, conversation: str
) -> Counter[str]:
    """Import the entries' messages, and return how many were new, known already, or deleted earlier.

    A message with no id gets one from its position, so importing a file again adds only what was appended.
    """
    with errors_at("--conversation"):
        ID.validate_python(conversation)
    owner_row = lock_owner(session, owner)
    counts: Counter[str] = Counter()
    for _, group in groupby(_messages(entries, conversation), key=lambda each: each.conversation):
        for batch in batches(group, lambda each: each.size, _BATCH_CHARS):
            appended = _append(session, log, owner_row, batch)
            counts.update(
                message=len(appended.stored), known=len(appended.known), deleted=len(appended.deleted)
            )
    if not counts.total():
        raise InvalidInput("The file holds no messages.")
    return counts


def _append(session: Session, log: MessageLog, owner: Owner, batch: Sequence[_PlacedMessage]) -> Appended:
    """Append a batch to the log. If that is refused, try each message alone to name the one at fault."""

    def append(some: Sequence[_PlacedMessage]) -> Appended:
        # A transaction has a thread to itself, with no event loop.
        prepared = asyncio.run(log.prepare([each.message for each in some]))
        return log.append(session, owner, some[0].conversation, prepared)

    try:
        return append(batch)
    except (Conflict, TooLarge):
        for each in batch:
            with errors_at(each.place):
                append([each])
        raise


def _messages(entries: Iterable[JsonEntry], default: str) -> Iterator[_PlacedMessage]:
    """Yield every message. Lists that name no conversation go to `default`, `default-2` and so on."""
    single, lists = _ListReader(default), 0
    for entry in entries:
        if isinstance(entry.value, dict) and "messages" not in entry.value:
            yield from single.read(entry.place, entry.value)
            continue
        for place, value in _conversations(entry):
            with errors_at(place):
                listed = _ListedConversation.model_validate(
                    {"messages": value} if isinstance(value, list) else value
                )
            lists += 1
            reader = _ListReader(listed.id or (default if lists == 1 else f"{default}-{lists}"))
            for number, message in enumerate(listed.messages, 1):
                yield from reader.read(f"{place}, message {number}", message)


def _conversations(entry: JsonEntry) -> list[tuple[str, Any]]:
    """Return the place and the value of each conversation in an entry, which may hold one or several."""
    match entry.value:
        case [{"messages": _}, *_]:
            return [(f"{entry.place}, conversation {n}", each) for n, each in enumerate(entry.value, 1)]
        case list() | dict():
            return [(entry.place, entry.value)]
    raise InvalidInput(f"{entry.place}: this is neither a message nor a list of them.")


class _ListReader:
    """Reads one list, whose messages may each name a conversation. A tool call joins its result."""

    def __init__(self, conversation: str) -> None:
        self._conversation = conversation
        self._counts = Counter[str]()
        self._calls: dict[tuple[str, str | None], _ListedCall] = {}

    def read(self, place: str, value: Any) -> Iterator[_PlacedMessage]:
        """Check one message and yield it, unless it holds only tool calls. Those wait for their results."""
        with errors_at(place):
            message, extras = RequestMessage.model_validate(value), _Extras.model_validate(value)
            if message.content is None and not extras.tool_calls:
                raise InvalidInput("content: the message has none.")
            conversation = extras.conversation or self._conversation
            self._counts[conversation] += 1
            self._calls |= {(conversation, call.id): call for call in extras.tool_calls or ()}
            call = self._calls.pop((conversation, message.tool_call_id), None)
            checked = ImportedMessage(
                id=extras.id or f"imported-{self._counts[conversation]}",
                role="system" if message.role == "developer" else message.role,
                text=message.text,
                name=call.function.name if call else message.name,
                created_at=extras.created_at,
            )
            ids, enclosed = asyncio.run(_pictures_at(urls)) if (urls := message.picture_urls) else ([], {})
        details = {"arguments": call.function.arguments} if call else None
        if checked.text or not extras.tool_calls:
            new = replace(checked.for_log(checked.name, details=details), pictures=ids, enclosed=enclosed)
            yield _PlacedMessage(place, conversation, new)


async def _pictures_at(urls: Sequence[str]) -> tuple[list[str], dict[str, Picture]]:
    """Return the ids of a message's pictures, in order, and the pictures by id."""
    ids, pictures = await picture_ids(urls), await read_pictures(urls, ())
    return [ids[url] for url in urls], {ids[url]: pictures[url] for url in urls}
