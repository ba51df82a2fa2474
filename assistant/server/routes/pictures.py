"""Uploading, showing and deleting the pictures of a conversation."""

from fastapi import APIRouter, Request, Response

from assistant.server.dependencies import CallerDep, DeskOwnerDep, Id, OwnerDep, ServiceDep
from assistant.server.file_body import FILE_BODY, read_file_body
from assistant.server.views.shape import Shape
from memory.errors import NotFound
from memory.pictures.decoding import check_picture_size
from memory.pictures.store import PictureRow

router = APIRouter(prefix="/v1/conversations/{conversation}/pictures", tags=["conversations"])


class UploadedPicture(Shape):
    id: str
    width: int | None
    height: int | None
    tokens: int
    """What it takes of a prompt."""


@router.put("/{picture}", openapi_extra=FILE_BODY)
async def upload_picture(
    service: ServiceDep, owner: OwnerDep, conversation: Id, picture: Id, request: Request
) -> UploadedPicture:
    """Store a picture, for a `send` frame to list in its `pictures`. One that none lists goes after a day."""
    data = await read_file_body(request, check_picture_size)
    stored = await service.pictures.put(owner, conversation, picture, data)
    return UploadedPicture(id=picture, width=stored.width, height=stored.height, tokens=stored.tokens)


@router.get("/{picture}", response_class=Response, responses={200: {"content": {"image/*": {}}}})
async def show_picture(
    service: ServiceDep, caller: CallerDep, owner: DeskOwnerDep, conversation: Id, picture: Id
) -> Response:
    """Get a picture as JPEG or PNG. One that was given as a link comes as its address, in `text/uri-list`."""
    row = await service.pictures.get(owner, conversation, picture)
    if caller.kind == "agent" and row.unsent_since:
        raise NotFound(f"There is no picture {picture!r}.")
    return picture_response(row)


@router.delete("/{picture}", status_code=204)
async def delete_picture(service: ServiceDep, owner: OwnerDep, conversation: Id, picture: Id) -> None:
    """Erase a picture. Its messages stay, and no model sees the replies to them any more."""
    await service.eraser.delete_picture(owner, conversation, picture)


def picture_response(row: PictureRow) -> Response:
    return Response(row.data, media_type=row.media_type, headers={"X-Content-Type-Options": "nosniff"})
