"""A `threadkeep serve` process from any checkout, driven through the public interface alone."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

import httpx
from prometheus_client.parser import text_string_to_metric_families
from websockets.asyncio.client import connect

from tests.support import free_port

_KEY = "everyday-benchmark"
_QUIET_SECONDS = 5
"""Longer than two of the sweeps that update the count of pending jobs."""
_PATIENCE_SECONDS = 1800
"""The embedded model on a busy machine can take many minutes over one call."""
_REPLY_BYTES = 600
"""A longer reply is cancelled. The setting for a reply's length would shorten upkeep's replies too."""


class Server:
    def __init__(self, http):
        self._http = http

    async def request(self, method, path, owner, **options):
        response = await self._http.request(method, f"/v1/{path}", headers={"X-User-Id": owner}, **options)
        response.raise_for_status()
        return response.json() if response.content else None

    async def import_turns(self, owner, conversation, turns, ended_at):
        """Store turns such as "user: hello", a second apart."""
        messages = []
        for number, turn in enumerate(turns):
            role, text = turn.split(": ", 1)
            moment = ended_at - timedelta(seconds=len(turns) - number)
            messages.append({"id": str(number), "role": role, "text": text, "created_at": moment.isoformat()})
        path = f"conversations/{conversation}/messages?wait=true"
        await self.request("POST", path, owner, json={"messages": messages})

    async def context(self, owner, conversation, text):
        return await self.request("POST", f"conversations/{conversation}/context", owner, json={"text": text})

    async def key_info(self, owner):
        return (await self.request("GET", "key-info", owner))["facts"]

    async def tool_results(self, owner, conversation):
        messages = (await self.request("GET", f"conversations/{conversation}/messages", owner))["messages"]
        return [
            {"name": each["name"], "content": each["text"]} for each in messages if each["role"] == "tool"
        ]

    async def say(self, owner, conversation, text):
        """Send a message, and return its `done` or `error` frame."""
        url = str(self._http.base_url.copy_with(scheme="ws", path="/v1/ws"))
        headers = {"Authorization": f"Bearer {_KEY}", "X-User-Id": owner}
        async with (
            asyncio.timeout(_PATIENCE_SECONDS),
            connect(url, additional_headers=headers, ping_interval=None, proxy=None) as socket,
        ):
            await socket.send(
                json.dumps({"type": "send", "conversation": conversation, "id": "question", "text": text})
            )
            reply = ""
            while (frame := json.loads(await socket.recv()))["type"] not in ("done", "error"):
                if frame["type"] == "delta" and len(reply.encode()) <= _REPLY_BYTES:
                    reply = reply[: frame["offset"]] + frame["text"]
                    if len(reply.encode()) > _REPLY_BYTES:
                        await socket.send(json.dumps({"type": "cancel", "conversation": conversation}))
            return frame

    async def upkeep_tokens(self):
        """Return the tokens that upkeep has spent since the server started, by kind."""
        spent = Counter()
        for sample in await self._metric("threadkeep_model_tokens_total"):
            if sample.labels["purpose"] == "upkeep":
                spent[sample.labels["kind"]] += int(sample.value)
        return spent

    async def finish_upkeep(self):
        """Wait until no job has been pending for a while. Raises `TimeoutError` if their number stays put."""
        pending, changed_at = None, time.monotonic()
        while pending != 0 or time.monotonic() - changed_at < _QUIET_SECONDS:
            if time.monotonic() - changed_at > _PATIENCE_SECONDS:
                raise TimeoutError(f"Upkeep is stuck with {pending:.0f} jobs.")
            await asyncio.sleep(1)
            count = sum(sample.value for sample in await self._metric("threadkeep_upkeep_pending"))
            if count != pending:
                pending, changed_at = count, time.monotonic()

    async def is_ready(self):
        with suppress(httpx.TransportError):
            return (await self._http.get("/healthz")).is_success
        return False

    async def _metric(self, name):
        families = text_string_to_metric_families(
            (await self._http.get("/v1/metrics")).raise_for_status().text
        )
        return [sample for family in families for sample in family.samples if sample.name == name]


@asynccontextmanager
async def serving(checkout, data_dir, log, **settings):
    """Run a checkout's server, with its own defaults for the settings that are not given or are None."""
    port = free_port()
    settings |= {"data_dir": data_dir, "port": port, "api_key": _KEY}
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    environment |= {
        f"THREADKEEP_{name.upper()}": str(each) for name, each in settings.items() if each is not None
    }
    with log.open("a") as output:
        command = [sys.executable, "-m", "assistant", "serve"]
        process = subprocess.Popen(command, cwd=checkout, env=environment, stdout=output, stderr=output)
    try:
        async with httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {_KEY}"},
            timeout=_PATIENCE_SECONDS,
            # On a busy machine, the server may close an idle connection just as it is used again.
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=False,
        ) as http:
            server = Server(http)
            while not await server.is_ready():
                if process.poll() is not None:
                    raise SystemExit(f"The server did not start:\n{log.read_text()[-2000:]}")
                await asyncio.sleep(0.5)
            yield server
    finally:
        process.terminate()
        await asyncio.to_thread(process.wait)
