"""The FastAPI application, with its routes and middleware."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer
from starlette.routing import Route

from assistant.server import websocket
from assistant.server.dependencies import ServiceDep
from assistant.server.errors import MCP_PATHS, render_errors
from assistant.server.gate import Gate
from assistant.server.mcp_endpoint import McpEndpoint
from assistant.server.page import serve_page
from assistant.server.quotas import Quotas
from assistant.server.routes import (
    answers,
    branches,
    commitments,
    context,
    conversations,
    documents,
    earlier_versions,
    erasures,
    handoffs,
    key_info,
    memory_tools,
    openai,
    operations,
    operator,
    pictures,
    ratings,
    responses,
    search,
    support,
    visitors,
)
from assistant.server.unknown_fields import KnownFieldsOnly
from assistant.server.views.shape import Shape
from assistant.server.widget import serve_widget
from assistant.settings import Settings

_ROUTES = (
    conversations,
    branches,
    context,
    pictures,
    ratings,
    commitments,
    erasures,
    key_info,
    memory_tools,
    openai,
    responses,
    search,
    documents,
    earlier_versions,
    answers,
    support,
    handoffs,
    visitors,
    operator,
    operations,
)


def create_app(settings: Settings) -> FastAPI:
    """Build the application. Its `state.service` and `state.tokens` must be set before it serves."""
    app = FastAPI(
        title="Threadkeep",
        version=version("threadkeep"),
        description='The websocket is at `/v1/ws`. Errors are `{"error": {"code", "message"}}`.',
        docs_url=None,
        redoc_url=None,
        strict_content_type=False,
        # Its spans and logs could carry what users wrote to a collector.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.quotas = Quotas(settings)
    app.include_router(websocket.router)
    for routes in _ROUTES:
        # The gate checks the key; this only tells the OpenAPI document about it.
        key = Depends(HTTPBearer(auto_error=False))
        # OpenAI's clients send whatever fields OpenAI has added since.
        strictness = [] if "OpenAI" in routes.router.tags else [KnownFieldsOnly]
        app.include_router(routes.router, dependencies=[key, *strictness])
    app.get("/healthz", tags=["operations"])(health)
    mcp = McpEndpoint()
    for path in MCP_PATHS:
        app.router.routes.append(Route(path, mcp, methods=["POST"]))
    serve_page(app)
    serve_widget(app, settings)
    render_errors(app)
    app.add_middleware(Gate)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=settings.allowed_origins, allow_methods=["*"], allow_headers=["*"]
        )
    return app


class Health(Shape):
    status: str = "ok"


async def health(service: ServiceDep) -> Health:
    """Check the server: 200 while it can read and write its database, and otherwise 503 without delay."""
    await service.database.check()
    return Health()
