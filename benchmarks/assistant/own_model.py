"""Time adding an exchange and getting a context over HTTP, beside mem0's `add` and `search` in its process.

python -m benchmarks.assistant.own_model DATA_FOLDER [--histories 100 2000]

Both have the same history, and the same encoder on one thread. mem0 adds with `infer=False`, and so calls
no model. Threadkeep's CPU includes its upkeep, by a stand-in that answers at once. They take turns in blocks.
"""

import argparse
import asyncio
import contextlib
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from assistant.client import Client
from benchmarks import datasets
from benchmarks.harness import cpu_seconds, milliseconds, print_table, threadkeep
from benchmarks.side_by_side import PEERS, StandIn, exchanges_of, peers_python
from tests.support.server import KEY, OWNER

_PEERS_ENCODER = "Xenova/all-MiniLM-L6-v2"
_BLOCK_TURNS = 20
_QUIET_CPU_SECONDS = 0.05


@dataclass
class System:
    """One of the compared systems, and its measurements so far."""

    name: str
    pid: int
    add: object
    fetch: object
    adds: list = field(default_factory=list)
    fetches: list = field(default_factory=list)
    cpu: float = 0.0

    async def settle(self):
        """Wait until the work in the background is over, and return the CPU time used so far."""
        before = cpu_seconds(self.pid)
        await asyncio.sleep(2)
        after = cpu_seconds(self.pid)
        return after if after - before < _QUIET_CPU_SECONDS else await self.settle()

    async def play(self, exchanges):
        before = await self.settle()
        for exchange in exchanges:
            self.fetches.append(await timed(self.fetch(exchange[0])))
            self.adds.append(await timed(self.add(messages_of([exchange]))))
        self.cpu += await self.settle() - before

    def report(self):
        return {
            "System": self.name,
            "Context or search, p50 ms": milliseconds(self.fetches),
            "Add, p50 ms": milliseconds(self.adds),
            "Both, p95 ms": milliseconds([*map(sum, zip(self.adds, self.fetches, strict=True))], 95),
            "CPU ms a turn": self.cpu / len(self.adds) * 1000,
        }


async def timed(call):
    start = time.perf_counter()
    await call
    return time.perf_counter() - start


def messages_of(exchanges):
    return [
        {"role": role, "content": text}
        for exchange in exchanges
        for role, text in zip(("user", "assistant"), exchange, strict=True)
    ]


async def open_threadkeep(stack, model, max_tokens):
    server = await stack.enter_async_context(threadkeep(model, encoder=_PEERS_ENCODER))
    client = await stack.enter_async_context(Client(server.url, KEY, OWNER))
    fetch = partial(client.context, "c", max_tokens=max_tokens, instructions="Answer briefly.")
    return System("Threadkeep", server.process.pid, partial(client.add_messages, "c"), fetch)


async def open_mem0(stack, model, python):
    arguments = (PEERS / "mem0_calls_peer.py", model.url, stack.enter_context(tempfile.TemporaryDirectory()))
    peer = await asyncio.create_subprocess_exec(
        python, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    stack.push_async_callback(peer.wait)
    stack.callback(peer.stdin.close)

    async def call(name, argument):
        peer.stdin.write(json.dumps([name, argument]).encode() + b"\n")
        if not await peer.stdout.readline():
            raise SystemExit("mem0 has stopped.")

    return System("mem0", peer.pid, partial(call, "add"), partial(call, "search"))


async def main(options):
    played, *others = map(exchanges_of, datasets.locomo(options.data))
    history, rows = messages_of(exchange for chat in others for exchange in chat), []
    for size in options.histories:
        async with contextlib.AsyncExitStack() as stack:
            model = await stack.enter_async_context(StandIn())
            systems = [
                await open_threadkeep(stack, model, options.max_tokens),
                await open_mem0(stack, model, peers_python(options.environment)),
            ]
            for system in systems:
                await system.add(history[:size])
                await system.fetch(played[-1][0])
            for start in range(0, options.turns, _BLOCK_TURNS):
                for system in systems:
                    await system.play(played[start : start + _BLOCK_TURNS])
            rows += [{"Messages": len(history[:size])} | system.report() for system in systems]
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder that holds locomo/locomo.json")
    parser.add_argument("--histories", type=int, nargs="+", default=[100, 2000], help="in messages")
    parser.add_argument("--turns", type=int, default=60)
    parser.add_argument("--max-tokens", type=int, default=2000)
    parser.add_argument("--environment", type=Path, default=Path(".venv-peers"), help="made on first use")
    asyncio.run(main(parser.parse_args()))
