"""The routes that an anonymous visitor's token reaches: those that the widget needs, and no others."""

from starlette.routing import compile_path

from memory.errors import Forbidden

VISITOR_ROUTES = (
    "GET /v1/me",
    "POST /v1/visitors/renew",
    "GET /v1/conversations",
    "GET /v1/conversations/{conversation}/messages",
    "DELETE /v1/conversations/{conversation}/messages/{id}",
    "GET /v1/erasures",
    "GET /v1/conversations/{conversation}/handoff",
    "POST /v1/conversations/{conversation}/handoff",
    "DELETE /v1/conversations/{conversation}/handoff",
    "POST /v1/conversations/{conversation}/messages/{id}/rating",
    "DELETE /v1/conversations/{conversation}/messages/{id}/rating",
    "DELETE /v1/users/{user}",
)
_PATTERNS = [(method, compile_path(path)[0]) for method, path in map(str.split, VISITOR_ROUTES)]


def require_visitors_route(method: str, path: str) -> None:
    if not any(method == allowed and pattern.match(path) for allowed, pattern in _PATTERNS):
        raise Forbidden("A visitor's token can only chat. Make a user's token for this.")
