"""Parsing a page, and removing what a browser would not show of it."""

import re

from lxml import etree, html
from lxml.html import HtmlElement

from memory.errors import TooLarge
from tools.readers.decoding import decode
from tools.readers.html.styles import HtmlStyles

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
BLOCKS = {
    *HEADINGS,
    *("address", "article", "aside", "blockquote", "body", "center", "details", "dialog", "div", "fieldset"),
    *("figcaption", "figure", "footer", "form", "header", "hgroup", "hr", "legend", "main", "p", "pre"),
    *("section", "summary", "dd", "dl", "dt", "li", "ol", "ul", "caption", "table", "td", "th", "tr"),
}
_INVISIBLE_TAGS = (
    "head",
    "title",
    "script",
    "style",
    "template",
    "svg",
    "iframe",
    "noscript",
    "datalist",
    "rp",
    "rt",
)
# The parser would end these at the next paragraph, where a browser goes on. It leaves `del` open.
_STRIKE_TAG = re.compile(r"(</?)s(?:trike)?(?=[\s>])", re.IGNORECASE)
_MIN_COLLAPSED_CHARS = 40
_CONTROL = etree.XPath(
    "boolean(descendant-or-self::*[self::button or self::label or self::dt or @onclick or @aria-expanded])"
)


def parse(data: bytes) -> HtmlElement:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        page = html.document_fromstring(_STRIKE_TAG.sub(r"\1del", decode(data)).encode(), parser)
    except etree.ParserError:
        return html.Element("html")
    if parser.error_log.filter_from_fatals():  # The parser has dropped the rest of the page.
        raise TooLarge("The file's markup is nested too deeply.")
    return page


def remove_unseen(page: HtmlElement, styles: HtmlStyles) -> None:
    """Remove scripts and hidden text. What a click would show, such as an answer on a help page, stays."""
    has_script = page.find(".//script") is not None
    targets = {each.removeprefix("#") for each in page.xpath("//@href | //@aria-controls")}
    drop(list(page.iter(*_INVISIBLE_TAGS)))
    # An equation is often hidden, beside a drawing of itself that would read as loose letters.
    drop(page.xpath("//math/../../*[@aria-hidden = 'true'][not(descendant-or-self::math)]"))
    unseen = []
    for element in filter(styles.is_hidden, page.iterdescendants()):
        is_long = element.tag in BLOCKS and length(element) >= _MIN_COLLAPSED_CHARS
        is_collapsed = element.tag in BLOCKS and (element.get("id") in targets or _follows_control(element))
        is_findable = element.get("hidden") == "until-found"
        is_wanted = element.tag == "body" or element.find("math") is not None
        if not (is_wanted or is_findable or is_collapsed or (is_long and has_script)):
            unseen.append(element)
    drop(unseen)


def drop(elements: list[HtmlElement]) -> None:
    for element in elements:
        element.drop_tree()


def length(element: HtmlElement) -> int:
    return len("".join(element.text_content().split()))


def _follows_control(element: HtmlElement) -> bool:
    """Return whether a button or a question stands just before the element."""
    if (before := element.getprevious()) is None:
        return False
    return bool(_CONTROL(before)) or before.text_content().rstrip().endswith(("?", "？", "؟"))
