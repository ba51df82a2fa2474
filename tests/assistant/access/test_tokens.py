"""Ending a token before it expires."""

import base64
import hmac
import json
import time

import pytest
from websockets.exceptions import ConnectionClosed

from assistant.access.keys import Caller
from memory.errors import StorageError
from tests.support import sqlite_only
from tests.support.server import KEY
from tests.support.stored import rows_of


async def status(server, token, request="GET /v1/me"):
    response = await server.http.request(*request.split(), headers=server.headers(None, token))
    return response.status_code


async def end(server, token):
    assert await status(server, token, "DELETE /v1/tokens/current") == 204


async def assert_signed_out(socket):
    assert (await socket.receive())["code"] == "unauthorized"
    with pytest.raises(ConnectionClosed):
        await socket.receive()


def released_token(**claims):
    """As version 0.1.0 made them."""
    encoded = base64.urlsafe_b64encode(json.dumps(claims, separators=(",", ":")).encode())
    return f"tkt_{encoded.decode()}.{hmac.digest(KEY.encode(), encoded, 'sha256').hex()}"


async def test_an_ended_token_stays_ended_and_its_twin_goes_on(start_server):
    expires_at = time.time() + 3600
    async with start_server() as server:
        user, twin = (server.service.keys.sign(Caller("user", "ada", expires_at)) for _ in range(2))
        agent = (await server.post("/v1/tokens", agent="Sam"))["token"]
        released = released_token(kind="user", owner="ada", expires_at=expires_at, name=None)
        async with server.socket(key=twin) as kept:
            for token in (user, agent, released):
                async with server.socket(key=None) as socket:
                    await socket.send("auth", token=token, user="ada")
                    await socket.until("ready")
                    await end(server, token)
                    await assert_signed_out(socket)
            await kept.say("Still here")
        await server.http.delete("/v1/users/ada")
    async with start_server() as server:
        for token in (user, agent, released, user.removeprefix("tkt_")):
            assert await status(server, token) == 401
            async with server.socket(key=token) as socket:
                await assert_signed_out(socket)
        assert await status(server, twin) == 200


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
@pytest.mark.parametrize("is_signal_lost", [False, True])
async def test_a_token_ends_on_every_node(start_server, is_signal_lost, monkeypatch):
    monkeypatch.setattr("assistant.server.node.SWEEP_SECONDS", 0.05 if is_signal_lost else 3600)
    async with start_server() as here, start_server() as there:
        token = (await here.post("/v1/tokens", user="ada"))["token"]
        if is_signal_lost:
            here.service.hub.to_other_nodes = None
        async with there.socket(key=token) as socket:
            await socket.say("Hello")
            assert await status(there, token) == 200
            await end(here, token)
            assert await status(there, token) == 401
            await assert_signed_out(socket)


@sqlite_only
async def test_a_token_that_is_over_its_quota_can_be_ended_but_the_service_key_cannot(start_server):
    async with start_server(owner_requests=2) as server:
        token = (await server.post("/v1/tokens", user="ada"))["token"]
        assert [await status(server, token) for _ in range(3)] == [200, 200, 429]
        await end(server, token)
        assert await status(server, KEY, "DELETE /v1/tokens/current") == 403
        assert await status(server, KEY) == 200


@sqlite_only
async def test_an_ended_token_leaves_only_a_hash_and_only_until_it_has_long_expired(server):
    await server.app.state.tokens.end(Caller("user", "ada", time.time() - 2 * 24 * 3600, token_id="old"))
    made = await server.post("/v1/tokens", user="ada")
    await end(server, made["token"])
    [row] = (await rows_of(server.service.database))["ended_token"]
    assert (len(bytes.fromhex(row["key"])), row["expires_at"]) == (32, made["expires_at"])


@sqlite_only
async def test_a_token_that_cannot_be_checked_is_told_to_try_again(server, monkeypatch):
    def fail(*_):
        raise StorageError("The database is not available.")

    token = (await server.post("/v1/tokens", user="ada"))["token"]
    monkeypatch.setattr("assistant.access.tokens._ended_among", fail)
    assert await status(server, token) == 503
    async with server.socket(key=token) as socket:
        await socket.connection.wait_closed()
        assert socket.connection.close_code == 1013
