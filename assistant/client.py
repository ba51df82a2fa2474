"""An async client for a Threadkeep server. It needs only `httpx` and `websockets`, so it can be copied.

Each stream has a socket of its own. A slow reader therefore holds up nothing else, and resuming is
only a matter of connecting again and repeating the first frame, which the server never acts on twice.
"""

import asyncio
import hashlib
import json
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self, TypeVar
from urllib.parse import quote
from uuid import uuid4

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.client import process_exception
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.frames import CloseCode

Json = dict[str, Any]

LOCAL_ZONE = "local"
"""As a `time_zone`, it stands for that of this machine."""

_FIRST_DELAY = 0.1
_LONGEST_DELAY = 3.0
_PAGE = 1000
_BATCH_BYTES = 16 * 2**20
_NOT_STORED = ("annotations", "provider_specific_fields", "reasoning", "reasoning_content", "thinking_blocks")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_WORTH_RECONNECTING = ("unreachable", "slow_reader", "storage_unavailable")


class ClientError(Exception):
    """A failed request. `code` is the server's or `unreachable`, and `details` holds the other fields."""

    def __init__(self, code: str, message: str, /, **details: Any) -> None:
        super().__init__(message)
        self.code, self.message, self.details = code, message, details

    @classmethod
    def of(cls, error: Json) -> Self:
        """Build the exception from an error object or frame that the server sent."""
        details = {name: error[name] for name in error if name not in ("type", "code", "message")}
        return cls(error["code"], error["message"], **details.pop("details", {}) | details)


@dataclass(frozen=True, slots=True)
class Accepted:
    """The server's confirmation that the message is on disk."""

    id: str
    seq: int
    reply: bool
    """False while a person has taken the conversation over. The stream then ends here."""


@dataclass(frozen=True, slots=True)
class Delta:
    """The next piece of the reply. Offset 0 starts it afresh, as when the model had to be asked again."""

    offset: int
    text: str


@dataclass(frozen=True, slots=True)
class ToolActivity:
    """The start, progress or end of a tool that runs for the reply."""

    name: str
    status: str
    step: str
    done: int
    total: int
    label: str = ""
    """What is being done, or has been, in words for a person."""


@dataclass(frozen=True, slots=True)
class Reconnecting:
    """A notice that the connection was lost. The stream goes on by itself once it is back."""

    reason: str


@dataclass(frozen=True, slots=True)
class Message:
    """A stored message."""

    id: str
    seq: int
    role: str
    text: str
    name: str | None
    created_at: str
    status: str
    reply_to: str | None
    sources: list[Json] = field(default_factory=list)
    usage: Json = field(default_factory=dict)
    unsupported: list[str] = field(default_factory=list)
    """The numbers and quotations of a reply about documents that are in none of its sources."""
    confirmation: Json | None = None
    """Set if the reply asks for consent to a cost, with the `estimate`. `Client.confirm` gives it."""
    pictures: list[str] = field(default_factory=list)
    """The ids of its pictures, each of which is at `/v1/conversations/{id}/pictures/{picture}`."""
    superseded: bool = False
    """Whether an edit or another answer has taken its place."""
    handoff: str | None = None
    """What it records if it is a handoff's note, such as "joined" or "left"."""


@dataclass(frozen=True, slots=True)
class Context:
    """A prompt for your own model."""

    messages: list[Any]
    """A `role` and a `content` each, to pass to a chat API as they are. The first is the system's."""
    tokens: int
    parts: dict[str, int]
    sources: list[Json]


Event = Accepted | Delta | ToolActivity | Reconnecting | Message
_Record = TypeVar("_Record", Accepted, ToolActivity, Message, Context)


