"""The reStructuredText reader. The text is the source as it stands."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser
from docutils.parsers.rst.states import Inliner

from tools.document import Content
from tools.readers.decoding import decode
from tools.readers.headings.outline import MAX_TITLE_CHARS, Heading, with_outline
from tools.readers.marks import lowered, raised

_ROLE = re.compile(r":[\w:+.-]{1,40}:`([^`]*)`")
_MARKS: dict[type, Callable[[str], str]] = {nodes.superscript: raised, nodes.subscript: lowered}
# Python takes these for line ends, and an editor does not.
_FALSE_LINE_END = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")


def read(data: bytes) -> Content:
    text = decode(data)
    settings = frontend.get_default_settings(Parser)
    # An upload must not make the reader open other files or addresses.
    settings.file_insertion_enabled = settings.raw_enabled = False
    settings.report_level = settings.halt_level = utils.Reporter.SEVERE_LEVEL + 1
    settings.line_length_limit = len(text) * settings.tab_width
    settings.syntax_highlight = "none"
    tree = utils.new_document("upload", settings)
    Parser(inliner=_title_inliner()).parse(_FALSE_LINE_END.sub(" ", text), tree)

    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    headings = []
    for title, depth in _titles(tree, 1):
        line = (title.line or 2) - 2  # docutils counts from 1, and gives the underline.
        is_overlined = line > 0 and lines[line - 1].strip() == lines[line + 1].strip()
        has_room = line < 2 or not lines[line - 2].strip()
        start = starts[line - 1 if is_overlined and has_room else line]
        headings.append(Heading(_ROLE.sub(r"\1", _marked(title)), depth, start))
    return with_outline(text, headings)


def _title_inliner() -> Any:
    """Return an inline parser that skips any text too long to be a title.

    Parsing the inline markup of a long paragraph takes quadratic time.
    """
    inliner: Any = Inliner()  # It reads its own class's attributes, so it cannot be subclassed.
    parse = inliner.parse

    def parse_if_title(text: str, *where: Any) -> Any:
        is_title = len(text) <= MAX_TITLE_CHARS and "\n" not in text
        return parse(text, *where) if is_title else ([nodes.Text(text)], [])

    inliner.parse = parse_if_title
    return inliner


def _marked(node: nodes.Node) -> str:
    text = "".join(map(_marked, node.children)) if node.children else node.astext()
    return _MARKS.get(type(node), str)(text)


def _titles(parent: nodes.Element, depth: int) -> Iterator[tuple[nodes.Node, int]]:
    for child in parent.children:
        if isinstance(child, nodes.section):
            yield child[0], depth
            yield from _titles(child, depth + 1)
