"""One client's stream of events: in order, with no gap or repeat, in bounded memory."""

import asyncio
import time
from bisect import bisect
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Self

from assistant import limits
from assistant.chat.replies import Receipt, Replies
from assistant.delivery.events import (
    Accepted,
    BranchChanged,
    Deleted,
    Delta,
    Done,
    Event,
    Failure,
    Posted,
    Waiting,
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
_EVENT_OVERHEAD_CHARS = 200
_ANSWERED_KEPT = 8
_REPLY_FAILED = "The reply failed. Send the message again to retry it."


@dataclass(frozen=True, slots=True)
class _Replay:
    """A queued request to send the client a conversation's stored messages."""

    conversation: str
    after: int | None
    """The `seq` to start after. None continues from what the client has been sent."""


@dataclass(frozen=True, slots=True)
class _RequestError:
    """An error about a client's request. Unlike other failures, it does not end a reply."""

    failure: Failure


@dataclass(slots=True)
class _ClientPosition:
    """What the client has been sent of one conversation."""

    through: int | None = None
    """It has been sent every message up to this `seq`. None until the first."""
    beyond: set[int] = field(default_factory=set)
    """The later `seq` numbers that it has been sent. Events from several nodes can arrive out of order."""
    streaming: tuple[str, int] | None = None
    """The id of the message being answered, and how many characters of the reply it has been sent."""
    awaited: Counter[str] = field(default_factory=Counter)
    """How many `done` events are owed for each message that this client sent."""
    last_question: tuple[str, float] | None = None
    """The last message that this client sent and when, until its reply starts."""
    answered: tuple[str, ...] = ()
    """The last few messages whose reply it has. Another node's deltas can arrive after the log's copy."""
    last_seq_when_sent: int = 0
    """A superseded reply up to here is an earlier answer, not the one that is awaited."""
    resyncing: bool = False
    open_calls: set[int] = field(default_factory=set)
    """The `seq` numbers of the tool calls that it has been sent without a result."""

    def mark_sent(self, seq: int) -> bool:
        """Record that the client is being sent message `seq`. Returns False if it has it already."""
        if self.through is None:
            self.through = seq - 1
        if seq <= self.through or seq in self.beyond:
            return False
        self.beyond.add(seq)
        while self.through + 1 in self.beyond:
            self.through += 1
            self.beyond.remove(self.through)
        return True

    def note_reply(self, message: Json) -> None:
        """If the message is a live reply, remember that its question has been answered."""
        if message["role"] == "assistant" and message["reply_to"] and not message["superseded"]:
            self.answered = (message["reply_to"], *self.answered)[:_ANSWERED_KEPT]

    def note_call(self, message: Json) -> bool:
        """Keep track of unfinished calls. Returns whether the message finishes one that the client has."""
        was_open = message["seq"] in self.open_calls
        if message["role"] == "tool" and message["status"] == "pending":
            self.open_calls.add(message["seq"])
            return False
        self.open_calls.discard(message["seq"])
        return was_open

    def apply_deletion(self, deleted: Deleted) -> list[Failure]:
        """Stop waiting for replies to deleted messages. Returns an error for each one that was awaited."""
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
    """One client's events, from all the conversations that it follows.

    Use it in a `with` block, call `send` and `subscribe`, and iterate over it.
    """

    def __init__(self, owner: str, hub: Hub, log: MessageLog, replies: Replies) -> None:
        self._owner, self._hub, self._log, self._replies = owner, hub, log, replies
        self._positions: dict[str, _ClientPosition] = {}
        self._queue: deque[Event | _Replay | _RequestError] = deque()
        self._unread_chars = 0
        self._ready = asyncio.Event()
        self.overflow: asyncio.Future[RateLimited] = asyncio.get_running_loop().create_future()
        """Resolves once the client has fallen too far behind. The feed then holds nothing more."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for conversation in list(self._positions):
            self.unsubscribe(conversation)

    async def send(self, conversation: str, message: NewMessage, replaces: str | None = None) -> None:
        """Store a user's message, perhaps in place of another. `accepted` follows, and then its reply."""
        self._follow(conversation).last_question = (message.id, time.monotonic())
        accepting = self._replies.accept(self._owner, conversation, message, self, replaces)
        await self._await_reply(conversation, message.id, accepting)

    async def answer_again(
        self, conversation: str, question: str, request: str, details: Json | None
    ) -> None:
        """Ask for another answer to a question. `accepted` follows for `request`, and then the reply."""
        self._follow(conversation).last_question = (question, time.monotonic())
        accepting = self._replies.answer_again(self._owner, conversation, question, request, details)
        await self._await_reply(conversation, request, accepting)

    async def _await_reply(self, conversation: str, id: str, accepting: Awaitable[Receipt]) -> None:
        """Acknowledge the client's request `id` once it is stored, and note that a reply is owed."""
        position = self._positions[conversation]
        # A client that leaves at once must not cut short the start of its reply.
        receipt = await asyncio.shield(accepting)
        self.put(Accepted(conversation, id, receipt.question.seq, receipt.is_answered))
        if receipt.is_answered:
            position.last_seq_when_sent = receipt.conversation.last_seq
            position.awaited[receipt.question.id] += 1
        if receipt.reply:
            self.put(Done.of(conversation, receipt.reply))
        elif receipt.is_repeat:
            # The reply may have ended while the receipt was on its way here.
            self._enqueue(_Replay(conversation, None))

    def subscribe(self, conversation: str, after: int) -> None:
        """Follow a conversation, starting with its stored messages whose `seq` is above `after`."""
        self._follow(conversation)
        self._enqueue(_Replay(conversation, after))

    def unsubscribe(self, conversation: str) -> None:
        if self._positions.pop(conversation, None):
            self._hub.leave((self._owner, conversation), self)

    def put(self, event: Event) -> None:
        """Queue an event for the client. Consecutive deltas of one reply are merged."""
        last = self._queue[-1] if self._queue else None
        if isinstance(event, Delta) and isinstance(last, Delta) and _continues(last, event):
            self._unread_chars += len(event.text)
            self._queue[-1] = replace(last, text=last.text + event.text)
        else:
            self._enqueue(event)

    def refuse(self, failure: Failure) -> None:
        """Queue an error about one of the client's requests."""
        self._enqueue(_RequestError(failure))

    def resync(self, conversation: str, *, only_if_waiting: bool) -> None:
        """Queue a replay of whatever the client has missed. See `Follower.resync`."""
        position = self._positions[conversation]
        is_waiting = position.awaited or position.streaming or position.beyond
        if position.through is not None and not position.resyncing and (is_waiting or not only_if_waiting):
            position.resyncing = True
            self._enqueue(_Replay(conversation, None))

    async def __aiter__(self) -> AsyncIterator[Event]:
        """Yield events as they come. Raises `RateLimited` if the client fell too far behind."""
        while True:
            while self._queue:
                item = self._queue.popleft()
                self._unread_chars -= _size(item)
                if isinstance(item, _RequestError):
                    yield item.failure
                elif isinstance(item, _Replay):
                    async for event in self._replay(item):
                        yield event
                else:
                    for event in self._events_to_send(item):
                        yield event
            if self.overflow.done():
                raise self.overflow.result()
            self._ready.clear()
            await self._ready.wait()

    def _follow(self, conversation: str) -> _ClientPosition:
        if conversation not in self._positions:
            if len(self._positions) >= limits.CONVERSATIONS_A_SOCKET:
                raise TooLarge(
                    f"A socket may follow {limits.CONVERSATIONS_A_SOCKET:,} conversations; unsubscribe."
                )
            self._positions[conversation] = _ClientPosition()
            self._hub.follow((self._owner, conversation), self)
        return self._positions[conversation]

    def _enqueue(self, item: Event | _Replay | _RequestError) -> None:
        """Add an item to the queue, or give up on the client if too much is unread."""
        if self.overflow.done():
            return
        self._unread_chars += _size(item)
        self._queue.append(item)
        if self._unread_chars > limits.UNREAD_CHARS:
            self._queue.clear()
            self.overflow.set_result(
                RateLimited("This client fell too far behind. Reconnect and subscribe.", code="slow_reader")
            )
        self._ready.set()

    def _events_to_send(self, event: Event) -> list[Event]:
        """Return what the client still needs of `event`, and record it as sent."""
        position = self._positions.get(event.conversation or "")
        if position is None:
            return [event] if isinstance(event, Failure) else []
        match event:
            case Delta():
                return self._deltas_to_send(position, event)
            case Accepted():
                position.mark_sent(event.seq)
            case Posted():
                position.note_reply(event.message)
                is_new = position.mark_sent(event.message["seq"])
                return [event] if position.note_call(event.message) or is_new else []
            case Done():
                position.note_reply(event.message)
                position.streaming = None
                return [event] * max(
                    position.awaited.pop(event.reply_to, 0), position.mark_sent(event.message["seq"])
                )
            case Waiting():
                position.streaming = None
            case Deleted():
                return [event, *position.apply_deletion(event)]
            case BranchChanged():
                position.answered = ()  # A question whose reply is superseded can be answered again.
            case Failure(reply_to=str(question)):
                position.streaming = None
                del position.awaited[question]
        return [event]

    def _deltas_to_send(self, position: _ClientPosition, delta: Delta) -> list[Event]:
        """Return the delta, adjusted to continue the text that the client has, or nothing if it cannot."""
        if delta.reply_to in position.answered:
            return []
        sent = position.streaming[1] if position.streaming and position.streaming[0] == delta.reply_to else 0
        if delta.offset not in (0, sent):
            # The client joined in mid-reply, or has part of this piece: send what it lacks.
            so_far = self._hub.reply_so_far((self._owner, delta.conversation))
            if delta.offset < sent or not so_far or so_far.reply_to != delta.reply_to:
                return []
            delta = replace(so_far, offset=sent, text=so_far.text[sent : delta.offset + len(delta.text)])
        position.streaming = (delta.reply_to, delta.offset + len(delta.text))
        if position.last_question and position.last_question[0] == delta.reply_to:
            metrics.first_token.observe(time.monotonic() - position.last_question[1])
            position.last_question = None
        return [delta]

    async def _replay(self, replay: _Replay) -> AsyncIterator[Event]:
        """Yield the failures and stored messages that the client lacks, then queue the reply in progress."""
        conversation = replay.conversation
        if (position := self._positions.get(conversation)) is None:
            return
        position.resyncing = False
        try:
            last_seq, halted = await self._log.last_seq_and_halted(
                self._owner, conversation, list(position.awaited), replay.after
            )
            if replay.after is not None:
                position.through, position.beyond, position.streaming = (
                    min(replay.after, last_seq),
                    set(),
                    None,
                )
            for question, status in halted.items():
                failure = Failure("reply_failed", _REPLY_FAILED, conversation, question)
                for event in self._events_to_send(
                    failure if status == "failed" else Waiting(conversation, question)
                ):
                    yield event
            async for message in self._stored_after(conversation, position.through or 0):
                for event in self._events_to_send(self._as_event(conversation, position, message)):
                    yield event
                # Deleted messages leave gaps that nothing will fill.
                position.through = max(position.through or 0, message.seq)
            position.beyond = {seq for seq in position.beyond if seq > (position.through or 0)}
        except StorageError as error:
            if replay.after is not None:
                yield Failure.of(error, conversation)
        # Deltas that queued up meanwhile are in the hub's reply so far, or in a reply that has ended.
        if not position.streaming:
            self._queue = deque(
                item
                for item in self._queue
                if not (isinstance(item, Delta) and item.conversation == conversation)
            )
            self._unread_chars = sum(map(_size, self._queue))
            if so_far := self._hub.reply_so_far((self._owner, conversation)):
                self._enqueue(so_far)

    async def _stored_after(self, conversation: str, seq: int) -> AsyncIterator[Message]:
        """Yield the conversation's messages after `seq`, reading them a page at a time."""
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
    def _as_event(conversation: str, position: _ClientPosition, message: Message) -> Event:
        """Return a stored message as `Done` if it is a reply that the client awaits, or else as `Posted`."""
        watched = message.reply_to in position.awaited or (
            position.streaming and position.streaming[0] == message.reply_to
        )
        is_earlier_answer = message.superseded and message.seq <= position.last_seq_when_sent
        if message.role == "assistant" and watched and not is_earlier_answer:
            return Done.of(conversation, message)
        return Posted(conversation, message_json(message))


def _continues(last: Delta, delta: Delta) -> bool:
    """Return whether `delta` starts where `last` ends, in the same reply."""
    end = last.offset + len(last.text)
    return (last.conversation, last.reply_to, end) == (delta.conversation, delta.reply_to, delta.offset)


def _size(item: Event | _Replay | _RequestError) -> int:
    """Return how many characters an item counts for against the limit on unread events."""
    if isinstance(item, Posted | Done):
        return _EVENT_OVERHEAD_CHARS + len(item.message["text"])
    return _EVENT_OVERHEAD_CHARS + (len(item.text) if isinstance(item, Delta) else 0)
