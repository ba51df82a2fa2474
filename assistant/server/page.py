"""The web page and the API reference: static files, under a policy that lets nothing else run or load."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

FOLDER = Path(__file__).parent / "web"
_PAGES = {"/": "index.html", "/docs": "reference.html", "/operator": "operator.html"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    # With no policy allowed, the browser refuses every way of turning a string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    # Looking up the host of a link that a model wrote would already leak whatever its name holds.
    "X-DNS-Prefetch-Control": "off",
    # Revalidating keeps an upgrade from mixing old modules with new ones.
    "Cache-Control": "no-cache",
}


def security_headers(frame_ancestors: str = "'none'") -> dict[str, str]:
    """Return the headers of every page and file. `frame_ancestors` lists the sites that may frame it."""
    return _HEADERS | {"Content-Security-Policy": "; ".join((*_POLICY, f"frame-ancestors {frame_ancestors}"))}


class _GuardedFiles(StaticFiles):
    """Static files that are served with the security headers."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(security_headers())
        return response


def serve_page(app: FastAPI) -> None:
    # Windows may list scripts as plain text, which browsers refuse to run as modules.
    mimetypes.add_type("text/javascript", ".js")
    files = _GuardedFiles(directory=FOLDER)

    async def page(request: Request) -> Response:
        return await files.get_response(_PAGES[request.scope["route"].path], request.scope)

    for path in _PAGES:
        app.add_api_route(path, page, methods=["GET", "HEAD"], include_in_schema=False)
    app.mount("/web", files)
