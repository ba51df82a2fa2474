import asyncio
import json
import re
import subprocess
import sys
from uuid import uuid4

import psutil
import pytest
from mcp.server.streamable_http import EventStore
from starlette.responses import PlainTextResponse

from assistant import limits
from assistant.mcp_client import connection
from assistant.mcp_client.offer import NOT_FOR_TOKENS
from assistant.ops.doctor import examine
from assistant.settings import Settings
from tests.support import eventually, free_port
from tests.support.exits import has_ended
from tests.support.mcp_shop import over_http, shop
from tests.support.model_server import Call, Stream, in_turn
from tests.support.server import scripted_settings

SECRET = "open-sesame"


def hanging(folder):
    """Return the entry of a server that never answers, ignores SIGTERM and has a child."""
    return {
        "command": "sh",
        "args": ["-c", "trap '' TERM; sleep 600 & echo $$ $! >> pids; wait"],
        "cwd": str(folder),
    }


async def hanging_processes(folder):
    pids = await eventually(lambda: (folder / "pids").exists() and (folder / "pids").read_text().split())
    return [psutil.Process(int(pid)) for pid in pids]


def only_the_older_protocol(app):
    async def older(scope, receive, send):
        is_probe = (b"mcp-method", b"server/discover") in scope.get("headers", ())
        await (PlainTextResponse("No session.", 400) if is_probe else app)(scope, receive, send)

    return older


class NumberedEvents(EventStore):
    """Gives each event an id, so that a client tries to resume a call whose stream has broken."""

    async def store_event(self, stream_id, message):
        return uuid4().hex

    async def replay_events_after(self, last_event_id, send_callback):
        return None


async def test_servers_that_are_down_or_hang_cost_only_their_tools(desk, monkeypatch, caplog):
    monkeypatch.setattr(limits, "MCP_START_SECONDS", 0.1)
    down = {
        "hangs": hanging(desk.folder),
        "missing": {"command": f"API_KEY={SECRET} serve"},
        "exits": desk.plain("late"),
        "closed": {"url": f"http://me:{SECRET}@127.0.0.1:{free_port()}/mcp?key={SECRET}"},
    }
    async with desk.start(**down, shop=desk.plain("shop", "stock")) as server:
        await eventually(lambda: desk.names(server) == ["stock"])
        assert json.loads(await desk.call(server, "stock")) == ["shop", "stock", {}]
        desk.plain("late", "weather")
        await eventually(lambda: desk.names(server) == ["weather", "stock"])
        await eventually(lambda: "closed is not available: its address cannot be reached" in caplog.text)
        children = await hanging_processes(desk.folder)
    await eventually(lambda: all(map(has_ended, children)))
    assert caplog.text.count("missing is not available: its command was not found") == 1
    assert not any(
        SECRET in each.getMessage() for each in caplog.records if each.name.startswith("assistant")
    )


async def test_a_server_that_hung_at_its_start_is_ended_and_started_again(desk, monkeypatch):
    monkeypatch.setattr(limits, "MCP_CONNECT_SECONDS", 2)
    entry = desk.plain("shop", "stock")
    script = 'if [ -e pids ]; then exec "$@"; fi; echo $$ > pids; exec sleep 600'
    async with desk.start(
        shop={"command": "sh", "args": ["-c", script, "sh", entry["command"], *entry["args"]]}
    ) as server:
        await eventually(lambda: desk.names(server) == ["stock"])
        assert not psutil.pid_exists(int((desk.folder / "pids").read_text()))


async def test_a_crash_in_a_call_is_told_and_not_repeated_and_the_tools_come_back(desk):
    async with desk.start(shop=desk.shop()) as server:
        assert "may or may not have taken effect" in await desk.call(server, "crash")
        await eventually(lambda: not desk.names(server))
        await eventually(lambda: desk.names(server))
        assert await desk.call(server, "echo", text="Back.") == "Back."
    assert desk.notes() == ["crashed"]
    assert desk.model.requests[0]["tools"] == desk.model.requests[-1]["tools"]


@pytest.mark.parametrize("protocol", ["newer", "older", "resumable", "sse"])
async def test_an_http_server_that_is_restarted_comes_back(desk, protocol):
    def app():
        if protocol == "sse":
            return shop(desk.note).sse_app(sse_path="/mcp")
        events = {"event_store": NumberedEvents(), "retry_interval": 300} if protocol == "resumable" else {}
        newer = shop(desk.note).streamable_http_app(**events)
        return newer if protocol == "newer" else only_the_older_protocol(newer)

    port = free_port()
    async with desk.start(shop={"url": f"http://127.0.0.1:{port}/mcp"}) as server, server.socket() as socket:
        async with over_http(app(), port):
            await eventually(lambda: desk.names(server))
            desk.model.script = in_turn(Call("refund"), "Done.")
            await socket.send("send", conversation="d", id="m", text="Refund me")
            await eventually(desk.notes)
        await socket.until("done")
        assert "may or may not have taken effect" in desk.told()
        await eventually(lambda: not desk.names(server))
        async with over_http(app(), port):
            await eventually(lambda: desk.names(server))
            assert await desk.call(server, "echo", text="Back.") == "Back."
    assert desk.notes().count("started") == 1


async def test_a_call_to_a_server_that_has_just_gone_is_known_to_have_done_nothing(desk):
    port = free_port()
    async with desk.start(shop={"url": f"http://127.0.0.1:{port}/mcp"}) as server:
        async with over_http(shop(desk.note).streamable_http_app(), port):
            await eventually(lambda: desk.names(server))
        assert (await desk.call(server, "refund")).endswith("so nothing was done.")
        await eventually(lambda: not desk.names(server))


