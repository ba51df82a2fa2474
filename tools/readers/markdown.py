"""The Markdown reader. The text is the source as it stands, so code, links and tables stay as written."""

import re
from collections.abc import Iterator
from dataclasses import replace
from html import unescape
from itertools import accumulate

from markdown_it import MarkdownIt

from tools.document import Content
from tools.readers.decoding import decode
from tools.readers.front_matter import front_matter_of
from tools.readers.headings.outline import MAX_TITLE_CHARS, Heading, with_outline
from tools.readers.marks import lowered, raised, struck
from tools.readers.plain import outlined

# Only titles need their inline markup parsed, which is most of the work.
_BLOCKS, _INLINE = MarkdownIt().enable("table").disable("inline"), MarkdownIt()
_HTML_HEADING = re.compile(r"<h([1-6])\b[^<>]*>(.{0,1000}?)</h\1>", re.DOTALL | re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
_MARKS = {"sup": raised, "sub": lowered, "del": struck, "s": struck}
_MARKED = re.compile(rf"<({'|'.join(_MARKS)})>([^<>]*)</\1>", re.IGNORECASE)
_ANCHOR = re.compile(r"\{#[\w-]+\}$")


def read(data: bytes) -> Content:
    """Read Markdown. If it marks no headings, they are inferred as for plain text."""
    text = decode(data)
    front = front_matter_of(text)
    # Blanked, so that no field is taken for a heading and every offset stays.
    body = re.sub(".", " ", text[: front.length]) + text[front.length :]
    headings = list(_headings(body))
    content = with_outline(body, headings) if headings else outlined(body)
    return replace(content, text=text, title=front.title, url=front.url)


def _headings(text: str) -> Iterator[Heading]:
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    blocks = _BLOCKS.parse(text)
    for index, token in enumerate(blocks):
        if token.level or not token.map:  # A heading in a quotation or a list belongs to that.
            continue
        start = line_starts[token.map[0]]
        if token.type == "heading_open":
            source = _ANCHOR.sub("", blocks[index + 1].content[: 10 * MAX_TITLE_CHARS])
            yield Heading(_without_tags(_INLINE.renderInline(source)), int(token.tag[1]), start)
        elif token.type == "html_block" and not token.content.lstrip().startswith(
            ("<!--", "<pre", "<script")
        ):
            for tag in _HTML_HEADING.finditer(token.content):
                yield Heading(_without_tags(tag[2]), int(tag[1]), start + tag.start())


def _without_tags(html: str) -> str:
    html = _MARKED.sub(lambda tag: _MARKS[tag[1].lower()](tag[2]), html)
    return unescape(_TAG.sub("", html))
