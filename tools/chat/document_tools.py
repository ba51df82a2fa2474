"""The tools that a model is offered once there are documents. Their docstrings are written for the model."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import asdict, replace

from memory.errors import InvalidInput
from memory.llm.model import Json
from memory.llm.tokens import clip, count_tokens
from memory.store.tables import Message, Owner
from memory.text import clean, quote
from tools.answers.answerer import SUMMARY_REQUEST, Answer, Answerer, Question
from tools.answers.citations import MARK
from tools.answers.estimates import NOT_RUN, ConfirmationRequired
from tools.answers.steps.writing import for_prompt
from tools.answers.strategies import find
from tools.chat.reach import document_called, documents_in_reach
from tools.chat.text_pages import part_of, text_page
from tools.chat.turn_drafts import differences
from tools.document import Document
from tools.documents.excerpts import whole_documents
from tools.documents.store import Documents
from tools.routing.router import route_for
from tools.tables.grids import is_spreadsheet
from tools.tool import Tool, ToolContext, ToolResult, repeatable

_NO_MODEL = "No model is set up here to read it, so this is the text itself, for you to read."
_CUT = "The result is cut off. Raise max_tokens for the rest."
_TAG_TOKENS = 10


class DocumentTools:
    def __init__(self, documents: Documents, answerer: Answerer) -> None:
        self._documents = documents
        self._answerer = answerer
        self._search = repeatable(self.search_documents)
        self._read = repeatable(self.read_whole_document)
        self.all = [self._search, repeatable(self.summarize_document), self._read]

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
        owner, visible = await documents_in_reach(self._answerer.database, self._documents, context)
        if not (query := self._clipped(query)).strip():
            raise InvalidInput("query: must not be blank", code="empty_query")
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
        owner, visible = await documents_in_reach(self._answerer.database, self._documents, context)
        question = self._question([each for each in visible if not each.in_library], **arguments)
        if not context.has_model:
            return await self._without_a_model(context, owner, question)
        left = max(self._answerer.max_cost - context.spent, 0)  # The ceiling is the whole turn's.
        ceiling = left if context.max_cost is None else context.max_cost
        try:
            answer = await self._answerer.ask(owner, replace(question, max_cost=ceiling), context.report)
        except ConfirmationRequired as error:
            if context.max_cost is not None:
                raise
            return error.as_result(question.text)
        whole, room, figures = MARK.sub("", answer.answer), context.max_tokens - _TAG_TOKENS, _figures(answer)
        shown = clip(whole, room)
        if context.turn is None and shown != whole:
            text = f"{quote('result', clip(whole, room - count_tokens(_CUT)))}\n{_CUT}"
            figures["complete"] = False
        else:
            text = quote("result", shown)
        return ToolResult(text, [each | {"number": None} for each in answer.citations], figures)

    async def _without_a_model(self, context: ToolContext, owner: Owner, question: Question) -> ToolResult:
        """Return the differences between two drafts, which code finds, or else the start of the text."""
        if question.intent != "changes":
            part = part_of(question.documents[0], question.section or "")
            return await asyncio.to_thread(text_page, part, context.max_tokens, _NO_MODEL)
        scopes = whole_documents(question.documents)
        run = self._answerer.start(owner, question.text, route_for("changes"), scopes, context.report)
        drafts = sorted(question.documents, key=lambda each: each.pk)
        if not (changes := await differences(run, drafts, (), context.max_tokens - _TAG_TOKENS)):
            raise InvalidInput("old_draft: it is no draft of that document. Read each of the two instead.")
        text = quote("result", "\n".join(each.render() for each in changes))
        return ToolResult(text, [each.source for each in changes if each.source])

    def _question(
        self,
        own: Sequence[Document],
        document: str = "",
        question: str | None = None,
        section: str = "",
        old_draft: str = "",
    ) -> Question:
        chosen = [document_called(document, own)]
        if question is None:
            return Question(SUMMARY_REQUEST, chosen, intent="summary", section=clean(section) or None)
        if not old_draft:
            return Question(self._clipped(question), chosen, read_all=True)
        old = document_called(old_draft, own, "old_draft")
        drafts = chosen if old is chosen[0] else [old, *chosen]
        return Question(self._clipped(question), drafts, intent="changes")

    def _clipped(self, text: str) -> str:
        return clip(clean(text), self._answerer.question_tokens)


def _figures(answer: Answer) -> Json:
    """Return what a program needs to judge an answer."""
    return {
        "strategy": answer.strategy,
        "count": answer.count,
        "coverage": answer.coverage,
        "complete": answer.complete,
        "estimate": answer.estimate.as_json(),
        "usage": asdict(answer.usage),
    }
