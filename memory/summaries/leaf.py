"""One leaf of a conversation's summary tree, from reading its turns to storing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from memory.derived.summaries import IS_SUMMARISED, IS_VOIDED, branch_key
from memory.messages.branches import OLDEST_FIRST
from memory.store.tables import Conversation, Message, Summary
from memory.summaries.digest import Digest


@dataclass(frozen=True, slots=True)
class Leaf:
    """A range of turns that gets one summary, with its messages."""

    conversation_pk: int
    first_turn: int
    last_turn: int
    messages: Sequence[Message]
    """As they were when the work began."""

    @classmethod
    def read(cls, session: Session, conversation_pk: int, first_turn: int, last_turn: int) -> Self:
        chosen = select(Message).where(_in_turns(conversation_pk, first_turn, last_turn), IS_SUMMARISED)
        return cls(conversation_pk, first_turn, last_turn, session.exec(chosen.order_by(*OLDEST_FIRST)).all())

    def find_changes(self, session: Session) -> set[int]:
        """Return the keys of its messages that have since been deleted, or now have other words hidden."""
        texts = {each.pk: each.remembered_text for each in session.exec(select(Message).where(self._range))}
        return {each.pk for each in self.messages if texts.get(each.pk) != each.remembered_text}

    def reserve_place(self, session: Session, conversation: Conversation) -> bool:
        """Prepare the tree for this leaf: delete the voided one, or advance `summarised_through`.

        Returns False if the conversation has changed branch or moved on meanwhile.
        """
        live = select(Message.seq).where(self._range, IS_SUMMARISED).order_by(*OLDEST_FIRST)
        if list(session.exec(live)) != self._seqs:
            return False
        same = select(Summary).where(
            Summary.conversation_pk == self.conversation_pk,
            Summary.first_turn == self.first_turn,
            Summary.last_turn == self.last_turn,
        )
        if voided := session.exec(same.where(IS_VOIDED)).first():
            session.delete(voided)
            conversation.needs_merging = True
        elif self.first_turn == conversation.summarised_through + 1:
            conversation.summarised_through = self.last_turn
        else:
            return False
        return True

    def as_row(self, read: Digest, *, is_in_use: bool) -> Summary:
        """Build the summary's row. One that is not in use is kept in case its branch comes back."""
        first, last = (pick(self.messages, key=lambda message: message.created_at) for pick in (min, max))
        return Summary(
            conversation_pk=self.conversation_pk,
            first_turn=self.first_turn,
            last_turn=self.last_turn,
            started_at=first.created_at,
            ended_at=last.created_at,
            start_utc_offset=first.utc_offset,
            end_utc_offset=last.utc_offset,
            text=read.summary,
            passed_over=[message.id for message in read.passed_over] or None,
            branch_key=None if is_in_use else branch_key(self._seqs),
        )

    @property
    def _range(self) -> ColumnElement[bool]:
        return _in_turns(self.conversation_pk, self.first_turn, self.last_turn)

    @property
    def _seqs(self) -> list[int]:
        return [message.seq for message in self.messages]


def _in_turns(conversation_pk: int, first: int, last: int) -> ColumnElement[bool]:
    return (col(Message.conversation_pk) == conversation_pk) & col(Message.turn).between(first, last)
