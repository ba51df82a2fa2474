"""The websocket: frames in, a feed's events out."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, assert_never

import orjson
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.status import WS_1008_POLICY_VIOLATION, WS_1013_TRY_AGAIN_LATER

from assistant import limits
from assistant.access.keys import Caller, token_expired
from assistant.access.owners import is_visitor, valid_owner
from assistant.chat.confirmations import words_of_consent
from assistant.chat.feed import Feed
from assistant.chat.revisions import pictures_of_edit
from assistant.delivery.events import Deleted, Event, Failure, HandoffChanged
from assistant.server.auth import (
    acting_for,
    authenticate,
    check_origin,
    named_owner,
    named_zone,
    quotas_of,
    require_handoff,
    service_of,
    speaker_name,
    tokens_of,
)
from assistant.server.errors import record_error
from assistant.server.frames import (
    Auth,
    CancelReply,
    Confirm,
    Frame,
    Ping,
    Regenerate,
    Request,
    Send,
    Subscribe,
    Unsubscribe,
    parse_frame,
)
from assistant.service import Service
from assistant.support.agent_view import event_for_agent
from memory.errors import (
    Forbidden,
    InvalidInput,
    RateLimited,
    StorageError,
    ThreadkeepError,
    TooLarge,
    Unauthorized,
)
from memory.messages.log import NewMessage

router = APIRouter()

_CLOSE_SECONDS = 5


@dataclass(frozen=True, slots=True)
class _FrameError(Failure):
    """An error about a frame that this client sent, as opposed to one about a reply."""


@router.websocket("/v1/ws")
async def chat(socket: WebSocket) -> None:
    """Serve one websocket until it closes. An error that ends it is sent as the last frame."""
    service = service_of(socket)
    await socket.accept()
    try:
        caller, owner = await _sign_in(socket)
        with quotas_of(socket).socket(caller, owner), service.feed(owner) as feed:
            if "authorization" not in socket.headers:
                await socket.send_json({"type": "ready", "user": owner})
            await _converse(socket, service, feed, owner, caller)
    except WebSocketDisconnect:
        pass
    except ThreadkeepError as error:
        is_temporary = isinstance(error, RateLimited | StorageError)
        code = WS_1013_TRY_AGAIN_LATER if is_temporary else WS_1008_POLICY_VIOLATION
        with suppress(WebSocketDisconnect, TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await _send(socket, Failure.of(error))
                await socket.close(code, error.code)


async def _sign_in(socket: WebSocket) -> tuple[Caller, str]:
    """Return the caller and the owner, from the headers or else from a first `auth` frame."""
    check_origin(socket)
    if "authorization" in socket.headers:
        caller = await authenticate(socket)
        return caller, _owner(caller, named_owner(socket))
    advice = "Send an Authorization header, or an `auth` frame with a `token` first."
    try:
        async with asyncio.timeout(limits.AUTH_SECONDS):
            frame = parse_frame(await _receive(socket))
    except (TimeoutError, InvalidInput, TooLarge) as error:
        raise Unauthorized(f"{advice} {error}".strip()) from None
    if not isinstance(frame, Auth):
        raise Unauthorized(advice)
    caller = await tokens_of(socket).identify(frame.token)
    return caller, _owner(caller, frame.user or named_owner(socket))


def _owner(caller: Caller, named: str | None) -> str:
    return valid_owner(named, or_slack=True) if caller.kind == "agent" else acting_for(caller, named)


async def _converse(socket: WebSocket, service: Service, feed: Feed, owner: str, caller: Caller) -> None:
    """Handle frames and send events until the client leaves, falls behind or loses its token.

    Reading goes on while a reply streams, or a `cancel` would have to wait for its end.
    """
    zone = named_zone(socket)
    handed_back: set[str] = set()

    async def read() -> None:
        while True:
            frame = None
            try:
                frame = parse_frame(await _receive(socket))
                _count(socket, frame, caller, owner)
                if isinstance(frame, Subscribe):
                    handed_back.discard(frame.conversation)
                if isinstance(frame, Ping):
                    await socket.send_json({"type": "pong"})
                else:
                    await _handle(frame, service, feed, owner, caller, zone)
            except ThreadkeepError as error:
                feed.refuse(_frame_error(error, frame))
            del frame  # An idle socket must not hold on to its last message.
            await asyncio.sleep(0)  # Frames that have piled up would otherwise keep other sockets waiting.

    async def write() -> None:
        async for event in _for_agent(service, feed, owner, handed_back) if caller.kind == "agent" else feed:
            await _send(socket, event)

    tasks = [asyncio.create_task(read()), asyncio.create_task(write())]
    try:
        lifetime = caller.expires_at and caller.expires_at - time.time()
        with tokens_of(socket).watch(caller) as signed_out:
            endings: list[asyncio.Future[Any]] = [*tasks, feed.overflow, signed_out]
            ended, _ = await asyncio.wait(endings, timeout=lifetime, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    if signed_out.done():
        raise signed_out.result()
    if feed.overflow.done():  # The writer cannot say so, being stuck on the client that does not read.
        raise feed.overflow.result()
    for ending in ended:
        ending.result()
    raise token_expired()


def _count(socket: WebSocket, frame: Frame, caller: Caller, owner: str) -> None:
    """Count a frame against the rate limit. A cancel saves work and a ping makes none, so both are free."""
    # Anyone can be a visitor, and even an idle cancel costs a read.
    if not isinstance(frame, Ping if is_visitor(caller.owner) else CancelReply | Ping):
        quotas_of(socket).count_request(caller, owner)


async def _for_agent(service: Service, feed: Feed, owner: str, handed_back: set[str]) -> AsyncIterator[Event]:
    """Yield the events that an agent may see.

    Once a handoff is over, that is the news of its end and then only deletions, which a desk must apply.
    """
    async for event in feed:
        if isinstance(event, _FrameError):
            yield event
        elif event.conversation in handed_back:
            if isinstance(event, Deleted):
                yield event
        elif event.conversation and (shown := event_for_agent(event)):
            # Asked each time, since a conversation can be handed back, or deleted and begun anew.
            is_open = (await service.handoffs.state(owner, event.conversation))["state"] != "bot"
            if not is_open and isinstance(event, HandoffChanged | Deleted):
                handed_back.add(event.conversation)
            if is_open or isinstance(event, HandoffChanged | Deleted):
                yield shown


async def _handle(
    frame: Request, service: Service, feed: Feed, owner: str, caller: Caller, zone: str | None
) -> None:
    if caller.kind == "agent" and not isinstance(frame, Unsubscribe):
        if not isinstance(frame, Subscribe):
            raise Forbidden("An agent's socket only follows. Write by POST, with the role `agent`.")
        await require_handoff(service, owner, frame.conversation)
    details = caller.question_details or None
    match frame:
        case Send():
            name = speaker_name(caller, frame.name)
            pictures = frame.pictures or []
            if frame.replaces and frame.pictures is None:
                place = (owner, frame.conversation, frame.id, frame.replaces)
                pictures = await service.database.read(pictures_of_edit, *place)
            message = NewMessage(
                frame.id, "user", frame.text, name, time_zone=frame.time_zone or zone, pictures=pictures
            )
            await feed.send(frame.conversation, replace(message, details=details), frame.replaces)
        case Confirm():
            place = (owner, frame.conversation, frame.reply, frame.id)
            text = await service.database.read(words_of_consent, *place)
            name = speaker_name(caller, None)
            message = NewMessage(frame.id, "user", text, name, time_zone=frame.time_zone or zone)
            await feed.send(frame.conversation, replace(message, details=details))
        case Regenerate():
            await feed.answer_again(frame.conversation, frame.reply_to, frame.id, details)
        case CancelReply():
            # A client may send this and leave at once.
            await asyncio.shield(service.replies.cancel(owner, frame.conversation, frame.reply_to))
        case Subscribe():
            feed.subscribe(frame.conversation, frame.after)
        case Unsubscribe():
            feed.unsubscribe(frame.conversation)
        case Auth():
            raise InvalidInput("type: this socket is signed in already.")
        case _:
            assert_never(frame)


def _frame_error(error: ThreadkeepError, frame: Frame | None) -> Failure:
    if frame is None:
        return _FrameError(error.code, error.message, **error.details)
    return _FrameError.of(error, getattr(frame, "conversation", None), getattr(frame, "id", None))


async def _receive(socket: WebSocket) -> str | None:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    return message.get("text")


async def _send(socket: WebSocket, event: Event) -> None:
    if isinstance(event, Failure):
        record_error("websocket", event.code, event.message)
    await socket.send_text(orjson.dumps(event).decode())
