"""The dependencies and field types that routes share.

Each dependency is a coroutine, which FastAPI runs without a hop to a thread.
"""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Header, Request
from pydantic import BeforeValidator, StringConstraints

from assistant import limits
from assistant.access.keys import Caller
from assistant.access.owners import ID_PATTERN, is_slack_owner, valid_owner
from assistant.server.auth import (
    acting_for,
    named_owner,
    named_zone,
    require_handoff,
    service_of,
)
from assistant.service import Service
from assistant.support.shared_files import is_shared
from memory.errors import Forbidden
from memory.text import clean

Id = Annotated[str, StringConstraints(min_length=1, max_length=limits.ID_CHARS, pattern=ID_PATTERN)]
CleanText = Annotated[str, BeforeValidator(lambda text: clean(text) if isinstance(text, str) else text)]
MAX_SEQ = 2**31 - 1
_UserHeader = Annotated[str | None, Header(alias="X-User-Id", description="The owner to act for.")]
_ZoneHeader = Annotated[
    str | None, Header(alias="X-Time-Zone", description="The user's zone, as Europe/Berlin or -08:00.")
]


async def _service(request: Request) -> Service:
    return service_of(request)


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


async def _owner(request: Request, _: _UserHeader = None) -> str:
    return acting_for(request.state.caller, named_owner(request))


def _needs_handoff(request: Request) -> bool:
    """Return whether the caller is an agent, or the service key naming a Slack owner."""
    kind = request.state.caller.kind
    return kind == "agent" or (kind == "service" and is_slack_owner(named_owner(request) or ""))


async def _desk_owner(request: Request, conversation: Id, _: _UserHeader = None) -> str:
    if not _needs_handoff(request):
        return await _owner(request)
    owner = valid_owner(named_owner(request), or_slack=True)
    await require_handoff(service_of(request), owner, conversation)
    return owner


async def _document_owner(request: Request, document: Id, _: _UserHeader = None) -> AsyncIterator[str]:
    if not _needs_handoff(request):
        yield await _owner(request)
        return
    owner = valid_owner(named_owner(request), or_slack=True)
    await _require_shared(request, owner, document)
    yield owner
    await _require_shared(request, owner, document)  # A private file may have replaced it meanwhile.


async def _require_shared(request: Request, owner: str, document: str) -> None:
    if not await service_of(request).database.read(is_shared, owner, document):
        raise Forbidden("The support desk reaches only files that were attached during a handoff.")


async def _time_zone(request: Request, _: _ZoneHeader = None) -> str | None:
    # An agent's zone is not the customer's.
    return None if request.state.caller.kind == "agent" else named_zone(request)


async def _require_service_key(request: Request) -> None:
    if request.state.caller.kind != "service":
        raise Forbidden("Only the service key may do this.")


ServiceDep = Annotated[Service, Depends(_service)]
CallerDep = Annotated[Caller, Depends(_caller)]
OwnerDep = Annotated[str, Depends(_owner)]
DeskOwnerDep = Annotated[str, Depends(_desk_owner)]
"""`OwnerDep`, for the routes that an agent may use on a conversation that was handed off.

They are also the only ones that reach a Slack conversation, and only while it is handed off.
"""
DocumentOwnerDep = Annotated[str, Depends(_document_owner, scope="function")]
"""`OwnerDep`, for the routes with which an agent may read a file that was attached during a handoff."""
TimeZoneDep = Annotated[str | None, Depends(_time_zone)]
ServiceKeyOnly = Depends(_require_service_key)
"""For a route's `dependencies=[...]`."""
