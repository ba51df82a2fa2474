"""The map step for a small model: yes or no about one short part at a time.

Asked to extract from a chunk, such a model copies every line, relevant or not. Its yes is often wrong too,
so a count shows it only the parts that search finds likely.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise

from memory.errors import ModelError
from memory.model import Json, ModelRequest, complete
from memory.search.sentences import sentences
from memory.text import quote
from tools.excerpts import Excerpt, in_order
from tools.run import Plan, Run
from tools.strategies.find import ranked
from tools.strategies.mapping import Finding, Piece, require_something_read
from tools.strategies.writing import compact

_MIN_SCORE = 0.02
_MAX_SHARE = 0.25
_FEW_RECORDS = 16
_RECORD_CHARS = 240
_SUBJECT = re.compile(
    r".*?\b(?:about|regarding|concerning|mention(?:s|ing)?) (?P<named>.+)"
    r"|.*?\b(?:how many(?: times)?|number of|list|enumerate|count|find|which)(?: (?:all|every|of|the))* "
    r"(?P<counted>.+?)(?: (?:are there|do|does|in (?:the|this))\b.*)?",
    re.IGNORECASE,
)


def subject_of(question: str) -> str:
    """Of "How many tickets are about refunds?", "refunds"."""
    question = " ".join(question.split()).rstrip("?.!？。")
    match = _SUBJECT.fullmatch(question)
    return match["named"] or match["counted"] if match else question


async def plan_items(run: Run) -> Plan[list[Finding]]:
    """The sentences or records that the question counts."""
    subject = subject_of(run.question)
    parts: list[Excerpt] = []
    for scope in run.scopes:
        records = await asyncio.to_thread(_records, scope)
        parts += records if run.route.read_all else await _likely(replace(run, question=subject), records)
    return await plan_parts(run, parts, f"Does this text mention {subject}?")


async def plan_parts(run: Run, parts: Sequence[Excerpt], test: str) -> Plan[list[Finding]]:
    """Those of `parts` about which the model answers `test` with yes."""

    async def execute() -> list[Finding]:
        passed = await run.each("map", parts, lambda part: _passes(run, part, test))
        require_something_read(run)
        run.ledger.is_rough = True
        quoted = (part.within((0, len(part.text.rstrip()))) for part in compress(parts, passed))
        return [Finding("", part, Piece([part])) for part in quoted]

    return Plan(await run.estimate(_request(part, test) for part in parts), execute)


async def _likely(run: Run, records: Sequence[Excerpt]) -> list[Excerpt]:
    most = max(int(len(records) * _MAX_SHARE), _FEW_RECORDS)
    return in_order((await ranked(run, records, at_least=_MIN_SCORE))[:most])


async def _passes(run: Run, part: Excerpt, test: str) -> bool:
    request = _request(part, test)

    async def ask() -> Json:
        return {"yes": (await complete(run.cheap, request)).text.strip().lower() == "yes"}

    try:
        verdict = await run.step(request, part, ask)
    except ModelError:
        run.ledger.unread.append(part)
        return False
    run.ledger.read.append(part)
    return bool(verdict["yes"])


def _request(part: Excerpt, test: str) -> ModelRequest:
    messages = [
        {"role": "system", "content": "Answer Yes or No."},
        {"role": "user", "content": f"{quote('text', compact(part.text))}\n{test}"},
    ]
    return ModelRequest(messages, "map", 1, sampling={"temperature": 0})


def _records(scope: Excerpt) -> list[Excerpt]:
    """Sentences, with the space after them. Those that share a short line, as a ticket's do, are one."""
    text, starts = scope.text, []
    for start, _ in sentences(text):
        line_start = text.rfind("\n", max(start - _RECORD_CHARS, 0), start) + 1
        ends_soon = "\n" in (text[line_start : line_start + _RECORD_CHARS] + "\n")[:_RECORD_CHARS]
        if not (starts and starts[-1] == line_start and ends_soon):
            starts.append(start)
    return [scope.within(span) for span in pairwise([0, *starts[1:], len(text)])]
