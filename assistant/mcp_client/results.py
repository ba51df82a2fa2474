"""Turning a server's result into text for a model."""

import json
import re
from collections.abc import Iterable
from typing import Any, assert_never

from mcp import types

from assistant.mcp_client.credentials import hide
from memory.llm.model import json_values
from memory.llm.tokens import clip, count_tokens

_CUT = "\n[The rest of the result was cut off.]"


def as_text(result: types.CallToolResult, credentials: Iterable[str], max_tokens: int) -> str:
    """Return the result within `max_tokens`, with the credentials hidden. What is not text is only named."""
    text = "\n".join(map(_block_text, result.content))
    if result.structured_content is not None and clip(text, max_tokens) == text:
        data = _without(result.structured_content, {text, *map(_encoded_file, result.content)} - {""})
        if not (text and all(_is_in(text, value) for value in set(json_values(data)))):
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


def _encoded_file(block: types.ContentBlock) -> str:
    match block:
        case types.ImageContent() | types.AudioContent():
            return block.data
        case types.EmbeddedResource(resource=types.BlobResourceContents(blob=blob)):
            return blob
    return ""


def _without(data: Any, texts: set[str]) -> Any:
    """Return structured content without these texts, which servers repeat from a result's other parts."""

    def is_kept(value: Any) -> bool:
        return not (isinstance(value, str) and value in texts)

    if isinstance(data, dict):
        return {key: _without(each, texts) for key, each in data.items() if is_kept(each)}
    return [_without(each, texts) for each in data if is_kept(each)] if isinstance(data, list) else data


def _is_in(text: str, value: Any) -> bool:
    """Return whether the text holds a structured value. Some servers put only a remark there."""
    spellings = (str(value), json.dumps(value).strip('"'), json.dumps(value, ensure_ascii=False))
    if isinstance(value, str):
        return any(each in text for each in spellings)
    return any(re.search(rf"(?<![\d.-]){re.escape(each)}(?!\.?\d)", text) for each in spellings)
