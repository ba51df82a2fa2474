import ast
import asyncio
import random
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletionMessage

from assistant import client as client_module
from assistant import limits
from assistant.client import Accepted, Client, ClientError, Delta, Message, Reconnecting
from tests.support import free_port, sqlite_only
from tests.support.model_server import CUT, HANG, Status, Stream, in_turn
from tests.support.proxy import FlakyProxy
from tests.support.server import KEY, OWNER

pytestmark = sqlite_only


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("assistant.client._FIRST_DELAY", 0.005)
    monkeypatch.setattr("assistant.models.reliable.FIRST_DELAY", 0)


@pytest.fixture
async def client(server):
    async with Client(server.url, KEY, OWNER) as client:
        yield client


@pytest.fixture
async def proxy(server):
    async with FlakyProxy(server.port) as proxy:
        yield proxy


def deltas(events):
    return [(event.offset, event.text) for event in events if isinstance(event, Delta)]


async def until(stream, kind):
    events = [await anext(stream)]
    while not isinstance(events[-1], kind):
        events.append(await anext(stream))
    return events


async def test_a_stream_is_accepted_then_deltas_then_the_stored_reply(client, model):
    go_on = asyncio.Event()
    model.script = lambda body: Stream("Hello ", go_on, "😀 世界")
    stream = client.stream("c", "Hi", id="m1")
    events = await until(stream, Delta)
    go_on.set()
    *events, reply = events + [event async for event in stream]

    assert events == [Accepted("m1", 1, True), Delta(0, "Hello "), Delta(6, "😀 世界")]
    assert (reply.text, reply.reply_to, reply.usage["calls"]) == ("Hello 😀 世界", "m1", 1)
    assert [message async for message in client.messages("c", after=1)] == [reply]


async def test_connections_cut_at_random_leave_no_gap_repeat_or_second_turn(server, proxy, model):
    words = [f"word{number}字 " for number in range(30)]
    model.script = lambda body: Stream(*words, pace=0.003)
    chance = random.Random(7)
    proxy.bytes_until_cut = lambda: chance.randrange(50, 1800)
    reconnects = 0
    async with Client(proxy.url, KEY, OWNER) as client:
        for turn in range(6):
            events = [event async for event in client.stream("c", f"Question {turn}")]
            assert "".join(text for _, text in deltas(events)) == "".join(words) == events[-1].text
            assert sum(isinstance(event, Accepted) for event in events) == 1
            reconnects += sum(isinstance(event, Reconnecting) for event in events)

    assert reconnects >= 6
    assert len(await server.messages()) == 12
    assert sum(bool(body.get("stream")) for body in model.requests) == 6


async def test_a_stream_outlives_a_restart_of_the_server(start_server, model):
    model.script = in_turn(Stream("First try", HANG), "Second try.")
    port = free_port()
    async with Client(f"http://127.0.0.1:{port}", KEY, OWNER) as client:
        stream = client.stream("c", "Hi")
        async with start_server(port=port):
            events = await until(stream, Delta)
        async with start_server(port=port):
            events += [event async for event in stream]

    assert [offset for offset, _ in deltas(events)].count(0) == 2
    assert events[-1].text == "Second try."


async def test_a_restarted_reply_begins_at_offset_zero(client, model):
    seen = asyncio.Event()
    model.script = in_turn(Stream("Wrong", seen, CUT), Stream("Right"))
    stream = client.stream("c", "Hi")
    events = await until(stream, Delta)
    seen.set()
    text = ""
    for offset, piece in deltas(events + [event async for event in stream]):
        text = text[:offset] + piece
    assert text == "Right"


async def test_cancel_ends_the_stream_with_what_was_written(client, model):
    model.script = lambda body: Stream("So far", HANG)
    stream = client.stream("c", "Hi")
    await until(stream, Delta)
    await client.cancel("c")

    [reply] = [event async for event in stream]
    assert (reply.text, reply.status) == ("So far", "cancelled")
    await model.hung_up.wait()


async def test_follow_misses_nothing_while_disconnected(server, proxy):
    await server.import_texts(["one", "two"])
    async with Client(proxy.url, KEY, OWNER) as client:
        following = client.follow("c", after=1)
        texts = [(await anext(following)).text]
        proxy.cut()
        await server.import_texts(["three"])
        texts.append((await anext(following)).text)
        await server.say("four")
        texts += [(await anext(following)).text for _ in range(2)]
        await following.aclose()
    assert texts == ["two", "three", "four", "Noted, thank you."]


