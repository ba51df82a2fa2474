"""A real server on a real socket, in the test's own process or in another."""

import asyncio
import itertools
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx
from websockets.asyncio.client import connect

from assistant.server.node import Node, reserve_port
from assistant.settings import DEFAULT_ENCODER, Settings
from tests.support import eventually, free_port
from tests.support.encoders import default_encoder
from tools.routing.meaning import routing_heads

KEY = "test-service-key"
OWNER = "ada"
_ids = itertools.count(1)


class Socket:
    def __init__(self, connection):
        self.connection = connection

    async def send(self, type, **fields):
        await self.connection.send(json.dumps({"type": type} | fields))

    async def receive(self):
        async with asyncio.timeout(90):
            return json.loads(await self.connection.recv())

    async def until(self, *types):
        """Return every frame up to and including the first of these types. An unexpected error fails."""
        frames = [await self.receive()]
        while frames[-1]["type"] not in types:
            assert frames[-1]["type"] != "error", frames[-1]
            frames.append(await self.receive())
        return frames

    async def say(self, text, conversation="c", id=None, **fields):
        """Send a message, and return its `done` frame."""
        await self.send("send", conversation=conversation, id=id or f"m{next(_ids)}", text=text, **fields)
        return (await self.until("done"))[-1]


class Endpoint:
    """Clients for a server, as the service key acting for one owner unless told otherwise."""

    def __init__(self, port, model):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.model = model
        self.http = httpx.AsyncClient(base_url=self.url, headers=self.headers(), timeout=90, verify=False)

    @staticmethod
    def headers(owner=OWNER, key=KEY):
        return {"Authorization": f"Bearer {key}"} | ({"X-User-Id": owner} if owner else {})

    @asynccontextmanager
    async def socket(self, owner=OWNER, key=KEY, **options):
        headers = self.headers(owner, key) if key else None
        url = f"ws://127.0.0.1:{self.port}/v1/ws"
        # With a bounded queue, frames that a test leaves unread would hold up the closing handshake.
        options = {"max_size": None, "max_queue": None} | options
        async with connect(url, additional_headers=headers, **options) as connection:
            yield Socket(connection)

    async def say(self, text, conversation="c", id=None, owner=OWNER, **fields):
        async with self.socket(owner) as socket:
            return await socket.say(text, conversation, id, **fields)

    async def get(self, path, owner=OWNER, **params):
        response = await self.http.get(path, params=params, headers=self.headers(owner))
        return response.raise_for_status().json()

    async def post(self, path, owner=OWNER, **body):
        response = await self.http.post(path, json=body, headers=self.headers(owner))
        return response.raise_for_status().json()

    async def messages(self, conversation="c", owner=OWNER):
        return (await self.get(f"/v1/conversations/{conversation}/messages", owner))["messages"]

    async def import_texts(self, texts, conversation="c", owner=OWNER):
        """Import an exchange in which the user speaks first."""
        roles = itertools.cycle(("user", "assistant"))
        messages = [{"id": f"i{next(_ids)}", "role": next(roles), "text": text} for text in texts]
        await self.post(f"/v1/conversations/{conversation}/messages?wait=true", owner, messages=messages)
        return [message["id"] for message in messages]


def scripted_settings(data_dir, model, /, **settings):
    """Return settings for a server that asks the scripted model.

    By default it has no encoder, and writes no titles, whose requests would come amid a script's own.
    """
    defaults = {"model": "openai/test", "api_base": model.url, "context_tokens": 4000, "encoder": "none"}
    return defaults | {"data_dir": data_dir, "api_key": KEY, "write_titles": False} | settings


@asynccontextmanager
async def running_server(data_dir, model, /, port=0, **settings):
    """Run a server in this process, so that a test can reach its `.service`."""
    # A new machine takes a while to fit these, which must not count against a request's time limit.
    for encoder in [None, await default_encoder()] if settings.get("encoder") == DEFAULT_ENCODER else [None]:
        await asyncio.to_thread(routing_heads, encoder)
    ready = asyncio.Event()
    node = Node(Settings(**scripted_settings(data_dir, model, **settings)), ready.set)
    listener = reserve_port("127.0.0.1", port)
    server = Endpoint(listener.getsockname()[1], model)
    serving, started = asyncio.create_task(node.serve([listener])), asyncio.create_task(ready.wait())
    try:
        await asyncio.wait([serving, started], return_when=asyncio.FIRST_COMPLETED)
        if ready.is_set():
            server.service, server.app = node.service, node.app
            async with server.http:
                yield server
    finally:
        started.cancel()
        if ready.is_set():
            await node.service.queues.drain(0)
        node.should_exit = True
        await serving


class ServerProcess(Endpoint):
    """`threadkeep serve`, for tests that kill it or that need two."""

    command = (sys.executable, "-m", "assistant", "serve")
    folder = None

    def __init__(self, data_dir, model, /, **settings):
        super().__init__(free_port(), model)
        settings = scripted_settings(data_dir, model, port=self.port, **settings)
        self.environment = os.environ | {
            f"THREADKEEP_{name.upper()}": str(value) for name, value in settings.items()
        }
        data_dir.parent.mkdir(parents=True, exist_ok=True)
        self.log = data_dir.parent / f"server-{self.port}.log"

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        self.kill()
        await self.http.aclose()

    async def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, cwd=self.folder, stdout=log, stderr=log
            )
        try:
            await eventually(self._is_ready, seconds=300)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self.process.kill()
        self.process.wait()

    async def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return (await self.http.get("/healthz")).is_success
        except httpx.TransportError:
            return False
