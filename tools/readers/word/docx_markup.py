"""Looking things up in a DOCX file's XML: properties, styles and lists."""

from collections.abc import Iterator
from typing import Any

from tools.readers.body.numbering import ListLevel, NumberedList
from tools.readers.body.parts import Font, whole_number
from tools.readers.symbol_fonts import as_shown
from tools.readers.word.styles import heading_rank, lineage

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_OFF = (None, "0", "false", "off")
_SWITCHES = {
    W + "b": "is_bold",
    W + "strike": "is_struck",
    W + "dstrike": "is_struck_twice",
    W + "vanish": "is_hidden",
}
_FONT_SLOTS = (W + "asciiTheme", W + "ascii", W + "hAnsi")
_SCRIPTS = {"superscript": 1, "subscript": -1}


def setting(element: Any, path: str) -> str | None:
    """Return the value of a property, such as `pPr/pStyle`. One that is present without a value gives "1"."""
    found = None if element is None else element.find("/".join(W + step for step in path.split("/")))
    return None if found is None else str(found.get(W + "val", "1"))


def is_on(element: Any, path: str) -> bool:
    return setting(element, path) not in _OFF


def number_setting(element: Any, path: str) -> int | None:
    return None if (value := setting(element, path)) is None else whole_number(value)


def outermost(parent: Any, *names: str) -> Iterator[Any]:
    """Yield the outermost elements with these names, looking inside wrappers such as links and controls."""
    tags = [W + name for name in names]
    for child in parent:
        if child.tag in tags:
            yield child
        elif len(child):
            yield from outermost(child, *names)


class DocxStyles:
    """A document's styles and lists, which say how each paragraph and run looks."""

    def __init__(self, styles: Any, numbering: Any) -> None:
        self._styles = {style.get(W + "styleId"): style for style in styles.iter(W + "style")}
        self._default_style = next(
            (id for id, style in self._styles.items() if setting(style, "name") == "Normal"), None
        )
        self._default_font = _changed(Font(size=10), styles.find(f"{W}docDefaults/{W}rPrDefault"))
        self._lists = _lists(numbering)

    def rank(self, paragraph: Any) -> int | None:
        return heading_rank(
            (setting(source, "name") or "", number_setting(source, "pPr/outlineLvl"))
            for source in (paragraph, *self.of_paragraph(paragraph))
        )

    def next_label(self, paragraph: Any) -> str:
        """Return the paragraph's automatic number or bullet, and advance its list."""
        sources = [paragraph, *self.of_paragraph(paragraph)]
        numbered = self._lists.get(_first_setting(sources, "pPr/numPr/numId"))
        return (
            numbered.next_label(whole_number(_first_setting(sources, "pPr/numPr/ilvl"))) if numbered else ""
        )

    def paragraph_font(self, paragraph: Any) -> Font:
        return _changed(self._default_font, *reversed(self.of_paragraph(paragraph)))

    def run_font(self, run: Any, inherited: Font) -> Font:
        return _changed(inherited, *reversed(self.of_run(run)), run)

    def of_run(self, run: Any) -> list[Any]:
        return self._lineage(setting(run, "rPr/rStyle"))

    def of_paragraph(self, paragraph: Any) -> list[Any]:
        return self._lineage(setting(paragraph, "pPr/pStyle") or self._default_style)

    def _lineage(self, id: str | None) -> list[Any]:
        return lineage(id, self._styles, lambda style: setting(style, "basedOn"))


def _changed(font: Font, *sources: Any) -> Font:
    """Apply the run properties of each source in turn."""
    changes: dict[str, Any] = {}
    for each in (each for source in sources if source is not None for each in source.iterfind(W + "rPr/*")):
        value = each.get(W + "val", "1")
        if each.tag in _SWITCHES:
            changes[_SWITCHES[each.tag]] = value not in _OFF
        elif each.tag == W + "vertAlign":
            changes["script"] = _SCRIPTS.get(value, 0)
        elif each.tag == W + "position":
            changes["offset"] = whole_number(value) / 2
        elif each.tag == W + "sz":
            changes["size"] = whole_number(value, 20) / 2
        elif each.tag == W + "rFonts" and (names := list(filter(None, map(each.get, _FONT_SLOTS)))):
            changes["name"] = names[0]
    return font._replace(**changes) if changes else font


def _lists(numbering: Any) -> dict[str | None, NumberedList]:
    definitions = {
        each.get(W + "abstractNumId"): NumberedList(_levels(each))
        for each in numbering.iter(W + "abstractNum")
    }
    lists = {}
    for each in numbering.iter(W + "num"):
        if definition := definitions.get(setting(each, "abstractNumId")):
            restarts = {
                whole_number(override.get(W + "ilvl")): start
                for override in each.iter(W + "lvlOverride")
                if (start := number_setting(override, "startOverride")) is not None
            }
            lists[each.get(W + "numId")] = NumberedList(
                definition.levels | _levels(each), definition.counts, restarts
            )
    return lists


def _levels(definition: Any) -> dict[int, ListLevel]:
    levels = {}
    for level in definition.iter(W + "lvl"):
        style, pattern = setting(level, "numFmt") or "decimal", setting(level, "lvlText") or ""
        if style == "bullet":
            pattern = as_shown(pattern, _changed(Font(), level).name)
        start = whole_number(setting(level, "start"), 1)
        levels[whole_number(level.get(W + "ilvl"))] = ListLevel(style, pattern, start, is_on(level, "isLgl"))
    return levels


def _first_setting(sources: list[Any], path: str) -> str | None:
    return next((value for source in sources if (value := setting(source, path)) is not None), None)
