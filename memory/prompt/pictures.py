"""Showing a message's pictures after its text, or a note where they cannot be shown."""

from collections.abc import Sequence

from memory.llm.model import message_tokens
from memory.llm.pictures import CANNOT_SEE, NOT_SHOWN, Picture, joined_content
from memory.llm.tokens import count_tokens
from memory.packing import fill
from memory.prompt.history import History
from memory.prompt.turns import ShownMessage, ShownTurns, newest_turns

_NEVER_SEEN = "[A picture, which you cannot see.]"
_MARK_TOKENS = 5


def question_pictures(history: History, room: int) -> tuple[Sequence[Picture], int]:
    """Return those of the question's pictures that fit `room`, and the most that they and a note take."""
    if not history.question.pictures:
        return (), 0
    note = count_tokens(_note(history, is_question=True)) + _MARK_TOKENS
    shown = fill((history.pictures or {}).get(history.question.seq, ()), _cost, room - note)
    return shown, note + sum(map(_cost, shown))


def last_pictures_tokens(history: History) -> int:
    """Return what the newest pictures before the question take. A follow-up may be about them."""
    earlier = {seq: each for seq, each in (history.pictures or {}).items() if seq != history.question.seq}
    return sum(map(_cost, earlier[max(earlier)])) if earlier else 0


def with_pictures(history: History, shown: ShownMessage, pictures: Sequence[Picture] = ()) -> ShownMessage:
    """Add `pictures` to a message, and a note if it has others."""
    row = shown.row
    if not row.pictures or row.is_hidden:
        return shown
    note = _note(history, is_question=row is history.question) if len(pictures) < len(row.pictures) else ""
    [message] = shown.messages
    message = message | joined_content([message["content"], *pictures, note])
    return ShownMessage(row, [message], message_tokens(message))


def turns_with_pictures(
    history: History, plain: Sequence[ShownMessage], room: int, room_for_last: int
) -> ShownTurns:
    """Show the newest turns that fit, as `newest_turns` does, with as many of their pictures as fit too.

    The newest pictures go ahead of older turns. The others only take room that is left.
    """
    shown = [with_pictures(history, each) for each in plain]
    turns = newest_turns(shown, room, room_for_last)
    pictures = history.pictures or {}
    places = [at for at, each in enumerate(plain) if each.row.seq in pictures]
    for at in reversed(places):
        shown[at] = with_pictures(history, plain[at], pictures[plain[at].row.seq])
        tried = newest_turns(shown, room, room_for_last)
        rows_to_keep = max(len(shown) - at, 0 if at == places[-1] else len(turns.rows))
        if len(tried.rows) < rows_to_keep:
            break
        turns = tried
    return turns


def _note(history: History, *, is_question: bool) -> str:
    if history.pictures is not None:
        return NOT_SHOWN
    return CANNOT_SEE if is_question else _NEVER_SEEN


def _cost(picture: Picture) -> int:
    return picture.tokens + _MARK_TOKENS
