"""Measure the server with many streamed replies, or with many idle sockets.

`streaming` reports the CPU time and added delay of each chunk, beside a plain litellm relay. Its last column
leaves out the time in which some replies are still starting or have ended. `idle` reports memory.
"""

import argparse
import asyncio
import contextlib
import os
import subprocess
import sys
import time

import numpy as np
import orjson
import uvloop
from aiohttp import web
from fastapi import FastAPI, WebSocket, WebSocketDisconnect

from benchmarks.harness import cpu_seconds, milliseconds, print_table, resident_bytes, threadkeep
from tests.support import eventually, free_port
from tests.support.model_server import ModelServer
from tests.support.server import Endpoint

_CHUNKS_A_SECOND = 50
_SETTLE_SECONDS = 8
"""How long to wait for the indexing of earlier replies to end."""
_CHUNK = (
    b'data: {"id":"1","object":"chat.completion.chunk","created":1,"model":"m",'
    b'"choices":[{"index":0,%s}]}\n\n'
)


class Metronome(ModelServer):
    """A model whose chunks hold their time of sending. It is lean, as it shares the server's cores."""

    def __init__(self, chunks):
        super().__init__(record=False, usage=False)
        self.chunks = chunks

    async def _send_streamed(self, request, body, reply, tokens):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        start = time.monotonic()
        for number in range(self.chunks):
            await asyncio.sleep(start + number / _CHUNKS_A_SECOND - time.monotonic())
            await response.write(_CHUNK % (b'"delta":{"content":"%.4f "}' % time.monotonic()))
        await response.write_eof(_CHUNK % b'"delta":{},"finish_reason":"stop"' + b"data: [DONE]\n\n")
        return response


def plain_relay():
    """Build the baseline: a minimal server that forwards litellm's chunks to a websocket."""
    import litellm

    app = FastAPI()

    @app.websocket("/v1/ws")
    async def relay(socket: WebSocket):
        await socket.accept()
        with contextlib.suppress(WebSocketDisconnect):
            while frame := await socket.receive_json():
                messages = [{"role": "user", "content": frame["text"]}]
                async for chunk in await litellm.acompletion("openai/test", messages, stream=True):
                    if text := chunk.choices[0].delta.content:
                        await socket.send_json({"type": "delta", "text": text})
                await socket.send_json({"type": "done"})

    return app


@contextlib.asynccontextmanager
async def relay(model):
    server = Endpoint(free_port(), model)
    command = f"-m uvicorn {__spec__.name}:plain_relay --factory --port {server.port} --log-level error"
    variables = {
        "OPENAI_API_KEY": "unused",
        "OPENAI_BASE_URL": model.url,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    arguments = [
        sys.executable,
        *command.split(),
        "--ws",
        "websockets-sansio",
        "--ws-per-message-deflate",
        "false",
    ]
    with subprocess.Popen(arguments, env=os.environ | variables) as server.process:

        async def is_up():
            with contextlib.suppress(OSError):
                async with server.socket():
                    return True

        try:
            await eventually(is_up)
            yield server
        finally:
            server.process.kill()


async def stream(server, owner, chunks):
    """Stream a reply, adding each chunk's send and arrival times to `chunks`. Returns False on an error."""
    async with server.socket(owner) as socket:
        await socket.send("send", conversation="c", id=str(time.monotonic()), text="Count for me.")
        while (frame := orjson.loads(await socket.connection.recv()))["type"] not in ("done", "error"):
            if frame["type"] == "delta":
                now = time.monotonic()
                chunks += [(float(sent), now) for sent in frame["text"].split()]
        return frame["type"] == "done"


async def streams(name, server, count):
    await stream(server, "warm-up", [])
    await asyncio.sleep(_SETTLE_SECONDS)
    replies, before = [[] for _ in range(count)], cpu_seconds(server.process.pid)
    finished = await asyncio.gather(*(stream(server, f"user-{at}", each) for at, each in enumerate(replies)))
    cpu = cpu_seconds(server.process.pid) - before
    sent, arrived = np.concatenate(replies).T
    delays = arrived - sent
    all_running = (sent >= max(each[0][0] for each in replies)) & (
        sent <= min(each[-1][0] for each in replies)
    )
    return {
        "Server": name,
        "Streams": count,
        "Errors": finished.count(False),
        "Chunks": len(delays),
        "CPU µs a chunk": cpu / len(delays) * 1e6,
        "Added delay, p50 ms": milliseconds(delays),
        "p99 ms": milliseconds(delays, 99),
        "p99 ms while all stream": milliseconds(delays[all_running], 99) if all_running.any() else "-",
    }


async def streaming(options):
    rows = []
    async with Metronome(options.chunks) as model:
        # This provider speaks OpenAI's format too, but is not one that the direct reader serves.
        os.environ["DEEPINFRA_API_KEY"] = "unused"
        indirect = options.settings | {"model": "deepinfra/test"}
        for name, start, counts in (
            ("Threadkeep", threadkeep(model, **options.settings), (20, 150)),
            ("Threadkeep through litellm", threadkeep(model, **indirect), (20,)),
            ("litellm relay", relay(model), (20, 150)),
        ):
            async with start as server:
                rows += [await streams(name, server, count) for count in counts]
    print_table(rows)


async def idle(options):
    """Measure the memory of idle sockets, each with its own owner and subscription, while ten users chat."""
    async with (
        Metronome(5) as model,
        threadkeep(model, **options.settings) as server,
        contextlib.AsyncExitStack() as held,
    ):

        async def chat():
            assert all(
                await asyncio.gather(*(stream(server, f"talker-{number}", []) for number in range(10)))
            )

        async def connect(number):
            socket = await held.enter_async_context(server.socket(f"user-{number}", ping_interval=None))
            await socket.send("subscribe", conversation="c", after=0)

        await chat()
        await asyncio.sleep(3)
        before = resident_bytes(server.process.pid)
        for start in range(0, options.sockets, 100):
            await asyncio.gather(*map(connect, range(start, start + 100)))
        await asyncio.sleep(5)
        each = (resident_bytes(server.process.pid) - before) / options.sockets
        print(f"{options.sockets:,} idle sockets: {each / 1000:.1f} KB each", flush=True)
        for minute in range(1, options.minutes + 1):
            for _ in range(4):
                await asyncio.gather(chat(), asyncio.sleep(15))
            print(f"minute {minute}: {resident_bytes(server.process.pid) / 1e6:.1f} MB", flush=True)
        server.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["streaming", "idle"])
    parser.add_argument("--chunks", type=int, default=500, help="in each streamed reply")
    parser.add_argument("--sockets", type=int, default=10_000)
    parser.add_argument("--minutes", type=int, default=20, help="how long to hold the idle sockets")
    parser.add_argument("--database-url")
    parser.add_argument("--workers", type=int)
    parsed = parser.parse_args()
    parsed.settings = {
        name: value for name in ("database_url", "workers") if (value := getattr(parsed, name))
    }
    uvloop.run({"streaming": streaming, "idle": idle}[parsed.measure](parsed))
