"""Every route and frame, tried with another owner's ids. A new one fails here until it is listed."""

import asyncio
from datetime import timedelta
from typing import get_args

import pytest

from assistant.server.app import create_app
from assistant.server.frames import Frame
from assistant.settings import Settings
from tests.support import sqlite_only
from tests.support.model_server import Stream
from tests.support.pictures import BLUE, picture
from tests.support.server import KEY
from tests.support.stored import MARKED, furnish, parrot, rows_of

IDS = {"conversation": "c", "id": "said", "document": "manual", "user": "ada", "name": "search_memory"}
IDS |= {"page": 1, "question": 1, "picture": "photo", "undo_key": "key", "model": "openai/test"}
ASK = {"question": "Who keeps the vault?"}
SEARCH = {"query": "My cat, and the vault", "max_tokens": 500}
CHAT = {"model": "any", "messages": [{"role": "user", "content": "What is my cat called?"}]}

# Each route's body, and the status that eve gets when she uses ada's ids with her own token.
ROUTES = {
    "GET /v1/me": (None, 200),
    "GET /v1/models": (None, 200),
    "GET /v1/models/{model}": (None, 200),
    "GET /v1/responses/{response}": (None, 404),
    "DELETE /v1/responses/{response}": (None, 404),
    "GET /v1/metrics": (None, 403),
    "GET /v1/operator/users": (None, 403),
    "GET /v1/operator/users/{user}/conversations": (None, 403),
    "GET /v1/operator/users/{user}/conversations/{conversation}/messages": (None, 403),
    "GET /v1/operator/users/{user}/conversations/{conversation}/pictures/{picture}": (None, 403),
    "GET /v1/operator/costs/days": (None, 403),
    "GET /v1/operator/costs/users": (None, 403),
    "GET /v1/operator/ratings": (None, 403),
    "GET /v1/operator/unanswered": (None, 403),
    "PATCH /v1/operator/unanswered/{question}": ({"dealt_with": True}, 403),
    "POST /v1/tokens": ({"user": "ada"}, 403),
    "POST /v1/visitors/renew": (None, 403),
    "GET /v1/handoffs": (None, 403),
    "GET /v1/conversations": (None, 200),
    "PATCH /v1/conversations/{conversation}": ({"title": "Mine"}, 404),
    "GET /v1/conversations/{conversation}/messages": (None, 404),
    "GET /v1/conversations/{conversation}/messages/{id}": (None, 404),
    "POST /v1/conversations/{conversation}/messages/{id}/rating": ({"thumb": "down"}, 404),
    "DELETE /v1/conversations/{conversation}/messages/{id}/rating": (None, 404),
    "POST /v1/conversations/{conversation}/messages/{id}/restore": (None, 404),
    "GET /v1/conversations/{conversation}/pictures/{picture}": (None, 404),
    "DELETE /v1/conversations/{conversation}/pictures/{picture}": (None, 204),
    "GET /v1/conversations/{conversation}/summaries": (None, 404),
    "POST /v1/conversations/{conversation}/context": ({"text": SEARCH["query"]}, 200),
    "GET /v1/conversations/{conversation}/handoff": (None, 200),
    "GET /v1/conversations/{conversation}/brief": (None, 403),
    "POST /v1/conversations/{conversation}/handoff/take": ({"agent": "Eve"}, 403),
    "POST /v1/conversations/{conversation}/handoff/read": ({"seq": 1}, 403),
    "GET /v1/conversations/{conversation}/handoff/files": (None, 200),
    "DELETE /v1/conversations/{conversation}/handoff": (None, 404),
    "POST /v1/recall": (SEARCH | {"conversation": "c"}, 200),
    "POST /v1/search": ({"query": "cat"}, 200),
    "GET /v1/tools": (None, 200),
    "POST /v1/tools/{name}": (SEARCH, 200),
    "GET /v1/erasures": (None, 200),
    "GET /v1/commitments": (None, 200),
    "GET /v1/key-info": (None, 200),
    "GET /v1/key-info/{fact}/history": (None, 404),
    "PATCH /v1/key-info/{fact}": ({"value": "changed"}, 404),
    "DELETE /v1/key-info/{fact}": (None, 404),
    "GET /v1/documents": (None, 200),
    "GET /v1/documents/{document}": (None, 404),
    "POST /v1/conversations/{conversation}/documents/{document}": (None, 404),
    "DELETE /v1/conversations/{conversation}/documents/{document}": (None, 404),
    "DELETE /v1/documents/{document}/uploads/{undo_key}": (None, 200),
    "GET /v1/documents/{document}/text": (None, 404),
    "GET /v1/documents/{document}/earlier": (None, 404),
    "GET /v1/documents/{document}/earlier/text": (None, 404),
    "DELETE /v1/documents/{document}/earlier": (None, 204),
    "GET /v1/documents/{document}/file": (None, 404),
    "GET /v1/documents/{document}/pages/{page}": (None, 404),
    "POST /v1/documents/{document}/reread": (None, 404),
    "POST /v1/documents/{document}/find": (SEARCH, 404),
    "POST /v1/documents/{document}/ask": (ASK, 404),
    "POST /v1/documents/{document}/estimate": (ASK, 404),
    "POST /v1/documents/{document}/summarize": ({}, 404),
    "POST /v1/documents/{document}/key-information": ({}, 404),
    "POST /v1/ask": (ASK | {"documents": ["manual"]}, 404),
    "POST /v1/estimate": (ASK | {"documents": ["manual"]}, 404),
    "GET /v1/library": (None, 200),
    "GET /v1/library/{document}": (None, 404),
    "GET /v1/library/{document}/text": (None, 404),
    "GET /v1/library/{document}/file": (None, 403),
    "GET /v1/library/{document}/pages/{page}": (None, 404),
    "POST /v1/library/{document}/reread": (None, 403),
    "PUT /v1/library/{document}": ("An article.", 403),
    "DELETE /v1/library/{document}": (None, 403),
    "DELETE /v1/users/{user}": (None, 403),
    # These make, and then delete, things of her own under the same ids.
    "POST /v1/chat/completions": (CHAT | {"metadata": {"conversation_id": "c"}}, 200),
    "POST /v1/responses": ({"input": "What is my cat called?", "conversation": "c"}, 200),
    "POST /v1/conversations/{conversation}/messages": (
        {"messages": [{"id": "said", "role": "user", "text": "Mine."}]},
        200,
    ),
    "POST /v1/conversations/{conversation}/handoff": ({}, 200),
    "POST /v1/key-info": ({"key": "nickname", "value": "Evie"}, 201),
    "PUT /v1/conversations/{conversation}/pictures/{picture}": (picture(BLUE), 200),
    "PUT /v1/documents/{document}": ("Mine.", 200),
    "DELETE /v1/documents/{document}": (None, 204),
    "DELETE /v1/conversations/{conversation}/messages/{id}": (None, 204),
    "DELETE /v1/conversations/{conversation}": (None, 204),
    "DELETE /v1/tokens/current": (None, 204),
}
SIGN_OUT = "DELETE /v1/tokens/current"
FOR_ANYONE = {"GET /v1/me", "GET /v1/models", "GET /v1/models/{model}", "GET /v1/tools"} | {
    route for route, (_, status) in ROUTES.items() if route.startswith("GET /v1/library") and status != 403
}
FRAMES = {
    "subscribe": {"conversation": "c", "after": 0},
    "cancel": {"conversation": "c", "reply_to": "live"},
    "ping": {},
    "regenerate": {"conversation": "c", "id": "again", "reply_to": "said"},
    "unsubscribe": {"conversation": "c"},
    "confirm": {"conversation": "c", "id": "agreed", "reply": "m"},
    "auth": {"token": KEY, "user": "ada"},
    "send": {"conversation": "c", "id": "asked", "text": "What is my cat called?"},
}


