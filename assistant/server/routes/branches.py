"""The route that returns a conversation to an earlier version."""

from fastapi import APIRouter

from assistant.server.dependencies import Id, OwnerDep, ServiceDep
from assistant.server.views.shape import Shape

router = APIRouter(prefix="/v1", tags=["conversations"])


class BranchChange(Shape):
    superseded: list[str]
    """The ids of the messages that have left the current branch."""
    restored: list[str]
    """The ids of the messages that have rejoined it."""


@router.post("/conversations/{conversation}/messages/{id}/restore")
async def restore_message(service: ServiceDep, owner: OwnerDep, conversation: Id, id: Id) -> BranchChange:
    """Return to the branch of a superseded message, with the turns that followed it. Nothing is deleted."""
    revision = await service.replies.restore(owner, conversation, id)
    return BranchChange(superseded=revision.superseded, restored=revision.restored)
