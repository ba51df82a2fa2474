"""Kill a server at random moments under load, then check that nothing was lost, doubled or left undone.

Clients resend only what was not acknowledged. After the last kill, the server finishes its work with no
client. On PostgreSQL, the benchmark expires the dead node's leases instead of waiting for them.
"""

import argparse
import asyncio
import contextlib
import itertools
import random
import re
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import httpx
from websockets.exceptions import WebSocketException

from benchmarks.harness import print_table
from memory.store import leases
from memory.store.database import Database
from tests.support import eventually
from tests.support.forks import ForkedServer
from tests.support.model_server import ModelServer, Stream, minimal_instance, schema_in
from tests.support.prose import prose
from tests.support.reader import Reader
from tests.support.stored import rows_of

_TALKERS = 3
_TURNS_A_CONVERSATION = 40
_CLAUSES = 12
_PENALTY = r"(Penalty \d+) applies\."
_BROKEN = (OSError, WebSocketException, httpx.TransportError)


class Load:
    """Clients that follow the protocol: they resend what was not acknowledged, under the same id."""

    def __init__(self, server, seed):
        self.server, self.rng = server, random.Random(seed)
        self.accepted, self.replied, self.uploaded, self.counts = {}, {}, {}, []
        self.doing = Counter()
        self._numbers = itertools.count()
        self._unacknowledged, self._turns = {}, Counter()
        self._reader = Reader(_PENALTY)

    async def script(self, body):
        schema = schema_in(body)
        is_summary = schema and "summary" in schema["properties"]
        is_map = schema and "findings" in schema["properties"]
        if body.get("stream"):
            return Stream("Noted, ", "with ", "thanks.", pace=0.01)
        with self._busy("map_reduce" if is_map else "compaction"):
            await asyncio.sleep(self.rng.uniform(0, 0.3))
        if is_map:
            return self._reader.over_http(body)
        return minimal_instance(schema) | {"summary": "They talked. " * 20} if is_summary else "They talked."

    async def run(self):
        async def until_broken(work):
            with contextlib.suppress(*_BROKEN):
                while True:
                    await work()

        talkers = [lambda owner=f"user-{n}": self._talk(owner) for n in range(_TALKERS)]
        await asyncio.gather(*map(until_broken, [*talkers, self._upload, self._count]))

    @contextlib.contextmanager
    def _busy(self, activity):
        self.doing[activity] += 1
        try:
            yield
        finally:
            self.doing[activity] -= 1

    async def _talk(self, owner):
        if owner not in self._unacknowledged:
            self._turns[owner] += 1
            self._unacknowledged[owner] = {
                "conversation": f"c{self._turns[owner] // _TURNS_A_CONVERSATION}",
                "id": f"m{next(self._numbers)}",
                "text": prose(self.rng, self.rng.randint(100, 800), "english"),
            }
        message = self._unacknowledged[owner]
        async with self.server.socket(owner) as socket:
            await socket.send("send", **message)
            await socket.until("accepted")
            self.accepted[message["id"]] = self._unacknowledged.pop(owner)["text"]
            with self._busy("a reply"):
                while message["id"] not in self.replied:
                    done = (await socket.until("done"))[-1]
                    self.replied[done["reply_to"]] = done["message"]["id"]

    async def _upload(self):
        """Upload a document, unless one is still being read or two are waiting to be counted."""
        listed = (await self.server.get("/v1/documents", "reader"))["documents"]
        self.doing["the reading of an upload"] = sum(each["status"] != "ready" for each in listed)
        if self.doing["the reading of an upload"] or len(self.uploaded) > len(self.counts) + 1:
            await asyncio.sleep(0.2)
            return
        id = f"d{next(self._numbers)}"
        text = "\n\n".join(
            f"# Clause {n}\n\nPenalty {n} applies. {prose(self.rng, 500, 'english')}" for n in range(_CLAUSES)
        )
        headers = self.server.headers("reader")
        response = await self.server.http.put(
            f"/v1/documents/{id}?filename=a.md", content=text, headers=headers
        )
        response.raise_for_status()
        self.uploaded[id] = text

    async def _count(self):
        """Count in the next document. A killed run is requested again, and resumes from stored results."""
        waiting = list(self.uploaded)[len(self.counts) :]
        if waiting:
            question = {"question": "How many penalties does the document name?", "strategy": "map_reduce"}
            response = await self.server.http.post(
                f"/v1/documents/{waiting[0]}/ask", json=question, headers=self.server.headers("reader")
            )
            if response.status_code != 409:
                self.counts.append(response.raise_for_status().json()["count"])
        else:
            await self.server.http.get("/healthz")  # Only a broken request ends this client.
        await asyncio.sleep(0.2)


