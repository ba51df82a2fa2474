"""Measure the server at the usual size of each job, and at ten times that size.

`growth` reports CPU time, which includes the process that reads uploads, and the growth of the server's own
resident memory, sampled every 50 ms. `neighbours` times another owner's turns beside the larger job.
`scrubbing` times the pass over a SQLite file that follows each erasure.
"""

import argparse
import asyncio
import contextlib
import itertools
import random
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import cpu_seconds, milliseconds, print_table, resident_bytes
from memory.store.database import Database
from tests.support.forks import ForkedServer
from tests.support.model_server import ModelServer, Status, schema_in
from tests.support.prose import prose
from tests.support.stored import filler, parrot, upload

_WORDS_A_PAGE = 500


def _book(pages):
    rng = random.Random(0)
    return "\n\n".join(f"# Page {n}\n\n{prose(rng, _WORDS_A_PAGE, 'english')}" for n in range(pages))


async def _import(server, count):
    notes = filler(count, words=15)
    for start in range(0, count, 1000):
        await server.import_texts(notes[start : start + 1000])


# Each case prepares for a size, and returns the work to measure.


async def long_message(server, words):
    text = prose(random.Random(0), words, "english")
    return lambda: server.say(text)


async def importing(server, messages):
    return lambda: _import(server, messages)


async def replaying(server, messages):
    async def replay():
        async with server.socket() as socket:
            await socket.send("subscribe", conversation="c", after=0)
            for _ in range(messages):
                await socket.receive()

    await _import(server, messages)
    return replay


async def uploading(server, pages):
    book = _book(pages)
    return lambda: upload(server, "book", book)


async def map_reducing(server, pages):
    await upload(server, "book", _book(pages))
    return lambda: server.post("/v1/documents/book/ask", question="List the keepers.", strategy="map_reduce")


async def erasing(server, messages):
    async def erase():
        (await server.http.delete("/v1/users/ada")).raise_for_status()

    await _import(server, messages)
    await upload(server, "book", _book(messages // 20))
    return erase


_CASES = {
    "One message (words)": (long_message, 20_000),
    "Import (messages)": (importing, 1000),
    "Replay (messages)": (replaying, 1000),
    "Upload (pages)": (uploading, 50),
    "map_reduce (pages)": (map_reducing, 50),
    "Erase an owner (messages, and a page for each 20)": (erasing, 1000),
}


def _script(body):
    """Answer everything but summaries. Upkeep then pauses, so its work is not counted as the case's."""
    return Status(400) if "summary" in (schema_in(body) or {}).get("properties", ()) else parrot(body)


@contextlib.asynccontextmanager
async def _server(options):
    with tempfile.TemporaryDirectory() as folder:
        async with (
            ModelServer(_script, record=False, usage=False) as model,
            ForkedServer(Path(folder, "data"), model, encoder=options.encoder, context_tokens=8000) as server,
        ):
            await upload(server, "warm-up", _book(2), "warm-up")
            await server.post("/v1/documents/warm-up/ask", "warm-up", question="Who?", strategy="map_reduce")
            await server.say("Hello", owner="warm-up")
            yield server


async def growth(options):
    rows = []
    for (name, (case, usual)), factor in itertools.product(_CASES.items(), (1, 10)):
        async with _server(options) as server:
            work, pid = await case(server, usual * factor), server.process.pid
            cpu, resident = cpu_seconds(pid), resident_bytes(pid)
            running, peak = asyncio.create_task(work()), resident
            while not running.done():
                await asyncio.wait([running], timeout=0.05)
                peak = max(peak, psutil.Process(pid).memory_info().rss)
            running.result()
            cost = {"CPU s": cpu_seconds(pid) - cpu, "Added MB": (peak - resident) / 1e6}
            rows.append({"Work": name, "Size": usual * factor} | cost)
    print_table(rows)


async def neighbours(options):
    async def nothing(server, _):
        return lambda: asyncio.sleep(3)

    rows, turns = [], itertools.count()
    for name, (case, usual) in ({"Nothing": (nothing, 0)} | _CASES).items():
        async with _server(options) as server, server.socket("grace") as socket:
            running, waits = asyncio.create_task((await case(server, usual * 10))()), []
            while not running.done():
                start = time.monotonic()
                await socket.say("How are you?", f"c{next(turns) // 10}")
                waits.append(time.monotonic() - start)
                await asyncio.sleep(0.02)
            running.result()
            delays = {"Turn, p50 ms": milliseconds(waits), "Longest ms": milliseconds(waits, 100)}
            rows.append({"Beside": name, "Size": usual * 10, "Turns": len(waits)} | delays)
    print_table(rows)


async def scrubbing(_):
    """Time the pass over the whole SQLite file that ends every erasure."""

    def grow(session, megabytes):
        connection = session.connection()
        connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS note (text)")
        connection.exec_driver_sql("INSERT INTO note VALUES (?)", [("a" * 1000,)] * 1000 * megabytes)

    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Database(f"sqlite:///{folder}/a")) as database,
    ):
        for more in (100, 900):
            await database.write(grow, more)
            await database.scrub()
            start = time.process_time()
            await database.scrub()
            rows.append(
                {"File MB": Path(folder, "a").stat().st_size / 1e6, "CPU s": time.process_time() - start}
            )
    print_table(rows)


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (growth, neighbours, scrubbing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--encoder", default="none", help="by default, search uses keywords only")
    parsed = parser.parse_args()
    asyncio.run(measures[parsed.measure](parsed))
