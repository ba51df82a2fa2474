"""The kinds of question, and the strategies that can answer them."""

from dataclasses import dataclass
from typing import Literal

Strategy = Literal["stuff", "find", "map_rerank", "map_reduce", "refine", "summarize", "decompose", "query"]
QuestionKind = Literal[
    "look_up",
    "summary",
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

COUNTED_INTENTS: frozenset[QuestionKind] = frozenset({"count", "list", "occurrences", "key_information"})
"""Code writes these answers from checked quotes, even when the document would fit one request."""
WHOLE_TEXT_INTENTS: frozenset[QuestionKind] = COUNTED_INTENTS | {"summary"}
"""These answers stand for all of the text that was asked about, so its bounds change them."""


@dataclass(frozen=True, slots=True)
class Route:
    """What a question asks for, and the strategy that answers it."""

    intent: QuestionKind
    strategy: Strategy
    phrase: str | None = None
    """The words to count, for `occurrences`."""
    unit: str | None = None
    """For a count of the document's own parts: page, chapter, section or article."""
    read_all: bool = False
    """Whether the caller wants all of the text read, where search would pick a part."""
