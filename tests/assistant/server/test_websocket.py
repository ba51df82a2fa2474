import asyncio

import pytest
from websockets.exceptions import ConnectionClosed

from assistant import limits
from tests.support import eventually, sqlite_only
from tests.support.model_server import CUT, HANG, Status, Stream, in_turn


def shown(frames):
    """The reply as a client that follows the protocol shows it."""
    text = ""
    for frame in frames:
        if frame["type"] == "delta":
            assert frame["offset"] in (0, len(text))
            text = text[: frame["offset"]] + frame["text"]
    return text


def question_in(body):
    return body["messages"][-1]["content"].rpartition("\n")[2]


async def test_a_turn_is_accepted_streamed_and_stored(server):
    server.model.script = lambda body: "Hello 😀 there, 你好."
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hi")
        accepted, *deltas, done = await socket.until("done")
    assert accepted == {"type": "accepted", "conversation": "c", "id": "m", "seq": 1, "reply": True}
    assert shown(deltas) == done["message"]["text"] == "Hello 😀 there, 你好."
    assert (done["reply_to"], done["usage"]["calls"], len(server.model.requests)) == ("m", 1, 1)
    question, reply = await server.messages()
    assert (question["text"], question["status"], reply) == ("Hi", "complete", done["message"])


async def test_a_repeated_id_is_stored_and_answered_once(server):
    gate = asyncio.Event()
    server.model.script = lambda body: Stream("One ", gate, "reply.")
    async with server.socket() as first, server.socket() as second:
        await first.send("send", conversation="c", id="m", text="Hi")
        await first.until("delta")
        await second.send("send", conversation="c", id="m", text="Hi")
        during = await second.until("delta")
        gate.set()
        during += await second.until("done")
        assert shown(during) == "One reply."
        assert during[-1] == (await first.until("done"))[-1] == await first.say("Hi", id="m")
        await first.send("send", conversation="c", id="m", text="Something else")
        assert (await first.receive())["code"] == "id_in_use"
    assert (len(await server.messages()), len(server.model.requests)) == (2, 1)


async def test_quick_messages_are_answered_in_order_and_see_only_earlier_turns(server):
    gate = asyncio.Event()
    server.model.script = lambda body: Stream(gate, f"About {question_in(body)}")
    async with server.socket() as socket:
        for text in ("apples", "pears", "my order number is 88213"):
            await socket.send("send", conversation="c", id=text, text=text)
            await socket.until("accepted")
        gate.set()
        replies = [(await socket.until("done"))[-1]["message"]["text"] for _ in range(3)]
    assert replies == ["About apples", "About pears", "About my order number is 88213"]
    second = server.model.requests[1]["messages"]
    assert [message["content"].splitlines()[-1] for message in second[1:-1]] == ["apples", "About apples"]
    assert "88213" not in str(second)


async def test_conversations_run_at_once(server):
    server.model.script = lambda body: HANG if question_in(body) == "slow" else "Quick."
    async with server.socket() as socket:
        await socket.send("send", conversation="stuck", id="m", text="slow")
        assert (await socket.say("fast", "free"))["conversation"] == "free"


async def test_cancel_stops_the_provider_and_keeps_the_part_written(server):
    server.model.script = in_turn(Stream("So far", HANG), "Next.")
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Go on")
        await socket.until("delta")
        await socket.send("cancel", conversation="c")
        reply = (await socket.until("done"))[-1]["message"]
        assert (reply["text"], reply["status"]) == ("So far", "cancelled")
        await eventually(server.model.hung_up.is_set)
        assert (await socket.say("And now?"))["message"]["status"] == "complete"


async def test_a_client_that_reconnects_in_mid_reply_gets_the_rest(server):
    await server.say("An earlier turn")
    gate = asyncio.Event()
    server.model.script = lambda body: Stream("One ", "two ", gate, "three.")
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Count")
        await socket.until("delta")
    async with server.socket() as socket:
        await socket.send("subscribe", conversation="c", after=1)
        frames = await socket.until("delta")
        gate.set()
        frames += await socket.until("done")
    assert [frame["message"]["seq"] for frame in frames if "message" in frame] == [2, 3, 4]
    assert "".join(frame["text"] for frame in frames if frame["type"] == "delta") == "One two three."


async def test_a_follower_ends_up_with_exactly_the_log(server):
    await server.import_texts([f"Message {number}" for number in range(130)])
    async with server.socket() as writer, server.socket() as follower:
        talking = asyncio.gather(*(server.say(f"Live {number}") for number in range(5)))
        await follower.send("subscribe", conversation="c", after=0)
        await talking
        await writer.say("Last")
        seen = []
        while len(seen) < 142:
            seen.append((await follower.until("message", "done"))[-1]["message"])
    assert sorted((each["seq"], each["text"]) for each in seen) == [
        (each["seq"], each["text"]) for each in await server.messages()
    ]


@sqlite_only
async def test_a_cut_stream_starts_the_reply_afresh(server):
    server.model.script = in_turn(Stream("Half a sen", 0.05, CUT), "A whole sentence.")
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hi")
        frames = await socket.until("done")
    assert shown(frames) == frames[-1]["message"]["text"] == "A whole sentence."


