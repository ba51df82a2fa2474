"""How long the operator's routes take with many users, each of whom has a cost on every day of a year."""

import argparse
import asyncio
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from sqlalchemy import insert, select, text, true

from assistant.access.ledger import Amounts, OwnerDay, ServerDay
from assistant.oversight.unanswered import LibraryQuestion
from benchmarks.harness import milliseconds, print_table
from memory.store.tables import Conversation, Message, Owner, now
from tests.support.model_server import ModelServer
from tests.support.postgres import Cluster
from tests.support.server import running_server

DAYS = 365


def fill(session, users):
    """Give each user a turn that was rated down and left unanswered, and a year of ledger."""
    moment, keys, run = now(), range(1, users + 1), session.connection().execute
    run(insert(Owner), [{"pk": pk, "name": f"customer-{pk}"} for pk in keys])
    said = {"id": "c", "last_said_at": moment, "created_at": moment, "updated_at": moment}
    run(insert(Conversation), [said | {"pk": pk, "owner_pk": pk} for pk in keys])
    turn = {"turn": 1, "text": "Some words. " * 20, "tokens": 60, "created_at": moment, "secrets": []}
    reply = {"role": "assistant", "reply_to": "1", "rating": "down", "rated_at": moment}
    for seq, fields in ((1, {"role": "user"}), (2, reply)):
        fields = turn | fields | {"id": str(seq), "seq": seq}
        run(
            insert(Message),
            [fields | {"pk": 2 * pk + seq, "owner_pk": pk, "conversation_pk": pk} for pk in keys],
        )
    left_open = [{"owner_pk": pk, "question_pk": 2 * pk + 1, "reply_pk": 2 * pk + 2} for pk in keys]
    run(insert(LibraryQuestion), [row | {"state": "open", "asked_at": moment} for row in left_open])
    amounts = dict.fromkeys(Amounts.model_fields, 5)
    run(insert(ServerDay), [amounts | {"day": (moment - timedelta(age)).date()} for age in range(DAYS)])
    every = select(Owner.pk, ServerDay.day, *(getattr(ServerDay, name) for name in amounts))
    every = every.join_from(ServerDay, Owner, true()).order_by(ServerDay.day)
    run(insert(OwnerDay).from_select(["owner_pk", "day", *amounts], every))
    run(text("ANALYZE"))


async def measure(server, options):
    """Return each route's median time. Its CPU time is this process's, which includes SQLite's."""
    database, year = server.service.database, f"since={(now() - timedelta(DAYS - 1)).date()}"
    server.service.upkeep._scheduler.pause()  # Indexing the messages would compete with the requests.
    await database.write_once(fill, options.users)
    rows = []
    for route in (
        "users",
        "users?search=mer-77",
        "users/customer-7/conversations",
        "users/customer-7/conversations/c/messages",
        f"costs/days?{year}",
        f"costs/days?{year}&user=customer-7",
        "costs/users",
        f"costs/users?{year}",
        "ratings",
        "unanswered",
    ):
        seconds, cpu_before = [], time.process_time()
        for _ in range(options.repeats):
            started = time.perf_counter()
            (await server.http.get(f"/v1/operator/{route}")).raise_for_status()
            seconds.append(time.perf_counter() - started)
        cpu = (time.process_time() - cpu_before) / options.repeats
        rows.append({"Route": route, "Median (ms)": milliseconds(seconds), "CPU (ms)": 1000 * cpu})
    return rows


async def main(options):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(Cluster(synced=False)).create_database() if options.postgres else None
        async with ModelServer() as model, running_server(folder, model, database_url=url) as server:
            print_table(await measure(server, options))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--postgres", action="store_true")
    asyncio.run(main(parser.parse_args()))
