"""Metrics, logs, doctor, backups and keys."""

import asyncio
import json
import logging
import stat
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel
from sqlalchemy.exc import IntegrityError
from typer.testing import CliRunner

from assistant.access.keys import Keys
from assistant.cli import app, main
from assistant.monitoring.logs import JsonFormatter, PlainFormatter
from assistant.settings import Settings
from memory.errors import Conflict, InvalidInput, StorageError
from memory.store.database import Database
from tests.support import sqlite_only
from tests.support.model_server import Call, Status, in_turn, schema_in
from tests.support.server import KEY, running_server
from tests.support.stored import filler, furnish, parrot, rows_of

FAILING_TOOL = """
from tools.tool import ToolContext

async def look_up(context: ToolContext, text: str) -> str:
    raise ValueError(text)
"""


async def run(*arguments, **variables):
    environment = {f"THREADKEEP_{name.upper()}": str(value) for name, value in variables.items()}
    return await asyncio.to_thread(
        CliRunner().invoke, app, list(map(str, arguments)), env=environment, catch_exceptions=False
    )


async def samples(server):
    text = (await server.http.get("/v1/metrics")).raise_for_status().text
    assert "ada" not in text
    return {
        " ".join([sample.name.removeprefix("threadkeep_"), *sorted(sample.labels.values())]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


@sqlite_only
async def test_metrics_count_latency_spending_errors_and_lag(start_server, model, monkeypatch):
    monkeypatch.setattr("assistant.upkeep._FIRST_PAUSE_SECONDS", 600)
    model.script = in_turn("Hello.", Status(401))
    async with start_server(cheap_model="openai/gpt-4o") as server:
        before = await samples(server)
        async with server.socket() as socket:
            usage = (await socket.say("Hi"))["usage"]
            await socket.send("send", conversation="c", id="m", text="Again")
            await socket.until("error")
            await server.http.get("/v1/documents/missing")
            await server.import_texts(filler(80))
            await server.service.upkeep.finish()
            await server.service.upkeep.sweep()
            after = await samples(server)
        model.script = parrot
        await server.import_texts(filler(80), "priced")
        await server.service.upkeep.finish()
        assert (await samples(server))["model_cost_dollars_total upkeep"] > after.get(
            "model_cost_dollars_total upkeep", 0
        )
    expected = {
        "first_token_seconds_count": 1,
        "model_first_token_seconds_count reply": 1,
        "model_tokens_total input reply": usage["input_tokens"],
        "model_tokens_total output reply": usage["output_tokens"],
        "model_cost_dollars_total reply": 0,
        "model_calls_total complete reply": 1,
        "model_calls_total model_auth upkeep": 2,  # The batch, and the harmless text that tests the key.
        "errors_total model_auth websocket": 1,
        "errors_total model_auth upkeep": 1,
        "errors_total http not_found": 1,
        "upkeep_pending compact": 1,
        "sockets": 1,
    }
    assert {name: after[name] - before.get(name, 0) for name in expected} == pytest.approx(expected)
    assert after["upkeep_lag_seconds compact"] > 0


async def test_no_exception_or_library_gets_text_into_the_log(database, caplog):
    class Order(BaseModel):
        number: int

    def insert_twice(session):
        for _ in range(2):
            session.connection().exec_driver_sql("INSERT INTO tombstone VALUES ('zqsecretx')")

    with pytest.raises(IntegrityError) as driver:
        await database.write(insert_twice)
    with pytest.raises(ValueError, match="zqsecretx") as validation:
        Order(number="zqsecretx")
    wrapper = ExceptionGroup("zqsecretx", [driver.value, OSError(28, "zqsecretx")])
    wrapper.__cause__ = validation.value
    logging.getLogger("assistant.chat.reply_queues").error("A reply failed.", exc_info=wrapper)
    logging.getLogger("slack_bolt").warning("Unhandled request: zqsecretx")
    logging.getLogger("uvicorn.error").warning("Invalid request %s", "zqsecretx")
    written = str(
        [each().format(record) for each in (JsonFormatter, PlainFormatter) for record in caplog.records]
    )
    assert "zqsecretx" not in written
    for kept in (
        "A reply failed.",
        "IntegrityError",
        "ValidationError",
        "errno 28",
        "in insert_twice",
        "slack_bolt",
    ):
        assert kept in written


@sqlite_only
async def test_a_day_of_failures_logs_neither_text_nor_keys(start_server, model, tmp_path, caplog):
    (tools := tmp_path / "tools.py").write_text(FAILING_TOOL)
    replies = in_turn(Call("look_up", {"text": "zqsecretx"}), Status(400, f"zqsecretx {KEY}"))
    model.script = lambda body: "zqsecretx" if schema_in(body) else replies(body)
    caplog.set_level(logging.DEBUG)
    async with start_server(tools_file=tools, tool_calling=True) as server, server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="zqsecretx")
        await socket.until("error")
        await server.import_texts(["zqsecretx", *filler(80)])
        await server.service.upkeep.finish()
    entries = [json.loads(JsonFormatter().format(record)) for record in caplog.records]
    ours = [entry["message"] for entry in entries if entry["logger"].startswith("assistant")]
    assert all(any(part in line for line in ours) for part in ("look_up failed", "reply failed", "compact:"))
    assert "zqsecretx" not in str(entries) and KEY not in str(entries)


async def test_doctor_passes_a_sound_setup(server, database_url, tmp_path):
    settings = {"data_dir": tmp_path, "database_url": database_url, "encoder": "none", "api_key": "k" * 30}
    result = await run("doctor", "--model", "openai/test", "--api-base", server.model.url, **settings)
    verdicts = [line.split()[:2] for line in result.output.splitlines() if "MB of disk" not in line]
    assert [part for _, part in verdicts] == ["settings", "database", *["models"] * 4, "encoder"]
    # The one warning is that this model is not known to call tools.
    assert [verdict for verdict, _ in verdicts] == ["ok"] * 3 + ["warning"] + ["ok"] * 3
    assert result.exit_code == 0


async def test_doctor_names_each_fault_even_behind_a_fallback(model, tmp_path):
    model.script = lambda body: Status(401) if body["model"] == "main" else "OK"
    (tmp_path / "threadkeep.db").write_text("Not a database. " * 100)
    (encoder := tmp_path / "encoder").mkdir()
    models = {"model": "openai/main", "fallback_model": "openai/spare", "api_base": model.url}
    result = await run("doctor", data_dir=tmp_path, encoder=encoder, api_key="short", modle="typo", **models)
    report = " ".join(result.output.split())
    assert result.exit_code == 1
    for line in (
        "warning settings THREADKEEP_MODLE is not a setting",
        "warning settings The service key is short",
        "failed database Cannot open",
        "failed models openai/main was refused",
        "ok models openai/spare answers",
        "failed encoder",
    ):
        assert line in report


async def test_a_backup_of_a_busy_server_restores_whole(start_server, model, database_url, tmp_path, request):
    model.script, file = parrot, tmp_path / "saved"
    is_sqlite = database_url.startswith("sqlite")
    new = (
        f"sqlite:///{tmp_path}/new.db" if is_sqlite else request.getfixturevalue("postgres").create_database()
    )
    async with start_server(tool_calling=True) as server:
        words = await furnish(server, "ada")
        before = await rows_of(server.service.database)
        saving = asyncio.create_task(run("backup", file, database_url=database_url))
        while not saving.done():
            await server.say("Meanwhile", owner="grace")
    assert (saving.result().exit_code, stat.S_IMODE(file.stat().st_mode)) == (0, 0o600)

    (cut := tmp_path / "cut").write_bytes(file.read_bytes()[:-9000])
    for command, path, url, error in (
        ("backup", file, database_url, Conflict),
        ("backup", tmp_path / "empty", new, InvalidInput),
        ("restore", file, database_url, Conflict),
        ("restore", __file__, new, InvalidInput),
        ("restore", cut, new, (StorageError, InvalidInput)),
    ):
        with pytest.raises(error):
            await run(command, path, database_url=url)

    assert (await run("restore", file, database_url=new)).exit_code == 0
    with closing(Database(new)) as database:
        restored = await rows_of(database)
    for table in before.keys() - {"claim", "spending"}:
        assert restored[table][: len(before[table])] == before[table], table
    async with start_server(database_url=new) as server:
        await server.say("What is my cat called?")
        assert any(words["message"] in str(body) for body in model.requests[-2:])


async def test_a_new_data_folder_is_for_its_owner_alone(tmp_path, model):
    async with running_server(folder := tmp_path / "data", model, api_key=None) as server:
        async with server.socket(key=server.service.keys.current) as socket:
            await socket.say("Hello")
        others_rights = {path.name: path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())}
    assert others_rights.keys() >= {"data", "api-key", "threadkeep.db", "threadkeep.db-wal"}
    assert not any(others_rights.values())


