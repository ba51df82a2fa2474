"""Making one of a server's tools into a `Tool`, which a turn runs like the operator's own."""

import asyncio
import re
import time
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

from assistant.mcp_client.connection import Connection
from assistant.mcp_client.credentials import hide
from assistant.mcp_client.results import as_text
from memory.llm.model import Json
from memory.text import clean, ellipsise
from tools.tool import Progress, SchemaTool, Tool, ToolContext

_NAME_CHARS = 64
_REMARK_CHARS = 200
_REPORTS_AT_ONCE = 20
_REPORTS_A_SECOND = 10
"""A server may report each row of its work, and every report goes to every client and node."""
_UNKNOWN_OUTCOME = " The call may or may not have taken effect. Do not repeat it; tell the user."
_FAULTS = (types.INTERNAL_ERROR, types.PARSE_ERROR, types.INVALID_REQUEST, types.CONNECTION_CLOSED)
"""Errors that may follow a call's work. The SDK also gives them for a gateway's error or a broken answer."""


def server_tool(connection: Connection, listed: types.Tool, name: str) -> Tool:
    """Return the tool under `name`. Only one that its server marks as read-only is repeated after a crash."""
    credentials = connection.entry.credentials
    schema, listed_arguments = _with_plain_names(_for_a_model(listed.input_schema, credentials))
    description = hide(listed.description or listed.title or "", credentials).strip()
    is_read_only = bool(listed.annotations and listed.annotations.read_only_hint)
    caller = _Caller(connection, listed.name, name, listed_arguments, is_read_only)
    described = {"name": name, "description": description, "parameters": schema}
    return SchemaTool(caller.call, repeatable=is_read_only, described=described)


def unused_name(name: str, taken: Collection[str]) -> str:
    """Return the name in a form that every provider takes, with a number added if that form is taken."""
    plain = re.sub(r"[^A-Za-z0-9_-]|^(?![A-Za-z_])", "_", name)[:_NAME_CHARS]
    numbered = (f"{plain[: _NAME_CHARS - 1 - len(str(at))]}_{at}" for at in count(2))
    return next(each for each in chain([plain], numbered) if each not in taken)


def _with_plain_names(schema: Json) -> tuple[Json, dict[str, str]]:
    """Rename arguments such as `$top`, for which Anthropic refuses the whole request.

    Returns the schema, and the server's name for each argument by its new one.
    """
    properties, required = schema.get("properties"), schema.get("required")
    properties = properties if isinstance(properties, dict) else {}
    required = required if isinstance(required, list) else []
    listed: dict[str, str] = {}
    for name in properties:
        listed[unused_name(name, {*properties, *listed} - {name})] = name
    renamed = {
        "properties": {new: properties[old] for new, old in listed.items()},
        "required": [new for new, old in listed.items() if old in required],
    }
    return schema | renamed, listed


def _for_a_model(schema: Any, credentials: list[str]) -> Any:
    """Return a schema without credentials, or labels that only cost tokens. litellm fits it to a provider."""
    if isinstance(schema, list):
        return [_for_a_model(each, credentials) for each in schema]
    if not isinstance(schema, dict):
        return hide(schema, credentials) if isinstance(schema, str) else schema
    if schema.get("type") == "array":
        schema = {"items": {}} | schema  # OpenAI refuses an array without them.
    return {
        key: _for_a_model(each, credentials)
        for key, each in schema.items()
        if not (key in ("$schema", "title") and isinstance(each, str) and "type" in schema)
    }


@dataclass(frozen=True, eq=False)
class _Caller:
    connection: Connection
    listed_name: str
    name: str
    listed_arguments: dict[str, str]
    """The server's name for each argument, by the name that a model sees."""
    is_read_only: bool

    async def call(self, context: ToolContext, arguments: Json) -> str:
        entry, start, reports = self.connection.entry, time.monotonic(), 0

        async def report(progress: float, total: float | None, message: str | None) -> None:
            nonlocal reports
            if reports >= _REPORTS_AT_ONCE + _REPORTS_A_SECOND * (time.monotonic() - start):
                return
            reports += 1
            step = ellipsise(clean(hide(message or "", entry.credentials)), _REMARK_CHARS)
            context.report(Progress(self.name, step, *_whole_numbers(progress, total or 0)))

        arguments = {self.listed_arguments.get(key, key): value for key, value in arguments.items()}
        meta = {"threadkeep/owner": context.owner, "threadkeep/conversation": context.conversation}
        try:
            result = await self.connection.call(
                self.listed_name, arguments, report, meta if entry.send_owner else None
            )
        except TimeoutError:
            return self._without_a_result("did not answer in time")
        except ConnectionClosedError:
            return self._without_a_result("was cut off")
        except ValidationError:
            return self._without_a_result("gave an answer that cannot be read")
        except MCPError as error:
            text = error.message
            if error.code in _FAULTS and not self.is_read_only:
                remark = ellipsise(hide(text, entry.credentials), _REMARK_CHARS)
                text = f"{remark.rstrip('.')}.{_UNKNOWN_OUTCOME}"
            result = types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        return await asyncio.to_thread(as_text, result, entry.credentials, context.max_tokens)

    def _without_a_result(self, why: str) -> str:
        return f"Error: the tool's server {why}.{'' if self.is_read_only else _UNKNOWN_OUTCOME}"


def _whole_numbers(done: float, total: float) -> tuple[int, int]:
    """Return progress in whole numbers. Fractions become hundredths of the total."""
    if not (0 <= done < 2**53 and 0 <= total < 2**53):
        return 0, 0
    if total and (done % 1 or total % 1 or total == 1):
        return round(100 * min(done / total, 1)), 100
    return int(done), int(total)
