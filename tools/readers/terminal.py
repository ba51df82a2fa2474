"""Cleaning what a program wrote to a terminal, such as a log, of colour codes and overwritten progress."""

import codecs
import re

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*+[ -/]*+[@-~]\x0f?"  # Colours, and moves of the cursor.
    r"|\x1b\][^\x07\x1b\n]*+(?:\x07|\x1b\\)"  # The window's title, and the target of a link.
    r"|\x1b[78=>Mc]|\x07"
)
_CHARACTER_SET = re.compile(rb"\x1b[()][0AB]")
_COLOUR = re.compile(rb"\x1b\[[0-9;]++m")
_HOLE = re.compile(rb"\0{16,}+")
"""What a crash, or the rotation of a log that is still open, leaves in it."""
_ERASED = re.compile(r"[^\x08\n]\x08")
_RETURNS = re.compile(r"\r(?!\n)")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_PERCENTAGE = re.compile(r"\d ?%")


def as_displayed(data: bytes) -> bytes:
    """Return the text that a terminal's output shows. Other text, in any encoding, stays as it is."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and not data.startswith(
        codecs.BOM_UTF32_LE
    ):
        data = data.decode("utf-16", "replace").encode("utf-8-sig")
    if b"\0" in data:
        data = data.replace(b"\0", b"") if _COLOUR.search(data) else _HOLE.sub(b"", data)
    if b"\0" in data:
        return data
    if b"\x1b$" not in data:  # Japanese mail switches its character set in the same way.
        data = _CHARACTER_SET.sub(b"", data)
    text, escapes = _ESCAPES.subn("", data.decode(errors="surrogateescape"))
    if "\x08" in text:
        text = _ERASED.sub("", text).replace("\x08", "")
    # Old Macs end every line with a carriage return alone.
    if _RETURNS.search(text) and (escapes or "\n" in text):
        text = "\n".join(_last_states(line, is_terminal=escapes > 0) for line in text.split("\n"))
    return text.encode(errors="surrogateescape")


def _last_states(line: str, *, is_terminal: bool) -> str:
    """Keep only the last state of each counter in a line that was written over. Other text gets a line."""
    kept: list[str] = []
    for state in line.strip("\r").split("\r"):
        is_counter = is_terminal or _PERCENTAGE.search(state)
        if kept and is_counter and _NOT_LETTERS.sub("", kept[-1]) == _NOT_LETTERS.sub("", state):
            kept.pop()
        kept.append(state)
    return "\n".join(kept)
