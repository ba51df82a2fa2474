"""Finding the credentials in a server's entry, and hiding them in whatever the server sends back."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from urllib.parse import quote, unquote

HIDDEN = "[hidden]"
_SHORTEST = 6
"""Hiding a shorter value would garble ordinary text."""
_SECRET_NAME = re.compile(
    r"(?i)key|token|secret|passw|auth(?!ors?(?![a-z]))|credential|cookie|(?<![a-z])(pat|pass|pwd|sig)\b"
)
_RANDOM_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=.-]{16,}")
_ASSIGNMENT = re.compile(r"([\w-]+)(?:=|:(?!//))\s*(.+)")
_URL_USER = re.compile(r"://([^/:@\s]*):?([^/\s]*)@")
_URL_PARAMETER = re.compile(r"[?&]([^=&#]+)=([^&#]+)")
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")


def credentials_in(
    variables: Iterable[tuple[str, str]], headers: Mapping[str, str], arguments: Sequence[str], url: str
) -> list[str]:
    """Return every header's value, and the other values whose name or form is a credential's.

    Not every variable counts, since a tool's result may well name the folder that one of them sets.
    """
    options = [(name, value) for name, value in pairwise(arguments) if name.startswith("-")]
    options += [(given[1], given[2]) for each in arguments if (given := _ASSIGNMENT.fullmatch(each))]
    named = [*variables, *options, *(("", part) for part in url.partition("?")[0].split("/")[3:])]
    found = {value for name, value in headers.items() if name.lower() not in _PLAIN_HEADERS}
    for text in (url, *arguments, *(value for _, value in named)):
        found.update(password or user for user, password in _URL_USER.findall(text))
        named += _URL_PARAMETER.findall(text)
    found.update(
        value
        for name, value in named
        if (_SECRET_NAME.search(name) or _RANDOM_VALUE.fullmatch(value)) and not value.startswith("--")
    )
    # The token in "Bearer token" may come back by itself.
    return spellings(found | {value.split()[-1] for value in found if value.strip()})


def spellings(values: Iterable[str]) -> list[str]:
    """Return the values as they are, and as JSON or a URL would spell them, with the longest first."""
    spelt: set[str] = set()
    for value in values:
        spelt.update((value, unquote(value), quote(value, safe="", errors="replace")))
        spelt.update(json.dumps(value, ensure_ascii=escapes)[1:-1] for escapes in (True, False))
    return sorted((each for each in spelt if len(each) >= _SHORTEST), key=len, reverse=True)


def hide(text: str, credentials: Iterable[str]) -> str:
    """Replace each of the credentials in the text."""
    for each in credentials:
        text = text.replace(each, HIDDEN)
    return text
