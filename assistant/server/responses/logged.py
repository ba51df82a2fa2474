"""The responses of a conversation, whose output is read from its log."""

from assistant.delivery.events import Done
from assistant.server.completions.remembered import ending_of
from assistant.server.responses.output import with_output
from memory.llm.model import Json
from memory.messages.branches import rest_of_turn
from memory.messages.calls import pause_of, pauses
from memory.messages.turn_responses import LoggedResponse
from memory.resent.waiting import last_part, part_of_pause


def as_response(logged: LoggedResponse) -> Json:
    """Return a response as its client got it."""
    first, *_ = rest = rest_of_turn(logged.turn, logged.message)
    reply = rest[-1] if rest[-1].role == "assistant" else None
    if first is reply:
        part, done = last_part(first), Done.of(logged.conversation, first)
    else:
        part, done = part_of_pause(pauses(rest)[pause_of(first)], reply), None
    return with_output(logged.row.response, ending_of(part, str(first.reply_to), done))
