"""Removing running headers, footers and page numbers, without losing what they say."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from memory.language.section_numbers import heading_number
from tools.readers.headings.blocks import LARGE
from tools.readers.headings.running_headers import EdgeLine, is_page_number, running_lines
from tools.readers.pdf.geometry import height
from tools.readers.pdf.layout import Layout
from tools.readers.pdf.lines import Line
from tools.readers.pdf.text import SENTENCE_END

_MARGIN = 0.16
_OUTER_MARGIN = 54
"""In points. Body text does not come closer to the edge of the paper."""
_EDGE_LINES = 3
_BOXED_ROWS = 4
_SAME_PLACE = 6
_NUMBER = re.compile(r"\d{1,9}")
_FRONT_MATTER = 40
"""How far a printed page number may be from the page's place in the file."""
_TITLE_WORDS = 6


def remove_furniture(pages: Sequence[Layout], body: float) -> None:
    """Take the running lines out of the pages. `body` is the body's font size.

    One that states something, such as a date or an account, is kept once.
    """
    running = _running(pages, body)
    repeats = Counter(edge.text for edge in running)
    stand_alone = all(map(_ends_early, pages))
    kept_texts: set[str] = set()
    removed: defaultdict[int, set[Line]] = defaultdict(set)
    for edge, line in sorted(running.items(), key=lambda pair: (pair[0].page, pair[1].top)):
        page, wording = pages[edge.page], _NUMBER.sub("0", line.text)
        if _states_something(line.text, edge.page, is_constant=repeats[line.text] > 1):
            if stand_alone and _is_in_body(line, page, body):
                continue
            if wording not in kept_texts:
                kept_texts.add(wording)
                page.asides.append(line.text)
        removed[edge.page].add(line)
    # Pages that hold nothing but one recurring line would otherwise make an empty document.
    is_all = all(len(removed[at]) == len(page.lines) and not page.pictured for at, page in enumerate(pages))
    for at, page in enumerate(pages):
        page.lines = [
            line
            for line in page.lines
            if line not in removed[at] or (is_all and not is_page_number(line.text))
        ]


def _running(pages: Sequence[Layout], body: float) -> dict[EdgeLine, Line]:
    outermost = [(distance, at, line) for at, page in enumerate(pages) for line, distance in _at_edges(page)]
    edges: dict[EdgeLine, Line] = {}
    place = -math.inf
    for distance, at, line in sorted(outermost, key=lambda each: each[0]):
        place = distance if distance - place > _SAME_PLACE else place
        edges[EdgeLine(at, place, line.text, line.bold or line.size > LARGE * body)] = line
    running = running_lines(list(edges), len(pages))
    texts = [edge.text for edge in running]
    # The end of a long table may stand where a header does, so a table must recur nearly word for word.
    wordings = [_NUMBER.sub("0", text) for text in texts if "\n" in text]
    return {
        edge: edges[edge]
        for edge in running
        if "\n" not in edge.text or wordings.count(_NUMBER.sub("0", edge.text)) > max(1, len(pages) // 2)
    }


def _at_edges(page: Layout) -> Iterator[tuple[Line, float]]:
    """Yield the few outermost lines that are set off from the rest, each with its distance from the edge."""
    box, margin = page.box, _MARGIN * height(page.box)
    for sign, gaps in (
        (1, [(line.top - box.top, line) for line in page.lines]),
        (-1, [(box.bottom - line.bottom, line) for line in page.lines]),
    ):
        outermost = sorted(gaps, key=lambda pair: pair[0])[: _EDGE_LINES + 1]
        for at, (distance, line) in enumerate(outermost[:_EDGE_LINES]):
            rows = len(line.table.rows) if line.table else 1
            if rows > _BOXED_ROWS or (distance > margin and not is_page_number(line.text)):
                break
            is_last = at + 1 == len(outermost)
            space = math.inf if is_last else outermost[at + 1][0] - distance - line.height
            if (space > 0.5 * line.height / rows and not (is_last and at)) or is_page_number(line.text):
                yield from ((each, sign * far) for far, each in outermost[: at + 1])


def _states_something(text: str, page: int, *, is_constant: bool) -> bool:
    """Return whether a running line is more than a title or a count of the pages."""
    if "\n" in text:
        return True
    if is_page_number(text) or heading_number(text):
        return False
    numbers = [int(number) for number in _NUMBER.findall(text)]
    if not is_constant and any(abs(number - page) <= _FRONT_MATTER for number in numbers):
        return False
    return bool(numbers) or text.endswith(SENTENCE_END) or ":" in text or len(text.split()) > _TITLE_WORDS


def _ends_early(page: Layout) -> bool:
    """Return whether a page's text stops well above its foot, as on one invoice or letter of many."""
    foot = page.box.bottom - _MARGIN * height(page.box)
    return not any(line.top < foot and line.bottom > foot - 0.1 * height(page.box) for line in page.lines)


def _is_in_body(line: Line, page: Layout, body: float) -> bool:
    is_inside = min(line.top - page.box.top, page.box.bottom - line.bottom) > _OUTER_MARGIN
    return is_inside and (line.size >= body or line.table is not None)
