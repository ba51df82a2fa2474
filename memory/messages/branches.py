"""A conversation's branches. One is live; the messages of the others are kept, marked as superseded.

The live messages need no links, since `turn` and `seq` put them in order. A superseded message names the
one that it `follows`, so a branch is the chain from its last message back to a live one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, tuple_
from sqlalchemy.orm.attributes import set_committed_value
from sqlmodel import Session, col, select, update

from memory.derived.summaries import changing_branch
from memory.derived.written_titles import drop_written_title
from memory.llm.budget import Budget
from memory.llm.model import MESSAGE_OVERHEAD
from memory.packing import batches
from memory.store.tables import IS_LIVE, IS_SUPERSEDED, Conversation, Message, Owner

OLDEST_FIRST = (col(Message.turn), col(Message.seq))
NEWEST_FIRST = (col(Message.turn).desc(), col(Message.seq).desc())

Place = tuple[int, int]
"""A message's `turn` and `seq`, which is the order of a conversation."""

_START: Place = (0, 0)
_END_OF_TURN = 2**31 - 1
_KEYS_A_QUERY = 500
_UPDATE_BY_KEY = update(Message).where(col(Message.pk) == bindparam("key"))
_OWNERS_SUPERSEDED = select(Message.pk).where(Message.owner_pk == bindparam("owner_pk"), IS_SUPERSEDED)


class _LinkedMessage(NamedTuple):
    pk: int
    id: str
    seq: int
    turn: int
    role: str
    tokens: int


@dataclass(frozen=True, slots=True)
class Branch:
    """The chain of messages that leads to one message: a live part, then a superseded part."""

    fork: Place = _START
    """The last live message that the branch includes."""
    own: Sequence[int] = ()
    """The keys of its superseded messages after that, oldest first."""

    def newest(self, most: int) -> ColumnElement[bool]:
        """Return a condition for the branch's live messages and its `most` newest superseded ones."""
        return (IS_LIVE & ~_after(self.fork)) | col(Message.pk).in_(self.own[-most:])


def _after(place: Place) -> ColumnElement[bool]:
    return tuple_(*OLDEST_FIRST) > place


def superseded_in(conversation: Conversation) -> ColumnElement[bool]:
    """Return a condition for the superseded messages of a conversation."""
    of_conversation = (col(Message.owner_pk) == conversation.owner_pk) & (
        col(Message.conversation_pk) == conversation.pk
    )
    return of_conversation & IS_SUPERSEDED


def branch_to(session: Session, conversation: Conversation, tip: int) -> Branch:
    """Return the branch that ends at the message whose `seq` is `tip`. A `tip` of 0 gives the empty one."""
    places = select(Message.turn, Message.seq).where(Message.conversation_pk == conversation.pk, IS_LIVE)
    if live := session.exec(places.where(Message.seq == tip)).first():
        return Branch((live[0], live[1]))
    rows = session.exec(select(Message.seq, Message.pk, Message.follows).where(superseded_in(conversation)))
    links, own = {seq: (pk, follows or 0) for seq, pk, follows in rows}, []
    while tip in links:
        pk, tip = links.pop(tip)
        own.append(pk)
    turn, seq = session.exec(places.where(Message.seq == tip)).first() or _START
    return Branch((turn, seq), own[::-1])


def branch_before(session: Session, conversation: Conversation, question: Message) -> Branch:
    """Return the branch that leads up to a user's message, without that message."""
    if not question.superseded:
        return Branch((question.turn - 1, _END_OF_TURN))
    branch = _keeping_last_turn(session, branch_to(session, conversation, question.seq))
    return Branch(branch.fork, branch.own[:-1])


def branch_through(session: Session, conversation: Conversation, message: Message) -> Branch:
    """Return the branch that holds a superseded message, and goes on to the newest message after it."""
    later = select(Message.seq, Message.follows).where(
        superseded_in(conversation), Message.turn >= message.turn
    )
    tip, reached = message.seq, {message.seq}
    for seq, follows in session.exec(later.order_by(*OLDEST_FIRST)):
        if follows in reached:
            tip = seq
            reached.add(seq)
    return _keeping_last_turn(session, branch_to(session, conversation, tip))


def _keeping_last_turn(session: Session, branch: Branch) -> Branch:
    """Let a branch that starts with a user's message keep the whole turn before it.

    That turn's reply may have come only after the message was superseded.
    """
    starts_turn = session.get_one(Message, branch.own[0]).role == "user"
    return Branch((branch.fork[0], _END_OF_TURN), branch.own) if starts_turn else branch


def rest_of_turn(turn: Sequence[Message], first: Message) -> list[Message]:
    """Return `first` and what follows it on its branch, among one turn's messages in the order of `seq`.

    A handoff's notes are left out.
    """
    rest = [first]
    for each in turn:
        is_next = each.follows == rest[-1].seq if first.superseded else not each.superseded
        if is_next and each.seq > first.seq and each.role != "system":
            rest.append(each)
    return rest


