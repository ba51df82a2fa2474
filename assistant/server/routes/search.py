"""Searching an owner's messages and documents, without a model."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from assistant.server.dependencies import CleanText, Id, OwnerDep, ServiceDep, TimeZoneDep

MAX_RESULT_TOKENS = 100_000

router = APIRouter(prefix="/v1", tags=["search"])


class FindRequest(BaseModel):
    query: CleanText
    max_tokens: Annotated[int, Field(ge=1, le=MAX_RESULT_TOKENS)] = 1000


class RecallRequest(FindRequest):
    conversation: Id | None = None


class TextSpan(BaseModel, from_attributes=True):
    start: int
    end: int
    text: str
    score: float


class MessagePassage(TextSpan):
    conversation: str
    message_id: str
    role: str
    name: str | None
    created_at: datetime


class DocumentPassage(TextSpan):
    section: str | None
    page: int | None
    column_names: str


class Recalled(BaseModel):
    passages: list[MessagePassage]


class Found(BaseModel):
    passages: list[DocumentPassage]


@router.post("/recall")
async def recall(request: RecallRequest, owner: OwnerDep, service: ServiceDep, zone: TimeZoneDep) -> Recalled:
    """Find the passages of the owner's messages that best answer a query, best first."""
    now = await service.log.local_now(owner, zone)
    found = await service.recall.search(
        owner, request.query, request.max_tokens, request.conversation, asked_at=now
    )
    return Recalled.model_validate({"passages": found}, from_attributes=True)


@router.post("/documents/{document}/find")
async def find(document: Id, request: FindRequest, owner: OwnerDep, service: ServiceDep) -> Found:
    """Find the passages of a document that best answer a query, best first."""
    found = await service.finder.find(
        [await service.documents.get(owner, document)], request.query, request.max_tokens
    )
    return Found.model_validate({"passages": found}, from_attributes=True)
