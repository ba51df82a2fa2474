"""Collecting the reasoning and signatures that a provider wants back with a tool's result."""

import json

from memory.llm.model import Json
from memory.text import clean

_TEXTS = ("reasoning_content", "reasoning")
_BLOCK_LISTS = ("thinking_blocks", "reasoning_items", "reasoning_details")
"""Anthropic's, OpenAI's and OpenRouter's."""
REASONING_FIELDS = frozenset({*_TEXTS, *_BLOCK_LISTS})

_FIELDS_TO_READ = REASONING_FIELDS | {"provider_specific_fields"}
_BLOCK_TEXTS = ("thinking", "text", "summary")


class Reasoning:
    """Joins the streamed fragments of a reply's reasoning, under the names that the provider gave them."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._blocks: dict[str, list[Json]] = {}

    @property
    def text(self) -> str:
        return max(("".join(pieces) for pieces in self._texts.values()), key=len, default="")

    def __bool__(self) -> bool:
        return bool(self._texts or self._blocks)

    def add(self, part: Json) -> None:
        """Collect the reasoning in a message, or in a streamed piece of one."""
        if _FIELDS_TO_READ.isdisjoint(part):
            return
        for name in _TEXTS:
            if (piece := part.get(name)) and isinstance(piece, str):
                self._texts.setdefault(name, []).append(piece)
        for name in _BLOCK_LISTS:
            for fragment in part.get(name) or (part.get("provider_specific_fields") or {}).get(name) or ():
                _add_block_fragment(self._blocks.setdefault(name, []), fragment)

    def as_fields(self) -> Json:
        """Return the fields to add to the assistant's message when it is sent back."""
        return storable({name: "".join(pieces) for name, pieces in self._texts.items()} | self._blocks)


def storable(fields: Json) -> Json:
    """Return a copy of the fields without the characters that a database cannot store."""
    copy: Json = json.loads(clean(json.dumps(fields, ensure_ascii=False)))
    return copy


def _add_block_fragment(blocks: list[Json], fragment: Json) -> None:
    """Join a fragment to the last block if it continues that one, or else start a new block.

    A block's text comes in fragments, and its signature ends it. Encrypted blocks come whole.
    """
    last = blocks[-1] if blocks else {}
    name = next((name for name in _BLOCK_TEXTS if isinstance(last.get(name), str)), None)
    is_same = all(last.get(field) == fragment.get(field) for field in ("type", "index"))
    if name is None or not is_same or last.get("signature"):
        blocks.append({field: value for field, value in fragment.items() if value is not None})
        return
    text = fragment.get(name) or ""
    # With the signature, litellm may repeat the whole text.
    whole = text if fragment.get("signature") and text == last[name] else last[name] + text
    last |= {field: value for field, value in fragment.items() if value} | {name: whole}
