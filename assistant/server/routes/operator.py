"""The operator's routes: users and their conversations, costs, rated replies and unanswered questions."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Response
from pydantic import BaseModel, Field

from assistant import limits
from assistant.delivery.events import message_json
from assistant.oversight.costs import CostByDay, UserCost, cost_by_day, cost_by_user
from assistant.oversight.review import (
    RatedPage,
    UnansweredPage,
    mark_question,
    rated_replies,
    unanswered_questions,
)
from assistant.oversight.users import UserPage, list_users
from assistant.server.dependencies import MAX_SEQ, CleanText, Id, ServiceDep, ServiceKeyOnly
from assistant.server.routes.pictures import picture_response
from assistant.server.views.conversations import ConversationList, MessagePage
from assistant.server.views.shape import Shape, ShapedLike
from memory.errors import InvalidInput, StorageError
from memory.llm.model import Json
from memory.messages.overview import list_conversations
from memory.store.tables import Thumb, now

router = APIRouter(prefix="/v1/operator", tags=["operator"], dependencies=[ServiceKeyOnly])

_USUAL_DAYS = 30
_MOST_DAYS = 366
_Place = Annotated[int, Query(ge=0, le=MAX_SEQ)]
_Limit = Annotated[int, Query(ge=1, le=200)]


class CostByUser(Shape):
    users: list[UserCost]
    """The library is among them, as `threadkeep:library`."""


class Marking(BaseModel):
    dealt_with: bool = Field(description="False makes the question open again.")


async def _period(
    service: ServiceDep,
    since: Annotated[date | None, Query(description="The first day. By default, 30 days are shown.")] = None,
    until: Annotated[date | None, Query(description="The last day. By default, today in UTC.")] = None,
) -> tuple[date, date]:
    """Return the first and last day to report on, once this node's newest calls are in the ledger."""
    until = until or now().date()
    since = since or until - timedelta(days=min(_USUAL_DAYS, until.toordinal()) - 1)
    if not 0 <= (until - since).days < _MOST_DAYS:
        raise InvalidInput(f"since, until: give a period of 1 to {_MOST_DAYS} days.")
    with suppress(StorageError):  # A full disk is no reason to hide what is stored.
        await service.ledger.flush()
    return since, until


_PeriodDep = Annotated[tuple[date, date], Depends(_period)]


@router.get("/users")
async def users(
    service: ServiceDep,
    search: Annotated[CleanText, Query(max_length=limits.ID_CHARS, description="A part of the name.")] = "",
    offset: _Place = 0,
    limit: _Limit = 50,
) -> UserPage:
    """List the users, with Slack's and visitors, most recently active first."""
    return await service.database.read(list_users, search, offset, limit)


@router.get("/users/{user}/conversations")
async def conversations_of_user(
    service: ServiceDep, user: Id, offset: _Place = 0, limit: _Limit = 50
) -> Annotated[Json, ShapedLike(ConversationList)]:
    """List a user's conversations, most recently active first. No titles are written for this."""
    listed = await service.database.read(list_conversations, user, offset, limit)
    return {"conversations": [each | {"title_pending": False} for each in listed]}


@router.get("/users/{user}/conversations/{conversation}/messages")
async def messages_of_user(
    service: ServiceDep,
    user: Id,
    conversation: Id,
    after: _Place = 0,
    before: Annotated[int | None, Query(ge=0, le=MAX_SEQ)] = None,
    limit: Annotated[int, Query(ge=1, le=limits.MESSAGES_A_REQUEST)] = 200,
) -> Annotated[Json, ShapedLike(MessagePage)]:
    """List a conversation's messages, oldest first. With `before`, the newest ones before that `seq`."""
    page = await service.log.page(user, conversation, after, limit, before)
    return {"messages": [message_json(each, to_operator=True) for each in page]}


@router.get("/users/{user}/conversations/{conversation}/pictures/{picture}", response_class=Response)
async def picture_of_user(service: ServiceDep, user: Id, conversation: Id, picture: Id) -> Response:
    """Get a picture of a conversation, as JPEG or PNG. One that was given as a link comes as its address."""
    return picture_response(await service.pictures.get(user, conversation, picture))


@router.get("/costs/days")
async def costs_of_days(service: ServiceDep, period: _PeriodDep, user: Id | None = None) -> CostByDay:
    """Show what model calls cost on each day, for one `user` or else for the whole server.

    The server's figures include erased users, and calls that named no user.
    """
    return await service.database.read(cost_by_day, *period, user)


@router.get("/costs/users")
async def costs_of_users(
    service: ServiceDep, period: _PeriodDep, offset: _Place = 0, limit: _Limit = 50
) -> CostByUser:
    """Show what each user's model calls cost in a period, the most first."""
    return CostByUser(users=await service.database.read(cost_by_user, *period, offset, limit))


@router.get("/ratings")
async def ratings(
    service: ServiceDep, thumb: Thumb = "down", offset: _Place = 0, limit: _Limit = 50
) -> RatedPage:
    """List the replies that were rated down, or else up, the most recently rated first."""
    return await service.database.read(rated_replies, thumb, offset, limit)


@router.get("/unanswered")
async def unanswered(
    service: ServiceDep, dealt_with: bool = False, offset: _Place = 0, limit: _Limit = 50
) -> UnansweredPage:
    """List the questions that the library could not answer, newest first."""
    return await service.database.read(unanswered_questions, dealt_with, offset, limit)


@router.patch("/unanswered/{question}", status_code=204)
async def mark_unanswered(
    service: ServiceDep, question: Annotated[int, Path(ge=1, lt=2**63)], body: Marking
) -> None:
    """Mark an unanswered question as dealt with, or as open again."""
    await service.database.write(mark_question, question, body.dealt_with)
