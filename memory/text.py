"""Cleaning text on entry, quoting it in prompts, and shortening it for display."""

import re

Span = tuple[int, int]

CELL_BREAK = " | "
"""What stands between the cells of a table's row."""

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which databases reject. Offsets are unchanged."""
    return _UNSTORABLE.sub("\ufffd", text)


def quote(tag: str, text: str) -> str:
    """Wrap untrusted text in a tag for a prompt, so that it can neither close the tag nor end the message.

    Markup that could do either only loses its bracket: an escape would add tokens that callers have not
    counted.
    """
    defused = re.sub(rf"(?i)<++(?=\s*+/\s*+{tag}|\|\w+\|>)|(<+)", r"\1", text)
    return f"<{tag}>\n{defused}\n</{tag}>"


def counted(number: int, noun: str) -> str:
    """Return an English count, such as "1 model call" or "1,200 tokens"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ellipsise(text: str, max_chars: int) -> str:
    """Put text on one line, and cut it to `max_chars` with an ellipsis.

    `textwrap.shorten` cuts only at spaces, so it would drop a whole line of Chinese.
    """
    line = " ".join(text.split())
    return line if len(line) <= max_chars else line[: max_chars - 1] + "…"
