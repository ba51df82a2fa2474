import io
import json
import random
import stat
import tracemalloc

import pytest
from sqlalchemy import BigInteger, inspect
from sqlmodel import select
from typer.testing import CliRunner

from assistant.access.ledger import Amounts
from assistant.access.tokens import EndedToken
from assistant.cli import app
from assistant.settings import Settings
from assistant.slack import tables as slack
from assistant.transfer.catalogue import EXPORTED_TABLES, LEFT_OUT, OWNED, WATERMARKS
from assistant.transfer.entries import read_entries
from assistant.transfer.files import export_to, import_from
from assistant.transfer.restoring import restore_export
from memory.commitments.tables import CommitmentRow
from memory.derived.written_titles import WrittenTitle
from memory.errors import Conflict, InvalidInput, NotFound
from memory.messages.log import find_conversation
from memory.store.tables import Message, Summary
from tests.support import sqlite_only
from tests.support.model_server import ModelServer
from tests.support.pictures import picture
from tests.support.prose import prose
from tests.support.server import running_server
from tools.readers.limits import UNREAD_PAGE

GUIDE = "# Guide\n\n## Refunds\n\nA refund takes nine days.\n\n## 配送\n\n配送需要三天。\n"
VIEWS = (
    "conversations",
    "conversations/c/messages",
    "conversations/desk/handoff",
    "key-info",
    "documents",
    "documents/guide",
    "documents/guide/text",
    "library",
)


async def exported(url, owner=None):
    await export_to(Settings(database_url=url), file := io.BytesIO(), owner)
    return file.getvalue()


async def load(url, data, owner=None, **options):
    return await import_from(Settings(database_url=url), io.BytesIO(data), owner, "c", **options)


