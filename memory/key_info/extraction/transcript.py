"""Rendering messages as the lines that the cheap model reads. Only a user's lines get a number to cite."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory.llm.tokens import count_tokens, split_spans
from memory.speakers import join_false_labels, user_label
from memory.store.tables import Message

_SPEAKERS = {"assistant": "AI", "agent": "Agent", "system": "Note", "tool": "Tool"}
_NUMBER_TOKENS = 2
_DATE_TOKENS = 9


@dataclass(frozen=True, slots=True)
class TranscriptLine:
    """A message, or a piece of a long one."""

    message: Message
    start: int
    words: str
    speaker: str
    tokens: int

    @property
    def text(self) -> str:
        return f"{self.speaker}: {self.words}"

    @property
    def is_source(self) -> bool:
        """Whether facts may be taken from the line, which is so only for a user's."""
        return self.message.role == "user"


def transcript_lines(messages: Sequence[Message], max_tokens: int) -> list[TranscriptLine]:
    """Split messages into lines that each take at most `max_tokens` when rendered. No word is dropped."""
    lines, day = [], None
    for message in messages:
        is_user = message.role == "user"
        speaker = user_label(message.name) if is_user else _SPEAKERS[message.role]
        speaker += " (with a picture)" if message.pictures else ""
        label = count_tokens(f" {speaker}:") + _NUMBER_TOKENS
        text = join_false_labels(message.remembered_text) if is_user else message.remembered_text
        for start, end in split_spans(text, max_tokens - label - _DATE_TOKENS) if text else [(0, 0)]:
            words = text[start:end]
            tokens = label + count_tokens(words) + (_DATE_TOKENS if message.local_time.date() != day else 0)
            lines.append(TranscriptLine(message, start, words, speaker, tokens))
            day = message.local_time.date()
    return lines


def transcript_text(lines: Sequence[TranscriptLine]) -> str:
    """Render lines for a prompt, numbering the users'.

    Each day's lines stand under its date, so that "last week" is read against the message's own time.
    """
    rendered, day, number = [], None, 0
    for line in lines:
        if line.message.local_time.date() != day:
            day = line.message.local_time.date()
            rendered.append(f"{day:%a %Y-%m-%d}")
        number += line.is_source
        rendered.append(f"{number} {line.text}" if line.is_source else line.text)
    return "\n".join(rendered)
