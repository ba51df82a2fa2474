"""A request from a client that keeps its own history, and what the log makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from memory.llm.model import ToolCall
from memory.messages.log import NewMessage
from memory.store.tables import Conversation, Message, Status

OPTIONS = "options"
"""In a question's details, while a request is being answered: its instructions, tools and parameters."""
DEMANDS_CALL = "demands_call"
"""In a question's details, until its turn ends: whether its last request's `tool_choice` demands a call."""
OFFER = "offer"
"""In a question's details, until its first results come: a digest of the options that it came with."""


@dataclass(frozen=True, slots=True)
class SentRound:
    """One round of tool calls as a client sends it back."""

    said: str = ""
    calls: Sequence[ToolCall] = ()
    """Empty if the client sends only the results."""
    results: Mapping[str, NewMessage] = field(default_factory=dict)
    """By the id of their call."""

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys([*(call.id for call in self.calls), *self.results]))


@dataclass(frozen=True, slots=True)
class Resent:
    """A request from a client that resends its history. The ids of its messages are empty."""

    history: Sequence[NewMessage]
    """All that the assistant wrote in one turn is one message here, as it is in the log."""
    question: NewMessage
    """The user's last message. It is empty if the client sends only tool results."""
    may_import: bool
    is_retry: bool = False
    is_whole: bool = False
    """The client is known to send all of its history, so a lone message is the first."""
    request_key: str | None = None
    """The client's own name for the request, which its retries repeat."""
    earlier_rounds: Mapping[int, Sequence[SentRound]] = field(default_factory=dict)
    """The tool rounds in the history, by the position of the user's message that they follow."""
    last_round: SentRound | None = None
    """The round that the history ends with, if no reply came between it and the question."""
    rounds: Sequence[SentRound] = ()
    """The rounds after the question. If there are any, the request asks for its turn to go on."""
    continues: str | None = None
    """The id of the stored reply or call that the request comes after, if the client has named it."""


@dataclass(slots=True)
class Reconciled:
    """The question to send for a request, and what reconciling it changed in the log."""

    question: NewMessage
    """To be sent as any other message is. It has the id of an earlier one if it repeats that."""
    conversation: Conversation
    imported: list[Message] = field(default_factory=list)
    changed: dict[str, bool] = field(default_factory=dict)
    """For the id of each message that changed branch, whether it is now superseded."""
    edited: str | None = None
    """The id of the question that this one was written in place of. Nobody waits for its reply now."""
    is_stored: bool = False
    """Whether the question is in the log already."""
    after_pause: int = 0
    """The pause whose results the request brings, or 0 if it only asks the question."""


def demands_call(question: Message) -> bool:
    """Return whether the client of a waiting turn has said that the model must call a tool."""
    return bool((question.details or {}).get(DEMANDS_CALL))


def set_status(question: Message, status: Status) -> None:
    """Pause or end a question's turn, and drop what it no longer needs of its request.

    A client's instructions and tools can quote anything, and each of its requests brings them anew.
    """
    question.status = status
    dropped = (OPTIONS,) if status == "waiting" else (OPTIONS, OFFER, DEMANDS_CALL)
    if question.details:
        question.details = {name: value for name, value in question.details.items() if name not in dropped}
