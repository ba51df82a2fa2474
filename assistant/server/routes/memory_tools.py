"""The memory tools and `query_table`, as a model is offered them, for a program's own agent."""

import asyncio
import json

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from assistant.server.dependencies import Id, OwnerDep, ServiceDep
from assistant.server.hang_up import unless_hung_up
from assistant.server.routes.search import MAX_RESULT_TOKENS
from memory.errors import InvalidInput, NotFound, TooLarge
from memory.llm.model import Json
from memory.llm.tokens import clip
from memory.text import clean, ellipsise
from tools.answers.answerer import ignore_progress
from tools.tool import ToolContext

_MIN_RESULT_TOKENS = 200
_MAX_BODY_BYTES = 100_000
_NAME_CHARS = 80

router = APIRouter(prefix="/v1", tags=["tools"])


class ToolRequest(BaseModel, extra="allow"):
    """The tool's arguments, beside these fields."""

    conversation: Id | None = Field(None, description="Search or read only this conversation.")
    max_tokens: int = Field(2000, ge=_MIN_RESULT_TOKENS, le=MAX_RESULT_TOKENS)
    max_cost: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="The ceiling in US dollars, instead of the server's."
    )


@router.get("/tools")
async def list_tools(service: ServiceDep) -> Json:
    """List the definitions of the tools, in OpenAI's format."""
    return {"tools": [tool.definition for tool in service.public_tools]}


@router.post("/tools/{name}")
async def call_tool(
    name: str, body: ToolRequest, request: Request, owner: OwnerDep, service: ServiceDep
) -> Json:
    """Call a tool. A run estimated above the ceiling is refused with `confirmation_required`."""
    tools = {tool.name: tool for tool in service.public_tools}
    if not (tool := tools.get(name)):
        raise NotFound(f"There is no such tool. There are: {', '.join(tools)}.")
    if len(await request.body()) > _MAX_BODY_BYTES:
        raise TooLarge(f"A tool's arguments may take {_MAX_BODY_BYTES:,} bytes.")
    arguments = body.model_extra or {}
    if unknown := arguments.keys() - tool.definition["function"]["parameters"]["properties"].keys():
        raise InvalidInput(f"{clean(ellipsise(min(unknown), _NAME_CHARS))}: {name} has no such argument")
    context = ToolContext(
        owner,
        body.conversation or "",
        body.max_tokens,
        ignore_progress,
        max_cost=service.settings.max_cost if body.max_cost is None else body.max_cost,
        is_confined=body.conversation is not None,
    )
    result = await unless_hung_up(
        request, tool.call(context, clean(json.dumps(arguments, ensure_ascii=False)))
    )
    text = await asyncio.to_thread(clip, result.text, body.max_tokens)
    return {"text": text, "sources": result.sources, **result.details}
