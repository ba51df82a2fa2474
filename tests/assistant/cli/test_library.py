import asyncio

from sqlmodel import delete, update
from typer.testing import CliRunner

from assistant.cli import app
from tests.support import sqlite_only
from tools.documents.tables import DocumentFile, DocumentRow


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


@sqlite_only
async def test_a_folders_articles_get_urls_unless_they_have_their_own(server, tmp_path):
    (folder := tmp_path / "help/my billing").mkdir(parents=True)
    (folder / "refunds.md").write_text("Five days.")
    (folder / "own.md").write_text("---\nurl: https://example.com/own\n---\nSix days.", "utf-16")
    (folder / "page.html").write_text("<link rel=canonical href=https://example.com/page><p>Seven days.")
    await library(tmp_path, "load", folder.parent, "--url", "https://help.example.com/{path}")
    assert [each["url"] for each in (await server.get("/v1/library"))["documents"]] == [
        "https://example.com/own",
        "https://example.com/page",
        "https://help.example.com/my%20billing/refunds",
    ]


@sqlite_only
async def test_reread_takes_what_older_readers_read_and_counts_what_has_no_file(server, tmp_path):
    for id in ("current", "old", "fileless"):
        await server.http.put(f"/v1/documents/{id}?wait=true", content=f"This is {id}.")

    def age(session):
        session.exec(update(DocumentRow).filter_by(id="old").values(text="Th s s old."))
        session.exec(update(DocumentFile).filter_by(data=b"This is old.").values(edition="first"))
        session.exec(delete(DocumentFile).filter_by(data=b"This is fileless."))

    async def reread(*arguments):
        return await asyncio.to_thread(
            CliRunner().invoke, app, ["reread", *arguments, f"--data-dir={tmp_path}"]
        )

    await server.service.database.write(age)
    result = await reread()
    assert (result.exit_code, result.stdout) == (0, "ada old: read\nRead 1 of 1 document again.\n")
    assert "must be uploaded again: 1" in result.stderr
    assert (await server.http.get("/v1/documents/old/text")).text == "This is old."
    result = await reread("fileless", "--user", "ada")
    assert (result.exit_code, "stored before files were kept" in result.stderr) == (1, True)
