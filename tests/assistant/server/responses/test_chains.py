"""`previous_response_id` without a conversation."""

import asyncio
from datetime import UTC, timedelta

import openai
import pytest

from tests.support import sqlite_only
from tests.support.model_server import Call, Stream, in_turn
from tests.support.responses import ADA, WEATHER, Responses, output_for, said, why_not_found
from tests.support.stored import places_of, rows_of, upload


async def test_a_chain_is_replayed_after_a_restart_and_can_fork(start_server, model):
    model.script = in_turn(Call("weather"), "re1", "re2", "re3")
    async with start_server(tool_calling=True) as server, Responses(server) as api:
        opening = [{"role": "system", "content": "Standing."}, {"role": "user", "content": "One"}]
        asked = await api.ask(opening, user="ada", instructions="Once.", tools=[WEATHER], stream=True)
        # Some clients send the call again, beside the id of its response.
        answer = [*asked.output, output_for(asked.output[0], "-5")]
        first = await api.ask(answer, ADA, after=asked, tools=[WEATHER], metadata={"step": "1"})
    async with start_server(tool_calling=True) as server, Responses(server) as api:
        for text in ("Two", "Instead"):
            await api.ask(text, ADA, after=first, tools=[WEATHER])
            assert [content for _, content in said(model)] == ["Standing.", "One", None, "-5", "re1", text]
        kept = await api.responses.retrieve(first.id, extra_headers=ADA)
        assert kept.to_dict() == first.to_dict() | {"tools": []} and kept.store
        with pytest.raises(openai.BadRequestError, match="stream: "):
            await api.responses.retrieve(first.id, stream=True, extra_headers=ADA)
        assert await server.get("/v1/conversations") == {"conversations": []}
        assert str(await rows_of(server.service.database)).count("Standing.") == 1


@sqlite_only
async def test_without_an_owner_or_with_store_false_nothing_is_kept_and_the_error_says_why(server, api):
    for headers, options, cause in (({}, {}, "named no owner"), (ADA, {"store": False}, "store: false")):
        response = await api.ask("zqsecretx", headers, **options)
        assert response.store is False
        assert cause in await why_not_found(api, response)
        with pytest.raises(openai.NotFoundError, match=cause):
            await api.ask([{"type": "item_reference", "id": response.output[0].id}], headers)
    assert await places_of(server, "zqsecretx") == set()
    assert "X-User-Id" in await why_not_found(api, await api.ask("Hi", ADA), {})


async def test_a_response_is_its_owners_alone(server, api, model):
    response, bob = await api.ask("zqsecretx", ADA), {"X-User-Id": "bob"}
    await why_not_found(api, response, bob)
    for attempt in (
        api.responses.retrieve(response.id, extra_headers=bob),
        api.responses.delete(response.id, extra_headers=bob),
        api.ask([{"id": response.output[0].id}], bob),
    ):
        with pytest.raises(openai.NotFoundError):
            await attempt
    async with Responses(server, (await server.post("/v1/tokens", user="ada"))["token"]) as user:
        with pytest.raises(openai.PermissionDeniedError):
            await user.ask("And?", after=response)
    await api.ask([{"id": response.output[0].id}, {"role": "user", "content": "And?"}], ADA)
    assert (said(model), len(model.requests)) == ([("assistant", response.output_text), ("user", "And?")], 2)


async def test_every_erasure_takes_the_kept_responses(server, api):
    await server.say("Hello", id="said")
    await upload(server, "manual", "# Manual\n\nWords.")
    fact = (await server.post("/v1/key-info", key="nickname", value="Addy"))["id"]
    others = await api.ask("Hi", {"X-User-Id": "bob"})
    paths = ("conversations/c/messages/said", f"key-info/{fact}", "documents/manual", "conversations/c")
    for path in ("responses/{}", *paths, "users/ada"):
        response = await api.ask("zqsecretx", ADA)
        assert "kept_response" in await places_of(server, "zqsecretx")
        (await server.http.delete(f"/v1/{path.format(response.id)}")).raise_for_status()
        assert await places_of(server, "zqsecretx") == set(), path
        await why_not_found(api, response)
    await api.ask("Still there", {"X-User-Id": "bob"}, after=others)


async def test_a_response_in_progress_is_not_kept_once_its_owner_is_erased(server, api, model):
    erased = asyncio.Event()
    model.script = lambda body: Stream(erased, "zqsecretx")
    asking = asyncio.create_task(api.ask("zqsecretx", ADA))
    await model.received()
    await server.http.delete("/v1/users/ada")
    erased.set()
    assert (await asking).store is False
    assert await places_of(server, "zqsecretx") == set()


@sqlite_only
async def test_a_chain_goes_on_without_the_links_that_have_expired(start_server, model, monkeypatch):
    model.script = in_turn(Call("weather"), "re1")
    async with start_server(tool_calling=True, retention_days=2) as server, Responses(server) as api:
        old = await api.ask("zqoldx", ADA, tools=[WEATHER])
        young = await api.ask([output_for(old.output[0], "-5")], ADA, after=old, tools=[WEATHER])
        _, row = (await rows_of(server.service.database))["kept_response"]
        later = row["created_at"].replace(tzinfo=UTC) + timedelta(days=2)
        monkeypatch.setattr("memory.messages.response_chains.now", lambda: later)
        await why_not_found(api, old)
        await server.service.response_chains.expire()
        assert await places_of(server, "zqoldx") == set()
        await api.ask("And?", ADA, after=young)
    assert said(model) == [("assistant", "re1"), ("user", "And?")]


async def test_a_chain_over_the_budget_is_refused_or_read_only_as_far_as_it_fits(server, api, model):
    response = None
    for at in range(8):
        response = await api.ask(f"Turn {at}. " * 250, ADA, after=response, truncation="auto")
    assert said(model)[0][1].startswith("Turn 5.") and model.rejected == []
    assert len(await server.service.response_chains.chain("ada", response.id, 3500, 2**20)) == 4
    assert len(await server.service.response_chains.chain("ada", response.id, 10**6, 100)) == 1
    with pytest.raises(openai.BadRequestError) as caught:
        await api.ask("And?", ADA, after=response)
    assert caught.value.code == "context_length_exceeded"


@sqlite_only
async def test_card_numbers_are_not_kept_and_requests_count_against_the_owner(start_server):
    async with start_server(mask_cards=True, owner_requests=2) as server, Responses(server) as api:
        call = {
            "type": "function_call",
            "call_id": "a",
            "name": "pay",
            "arguments": '{"a": "4111 1111 1111 1111"}',
        }
        input = [call, {"type": "function_call_output", "call_id": "a", "output": "Paid."}]
        response = await api.ask(
            [*input, {"role": "user", "content": "My card is 4111 1111 1111 1111."}], user="ada"
        )
        assert await places_of(server, "4111 1111") == set()
        await api.responses.retrieve(response.id, extra_headers=ADA)
        for attempt in (api.ask(user="ada"), api.responses.delete(response.id, extra_headers=ADA)):
            with pytest.raises(openai.RateLimitError):
                await attempt
