"""Joining parts that were read on their own, such as sheets, slides or attachments, into one document."""

from collections.abc import Iterable
from typing import NamedTuple

from tools.document import Content
from tools.readers import limits
from tools.readers.headings.outline import Heading, composed, on_one_line, with_outline


class Titled(NamedTuple):
    title: str
    content: Content


def joined(parts: Iterable[Titled], *, as_pages: bool = False) -> Content:
    """Return the parts in order, each under its title as a heading, with its own outline below that."""
    texts: list[str] = []
    headings: list[Heading] = []
    starts: list[int] = []
    start = 0
    for title, content in parts:
        title = composed(on_one_line(title))
        text = f"{title}\n\n{content.text}".rstrip("\n")
        headings.append(Heading(title, 0, start))
        headings += (
            Heading(each.title, each.level, start + len(title) + 2 + each.start) for each in content.outline
        )
        texts.append(text)
        starts.append(start)
        limits.check_text(start + len(text))
        start += len(text) + 2
    return with_outline("\n\n".join(texts), headings, starts if as_pages else ())
