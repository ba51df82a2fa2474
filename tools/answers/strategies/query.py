"""The `query` strategy: a model writes one SELECT over the tables, and code runs it and writes the answer."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from memory.errors import InvalidInput, TooLarge
from memory.llm.model import ModelRequest, complete
from tools.answers.citations import content_words
from tools.answers.estimates import Estimate
from tools.answers.fixed_sentences import fixed_sentence, why_query_failed
from tools.answers.run import Plan, Run, UncheckedAnswer
from tools.answers.steps.query_results import result_text
from tools.answers.steps.query_writing import (
    ERROR_TOKENS,
    REPLY_TOKENS,
    query_in,
    query_request,
    repair_request,
)
from tools.answers.strategies.counting import MAX_LISTED
from tools.documents.excerpts import Excerpt
from tools.documents.table_names import NamedTable, tables_of
from tools.documents.table_queries import CitedResult
from tools.tables.results import AMBIGUOUS_COLUMN

ChooseReading = Callable[[], Awaitable[tuple[Run, Plan[UncheckedAnswer]]]]

OVER_ROWS = frozenset({"count", "list", "calculation"})
"""The kinds of question that no sample of the rows can answer."""

_TABLES_TOKENS = 900
_FRAME_TOKENS = 40
_EXPECTED_QUERY_TOKENS = 60
_MAX_SHOWN_ROWS = 200
_LONG_TABLE_CHARS = 2000
_QUOTATION = re.compile(r"[\"“„«「]|(?<!\w)['‘]")


async def is_worth_trying(run: Run) -> bool:
    """Return whether to ask for a query before reading any text. The model can still decline.

    For a file that is mostly tables, almost any question is, whatever it was taken for.
    """
    intent = run.route.intent
    if intent in ("compound", "changes") or not (tables := await tables_in(run)):
        return False
    if run.route.phrase and _QUOTATION.search(run.question):
        return False
    if intent == "calculation":
        return True
    if is_mostly_tables(run, tables):
        # Asked for an overview, a small model groups the figures and ignores the free text.
        wants_overview = intent not in (*OVER_ROWS, "look_up", "occurrences") and run.main.info.is_small
        return not (wants_overview and await run.tables.has_prose(run.owner, tables))
    if run.route.unit or run.route.phrase:
        return False
    is_mentioned = mentions(run.question, tables[0])
    if intent in OVER_ROWS:  # A small model writes a query even for what no table holds.
        return is_mentioned or not run.main.info.is_small
    return intent == "look_up" and is_mentioned and tables[0].whole.length > _LONG_TABLE_CHARS


async def tables_in(run: Run) -> list[NamedTable]:
    """Return the tables in the text that the question is about, first those whose names it mentions."""

    def find() -> list[NamedTable]:
        tables = tables_of([scope.document for scope in run.scopes])
        within = [table for table in tables if any(map(table.whole.overlaps, run.scopes))]
        return by_mention(run.question, within)

    return await asyncio.to_thread(find)


def by_mention(question: str, tables: Sequence[NamedTable]) -> list[NamedTable]:
    """Sort tables by how many of a question's words are in their names, headings and headers."""
    asked = content_words(question) if len(tables) > 1 else set()
    return sorted(tables, key=lambda table: -len(asked & _words_of(table)) if asked else 0)


def mentions(question: str, table: NamedTable) -> bool:
    return not _words_of(table).isdisjoint(content_words(question))


def is_mostly_tables(run: Run, tables: Sequence[NamedTable]) -> bool:
    """Return whether tables make up at least half of one of the texts that the question is about."""

    def in_tables(scope: Excerpt) -> int:
        return sum(table.whole.length for table in tables if table.whole.overlaps(scope))

    return any(2 * in_tables(scope) >= scope.length for scope in run.scopes)


