"""Tables in a chat: the tool `query_table`, what a model is shown for it, and what is left to it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import Session

from memory.errors import InvalidInput, NotFound, TooLarge
from memory.llm.tokens import count_tokens
from memory.messages.log import require_conversation
from memory.packing import batches
from memory.passage import Passage
from memory.store.owners import find_owner
from memory.store.tables import Owner
from memory.text import CELL_BREAK, quote
from tools.answers.answerer import Answerer
from tools.answers.prompts import line_tokens
from tools.answers.run import Run
from tools.answers.steps.query_results import notes
from tools.answers.strategies import query
from tools.document import Document
from tools.documents.excerpts import whole_documents
from tools.documents.store import Documents
from tools.documents.table_names import NamedTable, every_name, tables_of
from tools.documents.table_queries import CitedResult, named_in
from tools.readers.writer import row_text
from tools.tables.columns import Conventions
from tools.tool import Tool, ToolContext, ToolResult

_LABEL = "Tables for query_table, with their first rows:\n"
_MAX_SHOWN_TOKENS = 700
_FRAME_TOKENS = 40


class TableTool:
    def __init__(self, documents: Documents, answerer: Answerer) -> None:
        self._documents = documents
        self._database, self._queries = answerer.database, answerer.tables
        self.tool = Tool(self.query_table, repeatable=True)

    async def query_table(
        self, context: ToolContext, sql: str, day_first: bool | None = None, decimal_comma: bool | None = None
    ) -> ToolResult:
        """Run one DuckDB SELECT over all rows of the user's tables, for any count, sum, ranking or filter.
        It cannot judge free text. Set day_first or decimal_comma only as the user has told you."""
        owner, tables = await self._tables(context)
        try:
            cited = await self._queries.run(owner, tables, sql, Conventions(decimal_comma, day_first))
        except (InvalidInput, TooLarge) as error:
            if context.turn is None:
                raise
            return await self._correction(
                owner, named_in(sql, tables, every_name(tables)), error.message, context
            )
        return await asyncio.to_thread(_as_result, cited, context.max_tokens)

    async def passages(self, run: Run, own: Sequence[Document], room: int) -> list[Passage]:
        """Describe the tables within `room` tokens. Returns nothing if the tool is not to be offered."""
        tables = await asyncio.to_thread(lambda: query.by_mention(run.question, tables_of(own)))
        if not (tables and _can_call(run)):
            return []
        room = min(room, _MAX_SHOWN_TOKENS) - count_tokens(_LABEL)
        return [Passage("", _LABEL + await self._queries.describe(run.owner, tables, room))]

    async def is_left_to_tool(self, run: Run) -> bool:
        """Return whether the turn's model is to answer by calling the tool, so that no strategy runs.

        A count that may need free text to be judged is not left to it.
        """
        intent = run.route.intent
        if not (_can_call(run) and intent in query.OVER_ROWS and await query.is_worth_trying(run)):
            return False
        tables = await query.tables_in(run)
        return intent == "calculation" or (
            query.is_mostly_tables(run, tables) and not await self._queries.has_prose(run.owner, tables)
        )

    async def to_query(self, run: Run, own: Sequence[Document], *, is_explicit: bool) -> list[Document]:
        """Return the documents over which the server tries a query, for a model that cannot call the tool.

        They are those that the message is about, and any others whose tables it mentions.
        """
        if _can_call(run) or not run.scopes:
            return []
        mentioned = await asyncio.to_thread(
            lambda: {each.document.pk for each in tables_of(own) if query.mentions(run.question, each)}
        )
        meant = {scope.document.pk for scope in run.scopes}
        if not (is_explicit or mentioned or run.route.intent in query.OVER_ROWS):
            return []
        if is_explicit and not await query.is_worth_trying(run):
            return []
        documents = [each for each in own if each.pk in meant | mentioned and each.grids]
        is_worth_trying = await query.is_worth_trying(replace(run, scopes=whole_documents(documents)))
        return documents if is_worth_trying else []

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
        def look_up(session: Session) -> tuple[Owner | None, int | None]:
            name = context.conversation
            conversation_pk = require_conversation(session, context.owner, name).pk if name else None
            return find_owner(session, context.owner), conversation_pk

        owner, conversation_pk = await self._database.read(look_up)
        visible = await self._documents.visible(owner, conversation_pk) if owner else ()
        tables = await asyncio.to_thread(tables_of, [each for each in visible if not each.in_library])
        if not (owner and tables):
            raise NotFound("None of the documents has a table.", code="no_table")
        return owner, tables


def _can_call(run: Run) -> bool:
    return run.main.info.calls_tools and not run.main.info.is_small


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
