"""Which tools a model call is offered: the client's, the operator's, and those of memory and documents."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from assistant.chat.client_options import ClientOptions
from memory.errors import InvalidInput
from memory.llm.budget import Budget
from memory.llm.model import Json, ModelInfo
from memory.llm.tokens import count_tokens
from tools.tool import Tool

_MEMORY_TOOLS_SHARE = 0.25
"""The most that their definitions may take of what the instructions and the other tools leave."""
_LEAST_ROOM = 400
"""What a client's definitions must leave for the question, its results and memory."""


@dataclass(frozen=True)
class Toolset:
    """The tools of one turn. Of two with one name, the client's wins, and then the operator's."""

    info: ModelInfo
    budget: Budget
    instructions: str
    client: ClientOptions
    operators: Sequence[Tool]
    built_in: Sequence[Tool]
    """The memory tools."""
    document_tools: Sequence[Tool] = ()
    offers_own: bool = True
    """False once the server's tools have used up their rounds."""

    @property
    def memory_tools(self) -> list[Tool]:
        """The memory tools that no other has replaced."""
        return _without(self.built_in, self.client.names | {tool.name for tool in self.operators})

    @property
    def runnable(self) -> list[Tool]:
        """The tools that the server runs if they are called."""
        return _without([*self.operators, *self.memory_tools, *self.document_tools], self.client.names)

    @property
    def clients_names(self) -> Collection[str]:
        """The names of the client's tools, if the model may call them."""
        return self.client.names if self._offers_clients else ()

    @cached_property
    def offers_memory(self) -> bool:
        """Whether the model can use the memory tools well, and the budget has room for them.

        It does not depend on the question, so that a conversation's prompts keep one prefix.
        """
        if self.info.is_small or not self.info.calls_tools or self.client.names_a_tool:
            return False
        return _tokens(self.memory_tools) <= self._room * _MEMORY_TOOLS_SHARE

    @cached_property
    def definitions(self) -> list[Json]:
        """The definitions that the model gets. Those that come and go stand last."""
        clients = list(self.client.tools) if self._offers_clients else []
        if not (self.info.calls_tools and self.offers_own) or self.client.names_a_tool:
            return clients
        memory = self.memory_tools if self.offers_memory else []
        for_documents = _without(self.document_tools, self.client.names)
        # They come with the first upload, which must not fail the requests that `check` has let in.
        spare = self._room - _tokens(memory) - _LEAST_ROOM
        if (clients or self.client.response_format) and _tokens(for_documents) > spare // 2:
            for_documents = []
        return [*clients, *(tool.definition for tool in (*self._operators, *memory, *for_documents))]

    @property
    def sampling(self) -> Json:
        """The client's parameters for a model call with these tools."""
        choice = self.client.tool_choice if self._offers_clients else None
        added = {"tool_choice": choice, "response_format": self.client.response_format}
        return self.client.sampling | {name: value for name, value in added.items() if value}

    def check(self) -> None:
        """Raise unless the model can do what the client demands, and the budget has room for it."""
        if self.client.demands_call and not self.info.calls_tools:
            raise InvalidInput(
                f"tool_choice: {self.info.name} cannot call tools.",
                code="unsupported_parameter",
                param="tool_choice",
            )
        if (self._offers_clients or self.client.response_format) and self._room < _LEAST_ROOM:
            raise InvalidInput(
                f"The instructions, tools and format take {self.budget.total - self._room:,} tokens, "
                f"which leaves no room in the budget of {self.budget.total:,}. "
                "Send fewer tools, or raise the server's context_tokens.",
                code="context_length_exceeded",
                param="tools" if self._offers_clients else "response_format",
            )
        if self._room <= 0:
            raise InvalidInput(
                f"The instructions and tools take {self.budget.total - self._room:,} tokens, "
                f"and the budget is {self.budget.total:,}. "
                "Shorten the system messages, or raise the server's context_tokens.",
                code="context_length_exceeded",
                param="messages",
            )

    @property
    def _offers_clients(self) -> bool:
        return bool(self.client.tools) and self.info.calls_tools and self.client.tool_choice != "none"

    @property
    def _operators(self) -> list[Tool]:
        return _without(self.operators, self.client.names)

    @cached_property
    def _room(self) -> int:
        """The tokens that the instructions, the client's definitions and the operator's tools leave."""
        clients = self.client.format_tokens + (self.client.tool_tokens if self._offers_clients else 0)
        operators = _tokens(self._operators) if self.info.calls_tools else 0
        return self.budget.total - count_tokens(self.instructions) - clients - operators


def _without(tools: Sequence[Tool], names: Collection[str]) -> list[Tool]:
    return [tool for tool in tools if tool.name not in names]


def _tokens(tools: Sequence[Tool]) -> int:
    return sum(tool.tokens for tool in tools)
