"""The RTF reader. Like the DOCX reader, it accepts tracked changes and leaves out comments."""

from copy import copy
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from lxml import etree

from tools.document import Content
from tools.readers.body.content import content_of, one_line_text
from tools.readers.body.equations import OMML, UNREAD_EQUATION, from_omml
from tools.readers.body.numbering import bullet
from tools.readers.body.parts import Font, Notes, Part, Run, inset
from tools.readers.containers import refusing_damage
from tools.readers.word.fields import Fields, box_value, list_value
from tools.readers.word.flow import CellFormat, Flow
from tools.readers.word.rtf_syntax import Control, Group, RtfFont, encoding_of, fonts_of, parse
from tools.readers.word.styles import heading_rank, lineage

_CHARACTERS = {
    "line": "\n",
    "tab": " ",
    "~": "\u00a0",
    "_": "-",
    "emdash": "—",
    "endash": "–",
    "bullet": "•",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "zwj": "\u200d",
    "zwnj": "\u200c",
    "emspace": " ",
    "enspace": " ",
    "qmspace": " ",
    "page": "\n",
    "column": "\n",
}
_SWITCHES = {
    "b": "is_bold",
    "strike": "is_struck",
    "striked": "is_struck_twice",
    "v": "is_hidden",
    "deleted": "is_deleted",
    "mvfmf": "is_deleted",
}
_SCRIPTS = {"super": 1, "sub": -1, "nosupersub": 0}
_DEFAULTS = {"up": 6, "dn": 6}
_SKIPPED = {
    *("fonttbl", "colortbl", "stylesheet", "info", "pict", "nonshppict", "nonesttables", "xe", "tc", "tcn"),
    *("shprslt", "sp", "mmathPict", "listtable", "listoverridetable", "revtbl"),
}
_MARGINS = {
    kind + pages: switch
    for kind in ("header", "footer")
    for pages, switch in (("", "rtf"), ("r", "rtf"), ("l", "facingp"), ("f", "titlepg"))
}
"""Each kind of header and footer, and the control word without which it does not show."""
_READ_THOUGH_OPTIONAL = {"fldinst", "shpinst", "do", "nesttableprops", "ud"}
_PARAGRAPH_ENDS = {"par", "\n", "\r", "sect"}
_PARAGRAPH_PROPERTIES = {"s", "outlinelevel", "intbl", "itap"}
_PLAIN = Font(size=12)


def read(data: bytes) -> Content:
    with refusing_damage("RTF"):
        document = parse(data)
        reader = _RtfReader(document)
        return content_of(reader.parts(document), reader.notes)


@dataclass
class _State:
    """What control words set, until their group ends."""

    font: Font
    encoding: str
    paragraph: dict[str, int] = field(default_factory=dict)
    fallback_bytes: int = 1
    """How many bytes follow each Unicode character, for programs that know no Unicode."""


@dataclass
class _RowFormat:
    cells: list[CellFormat] = field(default_factory=list)
    words: dict[str, int] = field(default_factory=dict)
    """The control words since the last cell."""
    is_header: bool = False

    def note(self, name: str, value: int) -> None:
        self.is_header |= name == "trhdr"
        self.words[name] = value
        if name == "cellx":
            left = self.cells[-1].right if self.cells else self.words.get("trleft", 0)
            is_joined = "clmgf" in self.words or "clmrg" in self.words
            self.cells.append(CellFormat(left, max(value, left + 1), "clvmrg" in self.words, is_joined))
            self.words = {}


