import asyncio

from typer.testing import CliRunner

from assistant.cli import app
from tests.support import sqlite_only


async def library(data_dir, *arguments):
    command = ["library", *map(str, arguments), "--data-dir", str(data_dir)]
    return await asyncio.to_thread(CliRunner().invoke, app, command)


@sqlite_only
async def test_a_running_server_draws_on_a_loaded_folder(server, tmp_path):
    folder = tmp_path / "help"
    (folder / "billing").mkdir(parents=True)
    (folder / "billing/refunds.md").write_text("# Refunds\n\nA refund takes eleven working days.\n")
    (folder / "broken.pdf").write_text("not one")
    (folder / "logo.png").write_bytes(b"\x89PNG")
    (folder / ".notes.txt").write_text("private")

    loaded = await library(tmp_path, "load", folder)
    assert loaded.exit_code == 1
    assert "broken.pdf: The file is damaged" in loaded.stderr
    assert "Loaded 1 of 2 files. Skipped 1 of other kinds, such as logo.png." in loaded.stdout

    async def prompt():
        return str(
            await server.post("/v1/conversations/c/context", "bob", text="How long does a refund take?")
        )

    assert "eleven working days" in await prompt()
    (folder / "broken.pdf").unlink()
    assert (await library(tmp_path, "load", folder, "--prune")).exit_code == 0
    assert (await library(tmp_path, "list")).stdout == "billing:refunds.md\tready\t11\n"
    assert (await library(tmp_path, "remove", "billing:refunds.md")).exit_code == 0
    assert "eleven working days" not in await prompt()


@sqlite_only
async def test_users_read_the_library_and_only_the_service_key_changes_it(server):
    path = "/v1/library/hours.txt"
    assert (await server.http.put(path, content="We open at nine.", params={"wait": True})).is_success
    token = (await server.post("/v1/tokens", user="bob"))["token"]
    user = server.headers("bob", token)
    assert (await server.http.put(path, content="Closed.", headers=user)).status_code == 403
    assert (await server.http.delete(path, headers=user)).status_code == 403
    assert (await server.http.get(f"{path}/text", headers=user)).text == "We open at nine."
