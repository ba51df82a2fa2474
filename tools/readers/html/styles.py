"""Working out from tags and CSS how each element's text looks, as far as that bears on its meaning."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import cssselect2
import tinycss2
from lxml.html import HtmlElement

from tools.readers.body.parts import Font, whole_number

Style = dict[str, str]

_PROPERTIES = {
    *("display", "visibility", "font-family", "font-size", "font-weight", "position", "top", "bottom"),
    *("text-decoration", "text-decoration-line", "vertical-align"),
    *("color", "background", "background-color", "background-image", "left", "opacity", "animation"),
}
_SCRIPTS = {"sup": 1, "super": 1, "sub": -1}
_FORMATTING_TAGS = {"b", "strong", "del", "font", "sup", "sub"}
_LENGTH = re.compile(r"(-?\d*\.?\d+)(pt|px|r?em|%)")
_ZERO = re.compile(r"0+(?:\.0*)?[a-z%]*")
_WHITE = ("white", "#fff", "#ffffff", "rgb(255,255,255)")
# In points.
_MINUTE = 2
_OFF_SCREEN = -700
BODY_FONT = Font(size=12)


class HtmlStyles:
    """The CSS that applies to a page's elements. Rules for particular screens or for print are left out."""

    def __init__(self, page: HtmlElement, sheets: Iterable[str] = ()) -> None:
        self._styles: dict[HtmlElement, Style] = {}
        self._is_self_contained = not page.xpath("//script | //link[@rel = 'stylesheet']")
        own = page.xpath("//style[not(@media = 'print' or ancestor::noscript or ancestor::svg)]")
        if matcher := _matcher([*sheets, *(each.text or "" for each in own)]):
            for wrapper in cssselect2.ElementWrapper.from_html_root(page).iter_subtree():
                for *_, pseudo_element, style in matcher.match(wrapper):
                    if not pseudo_element:
                        self._styles.setdefault(wrapper.etree_element, {}).update(style)
        for element in page.iterfind(".//*[@style]"):
            self._styles.setdefault(element, {}).update(_declared(element.get("style")))

    def is_hidden(self, element: HtmlElement) -> bool:
        style = self._styles.get(element, {})
        is_undisplayed = style.get("display", "" if element.get("hidden") is None else "none") == "none"
        return is_undisplayed or style.get("visibility") == "hidden" or self._is_unreadable(element, style)

    def _is_unreadable(self, element: HtmlElement, style: Style) -> bool:
        """Return whether text is minute, transparent, off the screen, or white on white.

        An element within it could undo that, and so could a script or a style sheet that was not fetched.
        """
        if not style or len(element) or not (element.text or "").strip():
            return False
        size = style.get("font-size", "")
        if _ZERO.fullmatch(size) or (size.endswith(("px", "pt")) and 0 < _points(size, BODY_FONT) <= _MINUTE):
            return True
        return self._is_self_contained and (
            (_ZERO.fullmatch(style.get("opacity", "")) is not None and "animation" not in style)
            or (style.get("position") == "absolute" and _points(style.get("left"), BODY_FONT) < _OFF_SCREEN)
            or (style.get("color", "").replace(" ", "") in _WHITE and not self._has_backdrop(element))
        )

    def _has_backdrop(self, element: HtmlElement) -> bool:
        """Return whether a colour may lie behind an element. Text that is moved may lie on a picture."""
        return any(
            name.startswith(("background", "bgcolor", "position")) and value.lower() not in _WHITE
            for each in (element, *element.iterancestors())
            for name, value in (*self._styles.get(each, {}).items(), *each.items())
        )

    def font(self, element: HtmlElement, font: Font) -> Font:
        """Return the font within an element, given the font around it."""
        tag, style = str(element.tag), self._styles.get(element, {})
        if not style and tag not in _FORMATTING_TAGS:
            return font
        changes: dict[str, Any] = {}
        if family := style.get("font-family") or element.get("face"):
            changes["name"] = family.partition(",")[0].strip("'\" ")
        if size := _points(style.get("font-size"), font):
            changes["size"] = size
        if weight := style.get("font-weight", "bold" if tag in ("b", "strong") else ""):
            changes["is_bold"] = weight.startswith("bold") or whole_number(weight) >= 600
        lines = style.get("text-decoration", "") + style.get("text-decoration-line", "")
        if tag == "del" or "line-through" in lines:
            changes["is_struck"] = True
        is_in_line = tag in ("span", "a", "font", "small", "i", "em", "b", "strong")
        if script := _SCRIPTS.get(tag) or is_in_line * _SCRIPTS.get(style.get("vertical-align", ""), 0):
            changes["script"] = script
        elif is_in_line and (offset := _offset(style, font)):
            changes["offset"] = offset
        return font._replace(**changes) if changes else font


def _matcher(sheets: list[str]) -> Any:
    """Return a matcher for the rules that set a property of interest, or None if there are none."""
    matcher = None
    for rule in (rule for sheet in sheets for rule in tinycss2.parse_stylesheet(sheet, skip_comments=True)):
        if rule.type == "qualified-rule" and (style := _declared(rule.content)):
            matcher = matcher or cssselect2.Matcher()
            with suppress(cssselect2.SelectorError):  # A browser skips such a rule too.
                for selector in cssselect2.compile_selector_list(rule.prelude):
                    matcher.add_selector(selector, style)
    return matcher


def _declared(source: Any) -> Style:
    return {
        each.lower_name: tinycss2.serialize(each.value).strip().lower()
        for each in tinycss2.parse_blocks_contents(source, skip_comments=True)
        if each.type == "declaration" and each.lower_name in _PROPERTIES
    }


def _offset(style: Style, font: Font) -> float:
    """Return how many points a style moves text above its line."""
    is_moved = style.get("position") == "relative"
    moved = _points(style.get("bottom"), font) or -_points(style.get("top"), font)
    return _points(style.get("vertical-align"), font) + is_moved * moved


def _points(length: str | None, font: Font) -> float:
    if not (found := _LENGTH.fullmatch(length or "")):
        return 0
    units = {"pt": 1, "px": 0.75, "em": font.size, "rem": BODY_FONT.size, "%": font.size / 100}
    return float(found[1]) * units[found[2]]
