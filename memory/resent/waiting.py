"""Turns that wait for the results of a client's tools.

A waiting turn holds no lease, and nothing depends on its client's return. The next message closes it, and
results that come even later open it again, as when a tool is itself an agent in the same conversation.
"""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.derived.summaries import outdate_summaries
from memory.key_info.secret_marking import mark_secrets
from memory.llm.model import Json, ToolCall, Usage
from memory.llm.tokens import count_tokens
from memory.messages.calls import (
    CLIENT,
    ROUND,
    SAID,
    argument_details,
    calls_for,
    client_side,
    drop_carried_details,
    pause_of,
    pauses,
    reply_opening,
    said_with,
    written_arguments,
)
from memory.messages.log import NewMessage, add_message, find_conversation, find_message, find_reply
from memory.resent.request import demands_call, set_status
from memory.search.index.messages import client_tool_name
from memory.store.tables import IS_PENDING, IS_TOOL_CALL, Conversation, Message

NO_RESULT = "The client sent no result."
CLOSED = "closed"
"""Marks the details of a reply that only holds what was said before the client left its turn."""

_PARTS = "parts"
"""In a reply's details: how it divides among the responses that its client got."""
_TURNS_WITH_OPEN_CALLS = select(Message.turn).where(
    Message.conversation_pk == bindparam("conversation_pk"), IS_PENDING, col(Message.reply_to).is_not(None)
)


@dataclass(frozen=True, slots=True)
class Part:
    """What one request of a turn is answered with: calls for the client, or else the end of the reply."""

    text: str
    usage: Usage
    cut_off: bool = False
    calls: Sequence[ToolCall] = ()


def client_call(call: ToolCall, details: Json, *, pause: int = 0) -> NewMessage:
    """Return a client's call as a pending tool message.

    A new call is known by the id of its row, as a provider's may be long or repeated. One that is given its
    `pause` came from the client, and keeps its id.
    """
    id = f"call_{secrets.token_hex(12)}"
    known = {"id": call.id if pause else id, "name": call.name, "pause": pause}
    details = details | argument_details(call.arguments) | {CLIENT: known}
    return NewMessage(id, "tool", "", client_tool_name(call.name), details=details, status="pending")


def pause_turn(question: Message, calls: Sequence[Message], usage: Usage) -> None:
    """Make a question wait, and number the calls that now go to its client. `calls` are all of its turn's."""
    number = max(map(pause_of, calls)) + 1
    handed = [call for call in calls if client_side(call) and call.status == "pending"]
    for call in handed:
        spent = {"usage": asdict(usage)} if call is handed[0] else {}
        call.details = (call.details or {}) | {CLIENT: client_side(call) | {"pause": number} | spent}
    set_status(question, "waiting")


def with_parts(reply: NewMessage, calls: Sequence[Message]) -> NewMessage:
    """Return a turn's whole reply, given its last part: the text and usage of all its requests.

    It records where each part lies, so that any request can be answered again.
    """
    if not (by_number := pauses(calls)):
        return reply
    details, spans, opening = reply.details or {}, {}, ""
    for number, pause in by_number.items():
        spans[str(number)] = [len(opening), len(opening) + len(said_with(pause).strip())]
        opening += reply_opening([said_with(pause)])
    text = opening + reply.text if reply.text else opening.rstrip()
    last = details.get("usage", {})
    usage = sum(map(_usage_of, by_number.values()), Usage(**last))
    parts = {"pauses": spans, "last_start": len(opening), "last_usage": last}
    details = details | {"usage": asdict(usage), _PARTS: parts}
    return replace(reply, text=text, tokens=count_tokens(text), details=details)


def close_waiting_turns(session: Session, conversation: Conversation) -> list[Message]:
    """Close the conversation's waiting turns, and return the messages that this finishes or adds."""
    # Every new message comes this way, so the first look is one read of the index of pending rows.
    turns = session.connection().scalars(_TURNS_WITH_OPEN_CALLS, {"conversation_pk": conversation.pk}).all()
    if not turns:
        return []
    questions = select(Message).where(Message.conversation_pk == conversation.pk, col(Message.seq).in_(turns))
    waiting = session.exec(questions.where(Message.status == "waiting")).all()
    return [message for question in waiting for message in close_turn(session, conversation, question)]


