"""Each way of talking HTTP to a provider, against the same replies and faults."""

import asyncio
import json
import socket
from contextlib import aclosing

import pytest

from assistant.models import reliable
from assistant.models.assembly import assembler
from assistant.models.hosted import backend
from memory.errors import ModelError
from memory.llm.model import RESTART, ModelRequest, ToolCall, complete
from tests.support.model_server import CUT, GARBAGE, HANG, Call, Status, Stream, in_turn

SECRET = "sk-private-words"
TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object", "properties": {}}}}

streamed = pytest.mark.parametrize("purpose", ["reply", "answer"], ids=["direct", "litellm"])
every_route = pytest.mark.parametrize(
    "purpose", ["reply", "answer", "upkeep"], ids=["direct", "litellm", "unstreamed"]
)


@pytest.fixture
async def model(models_for):
    return (await models_for()).main


def asking(purpose, **options):
    return ModelRequest([{"role": "user", "content": SECRET}], purpose, **options)


@every_route
async def test_the_request_reaches_the_provider_whole(models_for, provider, purpose, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    sampling = {"temperature": 0.5, "top_p": 0.9, "stop": ["END"], "seed": 7}
    request = asking(purpose, tools=[TOOL], max_tokens=50, sampling=sampling)

    await complete((await models_for()).main, request)

    sent = {name: value for name, value in provider.requests[0].items() if not name.startswith("stream")}
    assert sent == {
        "model": "test",
        "messages": request.messages,
        "tools": [TOOL],
        "max_tokens": 50,
        **sampling,
    }
    assert provider.headers[0]["Authorization"] == "Bearer key"


@every_route
async def test_tool_calls_are_joined(model, provider, purpose):
    provider.script = lambda body: Stream(Call("find", {"query": "退款 policy"}, "a"), Call("find", {}, "b"))

    reply = await complete(model, asking(purpose, tools=[TOOL]))

    assert reply.tool_calls == [
        ToolCall("a", "find", json.dumps({"query": "退款 policy"})),
        ToolCall("b", "find", "{}"),
    ]


@every_route
async def test_text_is_cleaned(model, provider, purpose):
    provider.script = lambda body: Stream("a\x00b \ud83d", "\ude00 c\ud83d", " d", pace=0.001)

    assert (await complete(model, asking(purpose))).text == "a\ufffdb 😀 c\ufffd d"


@every_route
@pytest.mark.parametrize("reported", [True, False])
async def test_usage_is_priced_whether_or_not_it_is_reported(models_for, provider, purpose, reported):
    provider.usage = reported
    model = (await models_for(model="openai/gpt-4o")).main

    usage = (await complete(model, asking(purpose))).usage

    assert usage.input_tokens > usage.output_tokens == 6
    assert usage.cost == pytest.approx(
        usage.input_tokens * model.info.input_price + 6 * model.info.output_price
    )
    assert usage.cost > 0


@streamed
async def test_closing_the_stream_hangs_up(model, provider, purpose):
    provider.script = lambda body: Stream("First", HANG)

    async with aclosing(model.stream(asking(purpose))) as pieces:
        assert await anext(pieces) == "First"

    async with asyncio.timeout(90):
        await provider.hung_up.wait()


@every_route
async def test_cancelling_hangs_up(model, provider, purpose):
    provider.script = lambda body: HANG
    waiting = asyncio.create_task(complete(model, asking(purpose)))
    await provider.received()

    waiting.cancel()

    async with asyncio.timeout(90):
        await provider.hung_up.wait()


@every_route
@pytest.mark.parametrize("fault", [Status(429), Status(500), CUT, GARBAGE], ids=repr)
async def test_a_passing_fault_is_retried(model, provider, purpose, fault):
    provider.script = in_turn(fault, "Fine.")

    assert (await complete(model, asking(purpose))).text == "Fine."
    assert len(provider.requests) == 2


@streamed
@pytest.mark.parametrize("fault", [CUT, GARBAGE, b'data: {"error": {"message": "Busy"}}\n\n'], ids=repr)
async def test_a_broken_reply_starts_afresh(model, provider, purpose, fault):
    seen = asyncio.Event()
    provider.script = in_turn(Stream("Half", seen, fault), "Whole")

    pieces = []
    async for piece in model.stream(asking(purpose)):
        pieces.append(piece)
        seen.set()

    assert pieces[:-1] == ["Half", RESTART, "Whole"]
    assert pieces[-1].text == "Whole"


@every_route
@pytest.mark.parametrize(
    ("fault", "code", "attempts"),
    [
        (Status(401, SECRET), "model_auth", 1),
        (Status(404, SECRET), "model_not_found", 1),
        (Status(400, SECRET), "model_rejected", 1),
        (Status(400, f"{SECRET} is past the context window"), "context_overflow", 1),
        (Status(429, SECRET, code="insufficient_quota"), "model_quota", 1),
        (Status(429, SECRET, {"Retry-After": "3600"}), "model_rate_limited", 1),
        (Status(429, SECRET), "model_rate_limited", 3),
        (Status(503, SECRET), "model_unavailable", 3),
        (GARBAGE, "bad_model_reply", 3),
        (Stream(), "bad_model_reply", 3),
        (Stream(finish_reason="content_filter"), "model_rejected", 1),
    ],
)
async def test_a_lasting_fault_gives_one_line(model, provider, caplog, purpose, fault, code, attempts):
    provider.script = lambda body: fault

    with caplog.at_level("DEBUG"), pytest.raises(ModelError, match=r"^openai/test [^\n]+\.$") as raised:
        await complete(model, asking(purpose))

    assert (raised.value.code, len(provider.requests)) == (code, attempts)
    assert SECRET not in str(raised.value) + caplog.text


@every_route
async def test_a_silent_provider_times_out(models_for, provider, purpose, monkeypatch):
    monkeypatch.setattr(backend, "UNSTREAMED_TIMEOUT_FACTOR", 1)
    provider.script = lambda body: Stream(b": keep-alive\n\n", HANG)

    with pytest.raises(ModelError, match="did not answer in time"):
        await complete((await models_for(model_timeout=0.05)).main, asking(purpose))


@every_route
async def test_an_unreachable_server_is_named(models_for, purpose):
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{never_listening.getsockname()[1]}"
        model = (await models_for(api_base=f"http://{host}/v1")).main

        with pytest.raises(ModelError, match=f"cannot be reached at {host}"):
            await complete(model, asking(purpose))


async def test_retries_wait_longer_each_time(model, provider, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(reliable, "FIRST_DELAY", 1)
    monkeypatch.setattr(reliable, "sleep", sleep)
    provider.script = in_turn(Status(500), Status(429, headers={"Retry-After": "5"}), "Fine.")

    await complete(model, asking("reply"))

    assert waits == [pytest.approx(0.75, abs=0.25), pytest.approx(6.5, abs=0.5)]


async def test_an_endless_reply_is_stopped(model, provider, monkeypatch):
    monkeypatch.setattr(assembler, "MAX_REPLY_CHARS", 100)
    provider.script = lambda body: Stream("word " * 30, HANG)

    with pytest.raises(ModelError, match="cannot be read"):
        await complete(model, asking("reply"))


@pytest.mark.parametrize(
    "chunk", [[], 7, {"choices": [7]}, {"choices": [{"delta": {"content": 7}}]}], ids=repr
)
async def test_json_of_the_wrong_shape_is_garbage(model, provider, chunk):
    provider.script = lambda body: Stream(f"data: {json.dumps(chunk)}\n\n".encode())

    with pytest.raises(ModelError, match="cannot be read"):
        await complete(model, asking("reply"))


async def test_events_may_break_at_any_byte(model, provider):
    wire = ': note\r\nevent: x\r\ndata:{"choices": [{"delta": {"content": "你好😀"}}]}\r\n\r\n'.encode()
    provider.script = lambda body: Stream(*(bytes([byte]) for byte in wire), pace=0.001)

    assert (await complete(model, asking("reply"))).text == "你好😀"


async def test_a_server_that_does_not_stream_is_still_read(model, provider, monkeypatch):
    monkeypatch.setattr(provider, "_send_streamed", provider._send_whole)
    provider.script = lambda body: "All at once."

    assert (await complete(model, asking("reply"))).text == "All at once."


async def test_replies_do_not_queue_for_connections(model, provider):
    everyone = asyncio.Event()
    provider.script = lambda body: Stream(everyone, "Go.")
    replies = asyncio.gather(*(complete(model, asking("reply")) for _ in range(150)))

    await provider.received(150)
    everyone.set()

    assert {reply.text for reply in await replies} == {"Go."}


@pytest.mark.parametrize("name", ["openai/test", "deepinfra/test", "deepseek/test", "groq/test"])
async def test_litellm_makes_no_unmetered_attempts_of_its_own(models_for, provider, name):
    provider.script = lambda body: Status(500)

    with pytest.raises(ModelError):
        await complete((await models_for(model=name)).main, asking("upkeep"))

    assert len(provider.requests) == reliable.ATTEMPTS


async def test_a_model_that_thinks_may_be_silent_for_longer(models_for):
    [backend] = (await models_for(model_timeout=10)).backends

    assert [backend.idle_timeout(asking("reply", thinking_room=room)) for room in (None, 8192)] == [10, 30]
