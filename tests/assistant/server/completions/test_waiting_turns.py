"""What may happen while a turn waits for the results of its client's tools."""

import asyncio
import base64
import io
import json

import pytest

from assistant.settings import Settings
from assistant.transfer.files import export_to, import_from
from memory.store.leases import unavailable_keys
from tests.support import sqlite_only
from tests.support.agent import Agent, refusal, result, tool, user
from tests.support.forks import ForkedServer
from tests.support.model_server import HANG, Call, Stream
from tests.support.pictures import picture
from tests.support.server import running_server
from tests.support.stored import places_of

GO = user("Check the weather.")
FINISHED = ["user: Check the weather.", "tool: sunny", "assistant: Looking.\n\nIt is sunny."]


async def pause(agent, *before):
    """Ask a question, and return the history with the result of the call that it leads to."""
    agent.script(Stream("Looking.", Call("weather")), "It is sunny.")
    asked = await agent.ask(*before, GO)
    return [*before, GO, asked, result(asked["tool_calls"][0], "sunny")]


async def test_a_kill_between_or_within_requests_leaves_one_reply(tmp_path, model):
    async with ForkedServer(tmp_path / "data", model, tool_calling=True) as server:
        agent = Agent(server)
        history = await pause(agent)
        server.kill()
        await server.start()

        agent.script(Stream("It is", HANG), "It is sunny.")
        cut = asyncio.ensure_future(agent.ask(*history))
        await model.received(2)
        server.kill()
        await asyncio.gather(cut, return_exceptions=True)
        await server.start()

        assert (await agent.ask(*history))["content"] == "It is sunny."
        assert (await agent.log(), len(agent.requests)) == (FINISHED, 3)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_a_turn_waits_without_a_lease_and_two_nodes_at_once_give_one_reply(agent, start_server):
    history = await pause(agent)
    assert "reply:" not in str(await agent.server.service.database.read(unavailable_keys))
    async with start_server(tool_calling=True) as other:
        agents = [agent, Agent(other, stream=True), Agent(other)]
        replies = await asyncio.gather(*(each.ask(*history) for each in agents))
    assert {each["content"] for each in replies} == {"It is sunny."}
    assert (await agent.log(), len(agent.requests)) == (FINISHED, 2)


@sqlite_only
async def test_a_waiting_turn_moves_with_an_export(agent, database_url, tmp_path, model):
    history = await pause(agent)
    await export_to(Settings(database_url=database_url), file := io.BytesIO(), None)
    await import_from(Settings(data_dir=tmp_path / "new"), io.BytesIO(file.getvalue()), None, "c")
    async with running_server(tmp_path / "new", model, tool_calling=True) as server:
        await Agent(server).ask(*history)
        assert await Agent(server).log() == FINISHED


@sqlite_only
async def test_another_client_sees_the_pause_and_its_message_does_not_lose_a_late_result(agent):
    async with agent.server.socket() as socket:
        await socket.send("subscribe", conversation="c", after=0)
        history = await pause(agent)
        await socket.until("waiting")
        agent.script("Hello.", "It is sunny.")
        await socket.say("Anyone there?")
    assert (await agent.log())[1:3] == ["tool: The client sent no result.", "assistant: Looking."]

    assert (await agent.ask(*history))["content"] == "It is sunny."
    assert await agent.log() == [*FINISHED, "user: Anyone there?", "assistant: Hello."]


@sqlite_only
async def test_a_demanded_call_that_ends_a_run_is_its_reply(agent):
    agent.tools = [tool("final_result")]
    agent.script(Call("final_result", {"city": "Oslo"}))
    history = []
    for _ in range(3):
        history += [GO, await agent.ask(*history, GO, tool_choice="required")]
        history.append(result(history[-1]["tool_calls"][0], "Processed."))
    turn = ["user: Check the weather.", "tool: Processed.", 'assistant: {"city": "Oslo"}']
    assert await agent.log() == [*turn, *turn, turn[0], "tool: "]


@sqlite_only
async def test_other_results_for_the_last_calls_start_a_branch(agent):
    *history, sunny = await pause(agent)
    reply = await agent.ask(*history, sunny)
    agent.script("It rains.")
    await agent.ask(*history, sunny | {"content": "rain"})
    assert "sunny" not in agent.prompt
    assert await agent.log() == [FINISHED[0], "tool: rain", "assistant: Looking.\n\nIt rains."]

    await agent.ask(user("Thanks."))
    assert await refusal(agent.ask(*history, sunny | {"content": "snow"})) == (409, "results_differ")
    await agent.ask(*history, sunny, reply, user("Back again."))
    assert (await agent.log())[:4] == [*FINISHED, "user: Back again."]


