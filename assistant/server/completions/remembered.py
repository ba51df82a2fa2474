"""A request with a conversation: its last message becomes a turn, as one from any other client does."""

import asyncio
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from assistant.access.keys import Caller
from assistant.chat.client_options import ClientOptions
from assistant.chat.revisions import Revision
from assistant.delivery.events import (
    Accepted,
    Delta,
    Done,
    Failure,
    Waiting,
)
from assistant.delivery.hub import ConversationAddress, Hub
from assistant.server.auth import speaker_name
from assistant.server.completions.client_tools import read_dialogue, read_format, read_tools
from assistant.server.completions.pictures import picture_ids, read_pictures
from assistant.server.completions.reply_stream import ReplyEnd, ReplyStream
from assistant.server.completions.request import CompletionRequest, RequestMessage
from assistant.service import Service
from memory.errors import (
    Conflict,
    ContextOverflow,
    Forbidden,
    InvalidInput,
    ModelError,
    RateLimited,
    ThreadkeepError,
)
from memory.llm.model import RESTART, Json, Usage
from memory.llm.pictures import Picture
from memory.messages.log import NewMessage
from memory.pictures.store import MAX_PICTURES
from memory.resent.request import DEMANDS_CALL, OFFER, OPTIONS, Reconciled, Resent
from memory.resent.waiting import Part, read_last_part, read_next_pause

_ERROR_CLASSES: dict[str, type[ThreadkeepError]] = {
    "unsupported_parameter": InvalidInput,
    "too_many_tool_calls": InvalidInput,
    "context_overflow": ContextOverflow,
    "deleted": Conflict,
    "spend_limit": RateLimited,
    "internal_error": ThreadkeepError,
}


async def answer_turn(service: Service, owner: str, conversation: str, request: Resent) -> ReplyStream:
    """Store the request's question or tool results, and yield what the turn says up to its end or next pause.

    Leaving early does not stop the reply: it is stored, and a retry gets it.
    """
    budget = service.conversations.budget
    with service.feed(owner) as feed:
        async with service.reconciler.reconciling(owner, conversation, request, budget) as reconciled:
            _publish_changes(service.hub, owner, reconciled)
            question = reconciled.question
            next_pause = partial(_next_pause, service, (owner, conversation), reconciled)
            pause = await next_pause() if reconciled.is_stored else None
            if not pause:
                await feed.send(conversation, question)
        if pause:
            yield ending_of(pause, question.id)
            return
        async for event in feed:
            match event:
                case Accepted(reply=False):
                    raise _handed_off()
                case Delta(reply_to=question.id):
                    if event.offset == 0:
                        yield RESTART
                    yield event.text
                case Waiting(reply_to=question.id):
                    # Another node's news of the pause before can come late.
                    if pause := await next_pause():
                        yield ending_of(pause, question.id)
                        return
                case Done(reply_to=question.id):
                    yield await _last_ending(service, owner, event, is_whole=not reconciled.after_pause)
                    return
                case Failure(reply_to=question.id):
                    kind = _ERROR_CLASSES.get(event.code, ModelError)
                    raise kind(event.message, code=event.code, **event.details)


async def as_resent(
    service: Service,
    caller: Caller,
    address: ConversationAddress,
    body: CompletionRequest,
    headers: Mapping[str, str],
    *,
    is_whole: bool,
    time_zone: str | None,
) -> Resent:
    """Convert a request to a resent history and its new message, or raise if memory cannot serve it."""
    # A history may hold thousands of messages, so it is read off the event loop.
    dialogue = await asyncio.to_thread(read_dialogue, body.messages)
    options = await _options(service, caller, body)
    if dialogue.rounds and caller.kind != "service":
        raise Forbidden("messages: only the service key may send tool results.", param="messages")
    details: Json = {OPTIONS: options} | caller.question_details
    if "tools" in options:
        details[OFFER] = hashlib.blake2b(json.dumps(options).encode(), digest_size=8).hexdigest()
        details[DEMANDS_CALL] = ClientOptions(**options).demands_call
    spoken = [*dialogue.spoken, dialogue.question or RequestMessage(role="user")]
    # Some clients send a tool's pictures in a user's message after its result. Nobody could correct those.
    is_new = not (dialogue.rounds or dialogue.last_round)
    ids, enclosed = await _pictures_of(service, address, spoken, is_new=is_new)
    converted = (
        NewMessage(
            "",
            "user" if each.role == "user" else "assistant",
            each.text,
            speaker_name(caller, each.name) if each.role == "user" else each.name,
            time_zone=time_zone,
            pictures=[ids[url] for url in each.picture_urls[:MAX_PICTURES]],
            enclosed=enclosed,
        )
        for each in spoken
    )
    *history, question = await asyncio.to_thread(list, converted)
    return Resent(
        history,
        replace(question, details=details),
        may_import=caller.kind == "service",
        is_retry=headers.get("x-stainless-retry-count", "0") != "0",
        is_whole=is_whole,
        request_key=headers.get("idempotency-key"),
        earlier_rounds=dialogue.earlier_rounds,
        last_round=dialogue.last_round,
        rounds=dialogue.rounds,
    )


