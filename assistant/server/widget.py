"""The widget's script and its frame: the two files that depend on the allowed origins."""

import hashlib
import json
from urllib.parse import quote

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response

from assistant.server.page import FOLDER, security_headers
from assistant.settings import Settings


def serve_widget(app: FastAPI, settings: Settings) -> None:
    # Escaped, so that no setting can end the header's directive or the page's attribute.
    origins = " ".join(quote(origin, safe=":/[]+") for origin in settings.allowed_origins)
    for_loader = json.dumps({"origins": settings.allowed_origins, "visitors": settings.visitors})
    script = _filled_in("loader.js", "SERVER_SETTINGS", for_loader)
    _serve(app, "/widget.js", script, "text/javascript", security_headers())
    frame = _filled_in("frame.html", "ALLOWED_ORIGINS", origins)
    _serve(app, "/widget", frame, "text/html", security_headers(f"'self' {origins}".strip()))


def _filled_in(name: str, placeholder: str, value: str) -> bytes:
    return (FOLDER / "widget" / name).read_text("utf-8").replace(placeholder, value).encode()


def _serve(app: FastAPI, path: str, content: bytes, media_type: str, headers: dict[str, str]) -> None:
    headers = headers | {"ETag": f'"{hashlib.sha256(content).hexdigest()[:32]}"'}

    async def file(request: Request) -> Response:
        if headers["ETag"] in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(content, media_type=media_type, headers=headers)

    app.add_api_route(path, file, methods=["GET", "HEAD"], include_in_schema=False)
