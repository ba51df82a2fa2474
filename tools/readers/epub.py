"""The EPUB reader. It reads a book's chapters in order, as web pages."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import html
from lxml.html import HtmlElement

from tools.document import Content, short_title
from tools.readers import limits
from tools.readers.body.content import content_of
from tools.readers.containers import open_archive, refusing_damage, xml_member
from tools.readers.headings.outline import on_one_line
from tools.readers.html.elements import parts_of
from tools.readers.html.markup import HEADINGS, drop, parse, remove_unseen
from tools.readers.html.styles import HtmlStyles

_ENCRYPTION = "META-INF/encryption.xml"
_FURNITURE = (
    "//nav | //*[@role = 'doc-pagebreak' or @*[name() = 'epub:type'] = 'pagebreak'][string-length() < 9]"
)


class _ContentsEntry(NamedTuple):
    path: str
    anchor: str
    title: str
    depth: int


def read(data: bytes) -> Content:
    with refusing_damage("EPUB"), open_archive(data) as archive:
        path = xml_member(archive, "META-INF/container.xml").xpath("string(//@full-path)")
        package = xml_member(archive, path)
        items = {item.get("id"): item for item in package.iter("{*}item")}
        spine = [items[each.get("idref")] for each in package.iter("{*}itemref")]
        paths = [
            _resolved(path, item.get("href", ""))
            for item in dict.fromkeys(spine)
            if "html" in item.get("media-type", "html") and not _is_navigation(item)
        ]
        _refuse_copy_protection(archive, paths)
        chapters = {each: _chapter(archive, each) for each in paths}
        content = _content(chapters)
        # Many books set their titles as styled paragraphs, which only the table of contents names.
        entries = [entry for entry in _contents(archive, path, package) if entry.path in chapters]
        if len(entries) > len(content.outline):
            unmarked = {each for each, (page, _) in chapters.items() if not list(page.iter(*HEADINGS))}
            for entry in (entry for entry in entries if entry.path in unmarked):
                _mark_heading(chapters[entry.path][0], entry)
            content = _content(chapters)
        return replace(content, title=short_title(package.findtext(".//{*}title")))


def _content(chapters: dict[str, tuple[HtmlElement, HtmlStyles]]) -> Content:
    return content_of(part for page, styles in chapters.values() for part in parts_of(page, styles))


def _chapter(archive: ZipFile, path: str) -> tuple[HtmlElement, HtmlStyles]:
    page = parse(archive.read(path))
    sheets = (_resolved(path, href) for href in page.xpath("//link[@rel = 'stylesheet']/@href"))
    styles = HtmlStyles(
        page,
        [archive.read(each).decode("utf-8-sig", "replace") for each in sheets if each in archive.NameToInfo],
    )
    remove_unseen(page, styles)
    drop(page.xpath(_FURNITURE))
    return page, styles


def _refuse_copy_protection(archive: ZipFile, chapters: list[str]) -> None:
    """Refuse a book whose chapters are encrypted. Many encrypt only their fonts."""
    if _ENCRYPTION in archive.NameToInfo:
        encrypted = {unquote(uri) for uri in xml_member(archive, _ENCRYPTION).xpath("//@URI")}
        if encrypted.intersection(chapters):
            raise limits.encrypted()


def _contents(archive: ZipFile, package_path: str, package: Any) -> Iterator[_ContentsEntry]:
    """Yield the entries of the table of contents, which is a web page since EPUB 3 and was NCX before."""
    items = sorted(package.iter("{*}item"), key=_is_navigation, reverse=True)
    item = next((each for each in items if _is_navigation(each) or "ncx" in each.get("media-type", "")), None)
    if item is None or (path := _resolved(package_path, item.get("href", ""))) not in archive.NameToInfo:
        return
    for each in parse(archive.read(path)).xpath("(//nav)[1]//a[@href] | //navpoint"):
        target = each.xpath("string(@href | content/@src)")
        title = on_one_line(each.xpath("string(self::a | navlabel)"))
        depth = int(each.xpath("count(ancestor::li | ancestor-or-self::navpoint)"))
        yield _ContentsEntry(_resolved(path, target), unquote(target.partition("#")[2]), title, depth)


def _mark_heading(page: HtmlElement, entry: _ContentsEntry) -> None:
    """Make a heading of the paragraph that an entry points to, or add one if that says something else."""
    target = page.get_element_by_id(entry.anchor, page) if entry.anchor else page
    found = target.xpath("(ancestor-or-self::p | descendant::p | following::p)[normalize-space()][1]")
    tag = f"h{min(max(entry.depth, 1), len(HEADINGS))}"
    for paragraph in found:
        if on_one_line(paragraph.text_content()).casefold() == entry.title.casefold():
            paragraph.tag = tag
        else:
            paragraph.addprevious(heading := html.Element(tag))
            heading.text = entry.title


def _is_navigation(item: Any) -> bool:
    return "nav" in item.get("properties", "").split()


def _resolved(base: str, href: str) -> str:
    """Return the path in the archive that a link in the file `base` points to."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(href.partition("#")[0])))
