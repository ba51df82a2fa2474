"""Compare the cost of a chat turn in Threadkeep, mem0, LlamaIndex Memory and LangChain.

Each system gets the same conversation, budget, encoder (on one thread) and model stand-in, which answers at
once. Threadkeep is driven through its websocket. mem0 uses local Qdrant, once as its default install and once
with the spaCy extra that its README advises. LlamaIndex uses SQLite, a fact block and a vector block.
LangChain summarises, and keeps its state in memory.

The systems take turns in blocks, so that a slow spell of the machine affects all of them.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import cpu_seconds, milliseconds, print_table, resident_bytes, threadkeep
from benchmarks.peers.chart import bar_chart
from memory.llm.tokens import count_tokens
from tests.support.model_server import ModelServer, Stream, minimal_instance, request_tokens, schema_in

PEERS = Path(__file__).parent / "peers"
BUDGET = 4096
_WARM_UP_TURNS = 5
_BLOCK_TURNS = 50
_SETTLE_SECONDS = 2.5
_CHARTED = {
    "To request, p50 ms": "Message to model request, ms",
    "CPU ms a turn": "CPU a turn, ms",
    "Upkeep tokens / own": "Upkeep tokens / conversation's",
}
_SUMMARY = "They caught up on family, work and plans, and encouraged each other. " * 5


class StandIn(ModelServer):
    """A model that replies with the conversation's next line, and answers any upkeep plausibly."""

    def __init__(self):
        super().__init__(self._answer, record=False)
        self.exchange = ("", "")
        self.arrived = self.reply_arrived = 0.0
        self.prompts, self.upkeep = [], []

    async def _handle(self, request):
        self.arrived = time.monotonic()
        return await super()._handle(request)

    def _answer(self, body):
        said, reply = self.exchange
        if body.get("stream"):
            self.reply_arrived = self.arrived
            self.prompts.append(body["messages"])
            return reply or Stream("…")
        self.upkeep.append(body)
        if schema := schema_in(body):
            return minimal_instance(schema) | {"summary": _SUMMARY}
        if body.get("response_format"):
            return {"memory": [{"id": "0", "text": said}]}
        return f"<facts><fact>{said[:80]}</fact></facts>" if "<fact>" in str(body) else _SUMMARY


class System:
    """One of the compared systems, and its measurements so far."""

    def __init__(self, name, model, pid, say):
        self.name, self.model, self.pid, self._say = name, model, pid, say
        self.delays, self.cpu, self.tokens = [], 0.0, 0

    async def play(self, exchanges):
        """Send and time the exchanges. CPU is read after a pause, to include the upkeep that follows."""
        before = cpu_seconds(self.pid)
        for exchange in exchanges:
            self.model.exchange = exchange
            sent = await self._say(exchange[0])
            self.delays.append(self.model.reply_arrived - sent)
            self.tokens += sum(map(count_tokens, exchange))
            await asyncio.sleep(0.01)
        await asyncio.sleep(_SETTLE_SECONDS)
        self.cpu += cpu_seconds(self.pid) - before

    def start_counting(self):
        self.delays, self.cpu, self.tokens = [], 0.0, 0
        self.model.prompts.clear()
        self.model.upkeep.clear()

    def report(self):
        prompts = [json.dumps(prompt) for prompt in self.model.prompts]
        repeated = sum(len(os.path.commonprefix(pair)) for pair in itertools.pairwise(prompts))  # noqa: RUF071
        kept = [
            now[: len(last) - 1] == last[:-1] and len(last) > 2
            for last, now in itertools.pairwise(self.model.prompts)
        ]
        return {
            "System": self.name,
            "To request, p50 ms": milliseconds(self.delays),
            "p95 ms": milliseconds(self.delays, 95),
            "CPU ms a turn": self.cpu / len(self.delays) * 1000,
            "Upkeep tokens / own": sum(map(request_tokens, self.model.upkeep)) / self.tokens,
            "Turns that keep the prefix": f"{sum(kept)}/{len(kept)}",
            "Prompt repeated": f"{repeated / sum(map(len, prompts[1:])):.0%}",
            "Memory MB": resident_bytes(self.pid) // 2**20,
        }


