"""Tables in a chat: the tool `query_table`, what a model is shown for it, and what is left to it."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from memory.errors import InvalidInput, NotFound, TooLarge
from memory.llm.tokens import count_tokens
from memory.packing import batches
from memory.passage import Passage
from memory.store.tables import Owner
from memory.text import CELL_BREAK, quote
from tools.answers.answerer import Answerer
from tools.answers.citations import content_words
from tools.answers.prompts import line_tokens
from tools.answers.run import Run
from tools.answers.steps.query_results import notes
from tools.answers.steps.writing import best_that_fit
from tools.answers.strategies import find, query
from tools.answers.strategies.find import Selection
from tools.chat.reach import documents_in_reach
from tools.document import Document
from tools.documents.excerpts import Excerpt, whole_documents
from tools.documents.store import Documents
from tools.documents.table_names import NamedTable, every_name, tables_of
from tools.documents.table_queries import CitedResult, named_in
from tools.readers.writer import row_text
from tools.routing.focus import Focus
from tools.tables.columns import Conventions
from tools.tables.grids import DELIMITED_SUFFIXES, is_spreadsheet
from tools.tool import ToolContext, ToolResult, repeatable

_LABEL = "Tables for query_table, with their first rows:\n"
_MAX_SHOWN_TOKENS = 700
_FRAME_TOKENS = 40
_OTHER_SPREADSHEETS = 5
_SHOWN_PASSAGES = 2
_ROWS_TOKENS = 300
_FLAGS = {"ambiguous_date": "day_first", "ambiguous_number": "decimal_comma"}
"""The argument that settles each such problem, for a caller who cannot edit the file."""


class TableTool:
    def __init__(self, documents: Documents, answerer: Answerer, operators_tools: Collection[str]) -> None:
        self._documents = documents
        self._database, self._queries = answerer.database, answerer.tables
        self.tool = repeatable(self.query_table)
        self._is_replaced = self.tool.name in operators_tools

    async def query_table(
        self, context: ToolContext, sql: str, day_first: bool | None = None, decimal_comma: bool | None = None
    ) -> ToolResult:
        """Run one DuckDB SELECT over all rows of the user's tables, to count, sum, rank or filter.
        It cannot judge free text. Set a flag only if the user says so."""
        owner, tables = await self._tables(context)
        try:
            cited = await self._queries.run(owner, tables, sql, Conventions(decimal_comma, day_first))
        except (InvalidInput, TooLarge) as error:
            if context.turn is None:
                if flag := _FLAGS.get(error.details.get("problem", "")):
                    error.message += f" Or ask the user which is meant, and call again with {flag}."
                raise
            return await self._correction(
                owner, named_in(sql, tables, every_name(tables)), error.message, context
            )
        return await asyncio.to_thread(_as_result, cited, context.max_tokens)

    async def passages(self, run: Run, own: Sequence[Document], room: int) -> list[Passage]:
        """Describe the tables within `room` tokens. Returns nothing if the tool is not to be offered."""
        tables = await asyncio.to_thread(lambda: query.by_mention(run.question, tables_of(own)))
        if not (tables and self._can_call(run)):
            return []
        room = min(room, _MAX_SHOWN_TOKENS) - count_tokens(_LABEL)
        return [Passage("", _LABEL + await self._queries.describe(run.owner, tables, room))]

    async def is_left_to_tool(self, focus: Focus, run: Run, own: Sequence[Document]) -> bool:
        """Return whether the turn's model is to answer by calling the tool, so that no strategy runs.

        A count that may need free text to be judged is not left to it.
        """
        if not (run.scopes and self._can_call(run) and run.route.intent in query.OVER_ROWS):
            return False
        if await self._needs_no_reading(run):
            return True
        mentioned = await asyncio.to_thread(_mentioned, run, own) if focus.is_guess else []
        return await self._needs_no_reading(replace(run, scopes=whole_documents(mentioned)))

    async def to_query(self, focus: Focus, run: Run, own: Sequence[Document]) -> list[Document]:
        """Return the documents over which the server has a query written, before the turn's model is asked.

        They are those that the message is about, any others whose tables it mentions, and other spreadsheets
        if it does not say which file it means. A model with the tool needs this only where its turn would
        give way to a reading of a file that has no such tables.
        """
        if not run.scopes:
            return []
        is_over_rows, fits_meant = run.route.intent in query.OVER_ROWS, await query.is_worth_trying(run)
        if self._can_call(run) and (
            fits_meant or not is_over_rows or await self.is_left_to_tool(focus, run, own)
        ):
            return []
        if not (fits_meant or focus.is_guess):
            return []
        others = await asyncio.to_thread(_mentioned, run, own)
        # A small model writes a query over whatever it is shown.
        if run.main.info.is_small:
            if not fits_meant and await find.has_clear_match(run):
                return []
        elif focus.is_guess and is_over_rows:
            others += [each for each in own if is_spreadsheet(each.filename)][-_OTHER_SPREADSHEETS:]
        chosen = {each.pk for each in others} | {scope.document.pk for scope in run.scopes}
        documents = await asyncio.to_thread(
            lambda: [each for each in own if each.pk in chosen and each.grids]
        )
        if not await query.is_worth_trying(replace(run, scopes=whole_documents(documents))):
            return []
        is_meant = focus.explicit or others or is_over_rows
        return documents if is_meant or await find.has_clear_match(run) else []

    async def with_few_rows(self, run: Run, selection: Selection, *, is_left_to_tool: bool) -> Selection:
        """Drop the rows that a model with the tool does not need. A sample only invites it to count them.

        A turn that is left to the tool keeps a row that shows how the table spells something in the message.
        Any other keeps the best of a sample, unless the table has free text.
        """
        rows = [each for each in selection.passages if _holds_rows(each)]
        others = [each for each in selection.passages if each not in rows]
        if not (rows and (is_left_to_tool or selection.is_sample)):
            return selection
        documents = list({each.document.pk: each.document for each in rows}.values())
        tables = await asyncio.to_thread(tables_of, documents)
        if is_left_to_tool:
            described = await self._queries.describe(run.owner, tables, _MAX_SHOWN_TOKENS)
            unseen = content_words(run.question) - content_words(described.replace("_", " "))
            rows = await asyncio.to_thread(_row_with_most_of, unseen, rows)
            selection = replace(selection, is_sample=selection.is_sample and bool(others))
        elif any(each.in_library for each in documents) or await self._queries.has_prose(run.owner, tables):
            return selection
        best = await asyncio.to_thread(best_that_fit, rows[:_SHOWN_PASSAGES], _ROWS_TOKENS)
        return replace(selection, passages=best + others)

    def _can_call(self, run: Run) -> bool:
        return run.main.info.calls_tools and not (run.main.info.is_small or self._is_replaced)

    async def _needs_no_reading(self, run: Run) -> bool:
        if not await query.is_worth_trying(run):
            return False
        tables = await query.tables_in(run)
        return run.route.intent == "calculation" or (
            query.is_mostly_tables(run, tables) and not await self._queries.has_prose(run.owner, tables)
        )

    async def _correction(
        self, owner: Owner, tables: Sequence[NamedTable], error: str, context: ToolContext
    ) -> ToolResult:
        """Return an error beside the tables that the query names. Citing them lets an erasure find it."""
        described = await self._queries.describe(
            owner, tables, min(context.max_tokens // 2, _MAX_SHOWN_TOKENS)
        )
        text = f"Error: {quote('result', f'{error} {described}'.strip())}"
        return ToolResult(text, [table.first_line.citation(None) for table in tables])

    async def _tables(self, context: ToolContext) -> tuple[Owner, list[NamedTable]]:
        owner, visible = await documents_in_reach(self._database, self._documents, context)
        tables = await asyncio.to_thread(tables_of, [each for each in visible if not each.in_library])
        if not tables:
            raise NotFound("None of the documents has a table.", code="no_table")
        return owner, tables


def _holds_rows(passage: Excerpt) -> bool:
    """Return whether a passage is part of a table, or of a file that is nothing else."""
    return passage.is_in_a_table or passage.document.filename.lower().endswith(DELIMITED_SUFFIXES)


def _row_with_most_of(words: set[str], passages: Sequence[Excerpt]) -> list[Excerpt]:
    """Return the first of the rows that have the most of some words, or nothing if no row has any."""
    rows = [row for passage in passages for row in passage.lines()]
    shared = [len(words & content_words(row.text)) for row in rows]
    return [rows[shared.index(max(shared))]] if any(shared) else []


def _mentioned(run: Run, own: Sequence[Document]) -> list[Document]:
    tables = [each for each in tables_of(own) if query.mentions(run.question, each)]
    return list({each.document.pk: each.document for each in tables}.values())


def _as_result(cited: CitedResult, max_tokens: int) -> ToolResult:
    """Write as many of the result's first rows as fit, and say if there are more."""
    result = cited.result
    header, remarks = CELL_BREAK.join(result.columns), " ".join(notes(cited, ""))
    room = max_tokens - line_tokens(header) - line_tokens(remarks) - _FRAME_TOKENS
    first = next(batches(map(row_text, result.written_rows()), line_tokens, room), [])
    lines = first if sum(map(line_tokens, first)) <= room else []
    is_complete = len(lines) == result.total
    cut = [] if is_complete else [f"These are only the first {len(lines)} of {result.total} lines."]
    text = quote("result", "\n".join([header, *lines, "", *cut, remarks]).strip())
    return ToolResult(
        text, cited.citations(numbered=False), cited.as_json(len(lines)) | {"complete": is_complete}
    )
