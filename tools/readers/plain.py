"""The plain text reader. The text stays as typed, less colour codes and the running headers of pages."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from memory.language.scripts import starts_full_width
from tools.document import Content
from tools.readers.decoding import decode
from tools.readers.headings.blocks import Block, reads_as_title
from tools.readers.headings.inference import infer_headings
from tools.readers.headings.outline import Heading, on_one_line, with_outline
from tools.readers.headings.running_headers import EdgeLine, running_lines
from tools.readers.terminal import as_displayed

_LINE = re.compile(r"^(?P<indent>[^\S\n]*+)(?P<text>\S.*)", re.MULTILINE)
_AFTER_FORM_FEED = re.compile(r"(?<=\f)(?=\n{0,9}+[^\n])")
_FENCE = re.compile(r"```[^`]*$|~~~")
_HASHES = re.compile(r"(#{1,6}) (.+)")
_UNDERLINE = re.compile(r"([=~-])\1{2,}+")
_WRAPPED_WIDTHS = range(55, 121)
_MAX_PASTED_LINES = 50_000
_MAX_PASTED_HEADINGS = 5_000
_BLOCK_CHARS = 400
"""Enough of a paragraph to tell that it is not a heading."""
# Underlines are given font sizes, so that they rank beside numbers as large fonts do.
_UNDERLINE_SIZES = {"=": 1.9, "-": 1.8, "~": 1.7}


def read(data: bytes) -> Content:
    text = decode(as_displayed(data))
    if len(pages := _AFTER_FORM_FEED.split(text)) == 1:
        return outlined(text)
    pages = list(_without_running_lines(pages))
    return outlined("".join(pages), [0, *accumulate(map(len, pages[:-1]))])


def outlined(text: str, page_starts: Sequence[int] = ()) -> Content:
    """Return plain text with an outline, from its Markdown headings or else from inferred ones."""
    blocks = list(_blocks(text))
    marked = list(_markdown_headings(blocks))
    return with_outline(text, marked if len(marked) > 1 else infer_headings(blocks), page_starts)


def outlined_paste(text: str) -> Content:
    """Return pasted text with an outline, unless it has very many lines or headings.

    Someone is waiting for the result, and such a paste is data rather than prose.
    """
    if text.count("\n") > _MAX_PASTED_LINES:
        return Content(text)
    content = outlined(text)
    return content if len(content.outline) <= _MAX_PASTED_HEADINGS else Content(text)


def _without_running_lines(pages: Sequence[str]) -> Iterator[str]:
    bodies = [page.rstrip().strip("\n").split("\n") for page in pages]
    edges = [
        EdgeLine(page, edge, lines[edge].strip())
        for page, lines in enumerate(bodies)
        for edge, inner in ((0, 1), (-1, -2))
        if len(lines) > 2 and not lines[inner].strip()
    ]
    running = {(line.page, line.place) for line in running_lines(edges, len(pages))}
    for page, lines in enumerate(bodies):
        body = lines[(page, 0) in running : -1 if (page, -1) in running else None]
        yield "\n".join(body).strip("\n") + "\n\n" if running else pages[page]


def _blocks(text: str) -> Iterator[Block]:
    """Yield each line outside fenced code, together with the lines that it wraps on to."""
    block: Block | None = None
    previous, previous_end, is_code = "", -2, False
    for match in _LINE.finditer(text):
        line, apart = on_one_line(match["text"][:_BLOCK_CHARS]), match.start() > previous_end + 1
        if _FENCE.match(line) and not (line[0] == "~" and block and not apart and not is_code):
            is_code, line = not is_code, "…"
        elif is_code:
            continue
        if block and not apart and _UNDERLINE.fullmatch(line) and len(line) * 2 >= len(block.text):
            block = Block(block.text, block.start, _UNDERLINE_SIZES[line[0]], apart=block.apart)
        elif block and not apart and _wraps(previous, line):
            joined = f"{block.text} {line}"[:_BLOCK_CHARS]
            block = Block(joined, block.start, indent=block.indent, apart=block.apart)
        else:
            if block:
                yield block
            indent = len(match["indent"].replace("\u3000", "").expandtabs())
            block = Block(line, match.start("text"), indent=indent, apart=apart)
        previous, previous_end = match[0][:_BLOCK_CHARS].rstrip(), match.end()
    if block:
        yield block


def _wraps(previous: str, line: str) -> bool:
    """Return whether `line` is a new line only because its first word did not fit on the one before."""
    if previous.endswith(tuple(".!?:。！？：；")) or previous[-1].isdigit() or starts_full_width(line):
        return False
    return len(previous) + len(line.partition(" ")[0]) in _WRAPPED_WIDTHS


def _markdown_headings(blocks: Sequence[Block]) -> Iterator[Heading]:
    """Yield the lines that start with `#`, since Markdown is often pasted or saved as text.

    A comment in a script is told apart by the code right below it.
    """
    for block, below in pairwise(blocks):
        match = _HASHES.fullmatch(block.text) if block.apart and not block.indent else None
        if match and (below.apart or len(match[1]) > 1) and reads_as_title(match[2]):
            yield Heading(match[2], len(match[1]), block.start)
