"""The routes for conversations, their messages and summaries, and for erasing an owner."""

import asyncio
import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from assistant import limits
from assistant.access.keys import Caller
from assistant.delivery.events import DESCRIBING_FIELDS, message_json
from assistant.server.auth import acting_for, speaker_name
from assistant.server.dependencies import (
    MAX_SEQ,
    CallerDep,
    CleanText,
    DeskOwnerDep,
    Id,
    OwnerDep,
    ServiceDep,
    TimeZoneDep,
)
from assistant.server.unknown_fields import AcceptsMore
from assistant.server.views.conversations import ConversationList, Imported, MessagePage, Renamed, SummaryTree
from assistant.server.views.messages import MessageView
from assistant.server.views.shape import ShapedLike
from assistant.support.agent_view import message_for_agent
from memory.errors import Forbidden
from memory.language.time_zones import offset_name
from memory.llm.model import Json
from memory.messages.log import NewMessage, require_message
from memory.messages.overview import list_conversations, summary_tree
from memory.messages.titles import MAX_TITLE_CHARS, rename_conversation
from memory.search.index.messages import client_tool_name
from memory.store.tables import Message, mask
from tools.documents.tables import LIBRARY

router = APIRouter(prefix="/v1", tags=["conversations"])

HideForgotten = Annotated[
    bool,
    Query(description="Star out what is hidden from the assistant, such as a forgotten fact."),
]
Limit = Annotated[int, Query(ge=1, le=limits.MESSAGES_A_REQUEST)]


# Pydantic takes any number for Unix time, which would put 20240102 in 1970, and retention would erase it.
_UNLIKELY_UNIX_TIME = re.compile(r"(-\d+|\d{1,8}|\d{14})(\.\d*)?")
_ZERO_OFFSET = re.compile(r"\+00:?00$")


def _as_written(given: Any, parse: ValidatorFunctionWrapHandler) -> datetime:
    """Parse a time. It keeps a zone only if it was written with an offset; otherwise it is in UTC.

    As in RFC 9557, `Z` gives the instant alone, whereas `+00:00` says that the sender's clock showed UTC.
    """
    if isinstance(given, str | int | float) and _UNLIKELY_UNIX_TIME.fullmatch(str(given)):
        raise ValueError(f"{given} is no likely Unix time; write a date as 2024-01-31T09:30:00Z")
    moment: datetime = parse(given)
    if not 1 < moment.year < 9999:
        raise ValueError("the year is out of range")
    return moment if moment.utcoffset() or _ZERO_OFFSET.search(str(given)) else moment.replace(tzinfo=None)


class ImportedMessage(AcceptsMore):
    id: Id
    role: Literal["user", "assistant", "agent", "system", "tool"]
    text: CleanText
    name: Annotated[CleanText, Field(max_length=limits.ID_CHARS)] | None = Field(
        default=None, description="Only the service key chooses it. A token writes under its own name."
    )
    created_at: Annotated[datetime, WrapValidator(_as_written)] | None = Field(
        default=None, description="An offset gives the sender's local day. Without one, the time is in UTC."
    )

    @classmethod
    def unread_fields(cls, given: Json) -> Collection[str]:
        """Let a message that was listed, and so has a `seq`, be posted as it is."""
        return DESCRIBING_FIELDS if "seq" in given else ()

    def for_log(
        self, name: str | None, time_zone: str | None = None, details: Json | None = None
    ) -> NewMessage:
        """Return the message to store. An offset in its `created_at` takes the place of `time_zone`."""
        moment = self.created_at
        if moment and (offset := moment.utcoffset()) is not None:
            moment, time_zone = moment.astimezone(UTC), offset_name(offset)
        elif moment:
            moment = moment.replace(tzinfo=UTC)
        return NewMessage(self.id, self.role, self.text, name, moment, details, time_zone=time_zone)


class AddedMessage(ImportedMessage):
    arguments: Annotated[CleanText, Field(max_length=limits.ARGUMENTS_CHARS)] | None = Field(
        default=None, description="With the role `tool`: the arguments of the call that gave this result."
    )

    @model_validator(mode="after")
    def _only_tools_have_arguments(self) -> Self:
        if self.arguments is not None and self.role != "tool":
            raise ValueError("`arguments` goes with the role `tool`")
        return self


class Import(BaseModel):
    messages: list[AddedMessage] = Field(max_length=limits.MESSAGES_A_REQUEST)


class Renaming(BaseModel, extra="forbid"):
    title: Annotated[CleanText, Field(max_length=MAX_TITLE_CHARS)]


def _message_for_caller(message: Message, conversation: str, caller: Caller, hide_forgotten: bool) -> Json:
    """Return a message as JSON, with only what this caller may see of it."""
    described = message_json(message, to_operator=caller.kind == "service")
    if caller.kind == "agent":
        described = message_for_agent(described, conversation)
    if hide_forgotten and message.hidden:
        described.pop("unsupported", None)  # It quotes the text.
        described |= {"text": described["text"] and mask(message.text, message.hidden), "hidden": True}
    return described