class _RtfReader:
    """Walks a document's groups in order."""

    def __init__(self, document: Group) -> None:
        self.notes = Notes()
        self._fonts = fonts_of(document)
        self._settings = document.values()
        self._default_font = self._fonts.get(self._settings.get("deff", -1), RtfFont("", ""))._replace(
            encoding=encoding_of(document)
        )
        self._styles = {
            values.get("s", 0): (name.decode("latin_1").strip("; "), values)
            for style in next(document.groups("stylesheet"), Group()).groups()
            if not style.is_optional and isinstance(name := style[-1] if style else None, bytes)
            for values in [style.values()]
        }
        self._flow, self._fields, self._row = Flow(), Fields(), _RowFormat()
        self._label = ""
        self._bytes_to_skip = 0
        self._high_surrogate = ""

    def parts(self, group: Group, state: _State | None = None) -> list[Part]:
        """Read a group as a text of its own, such as the body or a note."""
        outer = self._flow, self._fields, self._row, self._label
        self._flow, self._fields, self._row, self._label = Flow(), Fields(), _RowFormat(), ""
        font, encoding = self._default_font
        inner = _State(_PLAIN._replace(name=font), encoding)
        if state:
            inner.encoding, inner.fallback_bytes = state.encoding, state.fallback_bytes
        self._walk(group, inner)
        self._end_paragraph(inner, 0)
        parts = self._flow.finish()
        self._flow, self._fields, self._row, self._label = outer
        return parts

    def _walk(self, group: Group, state: _State) -> None:
        for each in group:
            if isinstance(each, bytes):
                text, self._bytes_to_skip = each[self._bytes_to_skip :], 0
                self._add(Run(text.decode(state.encoding, "replace"), state.font))
                continue
            self._bytes_to_skip = 0
            if isinstance(each, Control):
                self._obey(
                    each.name, _DEFAULTS.get(each.name, 1) if each.value is None else each.value, state
                )
            elif each.name not in _SKIPPED:
                self._enter(each, copy(state))
                self._bytes_to_skip = 0

    def _enter(self, group: Group, state: _State) -> None:
        """Read a group by what it is for."""
        match group.name:
            case "listtext" | "pntext":
                label = one_line_text(self.parts(group, state))
                self._label = (
                    label if label != "o" and any(map(str.isalnum, label)) else label and bullet(label)
                )
            case "footnote":
                is_endnote = "ftnalt" in group.values()
                self._add(self.notes.add(self.parts(group, state), state.font, is_endnote=is_endnote))
            case name if name in _MARGINS:
                if _MARGINS[name] in self._settings:
                    self.notes.margins.append(self.parts(group, state))
            case "shptxt" | "dptxbxtext":
                self._flow.boxes += self.parts(group, state)
            case "field" | "formfield" | "fldrslt":
                self._enter_field(group, state)
            case "moMath" | "moMathPara":
                self._add(inset(from_omml(self._equation(group, state)), state.font))
            case "objclass" if self._text(group, state).startswith("Equation"):
                self._add(inset(UNREAD_EQUATION, state.font))
            case "upr":  # It holds its text twice, the second time in Unicode.
                self._walk(Group(group.groups("ud")), state)
            case "nesttableprops":
                outer_row = self._row
                self._walk(group, state)
                self._row = outer_row
            case name if name in _READ_THOUGH_OPTIONAL or not group.is_optional:
                self._walk(group, state)

    def _enter_field(self, group: Group, state: _State) -> None:
        if group.name == "field":
            self._fields.begin()
            self._walk(group, state)
            self._flow.add(self._fields.end(state.font))
        elif group.name == "fldrslt":
            self._fields.separate()
            self._walk(group, state)
        else:
            values = {
                name: value for each in (group, *group.groups()) for name, value in each.values().items()
            }
            result, default = values.get("ffres"), values.get("ffdefres", 0)
            if values.get("fftype") == 1:
                self._fields.fill(box_value(result, default))
            elif values.get("fftype") == 2:
                entries = [self._text(entry, state) for entry in group.groups("ffl")]
                self._fields.fill(list_value(entries, result, default))

    def _obey(self, name: str, value: int, state: _State) -> None:
        """Act on a control word."""
        if name in _CHARACTERS:
            self._add(Run(_CHARACTERS[name], state.font._replace(name="")))
        elif name == "u":
            self._add_code_unit(chr(value % 2**16), state)
        elif name == "uc":
            state.fallback_bytes = max(value, 0)
        elif name in _PARAGRAPH_ENDS or name in ("cell", "nestcell", "row", "nestrow"):
            self._end(name, state)
        elif name == "pard":
            state.paragraph = {}
        elif name in _PARAGRAPH_PROPERTIES:
            state.paragraph = state.paragraph | {name: value}
        elif name == "trowd":
            self._row = _RowFormat()
        elif name in ("cellx", "clvmrg", "clmgf", "clmrg", "trleft", "trhdr"):
            self._row.note(name, value)
        else:
            self._change_font(name, value, state)

    def _change_font(self, name: str, value: int, state: _State) -> None:
        changes: dict[str, Any] = {}
        if name in _SWITCHES:
            changes[_SWITCHES[name]] = bool(value)
        elif name in _SCRIPTS:
            changes["script"] = _SCRIPTS[name] * bool(value)
        elif name in ("up", "dn"):
            changes["offset"] = value / (2 if name == "up" else -2)
        elif name == "fs":
            changes["size"] = value / 2
        elif name == "f":
            changes["name"], state.encoding = self._fonts.get(value, self._default_font)
        elif name == "plain":
            state.font = _PLAIN
            changes["name"], state.encoding = self._default_font
        if changes:
            state.font = state.font._replace(**changes)

    def _add(self, run: Run) -> None:
        self._flow.add(self._fields.shown(run))

    def _add_code_unit(self, unit: str, state: _State) -> None:
        """Add a unit of UTF-16, which may be half of a character."""
        if "\ud800" <= unit < "\udc00":
            self._high_surrogate = unit
        else:
            units = (self._high_surrogate + unit).encode("utf-16", "surrogatepass")
            self._add(Run(units.decode("utf-16", "replace"), state.font))
            self._high_surrogate = ""
        self._bytes_to_skip = state.fallback_bytes

    def _end(self, mark: str, state: _State) -> None:
        """End a paragraph, a cell or a row."""
        depth = state.paragraph.get("itap") or state.paragraph.get("intbl", 0)
        if mark in _PARAGRAPH_ENDS:
            if not state.font.is_deleted:
                self._end_paragraph(state, depth)
            return
        depth = max(depth, 2) if mark.startswith("nest") else 1
        if mark.endswith("cell"):
            self._end_paragraph(state, depth)
            self._flow.end_cell(depth)
        else:
            self._flow.end_row(depth, self._row.cells, is_header=self._row.is_header)

    def _end_paragraph(self, state: _State, depth: int) -> None:
        styles = lineage(state.paragraph.get("s", 0), self._styles, lambda each: each[1].get("sbasedon", -1))
        rank = heading_rank(
            (name, each.get("outlinelevel")) for name, each in [("", state.paragraph), *styles]
        )
        self._flow.end_paragraph(depth, self._label, rank)
        self._label = ""

    def _text(self, group: Group, state: _State) -> str:
        return one_line_text(self.parts(group, state))

    def _equation(self, group: Group, state: _State) -> Any:
        """Return an equation's group as OMML. Its control words are OMML's names after an `m`."""
        element = etree.Element(OMML + group.name[1:])
        for is_group, items in groupby(group, lambda each: isinstance(each, Group)):
            stretch = Group(items)
            if not is_group and (text := self._text(stretch, state)):
                etree.SubElement(element, OMML + "t").text = text
                element.set(OMML + "val", text)
            for inner in stretch.groups():
                if not inner.name.startswith("m"):  # Word wraps each run in a group that sets its font.
                    element.extend(self._equation(Group([Control("mbox"), *inner]), state))
                elif inner.name not in _SKIPPED:
                    element.append(self._equation(inner, state))
        return element
