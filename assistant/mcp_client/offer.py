"""Choosing and naming the servers' tools that a model is offered, within the budget."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mcp import types

from assistant import limits
from assistant.mcp_client.connection import Connection
from assistant.mcp_client.entry import matches
from assistant.mcp_client.server_tool import server_tool, unused_name
from assistant.persona import BUILT_IN_TOOL_NAMES
from memory.errors import InvalidInput
from memory.llm.tokens import count_tokens
from memory.text import ellipsise
from tools.tool import Tool

_LIST_CHARS = 1000
NOT_FOR_TOKENS = (
    "offers all its tools to the service key and Slack, and none to a user's token, as in the web page. "
    "To choose, give it allowedTools or owners."
)

_Tools = dict[Connection, dict[str, Tool]]
"""Each server's tools, by the server's name for them."""


@dataclass(frozen=True, slots=True)
class Room:
    """What the servers' tools have to fit beside."""

    budget: int
    instructions: str
    operators_tools: Sequence[Tool]

    def excess(self, tools: _Tools) -> str | None:
        """Say how the tools exceed the room, if they do. Half of it is kept for the conversation."""
        groups = [(server.entry.name, [*each.values()]) for server, each in tools.items() if each]
        if not groups:
            return None
        groups += [("your own", [*self.operators_tools])] if self.operators_tools else []
        together = [tool for _, group in groups for tool in group]
        room = max(self.budget - count_tokens(self.instructions), 0) // 2
        if len(together) > limits.OPERATORS_TOOLS:
            excess = f"There are {len(together)}, and at most {limits.OPERATORS_TOOLS} are allowed. Allow"
        elif _tokens(together) > room:
            excess = (
                f"Their definitions take {_tokens(together):,} tokens, and a budget of {self.budget:,} "
                f"has room for {room:,}. Raise --context-tokens, or allow"
            )
        else:
            return None
        shares = "; ".join(f"{name}: {len(group)} in {_tokens(group):,} tokens" for name, group in groups)
        return (
            f'Too many tools ({shares}). {excess} fewer with "allowedTools": ["name", ...] '
            "in a server's entry. `threadkeep doctor` lists them."
        )


class Offer:
    """The servers' tools, in the order of the file. A server that is down keeps its names and its room."""

    def __init__(self, servers: Sequence[Connection], room: Room) -> None:
        self._room = room
        self.warnings: dict[Connection, list[str]] = {}
        self._allowed = {each: self._select(each) for each in servers}
        self.by_server = self._named(self._allowed)

    def require_room(self) -> None:
        """Raise `InvalidInput` if the definitions do not fit."""
        if excess := self._room.excess(self.by_server):
            raise InvalidInput(excess)

    def update(self, server: Connection) -> None:
        """Take in a server's new list. If that does not fit, it keeps the tools that it had."""
        allowed = self._allowed | {server: self._select(server)}
        if allowed == self._allowed:
            return
        tools = self._named(allowed)
        if excess := self._room.excess(tools):
            self.warnings[server].append(f"has new tools, which are left out. {excess}")
        else:
            self._allowed, self.by_server = allowed, tools

    def _select(self, server: Connection) -> list[types.Tool]:
        """Return the server's tools that the operator allows, and note what is amiss in the entry."""
        entry, names = server.entry, [tool.name for tool in server.tools]
        warnings = self.warnings[server] = [] if entry.serves_tokens else [NOT_FOR_TOKENS]
        if not names:
            return []

        def unmatched(patterns: list[str]) -> str:
            return ", ".join(each for each in patterns if not any(matches(name, each) for name in names))

        listed = f"Its tools are: {ellipsise(', '.join(names), _LIST_CHARS)}."
        if unknown := unmatched(entry.allowed_tools):
            warnings.append(f"has no tool {unknown}, which allowedTools names. {listed}")
        if unknown := unmatched(entry.disabled_tools):
            # A slip of the pen must not offer the very tool that was to be withheld.
            warnings.append(f"has no tool {unknown}, which disabledTools names, so it offers none. {listed}")
            return []
        return [
            tool
            for tool in server.tools
            if any(matches(tool.name, each) for each in entry.allowed_tools)
            and not any(matches(tool.name, each) for each in entry.disabled_tools)
        ]

    def _named(self, allowed: dict[Connection, list[types.Tool]]) -> _Tools:
        """Make the tools. Each keeps its own name unless another has it, and is then `server__tool`."""
        taken = {*BUILT_IN_TOOL_NAMES, *(tool.name for tool in self._room.operators_tools)}
        uses = Counter([*taken, *(tool.name for tools in allowed.values() for tool in tools)])
        named: _Tools = {server: {} for server in allowed}
        for server, tools in allowed.items():
            for tool in tools:
                wanted = tool.name if uses[tool.name] == 1 else f"{server.entry.name}__{tool.name}"
                taken.add(name := unused_name(wanted, taken))
                named[server][tool.name] = server_tool(server, tool, name)
        return named


def _tokens(tools: Sequence[Tool]) -> int:
    return sum(tool.tokens for tool in tools)
