"""What stands in for the models in a process that was given none."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from memory.errors import ModelError
from memory.llm.model import Completion, ModelInfo, ModelRequest, Restart


@dataclass(frozen=True, slots=True)
class AbsentModel:
    """A model that fails every request. With another's `info`, it serves to estimate that one's work."""

    info: ModelInfo = field(default_factory=lambda: ModelInfo("none", budget=16_000, reply_tokens=1000))

    def stream(self, request: ModelRequest) -> AsyncGenerator[str | Restart | Completion, None]:
        raise ModelError("This needs a model, and none was named with --model.", code="no_model")