@sqlite_only
async def test_a_loop_that_began_elsewhere_is_stored_once_and_goes_on(agent):
    call = {"id": "call_0", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    asked = {"role": "assistant", "content": "Looking.", "tool_calls": [call]}
    history = [user("Yesterday?"), asked, result(call, "wet"), {"role": "assistant", "content": "Wet."}]
    agent.script("It is sunny.")
    for _ in range(2):
        assert (await agent.ask(*history, GO, asked, result(call, "sunny")))["content"] == "It is sunny."
    assert await agent.log() == ["user: Yesterday?", "tool: wet", "assistant: Looking.\n\nWet.", *FINISHED]


@pytest.mark.parametrize("is_resent", [False, True])
@sqlite_only
async def test_a_tools_pictures_that_follow_as_a_users_message_cost_no_turn(agent, is_resent):
    """Open WebUI sends them so."""
    urls = [f"data:image/png;base64,{base64.b64encode(picture()).decode()}", "/api/v1/files/1/content"]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    shown = user([{"type": "text", "text": "Here are the images."}, *parts])
    history = await pause(agent, user("Hi."), await agent.ask(user("Hi.")))
    reply = await agent.ask(*history, shown)
    assert "sunny" in agent.prompt

    await agent.ask(*history, *[shown] * is_resent, reply, user("Thanks."))
    assert not any(each["superseded"] for each in await agent.server.messages())
    assert len(await agent.log()) == 9


@pytest.mark.parametrize("has_reply", [False, True])
@pytest.mark.parametrize("what", ["message", "conversation", "owner"])
@sqlite_only
async def test_a_deletion_reaches_calls_and_results_and_no_request_brings_them_back(agent, what, has_reply):
    agent.tools = [tool("weather", "zqdefinition")]
    calls = [Stream("I see zqsaid.", Call("weather", {"city": "zqcity"})), Call("weather")]
    agent.script(*calls, "It is zqresult.")
    history = [GO]
    for _ in calls:
        history.append(await agent.ask(*history))
        history.append(result(history[-1]["tool_calls"][0], "Forecast zqresult"))
    if has_reply:
        await agent.ask(*history)
    await agent.server.service.upkeep.finish()
    ids = [each["id"] for each in await agent.server.messages() if each["role"] != "tool"]
    messages = [f"/v1/conversations/c/messages/{id}" for id in ids]
    for path in {"message": messages, "conversation": ["/v1/conversations/c"], "owner": ["/v1/users/ada"]}[
        what
    ]:
        (await agent.server.http.delete(path)).raise_for_status()

    assert await places_of(agent.server, "zq") == set()
    for sent in (history, history[-1:]):
        assert await refusal(agent.ask(*sent)) == (409, "deleted")
    agent.script("Hello.")
    await agent.ask(*history, user("Hello again."))
    assert "zq" not in agent.prompt
    assert await agent.log() == ["user: Hello again.", "assistant: Hello."]


@sqlite_only
async def test_a_fact_that_is_forgotten_in_mid_loop_leaves_the_prompt(agent):
    await agent.server.say("My order number is A-88213.", "earlier")
    agent.stream = True
    agent.script(
        Stream("Looking for A-88213.", Call("weather", {"city": "A-88213"})),
        Call("forget", {"what": "my order number"}),
        "It is forgotten.",
    )
    question = user("Track my order, and then forget my order number.")
    history = await agent.run(question, answer=lambda call: "A-88213 has left.")

    assert history[-1]["content"] == "It is forgotten."
    assert (await agent.server.get("/v1/key-info"))["facts"] == []
    assert "A-88213" not in agent.prompt
    await agent.ask(*history, user("Where is my order?"))
    assert "A-88213" not in json.dumps(agent.requests[-1])


@sqlite_only
async def test_a_deletion_elsewhere_does_not_stop_a_waiting_turn(agent):
    await agent.server.say("Something else.", "other")
    history = await pause(agent)
    await agent.server.http.delete("/v1/conversations/other")
    reply = await agent.ask(*history)
    await agent.ask(*history, reply, user("Thanks."))
    assert [row.split(":")[0] for row in await agent.log()] == [
        "user",
        "tool",
        "assistant",
        "user",
        "assistant",
    ]


async def test_deleting_its_open_call_ends_a_turn(agent):
    *_, sunny = await pause(agent)
    await agent.server.http.delete(f"/v1/conversations/c/messages/{sunny['tool_call_id']}")
    assert [each["status"] for each in await agent.server.messages()] == ["complete"]
    assert await refusal(agent.ask(sunny)) == (409, "deleted")
    assert (await agent.ask(GO))["content"] == "It is sunny."


@sqlite_only
async def test_a_branch_from_a_later_round_keeps_the_text_of_the_earlier_ones(agent):
    agent.script(Stream("One.", Call("weather")), Stream("Two.", Call("book")), "Sunny.", "Wet.")
    *history, sunny, _ = await agent.run(GO)
    await agent.ask(*history, sunny | {"content": "rain"})
    assert (await agent.log())[1:] == ["tool: sunny", "tool: rain", "assistant: One.\n\nTwo.\n\nWet."]


@sqlite_only
async def test_a_result_that_is_too_long_is_refused_and_fails_no_later_turn(agent, monkeypatch):
    for module in ("memory.messages.log", "assistant.server.completions.client_tools"):
        monkeypatch.setattr(f"{module}.MAX_MESSAGE_CHARS", 20)
    *history, sunny = await pause(agent)
    history.append(sunny | {"content": "sunny " * 4})
    assert await refusal(agent.ask(*history)) == (413, "too_large")
    await agent.ask(*history, user("Never mind."))
    assert (await agent.log())[1:4] == [
        "tool: sunny sunny sunny su",
        "assistant: Looking.",
        "user: Never mind.",
    ]
