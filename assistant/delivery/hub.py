"""Passes events to a conversation's followers, and signals to the parts of a node that act on them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from assistant.delivery.events import Deleted, Delta, Done, Event, Failure, Waiting

ConversationAddress = tuple[str, str]
"""An owner's name and a conversation's id."""


@dataclass(frozen=True, slots=True)
class Published:
    """An event with its conversation's address, as it is sent to other nodes."""

    address: ConversationAddress
    event: Event
    type: Literal["published"] = "published"


@dataclass(frozen=True, slots=True)
class Cancel:
    """A signal to stop the reply in progress in a conversation."""

    address: ConversationAddress
    only_for: list[str] | None = None
    """The ids of the messages whose reply is to stop; None for any."""
    type: Literal["cancel"] = "cancel"


@dataclass(frozen=True, slots=True)
class Erased:
    """A signal that an owner has erased something, which caches must now drop."""

    owner_pk: int
    type: Literal["erased"] = "erased"


@dataclass(frozen=True, slots=True)
class TokenEnded:
    """A signal that an access token has been ended, for whatever is still using it."""

    token_id: str
    type: Literal["token_ended"] = "token_ended"


Signal = Cancel | Erased | TokenEnded


class Follower(Protocol):
    """A receiver of the events of the conversations that it follows."""

    def put(self, event: Event) -> None:
        """Take an event. This must not block, since the reply that publishes it waits meanwhile."""

    def resync(self, conversation: str, *, only_if_waiting: bool) -> None:
        """Catch up from the log, since events may have been missed.

        With `only_if_waiting`, do so only if a reply or a missing message is still expected.
        """


@dataclass(slots=True)
class _ReplyInProgress:
    reply_to: str
    length: int = 0
    pieces: list[str] = field(default_factory=list)


class Hub:
    """Routes one node's events and signals, and keeps the text of replies in progress for late joiners."""

    def __init__(self) -> None:
        self._followers: dict[ConversationAddress, set[Follower]] = defaultdict(set)
        self._in_progress: dict[ConversationAddress, _ReplyInProgress] = {}
        self.signal_handlers: list[Callable[[Signal], None]] = []
        self.to_other_nodes: Callable[[Published | Signal], None] | None = None

    def follow(self, address: ConversationAddress, follower: Follower) -> None:
        self._followers[address].add(follower)

    def leave(self, address: ConversationAddress, follower: Follower) -> None:
        self._followers[address].discard(follower)
        if not self._followers[address]:
            del self._followers[address]

    def publish(self, address: ConversationAddress, event: Event, *, but: Follower | None = None) -> None:
        """Send an event to the conversation's followers on every node, except to the follower `but`."""
        self._deliver(address, event, but)
        if self.to_other_nodes:
            self.to_other_nodes(Published(address, event))

    def signal(self, signal: Signal) -> None:
        """Send a signal to its handlers on every node, including this one."""
        self.receive(signal)
        self.signal_other_nodes(signal)

    def signal_other_nodes(self, signal: Signal) -> None:
        if self.to_other_nodes:
            self.to_other_nodes(signal)

    def receive(self, news: Published | Signal) -> None:
        """Deliver an event or a signal on this node only."""
        if isinstance(news, Published):
            self._deliver(news.address, news.event, None)
        else:
            for handle in self.signal_handlers:
                handle(news)

    def reply_so_far(self, address: ConversationAddress) -> Delta | None:
        """Return all the text of the reply in progress as one delta, or None if there is no such reply."""
        reply = self._in_progress.get(address)
        return Delta(address[1], reply.reply_to, 0, "".join(reply.pieces)) if reply else None

    def resync(self, *, only_if_waiting: bool) -> None:
        """Have every follower catch up from the log. See `Follower.resync`."""
        if not only_if_waiting:
            self._in_progress.clear()
        for (_, conversation), followers in self._followers.items():
            for follower in followers:
                follower.resync(conversation, only_if_waiting=only_if_waiting)

    def _deliver(self, address: ConversationAddress, event: Event, but: Follower | None) -> None:
        """Update the text of the reply in progress, and pass the event to this node's followers."""
        if isinstance(event, Delta):
            if event.offset == 0:
                self._in_progress[address] = _ReplyInProgress(event.reply_to)
            reply = self._in_progress.get(address)
            if reply and (reply.reply_to, reply.length) == (event.reply_to, event.offset):
                reply.pieces.append(event.text)
                reply.length += len(event.text)
        elif (reply := self._in_progress.get(address)) and _ends_reply(event, reply):
            del self._in_progress[address]
        for follower in tuple(self._followers.get(address, ())):
            if follower is not but:
                follower.put(event)


def _ends_reply(event: Event, reply: _ReplyInProgress) -> bool:
    if isinstance(event, Deleted):
        return event.covers(reply.reply_to)
    return isinstance(event, Done | Failure | Waiting) and event.reply_to == reply.reply_to
