"""Uploading, showing and deleting documents: an owner's own, and the library's."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from assistant.server.dependencies import (
    CallerDep,
    DocumentOwnerDep,
    Id,
    OwnerDep,
    ServiceDep,
    ServiceKeyOnly,
)
from assistant.server.file_body import FILE_BODY, read_file_body
from assistant.server.views.documents import DocumentListView, DocumentView, Undone
from assistant.service import Service
from assistant.support.agent_view import document_for_agent
from memory.errors import InvalidInput, NotFound, TooLarge
from memory.llm.model import Json
from memory.store.leases import Job
from tools.document import TITLE_CHARS, URL_CHARS, Content, Document
from tools.documents.tables import LIBRARY
from tools.documents.uploads import Labels
from tools.readers.limits import check_upload

router = APIRouter(prefix="/v1", tags=["documents"])

Wait = Annotated[bool, Query(description="Return once the document is searchable.", examples=[True])]
_UNCHECKED_BYTES = 2**20
"""A file this small is received before the owner's room is checked."""
# A browser must neither show nor run a user's file on this origin, whatever it holds.
_INERT = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox; default-src 'none'"}
_FILE: Any = {200: {"content": {"application/octet-stream": {}}}}
_PICTURE: Any = {200: {"content": {"image/png": {}}}}


class UploadOptions(BaseModel):
    """The query parameters that every upload takes."""

    filename: str | None = Field(
        None, max_length=500, pattern=r"^[^\x00-\x1f]*$", description="Names the format. Defaults to the id."
    )
    title: str | None = Field(None, max_length=TITLE_CHARS, description="The title that citations show.")
    url: str | None = Field(None, max_length=URL_CHARS, description="The address that citations link to.")
    size: int = Field(0, ge=0, description="The file's size. One that is too large need then not be sent.")
    wait: bool = Field(False, description="Return once the document is searchable.", examples=[True])


class OwnUploadOptions(UploadOptions):
    conversation: Id | None = None
    undo_key: Id | None = Field(None, description="A new, random key by which the upload can be undone.")


@router.put("/documents/{document}", openapi_extra=FILE_BODY)
async def upload_document(
    service: ServiceDep,
    owner: OwnerDep,
    document: Id,
    request: Request,
    response: Response,
    options: Annotated[OwnUploadOptions, Query()],
) -> DocumentView:
    """Store a file, for one `conversation` or for all of the owner's.

    The status is 202 if the file is on disk but has not been read yet.
    """
    place = (options.conversation, options.undo_key)
    return await _upload(service, owner, document, request, response, options, *place)


@router.delete("/documents/{document}/uploads/{undo_key}")
async def undo_upload(service: ServiceDep, owner: OwnerDep, document: Id, undo_key: Id) -> Undone:
    """Undo the upload that has this `undo_key`: before it arrives, while it is read, or within an hour after.

    A new document is erased, and a replaced one comes back whole. One that has been used since stays.
    """
    return Undone(undone=await service.documents.undo_upload(owner, document, undo_key))


@router.post("/conversations/{conversation}/documents/{document}", status_code=204)
async def attach_document(service: ServiceDep, owner: OwnerDep, conversation: Id, document: Id) -> None:
    """Let a conversation use a document that was uploaded to another. Nothing is copied or read again."""
    await service.documents.attach(owner, document, conversation)
    await service.handoffs.share(owner, conversation, document)


@router.delete("/conversations/{conversation}/documents/{document}", status_code=204)
async def detach_document(service: ServiceDep, owner: OwnerDep, conversation: Id, document: Id) -> None:
    """Take a document out of one conversation. The status is 409 if no other one would be left with it."""
    await service.documents.detach(owner, document, conversation)


@router.get("/documents")
async def list_documents(service: ServiceDep, owner: OwnerDep) -> DocumentListView:
    """List the owner's documents, each with its status."""
    return {"documents": [asdict(entry) for entry in await service.documents.list(owner)]}


@router.get("/documents/{document}")
async def show_document(
    service: ServiceDep, caller: CallerDep, owner: DocumentOwnerDep, document: Id
) -> DocumentView:
    """Get a document's status and outline. An agent is told only of the file that was shared."""
    entry = await _describe(service, owner, document)
    return document_for_agent(entry) if caller.kind == "agent" else entry


@router.get("/documents/{document}/text", response_class=PlainTextResponse)
async def document_text(service: ServiceDep, owner: DocumentOwnerDep, document: Id) -> Response:
    """Get the text that was extracted from a document. Every offset refers to this text."""
    return text_response(await service.documents.get(owner, document))


@router.get("/documents/{document}/file", response_class=Response, responses=_FILE)
async def document_file(service: ServiceDep, owner: DocumentOwnerDep, document: Id) -> Response:
    """Download the file that the version in use was read from."""
    filename, data = await service.documents.file(owner, document)
    disposition = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(filename, safe='')}"}
    return Response(data, headers=_INERT | disposition, media_type="application/octet-stream")


@router.get("/documents/{document}/pages/{page}", response_class=Response, responses=_PICTURE)
async def document_page(service: ServiceDep, owner: DocumentOwnerDep, document: Id, page: int) -> Response:
    """Get a page of a PDF, a scan or a photo as a PNG. Pages count from 1."""
    picture = await service.documents.page_picture(owner, document, page)
    return Response(picture, headers=_INERT, media_type="image/png")


