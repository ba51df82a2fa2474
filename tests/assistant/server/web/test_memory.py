"""The memory panel, and documents in the page."""

import asyncio
import re

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, press, send, token_for
from tests.support.key_info import Speaker
from tests.support.model_server import in_turn
from tests.support.server import scripted_settings

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

CLAUSE = "Kilns need written consent from the landlord."
FILLER = "🏺 Both parties shall behave reasonably at all times. " * 60
LEASE = "# Lease\n\n" + "".join(f"## Part {n}\n\n{FILLER}\n\n" for n in range(8)) + f"## Kilns\n\n{CLAUSE}\n"
DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def section(page, title):
    return page.get_by_role("group", name=title, exact=True)


async def test_the_panel_shows_a_turn_and_opens_its_memory_down_to_the_messages(
    page, start_server, monkeypatch
):
    def with_prices(*arguments, **settings):
        return scripted_settings(*arguments, **settings) | {"model": "openai/gpt-4o"}

    monkeypatch.setattr("tests.support.server.scripted_settings", with_prices)
    async with start_server(context_tokens=2000) as server:
        chatter = [f"Remark {n} about the weather, which goes on for some time. " * 4 for n in range(200)]
        await server.import_texts(["🦜 Hello. My parrot Zebedee eats mango.", *chatter])
        await server.service.upkeep.finish()
        reply = (await server.say("What does my parrot Zebedee eat?"))["message"]
        await server.service.upkeep.finish()  # That turn may have made another summary due.
        await page.goto(link(server, token_for(server), conversation="c"))

        context, turn = reply["context"], section(page, "This turn")
        await expect(turn).to_contain_text(f"{context['tokens']:,} of {context['budget']:,} tokens")
        shown = await turn.locator(".legend dd").all_text_contents()
        assert sum(int(figure.replace(",", "")) for figure in shown) == context["tokens"]
        await expect(turn).to_contain_text(f"Whole history{context['whole_history_tokens']:,} · $0.0")

        await section(page, "Recalled").get_by_role("button", name="Zebedee").click()
        await expect(page.get_by_role("dialog").locator("mark")).to_have_text(re.compile(r"eats mango\.$"))
        await page.keyboard.press("Escape")

        tree = await server.get("/v1/conversations/c/summaries")
        depth = sum(node["first_turn"] == 1 for node in tree["summaries"])
        for _ in range(depth):
            await page.locator(".node:not([open]) > summary", has_text=re.compile("#1–")).first.click()
        await expect(section(page, "Summaries").locator("blockquote").first).to_contain_text("Zebedee")


async def test_a_withdrawn_fact_is_shown_apart_with_the_words_that_ended_it(chat, server):
    await server.post("/v1/key-info", key="diet", value="vegetarian")
    speaker = Speaker(server.service.database)
    ended = {"key": "", "value": "eat meat again", "line": 1, "change": "withdraw", "of": ["vegetarian"]}
    await speaker.extract(await speaker.say("I eat meat again", day=9999, conversation="other"), ended)
    await send(chat, "Hello")
    await expect(bodies(chat)).to_have_count(2)
    facts = section(chat, "Key info")
    await expect(facts.get_by_text("No longer true")).to_be_visible()
    await facts.get_by_text("vegetarian").click()
    await press(facts, "Withdrawn")
    await expect(chat.get_by_role("dialog").locator("mark")).to_have_text("eat meat again")


async def test_key_info_is_traced_edited_pinned_added_and_forgotten(chat, server):
    await send(chat, "😀 My email is ada@example.com")
    await expect(bodies(chat)).to_have_count(2)  # The reply's figures push the key info down.
    facts, dialog = section(chat, "Key info"), chat.get_by_role("dialog")
    await facts.get_by_text("ada@example.com").click()
    await press(facts, "Source")
    await expect(dialog.locator("mark")).to_have_text("ada@example.com")
    await press(dialog, "Close")

    await press(facts, "Edit")
    await dialog.get_by_role("textbox").fill("ada@example.org")
    await chat.keyboard.press("Enter")
    await expect(facts.locator("del")).to_have_text("ada@example.com")
    await press(facts, "Pin")
    await expect(facts.locator(".fact > summary")).to_be_focused()
    [fact] = (await server.get("/v1/key-info"))["facts"]
    assert (fact["value"], fact["pinned"]) == ("ada@example.org", True)

    await press(facts, "Forget")
    await expect(dialog).to_contain_text("They stay in your transcripts.")
    await press(dialog, "Forget")
    await expect(facts.locator(".fact")).to_have_count(0)
    assert (await server.get("/v1/key-info"))["facts"] == []

    await press(facts, "Add")
    await dialog.get_by_label("Name").fill("password")
    await dialog.get_by_label("Value").fill("window seat")
    await press(dialog, "Remember")
    await expect(dialog.get_by_role("alert")).to_be_visible()
    await dialog.get_by_label("Name").fill("seat")
    await press(dialog, "Remember")
    await expect(facts.locator(".fact")).to_have_text("seatwindow seat")