@router.get("/conversations")
async def conversations(
    service: ServiceDep,
    owner: OwnerDep,
    offset: Annotated[int, Query(ge=0, le=MAX_SEQ)] = 0,
    limit: Limit = 100,
    write_titles: Annotated[bool, Query(description="Pass false if nobody will see the titles.")] = True,
) -> Annotated[Json, ShapedLike(ConversationList)]:
    """List the owner's conversations, most recently active first. Upkeep then titles the new ones."""
    # Asked first, so that a title which is written in between is either listed or reported as pending.
    pending = await service.start_titles(owner) if write_titles and not offset else ()
    listed = await service.database.read(list_conversations, owner, offset, limit)
    return {"conversations": [each | {"title_pending": each["id"] in pending} for each in listed]}


@router.patch("/conversations/{conversation}")
async def rename(service: ServiceDep, owner: OwnerDep, conversation: Id, body: Renaming) -> Renamed:
    """Give a conversation a title, which upkeep never replaces. An empty one takes it away again."""
    title = service.log.admit(" ".join(body.title.split()))
    await service.database.write(rename_conversation, owner, conversation, title)
    return Renamed(id=conversation, title=title)


@router.post("/conversations/{conversation}/messages")
async def import_messages(
    service: ServiceDep,
    caller: CallerDep,
    owner: DeskOwnerDep,
    conversation: Id,
    body: Import,
    zone: TimeZoneDep,
    wait: bool = False,
) -> Imported:
    """Store history without a reply. With `wait`, return once it is searchable by meaning too."""
    if caller.kind != "service" and any(each.role != caller.kind for each in body.messages):
        raise Forbidden(f"This token can write only with the role {caller.kind!r}.")

    def for_log(message: AddedMessage) -> NewMessage:
        name = speaker_name(caller, message.name)
        if message.arguments is None:
            return message.for_log(name, zone)
        details = {"arguments": service.log.admit(message.arguments)}
        return message.for_log(client_tool_name(name or "tool"), zone, details)

    # Redacting arguments takes as long as they are.
    has_arguments = any(each.arguments for each in body.messages)
    converted = map(for_log, body.messages)
    new_messages = await asyncio.to_thread(list, converted) if has_arguments else list(converted)
    if caller.kind == "agent" and caller.name:
        appended = await service.handoffs.write(owner, conversation, caller.name, new_messages)
    else:
        appended = await service.import_messages(owner, conversation, new_messages)
    if wait:
        await service.recall.index(owner)
    return Imported(
        stored=len(appended.stored),
        already_stored=len(appended.known),
        deleted=appended.deleted,
        last_seq=appended.conversation.last_seq,
    )


@router.get("/conversations/{conversation}/messages")
async def messages(
    service: ServiceDep,
    caller: CallerDep,
    owner: DeskOwnerDep,
    conversation: Id,
    after: Annotated[int, Query(ge=0, le=MAX_SEQ)] = 0,
    before: Annotated[int | None, Query(ge=0, le=MAX_SEQ)] = None,
    limit: Limit = limits.MESSAGES_A_REQUEST,
    hide_forgotten: HideForgotten = False,
) -> Annotated[Json, ShapedLike(MessagePage)]:
    """List the stored messages, verbatim and oldest first.

    With `before`, the page holds the newest messages before that `seq`.
    """
    page = await service.log.page(owner, conversation, after, limit, before)
    return {"messages": [_message_for_caller(each, conversation, caller, hide_forgotten) for each in page]}


@router.get("/conversations/{conversation}/messages/{id}")
async def message(
    service: ServiceDep,
    caller: CallerDep,
    owner: DeskOwnerDep,
    conversation: Id,
    id: Id,
    hide_forgotten: HideForgotten = False,
) -> MessageView:
    """Get one message by its id."""
    found = await service.database.read(require_message, owner, conversation, id)
    return _message_for_caller(found, conversation, caller, hide_forgotten)


@router.get("/conversations/{conversation}/summaries")
async def summaries(
    service: ServiceDep, owner: OwnerDep, conversation: Id
) -> Annotated[Json, ShapedLike(SummaryTree)]:
    """List the summary tree's nodes in order. A node covers the messages whose `turn` is in its range."""
    return await service.database.read(summary_tree, owner, conversation)


@router.delete("/conversations/{conversation}/messages/{id}", status_code=204)
async def delete_message(service: ServiceDep, owner: OwnerDep, conversation: Id, id: Id) -> None:
    """Erase a message and what was derived from it. Replies that retold it stay, but no model sees them."""
    await service.eraser.delete_messages(owner, conversation, [id])


@router.delete("/conversations/{conversation}", status_code=204)
async def delete_conversation(service: ServiceDep, owner: OwnerDep, conversation: Id) -> None:
    """Erase a conversation, with the key info that came from it and the documents that no other one has."""
    await service.eraser.delete_conversation(owner, conversation)


@router.delete("/users/{user}", status_code=204)
async def delete_user(service: ServiceDep, caller: CallerDep, user: Id) -> None:
    """Erase everything that is stored for one owner. The service key may also name a Slack owner here."""
    if caller.kind != "service" or user == LIBRARY:
        acting_for(caller, user, "user")
    await service.eraser.delete_owner(user)