async def plan(run: Run, otherwise: ChooseReading | None = None) -> Plan[UncheckedAnswer]:
    """Plan having a query written, corrected once if it fails, and run.

    If no query can answer, the text is read as `otherwise` plans, once that cost has passed the ceiling's
    check. Without `otherwise`, the answer then says so, and has no citation.
    """
    if not (tables := await tables_in(run)):
        raise InvalidInput("strategy: `query` needs a table, and the text has none.", code="no_table")
    asked = run.follow_up or run.question
    empty = query_request(run.main, "", asked).count_tokens()
    free = run.main.info.budget - empty - _FRAME_TOKENS
    room = min(max(free - REPLY_TOKENS - ERROR_TOKENS, free // 2), _TABLES_TOKENS)
    request = query_request(run.main, await run.tables.describe(run.owner, tables, room), asked)

    async def execute() -> UncheckedAnswer:
        if answer := await _answer(run, tables, request):
            return answer
        if not otherwise:
            return UncheckedAnswer(fixed_sentence("no_query", run.question), answered=False)
        reading, reading_plan = await otherwise()
        run.account.approve(reading_plan.estimate)
        return replace(await reading_plan.execute(), strategy=reading.route.strategy)

    return Plan(Estimate.of(run.main, request.count_tokens(), _EXPECTED_QUERY_TOKENS), execute)


async def _answer(run: Run, tables: Sequence[NamedTable], request: ModelRequest) -> UncheckedAnswer | None:
    """Return the answer, or the reason why there can be none. Returns None if the text must be read."""
    for may_repair in (True, False):
        run.progress("query", 0, 1)
        reply = await complete(run.main, request)
        # What is left of a query that was cut off may run, and mean something else.
        if reply.cut_off or not (sql := query_in(reply.text)):
            break
        try:
            cited = await run.tables.run(run.owner, tables, sql)
        except (InvalidInput, TooLarge) as error:
            request = repair_request(request, sql, error.message)
            is_ambiguous = error.code == AMBIGUOUS_COLUMN
            if may_repair and not is_ambiguous and request.count_tokens() <= run.main.info.budget:
                continue
            # Reading would have a model do the sum, or guess what the column means.
            return (
                _refusal(run, tables, why_query_failed(error, run.question))
                if is_ambiguous or run.route.intent == "calculation"
                else None
            )
        run.progress("query", 1, 1)
        return await asyncio.to_thread(_written, run, cited) if _answers(run, cited) else None
    return None


def _answers(run: Run, cited: CitedResult) -> bool:
    """Return whether a query that ran may stand as the answer."""
    result = cited.result
    if not cited.read:  # The model has only written down a figure of its own.
        return False
    if result.searches_prose and run.main.info.is_small and not _QUOTATION.search(run.question):
        return False
    if run.route.intent in OVER_ROWS:
        return True
    return not (result.is_empty or result.only_copies)


def _written(run: Run, cited: CitedResult) -> UncheckedAnswer:
    result, intent = cited.result, run.route.intent
    run.account.read += [part for scope in run.scopes for part in _parts_read(scope, cited.read)]
    most_rows = MAX_LISTED if intent == "list" else _MAX_SHOWN_ROWS
    run.account.is_cut_short |= result.total > min(most_rows, len(result.rows))
    value = result.rows[0][0] if result.total == len(result.columns) == 1 else None
    count = result.total if intent == "list" else None
    if value and value.isdecimal() and (result.is_count or intent == "count"):
        count = int(value)
    return UncheckedAnswer(
        result_text(cited, run.question, most_rows),
        cited.citations(numbered=True),
        count=count,
        table=cited.as_json(most_rows),
    )


def _parts_read(scope: Excerpt, tables: Sequence[NamedTable]) -> list[Excerpt]:
    """Return the parts of `scope` that the tables are. A table stands for all of a text that has no other."""
    inside = [table.whole for table in tables if table.whole.overlaps(scope)]
    if len(inside) == len(scope.document.grids) == 1 and 2 * inside[0].length >= scope.length:
        return [scope]
    return [scope.at(max(each.start, scope.start), min(each.end, scope.end)) for each in inside]


def _refusal(run: Run, tables: Sequence[NamedTable], why: str) -> UncheckedAnswer:
    """Return the answer that a query failed. It cites each document, since `why` may quote any of them."""
    headers = {table.document.pk: table.first_line for table in reversed(tables)}
    citations = [header.citation(number) for number, header in enumerate(headers.values(), 1)]
    return UncheckedAnswer(fixed_sentence("query_failed", run.question, why=why), citations, answered=False)


def _words_of(table: NamedTable) -> set[str]:
    return content_words(
        " ".join([table.name, table.whole.section or "", *table.grid.names]).replace("_", " ")
    )
