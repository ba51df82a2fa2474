"""Describing our tools to an MCP client, and running its calls."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import anyio
import mcp_types as types
from pydantic import ValidationError

from assistant.access.metering import charged_to
from assistant.mcp_server import wording
from assistant.mcp_server.progress import SendProgress, relay_progress
from assistant.monitoring import metrics
from assistant.public_tools import CallOptions, PublicTools
from memory.errors import InvalidInput, StorageError, ThreadkeepError
from memory.llm.model import Json
from memory.text import clean
from tools.answers.estimates import CONFIRMED_MARGIN, ConfirmationRequired
from tools.tool import OnProgress, Progress, Tool

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Access:
    """The tools that a call runs on, and for whom."""

    tools: PublicTools
    owner: str
    caveat: str = ""
    """What a result must say while the process lacks its encoder or its model."""


def describe(tools: Sequence[Tool]) -> list[types.Tool]:
    return [
        types.Tool(
            name=tool.name,
            title=tool.name.replace("_", " ").capitalize(),
            description=f"{tool.definition['function']['description']} {wording.WHEN[tool.name]}",
            input_schema=_input_schema(tool),
            annotations=types.ToolAnnotations(
                read_only_hint=tool.changes == "nothing",
                destructive_hint=tool.changes == "erases",
                # A name that has been erased may then fit another fact or document.
                idempotent_hint=tool.repeatable and tool.changes != "erases",
                open_world_hint=False,
            ),
        )
        for tool in tools
    ]


def _input_schema(tool: Tool) -> Json:
    """Return those of the tool's parameters that are explained for MCP, and the options that bear on it."""
    schema, notes = tool.definition["function"]["parameters"], wording.ARGUMENTS[tool.name]
    properties = {name: schema["properties"][name] | {"description": note} for name, note in notes.items()}
    if tool.changes == "nothing":
        properties["max_tokens"] = _MAX_TOKENS
    if tool.name in wording.MAY_COST:
        properties["max_cost"] = {"type": "number", "minimum": 0, "description": wording.MAX_COST}
    return {**schema} | {"properties": properties, "additionalProperties": False}


_MAX_TOKENS = CallOptions.model_json_schema()["properties"]["max_tokens"] | {
    "description": wording.MAX_TOKENS
}


async def answer(
    access: Callable[[], Awaitable[Access]],
    params: types.CallToolRequestParams,
    send_progress: SendProgress,
    on_start: Callable[[asyncio.Task[Json]], None] = lambda _: None,
) -> types.CallToolResult:
    """Run a call and report its progress. Any failure is returned as a result that a model can act on.

    `on_start` is given the task that does the work. Cancelling that, or this, stops it.
    """
    reports = asyncio.Queue[Progress | None]()

    # The SDK cancels again at every await, which would keep a write that has begun from settling.
    work = asyncio.create_task(_run(access, params, reports.put_nowait))
    on_start(work)
    try:
        await relay_progress(reports, work, send_progress)
    finally:
        work.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([work])
    if work.cancelled():
        return _failure(ThreadkeepError("The call was cancelled.", code="cancelled"))
    if (error := work.exception()) is None:
        result = work.result()
        return _result(result.pop("text"), result)
    if not isinstance(error, ThreadkeepError):
        log.error("A tool failed.", exc_info=error)
        error = ThreadkeepError("The tool failed; see the server's log.")
    return _failure(error)


async def _run(
    access: Callable[[], Awaitable[Access]], params: types.CallToolRequestParams, report: OnProgress
) -> Json:
    granted = await access()
    tool = granted.tools.named(params.name)
    # Some models write null for each argument that they do not use.
    required = tool.definition["function"]["parameters"].get("required", ())
    known = _input_schema(tool)["properties"]
    given = params.arguments or {}
    unused = {name for name in known if name not in required and given.get(name) is None}
    arguments = {name: value for name, value in given.items() if name not in unused}
    try:
        options = CallOptions(
            **{name: arguments.pop(name) for name in CallOptions.model_fields if name in arguments}
        )
    except ValidationError as error:
        raise InvalidInput.naming_fields(error.errors()) from None
    with charged_to(granted.owner):
        result = await granted.tools.call(
            tool, granted.owner, arguments, options, report, sees_every_file=True
        )
    if granted.caveat:
        result["text"] += f"\n({granted.caveat})"
    return result


def _failure(error: ThreadkeepError) -> types.CallToolResult:
    metrics.errors.labels("mcp", error.code).inc()
    message = clean(error.message)
    if isinstance(error, StorageError):
        log.error("A call failed. %s", message)
    elif isinstance(error, ConfirmationRequired):
        enough = math.ceil(100 * (error.details["max_cost"] + CONFIRMED_MARGIN * error.estimate.cost)) / 100
        message = (
            f"{error.figures} Ask the user. Only if they agree, call again with max_cost set to {enough:g}."
        )
    details = {"error": {"code": error.code, "message": message} | error.details}
    return _result(message, details, is_error=True)


def _result(text: str, details: Json, *, is_error: bool = False) -> types.CallToolResult:
    """Return a text for the model, with sources and figures for the program.

    Those are no structured content, which clients give to the model: it would far exceed `max_tokens`.
    """
    return types.CallToolResult(
        content=[types.TextContent(text=text)], _meta={"threadkeep/details": details}, is_error=is_error
    )
