"""Pictures that are uploaded ahead of their message, since a websocket's frames are too small for them."""

from collections.abc import Collection
from datetime import timedelta

from sqlmodel import Session, col, delete, select

from memory.errors import Conflict, NotFound
from memory.llm.pictures import Picture
from memory.messages.log import ensure_conversation, find_conversation, require_conversation
from memory.pictures.decoding import read_picture
from memory.pictures.store import PictureRow, add_picture, find_pictures, stored_picture_ids
from memory.store.database import Database
from memory.store.owners import lock_owner, lock_owner_if_any
from memory.store.tables import Owner, now

UNSENT_AGE = timedelta(days=1)
EXPIRY_SECONDS = 3600


class PictureUploads:
    """Stores and reads a conversation's pictures, and deletes those that no message came for."""

    def __init__(self, database: Database, retention: timedelta | None) -> None:
        self._database = database
        self._age = min(UNSENT_AGE, retention or UNSENT_AGE)

    async def put(self, owner: str, conversation: str, id: str, data: bytes) -> Picture:
        """Decode a file and store it for a message to list. Sending the same file again changes nothing."""
        picture = await read_picture(data)

        def store(session: Session) -> None:
            row = ensure_conversation(session, lock_owner(session, owner), conversation)
            if not (earlier := find_pictures(session, row.pk, [id])):
                add_picture(session, row, id, picture)
            elif earlier[0].picture != picture:
                raise Conflict(f"id: {id!r} already names another picture.", code="id_in_use")

        await self._database.write(store)
        return picture

    async def get(self, owner: str, conversation: str, id: str) -> PictureRow:
        """Return a stored picture, or raise `NotFound`."""

        def read(session: Session) -> list[PictureRow]:
            return find_pictures(session, require_conversation(session, owner, conversation).pk, [id])

        if not (found := await self._database.read(read)):
            raise NotFound(f"There is no picture {id!r}.")
        return found[0]

    async def stored_ids(self, owner: str, conversation: str, ids: Collection[str]) -> set[str]:
        """Return those of `ids` that the conversation has a picture for."""

        def read(session: Session) -> set[str]:
            row = find_conversation(session, owner, conversation)
            return stored_picture_ids(session, row.pk, ids) if row else set()

        return await self._database.read(read) if ids else set()

    async def expire(self) -> None:
        """Delete the pictures that have waited too long for a message."""
        is_expired = col(PictureRow.unsent_since) < now() - self._age
        holders = select(Owner.name).join(PictureRow).where(is_expired).distinct()

        def erase(session: Session, name: str) -> None:
            if owner := lock_owner_if_any(session, name):
                session.exec(delete(PictureRow).where(col(PictureRow.owner_pk) == owner.pk, is_expired))

        if names := await self._database.read(lambda session: session.exec(holders).all()):
            for name in names:
                await self._database.write(erase, name)
            await self._database.scrub()
