"""Trying each listed server once, for `threadkeep doctor`."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from assistant import limits
from assistant.mcp_client.connection import Connection, connected, first_attempts
from assistant.mcp_client.credentials import hide, spellings
from assistant.mcp_client.entry import ServerEntry
from assistant.mcp_client.offer import Offer, Room
from memory.errors import InvalidInput

_OUTPUT_CHARS = 600

_Note = tuple[Literal["ok", "warning", "failed"], str]


async def examine_servers(entries: Sequence[ServerEntry], room: Room) -> list[_Note]:
    """Connect to the servers, and return a note on each, with its tools, and on their fit. No tool is run."""
    with tempfile.TemporaryDirectory(prefix="threadkeep-mcp-") as folder:
        servers = [
            Connection(entry, Path(folder, str(at)), lambda _: None) for at, entry in enumerate(entries)
        ]
        async with connected(servers, retries=False):
            await first_attempts(servers, limits.MCP_CONNECT_SECONDS)
            offer = Offer(servers, room)
            notes = [note for server in servers for note in _notes_on(server, offer)]
    try:
        offer.require_room()
    except InvalidInput as error:
        notes.append(("failed", error.message))
    return notes


def _notes_on(server: Connection, offer: Offer) -> Iterator[_Note]:
    name, tools = server.entry.name, offer.by_server[server]
    if server.is_up:
        shown = [
            f"{listed}{'' if tool.name == listed else f' as {tool.name}'} ({tool.tokens} tokens)"
            for listed, tool in tools.items()
        ]
        count = f"{len(tools)} of its {len(server.tools)} tools"
        yield (
            "ok" if tools else "warning",
            _printable(f"{name} offers {count}: {', '.join(shown) or 'none'}."),
        )
    else:
        yield (
            "failed",
            f"{name} is not available: {server.problem or 'it did not answer in time'}.{_output(server)}",
        )
    for warning in offer.warnings[server]:
        yield "warning", _printable(f"{name} {warning}")


def _output(server: Connection) -> str:
    """Return the end of what a child wrote to its standard error, without the value of any variable."""
    entry = server.entry
    written = server.errors.read_text("utf-8", "replace") if server.errors.exists() else ""
    written = hide(written, spellings([*entry.credentials, *entry.environment.values()])).strip()
    return f" It wrote: {_printable(' '.join(written[-_OUTPUT_CHARS:].split()))}" if written else ""


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