def lines_of(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


def entries_in(data):
    return [json.loads(line) for line in data.splitlines()]


def without_keys(data):
    """The rows with each key replaced by its rank in its table, which is all that a move must keep."""
    entries = entries_in(data)[1:-1]
    keys = {
        name: [each["row"].get("pk") for each in entries if each["table"] == name] for name in EXPORTED_TABLES
    }
    for entry in entries:
        table, row = entry["table"], entry["row"]
        if table == "owner":
            owner = row["pk"]
        for (marking, column), marked in WATERMARKS.items():
            if marking == table:
                theirs = [
                    e
                    for e in entries_in(data)[1:-1]
                    if e["table"] == marked and e["row"]["owner_pk"] == owner
                ]
                row[column] = sum(each["row"]["pk"] <= row[column] for each in theirs)
        for column, target in (EXPORTED_TABLES[table].references | {"pk": table}).items():
            if row.get(column):
                row[column] = keys[target].index(row[column])
    return entries


async def seen_through(server):
    views = {view: (await server.http.get(f"/v1/{view}")).raise_for_status().text for view in VIEWS}
    for fact in json.loads(views["key-info"])["facts"]:
        views[fact["id"]] = await server.get(f"/v1/key-info/{fact['id']}/history")
    await server.service.upkeep.finish()
    views["prompt"] = await server.post("/v1/conversations/c/context", text="How long does a refund take?")
    views["recall"] = await server.post("/v1/recall", query="purple elephant", max_tokens=100)
    return views


def add_rows_that_take_long_to_come_by(session):
    conversation = find_conversation(session, "bob", "c")
    span = {"first_turn": 1, "last_turn": 1, "started_at": conversation.created_at, "text": "Hello."}
    nodes = [
        Summary(conversation_pk=conversation.pk, ended_at=conversation.created_at, level=n, **span)
        for n in (0, 1)
    ]
    place = {"conversation_pk": conversation.pk, "channel": "C1", "user": "U1", "user_team": "T1"}
    answer = slack.ReplyTarget(question="1.0", **place)
    first, *_, last = session.exec(select(Message.pk).where(Message.conversation_pk == conversation.pk))
    session.add(
        CommitmentRow(owner_pk=conversation.owner_pk, message_pk=first, start=0, end=2, settled_by_pk=last)
    )
    session.add_all([*nodes, answer, slack.SeenVersion(key="seen", version=2**52)])
    session.add(WrittenTitle(conversation_pk=conversation.pk, text="An order", through_turn=1, is_final=True))
    session.add(EndedToken(key="ended", expires_at=4e9))
    session.flush()
    nodes[0].parent_pk = nodes[1].pk
    session.add_all(
        [
            slack.Relay(through_seq=1, **place),
            slack.Post(answer_pk=answer.pk, channel="C1"),
            slack.PendingEvent(owner_pk=conversation.owner_pk, kind="ask", **place),
        ]
    )


@pytest.fixture(scope="module")
async def source(tmp_path_factory):
    """A SQLite deployment in which two owners' rows are interleaved: its address, and what clients see."""
    folder, chance = tmp_path_factory.mktemp("source"), random.Random(1)
    async with ModelServer(window=4000) as model, running_server(folder, model) as server:
        http = server.http
        await server.import_texts(["Hello, my order number is Z-99999", "Hi", "Erase me"], owner="bob")
        await http.delete("/v1/conversations/c/messages/unsent", headers=server.headers("bob"))
        await server.say("I saw a purple elephant. My order number is A-88213, my phone +44 20 7946 0958.")
        await server.say("My booking reference is QX7Z2P", id="erased")
        await http.delete("/v1/conversations/c/messages/erased")
        facts = {fact["value"]: fact["id"] for fact in (await server.get("/v1/key-info"))["facts"]}
        await http.delete(f"/v1/key-info/{facts['+44 20 7946 0958']}")
        await http.patch(f"/v1/key-info/{facts['A-88213']}", json={"value": "A-88214"})
        await server.import_texts([prose(chance, 40) for _ in range(60)])
        await server.service.upkeep.finish()
        await server.post("/v1/key-info", key="seat", value="window")
        for text in ("# Guide\n\nTo be written.", GUIDE):
            await http.put("/v1/documents/guide?filename=guide.md&conversation=c&wait=true", content=text)
        await http.post("/v1/conversations/desk/documents/guide")
        await http.put("/v1/documents/broken?filename=broken.pdf&wait=true", content=b"%PDF-\xff\0")
        await http.put("/v1/library/terms?filename=terms.md&wait=true", content="# Terms\n\nBe kind.")
        await server.post("/v1/documents/guide/ask", question="List all delays.", strategy="map_reduce")
        await http.put("/v1/conversations/c/pictures/receipt", content=picture(format="JPEG"))
        await server.say("How long does a refund take?", pictures=["receipt"])
        await server.say("Do you deliver by boat?", "boats")
        await server.post("/v1/responses", input="Keep this for the next request.")
        await server.post("/v1/responses", input="And continue this.", conversation="c")
        await server.post("/v1/conversations/desk/handoff", reason="A refund")
        await server.service.upkeep.finish()
        await server.service.database.write(add_rows_that_take_long_to_come_by)
        return server.service.settings.database, await seen_through(server)


@pytest.fixture(scope="module")
async def everything(source):
    return await exported(source[0])


@sqlite_only
def test_every_table_and_key_is_accounted_for(database):
    assert set(inspect(database.read_engine).get_table_names()) == {*EXPORTED_TABLES, *LEFT_OUT}
    for place, exported in enumerate(OWNED):
        assert set(exported.references.values()) <= {each.name for each in OWNED[: place + 1]}
    loose_keys = {
        (exported.name, column.name)
        for exported in EXPORTED_TABLES.values()
        for column in exported.table.c
        if isinstance(column.type, BigInteger) or column.name.endswith("_pk")
        if column.name not in (*exported.references, "pk", "version", *Amounts.model_fields)
    }
    assert loose_keys == set(WATERMARKS)


async def test_a_sqlite_deployment_moves_whole(source, everything, database_url, start_server):
    """To PostgreSQL or another SQLite, whose own keys are in the way."""
    assert {entry.get("table") for entry in entries_in(everything)} == {*EXPORTED_TABLES, None}
    async with start_server() as server:
        await server.import_texts(["My order number is C-12345", "OK"] * 5, owner="carol")
        await server.http.delete("/v1/users/carol")
    graves = without_keys(await exported(database_url))

    await load(database_url, everything)
    moved = [entry for entry in without_keys(await exported(database_url)) if entry not in graves]
    assert moved == without_keys(everything)

    async with start_server() as server:
        assert await seen_through(server) == source[1]
        resent = [{"id": "erased", "role": "user", "text": "My booking reference is QX7Z2P"}]
        assert (await server.post("/v1/conversations/c/messages", messages=resent))["deleted"] == ["erased"]
        assert (await server.say("Still there?"))["message"]["text"] == "Noted, thank you."


async def test_one_owner_takes_all_of_theirs_and_nothing_else(source, everything, database_url):
    parts = {owner: await exported(source[0], owner) for owner in ("bob", "ada", "threadkeep:library")}
    rows = [line for part in parts.values() for line in part.splitlines()[1:-1]]
    nobodys = ("slack_seen", "ended_token", "ledger_day")
    lines = everything.splitlines()[1:-1]
    assert sorted(rows) == sorted(line for line in lines if json.loads(line)["table"] not in nobodys)
    assert b"Z-99999" not in parts["ada"]

    for owner in ("ada", "bob"):
        await load(database_url, parts[owner])
    assert without_keys(await exported(database_url, "ada")) == without_keys(parts["ada"])
    with pytest.raises(Conflict, match="Line 2: 'ada' has data here"):
        await load(database_url, parts["ada"])
    with pytest.raises(NotFound):
        await exported(database_url, "nobody")


async def test_a_bad_line_is_named_and_nothing_is_imported(everything, database_url, database):
    entries = entries_in(everything)
    empty = await exported(database_url)

    def last(table):
        return max(at for at, entry in enumerate(entries) if entry.get("table") == table)

    def changed(table, **values):
        entry = entries[last(table)]
        return last(table), json.dumps(entry | {"row": entry["row"] | values}).encode()

    bobs_conversation = next(entry["row"]["pk"] for entry in entries if entry.get("table") == "conversation")
    faults = [
        (last("message"), b'{"table": "message", "row": {'),
        (last("message"), b"\xff"),
        (last("message"), b"[" * 100_000),
        (last("message"), b'{"table": "claim", "row": {}}'),
        (0, b'{"threadkeep_export": 2}'),
        (len(entries) - 1, b'{"rows": 3}'),
        changed("message", role="robot"),
        changed("message", seq=1),
        changed("message", tokens=2**31),
        changed("message", text="\0"),
        changed("message", details={"a": "\ud800"}),
        changed("message", hidden=[[0, 10**12]]),
        changed("message", created_at="0001-01-01T00:00:00+05:00"),
        changed("message", conversation_pk=bobs_conversation),
        changed("message", colour="red"),
        changed("summary", parent_pk=10**6),
        changed("document", outline=[{}]),
        changed("earlier_version", outline=[{}]),
    ]
    for at, line in faults:
        lines = everything.splitlines()
        lines[at] = line
        with pytest.raises(InvalidInput, match=f"^Line {at + 1}: "):
            read = read_entries(io.BytesIO(b"\n".join(lines)))
            await database.write(restore_export, next(read), read, undelete=False)
    with pytest.raises(InvalidInput, match=r"^Line 30: the export is cut short"):
        await load(database_url, b"\n".join(everything.splitlines()[:30]))
    assert await exported(database_url) == empty


@sqlite_only
async def test_an_export_without_unread_pages_gets_them_from_the_text(everything, database_url, server):
    entries = entries_in(everything)
    [guide] = [
        row for each in entries if each.get("table") == "document" and (row := each["row"])["id"] == "guide"
    ]
    del guide["unread_pages"]
    guide |= {"text": f"Cover\n\n{UNREAD_PAGE}", "page_starts": [0, 7], "outline": []}
    await load(database_url, lines_of(*entries))
    assert (await server.get("/v1/documents/guide"))["unread_pages"] == [2]


async def test_an_old_export_brings_back_a_deleted_owner_only_on_request(server, database_url):
    await server.say("Hello", id="m1")
    backup = await exported(database_url, "ada")
    await server.http.delete("/v1/users/ada")

    with pytest.raises(Conflict, match="--undelete"):
        await load(database_url, backup)
    await load(database_url, backup, undelete=True)
    assert (await server.say("Hello", id="m1"))["message"]["seq"] == 2


@sqlite_only
async def test_memory_does_not_grow_with_the_file(database_url, tmp_path, monkeypatch):
    monkeypatch.setitem(vars(EXPORTED_TABLES["message"]), "batch", 10)
    await load(database_url, lines_of(*[{"role": "assistant", "content": "Words. " * 4000}] * 300), "ada")
    path, other = tmp_path / "export.jsonl", Settings(data_dir=tmp_path / "other")
    await export_to(other, io.BytesIO())  # Creating its tables takes memory that no file is to blame for.
    tracemalloc.start()
    try:
        with path.open("wb") as file:
            await export_to(Settings(database_url=database_url), file)
        with path.open("rb") as file:
            counts = await import_from(other, file, None, "")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert counts["message"] == 300
    assert peak < path.stat().st_size / 2


CHAT = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [{"type": "text", "text": "My order number is A-88213"}],
        "timestamp": 1700000000,
    },
    {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "look_up", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "c1", "content": "Shipped"},
    {"role": "assistant", "content": "已发货\u2028。", "refusal": None},
]


