"""The tools that a model is offered once there are documents. Their docstrings are written for the model."""

import json
from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import Session

from memory.errors import InvalidInput, NotFound
from memory.llm.tokens import clip
from memory.messages.log import require_conversation
from memory.store.owners import find_owner
from memory.store.tables import Message, Owner
from memory.text import clean, quote
from tools.answers.answerer import SUMMARY_REQUEST, Answerer, Question
from tools.answers.citations import MARK
from tools.answers.estimates import NOT_RUN, ConfirmationRequired
from tools.answers.steps.writing import for_prompt
from tools.answers.strategies import find
from tools.document import Document
from tools.documents.excerpts import whole_documents
from tools.documents.store import Documents
from tools.routing.router import route_for
from tools.tables.grids import is_spreadsheet
from tools.tool import Tool, ToolContext, ToolResult

_LISTED_DOCUMENTS = 20
_TAG_TOKENS = 10


class DocumentTools:
    def __init__(self, documents: Documents, answerer: Answerer) -> None:
        self._documents = documents
        self._answerer = answerer
        self._search = Tool(self.search_documents, repeatable=True)
        self._read = Tool(self.read_whole_document, repeatable=True)
        self.all = [self._search, Tool(self.summarize_document, repeatable=True), self._read]

    def offered(self, visible: Sequence[Document], *, can_query: bool) -> list[Tool]:
        """Return the tools that can help with these documents. Every request pays for each definition.

        It does not depend on the question, so that a conversation's prompts keep one prefix.
        """
        if all(each.in_library for each in visible):
            return [self._search] if visible else []
        if can_query and all(is_spreadsheet(each.filename) and not each.in_library for each in visible):
            return [self._read]  # A query finds rows, but cannot judge free text or compare drafts.
        return list(self.all)

    async def search_documents(self, context: ToolContext, query: str) -> ToolResult:
        """Find the passages of the documents that answer a query."""
        owner, visible = await self._visible(context)
        query = self._clipped(query)
        run = self._answerer.start(
            owner, query, route_for("look_up"), whole_documents(visible), context.report
        )
        selection = await find.search(run, min(context.max_tokens, find.FIND_TOKENS) - _TAG_TOKENS)
        if not (found := selection.passages):
            return ToolResult("Nothing was found.")
        # Without numbers, which would clash with those of the passages already in the prompt.
        lines = [f"({each.place(with_filename=True)}) {for_prompt(each)}" for each in found]
        lines += [find.SAMPLE_NOTE] if selection.is_sample else []
        return ToolResult(quote("documents", "\n".join(lines)), [each.citation(None) for each in found])

    async def summarize_document(
        self, context: ToolContext, document: str = "", section: str = ""
    ) -> ToolResult:
        """Summarise one of the user's documents (by file name; default: the latest), or one section of it."""
        return await self._ask(context, document=document, section=section)

    async def read_whole_document(
        self, context: ToolContext, question: str, document: str = "", old_draft: str = ""
    ) -> ToolResult:
        """Read all of a document to count, list or see what changed. Costly: for one fact, search."""
        return await self._ask(context, question=question, document=document, old_draft=old_draft)

    def unconfirmed_question(self, call: Message, own: Sequence[Document]) -> Question | None:
        """Return the question of a tool call that stopped for the user's consent to its cost, or None.

        A model cannot give that consent.
        """
        is_ours = call.name in [tool.name for tool in self.all]
        if not is_ours or call.hidden or not call.text.startswith(NOT_RUN):
            return None
        arguments = json.loads((call.details or {})["arguments"])
        known = (
            "document",
            *(["section"] if call.name == "summarize_document" else ["question", "old_draft"]),
        )
        return self._question(own, **{name: arguments[name] for name in known if name in arguments})

    async def _ask(self, context: ToolContext, **arguments: str) -> ToolResult:
        owner, visible = await self._visible(context)
        question = self._question([each for each in visible if not each.in_library], **arguments)
        left = max(self._answerer.max_cost - context.spent, 0)  # The ceiling is the whole turn's.
        try:
            answer = await self._answerer.ask(owner, replace(question, max_cost=left), context.report)
        except ConfirmationRequired as error:
            return error.as_result(question.text)
        text = quote("result", clip(MARK.sub("", answer.answer), context.max_tokens - _TAG_TOKENS))
        return ToolResult(text, [citation | {"number": None} for citation in answer.citations])

    def _question(
        self,
        own: Sequence[Document],
        document: str = "",
        question: str | None = None,
        section: str = "",
        old_draft: str = "",
    ) -> Question:
        chosen = [_called(document, own)]
        if question is None:
            return Question(SUMMARY_REQUEST, chosen, intent="summary", section=clean(section) or None)
        if not old_draft:
            return Question(self._clipped(question), chosen, read_all=True)
        old = _called(old_draft, own)
        drafts = chosen if old is chosen[0] else [old, *chosen]
        return Question(self._clipped(question), drafts, intent="changes")

    def _clipped(self, text: str) -> str:
        return clip(clean(text), self._answerer.question_tokens)

    async def _visible(self, context: ToolContext) -> tuple[Owner, Sequence[Document]]:
        def look_up(session: Session) -> tuple[Owner, int]:
            if not (owner := find_owner(session, context.owner)):
                raise NotFound("The owner has been deleted.")
            return owner, require_conversation(session, context.owner, context.conversation).pk

        owner, conversation_pk = await self._answerer.database.read(look_up)
        return owner, await self._documents.visible(owner, conversation_pk)


def _called(name: str, own: Sequence[Document]) -> Document:
    """Return the latest document with this id or file name. Without a name, that is the latest of all."""
    if chosen := [each for each in own if name in ("", each.id, each.filename)]:
        return chosen[-1]
    names = ", ".join(each.filename for each in own[-_LISTED_DOCUMENTS:]) or "none"
    raise InvalidInput(f"document: the user has no such document. They have: {names}")
