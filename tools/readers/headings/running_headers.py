"""Recognising running headers, footers and page numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from memory.language.section_numbers import LIST_LIKE, heading_number
from tools.readers.headings.blocks import SENTENCE_END

SEPARATORS = " |·•–—-"
"""What stands between the parts of a running line."""
_TITLE_WORDS = 6
_MAX_CHARS = 200
_NUMBER = re.compile(r"(?<!\d)\d{1,9}(?!\d)")
_BARE_NUMBER = re.compile(
    r"[-–—\[( ]*(?:(?i:page|seite) |第 ?)?(\d{1,4}|[ivx]{1,5})(?: ?(?:/|of|von) ?\d{1,4})?[-–—\]) 页]*"
)
_NUMBER_IN_CORNER = re.compile(r"^(\d{1,4})(?: \| | {3})|(?: \| | {3})(\d{1,4})$")
_USUAL_SHARE = 0.6
_PROMINENT_SHARE = 0.4


@dataclass(frozen=True, slots=True)
class EdgeLine:
    """A line at the top or the bottom of a page, with space between it and the body."""

    page: int
    place: float
    """Equal for lines that stand at the same height, and negative at the bottom."""
    text: str
    stands_out: bool = False


def is_page_number(text: str) -> bool:
    return _BARE_NUMBER.fullmatch(text) is not None


def states_something(text: str) -> bool:
    """Return whether a running line is more than a short title or a count of the pages."""
    if "\n" in text:
        return True
    if is_page_number(text) or heading_number(text):
        return False
    words = text.split()
    is_sentence = text.endswith(SENTENCE_END) or sum(word.islower() for word in words) > 2
    return is_sentence or _NUMBER.search(text) is not None or ":" in text or len(words) > _TITLE_WORDS


def running_lines(lines: Sequence[EdgeLine], page_count: int) -> set[EdgeLine]:
    """Return the lines that recur from page to page, unchanged but for a number that counts the pages."""
    alike: defaultdict[Hashable, set[EdgeLine]] = defaultdict(set)
    for line in lines:
        if len(line.text) <= _MAX_CHARS:
            for key in _match_keys(line):
                alike[line.place, key].add(line)
    enough = 2 if page_count <= 3 else 3
    running = {
        line
        for group in alike.values()
        for line in group
        # Every chapter may end in "Exercises", at the top of a page.
        if len(group) >= max(enough, page_count * _PROMINENT_SHARE if line.stands_out else 0)
    }

    # Once a place is known for them, it also gives away the header of a one-page chapter.
    taken = Counter(line.place for line in running)
    # A cover or a turned page has other margins, so its header is known by its words.
    worded = Counter((line.place < 0, line.text) for line in running)

    def is_running_too(line: EdgeLine) -> bool:
        if is_page_number(line.text) and (taken[line.place] or line.text.strip("-–— ") == str(line.page + 1)):
            return True
        has_usual_place = line.page > 0 and taken[line.place] >= max(page_count * _USUAL_SHARE, 5)
        return not line.stands_out and (has_usual_place or worded[line.place < 0, line.text] >= enough)

    return running | set(filter(is_running_too, lines))


def _match_keys(line: EdgeLine) -> Iterator[Hashable]:
    """Yield keys that a running line shares with its repeats: its text, and its number less the page's."""
    text = " ".join(line.text.split())
    yield text
    number = heading_number(text)
    if corner := _NUMBER_IN_CORNER.search(line.text):
        yield int(corner[1] or corner[2]) - line.page
    # "Chapter 3" at the top of page 3 is a heading.
    elif is_page_number(text) or not (line.stands_out or (number and number.scheme not in LIST_LIKE)):
        for match in _NUMBER.finditer(text):
            yield text[: match.start()], int(match[0]) - line.page, text[match.end() :]
