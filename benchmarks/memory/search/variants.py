"""Further training material, derived by rule from the labelled sets, for cases that they lack."""

import random
import re
from dataclasses import replace
from datetime import UTC, datetime

from benchmarks.datasets import Chat, Question, Text, Utterance
from memory.language.sentences import passages, sentences
from memory.language.terms import STOP_WORDS, fold, words_of

_SPOKEN_LINE = re.compile(r"^([^:\n]+): (.+)", re.MULTILINE)
_TELLING_CHARS = 80


def as_chat(text: Text) -> Chat:
    """Turn each sentence of a document into a message."""
    spans = list(sentences(text.text))
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    messages = [Utterance(str(start), "user", text.text[start:end], None, moment) for start, end in spans]
    questions = [
        replace(
            question,
            spans=(),
            messages=tuple(str(start) for start, end in spans if start < last and end > first),
        )
        for question in text.questions
        for first, last in question.spans[:1]
    ]
    return Chat(f"{text.name}-chat", messages, questions)


def meeting_chat(text: Text) -> Chat:
    """Make a message of each line of a transcript. The evidence is a labelled stretch's longer lines."""
    lines = list(_SPOKEN_LINE.finditer(text.text))
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    messages = [Utterance(str(line.start()), "user", line[2], line[1], moment) for line in lines]
    starts = [line.start() for line in lines if len(line[2]) > _TELLING_CHARS]
    questions = [
        Question(
            each.text, messages=tuple(str(at) for at in starts if any(a <= at < b for a, b in each.spans))
        )
        for each in text.questions
    ]
    return Chat(f"{text.name}-chat", messages, [each for each in questions if each.messages])


def look_ups(chat: Chat, count: int, role: str | None = None, frame: str = "{}") -> Chat:
    """Make queries of four words from one passage. Fitting on them keeps a plain match ranked high."""
    choose = random.Random(chat.name)
    pool = [
        (message.id, words)
        for message in chat.messages
        if role in (None, message.role) and (spans := passages(message.text))
        for start, end in [choose.choice(spans)]
        if len(words := _long_words(message.text[start:end])) >= 8
    ]
    questions = [
        Question(frame.format(" ".join(sorted(choose.sample(words, 4), key=words.index))), messages=(id,))
        for id, words in choose.sample(pool, min(count, len(pool)))
    ]
    return replace(chat, questions=questions)


def _long_words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(words_of(fold(text))) if len(word) > 3 and word not in STOP_WORDS]
