import json
import sys
from pathlib import Path

import pytest

from assistant import limits
from assistant.mcp_client import connection
from tests.support import mcp_plain, mcp_shop
from tests.support.model_server import Call, in_turn


class Desk:
    """Writes the list of servers, starts Threadkeep with it, and has its model call tools."""

    def __init__(self, folder, start_server, model):
        self.folder, self.model, self._start_server = folder, model, start_server
        self.file, self._notes = folder / "mcp.json", folder / "notes"

    def listing(self, **servers):
        self.file.write_text(json.dumps({"mcpServers": servers}))
        return self.file

    def start(self, settings=(), **servers):
        return self._start_server(
            mcp_file=self.listing(**servers), **{"tool_calling": True, **dict(settings)}
        )

    def shop(self, **keys):
        return {"command": sys.executable, "args": ["-P", mcp_shop.__file__, str(self._notes)]} | keys

    def plain(self, name, *tools, **keys):
        """Return the entry of a server with these tools. Without any, it is down until it is given some."""
        file = self.folder / f"{name}.json"
        if tools:
            listed = [{"name": each} if isinstance(each, str) else each for each in tools]
            Path(f"{file}.new").write_text(
                json.dumps([{"inputSchema": {"type": "object"}} | each for each in listed])
            )
            Path(f"{file}.new").replace(file)
        return {"command": sys.executable, "args": ["-IS", mcp_plain.__file__, str(file)]} | keys

    def note(self, event):
        with self._notes.open("a") as notes:
            print(event, file=notes)

    def notes(self):
        return self._notes.read_text().split() if self._notes.exists() else []

    async def call(self, server, tool, /, **arguments):
        """Have the model call a tool in a turn, and return what it is told."""
        self.model.script = in_turn(Call(tool, arguments), "Done.")
        await server.say("Please see to it.")
        return self.told()

    def told(self):
        return self.model.requests[-1]["messages"][-1]["content"]

    @staticmethod
    def names(server):
        return [tool.name for tool in server.service.mcp_tools.offered_in(None)]


@pytest.fixture
def database_url(sqlite_template, tmp_path):
    """Calls are stored by the code that stores the operator's own, which is tested on both databases."""
    (tmp_path / "threadkeep.db").write_bytes(sqlite_template.read_bytes())
    return f"sqlite:///{tmp_path / 'threadkeep.db'}"


@pytest.fixture
def desk(tmp_path, start_server, model, monkeypatch):
    monkeypatch.setattr(limits, "MCP_START_SECONDS", 60)
    monkeypatch.setattr(connection, "FIRST_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(connection, "LAST_RETRY_SECONDS", 0.2)
    monkeypatch.setattr(connection, "CHECK_SECONDS", 600)
    return Desk(tmp_path, start_server, model)
