"""Cleaning text on entry, and quoting it in prompts."""

import re

Span = tuple[int, int]

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CLOSING_OR_CONTROL_TAG = re.compile(r"<(?=\s*/|\|)")


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which databases reject. Offsets are unchanged."""
    return _UNSTORABLE.sub("\ufffd", text)


def quote(tag: str, text: str) -> str:
    """Wrap untrusted text for a prompt, so that it cannot close its own or an enclosing tag."""
    return f"<{tag}>\n{_CLOSING_OR_CONTROL_TAG.sub('‹', text)}\n</{tag}>"