@router.post("/documents/{document}/reread")
async def reread_document(
    service: ServiceDep, owner: OwnerDep, document: Id, response: Response, wait: Wait = False
) -> DocumentView:
    """Read a document's file again with today's readers. It answers as an upload does."""
    async with _naming_kept_version(service, owner, document):
        job = await service.documents.read_again(owner, document)
        return await _have_read(service, job, document, response, wait)


@router.delete("/documents/{document}", status_code=204)
async def delete_document(service: ServiceDep, owner: OwnerDep, document: Id) -> None:
    """Erase a document and everything that was derived from it."""
    await service.documents.delete(owner, document)


@router.put("/library/{document}", dependencies=[ServiceKeyOnly], openapi_extra=FILE_BODY)
async def upload_article(
    service: ServiceDep,
    document: Id,
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
) -> DocumentView:
    """Store a file in the library, which every owner's turns may draw on."""
    return await _upload(service, LIBRARY, document, request, response, options)


@router.get("/library")
async def list_library(service: ServiceDep) -> DocumentListView:
    """List the library's documents, each with its status."""
    return await list_documents(service, LIBRARY)


@router.get("/library/{document}")
async def show_article(service: ServiceDep, document: Id) -> DocumentView:
    """Get a library document's status and outline."""
    return await _describe(service, LIBRARY, document)


@router.get("/library/{document}/text", response_class=PlainTextResponse)
async def article_text(service: ServiceDep, document: Id) -> Response:
    """Get the text that was extracted from a library document."""
    return await document_text(service, LIBRARY, document)


@router.get(
    "/library/{document}/file", dependencies=[ServiceKeyOnly], response_class=Response, responses=_FILE
)
async def article_file(service: ServiceDep, document: Id) -> Response:
    """Download the file of a library document. It may hold comments and hidden text that users never see."""
    return await document_file(service, LIBRARY, document)


@router.get("/library/{document}/pages/{page}", response_class=Response, responses=_PICTURE)
async def article_page(service: ServiceDep, document: Id, page: int) -> Response:
    """Get a page of a library document as a PNG."""
    return await document_page(service, LIBRARY, document, page)


@router.post("/library/{document}/reread", dependencies=[ServiceKeyOnly])
async def reread_article(
    service: ServiceDep, document: Id, response: Response, wait: Wait = False
) -> DocumentView:
    """Read a library document's file again."""
    return await reread_document(service, LIBRARY, document, response, wait)


@router.delete("/library/{document}", dependencies=[ServiceKeyOnly], status_code=204)
async def delete_article(service: ServiceDep, document: Id) -> None:
    """Remove a document from the library."""
    await service.documents.delete(LIBRARY, document)


def text_response(document: Document) -> Response:
    return PlainTextResponse(document.content.text, headers=_INERT | {"X-Document-Version": document.version})


async def _upload(
    service: Service,
    owner: str,
    id: str,
    request: Request,
    response: Response,
    options: UploadOptions,
    conversation: str | None = None,
    undo_key: str | None = None,
) -> Json:
    documents, filename = service.documents, options.filename or id
    async with _naming_kept_version(service, owner, id):
        async with documents.recording_refusal(owner, id, Labels(filename, conversation, undo_key=undo_key)):
            if (size := max(int(request.headers.get("content-length", 0)), options.size)) > _UNCHECKED_BYTES:
                await documents.check_room(owner, id, size)
            data = await read_file_body(request, check_upload)
        job = await documents.put(
            owner, id, filename, data, conversation, title=options.title, url=options.url, undo_key=undo_key
        )
        if conversation:
            await service.handoffs.share(owner, conversation, id)
        return await _have_read(service, job, id, response, options.wait)


@asynccontextmanager
async def _naming_kept_version(service: Service, owner: str, id: str) -> AsyncIterator[None]:
    """If the block refuses a file while an earlier version stays in use, add that to the error's message."""
    try:
        yield
    except (InvalidInput, TooLarge) as error:
        for entry in await service.documents.list(owner, id):
            if note := entry.kept_version_note:
                raise type(error)(f"{error.message} {note}", code=error.code) from None
        raise


async def _have_read(service: Service, job: Job, id: str, response: Response, wait: bool) -> Json:
    """Have an accepted upload read, now or in the background, and describe its document."""
    document = None
    if wait:  # If this request is cut off, the next sweep finds the upload.
        await service.documents.finish_reading(job.owner, id)
        document = await service.documents.load_alone(job.owner, id)
        if not await service.finder.make_searchable(document):
            service.upkeep.trigger(service.finder.job_kind, Job(job.owner, document.pk))
    else:
        service.upkeep.trigger(service.documents.job_kind, job)
    entry = await _describe(service, job.owner, id, document)
    response.status_code = 200 if entry["status"] == "ready" else 202
    return entry


async def _describe(service: Service, owner: str, id: str, loaded: Document | None = None) -> Json:
    """Return a document's entry, with its outline and page starts once it has been read."""
    if not (entries := await service.documents.list(owner, id)):
        raise NotFound(f"There is no document {id!r}.")
    if (version := entries[0].version) and not (loaded and loaded.version == version):
        loaded = await service.documents.get(owner, id)
    content = loaded.content if loaded else Content("")
    return asdict(entries[0]) | {
        "outline": list(map(asdict, content.outline)),
        "page_starts": content.page_starts,
    }
