"""What a turn says of files that could not be read, wholly or in part, through a real server."""

import asyncio

import pytest

from assistant.client import Client
from tests.support import sqlite_only
from tests.support.files import PROSE, PdfPage, pdf
from tests.support.pictures import RED, picture
from tests.support.server import KEY
from tools.documents.reading import UploadReader

pytestmark = sqlite_only
LEASE = "The rent is 900 a month. The term is ten years."
BROKEN = b"PK\x03\x04 cut short"
REFUSAL = "I could not read budget.xlsx. The file is damaged"


async def upload(server, name, data, id=None, **place):
    params = {"wait": True, "filename": name, **place}
    return await server.http.put(f"/v1/documents/{id or name}", params=params, content=data)


async def reply(server, text, conversation="c"):
    return (await server.say(text, conversation))["message"]["text"]


def last_prompt(server):
    return "\n".join(each["content"] for each in server.model.requests[-1]["messages"])


@pytest.fixture(autouse=True)
def quoting_model(model):
    model.script = lambda body: "The rent is 900 a month [1]."


@pytest.mark.parametrize("place", [{"conversation": "c"}, {}])
async def test_a_refused_file_is_never_taken_for_the_one_before_it(server, place):
    await upload(server, "lease.txt", LEASE, **place)
    assert (await upload(server, "budget.xlsx", BROKEN, **place)).is_error

    for text in (
        "Summarise this spreadsheet",
        "summarise it",
        "Compare these two files",
        "Who is in budget.xlsx?",
    ):
        assert (await reply(server, text)).startswith(REFUSAL), text
    assert not server.model.requests

    assert await reply(server, "What is the rent?") == "The rent is 900 a month [1]."
    assert "budget.xlsx could not be read. The file is damaged" in last_prompt(server)
    assert await reply(server, "Summarise lease.txt") == "The rent is 900 a month [1]."
    assert await reply(server, "Summarise it") == "The rent is 900 a month [1]."


async def test_a_refusal_stays_in_its_conversation(server):
    await upload(server, "lease.txt", LEASE, conversation="other")
    await upload(server, "budget.xlsx", BROKEN, conversation="c")

    assert await reply(server, "Summarise this document", "other") == "The rent is 900 a month [1]."
    assert "budget.xlsx" not in last_prompt(server)
    assert (await reply(server, "What does this file say about May?")).startswith(REFUSAL)


async def test_a_refusal_gives_its_cause_in_the_users_language(server):
    await upload(server, "budget.xlsx", BROKEN, conversation="c")
    assert (await reply(server, "请总结一下这个表格")).startswith("无法读取 budget.xlsx。文件已损坏")


async def test_answers_say_that_the_version_before_a_failed_replacement_is_in_use(server):
    await upload(server, "lease.txt", LEASE, id="lease")
    await upload(server, "lease.docx", BROKEN, id="lease")

    in_chat = await reply(server, "What is the rent?")
    assert "A new version of lease.docx could not be read." in last_prompt(server)
    asked = await server.post("/v1/documents/lease/ask", question="What is the rent?")

    for text in (in_chat, asked["answer"]):
        assert text.startswith("The rent is 900 a month [1].\n\nThis rests on the earlier version")
    assert not asked["complete"]
    await upload(server, "lease.txt", LEASE, id="lease")
    assert await reply(server, "What is the rent?") == "The rent is 900 a month [1]."


@pytest.mark.parametrize(("scans", "warns_of_a_look_up"), [(1, False), (6, True)])
async def test_answers_count_the_pages_that_are_pictures(server, scans, warns_of_a_look_up):
    typed = [PdfPage().add(LEASE), *(PdfPage().add(f"{PROSE} {'Yes. ' * at}") for at in range(7 - scans))]
    await upload(server, "lease.pdf", pdf(*typed, *(PdfPage().picture() for _ in range(scans))))
    warning = f"Pages of lease.pdf that are pictures and were not read: {scans} of 8."

    summary = await server.post("/v1/documents/lease.pdf/ask", question="Summarise the document.")

    assert summary["answer"].endswith(warning) and not summary["complete"]
    assert (await reply(server, "Summarise this document")).endswith(warning)
    assert f"pages that are pictures, which you cannot read: {scans}" in last_prompt(server)
    assert (warning in await reply(server, "What is the rent?")) == warns_of_a_look_up


@pytest.fixture
def may_read(monkeypatch):
    """No upload is read until this event is set."""
    may_read, read = asyncio.Event(), UploadReader._read

    async def held(*arguments):
        await may_read.wait()
        await read(*arguments)

    monkeypatch.setattr(UploadReader, "_read", held)
    return may_read


async def test_only_a_message_that_may_mean_a_file_waits_for_it(server, may_read):
    await server.service.documents.put("ada", "scan", "scan.txt", PROSE.encode())
    await reply(server, "What is the capital of Peru?")
    assert "scan.txt is still being read." in last_prompt(server)

    await server.service.documents.put("ada", "lease", "lease.txt", LEASE.encode(), "c")
    asking = asyncio.create_task(reply(server, "What is the rent?"))
    asyncio.get_running_loop().call_later(0.2, may_read.set)
    await asking
    assert LEASE in last_prompt(server)


async def test_a_message_with_a_picture_waits_for_the_file_that_came_with_it(server, may_read):
    await server.service.documents.put("ada", "lease", "lease.txt", LEASE.encode(), "c")
    asyncio.get_running_loop().call_later(1, may_read.set)
    async with Client(server.url, KEY, "ada") as client:
        await client.ask("c", "Is this the flat in the lease?", pictures=[picture(RED)])
    assert LEASE in str(server.model.requests[-1]["messages"])
