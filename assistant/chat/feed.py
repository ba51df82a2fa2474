"""One client's stream of events: in order, with no gap or repeat, in bounded memory."""

import asyncio
import time
from bisect import bisect
from collections import Counter, deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Self

from assistant import limits
from assistant.chat.replies import Replies
from assistant.delivery.events import (
    Accepted,
    BranchChanged,
    Deleted,
    Delta,
    Done,
    Event,
    Failure,
    Posted,
    message_json,
)
from assistant.delivery.hub import Hub
from assistant.monitoring import metrics
from memory.errors import NotFound, RateLimited, StorageError, TooLarge
from memory.llm.model import Json
from memory.messages.log import MessageLog, NewMessage
from memory.store.tables import Message

_REPLAY_PAGE = 50
_REPLAY_CHARS = 2**20
_EVENT_OVERHEAD = 200
_ANSWERED_KEPT = 8
_REPLY_FAILED = "The reply failed. Send the message again to retry it."


@dataclass(frozen=True, slots=True)
class _Replay:
    conversation: str
    after: int | None
    """None continues from what the client has been sent."""


@dataclass(frozen=True, slots=True)
class _RequestError:
    """An error about a request, which says nothing of any reply."""

    failure: Failure


@dataclass(slots=True)
class _Place:
    """What the client has been sent of one conversation."""

    through: int | None = None
    beyond: set[int] = field(default_factory=set)
    """Events from several nodes can arrive out of order."""
    streaming: tuple[str, int] | None = None
    awaited: Counter[str] = field(default_factory=Counter)
    """How many `done` events are owed for each message that this client sent."""
    asked: tuple[str, float] | None = None
    """The last message that this client sent and when, until its reply starts."""
    answered: tuple[str, ...] = ()
    """The last few messages whose reply it has. Another node's deltas can arrive after the log's copy."""
    last_seq_when_sent: int = 0
    """A superseded reply up to here is an earlier answer, not the one that is awaited."""
    resyncing: bool = False

    def is_news(self, seq: int) -> bool:
        if self.through is None:
            self.through = seq - 1
        if seq <= self.through or seq in self.beyond:
            return False
        self.beyond.add(seq)
        while self.through + 1 in self.beyond:
            self.through += 1
            self.beyond.remove(self.through)
        return True

    def note(self, message: Json) -> None:
        if message["role"] == "assistant" and message["reply_to"] and not message["superseded"]:
            self.answered = (message["reply_to"], *self.answered)[:_ANSWERED_KEPT]

    def forget(self, deleted: Deleted) -> list[Failure]:
        """The errors that are owed for messages which will now get no reply."""
        if deleted.messages is None:
            self.through, self.beyond = 0, set()
        self.answered = ()
        if self.streaming and deleted.covers(self.streaming[0]):
            self.streaming = None
        lost = [question for question in self.awaited if deleted.covers(question)]
        for question in lost:
            del self.awaited[question]
        return [Failure("deleted", "The message was deleted.", deleted.conversation, each) for each in lost]


