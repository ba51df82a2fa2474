"""The binary layout of a DOC file, from Word 97 on: its text, and the properties of each stretch of it.

The names in brackets are those of Microsoft's specification, MS-DOC.
"""

import io
import struct
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

import olefile

from tools.readers import limits

_SIGNATURE = 0xA5EC
_ENCRYPTED, _USES_SECOND_TABLE = 0x0100, 0x0200
_IS_ONE_BYTE = 0x4000_0000
_PAGE_BYTES = 512
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_STORIES = ("body", "footnotes", "headers", "macros", "comments", "endnotes", "boxes")

Properties = dict[int, bytes]
"""Operands, by the code of the property that they set [Sprm]."""


class Entry(IntEnum):
    """Where the file's header lists a structure [FibRgFcLcb97]."""

    STYLES = 1
    FOOTNOTE_REFERENCES = 2
    FOOTNOTE_TEXTS = 3
    SECTIONS = 6
    MARGIN_TEXTS = 11
    CHARACTER_PAGES = 12
    PARAGRAPH_PAGES = 13
    FONTS = 15
    SETTINGS = 31
    PIECES = 33
    SHAPES = 40
    ENDNOTE_REFERENCES = 46
    ENDNOTE_TEXTS = 47
    BOX_TEXTS = 56
    LISTS = 73
    LIST_USES = 74


class Code(IntEnum):
    """The properties that bear on the text."""

    DELETED = 0x0800
    HAS_FORM_DATA = 0x0806
    BOLD = 0x0835
    STRUCK = 0x0837
    HIDDEN = 0x083C
    IN_TABLE = 0x2416
    ENDS_ROW = 0x2417
    ENDS_INNER_CELL = 0x244B
    ENDS_INNER_ROW = 0x244C
    LIST_DEPTH = 0x260A
    OUTLINE_LEVEL = 0x2640
    SCRIPT = 0x2A48
    STRUCK_TWICE = 0x2A53
    HAS_TITLE_PAGE = 0x300A
    HEADER_ROW = 0x3404
    PARAGRAPH_STYLE = 0x4600
    LIST = 0x460B
    OFFSET = 0x4845
    CHARACTER_STYLE = 0x4A30
    SIZE = 0x4A43
    FONT = 0x4A4F
    MORE_PROPERTIES = 0x6646
    TABLE_DEPTH = 0x6649
    DATA_POSITION = 0x6A03
    SYMBOL = 0x6A09
    CELLS = 0xD608


class Stretch(NamedTuple):
    """Text that has one set of properties."""

    start: int
    text: str
    character: Properties
    paragraph: Properties
    ends_paragraph: bool


class Cursor(io.BytesIO):
    """Reads little-endian values in order. Raises `struct.error` past the end."""

    def take(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.read(struct.calcsize(f"<{layout}")))

    def block(self, length_layout: str = "H", unit: int = 1) -> bytes:
        """Read a length, and that many units."""
        return self.read(self.take(length_layout)[0] * unit)

    def text(self) -> str:
        return self.block(unit=2).decode("utf-16-le", "replace")


def number(properties: Properties, code: Code, default: int = 0) -> int:
    return int.from_bytes(properties[code], "little", signed=True) if code in properties else default


def properties_in(data: bytes) -> Properties:
    """Parse a list of properties [grpprl]. A code's top bits give the size of its operand."""
    found, position = {}, 0
    while position + 2 < len(data):
        code = int.from_bytes(data[position : position + 2], "little")
        position += 2
        if code == Code.CELLS:
            size, position = int.from_bytes(data[position : position + 2], "little") - 1, position + 2
        elif (size := _OPERAND_BYTES[code >> 13] or 0) == 0:
            size, position = data[position], position + 1
        found[code] = data[position : position + size]
        position += size
    return found


def paragraph_properties_in(data: bytes) -> Properties:
    """Parse a style's number and the properties that follow it."""
    return {Code.PARAGRAPH_STYLE: data[:2]} | properties_in(data[2:])


def _ranges_in(data: bytes, size: int) -> list[tuple[int, int, bytes]]:
    """Parse a list of positions that is followed by a record for each range between them [Plc]."""
    cursor = Cursor(data)
    positions = cursor.take(f"{(len(data) - 4) // (4 + size) + 1}I") if data else ()
    return [(start, end, cursor.read(size)) for start, end in pairwise(positions)]


