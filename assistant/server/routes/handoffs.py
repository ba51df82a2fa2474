"""The routes for handing conversations to people."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from assistant.access.keys import Caller
from assistant.server.auth import require_handoff
from assistant.server.dependencies import (
    MAX_SEQ,
    CallerDep,
    CleanText,
    DeskOwnerDep,
    Id,
    OwnerDep,
    ServiceDep,
)
from assistant.server.routes.key_info import FactView
from assistant.server.views.handoffs import HandoffView, Point, SharedFiles, WaitingList
from assistant.server.views.shape import Shape, ShapedLike
from assistant.support.handoffs import REASON_CHARS
from assistant.support.shared_files import shared_files
from memory.errors import Forbidden, InvalidInput
from memory.llm.model import Json

router = APIRouter(prefix="/v1", tags=["support"])


class HandoffRequest(BaseModel):
    reason: Annotated[CleanText, Field(max_length=REASON_CHARS)] = ""


class Takeover(BaseModel, json_schema_extra={"examples": [{"agent": "agent-1"}]}):
    agent: Id | None = Field(default=None, description="Needed with the service key.")
    replacing: Id | None = Field(default=None, description="The colleague to take the conversation from.")


class Reading(BaseModel):
    seq: int = Field(ge=0, le=MAX_SEQ, description="The last message that the agent has seen.")


class AgentsBrief(Shape):
    who: str
    """The conversation's owner."""
    reason: str
    """Why a person was asked for."""
    key_info: list[FactView]
    tried: list[Point]
    """What has been suggested or done."""
    open: list[Point]
    """What the customer still needs. Without the model, it is their last message."""
    earlier: list[Point]
    """The summaries of earlier turns."""
    incomplete: str | None = None
    """Why the model wrote no points, if it was asked and did not."""


def _require_staff(caller: Caller) -> None:
    if caller.kind == "user":
        raise Forbidden("Only an agent or the service key may do this.")


def _agent_of(caller: Caller) -> str | None:
    return caller.name if caller.kind == "agent" else None


@router.get("/handoffs")
async def waiting_list(service: ServiceDep, caller: CallerDep) -> Annotated[Json, ShapedLike(WaitingList)]:
    """List the conversations that wait for a person or are with one, longest waiting first."""
    _require_staff(caller)
    return {"handoffs": await service.handoffs.queue()}


@router.get("/conversations/{conversation}/handoff")
async def handoff(service: ServiceDep, owner: DeskOwnerDep, conversation: Id) -> HandoffView:
    """Show whether a conversation is with the assistant, waits for a person or is with one."""
    return await service.handoffs.state(owner, conversation)


@router.post("/conversations/{conversation}/handoff")
async def ask_for_a_person(
    service: ServiceDep,
    caller: CallerDep,
    owner: OwnerDep,
    conversation: Id,
    body: HandoffRequest | None = None,
) -> HandoffView:
    """Put the conversation on the waiting list, and call the operator's webhook."""
    return await service.handoffs.request(owner, conversation, body.reason if body else "", caller.name)


@router.post("/conversations/{conversation}/handoff/take")
async def take_over(
    service: ServiceDep,
    caller: CallerDep,
    owner: DeskOwnerDep,
    conversation: Id,
    body: Takeover | None = None,
) -> HandoffView:
    """Take a conversation over from the assistant, which stops replying but keeps remembering.

    If a colleague has it, the status is 409 unless `replacing` names them. Write to the user by posting
    messages with the role `agent`.
    """
    _require_staff(caller)
    body = body or Takeover()
    if not (agent := caller.name or body.agent):
        raise InvalidInput("agent: name the person who takes over.")
    return await service.handoffs.take(
        owner, conversation, agent, replacing=body.replacing, may_open=caller.kind == "service"
    )


@router.post("/conversations/{conversation}/handoff/read", status_code=204)
async def mark_read(
    service: ServiceDep, caller: CallerDep, owner: DeskOwnerDep, conversation: Id, body: Reading
) -> None:
    """Record how far the conversation's agent has read, for `unread` in the waiting list."""
    _require_staff(caller)
    await service.handoffs.mark_read(owner, conversation, _agent_of(caller), body.seq)


@router.get("/conversations/{conversation}/handoff/files")
async def files(
    service: ServiceDep, owner: DeskOwnerDep, conversation: Id
) -> Annotated[Json, ShapedLike(SharedFiles)]:
    """List the files that were attached during this handoff. An agent may read and download these alone."""
    return {"files": await service.database.read(shared_files, owner, conversation)}


@router.delete("/conversations/{conversation}/handoff")
async def hand_back(
    service: ServiceDep, caller: CallerDep, owner: DeskOwnerDep, conversation: Id
) -> HandoffView:
    """Return the conversation to the assistant, which answers what is open, or withdraw the request.

    An agent's token gets 409 if a colleague has the conversation.
    """
    return await service.handoffs.hand_back(
        owner, conversation, agent=_agent_of(caller), by_customer=caller.kind == "user"
    )


@router.get("/conversations/{conversation}/brief")
async def brief(
    service: ServiceDep,
    caller: CallerDep,
    owner: DeskOwnerDep,
    conversation: Id,
    quick: Annotated[bool, Query(description="Answer at once, with all that needs no model.")] = False,
) -> Annotated[Json, ShapedLike(AgentsBrief)]:
    """Write a brief for an agent: who this is, their key info, what was tried and what is open.

    It comes with sources, and costs one model call.
    """
    _require_staff(caller)
    for_agent = caller.kind == "agent"
    written = await service.briefs.write(owner, conversation, for_agent=for_agent, asks_model=not quick)
    if for_agent:  # The conversation may have been handed back while the model wrote.
        await require_handoff(service, owner, conversation)
    key_info = [FactView.of(fact, statement) for fact, statement in written.key_info]
    return {"who": owner, "reason": written.reason, "key_info": key_info} | written.points
