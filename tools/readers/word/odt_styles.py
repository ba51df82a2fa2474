"""An ODT file's styles and lists, which say how each paragraph and span looks."""

import re
from collections.abc import Iterator
from typing import Any

from tools.readers.body.numbering import ListLevel, style_of_sample
from tools.readers.body.parts import Font, whole_number
from tools.readers.word.styles import heading_rank, lineage

TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_FORMATTING = "{urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0}"
_SVG = "{urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0}"
_POINTS = re.compile(r"(\d+(?:\.\d+)?)pt")


class OdtStyles:
    def __init__(self, *roots: Any) -> None:
        self._styles = {
            (style.get(_STYLE + "family"), style.get(_STYLE + "name", "")): style
            for root in roots
            for style in root.iter(_STYLE + "style")
        }
        self._families = {
            face.get(_STYLE + "name"): face.get(_SVG + "font-family")
            for root in roots
            for face in root.iter(_STYLE + "font-face")
        }
        self._list_levels = {
            style.get(_STYLE + "name") if style.tag == TEXT + "list-style" else None: _levels(style)
            for root in roots
            for style in root.iter(TEXT + "list-style", TEXT + "outline-style")
        }

    def list_levels(self, name: str | None) -> dict[int, ListLevel]:
        """Return the levels of a list's style. Without a name, return those that number the headings."""
        return self._list_levels.get(name, {})

    def list_name(self, paragraph: Any) -> str | None:
        """Return the list style that a paragraph's styles name. An empty name turns its numbering off."""
        names = (style.get(_STYLE + "list-style-name") for style in self._lineage("paragraph", paragraph))
        return next((name for name in names if name is not None), None)

    def rank(self, paragraph: Any) -> int | None:
        if paragraph.tag == TEXT + "h":
            return max(whole_number(paragraph.get(TEXT + "outline-level")), 1)
        names = (style.get(_STYLE + "name", "") for style in self._lineage("paragraph", paragraph))
        return heading_rank((name.replace("_20_", " "), None) for name in names)

    def font(self, family: str, element: Any, font: Font) -> Font:
        """Return the font within a paragraph or a span, given the font around it."""
        for style in reversed(self._lineage(family, element)):
            for properties in style.iterchildren(_STYLE + "text-properties"):
                font = font._replace(**_changes(properties, self._families))
        return font

    def _lineage(self, family: str, element: Any) -> list[Any]:
        key = (family, element.get(TEXT + "style-name"))
        return lineage(key, self._styles, lambda style: (family, style.get(_STYLE + "parent-style-name")))


def margins_of(shared: Any, content: Any) -> Iterator[Any]:
    """Yield the headers and footers of the page styles that are in use."""
    pages = {page.get(_STYLE + "name"): page for page in shared.iter(_STYLE + "master-page")}
    named = (each.get(_STYLE + "master-page-name") for each in content.iter(_STYLE + "style"))
    used = [pages[name] for name in (*list(pages)[:1], *named) if name in pages]
    following = [pages[name] for page in used if (name := page.get(_STYLE + "next-style-name")) in pages]
    for page in dict.fromkeys([*used, *following]):
        for each in page:
            is_margin = str(each.tag).startswith((_STYLE + "header", _STYLE + "footer"))
            if is_margin and each.get(_STYLE + "display") != "false":
                yield each


def _changes(properties: Any, families: dict[str, str | None]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if name := properties.get(_STYLE + "font-name") or properties.get(_FORMATTING + "font-family"):
        changes["name"] = (families.get(name) or name).strip("'")
    if size := _POINTS.fullmatch(properties.get(_FORMATTING + "font-size", "")):
        changes["size"] = float(size[1])
    if weight := properties.get(_FORMATTING + "font-weight"):
        changes["is_bold"] = weight == "bold" or whole_number(weight) >= 600
    if lines := {properties.get(f"{_STYLE}text-line-through-{each}") for each in ("style", "type")} - {None}:
        changes["is_struck"] = "none" not in lines
    if display := properties.get(TEXT + "display"):
        changes["is_hidden"] = display == "none"
    if position := properties.get(_STYLE + "text-position"):
        height, _, scale = position.partition(" ")
        percent = {"super": 33, "sub": -33}.get(height) or float(height.removesuffix("%"))
        is_script = not height.endswith("%") or scale not in ("", "100%")
        changes["script"] = is_script * ((percent > 0) - (percent < 0))
        changes["offset"] = percent * 12 / 100
    return changes


def _levels(list_style: Any) -> dict[int, ListLevel]:
    levels = {}
    for level in list_style:
        last = whole_number(level.get(TEXT + "level"), 1)
        if (sample := level.get(_STYLE + "num-format")) is None:
            levels[last - 1] = ListLevel("bullet", level.get(TEXT + "bullet-char", ""))
            continue
        first = max(last - whole_number(level.get(TEXT + "display-levels"), 1) + 1, 1)
        numbers = ".".join(f"%{depth}" for depth in range(first, min(last, 9) + 1))
        pattern = level.get(_STYLE + "num-prefix", "") + numbers + level.get(_STYLE + "num-suffix", "")
        style = style_of_sample(sample.partition(",")[0])
        start = whole_number(level.get(TEXT + "start-value"), 1)
        levels[last - 1] = ListLevel(style, pattern if sample else "", start)
    return levels
