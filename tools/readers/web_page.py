"""The HTML reader. It keeps the page's own content, and drops the site's menus, banners and footers."""

import re
from collections.abc import Iterator
from itertools import count

from lxml import etree, html
from lxml.html import HtmlElement

from memory.errors import TooLarge
from tools.document import Content
from tools.readers import limits
from tools.readers.decoding import decode
from tools.readers.headings.outline import on_one_line
from tools.readers.marks import raised
from tools.readers.writer import Writer

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = {
    *_HEADINGS,
    *("address", "article", "aside", "blockquote", "body", "center", "details", "dialog", "div", "fieldset"),
    *("figcaption", "figure", "footer", "form", "header", "hgroup", "hr", "legend", "main", "p", "pre"),
    *("section", "summary", "dd", "dl", "dt", "li", "ol", "ul", "caption", "table", "td", "th", "tr"),
}
_INVISIBLE_TAGS = {
    "head",
    "script",
    "style",
    "template",
    "svg",
    "iframe",
    "noscript",
    "select",
    "annotation",
    "rp",
}
_SITE_ROLES = {"navigation", "banner", "contentinfo", "search", "menu", "menubar", "toolbar", "dialog"}
_SITE_NAMES = re.compile(
    r"(?:(?:site|main|top|page|global)[-_]?)?(?:nav|navbar|navigation|menu|footer|breadcrumbs?)"
    r"|site[-_]?header|sidebar|sphinxsidebar|toc|skip[-_]?link|cookie[-_]?(?:banner|notice|consent)"
    r"|headerlink|hash-link|sr-only|noprint|navbox|catlinks|printfooter"
    r"|mw-(?:editsection|jump-link|portlet|cite-backlink)",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_MAX_SPAN = 100


def read(data: bytes) -> Content:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        page = html.document_fromstring(decode(data).encode(), parser)
    except etree.ParserError:
        raise limits.empty() from None
    if parser.error_log.filter_from_fatals():  # The parser has dropped the rest of the page.
        raise TooLarge("The file's markup is nested too deeply.")
    for superscript in page.iter("sup"):
        for element in superscript.iter():
            element.text = element.text and raised(element.text)
    walker = _HtmlWalker()
    walker.add(_main_content(page))
    walker.end_paragraph()
    return walker.writer.content()


def _main_content(page: HtmlElement) -> HtmlElement:
    """Return the element that holds the page's content, with the rest of the site removed from it."""
    for element in [element for element in page.iter() if element.tag in _INVISIBLE_TAGS]:
        element.drop_tree()
    mains = [main for main in page.xpath("//main | //*[@role='main']") if main.text_content().strip()]
    root: HtmlElement = max(mains, key=_length, default=page)
    length = _length(root)
    for element in [element for element in root.iterdescendants() if _is_around_content(element)]:
        # A wrapper can have a misleading name, and still hold the whole article.
        if element.tag == "nav" or 2 * _length(element) < length or _is_mostly_links(element):
            element.drop_tree()
    return root


def _length(element: HtmlElement) -> int:
    return len("".join(element.text_content().split()))


def _is_mostly_links(element: HtmlElement) -> bool:
    return 2 * sum(map(_length, element.iter("a"))) > _length(element)


def _is_around_content(element: HtmlElement) -> bool:
    """Return whether the element belongs to the site around the content, or is hidden."""
    if element.tag == "nav" or element.get("role") in _SITE_ROLES:
        return True
    if element.tag in ("header", "footer", "aside"):
        is_in_content = next(element.iterancestors("article", "main", "section"), None) is not None
        has_title = element.tag == "header" and element.find(".//h1") is not None
        return not (is_in_content or has_title) and (element.tag != "aside" or _is_mostly_links(element))
    if element.get("hidden") is not None or _HIDDEN.search(element.get("style", "")):
        # The collapsed answers of a help page are content; what is hidden within a line is not.
        return element.tag not in _BLOCKS or "noprint" in element.classes or _length(element) < 40
    if element.tag == "button":  # Such a page's questions are often buttons.
        return len(element.text_content().split()) < 3 and not any(
            True for _ in element.iterancestors(*_HEADINGS)
        )
    # The id of a section or heading is made from its title, which may well be "Navigation".
    is_titled = element.tag in ("section", *_HEADINGS) or "section" in element.classes
    names = [*element.classes, "" if is_titled or element.tag == "span" else element.get("id", "")]
    return any(map(_SITE_NAMES.fullmatch, names))


class _HtmlWalker:
    """Walks elements in order, gathering inline text into paragraphs."""

    def __init__(self) -> None:
        self.writer = Writer()
        self._inline: list[str] = []
        self._marker = ""
        self._is_bold = True
        self._bold_depth = 0
        self._tight = False

    def add(self, element: HtmlElement) -> None:
        tag = element.tag
        if tag in _BLOCKS:
            self.end_paragraph()
        if tag in _HEADINGS:
            self.writer.heading(_one_line_text(element).strip("¶\u200b "), int(tag[1]))
        elif tag == "pre":
            for line_break in element.iter("br"):
                line_break.text = "\n"
            self.writer.paragraph(element.text_content().strip("\n").rstrip())
        elif tag == "br":
            self.end_paragraph(tight=bool(self._inline))
        elif tag == "table" and _holds_data(element):
            for caption in element.iterchildren("caption"):
                self.writer.paragraph(_one_line_text(caption))
            self.writer.table(_rows(element))
        else:
            self._add_children(element)
        if tag in _BLOCKS:
            self.end_paragraph()

    def end_paragraph(self, *, tight: bool = False) -> None:
        if text := on_one_line("".join(self._inline)):
            self.writer.paragraph(self._marker + text, bold=self._is_bold, tight=self._tight)
            self._marker, self._tight = "", tight
        self._inline, self._is_bold = [], True

    def _add_children(self, element: HtmlElement) -> None:
        is_bold = element.tag in ("b", "strong")
        self._bold_depth += is_bold
        numbers = count(_number_attribute(element, "start", 10**6))
        self._add_text(element.text)
        for index, child in enumerate(element):
            if child.tag == "li":
                self.end_paragraph()
                self._marker = f"{next(numbers)}. " if element.tag == "ol" else "- "
                self._tight = index > 0
            self.add(child)
            if child.tag == "li":
                self._marker, self._tight = "", False
            self._add_text(child.tail)
        self._bold_depth -= is_bold

    def _add_text(self, text: str | None) -> None:
        if text and (self._inline or text.strip()):
            self._inline.append(text)
            self._is_bold &= self._bold_depth > 0 or text.isspace()


def _one_line_text(element: HtmlElement) -> str:
    """Return all of the element's text on one line."""
    parts: list[str | None] = []
    for event, each in etree.iterwalk(element, events=("start", "end")):
        if each.tag in _BLOCKS or each.tag == "br":
            parts.append(" ")
        parts.append(each.text if event == "start" else each.tail if each is not element else "")
    return on_one_line("".join(filter(None, parts)))


def _holds_data(table: HtmlElement) -> bool:
    """Return whether a table holds data. Old pages and e-mails also use tables for their layout."""
    structure = next(table.iterdescendants("table", "pre", *_HEADINGS), None)
    has_loose_text = table.xpath("boolean((. | */. | */tr)[not(self::caption)]/text()[normalize-space()])")
    has_strays = table.xpath("boolean(form | div | p | td | */div | */form)")
    return (
        structure is None and not (has_loose_text or has_strays) and table.xpath("count(.//td | .//th) > 1")
    )


def _rows(table: HtmlElement) -> Iterator[list[str]]:
    """Yield each row's cells. A cell that spans rows is repeated, so that every row can be read alone."""
    above: dict[int, tuple[int, str]] = {}
    for index, row in enumerate(table.iter("tr")):
        cells = {column: text for column, (until, text) in above.items() if index < until}
        column = 0
        for cell in row.iterchildren("td", "th"):
            while column in cells:
                column += 1
            for offset in range(_number_attribute(cell, "colspan", _MAX_SPAN)):
                cells[column + offset] = "" if offset else _one_line_text(cell)
                above[column + offset] = (
                    index + _number_attribute(cell, "rowspan", _MAX_SPAN),
                    cells[column + offset],
                )
        last = max((column for column, text in cells.items() if text), default=0)
        yield [cells.get(column, "") for column in range(last + 1)]


def _number_attribute(element: HtmlElement, attribute: str, most: int) -> int:
    value = element.get(attribute, "").strip()[:9]
    return min(max(int(value), 1), most) if value.isdecimal() else 1
