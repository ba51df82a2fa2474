"""Tools that a model may call, made from typed async functions or from a given JSON schema."""

import inspect
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, TypeAdapter, ValidationError, create_model
from pydantic_core import to_json
from sqlmodel import Session

from memory.errors import InvalidInput
from memory.llm.model import Json
from memory.llm.tokens import count_tokens
from memory.store.tables import Message

_JSON_OBJECT = TypeAdapter(Json)


@dataclass(frozen=True, slots=True)
class Progress:
    name: str
    """The tool or strategy at work."""
    step: str
    done: int
    total: int


OnProgress = Callable[[Progress], None]


@dataclass(frozen=True, slots=True)
class CurrentTurn:
    """The turn in which a model calls a tool."""

    question: Message
    recent: Sequence[Message]
    is_routed: bool
    """Whether the server made the call, after reading the question itself."""
    conclude: Callable[[Session, str], None]
    """For a tool that erases: stores its result, and drops its arguments, in the transaction that erases."""


@dataclass(frozen=True, slots=True)
class ToolContext:
    """What the server tells a tool. The model has no say in it."""

    owner: str
    conversation: str
    max_tokens: int
    """The room for the result; more is cut off."""
    report: OnProgress
    spent: float = 0.0
    """What this turn's model calls have cost so far, in US dollars."""
    max_cost: float | None = None
    """A program's own ceiling, above which a run raises. In a turn it is None, and the user is asked."""
    is_confined: bool = False
    """Whether only `conversation` may be searched and read."""
    turn: CurrentTurn | None = None
    """None if an authenticated caller runs the tool, and no model."""
    sees_every_file: bool = False
    """Whether the files of all the owner's conversations are within reach, as for a caller that has none."""
    has_model: bool = True
    """If not, a tool returns the text that a model would have read, for the caller's own model."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    text: str
    sources: Sequence[Json] = ()
    details: Json = field(default_factory=dict)
    """Figures for a program that called the tool. No model sees them."""
    confirmation: Json | None = None
    """Set if the tool stopped for the user's consent to its cost. The reply then offers a button."""
    has_erased: bool = False
    """The tool erased something, and has stored this result through `CurrentTurn.conclude`."""


@dataclass(frozen=True)
class Tool:
    """Wraps `async def name(context: ToolContext, typed, arguments)`; its docstring goes to the model."""

    function: Callable[..., Awaitable[Any]]
    repeatable: bool = False
    """Whether a call that a crash interrupted may be run again."""
    changes: Literal["nothing", "adds", "erases"] = "erases"
    """The most that a call does to the owner's data. An MCP client is told, so that it can ask first."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def definition(self) -> Json:
        """The tool's name, description and parameters, in OpenAI's format."""
        parameters = self._arguments.model_json_schema()
        del parameters["title"]
        parameters["properties"] = {name: _shortened(each) for name, each in parameters["properties"].items()}
        described = {"name": self.name, "description": inspect.getdoc(self.function) or ""}
        return {"type": "function", "function": described | {"parameters": parameters}}

    @cached_property
    def tokens(self) -> int:
        """The room that its definition takes in a request."""
        return count_tokens(json.dumps(self.definition))

    async def call(self, context: ToolContext, arguments: str) -> ToolResult:
        """Validate the model's JSON arguments, run the function, and return its result.

        Invalid arguments raise `InvalidInput`, in words that let the model correct them.
        """
        try:
            parsed = self._parse(arguments or "{}")
        except ValidationError as error:
            raise InvalidInput.naming_fields(error.errors()) from None
        result = await self.function(context, **parsed)
        if isinstance(result, ToolResult):
            return result
        return ToolResult(result if isinstance(result, str) else to_json(result).decode())

    def _parse(self, arguments: str) -> Json:
        """Return the function's keyword arguments."""
        return dict(self._arguments.model_validate_json(arguments))

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        _context, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            each.name: (hints[each.name], ... if each.default is each.empty else each.default)
            for each in parameters
        }
        return create_model(self.name, **fields)


@dataclass(frozen=True, kw_only=True)
class SchemaTool(Tool):
    """A tool that another program has described. Wraps `async def (context: ToolContext, arguments: Json)`.

    That program checks the arguments against its schema, so here they need only be a JSON object.
    """

    described: Json = field(hash=False)
    """Its `name`, its `description`, and the JSON schema of its `parameters`."""

    @property
    def name(self) -> str:
        return str(self.described["name"])

    @cached_property
    def definition(self) -> Json:
        return {"type": "function", "function": self.described}

    def _parse(self, arguments: str) -> Json:
        return {"arguments": _JSON_OBJECT.validate_json(arguments)}


def _shortened(schema: Json) -> Json:
    """Return an argument's schema without what tells a model nothing, since every prompt pays for it."""
    match schema:
        case {"anyOf": [only, {"type": "null"}], "default": None, **rest}:
            schema = only | rest
    noise = ("title",) if schema.get("default") else ("title", "default")
    return {key: value for key, value in schema.items() if key not in noise}


def repeatable(function: Callable[..., Awaitable[Any]]) -> Tool:
    """Declare that a tool changes nothing, so that a call cut short by a crash may run again."""
    return Tool(function, repeatable=True, changes="nothing")
