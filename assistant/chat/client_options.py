"""What the operator's app asks of a turn, beyond its question. It is stored only until it is answered."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from memory.llm.model import Json
from memory.llm.tokens import count_tokens


@dataclass(frozen=True)
class ClientOptions:
    instructions: str = ""
    sampling: Json = field(default_factory=dict)
    max_tokens: int | None = None
    tools: Sequence[Json] = ()
    """The definitions of the tools that the client runs itself."""
    tool_choice: str | Json | None = None
    response_format: Json | None = None

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(tool["function"]["name"] for tool in self.tools)

    @property
    def demands_call(self) -> bool:
        """Whether the response must be a call of one of the client's tools."""
        return bool(self.tools) and self.tool_choice not in (None, "auto", "none")

    @property
    def names_a_tool(self) -> bool:
        return self.demands_call and self.tool_choice != "required"

    @property
    def is_for_a_program(self) -> bool:
        """Whether code will parse the response, so that only the model may write it."""
        return self.demands_call or bool(self.response_format)

    @cached_property
    def tool_tokens(self) -> int:
        return count_tokens(json.dumps(self.tools)) if self.tools else 0

    @cached_property
    def format_tokens(self) -> int:
        return count_tokens(json.dumps(self.response_format)) if self.response_format else 0
