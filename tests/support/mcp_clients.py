"""The official SDK's client, connected to our MCP server over each transport."""

import os
import sys
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.server import KEY, OWNER

COMMAND = (sys.executable, "-m", "assistant", "mcp")


@asynccontextmanager
async def over_http(server, owner=OWNER, key=KEY, mode="auto", **headers):
    async with (
        httpx2.AsyncClient(headers=server.headers(owner, key) | headers, timeout=90, verify=False) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


def over_stdio(*options, mode="auto", **settings):
    """Start `threadkeep mcp`. By default it has no encoder."""
    variables = {
        f"THREADKEEP_{name.upper()}": str(each) for name, each in ({"encoder": "none"} | settings).items()
    }
    started = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], *map(str, options)], env=os.environ | variables
    )
    return Client(started, mode=mode)


async def called(client, name, /, **arguments):
    """Return the text and the details of a call that must succeed."""
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    return details_of(result) | {"text": result.content[0].text}


async def refused(client, name, /, **arguments):
    """Return the error of a call that must fail."""
    result = await client.call_tool(name, arguments)
    assert result.is_error, result.content
    return details_of(result)["error"]


def details_of(result):
    assert len(result.content) == 1 and result.structured_content is None, "A model sees the text alone."
    return result.meta["threadkeep/details"]
