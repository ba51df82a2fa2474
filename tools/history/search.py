"""What `search_memory` returns: the best matches with the turns around them, or the messages of a period."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from sqlalchemy import tuple_
from sqlmodel import Session, col

from memory.search.passages import RecalledPassage
from memory.store.tables import Conversation, Message
from tools.history.lines import FRAME_TOKENS, LABEL_TOKENS, LINE_COLUMNS, MessageLine, lines_of, quoted
from tools.history.scope import HistoryScope
from tools.tool import ToolResult

NOTHING_FOUND = "Nothing was found."
_NEAREST_HITS = 5
_NOTE_TOKENS = 45
_MOST_HITS = 500
_LONGEST_SHARE = 4
"""A message that is no match itself takes at most this fraction of the room."""


class _ShownLines:
    """The parts of messages that a result has so far."""

    def __init__(self) -> None:
        self._by_message: defaultdict[int, list[MessageLine]] = defaultdict(list)

    def add(self, line: MessageLine) -> None:
        self._by_message[line.pk].append(line)

    def overlaps(self, line: MessageLine) -> bool:
        return any(line.start < other.end and other.start < line.end for other in self._by_message[line.pk])

    def in_order(self) -> list[MessageLine]:
        lines = chain.from_iterable(self._by_message.values())
        return sorted(lines, key=lambda line: (line.day, line.conversation, line.turn, line.pk, line.start))


def show_matches(
    session: Session, scope: HistoryScope, found: Sequence[RecalledPassage], around: int, max_tokens: int
) -> ToolResult:
    """Show the best of the passages that fit, each with `around` messages before and after it."""
    hits = _as_lines(session, scope, found[:_MOST_HITS])
    shown = _fitting(session, scope, hits, around, max_tokens)
    is_complete = len(found) <= _MOST_HITS and all(map(shown.overlaps, hits))
    note = "There are further matches. Narrow the words or the period, or use read_history to get them all."
    return _result(shown.in_order(), "" if is_complete else note, is_complete=is_complete)


def show_nearest(
    session: Session, scope: HistoryScope, found: Sequence[RecalledPassage], around: int, max_tokens: int
) -> ToolResult:
    """Show a few passages of which none is a clear match. The model may still see the answer in one."""
    hits = _as_lines(session, scope, found[:_NEAREST_HITS])
    shown = _fitting(session, scope, hits, around, max_tokens).in_order()
    return _result(
        shown, "Nothing matches clearly. These are the nearest." if shown else "", is_complete=True
    )


def show_period(session: Session, scope: HistoryScope, max_tokens: int) -> ToolResult:
    """Show the messages of a scope from its start, as far as they fit."""
    room = max_tokens - FRAME_TOKENS - _NOTE_TOKENS
    size = scope.measure(session)
    earliest = LINE_COLUMNS.where(scope.condition).order_by(col(Message.created_at), col(Message.pk))
    rows = session.connection().execute(earliest.limit(max(room, 0) // LABEL_TOKENS * 2 + 1)).all()
    lines = lines_of(rows)
    longest = room if size.tokens <= room else max(room // _LONGEST_SHARE, 1)
    shown = []
    for line in lines:
        if (room := room - (part := line.clipped(longest)).tokens) < 0:
            break
        shown.append(part)
    is_complete = len(rows) == size.messages and shown == lines
    note = (
        f"This is only the start of the period's {size.messages:,} messages, with long ones cut short. "
        "Narrow the period, add words, or use read_history."
    )
    return _result(shown, "" if is_complete else note, is_complete=is_complete)


def _fitting(
    session: Session, scope: HistoryScope, hits: Sequence[MessageLine], around: int, max_tokens: int
) -> _ShownLines:
    """Return the first hits that fit, with their neighbours."""
    room = max_tokens - FRAME_TOKENS - _NOTE_TOKENS
    longest = max(room // max(_LONGEST_SHARE, 2 * around + 1) - LABEL_TOKENS, 1)
    shown = _ShownLines()
    for hit in hits:
        neighbours = (line.clipped(longest) for line in _neighbours(session, scope, hit, around))
        best = hit if shown else hit.clipped(room - hit.clipped(0).tokens)
        for line in (best, *neighbours):
            if shown.overlaps(line):
                continue
            if (room := room - line.tokens) < 0:
                return shown
            shown.add(line)
    return shown


def _result(lines: Sequence[MessageLine], note: str, *, is_complete: bool) -> ToolResult:
    parts = [note, quoted(line.render() for line in lines) if lines else ""]
    text = "\n".join(filter(None, parts)) or NOTHING_FOUND
    return ToolResult(text, [line.source for line in lines], {"complete": is_complete})


def _as_lines(session: Session, scope: HistoryScope, found: Sequence[RecalledPassage]) -> list[MessageLine]:
    """Return the passages as lines, in their order, read again from the log."""
    addresses = [(each.conversation, each.message_id) for each in found]
    chosen = LINE_COLUMNS.where(
        col(Conversation.owner_pk) == scope.owner.pk,
        col(Conversation.id).in_({conversation for conversation, _ in addresses}),
        col(Message.id).in_({id for _, id in addresses}),
        tuple_(col(Conversation.id), col(Message.id)).in_(addresses),
        scope.condition,
    )
    lines = {(line.conversation, line.message_id): line for line in lines_of(session.execute(chosen))}
    return [
        lines[address].within(each.start, each.end)
        for address, each in zip(addresses, found, strict=True)
        if address in lines
    ]


def _neighbours(session: Session, scope: HistoryScope, hit: MessageLine, count: int) -> Iterator[MessageLine]:
    """Yield up to `count` messages on each side of a hit, the nearest first, whatever their period."""
    if not count:
        return
    message = session.get_one(Message, hit.pk)
    others = LINE_COLUMNS.where(
        scope.widened.condition, col(Message.conversation_pk) == message.conversation_pk
    ).limit(count)
    turn, seq = col(Message.turn), col(Message.seq)
    place, own = tuple_(turn, seq), (message.turn, message.seq)
    after = lines_of(session.execute(others.where(place > own).order_by(turn, seq)))
    before = lines_of(session.execute(others.where(place < own).order_by(turn.desc(), seq.desc())))
    for distance in range(count):
        yield from (*after[distance : distance + 1], *before[distance : distance + 1])
