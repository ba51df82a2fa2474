"""Reading the file that lists the operator's MCP servers."""

import json
import re
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from assistant.mcp_client.entry import COMMENT_MARKS, ServerEntry, read_entry
from memory.errors import InvalidInput
from memory.llm.model import Json

_STRING = r'("(?:\\.|[^"\\\n])*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)\*/")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")
_EDITOR_FOLDERS = (".vscode", ".cursor")
_LIMITING_KEYS = ("allowedTools", "disabledTools", "owners")


def load_servers(path: Path | None) -> list[ServerEntry]:
    """Return the servers that the file lists and does not turn off, in its order."""
    if path is None:
        return []
    try:
        listed = _servers_in(_parse(path.read_bytes()))
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}.") from None
    # Relative paths start from the file's folder, or from the editor's workspace.
    folder = path.absolute().parent
    folder = folder.parent if folder.name in _EDITOR_FOLDERS else folder
    entries = []
    for name, fields in listed.items():
        if name.startswith(COMMENT_MARKS) and isinstance(fields, str):
            continue
        try:
            entries.append(read_entry(name, fields, folder))
        except InvalidInput as error:
            raise InvalidInput(f"{path}, server {name}: {error}") from None
    return [entry for entry in entries if entry]


def _parse(data: bytes) -> Any:
    """Parse JSON with the comments and trailing commas that editors allow.

    A JSON5 parser would also take "C:\\Users", and silently drop the backslash.
    """
    try:
        text = data.decode(json.detect_encoding(data))
        for pattern in (_COMMENT, _LAST_COMMA):
            text = pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
        return json.loads(text, object_pairs_hook=_without_repeats)
    except UnicodeDecodeError:
        raise InvalidInput("it must be saved as UTF-8.") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InvalidInput(f"it is not JSON at {place}: {error.msg.removesuffix(' at')}.") from None
    except RecursionError:
        raise InvalidInput("it is nested too deeply.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1 and not key.startswith(COMMENT_MARKS):
            raise InvalidInput(f"{key} stands twice in one object.")
    return dict(pairs)


def _servers_in(document: Any) -> Json:
    """Return the entries by name, from wherever the program that wrote the file keeps them."""
    match document:
        case {"mcpServers": dict(), "servers": dict()}:
            raise InvalidInput("it has both mcpServers and servers. Move them all into mcpServers.")
        case {"mcpServers": dict(listed)} | {"servers": dict(listed)} | {"mcp": {"servers": dict(listed)}}:
            for key in document:
                if get_close_matches(key, _LIMITING_KEYS, cutoff=0.8):
                    raise InvalidInput(f"{key} belongs in the entry of each server that it is for.")
            return listed
        case dict() if any(
            isinstance(each, dict) and {"command", "url"} & {*each} for each in document.values()
        ):
            return document
    raise InvalidInput('it must have the form {"mcpServers": {"name": {"command": ...}}}.')
