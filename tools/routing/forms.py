"""The labelled examples that routing is fitted on.

They are model-written and model-labelled. In the files of `examples/`, each table is a *form* of message: a
kind of question, or a variety of one. Its keys are targets, and their strings hold a message on each line.
Square brackets mark a message's subject, and a bar marks where a further question starts. After a change, the
next start fits the heads again. `benchmarks/tools/routing_wordings.py` measures them.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple

from memory.text import Span
from tools.routing.routes import QuestionKind

_EXAMPLES = Path(__file__).with_name("examples")
_POINTERS = Path(__file__).with_name("pointers.toml")
_MARK = re.compile(r"[\[\]]|\| ?")
_SWAPS = (0, 7, 19, 31, 43)

KINDS: Mapping[str, QuestionKind] = {
    "term": "look_up",
    "practice": "look_up",
    "figure": "look_up",
    "fact": "look_up",
    "explained": "look_up",
    "front_matter": "look_up",
    "task": "look_up",
    "summary": "summary",
    "review": "review",
    "key_information": "key_information",
    "contradictions": "contradictions",
    "topic": "topic",
    "named_topic": "topic",
    "development": "development",
    "changes": "changes",
    "two_questions": "compound",
    "comparison": "compound",
    "count_difference": "compound",
    "count_things": "count",
    "count_records": "count",
    "count_events": "count",
    "count_absent": "count",
    "count_pages": "count",
    "count_chapters": "count",
    "count_sections": "count",
    "count_articles": "count",
    "occurrences": "occurrences",
    "list_things": "list",
    "list_records": "list",
    "calculation": "calculation",
}
"""The kind of each form that is a question about a text."""


class Target(StrEnum):
    """What a message is about."""

    file = auto()
    """One file, which it points at: "this contract"."""
    two = auto()
    all = auto()
    implied = auto()
    """A text, since it makes no sense otherwise: "any red flags?"."""
    open = auto()
    """A matter that a file may or may not deal with: "when is the rent due?"."""
    chat = auto()
    """The conversation, or the speaker."""
    world = auto()
    again = auto()
    """The question before it, asked of something else: "and pending?"."""
    prose = auto()
    """Nothing. It is a piece of some text, and no request."""


class Pointer(StrEnum):
    """How a message picks a file, supposing that it is about one of several."""

    latest = auto()
    """It says "this", or nothing at all."""
    named = auto()
    """It says what the file is: "the lease"."""
    first = auto()
    second = auto()
    third = auto()
    other = auto()


class LabelledMessage(NamedTuple):
    text: str
    form: str
    target: Target
    subject: Span | None
    joints: tuple[int, ...]
    """The offsets at which a further question starts."""


@cache
def labelled_messages() -> list[LabelledMessage]:
    return [
        _parse(line, form, Target(target))
        for file in sorted(_EXAMPLES.glob("*.toml"))
        for form, groups in tomllib.loads(file.read_text("utf-8")).items()
        for target, lines in groups.items()
        for line in lines.splitlines()
    ]


def pointer_examples() -> dict[Pointer, list[str]]:
    groups = tomllib.loads(_POINTERS.read_text("utf-8"))
    return {Pointer(label): lines.splitlines() for label, lines in groups.items()}


def with_other_subjects(examples: Sequence[LabelledMessage]) -> list[LabelledMessage]:
    """Return the examples, and copies with swapped subjects, which teach a head where a subject stands."""
    spans = [each.subject or (0, 0) for each in examples]
    subjects = [each.text[start:end] for each, (start, end) in zip(examples, spans, strict=True)]
    return [
        each._replace(text=each.text[:start] + other + each.text[end:], subject=(start, start + len(other)))
        for at, (each, (start, end)) in enumerate(zip(examples, spans, strict=True))
        for other in (subjects[(at + step) % len(subjects)] for step in _SWAPS)
    ]


def _parse(line: str, form: str, target: Target) -> LabelledMessage:
    def offsets(mark: str) -> tuple[int, ...]:
        return tuple(len(_MARK.sub("", line[:at])) for at, each in enumerate(line) if each == mark)

    subject = next(zip(offsets("["), offsets("]"), strict=True), None)
    return LabelledMessage(_MARK.sub("", line), form, target, subject, offsets("|"))
