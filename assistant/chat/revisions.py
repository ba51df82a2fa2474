"""Changing a conversation's branch at its user's request: an edit, another answer or an earlier version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlmodel import Session, col, select

from assistant import limits
from assistant.chat.stopping import set_stopped
from assistant.delivery.events import BranchChanged, Posted, message_json
from assistant.delivery.hub import Cancel, ConversationAddress, Hub
from memory.errors import Conflict, InvalidInput, NotFound
from memory.llm.budget import Budget
from memory.messages.branches import Branch, Branches, branch_before, branch_through, branch_to
from memory.messages.log import (
    AWAITS_REPLY,
    find_conversation,
    find_message,
    find_reply,
    require_conversation,
)
from memory.pictures.store import stored_picture_ids
from memory.resent.waiting import close_waiting_turns
from memory.store.owners import lock_owner
from memory.store.tables import IS_LIVE, Message

_ATTEMPTS = "attempts"
"""In a question's details: the ids of the latest requests for another answer."""
_ATTEMPTS_KEPT = 100


@dataclass(frozen=True, slots=True)
class Revision:
    """What a change of branch did to the log."""

    changed: Mapping[str, bool] = field(default_factory=dict)
    """For the id of each message that changed branch, whether it is now superseded."""
    stopped: Sequence[str] = ()
    """The ids of the questions whose reply nobody waits for now."""
    added: Sequence[Message] = ()
    """The messages that were stored or finished along the way."""

    @property
    def superseded(self) -> list[str]:
        return [id for id, is_superseded in self.changed.items() if is_superseded]

    @property
    def restored(self) -> list[str]:
        return [id for id, is_superseded in self.changed.items() if not is_superseded]

    def announce(self, hub: Hub, address: ConversationAddress) -> None:
        """Stop the abandoned replies, and tell the conversation's followers. Call it after the commit."""
        conversation = address[1]
        if self.stopped:
            hub.signal(Cancel(address, list(self.stopped)))
        if self.changed:
            hub.publish(address, BranchChanged(conversation, self.superseded, self.restored))
        for message in self.added:
            hub.publish(address, Posted(conversation, message_json(message)))


class Reviser:
    """Revises one conversation inside a transaction. Creating it takes the owner's lock."""

    def __init__(self, session: Session, owner: str, conversation: str, budget: Budget) -> None:
        owner_row = lock_owner(session, owner)
        self._session, self.conversation = session, require_conversation(session, owner, conversation)
        replaceable = col(Message.role) != "system"
        self._branches = Branches(session, owner_row, self.conversation, budget, replaceable)

    def question(self, id: str) -> Message:
        """Return a message of the user's. Raises `NotFound`, or `InvalidInput` for any other message."""
        if (message := self._message(id)).role != "user":
            raise InvalidInput("Only a user's message can be edited or answered again.")
        return message

    def make_way(self, id: str, replaces: str) -> Revision:
        """Supersede the question `replaces` and all after it, unless its edit `id` is stored already."""
        if find_message(self._session, self.conversation, id):
            return Revision()
        return self._switch_to(branch_before(self._session, self.conversation, self.question(replaces)))

    def ask_again(self, question: Message, request: str) -> Revision:
        """Supersede all that follows a question, and queue it. `request` is the id of the request."""
        revision = Revision()
        # An answer that is still being written is the other answer.
        if question.status != "pending" or question.superseded:
            revision = self._switch_to(branch_to(self._session, self.conversation, question.seq))
        if question.status != "pending":
            question.status = "queued"
        details = question.details or {}
        question.details = details | {_ATTEMPTS: [*details.get(_ATTEMPTS, []), request][-_ATTEMPTS_KEPT:]}
        return revision

    def restore(self, id: str) -> Revision:
        """Return to the branch of a superseded message. A live one changes nothing."""
        if not (message := self._message(id)).superseded:
            return Revision()
        return self._switch_to(branch_through(self._session, self.conversation, message))

    def _message(self, id: str) -> Message:
        if message := find_message(self._session, self.conversation, id):
            return message
        raise NotFound(f"There is no message {id!r}.")

    def _switch_to(self, branch: Branch) -> Revision:
        self._check_may_leave(branch)
        closed = close_waiting_turns(self._session, self.conversation)
        awaiting = select(Message).where(
            Message.conversation_pk == self.conversation.pk, AWAITS_REPLY, IS_LIVE
        )
        pending = self._session.exec(awaiting).all()
        self._branches.switch_to(branch)
        abandoned = [each for each in pending if each.superseded or find_reply(self._session, each)]
        for question in abandoned:
            set_stopped(question, True)
        return Revision(self._branches.changed, [question.id for question in abandoned], closed)

    def _check_may_leave(self, branch: Branch) -> None:
        if self.conversation.silenced:
            raise Conflict(
                "A person has this conversation, so its messages cannot be replaced now.", code="handed_off"
            )
        leaving = self._branches.roles_leaving(branch, limits.REPLACED_MESSAGES + 1)
        if len(leaving) > limits.REPLACED_MESSAGES:
            raise Conflict(
                f"That would replace more than {limits.REPLACED_MESSAGES:,} messages. Send a new one.",
                code="too_far_back",
            )
        if "agent" in leaving:
            raise Conflict(
                "That would replace what a person wrote to you. Send a new message instead.",
                code="answered_by_person",
            )


def was_asked_again(question: Message, request: str) -> bool:
    """Return whether this request for another answer has been acted on already."""
    return request in (question.details or {}).get(_ATTEMPTS, [])


def pictures_of_edit(session: Session, owner: str, conversation: str, id: str, replaces: str) -> list[str]:
    """Return the pictures of an edit that names none: those that the message which it replaces still has."""
    if (row := find_conversation(session, owner, conversation)) is None:
        return []
    if repeated := find_message(session, row, id):
        return repeated.pictures or []
    original = find_message(session, row, replaces)
    listed = (original.pictures if original else None) or []
    stored = stored_picture_ids(session, row.pk, listed)
    return [picture for picture in listed if picture in stored]
