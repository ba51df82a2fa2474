"""Ending a token before it expires, on every node."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import bindparam
from sqlmodel import Field, Session, SQLModel, col, delete, select

from assistant.access.keys import Caller, Keys
from assistant.access.owners import is_visitor
from assistant.delivery.hub import Hub, Signal, TokenEnded
from memory.errors import Forbidden, Unauthorized
from memory.packing import batches
from memory.store.database import Database, upsert

_IDS_A_QUERY = 1000
_CLOCK_MARGIN_SECONDS = 24 * 3600
"""A row outlives its token by this long, in case some node's clock is behind."""


class EndedToken(SQLModel, table=True):
    """A token that was signed out. It belongs to no owner, so that erasing one brings no token back."""

    __tablename__ = "ended_token"

    key: str = Field(primary_key=True)
    """The `token_id`, which is a hash."""
    expires_at: float


_ENDED = select(EndedToken.key).where(col(EndedToken.key).in_(bindparam("keys", expanding=True)))


class Tokens:
    """Checks credentials against the keys and against the tokens that have been ended."""

    def __init__(self, keys: Keys, database: Database, hub: Hub, *, admits_visitors: bool) -> None:
        self._admits_visitors = admits_visitors
        self._keys, self._database, self._hub = keys, database, hub
        self._watchers: dict[asyncio.Future[Unauthorized], str] = {}
        hub.signal_handlers.append(self._on_signal)

    async def identify(self, credential: str) -> Caller:
        """Return the caller for a credential, or raise `Unauthorized`.

        The database is asked each time, so that every node refuses an ended token at once.
        """
        caller = self._keys.identify(credential)
        if caller.token_id is None:
            return caller
        if is_visitor(caller.owner) and not self._admits_visitors:
            raise Unauthorized("Anonymous visitors have been turned off.")
        if await self._database.read(_ended_among, [caller.token_id]):
            raise _signed_out()
        return caller

    async def end(self, caller: Caller) -> None:
        """Refuse the caller's token from now on, and close its sockets."""
        if caller.token_id is None:
            raise Forbidden("The service key is no token. To end it, rotate the keys.")

        def store(session: Session) -> None:
            long_expired = col(EndedToken.expires_at) < time.time() - _CLOCK_MARGIN_SECONDS
            session.exec(delete(EndedToken).where(long_expired))
            row = upsert(session, EndedToken).values(key=caller.token_id, expires_at=caller.expires_at)
            session.exec(row.on_conflict_do_nothing())

        await self._database.write(store)
        self._hub.signal(TokenEnded(caller.token_id))

    @contextmanager
    def watch(self, caller: Caller) -> Iterator[asyncio.Future[Unauthorized]]:
        """Yield a future whose result is the error to send once the caller's token has been ended."""
        ended: asyncio.Future[Unauthorized] = asyncio.get_running_loop().create_future()
        if caller.token_id:
            self._watchers[ended] = caller.token_id
        try:
            yield ended
        finally:
            self._watchers.pop(ended, None)

    async def sweep(self) -> None:
        """Check the watched tokens against the database, since a signal from another node can be lost."""
        if watched := list(set(self._watchers.values())):
            for token_id in await self._database.read(_ended_among, watched):
                self._on_signal(TokenEnded(token_id))

    def _on_signal(self, signal: Signal) -> None:
        if isinstance(signal, TokenEnded):
            for ended, token_id in self._watchers.items():
                if token_id == signal.token_id and not ended.done():
                    ended.set_result(_signed_out())


def _ended_among(session: Session, token_ids: Sequence[str]) -> list[str]:
    return [
        key
        for some in batches(token_ids, lambda _: 1, _IDS_A_QUERY)
        for key in session.connection().scalars(_ENDED, {"keys": some})
    ]


def _signed_out() -> Unauthorized:
    return Unauthorized("The token has been signed out.")
