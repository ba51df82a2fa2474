"""Glimpses: the few lines that a prompt gives to another conversation, or to something that is owed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from sqlmodel import Session, col, select

from memory.commitments.store import Commitment
from memory.derived.summaries import IN_USE
from memory.llm.model import Json
from memory.llm.tokens import clip, clip_middle, count_tokens
from memory.prompt.days import Dating, day_label
from memory.speakers import user_label
from memory.store.tables import IS_LIVE, Conversation, Message, Summary

_LAST_MESSAGES = 16
_TITLE_TOKENS = 14
_OCCASION_TOKENS = 24
_LEAST_LINE_TOKENS = 16
_LONG_MESSAGE_TOKENS = 60
_SPOKEN = IS_LIVE & col(Message.role).in_(("user", "assistant", "agent"))


@dataclass(frozen=True)
class Glimpse:
    text: str
    conversation: str
    turns: Sequence[int]
    """The last turn of each stretch that it quotes, such as its title and its end."""
    source: Json | None = None
    quoted: Sequence[int] = ()
    """The `seq` of each message, if it holds all of its conversation word for word."""
    is_final: bool = True
    """False while a summary is being written again, since nothing else would show that it has been."""

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text) + 1


def glimpse_of_conversation(
    session: Session, conversation: Conversation, max_tokens: int, dating: Dating
) -> Glimpse | None:
    """Show a conversation whole if it fits, and otherwise as its title, its summary and its last turns.

    Returns None if it has nothing that a model may see.
    """
    spoken = select(Message).where(Message.conversation_pk == conversation.pk, _SPOKEN)
    newest = session.exec(spoken.order_by(col(Message.seq).desc()).limit(_LAST_MESSAGES)).all()
    if not (last := [row for row in reversed(newest) if row.text and not row.is_hidden]):
        return None
    if len(newest) < _LAST_MESSAGES and sum(row.tokens for row in last) < max_tokens:
        text, seqs = "\n".join(_dated_lines(last, max_tokens, dating)), [row.seq for row in last]
        whole = Glimpse(text, conversation.id, [last[-1].turn], quoted=seqs)
        if whole.tokens <= max_tokens:
            return whole

    asked = spoken.where(Message.role == "user").order_by(col(Message.seq)).limit(1)
    first = session.exec(asked).first() or last[0]
    lines = [f"{day_label(first.local_time, last[-1].local_time)} {dating(_title(first), first.local_time)}"]
    roots = session.exec(
        select(Summary)
        .where(Summary.conversation_pk == conversation.pk, col(Summary.parent_pk).is_(None), IN_USE)
        .order_by(col(Summary.first_turn).desc())
    ).all()
    lines += _summary_lines(roots, (max_tokens - _tokens(lines)) * 2 // 3, dating)
    lines += _last_lines(last, max_tokens - _tokens(lines), dating)
    is_final = all(root.text is not None for root in roots)
    return Glimpse("\n".join(lines), conversation.id, [first.turn, last[-1].turn], is_final=is_final)


def glimpse_of_commitment(session: Session, commitment: Commitment, dating: Dating) -> Glimpse:
    """Show a promise or an open question in its own words, with its day and who said it."""
    said = commitment.message
    words = dating(f'"{commitment.words}"', said.local_time)
    if not commitment.is_promise:
        text = f"{user_label(said.name)} asked, and has no answer yet: {words}"
    else:
        text = f"{'You' if said.role == 'assistant' else _speaker(said)} promised: {words}"
        # "I'll find out and get back to you" means nothing without the message that it answers.
        before = select(Message).where(Message.conversation_pk == said.conversation_pk, IS_LIVE)
        before = before.where(Message.role == "user", Message.turn <= said.turn)
        asked = session.exec(before.order_by(col(Message.turn).desc()).limit(1)).first()
        if asked and asked.remembered_text:
            text += f', in reply to "{_one_line(clip_middle(asked.remembered_text, _OCCASION_TOKENS))}"'
    where = {"conversation": commitment.conversation, "message_id": said.id}
    source = {"kind": "message", **where, "start": commitment.start, "end": commitment.end}
    return Glimpse(f"{day_label(said.local_time)} {text}", commitment.conversation, [said.turn], source)


def _title(first: Message) -> str:
    opening = _one_line(first.remembered_text[: 20 * _TITLE_TOKENS])
    title = clip(opening, _TITLE_TOKENS)
    return f'"{title}{"…" * (title != opening)}"' if title else ""


def _summary_lines(newest_first: Sequence[Summary], room: int, dating: Dating) -> list[str]:
    """Return a line with as much of the newest summaries as fits, or no line."""
    texts: list[str] = []
    for root in newest_first:
        if root.text and (left := room - _tokens(texts)) >= _LEAST_LINE_TOKENS:
            is_of_one_day = root.local_start.date() == root.local_end.date()
            text = dating(root.text, root.local_end) if is_of_one_day else root.text
            texts.insert(0, _one_line(clip_middle(text, left)))
    return [f"Summary: {' '.join(texts)}"] if texts else []


def _last_lines(rows: Sequence[Message], room: int, dating: Dating) -> list[str]:
    """Return a line for each of the last messages that fit. A long reply leaves room for its question."""
    longest = max(min(room // 2, _LONG_MESSAGE_TOKENS) - _LEAST_LINE_TOKENS // 2, _LEAST_LINE_TOKENS)
    lines: list[str] = []
    for row in reversed(rows):
        line = _line(row, longest, dating)
        if row.local_time.date() != rows[-1].local_time.date():
            line = f"{day_label(row.local_time)} {line}"
        if (room := room - _tokens([line])) < 0:
            break
        lines.insert(0, line)
    return lines


def _dated_lines(rows: Sequence[Message], longest: int, dating: Dating) -> list[str]:
    """Return a line for each message, after a line for each new day."""
    days = groupby(rows, key=lambda row: day_label(row.local_time))
    return [line for label, said in days for line in (label, *(_line(row, longest, dating) for row in said))]


def _line(row: Message, max_tokens: int, dating: Dating) -> str:
    words = _one_line(clip_middle(row.remembered_text, max_tokens))
    return f"{_speaker(row)}: {dating(words, row.local_time)}"


def _speaker(row: Message) -> str:
    if row.role == "user":
        return user_label(row.name)
    return f"Human agent {row.short_name}".strip() if row.role == "agent" else row.short_name or "Assistant"


def _one_line(text: str) -> str:
    """Put text on one line, so that no part of it can pass for another speaker's line."""
    return " ".join(text.split())


def _tokens(lines: Sequence[str]) -> int:
    return sum(count_tokens(line) + 1 for line in lines)
