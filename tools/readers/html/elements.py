"""Turning HTML elements into paragraphs and tables."""

import re
from collections.abc import Iterable

from lxml.html import HtmlElement

from tools.readers.body.content import paragraphs_in
from tools.readers.body.equations import from_mathml
from tools.readers.body.grid import SpanningCell, placed
from tools.readers.body.numbering import ListLevel, NumberedList, style_of_sample
from tools.readers.body.parts import Font, Paragraph, Part, Run, Table, inset, whole_number
from tools.readers.html.markup import BLOCKS, HEADINGS
from tools.readers.html.styles import BODY_FONT, HtmlStyles
from tools.readers.marks import check_box

_WHITE_SPACE = re.compile(r"\s+")
_INPUTS_WITHOUT_ANSWER = ("hidden", "password", "submit", "reset", "button", "image", "file")


def parts_of(element: HtmlElement, styles: HtmlStyles, font: Font = BODY_FONT) -> list[Part]:
    walker = _HtmlWalker(styles)
    walker.add(element, font)
    walker.end_paragraph()
    return walker.parts


class _HtmlWalker:
    """Walks elements in order, gathering inline text into paragraphs."""

    def __init__(self, styles: HtmlStyles) -> None:
        self.parts: list[Part] = []
        self._styles = styles
        self._open = Paragraph()
        self._is_after_space = True

    def add(self, element: HtmlElement, font: Font) -> None:
        tag, font = element.tag, self._styles.font(element, font)
        if tag in BLOCKS:
            self.end_paragraph()
        if tag in HEADINGS:
            self._add_heading(element, font)
        elif tag == "pre":
            for line_break in element.iter("br"):
                line_break.text = "\n"
            self.parts.append(Paragraph([Run(element.text_content(), font)], is_verbatim=True))
        elif tag == "br":
            self.end_paragraph(is_line_break=True)
        elif tag == "table" and _holds_data(element):
            for caption in element.iterchildren("caption"):
                self.add(caption, font)
            self.parts.append(self._table(element, font))
        elif (value := _value(element)) is not None:
            self._open.runs.append(inset(value, font))
            self._is_after_space &= not value
        else:
            self._add_children(element, font)
        if tag in BLOCKS:
            self.end_paragraph()

    def end_paragraph(self, *, is_line_break: bool = False) -> None:
        """Close the open paragraph, unless it is still empty: then it keeps its label for the next text."""
        if any(run.text.strip() for run in self._open.runs):
            self.parts.append(self._open)
            self._open = Paragraph(is_tight=is_line_break)
        self._is_after_space = True

    def _add_heading(self, heading: HtmlElement, font: Font) -> None:
        walker = _HtmlWalker(self._styles)
        walker._add_children(heading, font)
        walker.end_paragraph()
        title = " ".join(each.text for each in paragraphs_in(walker.parts)).strip("¶ ")
        self.parts.append(Paragraph([Run(title)], rank=HEADINGS.index(heading.tag) + 1))

    def _add_children(self, element: HtmlElement, font: Font) -> None:
        numbered = None
        self._add_text(element.text, font)
        for child in element:
            if child.tag == "li":
                numbered = numbered or _list_of(element)
                if value := child.get("value"):
                    numbered.restarts[0] = whole_number(value, 1)
                self.end_paragraph()
                self._open.label = numbered.next_label(0)
            self.add(child, font)
            if child.tag == "li":
                self._open = Paragraph()
            self._add_text(child.tail, font)

    def _add_text(self, text: str | None, font: Font) -> None:
        text = _WHITE_SPACE.sub(" ", text or "")
        if text := text.lstrip() if self._is_after_space else text:
            self._open.runs.append(Run(text, font))
            self._is_after_space = text.endswith(" ")

    def _table(self, table: HtmlElement, font: Font) -> Table:
        """Read a table in the order in which it shows. A footer may be written before the body."""
        rows = []
        sections = [table, *table.iterchildren("thead", "tbody", "tfoot")]
        for section in sorted(sections, key=lambda each: {"thead": 0, "tfoot": 2}.get(str(each.tag), 1)):
            section_font = font if section is table else self._styles.font(section, font)
            own = list(section.iterchildren("tr"))
            for index, row in enumerate(own):
                cells = list(row.iterchildren("td", "th"))
                is_header = section.tag == "thead" or all(cell.tag == "th" for cell in cells)
                rows.append(
                    (self._cells(cells, self._styles.font(row, section_font), len(own) - index), is_header)
                )
        return placed(rows)

    def _cells(self, cells: Iterable[HtmlElement], font: Font, rows_left: int) -> list[SpanningCell]:
        return [
            SpanningCell(
                parts_of(cell, self._styles, font),
                whole_number(cell.get("colspan", "").strip(), 1),
                min(whole_number(cell.get("rowspan", "").strip(), 1) or rows_left, rows_left),
            )
            for cell in cells
        ]


def _list_of(element: HtmlElement) -> NumberedList:
    if element.tag != "ol":
        return NumberedList({0: ListLevel("bullet")})
    start = whole_number(element.get("start", "").strip(), 1)
    return NumberedList({0: ListLevel(style_of_sample(element.get("type", "1")), "%1.", start)})


def _value(element: HtmlElement) -> str | None:
    """Return what an equation or a form's control shows, or None for another element."""
    if element.tag in ("math", "m:math", "mml:math"):
        return from_mathml(element)
    if element.tag == "textarea":
        return " ".join(element.text_content().split())
    if element.tag == "select":
        return ", ".join(" ".join(option.text_content().split()) for option in _chosen(element))
    if element.get("role") in ("checkbox", "radio") and not element.text_content().strip():
        return check_box(element.get("aria-checked") == "true" or element.get("checked") is not None)
    if element.tag != "input":
        return None
    kind = element.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return check_box(element.get("checked") is not None)
    return "" if kind in _INPUTS_WITHOUT_ANSWER else element.get("value", "")


def _chosen(select: HtmlElement) -> list[HtmlElement]:
    """Return a list's chosen options. A drop-down shows its first by default, and a prompt has no value."""
    options = list(select.iter("option"))
    chosen = [option for option in options if option.get("selected") is not None]
    if select.get("multiple") is None:
        chosen = chosen[-1:] or options[:1]
    return [option for option in chosen if option.get("value") != "" and option.get("disabled") is None]


def _holds_data(table: HtmlElement) -> bool:
    """Return whether a table holds data. Old pages and e-mails also use tables for their layout."""
    has_loose_text = table.xpath("boolean((. | */. | */tr)[not(self::caption)]/text()[normalize-space()])")
    has_strays = table.xpath("boolean(form | div | p | td | */div | */form)")
    if has_loose_text or has_strays or next(table.iterdescendants("pre", *HEADINGS), None) is not None:
        return False
    if table.find(".//table") is None:
        return True
    # A table around others holds data only if it starts with a plain row of column names.
    rows = table.xpath("tr | */tr")
    has_names = len(rows) > 1 and len(rows[0]) > 1 and rows[0].find(".//table") is None
    return has_names and table.get("role") != "presentation"
