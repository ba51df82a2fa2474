"""Finding where a history that a client resent, without ids, stands in the log."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from memory.log import NewMessage
from memory.store.tables import Message

Wording = tuple[bool, str]

_DISTINCTIVE_CHARS = 40


@dataclass(frozen=True, slots=True)
class Alignment:
    """The log and the history, from the last message that they share."""

    shared: Message | None
    is_sure: bool
    """False when all that they share there is something like "OK", which could be any "OK"."""
    log_only: Sequence[Message]
    client_only: Sequence[NewMessage]


def align(log: Sequence[Message], history: Sequence[NewMessage]) -> Alignment:
    """Takes quadratic time or worse, so pass only the end of each."""
    # Newest first, so that of two equal matches the later wins, which supersedes less.
    matcher = SequenceMatcher(
        None, [*map(wording, reversed(log))], [*map(wording, reversed(history))], autojunk=False
    )
    from_log_end, from_history_end, size = matcher.get_matching_blocks()[0]
    if not size:
        return Alignment(None, False, log, history)
    in_log, in_history = len(log) - from_log_end, len(history) - from_history_end
    is_sure = size > 1 or len(log[in_log - 1].text) >= _DISTINCTIVE_CHARS
    if from_log_end and from_history_end and _is_same_reply(log[in_log], history[in_history]):
        in_log, in_history, is_sure = in_log + 1, in_history + 1, True
    return Alignment(log[in_log - 1], is_sure, log[in_log:], history[in_history:])


def wording(message: Message | NewMessage) -> Wording:
    """Clients trim text, and know a human agent as the assistant."""
    return message.role == "user", message.text.strip()


def _is_same_reply(stored: Message, resent: NewMessage) -> bool:
    """A client that stopped reading holds part of a reply, and one that adds a footer holds more."""
    ours, theirs = stored.text.strip(), resent.text.strip()
    return stored.role == resent.role == "assistant" and (theirs in ours or ours in theirs)
