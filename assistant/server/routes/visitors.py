"""The routes that make and renew the tokens of anonymous visitors."""

import time
from datetime import timedelta

from fastapi import APIRouter, Request

from assistant.access.keys import Caller
from assistant.access.owners import is_visitor, new_visitor
from assistant.server.auth import check_origin, quotas_of
from assistant.server.dependencies import CallerDep, ServiceDep
from assistant.server.views.shape import Shape
from assistant.service import Service
from memory.errors import Forbidden

router = APIRouter(prefix="/v1", tags=["support"])

_ORIGIN = {"name": "Origin", "in": "header", "required": True, "schema": {"type": "string"}}


class VisitorToken(Shape):
    token: str
    """The only proof of being this visitor."""
    user: str
    """The visitor's name as an owner."""
    expires_at: float
    """In seconds since 1970."""


@router.post("/visitors", openapi_extra={"parameters": [_ORIGIN]})
async def make_visitor(request: Request, service: ServiceDep) -> VisitorToken:
    """Make the token of a new anonymous visitor. It takes no key, but the `Origin` of an allowed site."""
    if not service.settings.visitors:
        raise Forbidden("Anonymous visitors are off. See THREADKEEP_VISITORS.", code="visitors_off")
    if "origin" not in request.headers:
        raise Forbidden("Send the Origin of a site in THREADKEEP_ALLOWED_ORIGINS.", code="origin_not_allowed")
    check_origin(request)
    quotas_of(request).count_new_visitor(request.client.host if request.client else "")
    return _token_for(service, new_visitor())


@router.post("/visitors/renew", openapi_extra={"x-credential": "VISITOR_TOKEN"})
async def renew_visitor(service: ServiceDep, caller: CallerDep) -> VisitorToken:
    """Exchange a visitor's token, before it expires, for a new one of the same visitor."""
    if not (caller.owner and is_visitor(caller.owner)):
        raise Forbidden("Only a visitor's token renews itself. Others come from POST /v1/tokens.")
    return _token_for(service, caller.owner)


def _token_for(service: Service, visitor: str) -> VisitorToken:
    expires_at = time.time() + timedelta(days=service.settings.visitor_days).total_seconds()
    token = service.keys.sign(Caller("user", visitor, expires_at))
    return VisitorToken(token=token, user=visitor, expires_at=expires_at)
