"""Passing events to whoever follows a conversation, and signals to whoever holds its state."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from assistant.delivery.events import Deleted, Delta, Done, Event, Failure

Address = tuple[str, str]
"""An owner's name and a conversation's id."""


@dataclass(frozen=True, slots=True)
class Published:
    address: Address
    event: Event
    type: Literal["published"] = "published"


@dataclass(frozen=True, slots=True)
class Cancel:
    address: Address
    only_for: list[str] | None = None
    """The ids of the messages whose reply is to stop; None for any."""
    type: Literal["cancel"] = "cancel"


@dataclass(frozen=True, slots=True)
class Erased:
    owner_pk: int
    type: Literal["erased"] = "erased"


@dataclass(frozen=True, slots=True)
class TokenEnded:
    token_id: str
    type: Literal["token_ended"] = "token_ended"


Signal = Cancel | Erased | TokenEnded


class Follower(Protocol):
    def put(self, event: Event) -> None:
        """Must not block: the reply that publishes waits for it."""

    def resync(self, conversation: str, *, only_if_waiting: bool) -> None:
        """Events may have been missed, so read the log."""


@dataclass(slots=True)
class _ReplyInProgress:
    reply_to: str
    length: int = 0
    pieces: list[str] = field(default_factory=list)


class Hub:
    def __init__(self) -> None:
        self._followers: dict[Address, set[Follower]] = defaultdict(set)
        self._drafts: dict[Address, _ReplyInProgress] = {}
        self.signal_handlers: list[Callable[[Signal], None]] = []
        self.to_other_nodes: Callable[[Published | Signal], None] | None = None

    def follow(self, address: Address, follower: Follower) -> None:
        self._followers[address].add(follower)

    def leave(self, address: Address, follower: Follower) -> None:
        self._followers[address].discard(follower)
        if not self._followers[address]:
            del self._followers[address]

    def publish(self, address: Address, event: Event, *, but: Follower | None = None) -> None:
        self._deliver(address, event, but)
        if self.to_other_nodes:
            self.to_other_nodes(Published(address, event))

    def signal(self, signal: Signal) -> None:
        self.receive(signal)
        self.signal_other_nodes(signal)

    def signal_other_nodes(self, signal: Signal) -> None:
        if self.to_other_nodes:
            self.to_other_nodes(signal)

    def receive(self, news: Published | Signal) -> None:
        """Act on this node only."""
        if isinstance(news, Published):
            self._deliver(news.address, news.event, None)
        else:
            for handle in self.signal_handlers:
                handle(news)

    def draft(self, address: Address) -> Delta | None:
        """The reply in progress, from its start."""
        draft = self._drafts.get(address)
        return Delta(address[1], draft.reply_to, 0, "".join(draft.pieces)) if draft else None

    def resync(self, *, only_if_waiting: bool) -> None:
        if not only_if_waiting:
            self._drafts.clear()
        for (_, conversation), followers in self._followers.items():
            for follower in followers:
                follower.resync(conversation, only_if_waiting=only_if_waiting)

    def _deliver(self, address: Address, event: Event, but: Follower | None) -> None:
        if isinstance(event, Delta):
            if event.offset == 0:
                self._drafts[address] = _ReplyInProgress(event.reply_to)
            draft = self._drafts.get(address)
            if draft and (draft.reply_to, draft.length) == (event.reply_to, event.offset):
                draft.pieces.append(event.text)
                draft.length += len(event.text)
        elif (draft := self._drafts.get(address)) and _ends(event, draft):
            del self._drafts[address]
        for follower in tuple(self._followers.get(address, ())):
            if follower is not but:
                follower.put(event)


def _ends(event: Event, draft: _ReplyInProgress) -> bool:
    if isinstance(event, Deleted):
        return event.covers(draft.reply_to)
    return isinstance(event, Done | Failure) and event.reply_to == draft.reply_to