async def test_a_failed_reply_is_reported_and_sending_again_retries_it(server):
    server.model.script = in_turn(Status(401), "Here now.")
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hi")
        error = (await socket.until("error"))[-1]
        assert (error["code"], error["reply_to"]) == ("model_auth", "m")
        assert [message["status"] for message in await server.messages()] == ["failed"]
        await socket.say("Hi", id="m")
    assert [message["text"] for message in await server.messages()] == ["Hi", "Here now."]


async def test_a_reply_that_a_stop_interrupted_is_written_after_the_next_start(start_server, model):
    model.script = in_turn(Stream("Lost", HANG), "Found.")
    async with start_server() as server, server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hi")
        await socket.until("delta")
    async with start_server() as server:
        await model.received(2)
        await server.say("Hi", id="m")
        assert [message["text"] for message in await server.messages()] == ["Hi", "Found."]


@sqlite_only
async def test_a_malformed_frame_is_named_and_the_socket_stays_open(server):
    frames = {
        "not json": "JSON object",
        b"\x00binary": "JSON object",
        "[" * 100_000: "nested",
        '{"type": "dance"}': "type:",
        '{"type": "send", "conversation": "c", "id": "m"}': "text:",
        '{"type": "send", "conversation": "c", "id": "m", "text": " "}': "text:",
        '{"type": "send", "conversation": "c", "id": 7, "text": "Hi"}': "id:",
        '{"type": "send", "conversation": "\\ud800", "id": "m", "text": "Hi"}': "conversation:",
        '{"type": "subscribe", "conversation": "c", "after": 1e99}': "after:",
    }
    async with server.socket() as socket:
        for frame, named in frames.items():
            await socket.connection.send(frame)
            error = await socket.receive()
            assert (error["code"], named in error["message"]) == ("invalid_input", True), error
        assert (await socket.say("Still here"))["message"]["seq"] == 2


@pytest.mark.parametrize(
    ("sent", "stored"),
    [("a\x00b\ud800c", "a\ufffdb\ufffdc"), ("<|endoftext|>",) * 2, (" " * 1_000_000 + "a",) * 2],
    ids=["unstorable", "special token", "a million spaces"],
)
async def test_awkward_text_is_stored_and_answered(server, sent, stored):
    await server.say(sent)
    assert (await server.messages())[0]["text"] == stored
    assert server.model.rejected == []


@sqlite_only
@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"key": "wrong"}, "unauthorized"),
        ({"owner": None}, "owner_required"),
        ({"owner": "slack:T1:U1"}, "forbidden"),
        ({"origin": "https://elsewhere.example"}, "origin_not_allowed"),
    ],
)
async def test_a_socket_that_may_not_connect_is_told_why_and_closed(server, options, code):
    async with server.socket(**options) as socket:
        assert (await socket.receive())["code"] == code
        with pytest.raises(ConnectionClosed):
            await socket.receive()


@sqlite_only
async def test_a_browser_signs_in_with_its_first_frame(server):
    async with server.socket(key=None, origin=server.url) as socket:
        await socket.send("auth", token=server.service.keys.current, user="ada")
        assert await socket.receive() == {"type": "ready", "user": "ada"}
    async with server.socket(key=None) as socket:
        await socket.send("send", conversation="c", id="m", text="Hi")
        assert (await socket.receive())["code"] == "unauthorized"


@sqlite_only
async def test_a_full_queue_refuses_a_message_without_storing_it(server, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_TURNS", 2)
    server.model.script = lambda body: HANG
    async with server.socket() as socket:
        for number in range(3):
            await socket.send("send", conversation="c", id=f"m{number}", text="Hi")
        error = (await socket.until("error"))[-1]
    assert (error["code"], error["reply_to"], len(await server.messages())) == ("queue_full", "m2", 2)


@sqlite_only
async def test_a_failure_reaches_a_client_that_was_away(server):
    server.model.script = lambda body: Status(401)
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hi")
        await socket.until("error")
    async with server.socket() as socket:
        await socket.send("subscribe", conversation="c", after=1)
        error = await socket.receive()
    assert (error["code"], error["reply_to"]) == ("reply_failed", "m")


@sqlite_only
async def test_subscribing_beyond_the_end_follows_live(server):
    await server.say("Hi")
    async with server.socket() as socket:
        await socket.send("subscribe", conversation="c", after=50)
        await socket.say("This is answered once the subscription stands", "other")
        await server.say("Again")
        assert (await socket.until("done"))[0]["message"]["text"] == "Again"


@sqlite_only
async def test_a_refused_frame_and_an_unrelated_erasure_leave_a_reply_alone(server):
    # A prompt shows only the first and the last messages of another conversation.
    ids = await server.import_texts(["Something else entirely"] * 20, "other")
    gate = asyncio.Event()
    server.model.script = lambda body: Stream("One ", gate, "two", HANG)
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Count")
        await socket.until("delta")
        await socket.send("send", conversation="c", id="m", text="Other words")
        await socket.until("error")
        await server.http.delete(f"/v1/conversations/other/messages/{ids[1]}")
        gate.set()
        assert (await socket.receive())["text"] == "two"
        await socket.send("cancel", conversation="c")
        assert (await socket.receive())["message"]["text"] == "One two"
    assert len(server.model.requests) == 1
