"""A lean reader for replies from OpenAI-style servers, where litellm's cost per chunk would dominate."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from litellm.llms.custom_httpx.http_handler import get_ssl_configuration
from litellm.llms.openai.chat.o_series_transformation import OpenAIOSeriesConfig
from yarl import URL

from assistant.models.hosted.provider import Provider
from assistant.models.sse import stream_chat
from memory.llm.model import Json

PLAIN_PROVIDERS = frozenset({"openai", "hosted_vllm", "lm_studio", "llamafile"})
"""Those whose requests and replies litellm passes on as they are."""

DirectReader = Callable[[Json], AsyncGenerator[list[Json], None]]


@asynccontextmanager
async def open_direct_reader(provider: Provider) -> AsyncIterator[DirectReader | None]:
    """Yield a function that streams a chat completion without litellm.

    Yields None for a provider that needs litellm's translation, or whose key litellm must find.
    """
    # For the o-series, litellm rewrites system messages.
    is_plain = provider.name in PLAIN_PROVIDERS and not OpenAIOSeriesConfig().is_model_o_series_model(
        provider.model
    )
    if not (is_plain and provider.api_base and provider.api_key):
        yield None
        return
    base = URL(provider.api_base)
    url = (base.with_user(None) / "chat/completions").with_query(base.query)
    headers = {"Authorization": f"Bearer {provider.api_key.strip()}"}
    if provider.name == "openai" and (organization := os.environ.get("OPENAI_ORGANIZATION")):
        headers["OpenAI-Organization"] = organization
    tls: Any = await asyncio.to_thread(get_ssl_configuration)  # It honours SSL_CERT_FILE and SSL_VERIFY.
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls, keepalive_timeout=60),
        headers=headers,
        # aiohttp's `trust_env` would look this up in a thread on every request.
        proxy=None if proxy_bypass(url.host or "") else getproxies().get(url.scheme),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield partial(stream_chat, session, url)