@sqlite_only
async def test_message_lists_in_each_usual_layout_give_the_same_log(server, database_url):
    layouts = [
        lines_of(*CHAT),
        lines_of(CHAT),
        lines_of({"messages": CHAT}),
        json.dumps({"model": "any", "messages": CHAT}, indent=2, ensure_ascii=False).encode(),
        json.dumps([{"messages": CHAT}], indent=2).encode(),
        b"\xef\xbb\xbf\r\n" + lines_of(*CHAT).replace(b"\n", b"\r\n\r\n"),
    ]
    for number, data in enumerate(layouts):
        owner = f"owner-{number}"
        await load(database_url, data, owner)
        assert +await load(database_url, data, owner) == {"known": 4}
        messages = await server.messages(owner=owner)
        assert [(each["role"], each["name"], each["text"]) for each in messages] == [
            ("system", None, "Be brief."),
            ("user", None, "My order number is A-88213"),
            ("tool", "look_up", "Shipped"),
            ("assistant", None, "已发货\u2028。"),
        ]
        assert messages[1]["created_at"] == "2023-11-14T22:13:20+00:00"
        assert [fact["value"] for fact in (await server.get("/v1/key-info", owner))["facts"]] == ["A-88213"]

    await load(database_url, lines_of(CHAT, {"id": "named", "messages": CHAT}, CHAT), "ada")
    assert {each["id"] for each in (await server.get("/v1/conversations"))["conversations"]} == {
        "c",
        "named",
        "c-3",
    }


