"""Measure the CPU time of the turn after each change to the library, and the server's resident memory."""

import argparse
import asyncio

import psutil
import uvloop

from benchmarks.harness import cpu_seconds, print_table, resident_bytes, threadkeep
from tests.support.model_server import ModelServer
from tests.support.pastes import paste

_SETTLE_SECONDS = 3


async def main(options):
    async with ModelServer(record=False) as model, threadkeep(model, encoder=options.encoder) as server:
        pid, rows = server.process.pid, []

        async def put(id, chars, seed):
            path = f"/v1/{options.route}/{id}.txt?wait=true"
            (await server.http.put(path, content=paste("prose", chars, seed))).raise_for_status()

        async def delete(id, *_):
            (await server.http.delete(f"/v1/{options.route}/{id}.txt")).raise_for_status()

        async def turn():
            before = cpu_seconds(pid)
            await server.say("When does the river flood the valley?")
            return cpu_seconds(pid) - before

        async def note(step, turns):
            await asyncio.sleep(_SETTLE_SECONDS)
            rows.append(
                {
                    "After": step,
                    "CPU ms a turn": 1000 * sum(turns) / len(turns),
                    "Server, MB": psutil.Process(pid).memory_info().rss / 1e6,
                    "With its workers, MB": resident_bytes(pid) / 1e6,
                }
            )

        for number in range(options.megabytes):
            await put(f"book-{number}", 1_000_000, number)
        await note(f"loading {options.megabytes} MB", [await turn()])
        await note("no change", [await turn() for _ in range(options.changes)])
        for step, change in (("additions", put), ("replacements", put), ("deletions", delete)):
            turns = []
            for number in range(options.changes):
                await change(f"article-{number}", 5000, f"{step} {number}")
                turns.append(await turn())
            await note(f"{options.changes} {step}", turns)
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--route", choices=["library", "documents"], default="library")
    parser.add_argument("--megabytes", type=int, default=20)
    parser.add_argument("--changes", type=int, default=15)
    parser.add_argument("--encoder", default="none")
    uvloop.run(main(parser.parse_args()))
