"""The memory and document tools, as a model is offered them, for a program's own agent."""

from typing import Annotated

from fastapi import APIRouter, Path, Request
from pydantic import Field

from assistant.public_tools import CallOptions, check_size
from assistant.server.dependencies import Id, OwnerDep, ServiceDep
from assistant.server.hang_up import unless_hung_up
from assistant.server.views.answers import ToolOutputView
from assistant.server.views.shape import Shape
from memory.llm.model import Json

router = APIRouter(prefix="/v1", tags=["tools"])


class ToolRequest(CallOptions, extra="allow", json_schema_extra={"examples": [{"query": "..."}]}):
    """The tool's arguments, beside these fields."""

    conversation: Id | None = Field(None, description="Search or read only this conversation.")


class ToolList(Shape):
    tools: list[Json]
    """Each has a `function`, with its `name`, `description` and `parameters`."""


@router.get("/tools")
async def list_tools(service: ServiceDep) -> ToolList:
    """List the definitions of the tools, in OpenAI's format."""
    return ToolList(tools=[tool.definition for tool in service.public_tools.all])


@router.post("/tools/{name}")
async def call_tool(
    name: Annotated[str, Path(examples=["search_memory"])],
    body: ToolRequest,
    request: Request,
    owner: OwnerDep,
    service: ServiceDep,
) -> ToolOutputView:
    """Call a tool. A run estimated above the ceiling is refused with `confirmation_required`."""
    tools = service.public_tools
    tool = tools.named(name)
    check_size(tool, len(await request.body()))
    calling = tools.call(tool, owner, body.model_extra or {}, body, conversation=body.conversation)
    return await unless_hung_up(request, calling)
