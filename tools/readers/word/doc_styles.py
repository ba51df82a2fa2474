"""A DOC file's fonts, styles and lists, which say how each paragraph and run looks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tools.readers.body.numbering import ListLevel, NumberedList
from tools.readers.body.parts import Font
from tools.readers.symbol_fonts import as_shown
from tools.readers.word.doc_file import (
    Code,
    Cursor,
    DocFile,
    Entry,
    Properties,
    number,
    paragraph_properties_in,
    properties_in,
)
from tools.readers.word.styles import heading_rank, lineage

_BUILT_IN_NAMES = {**{level: f"heading {level}" for level in range(1, 10)}, 62: "title", 74: "subtitle"}
_NUMBER_STYLES = {
    1: "upperRoman",
    2: "lowerRoman",
    3: "upperLetter",
    4: "lowerLetter",
    22: "decimalZero",
    23: "bullet",
    **dict.fromkeys((10, 11, 33, 35, 37, 39), "chineseCounting"),
    30: "ideographTraditional",
    34: "ideographLegalTraditional",
    38: "chineseLegalSimplified",
    255: "none",
}
_SWITCHES = {
    Code.BOLD: "is_bold",
    Code.STRUCK: "is_struck",
    Code.STRUCK_TWICE: "is_struck_twice",
    Code.HIDDEN: "is_hidden",
    Code.DELETED: "is_deleted",
}
_AS_INHERITED, _OPPOSITE = b"\x80", b"\x81"
_LEVEL_NUMBER = re.compile("[\x00-\x08]")
_PARAGRAPH_KIND, _CHARACTER_KIND = 1, 2


class _DocStyle(NamedTuple):
    name: str
    parent: int
    paragraph: Properties
    character: Properties


class DocStyles:
    def __init__(self, file: DocFile) -> None:
        self._fonts = dict(enumerate(_font_names(file)))
        self._styles = dict(_styles(file))
        self._lists = dict(enumerate(self._read_lists(file), 1))

    def rank(self, paragraph: Properties) -> int | None:
        styles = [("", paragraph), *((each.name, each.paragraph) for each in self._of_paragraph(paragraph))]
        return heading_rank(
            (name, number(each, Code.OUTLINE_LEVEL) if Code.OUTLINE_LEVEL in each else None)
            for name, each in styles
        )

    def next_label(self, paragraph: Properties) -> str:
        """Return the paragraph's automatic number or bullet, and advance its list."""
        for style in self._of_paragraph(paragraph):
            paragraph = style.paragraph | paragraph
        numbered = self._lists.get(abs(number(paragraph, Code.LIST)))
        return numbered.next_label(number(paragraph, Code.LIST_DEPTH)) if numbered else ""

    def font(self, character: Properties, paragraph: Properties) -> Font:
        font = Font(size=10)
        styles = [*self._lineage(number(character, Code.CHARACTER_STYLE, -1)), *self._of_paragraph(paragraph)]
        for each in (*(style.character for style in reversed(styles)), character):
            font = self._changed(font, each) if each else font
        return font

    def _changed(self, font: Font, changes: Properties) -> Font:
        switches = {
            name: getattr(font, name) ^ (value == _OPPOSITE) if value >= _AS_INHERITED else value != b"\0"
            for code, name in _SWITCHES.items()
            if (value := changes.get(code))
        }
        symbol_font = {Code.FONT.value: changes[Code.SYMBOL][:2]} if Code.SYMBOL in changes else changes
        return font._replace(
            name=self._fonts.get(number(symbol_font, Code.FONT, -1), font.name),
            size=number(changes, Code.SIZE) / 2 or font.size,
            script={0: 0, 1: 1, 2: -1}.get(number(changes, Code.SCRIPT, -1), font.script),
            offset=number(changes, Code.OFFSET, round(2 * font.offset)) / 2,
            **switches,
        )

    def _of_paragraph(self, paragraph: Properties) -> list[_DocStyle]:
        return self._lineage(number(paragraph, Code.PARAGRAPH_STYLE))

    def _lineage(self, index: int) -> list[_DocStyle]:
        return lineage(index, self._styles, lambda style: style.parent)

    def _read_lists(self, file: DocFile) -> Iterator[NumberedList]:
        """Yield each use of a list [LFO], with the rules of its definition [LSTF]."""
        rules, uses = (
            Cursor(file.structure(Entry.LISTS, is_open_ended=True)),
            Cursor(file.structure(Entry.LIST_USES)),
        )
        if not (rules.getvalue() and uses.getvalue()):
            return
        definitions = {
            id: NumberedList({depth: self._level(rules) for depth in range(1 if flags & 1 else 9)})
            for id, flags in [rules.take("I22xBx") for _ in range(rules.take("H")[0])]
        }
        for id, overrides in [uses.take("I8xB3x") for _ in range(uses.take("I")[0])]:
            definition = definitions.get(id, NumberedList({}))
            numbered = NumberedList(dict(definition.levels), definition.counts)
            uses.read(4)
            for _ in range(overrides):
                start, flags = uses.take("iI")
                depth, restarts, has_own_level = flags & 0x0F, flags & 0x10, flags & 0x20
                if has_own_level:
                    numbered.levels[depth] = self._level(uses)
                if restarts:
                    numbered.restarts[depth] = numbered.levels[depth].start if has_own_level else start
            yield numbered

    def _level(self, cursor: Cursor) -> ListLevel:
        start, style, flags, character_bytes, paragraph_bytes = cursor.take("iBB18xBB2x")
        cursor.read(paragraph_bytes)
        font = self._changed(Font(), properties_in(cursor.read(character_bytes)))
        name, text = _NUMBER_STYLES.get(style, "decimal"), cursor.text()
        pattern = _LEVEL_NUMBER.sub(lambda depth: f"%{ord(depth[0]) + 1}", text)
        return ListLevel(
            name, as_shown(text, font.name) if name == "bullet" else pattern, start, bool(flags & 4)
        )


def _font_names(file: DocFile) -> Iterator[str]:
    cursor = Cursor(file.structure(Entry.FONTS) or bytes(4))
    for _ in range(cursor.take("H2x")[0]):
        yield cursor.block("B")[39:].decode("utf-16-le", "replace").partition("\0")[0]


def _styles(file: DocFile) -> Iterator[tuple[int, _DocStyle]]:
    sheet = Cursor(file.structure(Entry.STYLES))
    count, head_bytes = Cursor(sheet.block()).take("HH")
    for index in range(count):
        if not (record := sheet.block()):
            continue
        style = Cursor(record + bytes(4))
        built_in, kind_and_parent = style.take(f"HH{head_bytes - 4}x")
        parent, kind = divmod(kind_and_parent, 16)
        name = _BUILT_IN_NAMES.get(built_in & 0xFFF, style.text())
        style.read(2)
        paragraph = paragraph_properties_in(style.block()) if kind == _PARAGRAPH_KIND else {}
        style.read(style.tell() % 2)
        if kind in (_PARAGRAPH_KIND, _CHARACTER_KIND):
            yield index, _DocStyle(name, parent, paragraph, properties_in(style.block()))