@pytest.fixture
async def server(start_server, model, monkeypatch):
    # Otherwise upkeep would read Ada's last message after a pause, in the middle of a test.
    monkeypatch.setattr("memory.key_info.early_reader.QUIET", timedelta())
    model.script = parrot
    async with start_server(tool_calling=True) as server:
        await furnish(server, "ada")
        server.ids = IDS | {"fact": (await server.get("/v1/key-info"))["facts"][0]["id"]}
        server.ids["response"] = (await server.post("/v1/responses", input="zqkeptx"))["id"]
        server.eve = (await server.post("/v1/tokens", user="eve"))["token"]
        model.requests.clear()
        yield server


async def call(server, route, headers):
    (method, path), (body, _) = route.split(), ROUTES[route]
    upload = {} if "conversations" in path else {"filename": "a.txt", "wait": True}
    content = {"content": body, "params": upload} if method == "PUT" else {"json": body}
    request = server.http.build_request(method, path.format(**server.ids), **content)
    for name in ("Authorization", "X-User-Id"):
        del request.headers[name]
    request.headers.update(headers)
    return await server.http.send(request)


async def owned_rows(server):
    rows = await rows_of(server.service.database)
    ownerless = ("claim", "spending", "tombstone", "ended_token", "erased_owner")
    return {table: each for table, each in rows.items() if table not in ownerless}


