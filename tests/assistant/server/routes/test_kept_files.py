"""The uploaded file: getting it back, drawing its pages, reading it again, and erasing it."""

import io
from datetime import timedelta

import pytest
from PIL import Image, ImageOps
from sqlmodel import delete

from assistant.ops.retention import Retention
from assistant.settings import Settings
from assistant.transfer.files import export_to, import_from
from memory.errors import TooLarge
from memory.store.owners import find_owner
from memory.store.tables import now
from tests.support import sqlite_only
from tests.support.files import PROSE, PdfPage, pdf
from tests.support.stored import places_of, rows_of
from tools.document import Content
from tools.documents import reading, uploads
from tools.documents.tables import DocumentFile
from tools.readers import process

# Only the file holds the comment, so only the file can leave it behind.
PAGE = b"<!-- zqsecretx --><script>alert(1)</script><h1>Orders</h1><p>The quokka ships on Monday.</p>"
TWO_PAGES = pdf(PdfPage().add(PROSE), PdfPage().put("Signed", 72, 700))


def put(server, data, filename="a.html", id="d", **params):
    return server.http.put(
        f"/v1/documents/{id}", content=data, params={"filename": filename, "wait": True} | params
    )


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.fixture
def read_as(monkeypatch):
    """A function that makes the reader find the given content in every file."""

    def replace_reader(content):
        async def read(*_):
            return content

        monkeypatch.setattr(reading, "read_in_process", read)

    return replace_reader


@pytest.mark.parametrize("filename", ["a.html", 'ü "x"; b=c.svg'])
async def test_the_file_comes_back_whole_and_never_runs(server, filename):
    assert (await put(server, PAGE, filename)).json()["size"] == len(PAGE)
    await put(server, b"%PDF-1.7 nothing", "broken.pdf")
    response = await server.http.get("/v1/documents/d/file")
    assert response.content == PAGE
    assert response.headers["content-type"] == "application/octet-stream"
    assert response.headers["x-content-type-options"] == "nosniff"
    assert response.headers["content-security-policy"].startswith("sandbox;")
    kind, name = response.headers["content-disposition"].split("; ")
    assert (kind, '"' in name) == ("attachment", False)
    assert refusal(await server.http.get("/v1/documents/d/pages/1")) == (404, "no_page_pictures")


@sqlite_only
async def test_each_page_of_a_pdf_is_drawn_within_the_readers_limits(server, monkeypatch):
    assert len((await put(server, TWO_PAGES, "a.pdf")).json()["page_starts"]) == 2
    for number, is_at_top in ((1, True), (2, False)):
        picture = Image.open(io.BytesIO((await server.http.get(f"/v1/documents/d/pages/{number}")).content))
        _, top, _, _ = ImageOps.invert(picture.convert("L")).getbbox()
        assert (picture.format, picture.height, top < 900) == ("PNG", 1800, is_at_top)
    for number in (0, 3):
        assert (await server.http.get(f"/v1/documents/d/pages/{number}")).status_code == 404
    monkeypatch.setattr(process, "PICTURE_SECONDS", 0)
    assert refusal(await server.http.get("/v1/documents/d/pages/1")) == (413, "too_large")


async def test_a_better_reader_reads_the_file_again_and_a_worse_one_changes_nothing(server, read_as):
    poor = Content("Cover", page_starts=[0, 5, 5], unread_pages=[2, 3])
    read_as(poor)
    first = (await put(server, TWO_PAGES, "a.pdf", conversation="c", title="Lease")).json()
    assert first["unread_pages"] == [2, 3]
    assert first["warning"].startswith("Pages 2-3 (2 of 3) are pictures without text, and were not read.")

    read_as(Content("Cover. The quokka signs.", page_starts=[0, 7, 18]))
    second = (await server.http.post("/v1/documents/d/reread?wait=true")).json()
    assert (second["warning"], second["earlier_version"]) == (None, None)
    assert second["version"] != first["version"]
    assert all(second[name] == first[name] for name in ("conversation", "created_at", "title", "size"))
    assert "quokka" in str(await server.post("/v1/documents/d/find", query="quokka"))

    read_as(poor)
    assert (await server.http.post("/v1/documents/d/reread?wait=true")).json() == second


