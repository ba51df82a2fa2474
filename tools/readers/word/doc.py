"""The DOC reader. Like the DOCX reader, it accepts tracked changes and leaves out comments."""

import re
from collections.abc import Iterator
from itertools import compress, pairwise

from tools.document import Content
from tools.readers.body.content import content_of
from tools.readers.body.equations import UNREAD_EQUATION
from tools.readers.body.parts import Font, Notes, Part, Run
from tools.readers.containers import refusing_damage
from tools.readers.word.doc_file import Code, Cursor, DocFile, Entry, Properties, Stretch, number
from tools.readers.word.doc_styles import DocStyles
from tools.readers.word.fields import Fields, box_value, list_value
from tools.readers.word.flow import CellFormat, Flow

_PIECE = re.compile(r"[\x00-\x1f]|[^\x00-\x1f]+")
_FORM_DATA, _CELL_END, _SHAPE, _PARAGRAPH_END = "\x01", "\x07", "\x08", "\r"
_FIELD_BEGIN, _FIELD_SEPARATOR, _FIELD_END = "\x13", "\x14", "\x15"
_CHARACTERS = {"\t": " ", "\x0b": "\n", "\x0c": "\n", "\x0e": "\n", "\x1e": "-"}
_CHECK_BOX, _DROP_DOWN = 1, 2


def read(data: bytes) -> Content:
    with refusing_damage("DOC"):
        reader = _DocReader(DocFile(data))
        body = reader.body()
        reader.notes.margins += reader.margins()
        return content_of(body, reader.notes)