def test_every_route_and_frame_is_listed_here():
    paths = create_app(Settings()).openapi()["paths"]
    served = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert served - {"GET /healthz", "POST /v1/visitors"} == set(ROUTES)
    assert {get_args(frame.model_fields["type"].annotation)[0] for frame in get_args(Frame)} == set(FRAMES)


async def test_no_route_reads_or_changes_what_is_anothers(server):
    agent = (await server.post("/v1/tokens", agent="Sam"))["token"]
    await server.http.delete("/v1/conversations/c/handoff")
    for route in ROUTES.keys() - FOR_ANYONE - {"GET /v1/handoffs", SIGN_OUT}:
        assert (await call(server, route, server.headers("ada", agent))).status_code == 403, route
    await server.post("/v1/conversations/c/handoff", reason="About zqreasonx")
    before = await owned_rows(server)

    for route, (_, status) in ROUTES.items():
        assert (await call(server, route, {"X-User-Id": "ada"})).status_code == 401, route
        if route != SIGN_OUT:
            posing = await call(server, route, server.headers("ada", server.eve))
            assert posing.status_code == (status if route in FOR_ANYONE else 403), route
        response = await call(server, route, server.headers(None, server.eve))
        assert (response.status_code, MARKED.findall(response.text)) == (status, []), route
    assert not MARKED.search(str(server.model.requests))
    await server.http.delete("/v1/users/eve")
    assert await owned_rows(server) == before


@sqlite_only
async def test_no_frame_reads_or_stops_what_is_anothers(server):
    gate = asyncio.Event()
    server.model.script = lambda body: Stream("zqlivex", gate) if "zqaskingx" in str(body) else "Unknown."
    async with server.socket() as ada, server.socket(None, server.eve) as eve:
        await ada.send("send", conversation="c", id="live", text="zqaskingx")
        await ada.until("delta")
        await eve.send("cancel", conversation="c")
        for type, fields in FRAMES.items():
            await eve.send(type, **fields)
        seen = [frame for type in ("error", "error", "error", "done") for frame in await eve.until(type)]
        assert not MARKED.search(str([seen, server.model.requests[-1]]))
        gate.set()
        assert (await ada.until("done"))[-1]["message"]["status"] == "complete"
        await eve.send("send", conversation="c", id="after", text="Anything new?")
        assert not MARKED.search(str(await eve.until("done")))
    async with server.socket(key=None) as socket:
        await socket.send("auth", token=server.eve, user="ada")
        assert (await socket.receive())["code"] == "forbidden"


@sqlite_only
async def test_origins_that_only_resemble_an_allowed_one_are_refused(start_server):
    async with start_server(allowed_origins=["https://shop.example"]) as server:
        for origin in ("null", "http://[", "https://shop.example.evil.example", f"{server.url}.evil.example"):
            async with server.socket(origin=origin) as socket:
                assert (await socket.receive())["code"] == "origin_not_allowed"
        async with server.socket(origin="https://shop.example") as socket:
            await socket.say("Hello")
