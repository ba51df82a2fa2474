"""Listing what is owed to an owner."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel
from sqlmodel import Session

from assistant.server.dependencies import OwnerDep, ServiceDep
from memory.commitments.store import Commitment, open_commitments
from memory.store.owners import find_owner
from memory.store.tables import Role, now

router = APIRouter(prefix="/v1", tags=["memory"])


class CommitmentView(BaseModel):
    kind: Literal["promise", "question"]
    text: str
    role: Role
    name: str | None
    said_at: datetime
    conversation: str
    message_id: str
    start: int
    end: int

    @classmethod
    def of(cls, commitment: Commitment) -> "CommitmentView":
        said = commitment.message
        return cls(
            kind="promise" if commitment.is_promise else "question",
            text=said.remembered_text[commitment.start : commitment.end],
            role=said.role,
            name=said.name,
            said_at=said.local_time,
            conversation=commitment.conversation,
            message_id=said.id,
            start=commitment.start,
            end=commitment.end,
        )


class CommitmentList(BaseModel):
    commitments: list[CommitmentView]


@router.get("/commitments")
async def list_commitments(
    service: ServiceDep, owner: OwnerDep, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> CommitmentList:
    """List the promises that are not known to be kept and the questions that are still open, newest first."""

    def read(session: Session) -> list[CommitmentView]:
        row = find_owner(session, owner)
        return list(map(CommitmentView.of, open_commitments(session, row.pk, now(), limit) if row else ()))

    return CommitmentList(commitments=await service.database.read(read))
