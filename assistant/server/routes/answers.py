"""The routes for questions about documents."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from assistant.server.dependencies import CleanText, Id, OwnerDep, ServiceDep
from assistant.server.hang_up import unless_hung_up
from assistant.server.views.answers import AnswerView
from assistant.service import Service
from memory.errors import NotFound
from memory.store.owners import find_owner
from memory.store.tables import Owner
from tools.answers.answerer import SUMMARY_REQUEST, Answer, Forecast, Question
from tools.routing.focus import MAX_DOCUMENTS
from tools.routing.routes import QuestionKind, Strategy

router = APIRouter(prefix="/v1", tags=["questions"])


class ReadingOptions(BaseModel):
    section: CleanText | None = Field(None, max_length=500, description="A section's number or title.")
    max_cost: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="The ceiling in US dollars, instead of the server's."
    )
    verify: bool = Field(False, description="Have the model judge each claim of the answer too.")


class Asking(ReadingOptions):
    question: CleanText
    strategy: Strategy | None = Field(None, description="Chosen from the question if left out.")
    read_all: bool = Field(False, description="Read all of the text, instead of what search picks.")


class AskingSeveral(Asking):
    documents: Annotated[list[Id], Field(min_length=1, max_length=MAX_DOCUMENTS, examples=[["DOCUMENT"]])]


@router.post("/documents/{document}/ask")
async def ask(
    document: Id, body: Asking, request: Request, owner: OwnerDep, service: ServiceDep
) -> AnswerView:
    """Answer a question. A run estimated above the ceiling is refused with `confirmation_required`."""
    return await _answer(request, service, *await _question(service, owner, [document], body))


@router.post("/documents/{document}/estimate")
async def estimate(document: Id, body: Asking, owner: OwnerDep, service: ServiceDep) -> Forecast:
    """Estimate the strategy, calls, tokens and money that a question would take. No model is called."""
    return await service.answerer.estimate(*await _question(service, owner, [document], body))


@router.post("/documents/{document}/summarize")
async def summarize(
    document: Id, request: Request, owner: OwnerDep, service: ServiceDep, body: ReadingOptions | None = None
) -> AnswerView:
    """Summarise a document, or one section of it."""
    asking = Asking(question=SUMMARY_REQUEST, **dict(body or {}))
    return await _answer(request, service, *await _question(service, owner, [document], asking, "summary"))


@router.post("/documents/{document}/key-information")
async def key_information(
    document: Id, request: Request, owner: OwnerDep, service: ServiceDep, body: ReadingOptions | None = None
) -> AnswerView:
    """Extract the topic, claims, figures, methods and conclusions of the text, as `items` with quotes."""
    asking = Asking(question="Extract the key information.", **dict(body or {}))
    return await _answer(
        request, service, *await _question(service, owner, [document], asking, "key_information")
    )


@router.post("/ask")
async def ask_several(
    body: AskingSeveral, request: Request, owner: OwnerDep, service: ServiceDep
) -> AnswerView:
    """Answer a question about several documents."""
    return await _answer(request, service, *await _question(service, owner, body.documents, body))


@router.post("/estimate")
async def estimate_several(body: AskingSeveral, owner: OwnerDep, service: ServiceDep) -> Forecast:
    """Estimate what the same request to `/v1/ask` would take. No model is called."""
    return await service.answerer.estimate(*await _question(service, owner, body.documents, body))


async def _question(
    service: Service, owner: str, ids: Sequence[str], body: Asking, intent: QuestionKind | None = None
) -> tuple[Owner, Question]:
    documents = [await service.documents.get(owner, id) for id in dict.fromkeys(ids)]
    if not (row := await service.database.read(find_owner, owner)):
        raise NotFound("The owner has been deleted.")
    options = body.model_dump(exclude={"question", "documents"})
    return row, Question(body.question, documents, intent=intent, **options)


async def _answer(request: Request, service: Service, owner: Owner, question: Question) -> Answer:
    return await unless_hung_up(request, service.answerer.ask(owner, question))
