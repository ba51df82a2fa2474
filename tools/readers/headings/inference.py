"""Finding the headings of a document that does not mark them, by their numbers and their fonts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from memory.language import section_numbers
from memory.language.patterns import any_of
from memory.language.section_numbers import APPENDIX, ARTICLE, SECTION, SectionNumber, heading_number
from tools.readers.headings.blocks import Block, reads_as_title
from tools.readers.headings.numbered import NumberedBlock, numbered_headings
from tools.readers.headings.outline import Heading

_ORDER = (
    section_numbers.PART,
    section_numbers.CHAPTER,
    SECTION,
    ARTICLE,
    section_numbers.ROMAN,
    section_numbers.LETTER,
    section_numbers.CHINESE_FORMAL,
    section_numbers.CHINESE,
    section_numbers.CHINESE_BRACKETED,
    section_numbers.DECIMAL,
)
_USUAL_TITLE = any_of(
    r"abstract|(executive )?summary|introduction|background|(materials and )?methods|results|discussion"
    r"|conclusions?|references|bibliography|acknowledge?ments|preface|foreword|preamble|prologue|epilogue"
    r"|(table of )?contents|appendix|glossary"
    r"|摘 ?要|目 ?录|[前引序] ?言|结 ?论|参考文献|致 ?谢"
)
_CAPTION = any_of(r"(?:figure|fig\.|table|abbildung|tabelle|[图表]) ?\d")
_MAX_REPEATS = 3
_PROSE_CHARS = 40


def infer_headings(blocks: Sequence[Block]) -> list[Heading]:
    """Return the blocks that are headings, numbered or not, each with its rank."""
    numbered = numbered_headings(blocks)
    ranks = _ranks(numbered)
    headings = []
    taken = {each.index for each in numbered}
    for each, rank in zip(numbered, ranks, strict=True):
        title = each.title
        below = blocks[each.index + 1] if each.index + 1 < len(blocks) else None
        if not each.rest and below and _is_title_line(below):
            title = f"{title} {below.text}"
            taken.add(each.index + 1)
        headings.append(Heading(title, rank, each.block.start))

    # An unnumbered heading ranks with the numbered ones that are set in the same font size.
    by_size: dict[float, float] = {}
    for each, rank in zip(numbered, ranks, strict=True):
        by_size[each.block.size] = min(rank, by_size.get(each.block.size, rank))
    top = min(ranks, default=0)
    unnumbered = list(_unnumbered(blocks, taken, has_numbers=bool(numbered)))
    for block in unnumbered:
        if _USUAL_TITLE.fullmatch(block.text) and numbered:
            rank = top
        elif numbered:
            larger = [rank for size, rank in by_size.items() if size > block.size]
            rank = by_size.get(block.size, max(larger) + 1 / (1 + block.size) if larger else top)
        else:
            rank = -block.size
        headings.append(Heading(block.text, rank, block.start))
    return headings


def _ranks(numbered: Sequence[NumberedBlock]) -> list[float]:
    """Return each numbered heading's rank, from its numbering scheme and its depth."""
    numbers, order = [each.number for each in numbered], list(_ORDER)
    if _has_sections_in_articles(numbers):
        order.insert(order.index(SECTION), order.pop(order.index(ARTICLE)))

    def rank_of(number: SectionNumber) -> float:
        return 10 * order.index(number.scheme) + len(number.path)

    from_body = dropwhile(lambda number: number.scheme == APPENDIX, numbers)
    top = min(map(rank_of, takewhile(lambda number: number.scheme != APPENDIX, from_body)), default=0)
    ranks: list[float] = []
    last_at_top: SectionNumber | None = None
    in_appendix = False
    for number in numbers:
        if number.scheme == APPENDIX:
            in_appendix = last_at_top is not None
            ranks.append(top)
            continue
        rank = rank_of(number)
        # A schedule holds its own parts and clauses, until the body's chapters go on.
        if (
            last_at_top
            and number.is_next_after(last_at_top)
            and number.scheme not in section_numbers.LIST_LIKE
        ):
            in_appendix = False
        if rank <= top and not in_appendix:
            last_at_top = number
        ranks.append(top + rank / 1000 if in_appendix else rank)
    return ranks


def _has_sections_in_articles(numbers: Sequence[SectionNumber]) -> bool:
    """Return whether articles hold sections, as in American texts.

    European and Chinese texts have articles in sections.
    """
    numbers = [number for number in numbers if number.scheme in (SECTION, ARTICLE)]
    if not numbers or numbers[0].scheme != ARTICLE:
        return False
    if not (from_first := list(dropwhile(lambda number: number.scheme == ARTICLE, numbers))):
        return False
    return len(from_first[0].path) > 1 or [number.scheme for number in from_first[1:2]] != [ARTICLE]


def _is_title_line(block: Block) -> bool:
    """Return whether the block can be the title under a bare `Article 7`."""
    is_unfinished = block.text.endswith((":", "：")) or block.text[0].islower()
    return reads_as_title(block.text) and not (is_unfinished or heading_number(block.text))


def _unnumbered(blocks: Sequence[Block], taken: set[int], *, has_numbers: bool) -> Iterator[Block]:
    """Yield the blocks outside `taken` that are headings by their font, position or conventional title."""
    repeats = Counter(block.text for block in blocks)
    indents = Counter[int]()
    for block in blocks:
        indents[block.indent] += len(block.text)
    body_indent = max(indents, key=indents.__getitem__, default=0)
    for index, block in enumerate(blocks[:-1]):
        if index in taken or not reads_as_title(block.text):
            continue
        if block.points_to_page or _CAPTION.match(block.text):
            continue
        if block.is_large:
            # The lines of a title page are large too, but head no text.
            if index == 0 or _heads_text(blocks, index):
                yield block
        elif block.apart and block.size > 0.95 and _is_title_line(block) and not block.text.endswith("."):
            # Words in capitals that keep coming back are speakers or labels.
            is_set_off = block.bold or (
                block.text.isupper() and len(block.text) > 3 and block.text[0].isalpha()
            )
            is_guess = is_set_off and not has_numbers and repeats[block.text] <= _MAX_REPEATS
            is_outdented = block.indent == 0 and min(body_indent, blocks[index + 1].indent) > 0
            is_usual = _USUAL_TITLE.fullmatch(block.text) and repeats[block.text] == 1
            if (
                is_usual
                or (is_outdented and blocks[index + 1].apart)
                or (is_guess and _heads_text(blocks, index))
            ):
                yield block


def _heads_text(blocks: Sequence[Block], index: int) -> bool:
    """Return whether body text follows the block soon, before anything that is set as prominently."""
    heading = blocks[index]
    for block in blocks[index + 1 : index + 8]:
        if block.is_large:
            if block.size >= heading.size:
                return False
        elif len(block.text) >= _PROSE_CHARS or not reads_as_title(block.text):
            return True
        elif not heading.is_large and (block.bold or block.text.isupper()):
            return False
    return heading.is_large and not any(block.is_large for block in blocks[index + 1 : index + 2])
