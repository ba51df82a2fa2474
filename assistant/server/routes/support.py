"""The routes for access tokens."""

import time
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, model_validator

from assistant.access.keys import Caller
from assistant.server.auth import acting_for, tokens_of
from assistant.server.dependencies import (
    CallerDep,
    Id,
    ServiceDep,
    ServiceKeyOnly,
)
from assistant.server.views.shape import Shape, ShapedLike
from memory.llm.model import Json

router = APIRouter(prefix="/v1", tags=["support"])


class TokenRequest(BaseModel, json_schema_extra={"examples": [{"user": "customer-1"}]}):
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


class Token(Shape):
    token: str
    """Send it in place of the service key."""
    expires_at: float
    """In Unix time."""


class Me(Shape):
    kind: Literal["service", "user", "agent"]
    user: str | None
    """The owner that a user's token acts for."""
    name: str | None
    """The name on the messages that a token writes."""
    expires_in: float | None
    """The seconds that a token has left."""
    model: str
    """The model that replies."""
    budget: int
    """The most tokens that one request to it may hold."""
    sees_pictures: bool
    handoff: bool
    """Whether a conversation can be handed to a person."""


@router.post("/tokens", dependencies=[ServiceKeyOnly])
async def make_token(
    service: ServiceDep, caller: CallerDep, body: TokenRequest
) -> Annotated[Json, ShapedLike(Token)]:
    """Make a short-lived token for a browser, which must never hold the service key."""
    expires_at = time.time() + body.seconds
    if body.agent:
        bearer = Caller("agent", None, expires_at, body.agent)
    else:
        bearer = Caller("user", acting_for(caller, body.user, "user"), expires_at, body.name)
    return {"token": service.keys.sign(bearer), "expires_at": expires_at}


@router.delete("/tokens/current", status_code=204, openapi_extra={"x-credential": "TOKEN"})
async def end_token(request: Request, caller: CallerDep) -> None:
    """Sign out: this token gets 401 on every node from now on, and its websockets close."""
    await tokens_of(request).end(caller)


@router.get("/me")
async def me(service: ServiceDep, caller: CallerDep) -> Annotated[Json, ShapedLike(Me)]:
    """Show whose credential this is, and the server's model, its budget, and what it supports."""
    return {
        "kind": caller.kind,
        "user": caller.owner,
        "name": caller.name,
        "expires_in": caller.expires_at and caller.expires_at - time.time(),
        "model": service.models.main.info.name,
        "budget": service.conversations.budget.total,
        "sees_pictures": service.models.main.info.sees_pictures,
        "handoff": service.settings.offers_handoff,
    }