@sqlite_only
async def test_reading_again_or_renaming_brings_back_no_forgotten_fact(start_server, read_as, tmp_path):
    (persona := tmp_path / "assistant.toml").write_text('key_phrases = ["policy number", "seat", "locker"]\n')
    text = "Policy number: PX-1001\nSeat: 14C\n"
    async with start_server(assistant_file=persona) as server:
        await put(server, text, "a.txt")
        facts = {fact["value"]: fact["id"] for fact in (await server.get("/v1/key-info"))["facts"]}
        (await server.http.delete(f"/v1/key-info/{facts['PX-1001']}")).raise_for_status()
        read_as(Content(better := f"Locker: B-77\n{text}"))
        await server.http.post("/v1/documents/d/reread?wait=true")
        await put(server, text, "renamed.txt")
        after = {fact["value"]: fact for fact in (await server.get("/v1/key-info"))["facts"]}
    assert after.keys() == {"14C", "B-77"}
    assert (after["14C"]["id"], after["14C"]["start"]) == (facts["14C"], better.index("14C"))


async def test_a_document_from_before_files_were_kept_says_so_until_it_is_sent_again(server):
    await put(server, TWO_PAGES, "a.pdf")
    await server.service.database.write(lambda session: session.exec(delete(DocumentFile)))
    assert (await server.get("/v1/documents/d"))["size"] is None
    for method, path in (("GET", "file"), ("GET", "pages/1"), ("POST", "reread")):
        response = await server.http.request(method, f"/v1/documents/d/{path}")
        assert refusal(response) == (404, "file_not_kept")
        assert "Upload it again" in response.text
    await put(server, TWO_PAGES, "a.pdf")
    assert (await server.http.get("/v1/documents/d/file")).content == TWO_PAGES


@pytest.mark.parametrize("way", ["documents/d", "conversations/c", "users/ada", "replacement", "retention"])
async def test_the_file_goes_with_its_document(server, way, monkeypatch):
    await put(server, PAGE, conversation="c")
    service = server.service
    assert "document_file" in await places_of(server, "zqsecretx")
    if way == "replacement":
        await put(server, b"<p>Another page.</p>", conversation="c")
    elif way == "retention":
        monkeypatch.setattr("assistant.ops.retention.now", lambda: now() + timedelta(days=2))
        await Retention(service.database, service.eraser, timedelta(days=1)).apply()
    else:
        (await server.http.delete(f"/v1/{way}")).raise_for_status()
    assert await places_of(server, "zqsecretx") == set()


async def test_the_file_moves_with_an_export(server, start_server, database_url, tmp_path):
    before = (await put(server, TWO_PAGES, "a.pdf", title="Lease", url="https://example.com/lease")).json()
    await export_to(Settings(database_url=database_url), file := io.BytesIO(), "ada")
    other = f"sqlite:///{tmp_path}/other.db"
    await import_from(Settings(database_url=other), io.BytesIO(file.getvalue()), None, "c")
    async with start_server(database_url=other) as moved:
        assert await moved.get("/v1/documents/d") == before
        assert (await moved.http.get("/v1/documents/d/file")).content == TWO_PAGES


async def test_kept_files_count_against_the_owners_room(server, monkeypatch):
    monkeypatch.setattr(uploads, "OWNER_BYTES", len(PAGE) + 10)
    assert (await put(server, PAGE)).is_success
    assert refusal(await put(server, PAGE, id="second")) == (413, "too_large")
    assert (await put(server, PAGE + b"!")).is_success
    with pytest.raises(TooLarge, match="Delete some"):
        await server.service.documents.check_room("ada", "second", 20)
    await server.service.documents.check_room("bob", "second", 20)
    await server.http.delete("/v1/documents/d")
    assert (await put(server, PAGE, id="second")).is_success


@pytest.mark.parametrize(
    ("data", "params", "code"),
    [
        (b"", {}, "empty_document"),
        (b"PK", {"filename": "a.zip"}, "unsupported_format"),
        (b"%PDF-1.7 nothing", {}, "damaged_document"),
        (b"", {"size": 2**30}, "too_large"),
        (PAGE, {"url": "javascript:alert(1)"}, "invalid_input"),
    ],
)
async def test_a_refusal_is_kept_for_its_conversation_and_names_the_version_in_use(
    server, data, params, code
):
    await put(server, PAGE, "good.html", conversation="c")
    response = await put(server, data, **{"filename": "new.pdf", "conversation": "c"} | params)
    kept = "The earlier version, good.html, is still in use."
    assert (refusal(response)[1], response.json()["error"]["message"].endswith(kept)) == (code, True)
    entry = await server.get("/v1/documents/d")
    assert (entry["status"], entry["filename"], entry["warning"]) == ("failed", "good.html", kept)

    database, documents = server.service.database, server.service.documents
    ada, [conversation] = await database.read(find_owner, "ada"), (await rows_of(database))["conversation"]
    _, [upload] = await documents.visible_with_uploads(ada, conversation["pk"])
    assert (upload.conversation, upload.error.code) == ("c", code)
    assert await documents.visible_with_uploads(ada, None) == ([], [])
