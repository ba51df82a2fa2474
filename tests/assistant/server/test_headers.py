"""The limit on a request's headers, and the header that keeps responses out of caches."""

import asyncio
import json
import random
import re

import pytest

from assistant.limits import HEADER_BYTES
from tests.support import sqlite_only
from tests.support.server import KEY

pytestmark = sqlite_only

PLAIN = b"GET /healthz HTTP/1.1\r\nHost: here\r\n"
HANDSHAKE = (
    b"GET /v1/ws HTTP/1.1\r\nHost: here\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n"
)


def padded(start, size, line_bytes=4000, padding=b"a"):
    """Headers of exactly `size` bytes."""
    lines, rest = divmod(size - len(start) - len(b"X: a\r\n\r\n"), line_bytes)
    line = b"X: a" + padding * (line_bytes - len(b"X: a\r\n")) + b"\r\n"
    return start + line * lines + b"X: a" + padding * rest + b"\r\n\r\n"


async def exchange(server, data, cuts=(), *, until=None):
    """Send all of `data`, in pieces that end at `cuts`. Returns the answer, to its end or to `until`."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    async with asyncio.timeout(60):
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            writer.write(data[start:end])
            await writer.drain()
            await asyncio.sleep(0.002)
        answer = await (reader.readuntil(until) if until else reader.read())
    writer.close()
    return answer


def statuses(answer):
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", answer)]


@pytest.mark.parametrize(("start", "accepted"), [(PLAIN, 200), (HANDSHAKE, 101)], ids=["http", "websocket"])
async def test_the_limit_on_headers_is_exact_however_they_arrive(server, start, accepted):
    rng = random.Random(0)
    for pieces in (0, 1, 2, 9):
        cuts = sorted(rng.sample(range(1, HEADER_BYTES), pieces))
        assert statuses(await exchange(server, padded(start, HEADER_BYTES), cuts, until=b"\n")) == [accepted]
        for request in (
            padded(start, HEADER_BYTES + 1),
            padded(start, 70_000, line_bytes=70_000),
            padded(start, 70_000, padding=b" "),
            padded(start, 2**20),
            padded(start, 70_000).rstrip(),
            start.replace(b" HTTP", b"?" + b"a" * 70_000 + b" HTTP") + b"\r\n",
        ):
            answer = await exchange(server, request, cuts)
            assert statuses(answer) == [400]
            assert json.loads(answer.partition(b"\r\n\r\n")[2])["error"]["code"] == "too_large"


async def test_the_limit_holds_for_later_requests_and_for_trailers_but_not_for_bodies(server, caplog):
    small, large = padded(PLAIN, 40_000), padded(PLAIN, 70_000)
    assert statuses(await exchange(server, small + small + large)) == [200, 200, 400]

    body = json.dumps({"messages": [{"id": "m", "role": "user", "text": "word " * 20_000}]}).encode()
    chunked = (
        b"POST /v1/conversations/c/messages HTTP/1.1\r\nHost: here\r\nTransfer-Encoding: chunked\r\n"
        b"Connection: close\r\nX-User-Id: ada\r\nAuthorization: Bearer %s\r\n\r\n%x\r\n%s\r\n0\r\n"
    ) % (KEY.encode(), len(body), body)
    assert statuses(await exchange(server, chunked + padded(b"", 70_000))) == [400]
    assert (await server.get("/v1/conversations"))["conversations"] == []
    assert statuses(await exchange(server, chunked + b"\r\n")) == [200]
    assert b'"invalid_input"' in await exchange(server, b"not HTTP\r\n\r\n")
    assert not [record for record in caplog.records if record.exc_info]


async def test_the_server_can_stop_while_a_refused_client_is_still_connected(start_server):
    async with start_server() as server:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(padded(PLAIN, 70_000))
        assert statuses(await reader.read()) == [400]
    writer.close()


async def test_no_response_of_the_api_may_be_stored(server, monkeypatch):
    chat = {"model": "any", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
    monkeypatch.setattr(server.service.handoffs, "queue", None)
    responses = [
        await server.http.get("/v1/conversations"),
        await server.http.post("/v1/chat/completions", json=chat),
        await server.http.post("/v1/recall", json={}),
        await server.http.get("/v1/me", headers={"Authorization": "Bearer wrong"}),
        await server.http.get("/v1/nothing"),
        await server.http.get("/v1/handoffs"),
    ]
    assert [each.status_code for each in responses] == [200, 200, 400, 401, 404, 500]
    assert {each.headers["Cache-Control"] for each in responses} == {"no-store"}
