"""The map step for a small model: yes or no about one short part at a time.

Asked to extract from a chunk, such a model misses most items, or repeats itself until it runs out of room.
Its yes is often wrong too, so a count shows it only the parts that search finds likely.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise

from memory.language.patterns import any_of
from memory.language.section_numbers import references_in
from memory.language.sentences import sentences
from memory.llm.model import Json, ModelRequest, complete
from memory.text import CELL_BREAK, Span, quote
from tools.answers.run import Plan, Run
from tools.answers.steps.mapping import Finding, Piece, require_something_read
from tools.answers.steps.merging import opens_with_its_only_id
from tools.answers.steps.writing import for_prompt
from tools.answers.strategies.find import ranked
from tools.documents.excerpts import Excerpt, in_order
from tools.routing.router import TEXT_NOUN

_MIN_SCORE = 0.02
_MAX_SHARE = 0.25
_FEW_RECORDS = 16
_RECORD_CHARS = 240
_LONGEST_RECORD_CHARS = 2000
_ABOUT = r"(?:about|regarding|concerning|mention(?:s|ing)?)"
_CHINESE_ABOUT = "(?:关于|有关|涉及|提到|提及)"
_IN = " (?:are (?:there )?)?in "
_WHERE = re.compile(
    rf"{_IN}(?:total|all|(?:the|this|these|my) (?:\w+ )?{TEXT_NOUN}|\S+\.[a-z]{{2,4}})$",
    re.IGNORECASE,
)
_BEFORE_A_PART = re.compile(f"{_IN}$", re.IGNORECASE)
_SUBJECTS = tuple(
    any_of(pattern)
    for pattern in (
        rf"\b{_ABOUT} (?!by name)(.+)",
        r"\b(?:how many(?: times)?|number of|list|enumerate|count|find|which)(?: (?:all|every|of|the))* (.+?)"
        r"(?: (?:(?:are|were) (?:there|\w+ed$)|do|does|in (?:the|this))\b|$)",
        rf"{_CHINESE_ABOUT}了?+(?!多少|几|哪)(.+?)(?:的.*)?$",
        "(?:(?:多少|几)[个条项种处张份位名次起类点]?+|哪些|(?:所有|全部)的?+)(.+)",
    )
)
_ABSENT = any_of(rf"(?:\bnot|n['’]t|\bnever) {_ABOUT}\b|[不没未][是有]?{_CHINESE_ABOUT}")


def subject_of(question: str) -> str:
    """Return what a question counts: of "How many tickets are about refunds?", "refunds"."""
    asked = " ".join(question.split()).rstrip("?.!？。")
    ends_in_part = (each.span[0] for each in references_in(asked) if each.span[1] == len(asked))
    place = _BEFORE_A_PART.search(asked, 0, next(ends_in_part, 0)) or _WHERE.search(asked)
    asked = asked[: place.start()] if place else asked
    return next((match[1] for pattern in _SUBJECTS if (match := pattern.search(asked))), asked or question)


def asks_what_is_absent(question: str) -> bool:
    """Return whether the question counts what does not mention something.

    Search and a yes both find what a text does mention, which would give the opposite count.
    """
    return bool(_ABSENT.search(question))


async def plan_items(run: Run) -> Plan[list[Finding]]:
    """Plan finding the sentences or records that the question counts."""
    subject = subject_of(run.question)
    parts: list[Excerpt] = []
    for scope in run.scopes:
        records = await asyncio.to_thread(_records, scope)
        parts += (
            records if run.route.read_all else await _likely_records(replace(run, question=subject), records)
        )
    return await plan_parts(run, parts, f"Does this text mention {subject}?")


async def plan_parts(run: Run, parts: Sequence[Excerpt], test: str) -> Plan[list[Finding]]:
    """Plan asking the yes-or-no question `test` of each part. The findings are those that get a yes."""

    async def execute() -> list[Finding]:
        passed = await run.each("map", parts, lambda part: _passes(run, part, test))
        require_something_read(run)
        run.account.is_rough = True
        return [Finding("", part, Piece([part])) for part in map(_span_to_quote, compress(parts, passed))]

    return Plan(await run.estimate(_request(part, test) for part in parts), execute)


async def _likely_records(run: Run, records: Sequence[Excerpt]) -> list[Excerpt]:
    most = max(int(len(records) * _MAX_SHARE), _FEW_RECORDS)
    return in_order((await ranked(run, records, at_least=_MIN_SCORE))[:most])


async def _passes(run: Run, part: Excerpt, test: str) -> bool:
    request = _request(part, test)

    async def ask() -> Json:
        return {"yes": (await complete(run.cheap, request)).text.strip().lower() == "yes"}

    verdict = await run.read(request, part, ask)
    return bool(verdict and verdict["yes"])


def _request(part: Excerpt, test: str) -> ModelRequest:
    messages = [
        {"role": "system", "content": "Answer Yes or No."},
        {"role": "user", "content": f"{quote('text', for_prompt(part))}\n{test}"},
    ]
    return ModelRequest(messages, "map", 1, sampling={"temperature": 0})


def _records(scope: Excerpt) -> list[Excerpt]:
    """Split the text into sentences, each with the space after it.

    Those that share a short line, as a ticket's do, stay together.
    """
    text = scope.text
    starts: list[int] = []
    for start, _ in sentences(text):
        line_start, line_end = _line_at(text, start)
        opened_the_line = starts and starts[-1] >= line_start
        if not (opened_the_line and line_end - line_start < _RECORD_CHARS):
            starts.append(start)
    return [scope.within(span) for span in pairwise([0, *starts[1:], len(text)])]


def _span_to_quote(part: Excerpt) -> Excerpt:
    """Return the excerpt to quote for a part: from its line's start, if that line is a record.

    A long record is judged by the sentence. Quoted from its start, its sentences merge into one item.
    """
    text = part.document.content.text
    start, end = _line_at(text, part.start)
    line = text[start:end]
    is_record = len(line) < _LONGEST_RECORD_CHARS and (CELL_BREAK in line or opens_with_its_only_id(line))
    return part.at(start if is_record else part.start, part.start + len(part.text.rstrip()))


def _line_at(text: str, offset: int) -> Span:
    """Return the span of the line at `offset`, cut short beyond any record's length.

    A text may be all one line.
    """
    first, last = max(offset - _LONGEST_RECORD_CHARS, 0), min(offset + _LONGEST_RECORD_CHARS, len(text))
    end = text.find("\n", offset, last)
    return text.rfind("\n", first, offset) + 1 or first, last if end < 0 else end