async def test_a_server_that_freezes_in_a_call_is_kept_from_new_turns_and_its_call_goes_on(desk, monkeypatch):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 0.1)
    monkeypatch.setattr(limits, "MCP_ANSWER_SECONDS", 1)
    gate = desk.folder / "gate"
    async with desk.start(shop=desk.plain("shop", {"name": "stock", "waits_for": str(gate)})) as server:
        calling = asyncio.create_task(desk.call(server, "stock"))
        await eventually(lambda: not desk.names(server))
        gate.touch()
        assert json.loads(await calling) == ["shop", "stock", {}]
        await eventually(lambda: desk.names(server))


class Gateway:
    """Stands before a server, and gives `fault` the requests that are not for its stream of notices."""

    def __init__(self, app):
        self.app, self.fault, self.methods = app, None, set()

    async def __call__(self, scope, receive, send):
        self.methods.add(scope.get("method"))
        is_faulty = self.fault and scope["type"] == "http" and scope["method"] != "GET"
        await (self.fault if is_faulty else self.app)(scope, receive, send)


async def silence(scope, receive, send):
    while (await receive())["type"] != "http.disconnect":
        pass


async def test_a_frozen_http_server_holds_up_neither_later_calls_nor_the_next_connection(desk, monkeypatch):
    monkeypatch.setattr(connection, "CLOSE_SECONDS", 0.1)
    monkeypatch.setattr(limits, "MCP_ANSWER_SECONDS", 3)
    monkeypatch.setattr(limits, "MCP_CONNECT_SECONDS", 3)
    gateway = Gateway(only_the_older_protocol(shop(desk.note).streamable_http_app()))
    async with (
        over_http(gateway, free_port()) as url,
        desk.start(shop={"url": f"{url}/mcp", "timeout": 1}) as server,
    ):
        await eventually(lambda: desk.names(server))
        gateway.fault = silence
        # The notice that cancels the first call is never answered, and the second call waits behind it.
        desk.model.script = in_turn(Stream(Call("refund"), Call("refund")), "Done.")
        await server.say("Refund both.")
        told = [each["text"] for each in await server.messages() if each["role"] == "tool"]
        assert ["did not answer in time. The call may or may not" in each for each in told] == [True, True]
        await eventually(lambda: "DELETE" in gateway.methods)
        gateway.fault = None
        await eventually(lambda: desk.names(server))


@pytest.mark.parametrize("transport", ["http", "sse"])
async def test_a_gateways_error_ends_a_call_whose_outcome_is_unknown(desk, transport):
    tools = shop(desk.note)
    gateway = Gateway(tools.sse_app(sse_path="/mcp") if transport == "sse" else tools.streamable_http_app())
    async with over_http(gateway, free_port()) as url, desk.start(shop={"url": f"{url}/mcp"}) as server:
        gateway.fault = PlainTextResponse("Gateway timeout.", 504)
        assert "may or may not have taken effect" in await desk.call(server, "refund")


async def test_a_change_that_nobody_announced_is_found(desk, monkeypatch):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 0.1)
    async with desk.start(shop=desk.plain("shop", "old", "kept")) as server:
        desk.plain("shop", "new", "kept")
        await eventually(lambda: desk.names(server) == ["kept", "new"])
        assert await desk.call(server, "old") == "There is no such tool."


async def test_children_end_when_we_are_killed(desk, tmp_path):
    code = (
        "import asyncio, pathlib, sys\n"
        "from assistant.mcp_client import connection, server_list\n"
        "[entry] = server_list.load_servers(pathlib.Path(sys.argv[1]))\n"
        "async def run(): await connection.Connection(entry, pathlib.Path('/dev/null'), print).run()\n"
        "asyncio.run(run())"
    )
    with subprocess.Popen([sys.executable, "-c", code, desk.listing(hangs=hanging(tmp_path))]) as serving:
        try:
            children = await hanging_processes(tmp_path)
        finally:
            serving.kill()
    await eventually(lambda: all(map(has_ended, children)))


def test_the_sdk_is_not_imported_to_read_the_list():
    code = "import sys, assistant.service, assistant.ops.doctor; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


async def test_the_doctor_reports_each_server_and_its_tools_and_no_credential(desk, tmp_path, model):
    async def locked(scope, receive, send):
        if scope["type"] == "http":
            await PlainTextResponse(f"{SECRET} is wrong.", 401)(scope, receive, send)

    async with over_http(locked, free_port()) as url:
        file = desk.listing(
            shop=desk.plain("shop", "forget", "stock", "refund", allowedTools=["forget", "stock", "stok"]),
            locked={"url": f"{url}/mcp", "headers": {"X-Key": SECRET}, "owners": ["ada"]},
            broken={"command": "sh", "args": ["-c", "echo $WORD is refused >&2"], "env": {"WORD": SECRET}},
            off={"command": "x", "disabled": True},
            slow={"command": "sleep", "args": ["1"], "owners": ["ada"]},
        )
        settings = Settings(**scripted_settings(tmp_path, model, mcp_file=file, tool_calling=True))
        notes = [
            (each.verdict, re.sub(r"\d+ tokens", "N tokens", each.text))
            async for each in examine(settings)
            if each.part == "mcp"
        ]
    assert notes == [
        ("ok", "shop offers 2 of its 3 tools: forget as shop__forget (N tokens), stock (N tokens)."),
        ("warning", "shop has no tool stok, which allowedTools names. Its tools are: forget, refund, stock."),
        ("failed", "locked is not available: it answered with HTTP status 401, so check its headers."),
        ("failed", "broken is not available: its process ended. It wrote: [hidden] is refused"),
        ("warning", f"broken {NOT_FOR_TOKENS}"),
        ("failed", "slow is not available: its process ended."),
    ]