class DocFile:
    """An open DOC file. A position counts the characters of all its stories, such as body and notes."""

    def __init__(self, data: bytes) -> None:
        with olefile.OleFileIO(io.BytesIO(data)) as file:
            self._main = file.openstream("WordDocument").read()
            signature, flags = struct.unpack_from("<H8xH", self._main)
            if flags & _ENCRYPTED:
                raise limits.encrypted()
            if signature != _SIGNATURE:
                raise limits.unsupported_format("A .doc file from before Word 97")
            self._table = file.openstream("1Table" if flags & _USES_SECOND_TABLE else "0Table").read()
            self._data: bytes = file.openstream("Data").read() if file.exists("Data") else b""
            self.equations = {path[-2] for path in file.listdir() if path[1:][-1:] == ["Equation Native"]}
            """The names of the embedded objects that are equations."""
        lengths = struct.unpack_from(f"<{len(_STORIES)}I", self._main, 76)
        limits.check_text(sum(lengths))
        self.stories = dict(zip(_STORIES, pairwise([0, *accumulate(lengths)]), strict=True))
        self._characters = dict(self._formatted(Entry.CHARACTER_PAGES))
        self._paragraphs = dict(self._formatted(Entry.PARAGRAPH_PAGES))
        self._character_ends, self._paragraph_ends = sorted(self._characters), sorted(self._paragraphs)
        self._pieces, self._edits = self._piece_table()

    def structure(self, entry: Entry, *, is_open_ended: bool = False) -> bytes:
        start, length = struct.unpack_from("<II", self._main, 154 + 8 * entry)
        return bytes(self._table[start : None if is_open_ended and length else start + length])

    def ranges(self, entry: Entry, record_bytes: int) -> list[tuple[int, int, bytes]]:
        return _ranges_in(self.structure(entry), record_bytes)

    def sections(self) -> Iterator[Properties]:
        """Yield the properties of each section [Sepx]."""
        for _, _, record in self.ranges(Entry.SECTIONS, 12):
            start = int.from_bytes(record[2:6], "little")
            length = int.from_bytes(self._main[start : start + 2], "little")
            yield properties_in(self._main[start + 2 : start + 2 + length])

    def stretches(self, start: int, end: int) -> Iterator[Stretch]:
        """Yield the text between two positions. A paragraph's properties are those of its last stretch."""
        first_piece = max(bisect_right(self._pieces, start, key=lambda piece: piece[0]) - 1, 0)
        for piece_start, piece_end, record in self._pieces[first_piece:]:
            if piece_start >= end:
                break
            address, edit = struct.unpack("<2xIH", record)
            width, address = (1, (address ^ _IS_ONE_BYTE) // 2) if address & _IS_ONE_BYTE else (2, address)
            edited = self._edits[edit >> 1] if edit & 1 else {}
            at, stop = (
                address + (each - piece_start) * width
                for each in (max(start, piece_start), min(end, piece_end))
            )
            if stop > len(self._main):
                raise EOFError("The text is cut off.")
            while at < stop:
                character_end = _next(self._character_ends, at, stop)
                paragraph_end = _next(self._paragraph_ends, at, stop)
                until = min(character_end, paragraph_end, stop)
                yield Stretch(
                    piece_start + (at - address) // width,
                    self._main[at:until].decode("cp1252" if width == 1 else "utf-16-le", "replace"),
                    self._characters.get(character_end, {}) | edited,
                    self._paragraphs.get(paragraph_end, {}) | edited,
                    until == paragraph_end,
                )
                at = until

    def _piece_table(self) -> tuple[list[tuple[int, int, bytes]], list[Properties]]:
        """Return where the pieces of the text lie, and the properties that a fast save added [Clx]."""
        cursor, edits = Cursor(self.structure(Entry.PIECES)), []
        while cursor.take("B") == (1,):
            edits.append(properties_in(cursor.block()))
        return _ranges_in(cursor.block("I"), 8), edits

    def _formatted(self, entry: Entry) -> Iterator[tuple[int, Properties]]:
        """Yield the address at which each run or paragraph ends, with its properties [Fkp]."""
        is_paragraphs = entry == Entry.PARAGRAPH_PAGES
        size = 13 if is_paragraphs else 1
        for _, _, page_number in self.ranges(entry, 4):
            start = int.from_bytes(page_number, "little") % 2**22 * _PAGE_BYTES
            page = self._main[start : start + _PAGE_BYTES]
            for _, end, record in _ranges_in(page[: 4 + page[-1] * (4 + size)], size):
                cursor = Cursor(page[2 * record[0] :])
                if not record[0]:
                    yield end, {}
                else:
                    yield (
                        end,
                        self._paragraph_at(cursor) if is_paragraphs else properties_in(cursor.block("B")),
                    )

    def _paragraph_at(self, cursor: Cursor) -> Properties:
        (words,) = cursor.take("B")
        found = paragraph_properties_in(cursor.read(2 * words - 1) if words else cursor.block("B", 2))
        if Code.MORE_PROPERTIES in found:
            found |= properties_in(self.data_at(number(found, Code.MORE_PROPERTIES)).block())
        return found

    def data_at(self, address: int) -> Cursor:
        """Return a cursor in the stream that holds pictures, form fields and long lists of properties."""
        cursor = Cursor(self._data)
        cursor.seek(address)
        return cursor


def _next(ends: list[int], address: int, default: int) -> int:
    index = bisect_right(ends, address)
    return ends[index] if index < len(ends) else default
