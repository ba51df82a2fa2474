"""An answer about documents, and the result of a tool."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from assistant.server.views.shape import Shape, ShapedLike
from assistant.server.views.sources import Citation, Source
from memory.llm.model import Json, Usage
from tools.answers.answerer import Answer
from tools.answers.estimates import Estimate
from tools.routing.routes import Strategy


@dataclass(frozen=True, slots=True)
class CitedAnswer(Answer):
    __pydantic_config__ = Shape.model_config

    citations: Sequence[Annotated[Json, ShapedLike(Citation)]]


class ToolOutput(Shape):
    text: str
    """What a model would be given."""
    sources: list[Source]
    complete: bool | None = None
    """False if matches or text were left out, or if a small model judged."""
    kind: str | None = None
    """The kind of question that `read_history` answered."""
    strategy: Strategy | None = None
    count: int | None = None
    coverage: float | None = None
    """The share of the text that was read."""
    estimate: Estimate | None = None
    usage: Usage | None = None
    id: str | None = None
    """The fact that was stored, or the document that was added or deleted."""
    documents: list[Json] | None = None
    """The entries of `list_documents`."""
    next_start: int | None = None
    """The `start` of the next part, for `get_document_text`."""
    facts: int | None = None
    """How many facts `forget` erased."""
    messages: int | None = None
    """How many messages `forget` hid."""
    candidates: list[str] | None = None
    """What `forget` may have meant, if it did nothing."""


AnswerView = Annotated[Answer, ShapedLike(CitedAnswer)]
ToolOutputView = Annotated[Json, ShapedLike(ToolOutput)]
