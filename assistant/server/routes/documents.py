"""Uploading, showing and deleting documents: an owner's own, and the library's."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse

from assistant.server.dependencies import Id, OwnerDep, ServiceDep, ServiceKeyOnly
from assistant.service import Service
from memory.errors import InvalidInput, NotFound
from memory.llm.model import Json
from tools.documents.tables import LIBRARY
from tools.readers.limits import check_upload

router = APIRouter(prefix="/v1", tags=["documents"])

Filename = Annotated[
    str | None,
    Query(max_length=500, pattern=r"^[^\x00-\x1f]*$", description="Names the format. Defaults to the id."),
]
Wait = Annotated[bool, Query(description="Return once the document is searchable.")]
_FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@router.put("/documents/{document}", openapi_extra=_FILE_BODY)
async def upload_document(
    service: ServiceDep,
    owner: OwnerDep,
    document: Id,
    request: Request,
    response: Response,
    filename: Filename = None,
    wait: Wait = False,
    conversation: Id | None = None,
) -> Json:
    """Store a file, for one `conversation` or for all of the owner's.

    The status is 202 if the file is on disk but has not been read yet.
    """
    return await _upload(service, owner, document, filename, request, response, wait, conversation)


@router.get("/documents")
async def list_documents(service: ServiceDep, owner: OwnerDep) -> Json:
    """List the owner's documents, each with its status."""
    return {"documents": [asdict(entry) for entry in await service.documents.list(owner)]}


@router.get("/documents/{document}")
async def show_document(service: ServiceDep, owner: OwnerDep, document: Id) -> Json:
    """Get a document's status and outline."""
    return await _describe(service, owner, document)


@router.get("/documents/{document}/text", response_class=PlainTextResponse)
async def document_text(service: ServiceDep, owner: OwnerDep, document: Id) -> Response:
    """Get the text that was extracted from a document. Every offset refers to this text."""
    return await _text(service, owner, document)


@router.delete("/documents/{document}", status_code=204)
async def delete_document(service: ServiceDep, owner: OwnerDep, document: Id) -> None:
    """Erase a document and everything that was derived from it."""
    await service.documents.delete(owner, document)


@router.put("/library/{document}", dependencies=[ServiceKeyOnly], openapi_extra=_FILE_BODY)
async def upload_article(
    service: ServiceDep,
    document: Id,
    request: Request,
    response: Response,
    filename: Filename = None,
    wait: Wait = False,
) -> Json:
    """Store a file in the library, which every owner's turns may draw on."""
    return await _upload(service, LIBRARY, document, filename, request, response, wait)


@router.get("/library")
async def list_library(service: ServiceDep) -> Json:
    """List the library's documents, each with its status."""
    return await list_documents(service, LIBRARY)


@router.get("/library/{document}")
async def show_article(service: ServiceDep, document: Id) -> Json:
    """Get a library document's status and outline."""
    return await _describe(service, LIBRARY, document)


@router.get("/library/{document}/text", response_class=PlainTextResponse)
async def article_text(service: ServiceDep, document: Id) -> Response:
    """Get the text that was extracted from a library document."""
    return await _text(service, LIBRARY, document)


@router.delete("/library/{document}", dependencies=[ServiceKeyOnly], status_code=204)
async def delete_article(service: ServiceDep, document: Id) -> None:
    """Remove a document from the library."""
    await service.documents.delete(LIBRARY, document)


async def _read_body(request: Request) -> bytes:
    """Read the request's body, and stop as soon as it is above the limit for uploads."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidInput("Send the file's bytes as the body, not as a form: curl --data-binary @FILE.")
    check_upload(int(request.headers.get("content-length", 0)))
    data = bytearray()
    async for part in request.stream():
        data += part
        check_upload(len(data))
    return bytes(data)


async def _upload(
    service: Service,
    owner: str,
    id: str,
    filename: str | None,
    request: Request,
    response: Response,
    wait: bool,
    conversation: str | None = None,
) -> Json:
    job = await service.documents.put(owner, id, filename or id, await _read_body(request), conversation)
    service.upkeep.trigger(service.documents.job_kind, job)
    if wait:
        await service.finder.index(await service.documents.wait(owner, id))
    entry = await _describe(service, owner, id)
    response.status_code = 200 if entry["status"] == "ready" else 202
    return entry


async def _describe(service: Service, owner: str, id: str) -> Json:
    """Return a document's entry, with its pages and outline once it has been read."""
    if not (entries := await service.documents.list(owner, id)):
        raise NotFound(f"There is no document {id!r}.")
    described: Json = asdict(entries[0]) | {"pages": None, "outline": []}
    if entries[0].version:
        content = (await service.documents.get(owner, id)).content
        described["pages"] = len(content.page_starts) or None
        described["outline"] = [asdict(section) for section in content.outline]
    return described


async def _text(service: Service, owner: str, id: str) -> Response:
    document = await service.documents.get(owner, id)
    # Without nosniff, a browser could run an uploaded page.
    headers = {"X-Content-Type-Options": "nosniff", "X-Document-Version": document.version}
    return PlainTextResponse(document.content.text, headers=headers)
