"""A handoff's notes in the log do not disturb its other readers."""

from tests.support import sqlite_only
from tests.support.desk import ROUTE, Agent
from tests.support.model_server import Status

pytestmark = sqlite_only


async def test_notes_are_not_counted_or_shown_to_a_callers_model(server):
    await server.say("Hello")
    await server.post(f"{ROUTE}/handoff")
    await (grace := Agent(server, "Grace")).write("It ships on Monday.")
    await grace.hand_back()
    [listed] = (await server.get("/v1/conversations"))["conversations"]
    context = str((await server.post(f"{ROUTE}/context", text="When does it ship?"))["messages"])
    assert (listed["message_count"], listed["last_seq"]) == (3, 5)
    assert ("It ships on Monday." in context, "joined the conversation" in context) == (True, False)


async def test_a_client_that_reconnects_learns_of_a_failure_before_a_note(server):
    server.model.script = lambda body: Status(400)
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="Hello")
        await socket.until("error")
    await server.post(f"{ROUTE}/handoff/take", agent="Grace")
    async with server.socket() as socket:
        await socket.send("subscribe", conversation="c", after=1)
        first = (await socket.until("error", "message"))[-1]
    assert (first["type"], first.get("reply_to")) == ("error", "m")
