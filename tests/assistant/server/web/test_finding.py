"""The sidebar's titles, drafts and search, files from other conversations, and pages in the viewer."""

import asyncio

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for
from tests.support.files import PROSE, PdfPage, pdf
from tests.support.model_server import schema_in
from tests.support.stored import filler, upload

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


def rows(page):
    return page.get_by_role("navigation", name="Conversations").get_by_role("listitem")


def upload_rows(page):
    return page.get_by_role("list", name="Uploads").get_by_role("listitem")


async def choose(page, name, data):
    await page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": data})


async def test_the_list_shows_a_written_title_a_new_name_and_drafts(page, start_server, model):
    model.script = lambda body: {"title": "Tides"} if "title" in str(schema_in(body)) else None
    async with start_server(write_titles=True) as server:
        await page.goto(link(server, token_for(server), conversation="c"))
        await send(page, "Why does the sea rise?")
        await expect(rows(page)).to_contain_text(["Tides"])
        await expect(rows(page)).to_contain_text(["2 messages"])

        await press(page, "Rename “Tides”")
        await page.get_by_role("textbox", name="Title").fill("<b>Sea</b>")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("heading", level=1)).to_have_text("<b>Sea</b>")

        await press(page, "New conversation")
        await page.get_by_role("textbox", name="Message").fill("Half a thought")
        await rows(page).get_by_role("link", name="Sea").click()
        await rows(page).get_by_role("link", name="Half a thought Draft").click()
        await expect(page.get_by_role("textbox", name="Message")).to_have_value("Half a thought")
        await press(page, "Delete “Half a thought”")
        await press(page.get_by_role("dialog"), "Delete")
        await expect(rows(page)).to_have_count(1)


async def test_a_search_result_opens_at_its_message(chat, server):
    await server.import_texts([*filler(10), "😀 The hotel is in Lisbon.", *filler(90, 5)], "trip")
    results = chat.get_by_role("navigation", name="Search results")
    await chat.keyboard.press("Control+k")
    await chat.keyboard.insert_text("xqzvw")
    await expect(results).to_contain_text("Nothing was found for “xqzvw”.")

    await chat.get_by_role("searchbox").fill("lisbon")
    await expect(results.locator("mark")).to_have_text("Lisbon")
    await chat.keyboard.press("ArrowDown")
    await chat.keyboard.press("Enter")
    await expect(chat.locator(".message", has_text="The hotel is in Lisbon.")).to_be_in_viewport()
    await chat.get_by_role("searchbox").press("Escape")
    await expect(rows(chat)).to_have_count(1)


async def test_the_paper_clip_offers_the_files_of_other_conversations(chat, server):
    await upload(server, "lease", "The rent is 900 euros.", conversation="other")
    for is_kept in (False, True):
        await press(chat, "Attach files")
        await chat.get_by_role("list", name="Your files").get_by_role("button", name="lease.md").click()
        await expect(upload_rows(chat)).to_contain_text("Ready")
        if not is_kept:
            await press(chat, "Dismiss lease.md")
            await expect(upload_rows(chat)).to_have_count(0)
    await expect(chat.locator(".entry")).to_contain_text("also in 1 other conversation")
    await send(chat, "What is the rent?")
    assert "900 euros" in str(await server.model.received())


async def test_a_dismissed_upload_is_not_added_and_replaces_nothing(chat, server, monkeypatch):
    await upload(server, "lease", "The rent is 900 euros.", conversation="c")
    before = await server.get("/v1/documents")
    is_held = asyncio.Event()

    async def hold(*arguments):
        is_held.set()
        await go.wait()

    # The first is held before it has been read, and the second once it has taken the old one's place.
    for name, step in {
        "new.md": "tools.documents.reading.read_in_process",
        "lease.md": "tools.search.section_finder.SectionFinder.make_searchable",
    }.items():
        go = asyncio.Event()
        with monkeypatch.context() as patch:
            patch.setattr(step, hold)
            await choose(chat, name, b"The rent is 950 euros.")
            await is_held.wait()
            await press(chat, f"Dismiss {name}")
            await expect(upload_rows(chat)).to_have_count(0)
            go.set()
        is_held.clear()
        assert await server.get("/v1/documents") == before
    assert (await server.http.get("/v1/documents/lease/file")).text == "The rent is 900 euros."


async def test_the_cross_leaves_no_empty_conversation_and_spares_a_file_that_another_tab_used(chat, server):
    await choose(chat, "lease.md", b"The rent is 900 euros.")
    await expect(upload_rows(chat)).to_contain_text("Ready")
    await expect(rows(chat)).to_have_count(1)
    await press(chat, "Dismiss lease.md")
    await expect(rows(chat)).to_have_count(0)
    await expect(upload_rows(chat)).to_have_count(0)

    await choose(chat, "lease.md", b"The rent is 950 euros.")
    await expect(upload_rows(chat)).to_contain_text("Ready")
    await server.say("What is the rent?")
    await expect(bodies(chat)).to_have_count(2)
    await press(chat, "Dismiss lease.md")
    await expect(chat.get_by_text("It is too late to take “lease.md” back.")).to_be_attached()
    assert len((await server.get("/v1/documents"))["documents"]) == 1


async def test_a_citation_opens_at_its_page_within_a_long_section(chat, server):
    clause = "Kilns need written consent from the landlord."
    pages = [PdfPage().add(f"Part {number} of the terms. {PROSE}") for number in range(7)]
    pages[0], pages[4] = PdfPage().add("Terms", size=16, bold=True).add(PROSE), PdfPage().add(clause)
    await choose(chat, "lease.pdf", pdf(*pages))
    await expect(upload_rows(chat)).to_contain_text("Ready")
    server.model.script = lambda body: clause
    await send(chat, "Do kilns need consent?")
    await chat.locator(".chip", has_text="p. 5").click()

    viewer = chat.get_by_role("dialog")
    await expect(viewer.locator(".bar")).to_contain_text("Page 5 of 7")
    await expect(viewer.get_by_role("img", name="Page 5")).to_be_visible()
    await expect(viewer.locator(".page-mark")).to_have_text([f"Page {number}" for number in range(1, 8)])
    await expect(viewer.locator(".page-mark:text('Page 5') + div mark")).to_be_in_viewport()
    await expect(viewer.locator("[aria-current]")).to_contain_text("1–7")