def faults_in(rows, load):
    """Count each kind of fault, by comparing the stored rows with what the clients were told."""
    questions = Counter((row["id"], row["text"]) for row in rows["message"] if row["role"] == "user")
    replies, seqs = defaultdict(list), defaultdict(list)
    for row in rows["message"]:
        seqs[row["conversation_pk"]].append(row["seq"])
        if row["role"] == "assistant":
            replies[row["reply_to"]].append((row["id"], row["text"]))
    documents = {row["id"]: re.findall(r"\w+", row["text"]) for row in rows["document"]}
    return {
        "accepted messages lost": sum(not questions[each] for each in load.accepted.items()),
        "messages doubled": sum(count > 1 for count in questions.values()),
        "messages without exactly one whole reply": sum(
            [text for _, text in replies[id]] != ["Noted, with thanks."] for id, _ in questions
        ),
        "finished replies replaced": sum(id not in dict(replies[to]) for to, id in load.replied.items()),
        "conversations with a gap in seq": sum(each != [*range(1, len(each) + 1)] for each in seqs.values()),
        "summary gaps or overlaps": sum(not _is_tiled(row, rows["summary"]) for row in rows["conversation"]),
        "accepted uploads lost": sum(
            documents.get(id) != re.findall(r"\w+", text) for id, text in load.uploaded.items()
        ),
        "wrong counts": sum(count != _CLAUSES for count in load.counts),
    }


def _is_tiled(conversation, summaries):
    """Return whether the leaves, and likewise the roots, cover each summarised turn exactly once."""
    nodes = sorted(
        (row for row in summaries if row["conversation_pk"] == conversation["pk"]),
        key=lambda row: row["first_turn"],
    )
    return all(
        [turn for row in layer for turn in range(row["first_turn"], row["last_turn"] + 1)]
        == [*range(1, conversation["summarised_through"] + 1)]
        for layer in (
            [row for row in nodes if not row["level"]],
            [row for row in nodes if not row["parent_pk"]],
        )
    )


async def has_caught_up(server, database):
    """Return whether the server's metrics and its database both show that no work is pending."""
    unfinished = (
        "SELECT 1 FROM message WHERE status = 'pending' UNION SELECT 1 FROM upload"
        f" UNION SELECT 1 FROM claim WHERE expires_at > {time.time()}"
        " UNION SELECT 1 FROM summary WHERE text IS NULL"
        " UNION SELECT 1 FROM message WHERE pk NOT IN (SELECT message_pk FROM message_index)"
        " UNION SELECT 1 FROM document WHERE pk NOT IN (SELECT document_pk FROM document_index)"
    )
    await asyncio.sleep(0.3)
    pending = re.findall(
        r"^threadkeep_upkeep_pending\S+ (\S+)", (await server.http.get("/v1/metrics")).text, re.M
    )
    return not any(map(float, pending)) and not await database.read(_first, unfinished)


def _first(session, query):
    return session.connection().exec_driver_sql(query).first()


async def crash(folder, kills, seed, database_url=None):
    """Kill and restart a server `kills` times. Returns the counts of faults, and of the work done."""
    rng, during = random.Random(seed), Counter()
    url = database_url or f"sqlite:///{folder}/threadkeep.db"
    async with ModelServer(window=4000) as model:
        server = ForkedServer(folder / "data", model, database_url=url)
        load = Load(server, seed)
        model.script = load.script
        async with server:
            for _ in range(kills):
                model.requests.clear()
                running = asyncio.create_task(load.run())
                # Counted in the server's own steps, so that a busy machine does as much between kills.
                steps = rng.randint(1, 12)
                await eventually(
                    lambda steps=steps, task=running: len(model.requests) >= steps or task.done(), 300
                )
                await asyncio.sleep(rng.uniform(0, 0.1))
                during.update(list(+load.doing))
                server.kill()
                await running
                if database_url:  # Instead of waiting for the dead node's leases to run out.
                    with contextlib.closing(Database(url)) as database:
                        await database.write(leases.expire_all)
                await server.start()
            with contextlib.closing(Database(url)) as database:
                await eventually(lambda: has_caught_up(server, database), 120)
                rows = await rows_of(database)
                is_sound = database_url or await database.read(_first, "PRAGMA integrity_check") == ("ok",)
    faults = faults_in(rows, load) | {
        "damaged databases": int(not is_sound),
        "tracebacks in the log": server.log.read_text().lower().count("traceback"),
    }
    done = {f"kills during {activity}": count for activity, count in sorted(during.items())} | {
        "messages accepted": len(load.accepted),
        "summaries": len(rows["summary"]),
        "uploads accepted": len(load.uploaded),
        "counts finished": len(load.counts),
    }
    return faults, done


async def main(options):
    with tempfile.TemporaryDirectory() as folder:
        faults, done = await crash(Path(folder), options.kills, options.seed, options.database_url)
    figures = {"kills": options.kills} | done | faults
    print_table([{"": name, "Count": count} for name, count in figures.items()])
    return any(faults.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--database-url", help="an empty PostgreSQL database, instead of SQLite")
    raise SystemExit(asyncio.run(main(parser.parse_args())))
