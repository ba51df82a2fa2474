"""Write VERSION.db.gz, with a row in every table, and VERSION.json.gz, with what clients saw of it."""

import asyncio
import gzip
import json
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from assistant.ops.backup import back_up
from assistant.slack import tables as slack
from memory.messages.log import require_conversation
from memory.store import leases
from memory.store.database import Database
from tests.support.model_server import ModelServer
from tests.support.server import running_server
from tests.support.stored import filler, furnish, parrot, rows_of, upload
from tools.documents.tables import Upload

VIEWS = (
    "conversations",
    "conversations/c/messages",
    "conversations/c/summaries",
    "conversations/c/handoff",
    "conversations/中文/messages",
    "key-info",
    "documents/manual",
    "documents/manual/text",
    "documents/attached/text",
    "library/refunds/text",
)


def add_what_is_there_only_in_passing(session):
    """Work that a stop interrupted."""
    row = require_conversation(session, "ada", "c")
    place = {"conversation_pk": row.pk, "channel": "C1", "user": "U1", "user_team": "T1"}
    session.add(answer := slack.ReplyTarget(question="1.000001", status="settled", **place))
    session.flush()
    session.add(slack.Post(answer_pk=answer.pk, channel="C1", ts="1.000002"))
    session.add(slack.SeenVersion(key="0" * 32, version=1_000_001))
    session.add(slack.PendingEvent(owner_pk=row.owner_pk, kind="note", ts="1.000003", text="Later.", **place))
    session.add(
        Upload(owner_pk=row.owner_pk, id="unread", filename="a.txt", version="1", data=b"Read at last.")
    )
    leases.claim(session, f"compact:{row.pk}")


async def write(folder, target):
    async with ModelServer(parrot) as model, running_server(folder, model, tool_calling=True) as server:
        await upload(server, "refunds", "# Refunds\n\nA refund takes nine days.", collection="library")
        await server.import_texts(["My order number is A-88213.", "Noted.", "Delete this."])
        await furnish(server, "ada")
        await server.import_texts(filler(30, seed=1))
        await server.say("我的电话是 138 0013 8000。😀", "中文")
        await server.say("My dog is called zqdogx.", owner="grace")
        [order] = [fact for fact in (await server.get("/v1/key-info"))["facts"] if fact["value"] == "A-88213"]
        await server.http.delete(f"/v1/key-info/{order['id']}")
        deleted = (await server.messages())[2]
        await server.http.delete(f"/v1/conversations/c/messages/{deleted['id']}")
        await server.service.upkeep.finish()
        await server.service.allowance.share()
        views = {view: (await server.http.get(f"/v1/{view}")).raise_for_status() for view in VIEWS}
        database = server.service.database
        await database.write(add_what_is_there_only_in_passing)
        await asyncio.to_thread(back_up, database, folder / "copy.db")
    with closing(Database(f"sqlite:///{folder}/copy.db")) as copy:
        counts = {table: len(rows) for table, rows in (await rows_of(copy)).items()}
    assert all(counts.values()), f"A table is empty. Fill it here, or run this again: {counts}"
    seen = {view: each.text if view.endswith("/text") else each.json() for view, each in views.items()}
    record = {"rows": counts, "deleted": deleted, "views": seen}
    Path(f"{target}.db.gz").write_bytes(gzip.compress((folder / "copy.db").read_bytes()))
    Path(f"{target}.json.gz").write_bytes(gzip.compress(json.dumps(record).encode()))


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(write(Path(scratch), Path(__file__).parent / version("threadkeep")))
