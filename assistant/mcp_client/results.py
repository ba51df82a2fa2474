"""Turning a server's result into text for a model."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, assert_never

from mcp import types

from assistant.mcp_client.credentials import hide
from memory.llm.tokens import clip, count_tokens

_CUT = "\n[The rest of the result was cut off.]"
_SAMPLED_VALUES = 50


def as_text(result: types.CallToolResult, credentials: Iterable[str], max_tokens: int) -> str:
    """Return the result within `max_tokens`, with the credentials hidden. What is not text is only named."""
    text = "\n".join(map(_block_text, result.content))
    if (data := result.structured_content) is not None and not (text and _repeats(text, data)):
        if text and isinstance(data, dict):
            data = {key: value for key, value in data.items() if value != text}
        text = f"{text}\n{json.dumps(data, ensure_ascii=False, separators=(',', ':'))}".lstrip("\n")
    text = hide(text, credentials)
    if result.is_error:
        text = f"Error: {text.removeprefix('Error: ') or 'the tool failed.'}"
    if len(clip(text, max_tokens)) < len(text):
        return clip(text, max_tokens - count_tokens(_CUT) - 1) + _CUT
    return text if text.strip() else "The tool finished, and returned nothing."


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return f"[A file of type {block.mime_type}, which cannot be shown here.]"
        case types.ResourceLink():
            return " ".join(filter(None, (f"[Link: {block.name}, {block.uri}]", block.description)))
        case types.EmbeddedResource(resource=resource):
            if isinstance(resource, types.TextResourceContents):
                return f"[{resource.uri}]\n{resource.text}"
            return f"[{resource.uri}: a file of type {resource.mime_type}, which cannot be shown here.]"
        case _:
            assert_never(block)


def _repeats(text: str, data: Any) -> bool:
    """Return whether the text holds the structured content. Some servers put only a remark there."""
    return all(
        str(value) in text
        or json.dumps(value).strip('"') in text
        or json.dumps(value, ensure_ascii=False) in text
        for value in islice(_values(data), _SAMPLED_VALUES)
    )


def _values(data: Any) -> Iterator[Any]:
    if isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _values(each)
    elif data is not None:
        yield data
