"""Counting a document's pages, chapters or sections from its outline, without a model."""

from collections import Counter

from memory.language.section_numbers import APPENDIX, LETTER, title_number
from tools.answers.estimates import Estimate
from tools.answers.fixed_sentences import fixed_sentence
from tools.answers.run import Plan, Run, UncheckedAnswer
from tools.answers.steps.merging import Item
from tools.answers.strategies.counting import listing
from tools.document import Section
from tools.documents.excerpts import Excerpt

_WORDS = {"chapter": ("chapter", "章"), "article": ("article", "条"), "section": ("section", "节")}


def plan(run: Run, unit: str) -> Plan[UncheckedAnswer] | None:
    """Plan the count of `unit`, or return None if the outline lacks such parts, so the text must be read."""
    if not (scope := run.single_scope):
        return None
    if unit == "page":
        pages = len(scope.document.content.page_starts)
        text = (
            fixed_sentence("pages", run.question, count=pages)
            if pages
            else fixed_sentence("no_pages", run.question)
        )
        answer = UncheckedAnswer(text, answered=bool(pages), count=pages or None)
    elif parts := _parts(scope, unit):
        answer = listing(run, [Item("", None, [_heading(scope, part)]) for part in parts])
    else:
        return None

    async def execute() -> UncheckedAnswer:
        run.account.read.append(scope)
        return answer

    return Plan(Estimate(), execute)


def _parts(scope: Excerpt, unit: str) -> list[Section]:
    """Return the sections whose titles call them `unit`, or else those of the first level with several."""
    outline = scope.document.content.outline
    inside = [each for each in outline if scope.start <= each.start and each.end <= scope.end]
    numbers = {each: number for each in inside if (number := title_number(each.title))}
    titled = [each for each, number in numbers.items() if number.word in _WORDS[unit]]
    if titled or unit == "article":
        return titled
    levels = Counter(each.level for each in inside)
    top = min((level for level, count in levels.items() if count > 1), default=None)
    at_top = [each for each in inside if each.level == top]
    # Beside numbered sections, a cover, an abstract or an appendix is not counted as one.
    numbered = [each for each in at_top if each in numbers and numbers[each].scheme not in (APPENDIX, LETTER)]
    return numbered if len(numbered) > 1 else at_top


def _heading(scope: Excerpt, section: Section) -> Excerpt:
    line_end = scope.document.content.text.find("\n", section.start + 1, section.end)
    return scope.at(section.start, min(section.end if line_end < 0 else line_end, section.start + 200))
