"""Compare the CPU time that the direct reader and litellm spend on reading a model's reply.

The stand-in server runs in another process, and the client on asyncio's own loop. By default, a chunk's cost
comes from 30 replies at once, each of 200 chunks sent 20 ms apart.
"""

import argparse
import asyncio
import subprocess
import sys
import time
from contextlib import contextmanager

from assistant.models import ModelSettings, open_models
from memory.llm.model import ModelRequest

PROMPT = [{"role": "user", "content": "Where is my parcel? " * 400}]
# With an OpenAI-style server, a request's purpose decides its route.
ROUTES = {"direct": "reply", "litellm, streamed": "answer", "litellm, unstreamed": "upkeep"}


@contextmanager
def stand_in(chunks, pace):
    command = [sys.executable, "-m", "tests.support.model_server", f"--chunks={chunks}", f"--pace={pace}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


async def read(model, purpose):
    async for _ in model.stream(ModelRequest(PROMPT, purpose)):
        pass


async def cpu_per_reply(chunks, pace, streams, rounds):
    """Return the seconds of this process's CPU that one reply takes, by route."""
    spent = {}
    with stand_in(chunks, pace) as url:
        async with open_models(ModelSettings(model="openai/stand-in", api_base=url)) as models:
            for route, purpose in ROUTES.items():
                await read(models.main, purpose)
                start = time.process_time()
                for _ in range(rounds):
                    await asyncio.gather(*(read(models.main, purpose) for _ in range(streams)))
                spent[route] = (time.process_time() - start) / (streams * rounds)
    return spent


async def main(options):
    short = await cpu_per_reply(chunks=1, pace=0, streams=1, rounds=50)
    long = await cpu_per_reply(options.chunks, options.pace, options.streams, rounds=1)
    print("| Route | One-chunk reply, ms | Each further chunk, µs |\n|---|---|---|")
    for route in ROUTES:
        per_chunk = (long[route] - short[route]) / (options.chunks - 1)
        further = "" if ROUTES[route] == "upkeep" else f"{per_chunk * 1e6:.0f}"
        print(f"| {route} | {short[route] * 1e3:.1f} | {further} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=30, help="replies at once")
    parser.add_argument("--chunks", type=int, default=200, help="chunks in each reply")
    parser.add_argument("--pace", type=float, default=0.02, help="seconds between chunks")
    asyncio.run(main(parser.parse_args()))
