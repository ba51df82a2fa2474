"""The routes for giving a reply a thumb up or down."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from assistant.server.dependencies import CleanText, Id, OwnerDep, ServiceDep
from assistant.server.views.messages import Rating
from memory.messages.ratings import MAX_COMMENT_CHARS, rate_reply
from memory.store.tables import Thumb

router = APIRouter(prefix="/v1/conversations/{conversation}/messages/{id}/rating", tags=["conversations"])


class RatingRequest(BaseModel):
    thumb: Thumb
    comment: Annotated[CleanText, Field(max_length=MAX_COMMENT_CHARS)] | None = Field(
        default=None, description="What was good or wrong. The operator can read it."
    )


@router.post("")
async def rate(service: ServiceDep, owner: OwnerDep, conversation: Id, id: Id, body: RatingRequest) -> Rating:
    """Rate a reply. This replaces any earlier rating of it, with its comment."""
    comment = service.log.admit((body.comment or "").strip())
    await service.database.write(rate_reply, owner, conversation, id, body.thumb, comment)
    return Rating(thumb=body.thumb, comment=comment or None)


@router.delete("", status_code=204)
async def clear_rating(service: ServiceDep, owner: OwnerDep, conversation: Id, id: Id) -> None:
    """Take a reply's rating back, with its comment."""
    await service.database.write(rate_reply, owner, conversation, id, None)
