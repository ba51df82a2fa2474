"""Telling the request in a message from the text that it brings along."""

import re

from memory.language.sentences import sentences
from memory.text import Span
from tools.routing.forms import Target
from tools.routing.meaning import Meaning, MeaningReader

_EDGE_CHARS = 600
_OPENING_SENTENCES, _CLOSING_SENTENCES = 3, 2
_LIKELY = 0.5
_CLEAR_KIND = 0.6
_QUESTION_MARKS = ("?", "？", "؟")
_COLON = re.compile(r"[:：](?![\d/])")
_SETS_TEXT_OFF = re.compile(rf"{_COLON.pattern}(?=\s*\S.{{40}})|\n(?=\s*\S.{{200}})", re.DOTALL)


def request_in(reader: MeaningReader, paste: str) -> tuple[str, Span]:
    """Return the request at the start or the end of a long paste, and the span of the rest.

    If there is none, returns its first and last sentences, and an empty span.
    """
    opening = list(sentences(paste, 0, min(_EDGE_CHARS, len(paste))))[:_OPENING_SENTENCES]
    closing = list(sentences(paste, max(len(paste) - _EDGE_CHARS, 0)))[-_CLOSING_SENTENCES:]
    candidates = [(paste[start:end], (0, start)) for start, end in reversed(closing)]
    for start, end in opening:
        # In "Summarise this: It was a dark night", the request ends at the colon.
        stop = colon.end() if (colon := _COLON.search(paste, start, end)) else end
        candidates.append((paste[start:stop], (stop, len(paste))))
    if requests := [each for each in candidates if _is_clear_request(reader.read(each[0]))]:
        # The pasted text may itself end in a question, so a request about the text goes first.
        return max(requests, key=lambda each: _weight(reader.read(each[0])))
    return " ".join(paste[start:end] for start, end in opening[:1] + closing[-1:]), (0, 0)


def brings_its_text(reader: MeaningReader, message: str) -> bool:
    """Return whether a colon or a line break sets off a text in the message, which the rest is about."""
    if not (mark := _SETS_TEXT_OFF.search(message)):
        return False
    before, after = message[: mark.end()].strip(), message[mark.end() :].strip()
    return not all(_is_request(reader.read(each)) for each in (before, after) if len(each) > 40)


def _is_request(meaning: Meaning) -> bool:
    ignored = (
        (Target.prose,)
        if meaning.text.endswith(_QUESTION_MARKS)
        else (Target.prose, Target.world, Target.chat)
    )
    return meaning.share(*ignored) < _LIKELY


def _is_clear_request(meaning: Meaning) -> bool:
    """Return whether a sentence of a paste is a question, or clearly a request about a text."""
    if meaning.text.endswith(_QUESTION_MARKS):
        return _is_request(meaning)
    is_about_a_text = meaning.share(Target.file, Target.implied) >= _LIKELY
    return is_about_a_text and meaning.kinds[meaning.kind] >= _CLEAR_KIND


def _weight(meaning: Meaning) -> float:
    return meaning.share(Target.file, Target.implied) + meaning.share(Target.open) / 2
