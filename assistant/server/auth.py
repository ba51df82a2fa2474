"""Who is calling, and for which owner."""

from starlette.requests import HTTPConnection

from assistant.access.keys import Caller
from assistant.access.owners import is_slack_owner, valid_owner
from assistant.access.tokens import Tokens
from assistant.server.quotas import Quotas
from assistant.service import Service
from assistant.support.transition import ONLY_HANDED_OFF
from memory.errors import Forbidden, InvalidInput
from memory.language.time_zones import parse_zone

_SLACK_ONLY_HANDED_OFF = "A Slack conversation can be reached only while it is handed off."


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


def quotas_of(connection: HTTPConnection) -> Quotas:
    quotas: Quotas = connection.app.state.quotas
    return quotas


def tokens_of(connection: HTTPConnection) -> Tokens:
    tokens: Tokens = connection.app.state.tokens
    return tokens


async def authenticate(connection: HTTPConnection) -> Caller:
    """Return the caller that the `Authorization` header identifies, or raise `Unauthorized`."""
    scheme, _, credential = connection.headers.get("authorization", "").partition(" ")
    return await tokens_of(connection).identify(credential.strip() if scheme.lower() == "bearer" else "")


def named_owner(connection: HTTPConnection) -> str | None:
    """Return the `X-User-Id` header, read as UTF-8 so that it matches the same name in a path or frame."""
    try:
        return connection.headers.get("x-user-id", "").encode("latin-1").decode() or None
    except UnicodeDecodeError:
        raise InvalidInput("X-User-Id: the header is not UTF-8.") from None


def named_zone(connection: HTTPConnection) -> str | None:
    """Return the `X-Time-Zone` header. Raises `InvalidInput` if it names no zone."""
    if zone := connection.headers.get("x-time-zone"):
        try:
            parse_zone(zone)
        except ValueError as error:
            raise InvalidInput(f"X-Time-Zone: {error}.") from None
    return zone or None


def acting_for(caller: Caller, named: str | None, field: str = "X-User-Id") -> str:
    """Return the owner that a request acts for, or raise if the caller may not act for the `named` one.

    A token acts for its own user. The service key acts for whomever it names; there is no default.
    """
    if caller.kind == "service":
        return valid_owner(named, field)
    if caller.owner is None:
        raise Forbidden(ONLY_HANDED_OFF)
    if named not in (None, caller.owner):
        raise Forbidden("A token acts only for the user that it was made for.")
    return caller.owner


def speaker_name(caller: Caller, given: str | None) -> str | None:
    """Return the name to put on a message. Only the service key may choose it; a token has its own."""
    return given if caller.kind == "service" else caller.name


async def require_handoff(service: Service, owner: str, conversation: str) -> None:
    """Raise `Forbidden` unless the conversation has been handed off, which is what admits an agent."""
    if (await service.handoffs.state(owner, conversation))["state"] == "bot":
        raise Forbidden(_SLACK_ONLY_HANDED_OFF if is_slack_owner(owner) else ONLY_HANDED_OFF)


def check_origin(connection: HTTPConnection) -> None:
    """Refuse a websocket or an MCP request from any site but this server's own and the allowed origins.

    Browsers let any site open a websocket, so the server has to check. MCP requires the same.
    """
    origin = connection.headers.get("origin", "").lower()
    is_own = origin.partition("://")[2] == connection.headers.get("host", "").lower()
    if origin and not is_own and origin not in service_of(connection).settings.allowed_origins:
        raise Forbidden("This site is not among THREADKEEP_ALLOWED_ORIGINS.", code="origin_not_allowed")
