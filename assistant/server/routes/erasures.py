"""Telling a client that its copies of an owner's text may be out of date."""

from fastapi import APIRouter

from assistant.server.dependencies import OwnerDep, ServiceDep
from assistant.server.views.shape import Shape
from memory.store.owners import find_owner

router = APIRouter(prefix="/v1", tags=["conversations"])


class Erasures(Shape):
    revision: int
    """Changes whenever any of the owner's text is deleted, forgotten or hidden."""


@router.get("/erasures")
async def erasures(service: ServiceDep, owner: OwnerDep) -> Erasures:
    """Get a number that changes with every erasure. When it does, fetch again whatever you show or keep."""
    row = await service.database.read(find_owner, owner)
    return Erasures(revision=row.erasures if row else 0)
