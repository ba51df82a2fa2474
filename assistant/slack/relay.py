"""Finds what Slack lacks of a conversation that is handed off, and makes it owed.

Agents' messages, the notes about the handoff and the reply after a hand-back are stored by parts that know
nothing of Slack, on any node. They are therefore read from the log, and each gets one `ReplyTarget`.
Every function that writes needs the owner's lock.
"""

from typing import Any

from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from assistant.slack.events import is_direct
from assistant.slack.tables import OWED, Relay, ReplyTarget
from assistant.support.tables import Handoff
from memory.store.tables import HANDOFF_EVENT, IS_LIVE, Conversation, HandoffEvent, Message, Owner

_RELEASES: tuple[HandoffEvent, ...] = ("left", "lapsed", "dismissed")
_TOLD: tuple[HandoffEvent, ...] = ("asked", "withdrawn", "joined", "unreadable", *_RELEASES)

_FROM_THE_DESK = (col(Message.role) == "agent") | ((col(Message.role) == "system") & HANDOFF_EVENT.in_(_TOLD))
_IS_REPLY = (col(Message.role) == "assistant") & col(Message.reply_to).is_not(None) & IS_LIVE


def relays_with_work(session: Session, owners: str) -> set[tuple[str, int]]:
    """Return the owner and key of each conversation whose relay must be opened, advanced or closed.

    `owners` is the prefix of this workspace's owners.
    """
    found = select(Owner.name, Conversation.pk).join(Conversation).where(col(Owner.name).startswith(owners))
    handed_off, relayed = select(Handoff.conversation_pk), select(Relay.conversation_pk)
    unopened = found.where(col(Conversation.pk).in_(handed_off), col(Conversation.pk).not_in(relayed))
    behind = found.join(Relay).where(
        col(Conversation.pk).in_(relayed),
        (col(Conversation.last_seq) > Relay.through_seq) | col(Conversation.pk).not_in(handed_off),
    )
    return {*session.exec(unopened), *session.exec(behind)}


def open_relay(session: Session, conversation: Conversation, after_seq: int = 0) -> Relay | None:
    """Return the conversation's relay. Open one if the desk has written since `after_seq`, or may yet."""
    if relay := session.get(Relay, conversation.pk):
        return relay
    here = (Message.conversation_pk == conversation.pk, Message.seq > after_seq)
    unseen = select(Message.seq).where(*here, _FROM_THE_DESK, col(Message.id).not_in(_shown(conversation)))
    first = session.exec(unseen.order_by(col(Message.seq)).limit(1)).first()
    if first is None and session.get(Handoff, conversation.pk) is None:
        return None
    relay = _at_last_question(
        session, conversation, through_seq=first - 1 if first else conversation.last_seq
    )
    session.add(relay)
    return relay


def advance_relay(session: Session, conversation: Conversation, relay: Relay) -> None:
    """Make the new messages owed, in the order of the log, and close the relay if no more can come."""
    owed = select(ReplyTarget.question).where(ReplyTarget.conversation_pk == conversation.pk, OWED)
    being_answered = set(session.exec(owed))
    later = select(Message, col(Message.id).in_(_shown(conversation))).where(
        Message.conversation_pk == conversation.pk,
        Message.seq > relay.through_seq,
        _FROM_THE_DESK | _IS_REPLY,
    )
    place = relay.model_dump(exclude={"through_seq"})
    relay.through_seq = conversation.last_seq
    for message, is_shown in session.exec(later.order_by(col(Message.seq))).all():
        if message.role == "assistant":
            question, reply = None if is_shown else message.reply_to, message.id
        else:
            question, reply = _reopened_by(session, conversation, message), None
            if not is_shown:
                session.add(ReplyTarget(**place, question="", message=message.id))
        if question in being_answered:
            # Its target may show this reply, or the one that the takeover stopped. That is known afterwards.
            relay.through_seq = min(relay.through_seq, message.seq - 1)
        elif question:
            session.add(ReplyTarget(**place, question=question, message=reply))
            being_answered.add(question)
    if relay.through_seq == conversation.last_seq and session.get(Handoff, conversation.pk) is None:
        session.flush()
        session.delete(relay)


def _shown(conversation: Conversation) -> SelectOfScalar[Any]:
    """Select the ids of the conversation's messages that have a target."""
    return select(ReplyTarget.message).where(
        ReplyTarget.conversation_pk == conversation.pk, col(ReplyTarget.message).is_not(None)
    )


def _reopened_by(session: Session, conversation: Conversation, note: Message) -> str | None:
    """Return the id of the question that a leaving agent gave back, if it has no reply yet."""
    if note.handoff_event not in _RELEASES or conversation.silenced:
        return None
    its_question = select(Message.id).where(
        Message.conversation_pk == conversation.pk,
        Message.seq == note.turn,
        col(Message.status).in_(("pending", "failed")),
    )
    return session.exec(its_question).first()


def _at_last_question(session: Session, conversation: Conversation, through_seq: int) -> Relay:
    """Return a relay to where the last question was asked or, without one, to the conversation itself."""
    newest = select(ReplyTarget).where(ReplyTarget.conversation_pk == conversation.pk)
    if last := session.exec(newest.order_by(col(ReplyTarget.pk).desc()).limit(1)).first():
        place = last.model_dump(include={"channel", "thread_ts", "user", "user_team"})
    else:
        _, team, id = session.get_one(Owner, conversation.owner_pk).name.split(":")
        if is_direct(conversation.id):
            place = {"channel": conversation.id, "user": id, "user_team": team}
        else:
            place = {"channel": id, "thread_ts": conversation.id, "user": "", "user_team": team}
    return Relay(conversation_pk=conversation.pk, through_seq=through_seq, **place)
