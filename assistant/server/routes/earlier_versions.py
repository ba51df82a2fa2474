"""Showing and deleting the version that a document had before it was last replaced."""

from datetime import datetime

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from assistant.server.dependencies import Id, OwnerDep, ServiceDep
from assistant.server.routes.documents import text_response
from assistant.server.views.shape import Shape
from tools.document import Section

router = APIRouter(prefix="/v1/documents/{document}/earlier", tags=["documents"])


class EarlierVersion(Shape):
    id: str
    filename: str
    version: str
    tokens: int
    created_at: datetime
    outline: list[Section]
    page_starts: list[int]
    """The offset in the text at which each page starts."""


@router.get("")
async def show_earlier_version(service: ServiceDep, owner: OwnerDep, document: Id) -> EarlierVersion:
    """Get the name, version and outline of a document's earlier version."""
    earlier = await service.documents.earlier_version(owner, document)
    labels = {name: getattr(earlier, name) for name in ("id", "filename", "version", "tokens", "created_at")}
    content = earlier.content
    return EarlierVersion(**labels, outline=list(content.outline), page_starts=list(content.page_starts))


@router.get("/text", response_class=PlainTextResponse)
async def earlier_text(service: ServiceDep, owner: OwnerDep, document: Id) -> Response:
    """Get the text of the earlier version. The offsets of a citation with that `version` refer to it."""
    return text_response(await service.documents.earlier_version(owner, document))


@router.delete("", status_code=204)
async def delete_earlier_version(service: ServiceDep, owner: OwnerDep, document: Id) -> None:
    """Erase the earlier version, and keep the current one."""
    await service.documents.delete_earlier_version(owner, document)