@dataclass(frozen=True, slots=True)
class Branches:
    """Moves one conversation between its branches, under the owner's lock."""

    session: Session
    owner: Owner
    conversation: Conversation
    budget: Budget
    replaceable: ColumnElement[bool]
    """Only these messages are ever superseded. The others belong to every branch."""
    changed: dict[str, bool] = field(default_factory=dict)
    """For the id of each message that `switch_to` has moved, whether it is now superseded."""

    def fork_of(self, branch: Branch) -> int:
        """Return the `seq` that a superseded message would follow if it branched off at the fork."""
        shared = select(Message.seq).where(self._live, ~_after(branch.fork), self.replaceable)
        return self.session.exec(shared.order_by(*NEWEST_FIRST).limit(1)).first() or 0

    def roles_leaving(self, branch: Branch, most: int) -> Sequence[str]:
        """Return the roles of up to `most` of the messages that a switch to `branch` would supersede."""
        return self.session.exec(select(col(Message.role)).where(self._leaving(branch)).limit(most)).all()

    def switch_to(self, branch: Branch) -> None:
        """Make `branch` the live one: restore its messages, and supersede those in their place."""
        leaving = self._read_links(self._leaving(branch))
        returning = [
            row
            for some in batches(branch.own, lambda _: 1, _KEYS_A_QUERY)
            for row in self._read_links(col(Message.pk).in_(some))
        ]
        if not (leaving or returning):
            return
        links = [self.fork_of(branch), *(row.seq for row in leaving[:-1])] if leaving else []
        first_turn = min(row.turn for row in (*leaving, *returning))
        drop_written_title(self.session, self.conversation.pk, first_turn)
        with changing_branch(self.session, self.conversation, first_turn, self.budget):
            self._set_superseded([*zip(leaving, links, strict=True), *((row, None) for row in returning)])
            # A question whose second answer failed has an answer again once the first is back.
            answered = {row.turn for row in returning if row.role == "assistant"}
            unanswered = select(Message).where(
                self._live, Message.status == "failed", Message.turn >= first_turn
            )
            for question in self.session.exec(unanswered).all():
                if question.turn in answered:
                    question.status = "complete"
        self.owner.branch_changes += 1

    @property
    def _live(self) -> ColumnElement[bool]:
        return (col(Message.conversation_pk) == self.conversation.pk) & IS_LIVE

    def _leaving(self, branch: Branch) -> ColumnElement[bool]:
        return self._live & _after(branch.fork) & self.replaceable

    def _read_links(self, chosen: ColumnElement[bool]) -> list[_LinkedMessage]:
        """Read the chosen messages, oldest first.

        They are plain rows, since a branch can hold thousands and the owner's lock is held.
        """
        self.session.flush()
        columns = select(*(getattr(Message, name) for name in _LinkedMessage._fields)).where(chosen)
        return list(
            map(_LinkedMessage._make, self.session.connection().execute(columns.order_by(*OLDEST_FIRST)))
        )

    def _set_superseded(self, marks: Sequence[tuple[_LinkedMessage, int | None]]) -> None:
        """Supersede each row that is given a message to follow, and restore the others."""
        values = [{"key": row.pk, "superseded": to is not None, "follows": to} for row, to in marks]
        self.session.connection().execute(_UPDATE_BY_KEY, values)
        # Not expired, since a caller may read them after the session has closed.
        follows = {row.pk: to for row, to in marks}
        for loaded in self.session:
            if isinstance(loaded, Message) and loaded.pk in follows:
                set_committed_value(loaded, "superseded", follows[loaded.pk] is not None)
                set_committed_value(loaded, "follows", follows[loaded.pk])
        gained = sum((row.tokens + MESSAGE_OVERHEAD) * (1 if to is None else -1) for row, to in marks)
        self.conversation.total_tokens = max(self.conversation.total_tokens + gained, 0)
        self.changed.update((row.id, to is not None) for row, to in marks)


def superseded_keys(session: Session, owner_pk: int) -> Sequence[int]:
    """Return the keys of an owner's superseded messages. They are valid until `branch_changes` rises."""
    return session.exec(_OWNERS_SUPERSEDED, params={"owner_pk": owner_pk}).all()


def relink_branches(session: Session, messages: Sequence[Message]) -> None:
    """Point the messages that follow these at an earlier one. Call it before these are deleted."""
    for conversation_pk in {each.conversation_pk for each in messages}:
        deleted = {each.seq: each for each in messages if each.conversation_pk == conversation_pk}
        here = (col(Message.owner_pk) == messages[0].owner_pk) & (
            col(Message.conversation_pk) == conversation_pk
        )
        staying = here & col(Message.seq).not_in(deleted)
        links = select(Message.follows).where(staying, IS_SUPERSEDED, col(Message.follows).in_(deleted))
        for broken in set(session.exec(links)):
            before = broken
            while before in deleted:
                message = deleted[before]
                live = select(Message.seq).where(staying, IS_LIVE, ~_after((message.turn, message.seq)))
                before = (
                    message.follows
                    if message.superseded
                    else session.exec(live.order_by(*NEWEST_FIRST).limit(1)).first() or 0
                )
            after = update(Message).where(staying, IS_SUPERSEDED, col(Message.follows) == broken)
            session.exec(after.values(follows=before))
