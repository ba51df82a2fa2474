"""Measure the server's CPU time for a turn with one tab, and with two that alternate between branches."""

import argparse
import asyncio
import time

from benchmarks.harness import cpu_seconds, milliseconds, print_table, threadkeep
from tests.support.model_server import ModelServer, schema_in
from tests.support.openai_app import App

_TURNS_TIMED = 40
_PADDING = " We went over the plan for the spring launch, and who will take which part." * 3


async def measure(server, turns, tabs):
    """Give each tab a branch of `turns` turns, then time turns that alternate between the tabs."""
    app = App(server)
    app.conversation, reply = f"{turns}-{tabs}", server.model.script
    server.model.script = lambda body: reply(body) or _summary(body)
    histories = [await app.chat("Hello")] * tabs

    async def turn(tab):
        text = f"Tab {tab}, message {len(histories[tab])}.{_PADDING}"
        histories[tab] = [*histories[tab], text, await app.send(*histories[tab], text)]

    for tab in range(tabs):
        await turn(tab)
    for tab in range(tabs):
        for _ in range(turns):
            await turn(tab)
    await asyncio.sleep(3)  # For upkeep to catch up.

    cpu, calls, waits = cpu_seconds(server.process.pid), len(server.model.requests), []
    for step in range(_TURNS_TIMED):
        start = time.perf_counter()
        await turn(step % tabs)
        waits.append(time.perf_counter() - start)
    return {
        "Tabs": tabs,
        "Turns a branch": turns,
        "CPU ms a turn": (cpu_seconds(server.process.pid) - cpu) * 1000 / _TURNS_TIMED,
        "Median ms": milliseconds(waits),
        "Upkeep calls": len(server.model.requests) - calls - _TURNS_TIMED,
    }


def _summary(body):
    return {"summary": _PADDING, "facts": []} if schema_in(body) else _PADDING


async def run():
    async with (
        ModelServer(window=8000) as model,
        threadkeep(model, context_tokens=8000, encoder="none") as server,
    ):
        print_table([await measure(server, turns, tabs) for turns in (5, 300) for tabs in (1, 2)])


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    asyncio.run(run())
