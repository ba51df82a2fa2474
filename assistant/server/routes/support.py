"""The routes for tokens, and for handing conversations to people."""

import time
from typing import Annotated, Self

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, model_validator

from assistant.access.keys import Caller
from assistant.server.auth import acting_for, require_handoff, tokens_of
from assistant.server.dependencies import (
    CallerDep,
    CleanText,
    DeskOwnerDep,
    Id,
    OwnerDep,
    ServiceDep,
    ServiceKeyOnly,
)
from assistant.server.routes.key_info import FactView
from assistant.support.handoffs import REASON_CHARS
from memory.errors import Forbidden, InvalidInput
from memory.llm.model import Json

router = APIRouter(prefix="/v1", tags=["support"])


class TokenRequest(BaseModel):
    user: Id | None = Field(default=None, description="The one owner that the token acts for.")
    agent: Id | None = Field(default=None, description="Or the name of a human agent, as users will see it.")
    name: Id | None = Field(default=None, description="With `user`: the name on the messages that it writes.")
    seconds: float = Field(default=3600, gt=0, le=24 * 3600)

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.user) == bool(self.agent):
            raise ValueError("give either `user` or `agent`")
        if self.agent and self.name:
            raise ValueError("`name` goes with `user`; an agent's name is `agent`")
        return self


class HandoffRequest(BaseModel):
    reason: Annotated[CleanText, Field(max_length=REASON_CHARS)] = ""


class Takeover(BaseModel):
    agent: Id | None = Field(default=None, description="Needed with the service key.")


def _require_staff(caller: Caller) -> None:
    if caller.kind == "user":
        raise Forbidden("Only an agent or the service key may do this.")


@router.post("/tokens", dependencies=[ServiceKeyOnly])
async def make_token(service: ServiceDep, caller: CallerDep, body: TokenRequest) -> Json:
    """Make a short-lived token for a browser, which must never hold the service key."""
    expires_at = time.time() + body.seconds
    if body.agent:
        bearer = Caller("agent", None, expires_at, body.agent)
    else:
        bearer = Caller("user", acting_for(caller, body.user, "user"), expires_at, body.name)
    return {"token": service.keys.sign(bearer), "expires_at": expires_at}


@router.delete("/tokens/current", status_code=204)
async def end_token(request: Request, caller: CallerDep) -> None:
    """Sign out: this token gets 401 on every node from now on, and its websockets close."""
    await tokens_of(request).end(caller)


@router.get("/me")
async def me(service: ServiceDep, caller: CallerDep) -> Json:
    """Show whose credential this is, and the server's model, its budget, and what it supports."""
    return {
        "kind": caller.kind,
        "user": caller.owner,
        "name": caller.name,
        "model": service.models.main.info.name,
        "budget": service.conversations.budget.total,
        "sees_pictures": service.models.main.info.sees_pictures,
        "handoff": service.settings.offers_handoff,
    }


@router.get("/handoffs")
async def waiting_list(service: ServiceDep, caller: CallerDep) -> Json:
    """List the conversations that wait for a person or are with one, longest waiting first."""
    _require_staff(caller)
    return {"handoffs": await service.handoffs.queue()}


@router.get("/conversations/{conversation}/handoff")
async def handoff(service: ServiceDep, owner: DeskOwnerDep, conversation: Id) -> Json:
    """Show whether a conversation is with the assistant, waits for a person or is with one."""
    return await service.handoffs.state(owner, conversation)


@router.post("/conversations/{conversation}/handoff")
async def ask_for_a_person(
    service: ServiceDep, owner: OwnerDep, conversation: Id, body: HandoffRequest | None = None
) -> Json:
    """Put the conversation on the waiting list, and call the operator's webhook."""
    return await service.handoffs.request(owner, conversation, body.reason if body else "")


@router.post("/conversations/{conversation}/handoff/take")
async def take_over(
    service: ServiceDep,
    caller: CallerDep,
    owner: DeskOwnerDep,
    conversation: Id,
    body: Takeover | None = None,
) -> Json:
    """Take a conversation over from the assistant, which stops replying but keeps remembering.

    Write to the user by posting messages with the role `agent`.
    """
    _require_staff(caller)
    if not (agent := caller.name or (body.agent if body else None)):
        raise InvalidInput("agent: name the person who takes over.")
    return await service.handoffs.take(owner, conversation, agent)


@router.delete("/conversations/{conversation}/handoff")
async def hand_back(service: ServiceDep, owner: DeskOwnerDep, conversation: Id) -> Json:
    """Return the conversation to the assistant, or withdraw the request."""
    return await service.handoffs.hand_back(owner, conversation)


@router.get("/conversations/{conversation}/brief")
async def brief(service: ServiceDep, caller: CallerDep, owner: DeskOwnerDep, conversation: Id) -> Json:
    """Write a brief for an agent: who this is, their key info, what was tried and what is open.

    It comes with sources, and costs one model call.
    """
    _require_staff(caller)
    for_agent = caller.kind == "agent"
    written = await service.briefs.write(owner, conversation, for_agent=for_agent)
    if for_agent:  # The conversation may have been handed back while the model wrote.
        await require_handoff(service, owner, conversation)
    key_info = [FactView.of(fact, statement) for fact, statement in written.key_info]
    return {"who": owner, "reason": written.reason, "key_info": key_info} | written.points
