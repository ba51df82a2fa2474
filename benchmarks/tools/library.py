"""Measure what the library costs.

`changes` gives the CPU time of the turn after each change, and the server's resident memory.

`load` gives the CPU time of loading small Markdown articles, with that of every child process. They are
loaded by `threadkeep library load`, which leaves indexing to a server, and by PUTs that wait until each is
searchable. Run it again with `--encoder none` to see the encoder's share.
"""

import argparse
import asyncio
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import uvloop

from benchmarks.harness import ENCODER, cpu_seconds, print_table, resident_bytes, threadkeep
from tests.support.model_server import ModelServer
from tests.support.pastes import paste

_SETTLE_SECONDS = 3
_PUTS_AT_ONCE = 4


async def measure_changes(options):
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


async def measure_load(options):
    articles = {
        f"article-{number}.md": f"# Article {number}\n\n{paste('prose', options.chars, number)}\n"
        for number in range(options.articles)
    }
    rows = []
    for way in options.through:
        async with ModelServer(record=False) as model, threadkeep(model, encoder=options.encoder) as server:
            before = cpu_seconds(server.process.pid)
            data_dir, command = Path(server.environment["THREADKEEP_DATA_DIR"]), 0.0
            if way == "command":
                command = await _run_load_command(articles, data_dir)
                while _indexed(data_dir, options.encoder) < len(articles):
                    await asyncio.sleep(0.2)
            else:
                await _put_all(articles, server)
            spent = cpu_seconds(server.process.pid) - before
            assert _indexed(data_dir, options.encoder) == len(articles), "The encoder did not load."
            rows.append({"Through": way, "The command, CPU s": command, "The server, CPU s": spent})
    print_table(rows)


async def _put_all(articles, server):
    waiting = iter(articles.items())

    async def put_some():
        for id, text in waiting:
            (await server.http.put(f"/v1/library/{id}?wait=true", content=text)).raise_for_status()

    await asyncio.gather(*(put_some() for _ in range(_PUTS_AT_ONCE)))


async def _run_load_command(articles, data_dir):
    """Run `threadkeep library load` on the articles, and return its CPU time."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in articles.items():
            Path(folder, name).write_text(text)
        before = sum(psutil.Process().cpu_times()[2:4])
        command = (sys.executable, "-m", "assistant", "library", "load", folder, "--data-dir", str(data_dir))
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.DEVNULL)
        assert await process.wait() == 0
        return sum(psutil.Process().cpu_times()[2:4]) - before


def _indexed(data_dir, encoder):
    """Count the documents whose index is complete."""
    query = "SELECT count(*) FROM (SELECT min(encoder) AS e FROM document_index GROUP BY document_pk) WHERE "
    with closing(sqlite3.connect(next(data_dir.glob("*.db")))) as database:
        return database.execute(query + ("true" if encoder == "none" else "e != ''")).fetchone()[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    changes = commands.add_parser("changes")
    changes.add_argument("--route", choices=["library", "documents"], default="library")
    changes.add_argument("--megabytes", type=int, default=20)
    changes.add_argument("--changes", type=int, default=15)
    changes.add_argument("--encoder", default="none")
    changes.set_defaults(measure=measure_changes)
    load = commands.add_parser("load")
    load.add_argument("--articles", type=int, default=500)
    load.add_argument("--chars", type=int, default=400)
    load.add_argument("--through", nargs="+", choices=["rest", "command"], default=["rest", "command"])
    load.add_argument("--encoder", default=ENCODER)
    load.set_defaults(measure=measure_load)
    options = parser.parse_args()
    uvloop.run(options.measure(options))
