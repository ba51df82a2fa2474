"""Searching an owner's messages and documents, without a model."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from assistant.server.dependencies import CleanText, Id, OwnerDep, ServiceDep, TimeZoneDep
from assistant.server.views.conversations import ConversationMatch, ConversationMatches
from assistant.server.views.shape import Shape
from memory.search.conversation_search import SearchResult

MAX_RESULT_TOKENS = 100_000
MAX_QUERY_CHARS = 500

router = APIRouter(prefix="/v1", tags=["search"])


class FindRequest(BaseModel):
    query: CleanText
    max_tokens: Annotated[int, Field(ge=1, le=MAX_RESULT_TOKENS)] = 1000


class RecallRequest(FindRequest):
    conversation: Id | None = None


class SearchRequest(Shape):
    query: Annotated[CleanText, Field(max_length=MAX_QUERY_CHARS, examples=["hotel in Lisbon"])]
    offset: Annotated[int, Field(ge=0, le=1000)] = 0
    """How many results to skip."""
    limit: Annotated[int, Field(ge=1, le=100)] = 20


class TextSpan(Shape, from_attributes=True):
    start: int
    """An offset into the message's or the document's text, in code points."""
    end: int
    text: str
    score: float
    """1 for the best passage, and less for the others."""


class MessagePassage(TextSpan):
    conversation: str
    message_id: str
    role: str
    name: str | None
    created_at: datetime


class DocumentPassage(TextSpan):
    section: str | None
    """The title of the innermost section in which it starts."""
    page: int | None
    column_names: str
    """The header of the table in which it starts, if any."""


class Recalled(Shape):
    passages: list[MessagePassage]
    """Best first."""


class Found(Shape):
    passages: list[DocumentPassage]
    """Best first."""


@router.post("/recall")
async def recall(request: RecallRequest, owner: OwnerDep, service: ServiceDep, zone: TimeZoneDep) -> Recalled:
    """Find the passages of the owner's messages that best answer a query, best first."""
    now = await service.log.local_now(owner, zone)
    found = await service.recall.search(
        owner, request.query, request.max_tokens, request.conversation, asked_at=now
    )
    return Recalled.model_validate({"passages": found}, from_attributes=True)


@router.post("/search")
async def search_conversations(
    request: SearchRequest, owner: OwnerDep, service: ServiceDep, zone: TimeZoneDep
) -> ConversationMatches:
    """Search the titles and messages of the owner's conversations. Only what matches is returned."""
    now = await service.log.local_now(owner, zone)
    found = await service.recall.search_conversations(
        owner, request.query, now, request.offset, request.limit
    )
    return ConversationMatches(results=list(map(_as_match, found)))


@router.post("/documents/{document}/find")
async def find(document: Id, request: FindRequest, owner: OwnerDep, service: ServiceDep) -> Found:
    """Find the passages of a document that best answer a query, best first."""
    found = await service.finder.find(
        [await service.documents.get(owner, document)], request.query, request.max_tokens
    )
    return Found.model_validate({"passages": found}, from_attributes=True)


def _as_match(result: SearchResult) -> ConversationMatch:
    message = result.message
    return ConversationMatch(
        conversation=result.conversation,
        title=result.title,
        match=result.match,
        snippet=result.snippet.text,
        marks=list(result.snippet.marks),
        created_at=result.created_at,
        message_id=message.id if message else None,
        seq=message.seq if message else None,
        role=message.role if message else None,
    )
