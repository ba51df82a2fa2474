"""Telling numbered headings from the other things that start with a number."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from memory.language import section_numbers
from memory.language.section_numbers import ARTICLE, DECIMAL, LIST_LIKE, SectionNumber, heading_number
from tools.readers.headings.blocks import Block, reads_as_title

_MAX_SKIP = 3
_RUN_IN_TEXT_CHARS = 100
_MIN_EVIDENCE = 1.5
_MAX_LEAD_WORDS = 6
_LEAD_END = re.compile(r"(?<!\.[A-Z])[.:] ")  # "U.S." ends nothing.


@dataclass(frozen=True, slots=True, eq=False)
class NumberedBlock:
    """A block that starts with a section number, and its index among the document's blocks."""

    index: int
    block: Block
    number: SectionNumber

    @property
    def rest(self) -> str:
        """The text after the number."""
        return self.block.text[len(self.number.label) :]

    @property
    def lead(self) -> str:
        """The words before the first full stop or colon, if more follows and they could be a title."""
        lead, *text = _LEAD_END.split(self.rest, maxsplit=1)
        is_short = len(lead.split()) <= _MAX_LEAD_WORDS and lead[:1].isupper() and reads_as_title(lead)
        return lead if text and (is_short or reads_as_title(f"{lead}.")) else ""

    @property
    def has_run_in_title(self) -> bool:
        """Whether a title opens the paragraph, as in `2. Grant of Licence. Subject to the terms ...`"""
        if not (lead := self.lead) or not reads_as_title(f"{lead}."):
            return False
        if self.number.is_unlike_a_list:
            return True
        # A list's items open in this way too, but are short or have a colon.
        after = self.rest[len(lead) :]
        return after[0] == "." and len(after) > _RUN_IN_TEXT_CHARS

    @property
    def title(self) -> str:
        is_whole = reads_as_title(self.rest) and not (self.lead and self.rest.endswith((".", ":")))
        return self.number.label + (self.rest if is_whole else self.lead)


def clause_title(paragraph: str) -> str:
    """Return the title within a paragraph that is marked as a heading.

    Contracts give a heading's style to a whole clause, of which only the opening is the title.
    """
    number = heading_number(paragraph)
    clause = number and NumberedBlock(0, Block(paragraph, 0), number)
    return clause.title if clause and clause.lead and paragraph.endswith((".", ":", ";")) else paragraph


def numbered_headings(blocks: Sequence[Block]) -> list[NumberedBlock]:
    """Return the numbered blocks that are headings, and not list items or entries in a table of contents."""
    found = [
        NumberedBlock(index, block, number)
        for index, block in enumerate(blocks)
        if (number := heading_number(block.text)) and not block.points_to_page
    ]
    excluded = {*_contents_entries(found), *_list_items(found)}
    titled = [each for each in found if each not in excluded and _is_titled(each)]
    # Where headings of a style are set in another font, what is set like the body is not one.
    marked = Counter(each.number.style for each in titled if each.block.stands_out)
    titled = [
        each
        for each in titled
        if each.block.stands_out or marked[each.number.style] < 2 or each.number.scheme == ARTICLE
    ]
    schemes = Counter(each.number.scheme for each in titled)

    headings: list[NumberedBlock] = []
    # Decimal numbers may start again under any other kind of heading.
    trusted = [each for each in titled if _is_not_an_initial(each, schemes)]
    for is_decimal, group in groupby(trusted, lambda each: each.number.scheme == DECIMAL):
        run = list(group)
        if is_decimal:
            in_sequence = set(_best_sequence(run, blocks, is_nested=bool(headings)))
            run = [each for each in run if each in in_sequence or each.block.is_large]
        headings += run
    return list(_with_next_clauses(found, set(headings)))


def _with_next_clauses(
    found: Sequence[NumberedBlock], headings: set[NumberedBlock]
) -> Iterator[NumberedBlock]:
    """Yield the headings, and each clause with a doubtful title or none whose number follows a heading's.

    If such a clause were left out, the section before it would hold its text.
    """
    last_of_style: dict[tuple[str, int], NumberedBlock] = {}
    last_use = {(each.number.scheme, each.number.path): each for each in found if each in headings}
    for each in found:
        before = last_of_style.get(each.number.style)
        is_clause = each.lead or (each.number.is_unlike_a_list and not each.rest[:1].islower())
        if is_clause and before and before in headings and each.number.is_next_after(before.number):
            rival = last_use.get((each.number.scheme, each.number.path))
            if not rival or rival.index < each.index:
                headings.add(each)
        last_of_style[each.number.style] = each
        if each in headings:
            yield each


def _is_titled(each: NumberedBlock) -> bool:
    """Return whether the number stands alone as a heading, or is followed by what could be a title."""
    rest, scheme = each.rest, each.number.scheme
    if not rest:
        text = each.block.text
        return scheme not in LIST_LIKE and (each.block.apart or text.isupper() or not text.endswith("."))
    is_subsection = scheme == DECIMAL and len(each.number.path) > 1
    if rest[0].islower() and not (each.block.stands_out or is_subsection):
        return False
    if scheme == ARTICLE and each.number.label[-1] in " ：:、–—":
        return True  # Its text may follow on the same line.
    if each.has_run_in_title:
        return True
    if rest.endswith((":", "：")) and not each.block.stands_out:
        return False
    return reads_as_title(rest) or (scheme == ARTICLE and rest.startswith(("【", "（")))


