"""The kinds of question, and the strategies that can answer them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Strategy = Literal[
    "stuff", "find", "map_rerank", "map_reduce", "refine", "summarize", "decompose", "query", "compare"
]
QuestionKind = Literal[
    "look_up",
    "summary",
    "review",
    "count",
    "list",
    "occurrences",
    "key_information",
    "contradictions",
    "topic",
    "development",
    "compound",
    "changes",
    "calculation",
]
Counted = Literal["things", "records", "events"]

COUNTED_INTENTS: frozenset[QuestionKind] = frozenset({"count", "list", "occurrences", "key_information"})
"""Code writes these answers from checked quotes, even when the document would fit one request."""
WHOLE_TEXT_INTENTS: frozenset[QuestionKind] = COUNTED_INTENTS | {"summary"}
"""These answers stand for all of the text that was asked about, so its bounds change them."""
REPEATABLE_INTENTS: frozenset[QuestionKind] = frozenset({"count", "list", "occurrences", "calculation"})
"""These have a subject, so search can tell whether they are about a file, and a follow-up can change it."""


@dataclass(frozen=True, slots=True)
class Route:
    """What a question asks for, and the strategy that answers it."""

    intent: QuestionKind
    strategy: Strategy
    phrase: str | None = None
    """The words to count, for `occurrences`."""
    unit: str | None = None
    """For a count of the document's own parts: page, chapter, section or article."""
    subject: str | None = None
    """What a count or a list looks for: of "How many tickets are about refunds?", "refunds"."""
    counted: Counted = "things"
    """What makes two mentions one item: a name for things, an id for records, and nothing for events."""
    is_negated: bool = False
    """Whether it asks for the items that do not mention the subject."""
    parts: Mapping[str, QuestionKind] = field(default_factory=dict)
    """For `compound`, the questions that it joins, each with its kind."""
    is_unsure: bool = False
    """Whether it may well be of another kind, so that a model's opinion is worth a call."""
    rivals: frozenset[QuestionKind] = frozenset()
    """If so, the other kinds that are about as likely."""
    read_all: bool = False
    """Whether the caller wants all of the text read, where search would pick a part."""

    @property
    def repeatable_part(self) -> str | None:
        """For `compound`, the last of its questions that a follow-up could ask again."""
        parts = reversed(list(self.parts.items())) if len(self.parts) > 1 else ()
        return next((text for text, kind in parts if kind in REPEATABLE_INTENTS), None)

    @property
    def needs_code(self) -> bool:
        """Whether it or one of its parts is a count or the like, which a model must not do by eye."""
        return not COUNTED_INTENTS.isdisjoint([self.intent, *self.parts.values()])
