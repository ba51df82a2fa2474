"""Parsing RTF into nested groups of control words and text, and reading its tables of fonts and styles."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    rb"\\([a-zA-Z]{1,32})(-?\d{1,10})? ?|((?:\\'[0-9a-fA-F]{2}|\\[\\{}]|[^\\{}])++)|\\(.)|([{}])", re.DOTALL
)
_ESCAPE = re.compile(rb"\\'(..)|\\(.)|[\r\n]")
_CODE_PAGES_BY_CHARSET = {
    0: 1252,
    2: 28591,
    77: 10000,
    128: 932,
    129: 949,
    130: 1361,
    134: 936,
    136: 950,
    161: 1253,
    162: 1254,
    163: 1258,
    177: 1255,
    178: 1256,
    186: 1257,
    204: 1251,
    222: 874,
    238: 1250,
    255: 850,
}
_ENCODINGS = {10000: "mac_roman", 28591: "latin_1", 65001: "utf_8"}


class Control(NamedTuple):
    """A control word or symbol, such as `\\fs24`."""

    name: str
    value: int | None = None


class Group(list["Group | Control | bytes"]):
    """What stands between a pair of braces."""

    @property
    def name(self) -> str:
        """Its first control word, which says what the group is for."""
        return next((each.name for each in self[:2] if isinstance(each, Control) and each.name != "*"), "")

    @property
    def is_optional(self) -> bool:
        """Whether a reader that does not know the group must skip it."""
        return self[:1] == [Control("*")]

    def groups(self, name: str | None = None) -> Iterator["Group"]:
        """Yield the groups with this name at any depth, or else all that lie directly within."""
        for each in self:
            if isinstance(each, Group):
                yield from [each] if name in (None, each.name) else each.groups(name)

    def values(self) -> dict[str, int]:
        """Return the values of the control words that lie directly within. One without a value gives 1."""
        controls = (each for each in self if isinstance(each, Control))
        return {name: 1 if value is None else value for name, value in controls}


class RtfFont(NamedTuple):
    name: str
    encoding: str


def parse(data: bytes) -> Group:
    """Return the document's group. Raises `ValueError` if the file is no RTF, or is cut off."""
    if not data.lstrip().startswith(b"{\\rtf"):
        raise ValueError("not RTF")
    stack, position = [Group()], data.index(b"{") + 1
    last_brace = data.rfind(b"}")
    while token := _TOKEN.match(data, position):
        word, value, text, symbol, brace = token.groups()
        position = token.end()
        if word == b"bin":
            position += max(int(value or 0), 0)
        elif word or symbol:
            stack[-1].append(Control((word or symbol).decode("latin_1"), int(value) if value else None))
        elif brace == b"{":
            stack.append(Group())
            stack[-2].append(stack[-1])
        elif brace and len(stack) > 1:
            stack.pop()
        elif brace:
            if position > last_brace:  # Until then, a brace too many must not end the text.
                return stack[0]
        elif text := _ESCAPE.sub(_unescaped, text):
            stack[-1].append(text)
    raise ValueError("cut off")


def encoding_of(document: Group) -> str:
    values = document.values()
    return _encoding(values.get("ansicpg") or (10000 if "mac" in values else 1252))


def fonts_of(document: Group) -> dict[int, RtfFont]:
    """Return the document's fonts by number. An entry may stand in a group of its own, or not."""
    default = encoding_of(document)
    fonts, values, name = {}, dict[str, int](), b""
    table = next(document.groups("fonttbl"), Group())
    for each in (inner for outer in table for inner in (outer if isinstance(outer, Group) else [outer])):
        if isinstance(each, Control):
            if each.name == "f":
                values, name = {}, b""
            values[each.name] = each.value or 0
        elif isinstance(each, bytes) and "f" in values:
            name += each
            page = values.get("cpg") or _CODE_PAGES_BY_CHARSET.get(values.get("fcharset", 1))
            encoding = _encoding(page) if page else default
            fonts[values["f"]] = RtfFont(name.decode("latin_1").partition(";")[0].strip(), encoding)
    return fonts


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 16)]) if escape[1] else escape[2] or b""


def _encoding(code_page: int) -> str:
    try:
        return codecs.lookup(_ENCODINGS.get(code_page, f"cp{code_page}")).name
    except LookupError:
        return "cp1252"
