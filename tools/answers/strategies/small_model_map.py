"""The map step for a small model: yes or no about one short part at a time.

Asked to extract from a chunk, such a model misses most items, or repeats itself until it runs out of room.
Its yes is often wrong too, so a count shows it only the parts that search finds likely.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise

from memory.language.sentences import sentences
from memory.llm.model import Json, ModelRequest, complete
from memory.text import CELL_BREAK, Span, quote
from tools.answers.run import Plan, Run
from tools.answers.steps.mapping import Finding, Piece, require_something_read
from tools.answers.steps.merging import opens_with_its_only_id
from tools.answers.steps.writing import for_prompt
from tools.answers.strategies.find import ranked
from tools.documents.excerpts import Excerpt, in_order

_MIN_SCORE = 0.02
_MAX_SHARE = 0.25
_FEW_RECORDS = 16
_RECORD_CHARS = 240
_LONGEST_RECORD_CHARS = 2000


async def plan_items(run: Run) -> Plan[list[Finding]]:
    """Plan finding the sentences or records that the question counts."""
    subject = run.route.subject or run.question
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