class Client:
    """A client for one user. `key` is the service key, with the `user` to act for, or a user's token.

    `time_zone` is the user's, as `Europe/Berlin` or `-08:00`. With a user's token it defaults to this
    machine's. A program that acts for others may run anywhere, so it sends a zone only if it is given one.
    """

    def __init__(
        self,
        url: str,
        key: str,
        user: str | None = None,
        *,
        time_zone: str | None = None,
        reconnect_seconds: float = 120,
    ) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ClientError("invalid_input", f"The server's address is not a URL. {error}") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise ClientError("invalid_input", "The server's address must start with http:// or https://.")
        self.url = url.rstrip("/")
        self._auth = {"type": "auth", "token": key, "user": user}
        self._time_zone = time_zone or (None if user else LOCAL_ZONE)
        self._reconnect_seconds = reconnect_seconds
        # A proxy from the environment cannot reach this machine's server, and must not see its key.
        self._may_use_proxy = address.host not in _LOOPBACK
        headers = {"Authorization": f"Bearer {key}"} | ({"X-User-Id": user} if user else {})
        self._http = httpx.AsyncClient(
            base_url=f"{self.url}/v1",
            headers={name.encode(): value.encode() for name, value in headers.items()},
            timeout=httpx.Timeout(None, connect=10),
            trust_env=self._may_use_proxy,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def ask(
        self,
        conversation: str,
        text: str,
        *,
        id: str | None = None,
        pictures: Sequence[bytes] = (),
        replaces: str | None = None,
    ) -> Message | None:
        """Send a message and return its whole reply, or None while a person has taken over."""
        return await _reply_in(self.stream(conversation, text, id=id, pictures=pictures, replaces=replaces))

    async def stream(
        self,
        conversation: str,
        text: str,
        *,
        id: str | None = None,
        pictures: Sequence[bytes] = (),
        replaces: str | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Send a message, and yield `Accepted`, the reply's progress, and last the reply as a `Message`.

        The deltas add up to the reply, across reconnects too. To resume in another process, pass the same
        `id`, `text` and `pictures` (image files) again. Leaving early does not stop the reply: `cancel` does.
        With `replaces`, it edits the message with that id, whose pictures it keeps unless given others.
        """
        ids = [hashlib.blake2b(file, digest_size=12).hexdigest() for file in pictures]
        for picture, file in zip(ids, pictures, strict=True):
            await self.request("PUT", "conversations", conversation, "pictures", picture, body=file)
        send = {"type": "send", "conversation": conversation, "text": text, "time_zone": self._zone()}
        given = ({"pictures": ids} if ids else {}) | ({"replaces": replaces} if replaces else {})
        async with aclosing(self._turn(send | given, id)) as events:
            async for event in events:
                yield event

    async def confirm(self, conversation: str, reply: Message, *, id: str | None = None) -> Message | None:
        """Agree to the cost that `reply` asks about, and return the answer as `ask` does."""
        frame = {"type": "confirm", "conversation": conversation, "reply": reply.id}
        return await _reply_in(self._turn(frame, id))

    async def regenerate(self, conversation: str, reply_to: str, *, id: str | None = None) -> Message | None:
        """Return another answer to the user's message `reply_to`. All that followed it is superseded."""
        frame = {"type": "regenerate", "conversation": conversation, "reply_to": reply_to}
        return await _reply_in(self._turn(frame, id))

    async def restore(self, conversation: str, message: str) -> None:
        """Return to the branch of the superseded message with this id."""
        await self.request("POST", "conversations", conversation, "messages", message, "restore")

    async def _turn(self, opening: Json, id: str | None) -> AsyncGenerator[Event, None]:
        """Send a frame that starts a turn, and yield that turn's events."""
        id = id or uuid4().hex
        send = opening | {"id": id}
        accepted, seen = None, _SeenReply()
        async with aclosing(self._frames(lambda: send)) as frames:
            async for frame in frames:
                if isinstance(frame, Reconnecting):
                    yield frame
                elif frame["type"] == "accepted" and not accepted:
                    yield (accepted := _from_json(Accepted, frame))
                    if not accepted.reply:
                        return
                elif frame.get("reply_to") in (id, opening.get("reply_to", id)):
                    for event in seen.events(frame):
                        yield event
                    if frame["type"] == "done":
                        return

    async def follow(self, conversation: str, after: int = 0) -> AsyncGenerator[Message, None]:
        """Yield the messages whose `seq` is above `after`, and then each new one, whoever writes it."""

        def subscribe() -> Json:
            return {"type": "subscribe", "conversation": conversation, "after": after}

        async with aclosing(self._frames(subscribe)) as frames:
            async for frame in frames:
                match frame:
                    case {"type": "message" | "done", "message": dict(shown)}:
                        yield (message := _from_json(Message, shown))
                        after = max(after, message.seq)
                    case {"type": "deleted", "messages": None}:
                        after = 0  # The conversation is gone, and one that takes its id starts over.

    async def cancel(self, conversation: str, reply_to: str | None = None) -> None:
        """Stop the reply to the message `reply_to`, or else whichever is in progress.

        What it has written is kept, and ends its stream.
        """
        async with self._socket({"type": "cancel", "conversation": conversation, "reply_to": reply_to}):
            pass

    async def conversations(self, limit: int = 100, *, write_titles: bool = True) -> list[Json]:
        """Return the user's conversations, most recently active first. Upkeep then titles the new ones."""
        listed = await self.request("GET", "conversations", limit=limit, write_titles=write_titles)
        return list(listed["conversations"])

    async def messages(self, conversation: str, after: int = 0) -> AsyncIterator[Message]:
        """Yield the stored messages whose `seq` is above `after`, oldest first."""
        path = ("conversations", conversation, "messages")
        while page := (await self.request("GET", *path, after=after, limit=_PAGE))["messages"]:
            for message in page:
                yield _from_json(Message, message)
            after = page[-1]["seq"]

    async def add_messages(
        self, conversation: str, messages: Iterable[Any], *, id: str | None = None
    ) -> list[str]:
        """Store messages without a reply, and return their ids once they can be recalled.

        Each is a dict in OpenAI's format or in ours, or a message of OpenAI's SDK. One without an id gets
        one made from `id` and its place, so that a second call with the same `id` adds nothing.
        """
        stored = list(_for_log(messages, id or uuid4().hex))
        for batch in _batches(stored):
            await self._post_patiently(conversation, "messages", {"messages": batch}, wait=True)
        return [message["id"] for message in stored]

    async def context(
        self, conversation: str, text: str | None = None, *, max_tokens: int, instructions: str | None = None
    ) -> Context:
        """Return a prompt for your own model that answers `text`, or else the message that was added last."""
        body = {"text": text, "max_tokens": max_tokens, "instructions": instructions}
        return _from_json(Context, await self._post_patiently(conversation, "context", body))

    async def import_messages(self, conversation: str, messages: Iterable[Any]) -> None:
        """Store a long history as `add_messages` does, but try only once, and do not wait for its index."""
        for batch in _batches(list(_for_log(messages, uuid4().hex))):
            await self.request("POST", "conversations", conversation, "messages", body={"messages": batch})

    async def upload(self, id: str, filename: str, data: bytes, *, conversation: str | None = None) -> Json:
        """Store a document, for one conversation or for all, and wait until it is searchable."""
        options = {"filename": filename, "conversation": conversation, "wait": True}
        return await self.request("PUT", "documents", id, body=data, **options)

    async def recall(self, query: str, max_tokens: int = 1000) -> list[Json]:
        """Search all of the user's conversations, and return passages, best first."""
        found = await self.request("POST", "recall", body={"query": query, "max_tokens": max_tokens})
        return list(found["passages"])

    async def tools(self) -> list[Json]:
        """Return the definitions of the memory tools, in OpenAI's format, to offer to a model."""
        return list((await self.request("GET", "tools"))["tools"])

    async def call_tool(self, name: str, /, **arguments: Any) -> Json:
        """Call a memory tool for the user. The result's `text` is what a model should be given."""
        return await self.request("POST", "tools", name, body=arguments)

    async def key_info(self) -> list[Json]:
        """Return the facts that are kept about the user: the pinned ones, then the newest."""
        return list((await self.request("GET", "key-info"))["facts"])

    async def remember(self, value: str, key: str | None = None) -> Json:
        """Store a pinned fact and return it."""
        return await self.request("POST", "key-info", body={"key": key, "value": value})

    async def forget(self, fact_id: str) -> None:
        """Erase a fact, and hide the turns that repeat it from the assistant."""
        await self.request("DELETE", "key-info", fact_id)

    async def sign_out(self) -> None:
        """End this client's token on the server. The service key cannot be ended."""
        await self.request("DELETE", "tokens", "current")

    async def request(self, method: str, *path: str, body: Json | bytes | None = None, **query: Any) -> Json:
        """Call any JSON route under /v1, as in `request("DELETE", "conversations", id)`."""
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Content-Type": "application/json"} if isinstance(body, dict) else {}
        if zone := self._zone():
            headers["X-Time-Zone"] = zone
        try:
            response = await self._http.request(
                method,
                "/".join(map(_path_segment, path)),
                params={name: value for name, value in query.items() if value is not None},
                headers={name.encode(): value.encode() for name, value in headers.items()},
                content=content,
            )
        except httpx.TransportError as error:
            raise self._unreachable(error) from error
        try:
            if response.is_success:
                return dict(response.json()) if response.content else {}
            raise ClientError.of(response.json()["error"])
        except (ValueError, LookupError, TypeError):
            problem = f"{self.url} answered {response.status_code}, but not as Threadkeep does."
            raise ClientError("bad_response", problem) from None

    async def _post_patiently(self, conversation: str, route: str, body: Json, **query: Any) -> Json:
        """Make a request that is safe to repeat, and repeat it while the server is away."""
        retries = _Retries(self._reconnect_seconds)
        while True:
            try:
                return await self.request("POST", "conversations", conversation, route, body=body, **query)
            except ClientError as error:
                await retries.wait_or_raise(error)

    async def _frames(self, opening: Callable[[], Json]) -> AsyncGenerator[Json | Reconnecting, None]:
        """Send the frame `opening()` and yield the server's frames, doing both again after a reconnect."""
        retries = _Retries(self._reconnect_seconds)
        while True:
            try:
                async with self._socket(opening()) as socket:
                    while True:
                        frame = await _receive(socket)
                        retries.reset()
                        yield frame
            except ClientError as error:
                if error.code in _WORTH_RECONNECTING and retries.give_up_at is None:
                    yield Reconnecting(error.message)
                await retries.wait_or_raise(error)

    @asynccontextmanager
    async def _socket(self, opening: Json) -> AsyncIterator[ClientConnection]:
        """Open a websocket, sign in and send the frame `opening`. Failures become `ClientError`."""
        url = f"ws{self.url[len('http') :]}/v1/ws"
        try:
            async with connect(url, max_size=None, proxy=self._may_use_proxy or None) as socket:
                await socket.send(json.dumps(self._auth))
                await _receive(socket)
                # Escaped, as UTF-8 cannot carry a lone surrogate.
                await socket.send(json.dumps(opening))
                yield socket
        except ConnectionClosed as error:
            if error.rcvd and error.rcvd.code == CloseCode.MESSAGE_TOO_BIG:
                raise ClientError("too_large", "The message is too large; upload it as a document.") from None
            raise self._unreachable(error) from error
        except (OSError, WebSocketException) as error:
            if process_exception(error):
                raise ClientError("bad_response", f"{self.url} refused the websocket: {error}") from error
            raise self._unreachable(error) from error

    def _zone(self) -> str | None:
        """Return the zone to send. The machine's offset is read each time, as its clocks may change."""
        return f"{datetime.now().astimezone():%z}" if self._time_zone == LOCAL_ZONE else self._time_zone

    def _unreachable(self, cause: Exception) -> ClientError:
        return ClientError("unreachable", f"Cannot reach {self.url}: {str(cause) or type(cause).__name__}")


class _Retries:
    """Growing pauses between attempts to reach the server, for at most `seconds` from the first failure."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.reset()

    def reset(self) -> None:
        self.give_up_at: float | None = None
        self._delay = _FIRST_DELAY

    async def wait_or_raise(self, error: ClientError) -> None:
        self.give_up_at = self.give_up_at or time.monotonic() + self._seconds
        if error.code not in _WORTH_RECONNECTING or time.monotonic() >= self.give_up_at:
            raise error
        await asyncio.sleep(self._delay * random.uniform(0.5, 1))
        self._delay = min(self._delay * 2, _LONGEST_DELAY)


class _SeenReply:
    """The reply as the caller has seen it, so that a resumed stream repeats none of it."""

    def __init__(self) -> None:
        self._pieces: list[str] = []

    def events(self, frame: Json) -> Iterator[Event]:
        """Yield the events for one frame, leaving out text that the caller already has."""
        match frame["type"]:
            case "delta" if frame["offset"]:
                self._pieces.append(frame["text"])
                yield Delta(frame["offset"], frame["text"])
            case "delta":
                yield from self._catch_up(frame["text"])
            case "tool":
                yield _from_json(ToolActivity, frame)
            case "done":
                yield from self._catch_up(frame["message"]["text"])
                yield _from_json(Message, frame["message"])
            case "error":
                raise ClientError.of(frame)

    def _catch_up(self, whole: str) -> Iterator[Delta]:
        """Yield the delta, if any, that turns the text seen so far into `whole`."""
        seen, self._pieces = "".join(self._pieces), [whole]
        if whole != seen:
            offset = len(seen) if whole.startswith(seen) else 0
            yield Delta(offset, whole[offset:])


async def _receive(socket: ClientConnection) -> Json:
    """Return the next frame. Raise an error frame that names no message, as it is about the stream."""
    frame: Json = json.loads(await socket.recv())
    if frame["type"] == "error" and not frame.get("reply_to"):
        raise ClientError.of(frame)
    return frame


async def _reply_in(events: AsyncIterator[Event]) -> Message | None:
    replies = [each async for each in events if isinstance(each, Message)]
    return replies[0] if replies else None


def _for_log(messages: Iterable[Any], id: str) -> Iterator[Json]:
    """Yield messages as the server takes them. A tool call is stored as one with its result."""
    calls: dict[str, Json] = {}
    for place, each in enumerate(messages):
        given = each.model_dump() if hasattr(each, "model_dump") else each
        if not isinstance(given, Mapping):
            raise ClientError(
                "invalid_input", "messages: give a list of dicts, each with a role and content."
            )
        message = {name: given[name] for name in given if given[name] is not None and name not in _NOT_STORED}
        for call in (asked := message.pop("tool_calls", ())):
            match call:
                case {"id": str(call_id), "function": {"name": name, "arguments": arguments}}:
                    calls[call_id] = {"name": name, "arguments": arguments}
                case _:
                    problem = "tool_calls: each needs an id, and a function with a name and arguments."
                    raise ClientError("invalid_input", problem)
        if "text" not in message:
            message["text"] = _text_of(message.pop("content", "") or message.pop("refusal", ""))
        if isinstance(message.get("created_at"), datetime):
            message["created_at"] = message["created_at"].isoformat()
        if message.get("role") == "developer":
            message["role"] = "system"
        if message["text"] or not asked:
            yield {"id": f"{id}-{place}"} | calls.pop(message.pop("tool_call_id", ""), {}) | message
    if calls:
        raise ClientError("invalid_input", f"tool_calls: add {next(iter(calls))!r} together with its result.")


def _text_of(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    if not all(isinstance(part, Mapping) and "text" in part for part in content):
        raise ClientError("invalid_input", "content: only text can be added, so leave out the other parts.")
    return "\n".join(part["text"] for part in content)


def _batches(messages: Sequence[Json]) -> Iterator[list[Json]]:
    """Yield the messages in lists that each fit one request."""
    batch: list[Json] = []
    size = 0
    for message in messages:
        more = len(json.dumps(message))
        if batch and (len(batch) == _PAGE or size + more > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += more
    if batch:
        yield batch


def _from_json(kind: type[_Record], data: Json) -> _Record:
    """Build a record from JSON, ignoring fields that a newer server has added."""
    return kind(**{each.name: data[each.name] for each in fields(kind) if each.name in data})


def _path_segment(id: str) -> str:
    """Escape an id for a URL's path, so that it cannot select another route, least of all in a DELETE."""
    if not id or "/" in id:
        raise ClientError("invalid_input", f"{id!r} is no id: it must not be empty or hold a slash.")
    return quote(id, safe="").replace(".", "%2E")
