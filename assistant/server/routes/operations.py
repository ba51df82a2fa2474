"""The route that an operator's monitoring reads."""

import asyncio

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from assistant.monitoring import metrics
from assistant.server.dependencies import ServiceKeyOnly

router = APIRouter(prefix="/v1", tags=["operations"])


@router.get("/metrics", dependencies=[ServiceKeyOnly], response_class=PlainTextResponse)
async def read_metrics() -> Response:
    """Get the Prometheus metrics, added up over this server's workers."""
    return Response(await asyncio.to_thread(metrics.exposition), media_type=CONTENT_TYPE_PLAIN_0_0_4)
