"""Running the connections to all listed servers, and telling turns which of their tools can be had."""

import asyncio
import importlib
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from assistant import limits
from assistant.access.keys import BY_TOKEN
from assistant.mcp_client.entry import ServerEntry
from assistant.persona import Persona
from memory.prompt.history import History
from tools.tool import Tool

if TYPE_CHECKING:
    from assistant.mcp_client.connection import Connection
    from assistant.mcp_client.offer import Offer

log = logging.getLogger(__name__)


class McpTools:
    """The tools of the operator's MCP servers, on one node."""

    def __init__(self) -> None:
        self._offer: Offer | None = None
        self._logged: dict[Connection, list[str]] = {}

    def offered_in(self, history: History | None) -> list[Tool]:
        """Return the tools that this turn may call now or, without one, that any may. This never waits."""
        by_token = bool(history and (history.question.details or {}).get(BY_TOKEN))
        return [
            tool
            for server, tools in (self._offer.by_server.items() if self._offer else ())
            if server.is_up and (not history or server.entry.serves(history.owner.name, by_token=by_token))
            for tool in tools.values()
        ]

    @asynccontextmanager
    async def serving(
        self, entries: Sequence[ServerEntry], budget: int, persona: Persona, operators_tools: Sequence[Tool]
    ) -> AsyncIterator[None]:
        """Connect to the servers, and wait a little for them. On exit, disconnect and end the children.

        Raises `InvalidInput` if those that have answered have too many tools.
        """
        if not entries:
            yield
            return
        await asyncio.to_thread(importlib.import_module, "mcp")
        from assistant.mcp_client.connection import Connection, connected, first_attempts
        from assistant.mcp_client.offer import Offer, Room

        # A server's own log may hold credentials and what users wrote, which ours must not.
        servers = [Connection(entry, Path(os.devnull), self._on_change) for entry in entries]
        async with connected(servers):
            await first_attempts(servers, limits.MCP_START_SECONDS)
            offer = Offer(servers, Room(budget, persona.system_prompt, operators_tools))
            offer.require_room()
            self._offer = offer
            for server in servers:
                self._on_change(server)
            yield

    def _on_change(self, server: "Connection") -> None:
        if self._offer is None:
            return
        self._offer.update(server)
        if server.is_up:
            state = f"is connected. Tools offered: {len(self._offer.by_server[server])}."
            notes = [state, *self._offer.warnings[server]]
        else:
            why = server.problem or "it has not answered yet"
            notes = [f"is not available: {why}. It is tried again, and `threadkeep doctor` tells more."]
        for note in notes:
            if note not in self._logged.get(server, ()):
                level = logging.INFO if server.is_up and note is notes[0] else logging.WARNING
                log.log(level, "The MCP server %s %s", server.entry.name, note)
        self._logged[server] = notes
