"""The memory and document tools, as a model is offered them, for a program's own agent."""

from fastapi import APIRouter, Request
from pydantic import Field

from assistant.public_tools import CallOptions, check_size
from assistant.server.dependencies import Id, OwnerDep, ServiceDep
from assistant.server.hang_up import unless_hung_up
from memory.llm.model import Json

router = APIRouter(prefix="/v1", tags=["tools"])


class ToolRequest(CallOptions, extra="allow"):
    """The tool's arguments, beside these fields."""

    conversation: Id | None = Field(None, description="Search or read only this conversation.")


@router.get("/tools")
async def list_tools(service: ServiceDep) -> Json:
    """List the definitions of the tools, in OpenAI's format."""
    return {"tools": [tool.definition for tool in service.public_tools.all]}


@router.post("/tools/{name}")
async def call_tool(
    name: str, body: ToolRequest, request: Request, owner: OwnerDep, service: ServiceDep
) -> Json:
    """Call a tool. A run estimated above the ceiling is refused with `confirmation_required`."""
    tools = service.public_tools
    tool = tools.named(name)
    check_size(tool, len(await request.body()))
    calling = tools.call(tool, owner, body.model_extra or {}, body, conversation=body.conversation)
    return await unless_hung_up(request, calling)
