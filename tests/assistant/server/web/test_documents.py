"""Uploads, real pages and article links in the page."""

import asyncio
from functools import partial
from pathlib import Path

from playwright.async_api import expect

from tests.support import eventually, sqlite_only
from tests.support.browser import press, send
from tests.support.files import PROSE, PdfPage, pdf
from tests.support.model_server import in_turn
from tools.document import Content
from tools.readers import limits

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

CLAUSE = "Kilns need written consent from the landlord."
LEASE = pdf(
    PdfPage().add("Orders", size=16, bold=True).add(PROSE),
    PdfPage().add("Kilns", size=16, bold=True).add(CLAUSE),
)
HAS_INK = """(canvas) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    return data[0] === 255 && data.some((value) => value < 100);
}"""
DROP_LARGE = """(size) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new ArrayBuffer(size)], "film.pdf"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


async def attach(chat, name, data):
    """Attach a file, and return its row above the message box."""
    await chat.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": data})
    return chat.get_by_role("list", name="Uploads").get_by_role("listitem").last


async def test_a_citation_shows_the_real_page_and_offers_the_file(chat, server):
    await expect(await attach(chat, "lease.pdf", LEASE)).to_contain_text("Ready · 2 pages")
    server.model.script = in_turn(f"{CLAUSE} [2]")
    await send(chat, "Do kilns need consent?")
    await chat.locator(".chip", has_text="p. 2").click()
    viewer = chat.get_by_role("dialog")
    assert await viewer.get_by_role("img", name="Page 2").evaluate(HAS_INK)
    await press(viewer, "Previous page")
    await expect(viewer.get_by_role("img", name="Page 1")).to_be_visible()
    async with chat.expect_download() as started:
        await press(viewer, "Download lease.pdf")
    download = await started.value
    assert (download.suggested_filename, Path(await download.path()).read_bytes()) == ("lease.pdf", LEASE)
    await press(viewer, "Close")

    kept = "The earlier version, lease.pdf, is still in use."
    await expect(await attach(chat, "lease.pdf", b"%PDF-1.7 nothing")).to_contain_text(kept)
    await expect(chat.locator(".entry")).to_contain_text(kept)


async def test_an_upload_shows_its_progress_and_what_was_not_read(chat, server, monkeypatch):
    go = asyncio.Event()

    async def read_slowly(filename, data, on_progress, owner):
        await on_progress(1, 4)
        await go.wait()
        return Content("Cover", page_starts=[0, 5, 5, 5], unread_pages=[2, 3, 4])

    monkeypatch.setattr("tools.documents.reading.read_in_process", read_slowly)
    row = await attach(chat, "scan.pdf", LEASE)
    await expect(row).to_contain_text("Reading · 1 of 4 pages")
    go.set()
    await expect(row).to_contain_text("Read in part · Pages 2-4 (3 of 4)")

    await chat.evaluate(DROP_LARGE, limits.UPLOAD_BYTES + 1)
    await expect(row).to_contain_text("A file may be at most 64 MB.")
    entries = (await server.get("/v1/documents"))["documents"]
    assert [(each["filename"], each["conversation"]) for each in entries if each["error"]] == [
        ("film.pdf", "c")
    ]


async def test_a_cited_article_has_its_title_and_a_link(chat, server):
    article = f"---\ntitle: Pottery <b>at home</b>\nurl: https://help.example.com/kilns\n---\n{CLAUSE}\n"
    await server.http.put("/v1/library/kilns.md?wait=true", content=article)
    server.model.script = in_turn(f"{CLAUSE} [1]")
    await send(chat, "Do kilns need written consent from the landlord?")
    link = chat.get_by_role("link", name="Open Pottery <b>at home</b>")
    await expect(link).to_have_attribute("href", "https://help.example.com/kilns")
    await chat.locator(".chip", has_text="Pottery <b>at home</b>").click()
    await expect(chat.get_by_role("dialog").get_by_role("link", name="Open the article")).to_be_visible()


async def test_a_comparisons_citation_opens_the_earlier_version(chat, server):
    for rent in (900, 950):
        await expect(await attach(chat, "lease.md", f"The rent is {rent} euros.".encode())).to_contain_text(
            "Ready"
        )
        await eventually(partial(has_text, server, str(rent)))
    server.model.script = lambda body: "The rent rose."
    await send(chat, "What changed in lease.md?")
    await chat.locator(".chip").first.click()
    await expect(chat.get_by_role("dialog")).to_contain_text("lease.md (earlier version)")
    await expect(chat.get_by_role("dialog").locator("mark")).to_have_text("The rent is 900 euros.")


async def test_a_replaced_file_says_that_its_earlier_version_is_kept_and_offers_to_erase_it(chat, server):
    await expect(await attach(chat, "lease.md", b"The rent is 900 euros.")).to_contain_text("Ready")
    row = await attach(chat, "lease.md", b"The rent is secret.")
    await expect(row).to_contain_text("The earlier version is kept")
    await expect(chat.locator(".entry")).to_contain_text("earlier version kept")
    await press(chat, "Erase the earlier version of lease.md")
    await press(chat.get_by_role("dialog"), "Erase")
    await expect(chat.locator(".entry")).not_to_contain_text("earlier version kept")
    assert [each["earlier_version"] for each in (await server.get("/v1/documents"))["documents"]] == [None]


async def has_text(server, words):
    [entry] = (await server.get("/v1/documents"))["documents"]
    return words in (await server.http.get(f"/v1/documents/{entry['id']}/text")).text