async def test_a_viewer_opened_once_a_new_version_is_ready_stays_open(chat, server):
    async def slowly(route):
        await asyncio.sleep(1)
        await route.continue_()

    rows, viewer = (
        chat.get_by_role("list", name="Uploads").get_by_role("listitem"),
        chat.get_by_role("dialog"),
    )
    await chat.evaluate(DROP, [["lease.md", "No kilns."]])
    await expect(chat.locator(".entry")).to_contain_text("lease.md")
    await chat.route("**/v1/erasures", slowly)
    await chat.evaluate(DROP, [["lease.md", CLAUSE]])
    await expect(rows).to_contain_text(["Ready", "Ready"])
    await chat.locator(".entry").click()
    await expect(viewer).to_contain_text(CLAUSE)

    await expect(chat.locator(".entry")).to_contain_text("earlier version kept")
    assert await viewer.is_visible()
    await chat.unroute_all(behavior="wait")


async def test_a_dropped_file_is_cited_and_the_citation_outlives_its_version(chat, server):
    may_upload = asyncio.Event()

    async def hold(route):
        await may_upload.wait()
        await route.continue_()

    await chat.route("**/v1/documents/*?filename=lease*", hold)
    await chat.evaluate(DROP, [["lease.md", LEASE], ["photos.zip", "pixels"]])
    await chat.get_by_role("textbox", name="Message").fill("What does the lease say about consent for kilns?")
    await expect(chat.get_by_role("progressbar")).to_have_count(2)
    await expect(chat.get_by_role("button", name="Send")).to_be_disabled()
    may_upload.set()
    uploads = chat.get_by_role("list", name="Uploads").get_by_role("listitem")
    await expect(uploads).to_contain_text(["Ready", "A .zip file is not supported"])

    server.model.script = in_turn(f"{CLAUSE} [1]")
    await press(chat, "Send")
    await expect(bodies(chat)).to_have_count(2)
    citation, viewer = chat.locator(".chip", has_text="Kilns"), chat.get_by_role("dialog")
    await citation.click()
    await expect(viewer.locator("mark").last).to_have_text(re.compile(f"{CLAUSE}$"))
    await expect(viewer.locator("mark").last).to_be_in_viewport()
    await expect(viewer.locator("[aria-current]")).to_have_text("Kilns")
    await press(viewer, "Part 3")
    await expect(viewer.get_by_role("heading", name="Part 3")).to_be_in_viewport()
    await press(viewer, "Close")

    async def replace_with(text):
        await chat.evaluate(DROP, [["lease.md", text]])
        await expect(uploads.last).to_contain_text("Ready")
        await citation.click()

    await replace_with(f"A new preamble.\n\n{LEASE}")
    await expect(viewer.locator("mark").last).to_have_text(re.compile(f"{CLAUSE}$"))
    await press(viewer, "Close")
    await replace_with("No kilns.")
    await expect(viewer).to_contain_text("The document has changed")
    await press(viewer, "Close")

    await press(chat, "Delete photos.zip")
    await press(viewer, "Delete")
    await expect(chat.locator(".entry")).to_have_count(1)
    await expect(chat.locator(".entry")).to_have_text(
        re.compile(r"^lease\.md\d tokens · earlier version kept$")
    )
    await press(chat, "Delete lease.md")
    await press(viewer, "Delete")
    await expect(chat.locator(".entry")).to_have_count(0)
    assert (await server.get("/v1/documents"))["documents"] == []


async def test_a_citation_of_the_library_opens_there_despite_a_clash_of_ids(chat, server):
    policy = "Refunds take five working days."
    await server.http.put("/v1/library/terms?wait=true", content=policy)
    await server.http.put("/v1/documents/terms?wait=true&conversation=other", content="Something else.")
    server.model.script = in_turn(f"{policy} [1] The fee is 12 euros.")
    await send(chat, "How many working days do refunds take?")
    await expect(chat.locator(".doubt")).to_have_text("Not found in the document passages: 12")
    await press(chat, "Source 1: terms")
    await expect(chat.get_by_role("dialog").locator("mark")).to_have_text(policy)
