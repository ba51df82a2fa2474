"""Responses that were made in a conversation. Each points to its place in the log, which has its text."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import JSON, ColumnElement, Index, Text, UniqueConstraint, cast, tuple_
from sqlmodel import Field, Session, SQLModel, col, delete, select, update

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.llm.model import Json
from memory.messages.log import find_conversation, find_message
from memory.packing import batches
from memory.store.database import Database
from memory.store.owners import lock_owner_if_any, owner_pk_of
from memory.store.tables import Conversation, Message, belongs_to, mask, primary_key

_IDS_A_QUERY = 500


class TurnResponse(SQLModel, table=True):
    """One response of a turn: its reply, or a pause in which the client got calls."""

    __tablename__ = "turn_response"
    __table_args__ = (
        UniqueConstraint("owner_pk", "id"),
        Index("ix_turn_response_turn", "conversation_pk", "turn"),
    )

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner", index=False)
    conversation_pk: int = belongs_to("conversation", index=False)
    id: str
    turn: int
    message_id: str
    """The reply, or the pause's first call."""
    system_texts: list[str] = Field(sa_type=JSON)
    """The system messages that hold for a request which continues it."""
    response: Json = Field(sa_type=JSON)
    """Its status, usage and parameters, without its output."""


@erasure_rule(TurnResponse)
def _drop_responses_of_erased_turns(session: Session, erasure: Erasure) -> None:
    if turns := {(each.conversation_pk, each.turn) for each in erasure.deleted_messages}:
        place = tuple_(col(TurnResponse.conversation_pk), col(TurnResponse.turn))
        session.exec(delete(TurnResponse).where(place.in_(turns)))


def system_texts_after(inherited: Sequence[str], new: str) -> list[str]:
    """Return the system texts that hold once a request has brought `new`, which may be empty.

    Only a chain's first and newest hold, so that one of any length fits the budget.
    """
    return list(dict.fromkeys([*inherited[:1], new] if new else inherited))


async def mask_system_texts(database: Database, owner: str, find: Callable[[str], list[list[int]]]) -> None:
    """Star out the spans that `find` gives in each system text that an owner's responses hand on."""
    stored = cast(col(TurnResponse.system_texts), Text)

    def read(session: Session) -> dict[str, list[str]]:
        changed = {}
        for before in session.exec(select(stored).where(_is_of(owner)).distinct()):
            texts = json.loads(before)
            if (masked := [mask(text, find(text)) for text in texts]) != texts:
                changed[before] = masked
        return changed

    def write(session: Session, changed: dict[str, list[str]]) -> None:
        lock_owner_if_any(session, owner)
        for before, masked in changed.items():
            session.exec(
                update(TurnResponse).where(_is_of(owner), stored == before).values(system_texts=masked)
            )

    if changed := await database.read(read):
        await database.write(write, changed)


def _is_of(owner: str) -> ColumnElement[bool]:
    return col(TurnResponse.owner_pk) == owner_pk_of(owner)


@dataclass(frozen=True, slots=True)
class LoggedResponse:
    """A response with what the log has of it."""

    row: TurnResponse
    conversation: str
    turn: list[Message]
    """Every message of its turn, on any branch, oldest first."""

    @property
    def message(self) -> Message:
        return next(each for each in self.turn if each.id == self.row.message_id)


class TurnResponses:
    """Stores and finds the responses of an owner's conversations."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def keep(
        self, owner: str, conversation: str, message_id: str, system_text: str, response: Json
    ) -> bool:
        """Store a response. Returns False, and stores nothing, if its message has been deleted meanwhile.

        `system_text` is what its own request brought. Those that it inherits are read now, since its turn may
        have had something forgotten in them.
        """

        def store(session: Session) -> bool:
            found = lock_owner_if_any(session, owner) and find_conversation(session, owner, conversation)
            if not (message := found and find_message(session, found, message_id)):
                return False
            previous = select(TurnResponse.system_texts).where(
                TurnResponse.owner_pk == message.owner_pk, TurnResponse.id == response["previous_response_id"]
            )
            row = TurnResponse(
                owner_pk=message.owner_pk,
                conversation_pk=message.conversation_pk,
                id=response["id"],
                turn=message.turn,
                message_id=message_id,
                system_texts=system_texts_after(session.exec(previous).first() or (), system_text),
                response=response,
            )
            session.add(row)
            return True

        return await self._database.write(store)

    async def find(self, owner: str, ids: Collection[str]) -> dict[str, LoggedResponse]:
        """Return those of the responses that the owner has, by id."""
        of_its_turn = (col(Message.conversation_pk) == TurnResponse.conversation_pk) & (
            col(Message.turn) == TurnResponse.turn
        )
        owned = (
            select(TurnResponse, Conversation.id, Message)
            .join(Conversation, col(Conversation.pk) == TurnResponse.conversation_pk)
            .join(Message, of_its_turn)
            .where(_is_of(owner))
            .order_by(col(Message.seq))
        )

        def read(session: Session) -> dict[str, LoggedResponse]:
            found: dict[str, LoggedResponse] = {}
            for some in batches(list(ids), lambda _: 1, _IDS_A_QUERY):
                for row, conversation, message in session.exec(owned.where(col(TurnResponse.id).in_(some))):
                    found.setdefault(row.id, LoggedResponse(row, conversation, [])).turn.append(message)
            return found

        return await self._database.read(read) if ids else {}
