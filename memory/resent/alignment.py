"""Finding where a history that a client resent, without ids, stands in the log."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from memory.messages.log import NewMessage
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
    run: int = 0
    """How many messages in a row they share there."""


class Link(NamedTuple):
    """A superseded message, as far as finding its branch needs it."""

    seq: int
    follows: int
    role: str
    text: str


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
    return Alignment(log[in_log - 1], is_sure, log[in_log:], history[in_history:], size)


def branch_ends(
    links: Sequence[Link], history: Sequence[NewMessage], strays: Collection[Wording]
) -> list[int]:
    """The `seq`s of the superseded messages at which `history` may end, the likeliest first.

    `links` are in the conversation's order. `strays` are the wordings in `history` that the live log lacks:
    the newest of them that is superseded marks a branch, which is then followed as far as `history` does.
    """
    spoken: dict[int, Link] = {}
    silent: dict[int, int] = {}
    children, by_wording = defaultdict(list), defaultdict(list)
    for stored in links:
        link = stored._replace(follows=silent.get(stored.follows, stored.follows))
        if link.role == "tool" or not link.text:
            silent[link.seq] = link.follows
        else:
            spoken[link.seq] = link
            children[link.follows].append(link)
            by_wording[wording(link)].append(link)

    held = list(map(wording, history))
    marks = [at for at, each in enumerate(held) if each in strays and each in by_wording]
    if not marks:
        return []
    last, ends = marks[-1], by_wording[held[marks[-1]]]
    for message in history[last + 1 :]:
        following = [child for end in ends for child in children[end.seq]]
        same = [each for each in following if wording(each) == wording(message)]
        if not (same := same or [each for each in following if _is_same_reply(each, message)]):
            break
        last, ends = last + 1, same

    def likelihood(end: Link) -> tuple[int, int]:
        link, run = spoken.get(end.follows), 1
        while link and run <= last and wording(link) == held[last - run]:
            link, run = spoken.get(link.follows), run + 1
        return run, end.seq

    return [end.seq for end in sorted(ends, key=likelihood, reverse=True)]


def wording(message: Message | NewMessage | Link) -> Wording:
    """Clients trim text, and know a human agent as the assistant."""
    return message.role == "user", message.text.strip()


def _is_same_reply(stored: Message | Link, resent: NewMessage) -> bool:
    """A client that stopped reading holds part of a reply, and one that adds a footer holds more."""
    ours, theirs = stored.text.strip(), resent.text.strip()
    return stored.role == resent.role == "assistant" and (theirs in ours or ours in theirs)