async def test_errors_keep_their_codes(server, client, model):
    async def code_of(call):
        with pytest.raises(ClientError) as caught:
            await call
        return caught.value.code

    model.script = lambda body: Status(401)
    assert await code_of(client.ask("c", "Hi")) == "model_auth"
    assert await code_of(client.ask("c", " ")) == "invalid_input"
    assert await code_of(client.ask("a/b", "Hi")) == "invalid_input"
    assert await code_of(client.ask("c", "Hi", id="a/b")) == "invalid_input"
    assert await code_of(client.ask("c", "x" * (limits.FRAME_BYTES + 1))) == "too_large"
    assert await code_of(client.request("GET", "documents", "none")) == "not_found"
    async with Client(server.url, "wrong", OWNER) as stranger:
        assert await code_of(stranger.ask("c", "Hi")) == await code_of(stranger.key_info()) == "unauthorized"
    async with Client(f"http://127.0.0.1:{free_port()}", KEY, OWNER, reconnect_seconds=0.05) as lost:
        assert await code_of(lost.ask("c", "Hi")) == await code_of(lost.key_info()) == "unreachable"
    async with Client(model.url, KEY, OWNER) as misled:
        assert await code_of(misled.ask("c", "Hi")) == await code_of(misled.key_info()) == "bad_response"


async def test_an_id_cannot_steer_a_request_to_another_route(client):
    await client.ask("c", "Keep this.")
    await client.request("DELETE", "conversations", "c", "messages", "..")
    with pytest.raises(ClientError, match="slash"):
        await client.request("DELETE", "conversations", "c/messages/x")
    assert len([message async for message in client.messages("c")]) == 2


async def test_names_in_any_script_mean_the_same_over_http_and_the_socket(server):
    async with Client(server.url, KEY, "李雷") as client:
        await client.ask("订单 #1?", "你好\ud800")
        assert [each["id"] for each in await client.conversations()] == ["订单 #1?"]
        assert (await anext(client.messages("订单 #1?"))).text == "你好\ufffd"


async def test_nothing_is_awaited_while_a_person_has_the_conversation(server, client):
    assert isinstance(await client.ask("c", "Hi"), Message)
    await server.post("/v1/conversations/c/handoff/take", agent="Desk")
    assert await client.ask("c", "Anyone?") is None


def test_it_imports_only_httpx_and_websockets(database_url):
    tree = ast.parse(Path(client_module.__file__).read_text())
    names = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"httpx", "websockets"}


async def test_an_agents_messages_are_added_as_openai_writes_them(client, server):
    call = {
        "id": "call_1",
        "type": "function",
        "function": {"name": "weather", "arguments": '{"at": "Oslo"}'},
    }
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Rain?"}], "created_at": datetime.now(UTC)},
        ChatCompletionMessage(role="assistant", tool_calls=[call], annotations=[]),
        {"role": "tool", "tool_call_id": "call_1", "content": "Drizzle."},
    ]
    for _ in range(2):
        assert await client.add_messages("c", messages, id="turn") == ["turn-0", "turn-1", "turn-3"]
    stored = [(each["role"], each["name"], each["text"]) for each in await server.messages()]
    assert stored == [("system", None, "Be brief."), ("user", None, "Rain?"), ("tool", "weather", "Drizzle.")]
    context = await client.context("c", max_tokens=200, instructions="Be kind.")
    assert context.messages[0]["content"].startswith("Be kind.")
    assert 'Rain?\n\n<tool_result>\nweather({"at": "Oslo"}): Drizzle.' in context.messages[-1]["content"]

    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    for wrong, named in (
        ([{"role": "user", "content": [picture]}], "content"),
        ([{"role": "user", "content": "Hi", "metadata": {}}], "metadata"),
        ("Hi", "messages"),
        ([{"role": "assistant", "tool_calls": [call]}], "'call_1' together with its result"),
        ([{"role": "assistant", "tool_calls": [{"function": {}}]}], "each needs an id"),
    ):
        with pytest.raises(ClientError, match=named):
            await client.add_messages("c", wrong)


async def test_many_or_long_messages_are_added_in_batches(client, monkeypatch):
    monkeypatch.setattr("assistant.client._BATCH_BYTES", 100_000)
    monkeypatch.setattr(limits, "JSON_BODY_BYTES", 110_000)
    texts = ["Yes."] * 1001 + ["Long. " * 10_000] * 2
    await client.add_messages("c", ({"role": "assistant", "content": text} for text in texts))
    assert [each.text async for each in client.messages("c")] == texts


async def test_adding_is_repeated_when_its_answer_is_lost_and_stores_once(server, proxy, monkeypatch):
    store, attempts = server.service.import_messages, []

    async def losing_the_first_answer(*arguments):
        attempts.append(await store(*arguments))
        if len(attempts) == 1:
            proxy.cut()
        return attempts[-1]

    monkeypatch.setattr(server.service, "import_messages", losing_the_first_answer)
    async with Client(proxy.url, KEY, OWNER) as client:
        await client.add_messages("c", [{"role": "user", "content": "Once."}])
    assert (len(attempts), [each["text"] for each in await server.messages()]) == (2, ["Once."])