async def open_threadkeep(stack, name, history=(), **settings):
    model = await stack.enter_async_context(StandIn())
    server = await stack.enter_async_context(threadkeep(model, context_tokens=BUDGET, **settings))
    texts = list(itertools.chain.from_iterable(history))
    for start in range(0, len(texts), 1000):
        await server.import_texts(texts[start : start + 1000])
    while (
        texts and (await server.get("/v1/conversations/c/summaries"))["compacted_through"] < len(texts) - 100
    ):
        await asyncio.sleep(1)
    socket = await stack.enter_async_context(server.socket())

    async def say(text):
        sent = time.monotonic()
        await socket.say(text)
        return sent

    return System(name, model, server.process.pid, say)


async def open_peer(stack, name, python):
    model = await stack.enter_async_context(StandIn())
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    arguments = (PEERS / "chat_peer.py", name, model.url, folder, str(BUDGET))
    peer = await asyncio.create_subprocess_exec(
        python, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    stack.push_async_callback(peer.wait)
    stack.callback(peer.stdin.close)
    if not await peer.stdout.readline():
        raise SystemExit(f"{name} did not start.")

    async def say(text):
        peer.stdin.write(json.dumps(text).encode() + b"\n")
        return float(await peer.stdout.readline())

    return System(name, model, peer.pid, say)


def peers_python(folder):
    """Return the Python of the peers' environment, which is created on first use."""
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "-r", PEERS / "requirements.txt"], check=True)
    return folder / "bin/python"


def exchanges_of(chat):
    texts = [message.text for message in chat.messages]
    return list(zip(texts[::2], texts[1::2], strict=False))


async def compare(systems, exchanges):
    for system in systems:
        await system.play(exchanges[:_WARM_UP_TURNS])
        system.start_counting()
    for start in range(_WARM_UP_TURNS, len(exchanges), _BLOCK_TURNS):
        for system in systems:
            await system.play(exchanges[start : start + _BLOCK_TURNS])
    print_table(rows := [system.report() for system in systems])
    return rows


async def main(options):
    chats = datasets.locomo(options.data)
    exchanges = exchanges_of(chats.pop(options.conversation))
    settings = {"database_url": options.database_url} if options.database_url else {}
    async with contextlib.AsyncExitStack() as stack:
        systems = [await open_threadkeep(stack, "Threadkeep", **settings)]
        systems += [await open_peer(stack, name, peers_python(options.environment)) for name in options.peers]
        rows = await compare(systems, exchanges)
    if options.chart:
        options.chart.write_text(bar_chart(rows, _CHARTED))
    if options.growth:
        # Each pass over the other conversations is marked, so that no two messages are the same.
        others = [exchange for chat in chats for exchange in exchanges_of(chat)]
        history = [(f"{said} ({lap})", f"{reply} ({lap})") for lap in range(10) for said, reply in others]
        async with contextlib.AsyncExitStack() as stack:
            systems = [
                await open_threadkeep(stack, f"From message {n:,}", history[: n // 2]) for n in (100, 10_000)
            ]
            await compare(systems, exchanges[: _WARM_UP_TURNS + 2 * _BLOCK_TURNS])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds locomo/locomo.json")
    parser.add_argument("--conversation", type=int, default=0, help="which LoCoMo conversation to replay")
    parser.add_argument("--peers", nargs="*", default=["mem0", "mem0[nlp]", "LlamaIndex", "LangChain"])
    parser.add_argument("--environment", type=Path, default=Path(".venv-peers"), help="made on first use")
    parser.add_argument("--database-url")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    parser.add_argument("--growth", action=argparse.BooleanOptionalAction, default=True)
    asyncio.run(main(parser.parse_args()))