@sqlite_only
async def test_keys_are_rotated_without_a_gap(start_server, tmp_path):
    async def statuses(server, *keys):
        return [
            (await server.http.get("/v1/me", headers=server.headers(key=key))).status_code for key in keys
        ]

    async def token(server, key):
        made = await server.http.post("/v1/tokens", json={"user": "ada"}, headers=server.headers(key=key))
        return made.json()["token"]

    async with start_server(api_key=None) as server:
        old_token = await token(server, old := server.service.keys.current)
    new = (await run("key", "rotate", data_dir=tmp_path)).output.strip()
    async with start_server(api_key=None) as server:
        credentials = (old, old_token, new, await token(server, old))
        assert await statuses(server, *credentials) == [200] * 4
    await run("key", "retire", data_dir=tmp_path)
    async with start_server(api_key=None) as server:
        assert await statuses(server, *credentials) == [401, 401, 200, 200]
    assert stat.S_IMODE((tmp_path / "api-key").stat().st_mode) == 0o600
    with pytest.raises(InvalidInput, match="THREADKEEP_API_KEY"):
        await run("key", "rotate", data_dir=tmp_path, api_key=KEY)


def test_a_key_file_saved_by_a_windows_editor_holds_the_same_keys(tmp_path):
    (tmp_path / "api-key").write_bytes(b"\xef\xbb\xbfnew\r\nold\r\n")
    assert Keys(Settings(data_dir=tmp_path)).accepted == ["new", "old"]


def test_a_data_folder_that_is_a_file_is_named(tmp_path, monkeypatch):
    (path := tmp_path / "threadkeep.db").touch()
    monkeypatch.setattr("sys.argv", ["threadkeep", "export", "-", "--data-dir", str(path)])
    with pytest.raises(SystemExit, match=r"threadkeep\.db: File exists"):
        main()
