"""Matching a history that a client resent, without ids, against the messages in the log."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from memory.messages.log import NewMessage
from memory.store.tables import Message

Wording = tuple[bool, str]
"""Whether a message is the user's, and its trimmed text and pictures. It stands in for an id."""

_DISTINCTIVE_CHARS = 40


@dataclass(frozen=True, slots=True)
class Alignment:
    """The last message that the log and a history share, and what each of them has after it."""

    shared: Message | None
    is_sure: bool
    """False when all that they share there is something like "OK", which could be any "OK"."""
    log_only: Sequence[Message]
    client_only: Sequence[NewMessage]
    run: int = 0
    """How many messages in a row they share there."""


class SupersededMessage(NamedTuple):
    """A superseded message, with only the columns that are needed to find its branch."""

    seq: int
    follows: int
    role: str
    text: str
    pictures: list[str] | None


def align(log: Sequence[Message], history: Sequence[NewMessage]) -> Alignment:
    """Find the last message that the log and the history share.

    It takes quadratic time or worse, so pass only the end of each.
    """
    # Newest first, so that of two equal matches the later wins, which supersedes less.
    matcher = SequenceMatcher(
        None, [*map(wording, reversed(log))], [*map(wording, reversed(history))], autojunk=False
    )
    from_log_end, from_history_end, size = matcher.get_matching_blocks()[0]
    if not size:
        return Alignment(None, False, log, history)
    in_log, in_history = len(log) - from_log_end, len(history) - from_history_end
    is_sure = size > 1 or len(log[in_log - 1].text) >= _DISTINCTIVE_CHARS
    if from_log_end and from_history_end and (length := _length_in_log(history[in_history], log[in_log:])):
        in_log, in_history, is_sure = in_log + length, in_history + 1, True
    return Alignment(log[in_log - 1], is_sure, log[in_log:], history[in_history:], size)


def branch_ends(
    links: Sequence[SupersededMessage], history: Sequence[NewMessage], unmatched: Collection[Wording]
) -> list[int]:
    """Return the `seq`s of the superseded messages at which `history` may end, the likeliest first.

    `links` are in the conversation's order. `unmatched` are the wordings in `history` that the live log
    lacks: the newest of them that is superseded marks a branch, which is then followed as far as `history`
    does.
    """
    visible: dict[int, SupersededMessage] = {}
    skipped: dict[int, int] = {}
    children, by_wording = defaultdict(list), defaultdict(list)
    for stored in links:
        link = stored._replace(follows=skipped.get(stored.follows, stored.follows))
        if link.role == "tool" or not (link.text or link.pictures):
            skipped[link.seq] = link.follows
        else:
            visible[link.seq] = link
            children[link.follows].append(link)
            by_wording[wording(link)].append(link)

    resent_wordings = list(map(wording, history))
    matches = [at for at, each in enumerate(resent_wordings) if each in unmatched and each in by_wording]
    if not matches:
        return []
    last, ends = matches[-1], by_wording[resent_wordings[matches[-1]]]
    for message in history[last + 1 :]:
        following = [child for end in ends for child in children[end.seq]]
        same = [each for each in following if wording(each) == wording(message)]
        if not (same := same or [each for each in following if _is_same_reply(each, message)]):
            break
        last, ends = last + 1, same

    def match_length(end: SupersededMessage) -> tuple[int, int]:
        link, run = visible.get(end.follows), 1
        while link and run <= last and wording(link) == resent_wordings[last - run]:
            link, run = visible.get(link.follows), run + 1
        return run, end.seq

    return [end.seq for end in sorted(ends, key=match_length, reverse=True)]


def wording(message: Message | NewMessage | SupersededMessage) -> Wording:
    """Return what a message is compared by.

    Clients trim text, and know a human agent as the assistant, so neither difference counts.
    """
    return message.role == "user", "\0".join((message.text.strip(), *(message.pictures or ())))


def _length_in_log(resent: NewMessage, following: Sequence[Message]) -> int:
    """Return how many of the log's following messages a resent reply stands for, or 0 if it is another.

    A client may put a message of its own after tool results, such as their pictures, and not keep it. What
    it holds as one reply then ends in a later turn.
    """
    for length, stored in enumerate(following, 1):
        if stored.role == resent.role == "assistant" and resent.text.endswith(f"\n\n{stored.text.strip()}"):
            return length
    return int(_is_same_reply(following[0], resent))


def _is_same_reply(stored: Message | SupersededMessage, resent: NewMessage) -> bool:
    """Return whether both are replies, and one contains the other.

    A client that stopped reading holds part of a reply, and one that adds a footer holds more.
    """
    ours, theirs = stored.text.strip(), resent.text.strip()
    return stored.role == resent.role == "assistant" and (theirs in ours or ours in theirs)
