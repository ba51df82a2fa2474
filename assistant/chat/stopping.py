"""Asking for a reply to stop. That is kept with the question, so it holds on any node and in a queue."""

from sqlmodel import Session

from memory.messages.log import find_conversation, find_message
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Message

_STOP = "stop"


def is_stopped(question: Message) -> bool:
    return bool((question.details or {}).get(_STOP))


def set_stopped(question: Message, stopped: bool) -> None:
    """Add or remove the request to stop a question's reply."""
    if stopped != is_stopped(question):
        others = {name: value for name, value in (question.details or {}).items() if name != _STOP}
        question.details = others | ({_STOP: True} if stopped else {})


def can_stop(session: Session, owner: str, conversation: str, id: str) -> bool:
    return _find_stoppable(session, owner, conversation, id) is not None


def _find_stoppable(session: Session, owner: str, conversation: str, id: str) -> Message | None:
    """Return the question if it awaits a reply that nobody has asked to stop."""
    row = find_conversation(session, owner, conversation)
    question = find_message(session, row, id) if row else None
    is_awaiting = question and question.role == "user" and question.status == "pending"
    return question if question and is_awaiting and not is_stopped(question) else None


def ask_to_stop(session: Session, owner: str, conversation: str, id: str) -> None:
    lock_owner_if_any(session, owner)
    if question := _find_stoppable(session, owner, conversation, id):
        set_stopped(question, True)
