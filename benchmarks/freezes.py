"""Freeze one of two PostgreSQL nodes at random moments under load, and watch the other one carry on."""

import argparse
import asyncio
import contextlib
import itertools
import random
import signal
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import httpx
import psycopg
from websockets.exceptions import WebSocketException

from benchmarks.crashes import faults_in, has_caught_up
from benchmarks.harness import milliseconds, print_table
from memory.store.database import Database
from memory.store.leases import LEASE_SECONDS
from tests.support import eventually
from tests.support.forks import ForkedServer
from tests.support.model_server import ModelServer, Stream
from tests.support.postgres import Cluster
from tests.support.prose import prose
from tests.support.stored import parrot, rows_of

_SHARED_OWNERS = ("ada", "ben", "cleo")
_QUEUED_WRITES = 20
_GIVE_UP_SECONDS = 2.5 * LEASE_SECONDS
_STALLED = """
    SELECT state || ', ' || coalesce(wait_event, 'running') FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND xact_start < now() - interval '0.25 s'
"""


class Clients:
    """Clients that resend a message under the same id until it has its reply."""

    def __init__(self, rng):
        self.accepted, self.replied, self.uploaded, self.counts = {}, {}, {}, []
        self.errors, self.frozen = Counter(), None
        self._rng, self._numbers = rng, itertools.count()

    async def talk(self, node, owner, conversation):
        id, text = f"m{next(self._numbers)}", prose(self._rng, self._rng.randint(20, 200), "english")
        while id not in self.replied:
            with contextlib.suppress(OSError, WebSocketException):
                async with node.socket(owner) as socket:
                    await socket.send("send", conversation=conversation, id=id, text=text)
                    await self._follow(node, socket, id, text)

    async def write(self, node, owner):
        message = {"id": f"i{next(self._numbers)}", "role": "assistant", "text": "A note."}
        try:
            response = await node.http.post(
                "/v1/conversations/notes/messages", json={"messages": [message]}, headers=node.headers(owner)
            )
        except httpx.TransportError:
            # On thawing, a node closes the connections that it takes to have been idle all that time.
            self._note_error(node, {"code": "connection closed"})
            return
        if not response.is_success:
            self._note_error(node, response.json()["error"])

    async def _follow(self, node, socket, id, text):
        while id not in self.replied:
            frame = await socket.receive()
            if frame["type"] == "accepted":
                self.accepted[id] = text
            elif frame["type"] == "done":
                self.replied[frame["reply_to"]] = frame["message"]["id"]
            elif frame["type"] == "error":
                self._note_error(node, frame)
                return

    def _note_error(self, node, error):
        self.errors[
            f"errors on the {'thawed' if node is self.frozen else 'other'} node: {error['code']}"
        ] += 1


async def _repeat(work, stop):
    while not stop.is_set():
        await work()


async def _timed(work, seconds):
    start = time.monotonic()
    try:
        await work
    finally:
        seconds.append(time.monotonic() - start)


async def _one_freeze(frozen, other, clients, url, conversation, rng, seconds):
    """Freeze one node, time the other, and thaw. Returns the states of the frozen transactions."""
    stop, written = asyncio.Event(), asyncio.Event()
    load = asyncio.gather(
        *(_repeat(lambda o=owner: clients.talk(frozen, o, conversation), stop) for owner in _SHARED_OWNERS),
        *(_repeat(lambda o=owner: clients.write(frozen, o), stop) for owner in _SHARED_OWNERS),
    )

    async def bystander():
        # A new owner for each freeze, since the frozen node may have been doing upkeep for an earlier one.
        turn = clients.talk(other, f"bystander-{conversation}", "c")
        await _timed(turn, seconds["another owner's turn"])
        await _timed(other.get("/healthz"), seconds["/healthz"])
        await asyncio.sleep(0.1)

    async def carry_on(owner):
        writes = asyncio.gather(*(clients.write(other, owner) for _ in range(_QUEUED_WRITES)))
        turn = clients.talk(other, owner, conversation)
        await asyncio.gather(
            _timed(writes, seconds[f"{_QUEUED_WRITES} writes for an owner of the frozen node"]),
            _timed(turn, seconds["a turn in a conversation of the frozen node"]),
        )

    def states():
        with psycopg.connect(url) as connection:
            return [state for (state,) in connection.execute(_STALLED)]

    await asyncio.sleep(rng.uniform(0.3, 1.5))
    clients.frozen = frozen
    frozen.signal(signal.SIGSTOP)
    stop.set()
    watching = asyncio.create_task(_repeat(bystander, written))
    try:
        await asyncio.sleep(0.3)
        found = await asyncio.to_thread(states)
        work = asyncio.gather(*map(carry_on, _SHARED_OWNERS))
        # Every third thaw comes early, while the frozen node may still have its transactions or its leases.
        is_early = rng.random() < 1 / 3
        await asyncio.wait([work], timeout=rng.uniform(0, LEASE_SECONDS) if is_early else _GIVE_UP_SECONDS)
    finally:
        frozen.signal(signal.SIGCONT)
        written.set()
    await asyncio.gather(load, work, watching)
    return set(found) or {"no transaction"}


async def freeze(folder, url, freezes, seed):
    """Run all freezes. Returns the counts of faults and of events, and the other node's times."""
    rng, seen, seconds = random.Random(seed), Counter(), defaultdict(list)
    clients = Clients(rng)
    async with ModelServer(window=4000) as model:
        model.script = lambda body: (
            Stream("Noted, ", "with ", "thanks.", pace=0.01) if body.get("stream") else parrot(body)
        )
        a, b = (ForkedServer(folder / name, model, database_url=url) for name in "ab")
        async with a, b:
            for number in range(freezes):
                model.requests.clear()
                states = await _one_freeze(*rng.sample([a, b], 2), clients, url, f"c{number}", rng, seconds)
                seen.update(f"freezes with: {state}" for state in states)
            with contextlib.closing(Database(url)) as database:
                await eventually(lambda: has_caught_up(a, database), 120)
                rows = await rows_of(database)
    logs = a.log.read_text() + b.log.read_text()
    faults = faults_in(rows, clients) | {"tracebacks in the log": logs.lower().count("traceback")}
    seen.update(clients.errors)
    return faults, dict(sorted(seen.items())) | {"messages accepted": len(clients.accepted)}, seconds


async def main(options):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = options.database_url or stack.enter_context(Cluster()).create_database()
        faults, seen, seconds = await freeze(folder, url, options.freezes, options.seed)
    figures = {"freezes": options.freezes} | seen | faults
    print_table([{"": name, "Count": count} for name, count in figures.items()])
    print_table(
        [
            {"On the other node": name, "Count": len(each)}
            | {
                f"{label} ms": milliseconds(each, at)
                for label, at in (("p50", 50), ("p99", 99), ("max", 100))
            }
            for name, each in seconds.items()
        ]
    )
    return any(faults.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--freezes", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--database-url", help="an empty PostgreSQL database, instead of a throwaway cluster")
    raise SystemExit(asyncio.run(main(parser.parse_args())))
