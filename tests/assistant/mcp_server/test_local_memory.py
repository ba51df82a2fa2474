"""What only `threadkeep mcp` does, without the cost of starting it."""

import asyncio
import os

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
    async with open_memory() as memory:
        assert "no such tool" in (await refused(Client(memory), "add_file", path="a/notes.md"))["message"]


async def test_retention_needs_no_server(open_memory):
    async def is_gone():
        return "bees" not in (await called(client, "search_memory", query="bees"))["text"]

    async with open_memory(retention_days=1e-6) as memory:
        await called(client := Client(memory), "remember", fact="I keep bees")
        await eventually(is_gone, seconds=30)
