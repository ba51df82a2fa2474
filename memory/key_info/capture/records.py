"""Telling the lines that a program wrote, such as a log or a mail's header, from a person's words."""

import re

_REACH_CHARS = 400
_RECORD = re.compile(
    # A time stamp as ISO 8601, syslog or a web server writes it.
    r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|^\W{0,2}(?:[A-Z][a-z]{2} +\d\d? )?|/\d{4}:)\d\d:\d\d:\d\d"
    r"|^\W{0,2}\d{1,4}[-/.]\d\d?[-/.]\d{1,4},?[T ]\d\d?:\d\d"
    # A log level.
    r"|\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b[]:]? +\S*[=[\].:]|^\W?(?:DEBUG|INFO|WARN|ERROR)\b"
    r"|\[(?i:debug|info|warn|warning|error)\]"
    # Fields, as in logfmt or JSON.
    r"""|\b\w{1,40}=[^\s=]+[ ,;&]+[\w.]+=|[{,]\s*"[\w.-]+"\s*:|^\s+"[\w.-]+":"""
    # A frame of a stack trace, and a mail's header or quoted line.
    r"""|^\s+(?:at \S+ ?\(|File ")|^(?:From|To|Cc|Bcc|Reply-To): .*@|^> """,
    re.MULTILINE,
)


def is_in_record(text: str, at: int) -> bool:
    """Return whether a place in a text lies in a record.

    A person may lead up to a record on the same line, so alone it starts at its first mark.
    """
    first, last = max(at - _REACH_CHARS, 0), at + _REACH_CHARS
    start = max(text.rfind("\n", first, at) + 1, first)
    end = last if (found := text.find("\n", at, last)) < 0 else found
    if not (mark := _RECORD.search(text, start, end)):
        return False
    has_others = _RECORD.search(text, first, start) or _RECORD.search(text, end, end + _REACH_CHARS)
    return mark.start() <= at or bool(has_others)


def without_records(text: str) -> str:
    """Return a text with each line cut off where a record starts."""
    marked = ((line, _RECORD.search(line, 0, _REACH_CHARS)) for line in text.splitlines())
    return "\n".join(filter(None, (line[: mark.start()].strip() if mark else line for line, mark in marked)))
