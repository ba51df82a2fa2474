"""The Markdown reader. The text is the source as it stands, so code, links and tables stay as written."""

import re
from collections.abc import Iterator
from html import unescape
from itertools import accumulate

from markdown_it import MarkdownIt

from tools.document import Content
from tools.readers.decoding import decode
from tools.readers.headings.outline import MAX_TITLE_CHARS, Heading, with_outline
from tools.readers.marks import lowered, raised, struck
from tools.readers.plain import outlined

# Its closing line would otherwise make a heading of the last field.
_FRONT_MATTER = re.compile(
    r"---[ \t]*\n(?=[\w\"'-]+[ \t]*:|#).{0,10000}?\n(?:---|\.\.\.)[ \t]*(?=\n|\Z)", re.DOTALL
)
_HTML_HEADING = re.compile(r"<h([1-6])\b[^<>]*>(.{0,1000}?)</h\1>", re.DOTALL | re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
_MARKS = {"sup": raised, "sub": lowered, "del": struck, "s": struck}
_MARKED = re.compile(rf"<({'|'.join(_MARKS)})>([^<>]*)</\1>", re.IGNORECASE)
_ANCHOR = re.compile(r"\{#[\w-]+\}$")


def read(data: bytes) -> Content:
    """Read Markdown. If it marks no headings, they are inferred as for plain text."""
    text = decode(data)
    headings = list(_headings(text))
    return with_outline(text, headings) if headings else outlined(text)


def _headings(text: str) -> Iterator[Heading]:
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    front = match[0] if (match := _FRONT_MATTER.match(text)) else ""
    body = "\n" * front.count("\n") + text[len(front) :]
    # Only titles need their inline markup parsed, which is most of the work.
    blocks, inline = MarkdownIt().enable("table").disable("inline").parse(body), MarkdownIt()
    for index, token in enumerate(blocks):
        if token.level or not token.map:  # A heading in a quotation or a list belongs to that.
            continue
        start = line_starts[token.map[0]]
        if token.type == "heading_open":
            source = _ANCHOR.sub("", blocks[index + 1].content[: 10 * MAX_TITLE_CHARS])
            yield Heading(_without_tags(inline.renderInline(source)), int(token.tag[1]), start)
        elif token.type == "html_block" and not token.content.lstrip().startswith(
            ("<!--", "<pre", "<script")
        ):
            for tag in _HTML_HEADING.finditer(token.content):
                yield Heading(_without_tags(tag[2]), int(tag[1]), start + tag.start())


def _without_tags(html: str) -> str:
    html = _MARKED.sub(lambda tag: _MARKS[tag[1].lower()](tag[2]), html)
    return unescape(_TAG.sub("", html))