def _is_not_an_initial(each: NumberedBlock, schemes: Counter[str]) -> bool:
    """Return False for a lone letter or Roman numeral, since `I. Newton` is a name."""
    initials = (section_numbers.ROMAN, section_numbers.LETTER)
    return each.number.scheme not in initials or schemes[each.number.scheme] > 1


def _contents_entries(found: Sequence[NumberedBlock]) -> Iterator[NumberedBlock]:
    """Yield the entries of a table of contents: adjacent numbered lines, most of which recur further on."""
    keys = {each: _entry_key(each) for each in found}
    last = {key: each for each, key in keys.items()}
    for _, group in groupby(enumerate(found), lambda pair: pair[1].index - pair[0]):
        run = [each for _, each in group]
        # The first real heading may follow the table directly.
        again = next((at for at, each in enumerate(run) if at and keys[each] == keys[run[0]]), len(run))
        run = run[:again]
        repeated = [each for each in run if last[keys[each]] is not each]
        has_siblings = len({each.number.style for each in run}) < len(run)
        if has_siblings and len(repeated) * 2 > len(run):
            yield from run
        elif run[0].rest[-1:].isdigit():
            yield from (each for each in repeated if each.rest != last[keys[each]].rest)


def _entry_key(each: NumberedBlock) -> tuple[tuple[int, ...], str]:
    """Return the number and title without a page number, so that a contents entry equals its heading."""
    return each.number.path, each.rest[:200].rstrip("0123456789 .|").replace(" ", "").casefold()


def _list_items(found: Sequence[NumberedBlock]) -> Iterator[NumberedBlock]:
    """Yield the items of numbered lists. Sections have text between them, and list items have none."""
    for first, second in pairwise(found):
        is_pair = second.index == first.index + 1 and second.number.is_next_after(first.number)
        is_alike = first.block.indent == second.block.indent and first.block.bold == second.block.bold
        ends_list = second.block.apart and not first.block.apart and first.number.path != (1,)
        may_be_list = not first.number.is_unlike_a_list
        if is_pair and is_alike and may_be_list and not ends_list and not first.has_run_in_title:
            yield from (each for each in (first, second) if not each.block.is_large)


@dataclass(frozen=True, slots=True)
class _Chain:
    """A sequence of headings with its total weight, linked from the last to the first."""

    score: float
    last: NumberedBlock
    earlier: "_Chain | None"


def _best_sequence(
    run: Sequence[NumberedBlock], blocks: Sequence[Block], *, is_nested: bool
) -> list[NumberedBlock]:
    """Return the likeliest subsequence that counts as sections do: 1, 1.1, 1.2, 2. It takes linear time."""
    best_under: dict[tuple[int, ...], _Chain] = {}
    chains = []
    for each, weight in zip(run, _weights(run, blocks), strict=True):
        path = each.number.path
        links = [best_under[before] for before in _predecessors(path) if before in best_under]
        links = [link for link in links if link.last.number.path < path]
        earlier = max(links, key=lambda link: link.score, default=None)
        chains.append(chain := _Chain(weight + (earlier.score if earlier else 0), each, earlier))
        for depth in range(len(path) + 1):
            if path[:depth] not in best_under or chain.score > best_under[path[:depth]].score:
                best_under[path[:depth]] = chain

    link: _Chain | None = max(chains, key=lambda chain: chain.score)
    sequence = []
    if link and link.score >= (1 if is_nested and link.last.number.path[-1] == 1 else _MIN_EVIDENCE):
        while link:
            sequence.append(link.last)
            link = link.earlier
    return sequence


def _predecessors(path: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Yield the numbers under which the previous heading may stand. A few may have been missed."""
    *parent, last = path
    yield from ((*parent, last - step) for step in range(1, _MAX_SKIP + 1))
    if last == section_numbers.FIRST_APPENDIX:
        yield ()
    if parent and last <= _MAX_SKIP:
        yield tuple(parent)
        yield from _predecessors(tuple(parent))


def _weights(run: Sequence[NumberedBlock], blocks: Sequence[Block]) -> Iterator[float]:
    """Yield how much each block looks like a heading, and not like a list item with text below it."""
    margin = min(each.block.indent for each in run)
    counted, weight_of_count = None, 1.0
    for each in run:
        path = each.number.path
        if len(path) > 1 or each.block.stands_out:
            yield 1.0
            continue
        if path == (1,):
            is_announced = each.index > 0 and blocks[each.index - 1].text.endswith((":", "："))
            weight_of_count = 0.1 if is_announced else 1.0 if counted is None else 0.8
        elif path[0] - 1 != counted:
            weight_of_count = 1.0
        counted = path[0]
        yield weight_of_count * (1 if each.block.indent == margin else 0.1)
