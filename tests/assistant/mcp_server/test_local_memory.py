"""What only `threadkeep mcp` does, without the cost of starting it."""

import asyncio
import os
import re

import mcp_types as types
import pytest

from assistant.mcp_server.local_memory import open_local_memory
from assistant.settings import Settings
from tests.support import eventually
from tests.support.mcp_clients import called, refused


class Client:
    def __init__(self, memory):
        self.memory = memory

    async def call_tool(self, name, arguments):
        params = types.CallToolRequestParams(name=name, arguments=arguments)
        return await self.memory.answer(params, lambda *_: asyncio.sleep(0))


@pytest.fixture
def open_memory(tmp_path):
    def opened(folder=None, **settings):
        return open_local_memory(
            Settings(data_dir=tmp_path / "data", encoder="none", **settings), "ada", folder
        )

    return opened


async def test_only_the_files_of_the_shared_folder_can_be_added(open_memory, tmp_path):
    shared, outside = tmp_path / "shared", tmp_path / "shared-not" / "diary.txt"
    for file in (shared / "a/notes.md", shared / "b/notes.md", shared / ".git/notes.md", outside):
        file.parent.mkdir(parents=True)
        file.write_text(f"These words are in {file.parent.name}.")
    (shared / "link.txt").symlink_to(outside)
    (shared / "loop").symlink_to("loop")
    os.mkfifo(shared / "pipe.txt")
    async with open_memory(shared) as memory:
        client = Client(memory)
        paths = [str(outside), "../shared-not/diary.txt", "link.txt", "loop/../link.txt", ".git/notes.md"]
        paths += ["pipe.txt", "a", "", "none.pdf", "a\0", "a" * 5000, "~zqnobodyx/a"]
        [message] = {(await refused(client, "add_file", path=path))["message"] for path in paths}
        assert str(shared) in message
        for path in ("a/notes.md", str(shared / "b/notes.md")):
            await called(client, "add_file", path=path)
        listed = (await called(client, "list_documents"))["documents"]
        assert [each["id"] for each in listed] == ["b:notes.md", "a:notes.md"]
        assert "a:notes.md" in (await refused(client, "get_document_text", document="a/notes.md"))["message"]
    async with open_memory() as memory:
        assert "no such tool" in (await refused(Client(memory), "add_file", path="a/notes.md"))["message"]


async def test_retention_needs_no_server(open_memory):
    async def is_gone():
        return "bees" not in (await called(client, "search_memory", query="bees"))["text"]

    async with open_memory(retention_days=1e-6) as memory:
        await called(client := Client(memory), "remember", fact="I keep bees")
        await eventually(is_gone, seconds=30)


async def test_without_a_model_a_repeated_forget_spares_the_similar_fact(open_memory):
    own, sons, phone = "I am allergic to peanuts", "My son is allergic to peanuts", "My phone is 415 555 0134"
    async with open_memory() as memory:
        client = Client(memory)
        for fact in (own, sons, phone):
            await called(client, "remember", fact=fact)
        assert (await called(client, "forget", what=own))["facts"] == 1
        again = await called(client, "forget", what=own)
        assert (again["facts"], again["candidates"]) == (0, [f"note: {sons}"])
        assert (await called(client, "forget", what=again["candidates"][0]))["facts"] == 1
        assert "(facts: 1;" in (await called(client, "forget", what=phone))["text"]


async def test_of_one_days_facts_the_later_stands_first(open_memory):
    facts = ["I live in Berlin", "I now live in central Lisbon"]
    async with open_memory() as memory:
        for fact in facts:
            await called(Client(memory), "remember", fact=fact)
        found = await called(Client(memory), "search_memory", query="live in Berlin")
    assert re.findall(r"note: (.*) \(", found["text"]) == facts[::-1]


async def test_an_ambiguous_column_names_the_argument_that_settles_it(open_memory):
    async with open_memory() as memory:
        client, sql = Client(memory), "SELECT max(day) FROM visits"
        await called(client, "add_document", filename="visits.csv", text="day,n\n03/04/2026,1\n05/04/2026,2")
        assert "day_first" in (await refused(client, "query_table", sql=sql))["message"]
        assert (await called(client, "query_table", sql=sql, day_first=True))["rows"] == [["2026-04-05"]]
