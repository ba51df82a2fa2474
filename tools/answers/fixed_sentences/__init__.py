"""The sentences that code writes into an answer, in the language of the question.

Each language has a file of its own, named by its code. The translations are model-written.
The `why_` sentences stand for the messages of errors, so English needs none.
"""

import tomllib
from pathlib import Path
from string import Formatter
from typing import Any

from memory.errors import ThreadkeepError
from memory.language.chinese import is_traditional, to_traditional
from memory.language.identification import language_code
from memory.text import counted
from tools.tables.results import AMBIGUOUS_COLUMN

_BY_LANGUAGE: dict[str, dict[str, str]] = {
    path.stem: tomllib.loads(path.read_text("utf-8")) for path in Path(__file__).parent.glob("*.toml")
}
_ENGLISH = _BY_LANGUAGE["en"]


class _Sentences(Formatter):
    """Adds the format "counted", with which `{calls:counted model call}` gives "1 model call"."""

    def format_field(self, value: Any, format_spec: str) -> str:
        kind, _, noun = format_spec.partition(" ")
        return counted(value, noun) if kind == "counted" else format(value, format_spec)


def fixed_sentence(name: str, question: str, **values: object) -> str:
    """Return the sentence called `name` in the language of `question`, or else in English, filled in."""
    language = language_code(question)
    sentence = _BY_LANGUAGE.get(language or "en", _ENGLISH)[name]
    if language == "zh" and is_traditional(question):
        sentence = to_traditional(sentence)
    return _Sentences().format(sentence, **values)


def why_unreadable(code: str, message: str, question: str) -> str:
    """Return why a file could not be read: a sentence for its `code`, or else the English `message`."""
    if f"why_{code}" in _BY_LANGUAGE.get(language_code(question) or "en", _ENGLISH):
        return fixed_sentence(f"why_{code}", question, message=message)
    return message


def why_query_failed(error: ThreadkeepError, question: str) -> str:
    """Return what is wrong with a column and how to fix it, or else the engine's English message."""
    if error.code != AMBIGUOUS_COLUMN or language_code(question) in (None, "en"):
        return error.message
    details = error.details
    problem = fixed_sentence(f"why_{details['problem']}", question, **details["examples"])
    return fixed_sentence(
        "why_in_column", question, column=details["column"], table=details["table"], problem=problem
    )


def in_every_language(name: str) -> list[str]:
    """Return each translation of the sentence called `name`."""
    return [sentences[name] for sentences in _BY_LANGUAGE.values()]
