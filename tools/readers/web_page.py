"""The HTML reader. It keeps the page's own content, and drops the site's menus, banners and footers."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urljoin

from lxml.html import HtmlElement

from tools.document import Content, short_title, web_url
from tools.readers.body.content import content_of
from tools.readers.html.elements import parts_of
from tools.readers.html.markup import HEADINGS, length, parse, remove_unseen
from tools.readers.html.styles import HtmlStyles

_SITE_ROLES = {"navigation", "banner", "contentinfo", "search", "menu", "menubar", "toolbar", "dialog"}
_SITE_NAMES = re.compile(
    r"(?:(?:site|main|top|page|global)[-_]?)?(?:nav|navbar|navigation|menu|footer|breadcrumbs?)"
    r"|site[-_]?header|sidebar|sphinxsidebar|toc|skip[-_]?link|cookie[-_]?(?:banner|notice|consent)"
    r"|headerlink|hash-link|sr-only|noprint|navbox|catlinks|printfooter"
    r"|mw-(?:editsection|jump-link|portlet|cite-backlink)",
    re.IGNORECASE,
)


def read(data: bytes) -> Content:
    page = parse(data)
    title, url = short_title(page.xpath("string(//title[not(ancestor::svg)])")), _canonical_url(page)
    styles = HtmlStyles(page)
    remove_unseen(page, styles)
    return replace(content_of(parts_of(_main_content(page), styles)), title=title, url=url)


def _canonical_url(page: HtmlElement) -> str | None:
    for link in page.iterfind(".//link[@href]"):
        if "canonical" in link.get("rel", "").lower().split():
            with suppress(ValueError):
                return web_url(urljoin(page.xpath("string(//base/@href)"), link.get("href", "").strip()))
    return None


def _main_content(page: HtmlElement) -> HtmlElement:
    """Return the element that holds the page's content, with the rest of the site removed from it."""
    mains = [main for main in page.xpath("//main | //*[@role='main']") if main.text_content().strip()]
    root: HtmlElement = max(mains, key=length, default=page)
    whole = length(root)
    for element in [element for element in root.iterdescendants() if _is_around_content(element)]:
        # A wrapper can have a misleading name, and still hold the whole article.
        if element.tag == "nav" or 2 * length(element) < whole or _is_mostly_links(element):
            element.drop_tree()
    return root


def _is_mostly_links(element: HtmlElement) -> bool:
    return 2 * sum(map(length, element.iter("a"))) > length(element)


def _is_around_content(element: HtmlElement) -> bool:
    """Return whether the element belongs to the site around the content."""
    if element.tag == "nav" or element.get("role") in _SITE_ROLES:
        return True
    if element.tag in ("header", "footer", "aside"):
        is_in_content = next(element.iterancestors("article", "main", "section"), None) is not None
        has_title = element.tag == "header" and element.find(".//h1") is not None
        return not (is_in_content or has_title) and (element.tag != "aside" or _is_mostly_links(element))
    if element.tag == "button":  # Such a page's questions are often buttons.
        return len(element.text_content().split()) < 3 and not any(
            True for _ in element.iterancestors(*HEADINGS)
        )
    # The id of a section or heading is made from its title, which may well be "Navigation".
    is_titled = element.tag in ("section", *HEADINGS) or "section" in element.classes
    names = [*element.classes, "" if is_titled or element.tag == "span" else element.get("id", "")]
    return any(map(_SITE_NAMES.fullmatch, names))
