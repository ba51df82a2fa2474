"""Time `search_memory` over REST, `/mcp` and stdio, on a small and a large memory, and the start of stdio."""

import argparse
import asyncio
import time
from functools import partial

import psutil

from benchmarks.harness import ENCODER, cpu_seconds, milliseconds, print_table, resident_bytes, threadkeep
from tests.support.mcp_clients import called, over_http, over_stdio
from tests.support.model_server import ModelServer
from tests.support.stored import filler

_CALLS = 40
_MEMORIES = {"small": (20, 10), "large": (1000, 200)}
"""The messages and facts of each owner."""


async def time_searches(search, pid):
    """Return the median milliseconds of a search, and the CPU milliseconds that the process spent on one."""
    queries = filler(2 * _CALLS, words=6, seed=1)
    for query in queries[:_CALLS]:  # Loads the index, and encodes the facts.
        await search(query=query)
    cpu, waits = cpu_seconds(pid), []
    for query in queries[_CALLS:]:
        start = time.perf_counter()
        await search(query=query)
        waits.append(time.perf_counter() - start)
    return {"Median ms": milliseconds(waits), "CPU ms": (cpu_seconds(pid) - cpu) * 1000 / _CALLS}


async def fill(server, owner, messages, facts):
    texts = filler(messages, words=15)
    for start in range(0, messages, 100):
        await server.import_texts(texts[start : start + 100], f"c{start}", owner)
    for fact in filler(facts, words=8, seed=2):
        await server.post("/v1/tools/remember", owner, fact=fact)


async def measure_stdio(server, owner):
    """Return the times of a search, and when each step of the start was done."""
    began, steps = time.perf_counter(), {}
    folder = server.environment["THREADKEEP_DATA_DIR"]
    async with over_stdio("--data-dir", folder, "--user", owner, encoder=ENCODER) as client:
        [pid] = [each.pid for each in psutil.Process().children() if "mcp" in each.cmdline()]

        def done(step):
            steps[step] = f"{time.perf_counter() - began:.1f} s ({cpu_seconds(pid):.1f} of CPU)"

        done("Greeted")
        await client.list_tools()
        done("Tools listed")
        await called(client, "search_memory", query="the garden")
        done("First search")
        times = await time_searches(partial(called, client, "search_memory"), pid)
        return times, steps | {"MB": resident_bytes(pid) // 2**20}


async def run():
    calls, starts = [], []
    async with ModelServer(window=8000) as model, threadkeep(model, context_tokens=8000) as server:
        for owner, size in _MEMORIES.items():
            await fill(server, owner, *size)
            pid, row = server.process.pid, {"Memory": owner}
            rest = await time_searches(partial(server.post, "/v1/tools/search_memory", owner), pid)
            async with over_http(server, owner) as client:
                http = await time_searches(partial(called, client, "search_memory"), pid)
            stdio, steps = await measure_stdio(server, owner)
            calls += [
                row | {"Over": way} | times
                for way, times in (("REST", rest), ("/mcp", http), ("stdio", stdio))
            ]
            starts.append(row | steps)
    print_table(calls)
    print_table(starts)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    asyncio.run(run())
