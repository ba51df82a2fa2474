"""Runs whose answer is a chat turn's reply, and the consent that a costly one needs first."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import Session, select

from memory.search.recall import Recall
from memory.store.tables import Message, Owner
from tools.answers.answerer import Answerer, Question
from tools.answers.consent import agrees
from tools.answers.estimates import CONFIRMED_MARGIN, ConfirmationRequired
from tools.chat.document_context import DocumentContext
from tools.chat.document_tools import DocumentTools
from tools.chat.routed_message import question_in, reader_for
from tools.document import Document
from tools.routing.focus import focus_of, repeatable_in
from tools.tool import OnProgress


class TurnRuns:
    def __init__(self, answerer: Answerer, recall: Recall, tools: DocumentTools) -> None:
        self._answerer = answerer
        self._recall = recall
        self._tools = tools

    async def answer(
        self, owner: Owner, question: Question, message: Message, report: OnProgress
    ) -> DocumentContext:
        """Answer the question in `message` with a run, or ask for consent if that is above the ceiling."""
        try:
            answer = await self._answerer.ask(owner, question, report)
        except ConfirmationRequired as error:
            versions = {document.id: document.version for document in question.documents}
            details = {
                "estimate": error.estimate.as_json(),
                "pending": {"id": message.id, "documents": versions},
            }
            asking, offer = error.as_question(question.in_full), error.as_offer(question.in_full)
            return DocumentContext(
                answer=asking, asked_of=question.documents, confirmation=offer, details=details
            )
        return DocumentContext(
            answer=answer.with_warnings(question.in_full),
            asked_of=question.documents,
            sources=list(answer.citations),
            details={
                "strategy": answer.strategy,
                "coverage": answer.coverage,
                "complete": answer.complete,
                "count": answer.count,
                "estimate": answer.estimate.as_json(),
            },
        )

    async def answer_if_agreed(
        self,
        owner: Owner,
        message: Message,
        recent: Sequence[Message],
        own: Sequence[Document],
        report: OnProgress,
    ) -> DocumentContext | None:
        """Make the run that the last turn asked consent for, if the message agrees to it."""
        pending = await self._pending_question(owner, recent, own) if recent else None
        if not (pending and await agrees(self._recall, message.text)):
            return None
        question, asked_in = pending
        forecast = await self._answerer.estimate(owner, question)
        # The estimate of a query leaves out the reading that follows if the model declines it.
        cost = _agreed_cost(recent[-1]) if forecast.strategy == "query" else forecast.estimate.cost
        question = replace(question, max_cost=forecast.max_cost + CONFIRMED_MARGIN * cost)
        answered = await self.answer(owner, question, asked_in, report)
        return replace(answered, details=answered.details | {"repeatable": repeatable_in(recent)})

    async def _pending_question(
        self, owner: Owner, recent: Sequence[Message], own: Sequence[Document]
    ) -> tuple[Question, Message] | None:
        """Return the question that the last turn asked consent for, and the message or call that holds it."""
        last = recent[-1]
        if pending := (last.details or {}).get("documents", {}).get("pending"):
            # Consent to one version's cost is no consent to another's.
            own = [each for each in own if pending["documents"].get(each.id) == each.version]
            asked = await self._answerer.database.read(_find_message, last.conversation_pk, pending["id"])
            if not asked or len(own) < len(pending["documents"]):
                return None
            if asked.role == "user":
                return await self._asked_again(owner, asked, recent, own), asked
            calls = [asked]
        else:
            calls = [each for each in recent if each.turn == last.turn and each.role == "tool"]
        questions = ((self._tools.unconfirmed_question(call, own), call) for call in calls)
        return next(((question, call) for question, call in questions if question), None)

    async def _asked_again(
        self, owner: Owner, asked: Message, recent: Sequence[Message], documents: Sequence[Document]
    ) -> Question:
        """Read an earlier message's question again. A reply's details may not keep its words."""
        before = [each for each in recent if each.turn < asked.turn]
        reader, max_tokens = reader_for(self._recall, owner, asked), self._answerer.question_tokens
        focus = await asyncio.to_thread(focus_of, reader, asked, before, documents, max_tokens)
        return replace(question_in(focus), documents=documents)


def _agreed_cost(reply: Message) -> float:
    return float((reply.details or {}).get("confirmation", {}).get("estimate", {}).get("cost", 0))


def _find_message(session: Session, conversation_pk: int, id: str) -> Message | None:
    return session.exec(
        select(Message).where(Message.conversation_pk == conversation_pk, Message.id == id)
    ).first()
