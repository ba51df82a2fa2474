"""A request's function tools, in the form that chat completions give them."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from assistant.server.dependencies import CleanText
from assistant.server.responses.fields import Fields, invalid, unsupported_type
from memory.llm.model import Json

_ONLY_FUNCTIONS = "only function tools are"


class _Function(Fields):
    ignored = frozenset({"type", "output_schema"})
    defaults: ClassVar[Json] = {"defer_loading": False, "async": False, "allowed_callers": ["direct"]}

    name: Annotated[CleanText, Field(min_length=1)]
    description: CleanText | None = None
    parameters: Json | None = None
    strict: bool | None = None


class _Allowed(Fields):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"]
    tools: list[Json]


def chat_tools(tools: Sequence[Json], choice: object) -> Json:
    """Return the `tools` and `tool_choice` of a chat completion. Raises for a hosted tool."""
    functions = [_function(tool, f"tools[{at}]") for at, tool in enumerate(tools)]
    offered = {function.name for function in functions}
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        allowed = _Allowed.read(choice, "tool_choice")
        names = {_chosen(tool, f"tool_choice.tools[{at}]", offered) for at, tool in enumerate(allowed.tools)}
        functions, choice = [each for each in functions if each.name in names], allowed.mode
    elif isinstance(choice, dict):
        choice = {"type": "function", "function": {"name": _chosen(choice, "tool_choice", offered)}}
    elif choice not in (None, "none", "auto", "required"):
        raise invalid("tool_choice", "use 'none', 'auto', 'required' or an object")
    described = (
        each.model_dump(include=set(_Function.model_fields), exclude_none=True) for each in functions
    )
    return {"tools": [{"type": "function", "function": each} for each in described], "tool_choice": choice}


def _function(tool: Json, path: str) -> _Function:
    if tool.get("type") != "function":
        raise unsupported_type(path, tool.get("type"), _ONLY_FUNCTIONS)
    return _Function.read(tool, path)


def _chosen(tool: Json, path: str, offered: set[str]) -> str:
    if (name := _function(tool, path).name) not in offered:
        raise invalid(f"{path}.name", "`tools` has no function of this name")
    return name
