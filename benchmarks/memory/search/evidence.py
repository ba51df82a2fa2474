"""What counts as found, and which part of each data set is fitted on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from benchmarks.datasets import CHATS, TEXTS, Chat, Question, Text
from memory.text import Span
from tools.document import Content
from tools.readers.formats import format_of, read

Part = Literal["fitted", "held_out"]

_FOUND_SHARE = 0.8
_FOUND_CHARS = 300


@dataclass(frozen=True, slots=True)
class Piece:
    """Returned text: a span of a message, or of the document."""

    start: int
    end: int
    message: str = ""


def collections(data: Path, name: str, part: Part) -> Sequence[Chat | Text]:
    """Return one half of a set: every second chat or document is fitted on. All of LIMIT is held out."""
    everything: Sequence[Chat | Text] = CHATS[name](data) if name in CHATS else TEXTS[name](data)
    if name == "limit":
        return everything if part == "held_out" else []
    return everything[part == "held_out" :: 2]


def scored(collection: Chat | Text) -> list[Question]:
    return [question for question in collection.questions if question.messages or question.spans]


def content_of(text: Text) -> Content:
    """Read the document with the product's own reader."""
    content = read(format_of(f"document{text.suffix}", text.text.encode()), text.text.encode())
    if content.text.rstrip() != text.text.rstrip():
        raise ValueError(f"Reading {text.name} moved its offsets.")
    return content


def recall(collection: Chat | Text, question: Question, pieces: Sequence[Piece]) -> float:
    """Return the share of the evidence that was found: of its messages in a chat, else of its characters."""
    if isinstance(collection, Text):
        wanted = marked(question.spans, len(collection.text))
        returned = marked(((piece.start, piece.end) for piece in pieces), len(collection.text))
        # The white space between two returned sentences is no miss.
        for at in np.flatnonzero(wanted & ~returned):
            wanted[at] = not collection.text[at].isspace() or not (
                returned[at - 1] and returned[at + 1 : at + 3].any()
            )
        return float(returned[wanted].mean())
    texts = {message.id: message.text for message in collection.messages}
    returned_chars = (
        (sum(piece.end - piece.start for piece in pieces if piece.message == id), len(texts[id]))
        for id in question.messages
    )
    return float(
        np.mean([chars >= min(_FOUND_SHARE * whole, _FOUND_CHARS) for chars, whole in returned_chars])
    )


def answer_returned(chat: Chat, question: Question, pieces: Sequence[Piece]) -> bool | None:
    """Return whether the answer's text was found, or None if no message with evidence has it verbatim."""
    texts = {message.id: message.text for message in chat.messages if message.id in question.messages}
    answer = question.answer.casefold()
    if not answer or not any(answer in text.casefold() for text in texts.values()):
        return None
    return any(answer in texts.get(each.message, "")[each.start : each.end].casefold() for each in pieces)


def marked(spans: Iterable[Span], length: int) -> np.ndarray:
    marks = np.zeros(length, np.bool_)
    for start, end in spans:
        marks[start:end] = True
    return marks
