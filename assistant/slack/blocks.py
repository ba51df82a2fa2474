"""Slack's blocks for text that must be shown as it is: an agent's message, or a note about a handoff.

Slack has no escape for its `*`, `_` and `~`, but it parses nothing in the elements of a rich text block.
"""

import re
from collections.abc import Iterator

from assistant.slack.buttons import ASSISTANT
from assistant.slack.markup import PAGE_CHARS, escape, split_verbatim
from memory.llm.model import Json

_ADDRESS = re.compile(r"(https?://[A-Za-z0-9][\w.~:/?#@!$&*+,;=%-]{0,1000}[\w/=])", re.ASCII)
_BACK_BUTTON = {
    "type": "button",
    "action_id": ASSISTANT,
    "text": {"type": "plain_text", "text": "Back to the assistant"},
}


def agent_posts(name: str, text: str, block_id: str) -> list[Json]:
    """Return the arguments of the posts that show an agent's message, each under the agent's name."""
    heading = _text(f"{name}\n", "bold")
    return [
        _post(f"{name}: {page}", [heading, *_with_links(page)], block_id) for page in split_verbatim(text)
    ]


def note_post(text: str, block_id: str, *, has_button: bool) -> Json:
    """Return the arguments of the post that shows a note, with or without the button that ends a handoff."""
    post = _post(text, [_text(text, "italic")], block_id)
    if has_button:
        post["blocks"].append({"type": "actions", "elements": [_BACK_BUTTON]})
    return post


def _post(notification: str, elements: list[Json], block_id: str) -> Json:
    section = {"type": "rich_text_section", "elements": elements}
    return {
        "text": escape(notification)[:PAGE_CHARS],
        "mrkdwn": False,
        "blocks": [{"type": "rich_text", "block_id": block_id, "elements": [section]}],
    }


def _text(text: str, style: str) -> Json:
    return {"type": "text", "text": text, "style": {style: True}}


def _with_links(text: str) -> Iterator[Json]:
    """Yield the elements of a text, in which each web address is a link that shows itself."""
    for at, piece in enumerate(_ADDRESS.split(text)):
        if at % 2:
            yield {"type": "link", "url": piece, "text": piece}
        elif piece:
            yield {"type": "text", "text": piece}