async def _options(service: Service, caller: Caller, body: CompletionRequest) -> Json:
    """Return the request's `ClientOptions` as they are stored, or raise if they cannot be honoured."""
    sampling, longest = body.sampling(), body.reply_limit
    instructions = "\n\n".join(each.text for each in body.messages if each.is_instruction).strip()
    shape, choice = sampling.pop("response_format", None), sampling.pop("tool_choice", None)
    if caller.kind != "service":
        if instructions:
            raise Forbidden("messages: only the service key may send system messages.", param="messages")
        # A model obeys a definition as it does a system message.
        if parameter := "tools" if body.tools else "response_format" if shape else None:
            raise Forbidden(f"{parameter}: only the service key may send this.", param=parameter)
        longest = longest and min(longest, service.models.main.info.reply_tokens)
    [masked] = await service.log.prepare([NewMessage("", "system", instructions)])
    given = {
        "instructions": masked.text,
        "sampling": sampling,
        "max_tokens": longest,
        "response_format": None if shape is None else await asyncio.to_thread(read_format, shape),
    }
    options: Json = {name: value for name, value in given.items() if value}
    if body.tools:
        options["tools"], options["tool_choice"] = await asyncio.to_thread(read_tools, body.tools, choice)
    if body.tools or shape or instructions:
        await asyncio.to_thread(service.assistant.check_options, options)
    return options


async def _pictures_of(
    service: Service, address: ConversationAddress, messages: Sequence[RequestMessage], *, is_new: bool
) -> tuple[dict[str, str], dict[str, Picture | None]]:
    """Return the id of each picture by its address, and the pictures to store by their id.

    Those of the history are decoded only if the conversation lacks them. Unless the last message `is_new`,
    it is history too.
    """
    last = messages[-1].picture_urls if is_new else []
    earlier = [url for each in messages[: len(messages) - is_new] for url in each.picture_urls]
    ids, newest = await picture_ids([*earlier, *last]), earlier[-MAX_PICTURES:]
    stored = await service.pictures.stored_ids(*address, [ids[url] for url in newest])
    read = await read_pictures(last, [url for url in newest if ids[url] not in stored])
    return ids, {id: read.get(url) for url, id in ids.items()}


def _publish_changes(hub: Hub, owner: str, reconciled: Reconciled) -> None:
    """Tell the conversation's other clients what the request edited, superseded or imported."""
    stopped = [reconciled.edited] if reconciled.edited else []
    revision = Revision(reconciled.changed, stopped, reconciled.imported)
    revision.announce(hub, (owner, reconciled.conversation.id))


def _handed_off() -> Conflict:
    return Conflict("The message is stored, and a person will answer it.", code="handed_off")


async def _next_pause(service: Service, address: ConversationAddress, request: Reconciled) -> Part | None:
    return await service.database.read(read_next_pause, *address, request.question.id, request.after_pause)


async def _last_ending(service: Service, owner: str, done: Done, *, is_whole: bool) -> ReplyEnd:
    """Return the end of a finished turn: its whole reply, or else what followed its last pause."""
    reply = done.message
    if reply["status"] == "cancelled":
        # No `finish_reason` says this, and "stop" would pass half a reply off as whole.
        if (await service.handoffs.state(owner, done.conversation))["state"] == "agent":
            raise _handed_off()
        raise Conflict("Another client stopped the reply.", code="cancelled")
    if is_whole:
        return ending_of(
            Part(reply["text"], Usage(**done.usage), bool(reply.get("cut_off"))), done.reply_to, done
        )
    if last := await service.database.read(read_last_part, owner, done.conversation, reply["id"]):
        return ending_of(last, done.reply_to, done)
    raise Conflict("The reply was deleted.", code="deleted")


def ending_of(part: Part, question: str, done: Done | None = None) -> ReplyEnd:
    stored = {
        "message_id": question,
        "reply_id": done and done.message["id"],
        "sources": done.sources if done else [],
    }
    return ReplyEnd(part.text, part.usage, part.cut_off, part.calls, stored=stored)
