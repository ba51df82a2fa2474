"""Calling the memory and document tools outside a turn, as REST and MCP do."""

import asyncio
import json

from pydantic import BaseModel, Field

from assistant import limits
from memory.errors import InvalidInput, NotFound, TooLarge
from memory.llm.model import Json
from memory.llm.tokens import clip
from memory.text import clean, ellipsise
from tools.answers.answerer import ignore_progress
from tools.chat.file_tools import ADD_DOCUMENT
from tools.tool import OnProgress, Tool, ToolContext

_NAME_CHARS = 80


class CallOptions(BaseModel):
    """What a caller may give beside a tool's own arguments."""

    max_tokens: int = Field(2000, ge=200, le=100_000, description="The room for the result.")
    max_cost: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="The ceiling in US dollars, instead of the server's."
    )


class PublicTools:
    """The tools that an authenticated caller may run for an owner."""

    def __init__(self, tools: list[Tool], max_cost: float, *, has_model: bool) -> None:
        self.all = tools
        self._max_cost, self._has_model = max_cost, has_model

    def named(self, name: str) -> Tool:
        if tool := next((each for each in self.all if each.name == name), None):
            return tool
        raise NotFound(f"There is no such tool. There are: {', '.join(each.name for each in self.all)}.")

    async def call(
        self,
        tool: Tool,
        owner: str,
        arguments: Json,
        options: CallOptions,
        report: OnProgress = ignore_progress,
        *,
        conversation: str | None = None,
        sees_every_file: bool = False,
    ) -> Json:
        """Run a tool, and return its `text`, its `sources` and its figures.

        Raises `ConfirmationRequired` for a run that is estimated above the ceiling.
        """
        known = tool.definition["function"]["parameters"]["properties"]
        if unknown := arguments.keys() - known.keys():
            name = clean(ellipsise(min(unknown), _NAME_CHARS))
            raise InvalidInput(f"{name}: {tool.name} has no such argument. It takes: {', '.join(known)}.")
        context = ToolContext(
            owner,
            conversation or "",
            options.max_tokens,
            report,
            max_cost=self._max_cost if options.max_cost is None else options.max_cost,
            is_confined=conversation is not None,
            sees_every_file=sees_every_file,
            has_model=self._has_model,
        )
        written = await asyncio.to_thread(lambda: clean(json.dumps(arguments, ensure_ascii=False)))
        check_size(tool, len(written))
        result = await tool.call(context, written)
        text = await asyncio.to_thread(clip, result.text, options.max_tokens)
        return {"text": text, "sources": list(result.sources), **result.details}


def check_size(tool: Tool, size: int) -> None:
    """Raise `TooLarge` if a call's arguments take more bytes than its tool accepts."""
    most = limits.JSON_BODY_BYTES if tool.name == ADD_DOCUMENT else limits.TOOL_ARGUMENT_BYTES
    if size > most:
        raise TooLarge(f"A tool's arguments may take {most:,} bytes.")
