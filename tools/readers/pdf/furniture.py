"""Removing running headers, footers and page numbers, without losing what they say."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tools.readers.headings.blocks import LARGE
from tools.readers.headings.running_headers import (
    SEPARATORS,
    EdgeLine,
    is_page_number,
    running_lines,
    states_something,
)
from tools.readers.pdf.geometry import height
from tools.readers.pdf.layout import RIM, Layout
from tools.readers.pdf.lines import Line
from tools.readers.pdf.phrases import COLONS
from tools.readers.pdf.text import is_year

_MARGIN = 0.16
_OUTER_MARGIN = 47
"""In points. Body text does not come closer to the edge of the paper."""
_EDGE_LINES = 3
_BOXED_ROWS = 4
_SAME_PLACE = 6
_NUMBER = re.compile(r"\d{1,9}")
_FRONT_MATTER = 40
"""How far a printed page number may be from the page's place in the file."""
_PAGE_COUNT = re.compile(
    r"(?<![\d.,/:])(?i:(?:page|seite|第) ?)?(\d{1,4})(?: ?(?:/|[^\W\d]{1,3}) ?(\d{1,4}))?(?![\d/]|[.,:]\d)"
)


def remove_furniture(pages: Sequence[Layout], body: float) -> None:
    """Take the running lines out of the pages. `body` is the body's font size.

    One that states something, such as a date or an account, is kept once.
    """
    running = _running(pages, body)
    repeats = Counter(edge.text for edge in running)
    wordings = Counter(_NUMBER.sub("0", edge.text) for edge in running)
    stand_alone = all(map(_ends_early, pages))
    kept_texts: set[str] = set()
    removed: defaultdict[int, set[Line]] = defaultdict(set)
    for edge, line in sorted(running.items(), key=lambda pair: (pair[0].page, pair[1].top)):
        page, wording = pages[edge.page], _NUMBER.sub("0", line.text)
        text = line.text if repeats[line.text] > 1 else _without_page_count(line.text, edge.page, len(pages))
        is_value = text != line.text and text.endswith(COLONS)  # A figure that counts up by chance.
        if is_value or (
            stand_alone and _is_in_body(line, page, body) and not _counts_pages(line.text, len(pages))
        ):
            continue
        is_usual = text == line.text or wordings[wording] > len(pages) / 2
        if is_usual and states_something(text) and wording not in kept_texts:
            kept_texts.add(wording)
            page.asides.append(text)
        removed[edge.page].add(line)
    for at, line in _pale_repeats(pages):
        if line not in removed[at]:
            pages[at].asides.append(line.text)
            removed[at].add(line)
    # Pages that hold nothing but one recurring line would otherwise make an empty document.
    is_all = all(len(removed[at]) == len(page.lines) and not page.pictured for at, page in enumerate(pages))
    for at, page in enumerate(pages):
        page.lines = [
            line
            for line in page.lines
            if line not in removed[at] or (is_all and not is_page_number(line.text))
        ]


def _pale_repeats(pages: Sequence[Layout]) -> Iterator[tuple[int, Line]]:
    """Yield each pale line that most pages have in the same place, with its page's index."""
    places: defaultdict[tuple[str, int], list[tuple[int, Line]]] = defaultdict(list)
    for at, page in enumerate(pages):
        for line in page.lines:
            if line.is_pale:
                places[line.text, round(line.top)].append((at, line))
    for repeats in places.values():
        if len({at for at, _ in repeats}) > max(1, len(pages) / 2):
            yield from repeats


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
            is_set_off = space > 0.5 * line.height / rows or (distance < RIM and rows == 1 and space > 0)
            if (is_set_off and not (is_last and at)) or is_page_number(line.text):
                yield from ((each, sign * far) for far, each in outermost[: at + 1])


def _without_page_count(text: str, page: int, pages: int) -> str:
    """Return a running line without its number for the page, such as "Page 2 of 9"."""
    for count in reversed(list(_PAGE_COUNT.finditer(text))):
        is_whole = count[2] is not None and int(count[2]) == pages
        if abs(int(count[1]) - page) <= _FRONT_MATTER and (is_whole or count[2] is None):
            before, after = text[: count.start()], text[count.end() :]
            return f"{before.rstrip(SEPARATORS)} {after.lstrip(SEPARATORS)}".strip()
    return text


def _counts_pages(text: str, pages: int) -> bool:
    """Return whether a running line plainly holds a page number."""
    is_named = any(count[2] == str(pages) or count[0][0].isalpha() for count in _PAGE_COUNT.finditer(text))
    return is_named or (is_page_number(text) and not is_year(text))


def _ends_early(page: Layout) -> bool:
    """Return whether a page's text stops well above its foot, as on one invoice or letter of many."""
    foot = page.box.bottom - _MARGIN * height(page.box)
    return not any(line.top < foot and line.bottom > foot - 0.1 * height(page.box) for line in page.lines)


def _is_in_body(line: Line, page: Layout, body: float) -> bool:
    is_inside = min(line.top - page.box.top, page.box.bottom - line.bottom) > _OUTER_MARGIN
    return is_inside and (line.size >= body or line.table is not None)
