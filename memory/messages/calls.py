"""Tool calls as rows of the log, whether the server runs them or a client does.

A turn *pauses* each time that it hands calls to its client. Those calls hold the number of their pause, so
the response to any request of the turn can be read from the log again.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy.orm import defer
from sqlmodel import Session, col, select

from memory.llm.model import Json, is_json_object, json_values
from memory.store.tables import Conversation, Message
from memory.text import clean

CLIENT = "client"
"""In the details of a client's call: the `id` and `name` that the client knows, and its `pause`."""
SAID = "said"
"""In the details of a pause's first call, until the reply holds it: the text that went with the calls."""
ROUND, SIGNATURES, CALL_ID = "round", "signatures", "call_id"
"""What the provider wants back with a call. See `memory.prompt.tool_rounds`."""
ROUTED = "routed"
"""Marks the details of a call that the server made for the model."""

_WITHOUT_RESULTS = defer(Message.text)  # type: ignore[arg-type]
_CALLS = select(Message).where(Message.role == "tool").options(_WITHOUT_RESULTS).order_by(col(Message.seq))


def client_side(call: Message) -> Json:
    """Return what is stored about a client's call, or nothing for one of the server's."""
    known: Json = (call.details or {}).get(CLIENT, {})
    return known


def pause_of(call: Message) -> int:
    """Return the number of the pause in which a call went to the client, from 1, or 0 if it has not."""
    return int(client_side(call).get("pause", 0))


def pauses(calls: Iterable[Message]) -> dict[int, list[Message]]:
    """Return the calls of a turn that went to the client, by the number of their pause."""
    grouped = defaultdict(list)
    for call in filter(pause_of, calls):
        grouped[pause_of(call)].append(call)
    return dict(grouped)


def said_with(pause: Sequence[Message]) -> str:
    """Return the text that went with a pause's calls, in a turn that has no reply yet."""
    return "" if pause[0].hidden else str((pause[0].details or {}).get(SAID, ""))


def reply_opening(parts: Iterable[str]) -> str:
    """Return how a reply starts, given the texts that went with its pauses."""
    return "".join(part.strip() + "\n\n" for part in parts if part.strip())


def drop_carried_details(call: Message) -> None:
    """Remove what only the turn in progress needs. Even an id can hold encrypted reasoning."""
    carried = (ROUND, SIGNATURES, CALL_ID, SAID)
    call.details = {name: value for name, value in (call.details or {}).items() if name not in carried}


def argument_details(arguments: str) -> Json:
    """Return the details that hold a call's arguments.

    Providers reject a history in which they are not a JSON object, so any others are kept apart.
    """
    arguments = arguments or "{}"
    return (
        {"arguments": arguments} if is_json_object(arguments) else {"arguments": "{}", "malformed": arguments}
    )


def written_arguments(call: Message) -> str:
    """Return a call's arguments as the model wrote them."""
    details = call.details or {}
    return str(details.get("malformed") or details["arguments"])


def argument_values(call: Message) -> str:
    """Return the values in the arguments of a client's call, a line each. Any other message has none."""
    if not client_side(call):
        return ""
    try:
        values = json_values(json.loads(written_arguments(call)))
        return "\n".join(clean(str(each)) for each in values if not isinstance(each, bool))
    except (ValueError, RecursionError):
        return written_arguments(call)


def calls_for(session: Session, question: Message) -> Sequence[Message]:
    """Return the calls of a question's present answer, in order. Their results are read only when used."""
    of_turn = _CALLS.where(Message.conversation_pk == question.conversation_pk, Message.turn == question.turn)
    return session.exec(of_turn.where(Message.superseded == question.superseded)).all()


def calls_with_ids(session: Session, conversation: Conversation, ids: Sequence[str]) -> Sequence[Message]:
    """Return those of the calls that are still stored, as `calls_for` does."""
    chosen = _CALLS.where(Message.conversation_pk == conversation.pk, col(Message.id).in_(ids))
    return session.exec(chosen).all() if ids else []


def with_new_key(session: Session, call: Message) -> Message:
    """Replace a finished call's row with a copy under the next key.

    The index and erasure read messages in the order of their keys, and may have passed the pending call.
    """
    copy = Message(**{name: getattr(call, name) for name in Message.model_fields if name != "pk"})
    session.delete(call)
    session.flush()
    session.add(copy)
    session.flush()
    return copy
