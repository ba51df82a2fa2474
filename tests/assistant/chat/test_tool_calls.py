import asyncio
import json
from itertools import pairwise

import pytest

from assistant import limits
from assistant.chat.tool_calls import INTERRUPTED
from tests.support import sqlite_only
from tests.support.model_server import Call, Stream, in_turn
from tests.support.stored import rows_of
from tools.tool import Tool


async def order_status(context, order: int):
    """Where an order is."""
    if order == 13:
        raise RuntimeError("password=hunter2")
    return {"order": order, "owner": context.owner}


def last_result(model):
    return model.requests[-1]["messages"][-1]["content"]


@pytest.fixture
async def server(start_server):
    async with start_server(tool_calling=True) as server:
        server.service.assistant.tools.append(Tool(order_status))
        yield server


async def test_a_tool_is_told_the_owner_by_the_server(server):
    server.model.script = in_turn(Call("order_status", {"order": 7, "owner": "grace"}), "On its way.")
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Where is it?")
        frames = await socket.until("done")
    assert [frame["status"] for frame in frames if frame["type"] == "tool"] == ["started", "finished"]
    assert last_result(server.model) == '{"order":7,"owner":"ada"}'
    assert [message["role"] for message in await server.messages()] == ["user", "tool", "assistant"]


@sqlite_only
async def test_the_model_is_told_of_a_bad_call_but_not_of_a_tools_secrets(server):
    for call, told in [
        (Call("order_status", {"order": "seven"}), "Error: order: Input should be a valid integer"),
        (Call("order_status", "{broken"), "Error: input: Invalid JSON"),
        (Call("refund"), "There is no such tool."),
        (Call("order_status", {"order": 13}), "Error: the tool failed."),
    ]:
        server.model.script = in_turn(call, "Sorry.")
        await server.say("Where is it?")
        assert last_result(server.model).startswith(told)


@sqlite_only
async def test_the_tool_loop_ends(server):
    server.model.script = lambda body: Call("order_status", {"order": 7}) if body.get("tools") else "Enough."
    assert (await server.say("Where is it?"))["message"]["text"] == "Enough."
    assert (len(server.model.requests), server.model.rejected) == (limits.TOOL_ROUNDS + 1, [])


@pytest.mark.parametrize(("repeatable", "runs", "result"), [(True, 2, "Refunded."), (False, 1, INTERRUPTED)])
async def test_an_interrupted_call_runs_again_only_if_that_is_safe(
    start_server, model, monkeypatch, repeatable, runs, result
):
    started = []
    running = asyncio.Event()

    async def refund(context):
        """Refund the order."""
        started.append(context.owner)
        running.set()
        await asyncio.sleep(600 if len(started) == 1 else 0)
        return "Refunded."

    monkeypatch.setattr("assistant.service.load_tools", lambda _: [Tool(refund, repeatable)])
    model.script = in_turn(Call("refund"), "Done.")
    async with start_server(tool_calling=True) as server, server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Refund me")
        await running.wait()
    async with start_server(tool_calling=True) as server:
        await server.say("Refund me", id="m")
    assert (len(started), last_result(model)) == (runs, result)


async def offer_a_refund_that_erases(server):
    async def refund(context):
        """Refund the order."""
        await server.http.delete("/v1/conversations/other")
        return "Refunded."

    await server.import_texts(["Something else"], "other")
    server.service.assistant.tools.append(Tool(refund))


async def test_a_result_that_cannot_be_had_again_survives_an_erasure(server):
    await offer_a_refund_that_erases(server)
    server.model.script = in_turn(Call("refund"), "Done.")
    await server.say("Refund me")
    assert [message["text"] for message in await server.messages()] == ["Refund me", "Refunded.", "Done."]


def thinking_then(*calls):
    chunk = {"choices": [{"delta": {"reasoning_content": "Private reasoning."}}]}
    return Stream(f"data: {json.dumps(chunk)}\n\n".encode(), "One moment.", *calls)


@sqlite_only
async def test_each_round_extends_the_last_prompt_and_its_reasoning_goes_with_the_turn(server):
    first, second, third = (Call("order_status", {"order": order}) for order in (1, 2, 3))
    server.model.script = in_turn(thinking_then(first, second), thinking_then(third), "All three are near.")

    await server.say("Where are they?")
    await server.say("Thanks")

    *prompts, later = [body["messages"] for body in server.model.requests]
    assert all(prompt[: len(earlier)] == earlier for earlier, prompt in pairwise(prompts))
    asking = {"role": "assistant", "content": "One moment.", "reasoning_content": "Private reasoning."}
    assert [each for each in prompts[-1] if each["role"] == "assistant"] == [
        asking | {"tool_calls": [first.as_json(), second.as_json()]},
        asking | {"tool_calls": [third.as_json()]},
    ]
    assert [each["role"] for each in later] == ["system", "user", "assistant", "user"]
    assert 'order_status({"order": 3}): {"order":3,"owner":"ada"}' in later[1]["content"]
    assert "Private" not in str(await rows_of(server.service.database))


@sqlite_only
async def test_reasoning_from_before_an_erasure_is_not_sent_again(server):
    await offer_a_refund_that_erases(server)
    server.model.script = in_turn(thinking_then(Call("refund")), "Done.")
    await server.say("Refund me")
    assert "Private" not in str(server.model.requests[-1])
    assert "Refunded." in last_result(server.model)
