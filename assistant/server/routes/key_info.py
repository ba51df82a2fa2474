"""Key info: reading it, adding to it, correcting it and forgetting it."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from assistant import limits
from assistant.server.dependencies import MAX_SEQ, CleanText, Id, OwnerDep, ServiceDep
from memory.key_info.editing import remember, revise
from memory.key_info.facts import USER, Fact, Statement
from memory.key_info.tables import Origin

router = APIRouter(prefix="/v1", tags=["key info"])

_FACTS_A_PAGE = 5000


class Withdrawal(BaseModel):
    value: str = Field(description="The words that ended the fact.")
    merged_into: str | None = Field(description="The id of the fact that took its place, if any.")
    said_at: datetime
    conversation: str | None
    message_id: str | None
    start: int
    end: int


class FactView(BaseModel):
    id: str = Field(description="Stays the same when the value changes.")
    subject: str = Field(description="The speaker's `name`, `user`, or a document's id.")
    key: str
    value: str
    about: str | None = Field(description="Whose detail it is, if it was found not to be the speaker's.")
    unread: bool = Field(description="Rules found it, and no model has said what it means or whose it is.")
    withdrawal: Withdrawal | None = Field(description="Set if a message ended this value.")
    pinned: bool
    withheld: bool = Field(description="It may be a secret, so no prompt's key info and no brief holds it.")
    origin: Origin
    said_at: datetime
    conversation: str | None
    message_id: str | None
    document: str | None
    start: int
    end: int

    @classmethod
    def of(cls, fact: Fact, statement: Statement | None = None) -> Self:
        """Describe one statement of a fact: by default, its current or last value."""
        statement = statement or (fact.last_value if fact.is_withdrawn else None) or fact.current
        withdrawal = fact.withdrawal_of(statement)
        renamed = {"id": statement.fact_id, "document": statement.document_id, "unread": statement.is_unread}
        state = {"pinned": fact.pinned, "withheld": fact.is_withheld}
        return cls.model_validate(
            vars(statement) | renamed | state | {"withdrawal": withdrawal and vars(withdrawal)}
        )


class Facts(BaseModel):
    facts: list[FactView]
    total: int


class FactHistory(BaseModel):
    history: list[FactView]


class NewFact(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    value: CleanText
    key: CleanText | None = None
    subject: Annotated[CleanText, Field(min_length=1, max_length=limits.ID_CHARS)] = USER


class Revision(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, json_schema_extra={"examples": [{"pinned": True}]})

    value: CleanText | None = None
    pinned: bool | None = None


@router.get("/key-info")
async def list_facts(
    service: ServiceDep,
    owner: OwnerDep,
    offset: Annotated[int, Query(ge=0, le=MAX_SEQ)] = 0,
    limit: Annotated[int, Query(ge=1, le=_FACTS_A_PAGE)] = _FACTS_A_PAGE,
    withdrawn: bool = False,
) -> Facts:
    """List the owner's facts with their current values: the pinned ones, then the newest.

    With `withdrawn`, list instead those that a message has ended, each with its last value.
    """
    facts = await (service.key_info.withdrawn if withdrawn else service.key_info.listed)(owner)
    return Facts(facts=[FactView.of(fact) for fact in facts[offset : offset + limit]], total=len(facts))


@router.get("/key-info/{fact}/history")
async def fact_history(service: ServiceDep, owner: OwnerDep, fact: Id) -> FactHistory:
    """List each value that the fact has had, the current one first."""
    found = await service.key_info.fact(owner, fact)
    return FactHistory(history=[FactView.of(found, statement) for statement in found.history])


@router.post("/key-info", status_code=201)
async def remember_fact(service: ServiceDep, owner: OwnerDep, body: NewFact) -> FactView:
    """Store a pinned fact."""
    return FactView.of(await remember(service.database, owner, body.value, body.key, body.subject))


@router.patch("/key-info/{fact}")
async def revise_fact(service: ServiceDep, owner: OwnerDep, fact: Id, body: Revision) -> FactView:
    """Correct a value, or pin or unpin the fact."""
    return FactView.of(await revise(service.database, owner, fact, body.value, body.pinned))


@router.delete("/key-info/{fact}", status_code=204)
async def forget_fact(service: ServiceDep, owner: OwnerDep, fact: Id) -> None:
    """Forget a fact with its history, and hide the turns that retell it from every model."""
    await service.forget(owner, fact)
