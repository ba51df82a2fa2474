"""Going through an owner's messages in order, to hide those that retell something."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from sqlmodel import Session, col, select

from memory.derived.hiding import hide_spans
from memory.packing import batches
from memory.store.database import Database
from memory.store.owners import lock_owner_if_any
from memory.store.tables import WHOLE, Conversation, Message, Owner, Role

LONG_MESSAGE_CHARS = 1000
"""A message beyond this is about many things, so hiding its sentences may be enough."""
_PAGE = 200
_PAGE_TOKENS = 50_000
_HIDDEN_A_WRITE = 50

MessageAddress = tuple[str, str]
"""A conversation's id and a message's."""


class Scan(ABC):
    """Reads an owner's messages in order, and hides what `spans_to_hide` picks.

    A reply is always stored after what it drew on, so one pass follows any chain of replies.
    """

    def __init__(self, owner_pk: int, after: int = 0) -> None:
        self._owner_pk, self._through = owner_pk, after
        self._unfinished: set[int] = set()
        """Tool calls whose result had not arrived."""
        self._spans: dict[int, list[list[int]]] = {}
        self.found: dict[int, Role] = {}
        """The role of each message that has something to hide, by key."""

    async def run(self, database: Database) -> None:
        """Scan the messages and hide most of what is found, in short transactions. `finish` does the rest."""
        while await database.read(self._read_page):
            pass
        # Newest first, so that a scan which is cut short and begun again still finds where chains start.
        while len(self._spans) > _HIDDEN_A_WRITE:
            newest = heapq.nlargest(_HIDDEN_A_WRITE, self._spans)
            await database.write(self._lock_and_hide, newest)
            for pk in newest:
                del self._spans[pk]

    def finish(self, session: Session, owner: Owner) -> None:
        """Under the owner's lock, scan the messages that have arrived since `run`, and hide the rest."""
        while self._read_page(session):
            pass
        self._examine(session, self._unfinished)
        for some in batches(self._spans, lambda _: 1, _PAGE):
            self._hide(session, owner, some)

    @abstractmethod
    def spans_to_hide(self, session: Session, conversation: str, message: Message) -> list[list[int]]:
        """Return the spans of a message to hide, if any. It may be called twice for one message."""

    def _lock_and_hide(self, session: Session, pks: Sequence[int]) -> None:
        name = session.exec(select(Owner.name).where(Owner.pk == self._owner_pk)).first()
        if owner := name and lock_owner_if_any(session, name):
            self._hide(session, owner, pks)

    def _hide(self, session: Session, owner: Owner, pks: Sequence[int]) -> None:
        remaining = session.exec(select(Message).where(col(Message.pk).in_(pks))).all()
        hide_spans(session, owner, {message.pk: self._spans[message.pk] for message in remaining})

    def _read_page(self, session: Session) -> bool:
        """Examine the next page of messages. Returns whether there was one."""
        later = select(Message.pk, Message.tokens).where(
            Message.owner_pk == self._owner_pk, Message.pk > self._through
        )
        sizes = session.exec(later.order_by(col(Message.pk)).limit(_PAGE)).all()
        if not (page := next(batches(sizes, lambda size: size[1], _PAGE_TOKENS), None)):
            return False
        self._examine(session, {pk for pk, _ in page})
        self._through = page[-1][0]
        return True

    def _examine(self, session: Session, pks: set[int]) -> None:
        """Record the spans to hide in these messages, and which of them are unfinished tool calls."""
        chosen = select(Conversation.id, Message).join(Conversation).where(col(Message.pk).in_(pks))
        for conversation, message in session.exec(chosen.order_by(col(Message.pk))).all():
            if message.role == "tool" and message.status == "pending":
                self._unfinished.add(message.pk)
            if spans := self.spans_to_hide(session, conversation, message):
                self._spans[message.pk] = [WHOLE] if WHOLE in spans else spans
                self.found[message.pk] = message.role


def turn_answered_by(reply: Message) -> int:
    """Return the turn of the message that a reply answers.

    An imported reply has a turn of its own, and answers the message before it.
    """
    return reply.turn if reply.reply_to else reply.turn - 1


def question_before(session: Session, reply: Message) -> str:
    """Return the visible text of the user's message that a reply answers, or an empty string."""
    turn = (Message.conversation_pk == reply.conversation_pk, Message.turn == turn_answered_by(reply))
    question = session.exec(select(Message).where(*turn, Message.role == "user")).first()
    return question.visible_text if question else ""


def recalled_by(reply: Message) -> Iterator[MessageAddress]:
    """Yield the addresses of the messages that recall put in a reply's prompt, the best match first."""
    for source in reply.sources:
        if source.get("kind") == "message":
            yield str(source.get("conversation")), str(source.get("message_id"))