class Feed:
    """Use it in a `with` block, call `send` and `subscribe`, and iterate over it."""

    def __init__(self, owner: str, hub: Hub, log: MessageLog, replies: Replies) -> None:
        self._owner, self._hub, self._log, self._replies = owner, hub, log, replies
        self._places: dict[str, _Place] = {}
        self._queue: deque[Event | _Replay | _RequestError] = deque()
        self._unread = 0
        self._ready = asyncio.Event()
        self.overflow: asyncio.Future[RateLimited] = asyncio.get_running_loop().create_future()
        """Resolves once the client has fallen too far behind. The feed then holds nothing more."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for conversation in list(self._places):
            self.unsubscribe(conversation)

    async def send(self, conversation: str, message: NewMessage) -> None:
        """Store a user's message. `accepted` follows, and then its reply."""
        place = self._follow(conversation)
        place.asked = (message.id, time.monotonic())
        # A client that leaves at once must not cut short the start of its reply.
        receipt = await asyncio.shield(self._replies.accept(self._owner, conversation, message, sender=self))
        self.put(Accepted(conversation, message.id, receipt.question.seq, receipt.is_answered))
        if receipt.is_answered:
            place.last_seq_when_sent = receipt.conversation.last_seq
            place.awaited[message.id] += 1
        if receipt.reply:
            self.put(Done.of(conversation, receipt.reply))
        elif receipt.is_repeat:
            # The reply may have ended while the receipt was on its way here.
            self._enqueue(_Replay(conversation, None))

    def subscribe(self, conversation: str, after: int) -> None:
        self._follow(conversation)
        self._enqueue(_Replay(conversation, after))

    def unsubscribe(self, conversation: str) -> None:
        if self._places.pop(conversation, None):
            self._hub.leave((self._owner, conversation), self)

    def put(self, event: Event) -> None:
        last = self._queue[-1] if self._queue else None
        if isinstance(event, Delta) and isinstance(last, Delta) and _continues(last, event):
            self._unread += len(event.text)
            self._queue[-1] = replace(last, text=last.text + event.text)
        else:
            self._enqueue(event)

    def refuse(self, failure: Failure) -> None:
        self._enqueue(_RequestError(failure))

    def resync(self, conversation: str, *, only_if_waiting: bool) -> None:
        place = self._places[conversation]
        is_waiting = place.awaited or place.streaming or place.beyond
        if place.through is not None and not place.resyncing and (is_waiting or not only_if_waiting):
            place.resyncing = True
            self._enqueue(_Replay(conversation, None))

    async def __aiter__(self) -> AsyncIterator[Event]:
        """Raises `RateLimited` if the client fell too far behind."""
        while True:
            while self._queue:
                item = self._queue.popleft()
                self._unread -= _size(item)
                if isinstance(item, _RequestError):
                    yield item.failure
                elif isinstance(item, _Replay):
                    async for event in self._replay(item):
                        yield event
                else:
                    for event in self._admit(item):
                        yield event
            if self.overflow.done():
                raise self.overflow.result()
            self._ready.clear()
            await self._ready.wait()

    def _follow(self, conversation: str) -> _Place:
        if conversation not in self._places:
            if len(self._places) >= limits.CONVERSATIONS_A_SOCKET:
                raise TooLarge(
                    f"A socket may follow {limits.CONVERSATIONS_A_SOCKET:,} conversations; unsubscribe."
                )
            self._places[conversation] = _Place()
            self._hub.follow((self._owner, conversation), self)
        return self._places[conversation]

    def _enqueue(self, item: Event | _Replay | _RequestError) -> None:
        if self.overflow.done():
            return
        self._unread += _size(item)
        self._queue.append(item)
        if self._unread > limits.UNREAD_CHARS:
            self._queue.clear()
            self.overflow.set_result(
                RateLimited("This client fell too far behind. Reconnect and subscribe.", code="slow_reader")
            )
        self._ready.set()

    def _admit(self, event: Event) -> list[Event]:
        """What the client still needs of `event`."""
        place = self._places.get(event.conversation or "")
        if place is None:
            return [event] if isinstance(event, Failure) else []
        match event:
            case Delta():
                return self._admit_delta(place, event)
            case Accepted():
                place.is_news(event.seq)
            case Posted():
                place.note(event.message)
                return [event] if place.is_news(event.message["seq"]) else []
            case Done():
                place.note(event.message)
                place.streaming = None
                return [event] * max(
                    place.awaited.pop(event.reply_to, 0), place.is_news(event.message["seq"])
                )
            case Deleted():
                return [event, *place.forget(event)]
            case BranchChanged():
                place.answered = ()  # A question whose reply is superseded can be answered again.
            case Failure(reply_to=str(question)):
                place.streaming = None
                del place.awaited[question]
        return [event]

    def _admit_delta(self, place: _Place, delta: Delta) -> list[Event]:
        if delta.reply_to in place.answered:
            return []
        sent = place.streaming[1] if place.streaming and place.streaming[0] == delta.reply_to else 0
        if delta.offset not in (0, sent):
            # The client joined in mid-reply, or has part of this piece: send what it lacks.
            draft = self._hub.draft((self._owner, delta.conversation))
            if delta.offset < sent or not draft or draft.reply_to != delta.reply_to:
                return []
            delta = replace(draft, offset=sent, text=draft.text[sent : delta.offset + len(delta.text)])
        place.streaming = (delta.reply_to, delta.offset + len(delta.text))
        if place.asked and place.asked[0] == delta.reply_to:
            metrics.first_token.observe(time.monotonic() - place.asked[1])
            place.asked = None
        return [delta]

    async def _replay(self, replay: _Replay) -> AsyncIterator[Event]:
        conversation = replay.conversation
        if (place := self._places.get(conversation)) is None:
            return
        place.resyncing = False
        try:
            last_seq, failed = await self._log.standing(
                self._owner, conversation, list(place.awaited), replay.after
            )
            if replay.after is not None:
                place.through, place.beyond, place.streaming = min(replay.after, last_seq), set(), None
            for question in failed:
                for event in self._admit(Failure("reply_failed", _REPLY_FAILED, conversation, question)):
                    yield event
            async for message in self._stored_after(conversation, place.through or 0):
                for event in self._admit(self._as_event(conversation, place, message)):
                    yield event
                # Deleted messages leave gaps that nothing will fill.
                place.through = max(place.through or 0, message.seq)
            place.beyond = {seq for seq in place.beyond if seq > (place.through or 0)}
        except StorageError as error:
            if replay.after is not None:
                yield Failure.of(error, conversation)
        # Deltas that queued up meanwhile are in the draft, or in a reply that has ended.
        if not place.streaming:
            self._queue = deque(
                item
                for item in self._queue
                if not (isinstance(item, Delta) and item.conversation == conversation)
            )
            self._unread = sum(map(_size, self._queue))
            if draft := self._hub.draft((self._owner, conversation)):
                self._enqueue(draft)

    async def _stored_after(self, conversation: str, seq: int) -> AsyncIterator[Message]:
        size = _REPLAY_PAGE
        while True:
            try:
                page = await self._log.page(self._owner, conversation, seq, size)
            except NotFound:
                return
            # A client that stalls holds on to the page, so it is cut short where messages are long.
            kept = bisect(list(accumulate(len(message.text) for message in page)), _REPLAY_CHARS) + 1
            is_last, page = len(page) < size and len(page) <= kept, page[:kept]
            for message in page:
                yield message
            if is_last:
                return
            seq, size = page[-1].seq, min(2 * kept, _REPLAY_PAGE)

    @staticmethod
    def _as_event(conversation: str, place: _Place, message: Message) -> Event:
        watched = message.reply_to in place.awaited or (
            place.streaming and place.streaming[0] == message.reply_to
        )
        is_earlier_answer = message.superseded and message.seq <= place.last_seq_when_sent
        if message.role == "assistant" and watched and not is_earlier_answer:
            return Done.of(conversation, message)
        return Posted(conversation, message_json(message))


def _continues(last: Delta, delta: Delta) -> bool:
    end = last.offset + len(last.text)
    return (last.conversation, last.reply_to, end) == (delta.conversation, delta.reply_to, delta.offset)


def _size(item: Event | _Replay | _RequestError) -> int:
    if isinstance(item, Posted | Done):
        return _EVENT_OVERHEAD + len(item.message["text"])
    return _EVENT_OVERHEAD + (len(item.text) if isinstance(item, Delta) else 0)