def close_turn(session: Session, conversation: Conversation, question: Message) -> list[Message]:
    """End a waiting turn with no further model call, and return the messages that this finishes or adds.

    What was said so far becomes its reply. Where the client demanded a call, the call is its answer, so the
    arguments are part of that.
    """
    calls = calls_for(session, question)
    changed = [call for call in calls if call.status == "pending"]
    for call in changed:
        call.status, call.text, call.tokens = "cancelled", NO_RESULT, count_tokens(NO_RESULT)
    last = [*pauses(calls).values()][-1:] if demands_call(question) else []
    answer = "\n".join(written_arguments(call) for pause in last for call in pause if not call.hidden)
    reply = with_parts(NewMessage(new_reply_id(), "assistant", answer, details={CLOSED: True}), calls)
    set_status(question, "complete")
    if reply.text:
        changed.append(add_message(session, conversation, reply, question))
        mark_secrets(session, changed[-1:])
    for call in calls:
        drop_carried_details(call)
    if changed and question.turn <= conversation.summarised_through:
        outdate_summaries(session, [question])
    return changed


def new_reply_id() -> str:
    return f"reply-{secrets.token_hex(8)}"


def text_of_pause(pause: Sequence[Message], reply: Message | None) -> str:
    """Return the text that went with a pause's calls. Once the turn has a reply, that holds it."""
    spans = (reply.details or {}).get(_PARTS, {}).get("pauses", {}) if reply else {}
    if reply and (span := spans.get(str(pause_of(pause[0])))):
        return reply.text[slice(*span)]
    return said_with(pause)


def read_next_pause(
    session: Session, owner: str, conversation: str, question_id: str, after: int
) -> Part | None:
    """Return the pause that follows pause `after`, if it has come."""
    row = find_conversation(session, owner, conversation)
    if not (question := row and find_message(session, row, question_id)):
        return None
    calls = calls_for(session, question)
    pause = next((pause for number, pause in pauses(calls).items() if number > after), None)
    if pause is None:
        return None
    return part_of_pause(pause, find_reply(session, question))


def part_of_pause(pause: Sequence[Message], reply: Message | None) -> Part:
    """Return what the client gets at a pause, given its turn's reply if that has come."""
    asked = [
        ToolCall(client_side(call)["id"], client_side(call)["name"], written_arguments(call))
        for call in pause
    ]
    cut_off = bool((pause[0].details or {}).get("cut_off"))
    return Part(text_of_pause(pause, reply), _usage_of(pause), cut_off, asked)


def read_last_part(session: Session, owner: str, conversation: str, reply_id: str) -> Part | None:
    """Return the last part of a stored reply, or None if it has been deleted."""
    row = find_conversation(session, owner, conversation)
    reply = row and find_message(session, row, reply_id)
    return last_part(reply) if reply else None


def last_part(reply: Message) -> Part:
    """Return the part of a reply that follows its last pause."""
    details = reply.details or {}
    parts = details.get(_PARTS, {"last_start": 0, "last_usage": details.get("usage", {})})
    return Part(reply.text[parts["last_start"] :], Usage(**parts["last_usage"]), bool(details.get("cut_off")))


def _usage_of(pause: Sequence[Message]) -> Usage:
    return Usage(**client_side(pause[0]).get("usage", {}))


@erasure_rule(Message)
def _end_turns_without_open_calls(session: Session, erasure: Erasure) -> None:
    """End each waiting turn whose last open call is being deleted, since no result can continue it."""
    deleted = {
        each.pk: each for each in erasure.deleted_messages if each.status == "pending" and pause_of(each)
    }
    for conversation_pk, turn in {(call.conversation_pk, call.turn) for call in deleted.values()}:
        its = select(Message).where(Message.conversation_pk == conversation_pk, Message.seq == turn)
        if question := session.exec(its.where(Message.status == "waiting")).first():
            calls = calls_for(session, question)
            if all(call.status != "pending" or call.pk in deleted for call in calls):
                set_status(question, "complete")
                for call in calls:
                    drop_carried_details(call)


@erasure_rule(Message)
def _drop_words_of_paused_turns(session: Session, erasure: Erasure) -> None:
    """Drop the text and reasoning that unfinished turns hold. They may retell anything, and wait for ever."""
    has_said = col(Message.details)[SAID].as_string().is_not(None)
    paused = select(Message.conversation_pk, Message.turn).where(
        Message.owner_pk == erasure.owner.pk, IS_TOOL_CALL, has_said
    )
    for conversation_pk, turn in session.exec(paused.distinct()).all():
        its = select(Message).where(
            Message.conversation_pk == conversation_pk, Message.turn == turn, IS_TOOL_CALL
        )
        calls = session.exec(its).all()
        if any(map(_holds_words, calls)):
            for call in calls:
                drop_carried_details(call)


def _holds_words(call: Message) -> bool:
    details = call.details or {}
    return bool(details.get(SAID) or any(details.get(ROUND, {}).get(name) for name in ("text", "reasoning")))
