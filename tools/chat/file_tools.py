"""Tools that list, show, add and delete documents. Their docstrings are written for the model.

They are for callers outside a turn. In a turn, the prompt names the files, and only the user changes them.
"""

import asyncio
import re
from pathlib import PurePath

from memory.errors import InvalidInput
from memory.llm.model import Json
from memory.llm.tokens import count_tokens
from memory.packing import batches
from memory.text import clean, quote
from tools.answers.answerer import Answerer
from tools.chat.reach import document_called, documents_in_reach
from tools.chat.text_pages import part_of, text_page
from tools.documents.catalogue import DocumentInfo, PagesRead
from tools.documents.store import Documents
from tools.documents.table_names import tables_of
from tools.readers.formats import FORMAT_BY_SUFFIX
from tools.search.section_finder import SectionFinder
from tools.tool import Progress, Tool, ToolContext, ToolResult, repeatable

ADD_DOCUMENT = "add_document"
_FILENAME = re.compile(r"[^\x00-\x1f\x7f/]{1,190}")
"""It is also the document's id, which must fit in a path."""
_TEXT_FORMATS = ("markdown", "plain", "spreadsheet", "web_page", "restructured", "eml")
_NOTE_TOKENS = 70


class FileTools:
    def __init__(self, documents: Documents, finder: SectionFinder, answerer: Answerer) -> None:
        self._documents, self._finder = documents, finder
        self._database, self._queries = answerer.database, answerer.tables
        self.all = [
            repeatable(self.list_documents),
            repeatable(self.get_document_text),
            Tool(self.add_document, repeatable=True, changes="erases"),
            Tool(self.delete_document, repeatable=True, changes="erases"),
        ]

    async def list_documents(self, context: ToolContext, name_contains: str = "") -> ToolResult:
        """List the user's documents, newest first, with the tables and columns that query_table can use."""
        owner, visible = await documents_in_reach(self._database, self._documents, context)
        entries = [
            each
            for each in sorted(await self._entries(context), key=lambda each: each.created_at, reverse=True)
            if name_contains.casefold() in each.filename.casefold()
        ]
        room, ids = context.max_tokens - _NOTE_TOKENS, {each.id for each in entries}
        tables = await asyncio.to_thread(tables_of, [each for each in visible if not each.in_library])
        tables = [each for each in tables if each.document.id in ids]
        described = await self._queries.describe(owner, tables, room // 2) if tables else ""
        room -= count_tokens(described)
        shown = next(batches(entries, lambda each: count_tokens(_line(each)) + 1, room), [])
        parts = [quote("documents", "\n".join(map(_line, shown))) if shown else "No documents were found."]
        if more := len(entries) - len(shown):
            parts.append(f"There are {more:,} more. Give name_contains, or a larger max_tokens.")
        if articles := sum(each.in_library for each in visible):
            parts.append(f"search_documents also searches a shared library (articles: {articles:,}).")
        if described:
            parts.append(f"Tables, with their first rows:\n{quote('tables', described)}")
        details = {"documents": list(map(_as_json, shown)), "complete": not more}
        return ToolResult("\n".join(parts), details=details)

    async def get_document_text(
        self, context: ToolContext, document: str, section: str = "", start: int = 0
    ) -> ToolResult:
        """Get a document's text word for word, or one section's. A long one comes in parts."""
        _, visible = await documents_in_reach(self._database, self._documents, context)
        part = part_of(document_called(document, [each for each in visible if not each.in_library]), section)
        if not 0 <= start < part.end:
            raise InvalidInput(f"start: give a character offset from 0 to {part.end - 1}.")
        rest = part.at(max(start, part.start), part.end)
        return await asyncio.to_thread(text_page, rest, context.max_tokens)

    async def add_document(self, context: ToolContext, filename: str, text: str) -> ToolResult:
        """Store a text as a document, to search and read in later chats. It replaces one of the same name."""
        if not _FILENAME.fullmatch(filename := filename.strip()):
            raise InvalidInput("filename: give a name of up to 190 characters without a slash, as notes.md.")
        if not text or text.isspace():
            raise InvalidInput("text: must not be blank")
        # A text that was copied out of report.pdf is no PDF, and must not replace that file.
        if FORMAT_BY_SUFFIX.get(PurePath(filename).suffix.lower(), "plain") not in _TEXT_FORMATS:
            filename += ".md"
        data = await asyncio.to_thread(lambda: clean(text).encode())
        return await self.store(context, filename, filename, data)

    async def store(self, context: ToolContext, id: str, filename: str, data: bytes) -> ToolResult:
        """Store a file as a document, and return once it can be searched."""

        async def report(pages: PagesRead) -> None:
            context.report(Progress(ADD_DOCUMENT, "reading", pages.done, pages.total))

        await self._documents.put(context.owner, id, filename, data, context.conversation or None)
        await self._documents.finish_reading(context.owner, id, report)
        context.report(Progress(ADD_DOCUMENT, "indexing", 0, 1))
        await self._finder.make_searchable(await self._documents.load_alone(context.owner, id))
        entries = await self._documents.list(context.owner, id)
        return ToolResult(f"Stored as {' '.join(map(_line, entries))}", details={"id": id})

    async def delete_document(self, context: ToolContext, document: str) -> ToolResult:
        """Erase one of the user's documents for good, when the user asks."""
        entries = await self._entries(context)
        by_id = [each for each in entries if each.id == document]
        if not (named := by_id or [each for each in entries if each.filename == document]):
            raise InvalidInput("document: the user has no such document. list_documents shows their names.")
        if len(named) > 1:
            raise InvalidInput("document: several have that name. Give its id, which list_documents shows.")
        await self._documents.delete(context.owner, named[0].id)
        return ToolResult("Done. The document has been erased for good.", details={"id": named[0].id})

    async def _entries(self, context: ToolContext) -> list[DocumentInfo]:
        """Describe the owner's documents that the call reaches, and the uploads that were not read."""
        return [
            each
            for each in await self._documents.list(context.owner)
            if context.sees_every_file or each.is_seen_from(context.conversation)
        ]


def _line(entry: DocumentInfo) -> str:
    facts = [
        f"id: {entry.id}" if entry.id != entry.filename else "",
        f"added {entry.created_at:%Y-%m-%d}",
        f"pages: {entry.pages:,}" if entry.pages else "",
        f"{entry.tokens:,} tokens" if entry.tokens else "",
    ]
    return f"{entry.filename} ({'; '.join(filter(None, facts))}) {entry.remarks}".strip()


def _as_json(entry: DocumentInfo) -> Json:
    return {name: getattr(entry, name) for name in ("id", "filename", "status", "tokens", "pages")}