@sqlite_only
async def test_messages_that_name_their_conversation_and_time_keep_them(server, database_url):
    rows = [
        {"conversation_id": 7, "role": "user", "content": "One", "createdAt": "2024-01-02T10:00:00Z"},
        {"conversation_id": "b", "role": "user", "content": "Two", "create_time": 1704189600.0},
        {"conversation_id": 7, "role": "assistant", "content": "Three", "timestamp": "1704189600000"},
    ]
    for owner, data in (("ada", lines_of(*rows)), ("bob", lines_of(rows))):
        await load(database_url, data, owner)
        logs = [await server.messages(conversation, owner) for conversation in ("7", "b")]
        assert [[each["text"] for each in log] for log in logs] == [["One", "Three"], ["Two"]]
        assert {each["created_at"] for log in logs for each in log} == {"2024-01-02T10:00:00+00:00"}


async def test_a_bad_message_is_named_and_nothing_is_imported(database_url):
    good = {"id": "m", "role": "user", "content": "Hi"}
    faults = [
        (lines_of(good, {"role": "user", "text": "Hi"}), "Line 2: content"),
        (lines_of(good, good | {"content": "Other"}), "Line 2: id"),
        (lines_of(good, good | {"created_at": "01/02/2024"}), "Line 2: created_at"),
        *(
            (lines_of(good | {"timestamp": time}), f"Line 1: created_at.*{time} is no likely Unix time")
            for time in ("20240102", 20240102103000, 12.5)
        ),
        (lines_of(good | {"content": [{"type": "text", "value": "Hi"}]}), "Line 1: content.*needs the field"),
        (json.dumps(good, indent=2).encode() * 2, "Line 5: .*each value on one line"),
        (lines_of(good, 5), "Line 2: this is neither"),
        (lines_of([good], [good, good | {"role": "robot"}]), "Line 2, message 2: role"),
        (lines_of(good | {"content": [{"type": "image_url"}]}), "Line 1: .*image_url"),
        (b'[\n{"role": "user", "content": "Hi"},\n]', "Line 3: not JSON"),
        (b"[]", "no messages"),
        (b"\n", "empty"),
    ]
    for data, expected in faults:
        with pytest.raises((InvalidInput, Conflict), match=expected):
            await load(database_url, data, "ada")
    assert len(entries_in(await exported(database_url))) == 2


def test_the_commands_write_a_private_file_and_overwrite_nothing(source, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments, **options):
        return CliRunner().invoke(app, list(map(str, arguments)), **options)

    path, other = tmp_path / "all.jsonl", tmp_path / "other"
    assert "no database" in str(run("export", path, "--data-dir", other).exception)
    assert "no owner" in str(run("export", path, "--user", "nobody", "--database-url", source[0]).exception)
    assert list(tmp_path.iterdir()) == [other]

    written = run("export", path, "--database-url", source[0])
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "exists already" in str(run("export", path, "--database-url", source[0]).exception)
    read = run("import", "-", "--data-dir", other, input=path.read_bytes())
    assert read.stderr == written.stderr.replace("Exported", "Imported")
    assert without_keys(run("export", "-", "--data-dir", other).stdout_bytes) == without_keys(
        path.read_bytes()
    )


@sqlite_only
async def test_time_zones_are_imported_exported_and_checked(database_url, tmp_path):
    await load(
        database_url,
        lines_of({"role": "user", "content": "Hi", "timestamp": "2026-01-10T18:30-08:00"}),
        "ada",
    )
    data = await exported(database_url)
    other = f"sqlite:///{tmp_path}/other.db"
    for good, bad, column in ((b"-480", b"-1440", "utc_offset"), (b'"-08:00"', b'"Pacific"', "time_zone")):
        with pytest.raises(InvalidInput, match=column):
            await load(other, data.replace(good, bad))
    await load(other, data)
    rows = {each["table"]: each["row"] for each in entries_in(await exported(other))[1:-1]}
    assert (rows["owner"]["time_zone"], rows["message"]["utc_offset"]) == ("-08:00", -480)
