"""Further training material, derived by rule from the labelled sets, for cases that they lack."""

import random
from dataclasses import replace
from datetime import UTC, datetime

from benchmarks.datasets import Chat, Question, Text, Utterance
from memory.language.sentences import passages, sentences
from memory.language.terms import STOP_WORDS, fold, words_of


def as_chat(text: Text) -> Chat:
    """Turn each sentence of a document into a message, as the only labelled Chinese is in documents."""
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