class _DocReader:
    """Walks a document's text in order, and reads each note and text box where it is referred to."""

    def __init__(self, file: DocFile) -> None:
        self.notes = Notes()
        self._file = file
        self._styles = DocStyles(file)
        self._unused_notes = {
            position: (story == "endnotes", *self._within(story, start, end))
            for story, references, texts in (
                ("footnotes", Entry.FOOTNOTE_REFERENCES, Entry.FOOTNOTE_TEXTS),
                ("endnotes", Entry.ENDNOTE_REFERENCES, Entry.ENDNOTE_TEXTS),
            )
            for (position, _, _), (start, end, _) in zip(
                file.ranges(references, 2), file.ranges(texts, 0), strict=False
            )
        }
        self._shape_ids = {position: record[:4] for position, _, record in file.ranges(Entry.SHAPES, 26)}
        self._unused_boxes = {
            record[14:18]: self._within("boxes", start, end)
            for start, end, record in file.ranges(Entry.BOX_TEXTS, 22)[:-1]
            if not record[8]  # Set in the record of a deleted box.
        }

    def body(self) -> list[Part]:
        """Return the body. Text boxes in a group of shapes have no place in it, and come last."""
        parts = self._parts(*self._file.stories["body"])
        while self._unused_boxes:
            parts += self._parts(*self._unused_boxes.pop(next(iter(self._unused_boxes))))
        return parts

    def margins(self) -> Iterator[list[Part]]:
        """Yield the headers and footers that show. After six other texts, each section has six [Plcfhdd]."""
        texts = self._file.ranges(Entry.MARGIN_TEXTS, 0)
        has_even = int.from_bytes(self._file.structure(Entry.SETTINGS)[:1]) & 1
        for at, section in zip(range(6, len(texts), 6), self._file.sections(), strict=False):
            has_first = number(section, Code.HAS_TITLE_PAGE)
            shown = (has_even, True, has_even, True, has_first, has_first)
            for start, end, _ in compress(texts[at : at + 6], shown):
                yield self._parts(*self._within("headers", start, end))

    def _within(self, story: str, start: int, end: int) -> tuple[int, int]:
        first, last = self._file.stories[story]
        return first + start, min(first + end, last)

    def _parts(self, start: int, end: int) -> list[Part]:
        flow, fields = Flow(), Fields()
        for pieces in self._paragraphs(start, end):
            paragraph = pieces[-1].paragraph
            for piece in pieces:
                font = self._styles.font(piece.character, paragraph)
                self._add(piece, font, flow, fields)
            self._end(pieces[-1], font, flow)
        return flow.finish()

    def _paragraphs(self, start: int, end: int) -> Iterator[list[Stretch]]:
        """Yield each paragraph's text in pieces. A control character is a piece of its own."""
        pieces = []
        for stretch in self._file.stretches(start, end):
            position = stretch.start
            for found in _PIECE.finditer(stretch.text):
                text = found[0]
                pieces.append(stretch._replace(start=position, text=text))
                position += len(text.encode("utf-16-le")) // 2
                # The same character is a page break within a paragraph, and a section's end after one.
                ends_section = text == "\x0c" and stretch.ends_paragraph and found.end() == len(stretch.text)
                if text in (_PARAGRAPH_END, _CELL_END) or ends_section:
                    yield pieces
                    pieces = []
        if pieces:
            yield pieces

    def _add(self, piece: Stretch, font: Font, flow: Flow, fields: Fields) -> None:
        text = piece.text
        if note := self._unused_notes.pop(piece.start, None):
            flow.add([self.notes.add(self._parts(*note[1:]), font, is_endnote=note[0])])
        elif text == _FIELD_BEGIN:
            fields.begin()
        elif text == _FIELD_SEPARATOR:
            fields.separate()
            if f"_{number(piece.character, Code.DATA_POSITION)}" in self._file.equations:
                fields.fill(UNREAD_EQUATION)
        elif text == _FIELD_END:
            flow.add(fields.end(font))
        elif text == _FORM_DATA and number(piece.character, Code.HAS_FORM_DATA):
            fields.fill(self._form_value(piece.character))
        elif text == _SHAPE and (box := self._unused_boxes.pop(self._shape_ids.get(piece.start, b""), None)):
            flow.boxes += self._parts(*box)
        elif text in _CHARACTERS:
            flow.add(fields.shown(Run(_CHARACTERS[text], font._replace(name=""))))
        elif text >= " ":
            if symbol := piece.character.get(Code.SYMBOL):  # The text only holds its place.
                text = symbol[2:].decode("utf-16-le", "replace") * len(text)
            flow.add(fields.shown(Run(text, font)))

    def _end(self, mark: Stretch, font: Font, flow: Flow) -> None:
        """End a paragraph, and with it perhaps a cell or a row."""
        paragraph = mark.paragraph
        depth = number(paragraph, Code.TABLE_DEPTH) or number(paragraph, Code.IN_TABLE)
        ends_cell = mark.text == _CELL_END or number(paragraph, Code.ENDS_INNER_CELL)
        if number(paragraph, Code.ENDS_ROW) or number(paragraph, Code.ENDS_INNER_ROW):
            is_header = bool(number(paragraph, Code.HEADER_ROW))
            flow.end_row(max(depth, 1), _cell_formats(paragraph), is_header=is_header)
        elif ends_cell or not font.is_deleted:
            depth = max(depth, bool(ends_cell))
            flow.end_paragraph(depth, self._styles.next_label(paragraph), self._styles.rank(paragraph))
            if ends_cell:
                flow.end_cell(depth)

    def _form_value(self, character: Properties) -> str | None:
        """Return what a check box or a drop-down shows, or None for another field [FFData]."""
        cursor = self._file.data_at(number(character, Code.DATA_POSITION))
        version, flags = cursor.take("68xiH4x") if len(cursor.getvalue()) >= cursor.tell() + 78 else (0, 0)
        kind, result = flags & 3, flags >> 2 & 31
        if version != -1 or kind not in (_CHECK_BOX, _DROP_DOWN):
            return None
        cursor.text()
        (default,) = cursor.take("2xH")
        if kind == _CHECK_BOX:
            return box_value(result, default)
        for _ in range(5):  # Its format, its help texts and its macros.
            cursor.text()
            cursor.read(2)
        return list_value([cursor.text() for _ in range(cursor.take("2xH2x")[0])], result, default)


def _cell_formats(row: Properties) -> list[CellFormat]:
    """Return the edges and merges of a row's cells [TDefTableOperand]."""
    if Code.CELLS not in row:
        return []
    cursor = Cursor(row[Code.CELLS])
    edges = cursor.take(f"{cursor.take('B')[0] + 1}h")
    flags = [int.from_bytes(cursor.read(20)[:2], "little") for _ in edges[1:]]
    return [
        CellFormat(left, max(right, left + 1), each >> 5 & 3 == 1, bool(each & 3))
        for (left, right), each in zip(pairwise(edges), flags, strict=True)
    ]
