"""Marking a user's words in a prompt, so that neither a name nor the text passes for someone else's."""

import re
from collections.abc import Collection

from memory.store.tables import shorten_name

# These match the labels and tags that our own prompts are written with, and are not meant to read prose.
_LINE_BREAK = r"[\n\r\v\f\x85\u2028\u2029]"
_BEFORE_A_LABEL = re.compile(
    _LINE_BREAK + r"(?=[ \t]{0,8}(?:\[\d{4}-\d\d-\d\d[^\]\n]{0,200}\] [^\n:]{1,80}"
    r"|(?:assistant|ai|agent|human agent[^\n:]{0,80}|system|note|tool|user \"[^\n\"]{1,80}\")):)",
    re.IGNORECASE,
)
_MEMORY_TAG = re.compile(
    r"<(?=/?(?:summaries|earlier_conversations|owed|key_info|recall|tool_result)>)", re.IGNORECASE
)


def user_label(name: str | None) -> str:
    """Return a user's label for a prompt: `User`, or `User "Ada"`.

    People choose their own names, so a name never stands in for the role.
    """
    short = shorten_name(name).replace('"', "'")
    return f'User "{short}"' if short else "User"


def tool_label(name: str | None) -> str:
    """Return the label of a tool's result, which must not pass for something that a person said."""
    return f"Result of the tool {shorten_name(name)}".rstrip()


def join_false_labels(text: str, speakers: Collection[str] = ()) -> str:
    """Join each line that starts like another speaker's to the line before. Offsets do not change.

    It is for a user's text in a block where one message follows another, each after its label. `speakers`
    are the names that stand there as labels without a date.
    """
    if speakers:
        text = re.sub(
            rf"(?i){_LINE_BREAK}(?=[ \t]{{0,8}}(?:{'|'.join(map(re.escape, speakers))}):)", " ", text
        )
    return _BEFORE_A_LABEL.sub(" ", text)


def defuse_memory_tags(text: str) -> str:
    """Swap the bracket of each tag that would make a user's message look like the assistant's own memory."""
    return _MEMORY_TAG.sub("\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}", text)
