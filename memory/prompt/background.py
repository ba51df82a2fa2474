"""The background of a turn: the owner's other conversations, and what is owed to them.

"hi, any update?" names nothing that a search could find, so these are shown whatever the message says.
"""

import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, select

from memory.commitments.store import open_commitments
from memory.language.dates import with_dates_in_place
from memory.llm.budget import Budget
from memory.prompt.days import Dating, with_dates_added
from memory.prompt.glimpses import Glimpse, glimpse_of_commitment, glimpse_of_conversation
from memory.store.caches import CacheRegistry, OwnerCache
from memory.store.tables import Conversation, Message, Owner, now

_CACHE_BYTES = 16 * 2**20
_GLIMPSE_BYTES = 1000
_MOST_CONVERSATIONS = 16
_LEAST_GLIMPSE_TOKENS = 50
_PAUSE = timedelta(minutes=30)
"""After this, providers have dropped a prompt from their cache, so its start is free to change."""

_OTHERS = (
    (col(Conversation.owner_pk) == bindparam("owner_pk"))
    & (col(Conversation.pk) != bindparam("conversation_pk"))
    & col(Conversation.last_said_at).is_not(None)
)
_COUNT = select(func.count()).where(_OTHERS)
_NEWEST_FIRST = (
    select(Conversation)
    .where(_OTHERS)
    .order_by(col(Conversation.last_said_at).desc(), col(Conversation.pk).desc())
    .limit(_MOST_CONVERSATIONS)
)

_Glimpses = dict[Hashable, Glimpse | None]


@dataclass(frozen=True, slots=True)
class Background:
    """Each list is newest first."""

    earlier: Sequence[Glimpse] = ()
    meanwhile: Sequence[Glimpse] = ()
    """Conversations that go on beside this one. They keep changing, so they stay out of the stable prefix."""
    owed: Sequence[Glimpse] = ()
    other_conversations: int = 0


class BackgroundReader:
    """Reads backgrounds. It keeps the glimpses of a conversation's last turn for its next."""

    def __init__(self, caches: CacheRegistry, *, is_small: bool) -> None:
        self._dating: Dating = with_dates_in_place if is_small else with_dates_added
        self._cache = OwnerCache(caches, _CACHE_BYTES, _size_of)

    def read(
        self, session: Session, owner: Owner, question: Message, recent: Sequence[Message], budget: Budget
    ) -> Background:
        """Return the background of `question`. What is owed in its `recent` turns shows in those already."""
        key = (owner.erasures, owner.branch_changes, question.conversation_pk)
        glimpses = _GlimpseMaker(session, self._dating, self._cache.get(owner.pk, key) or {})
        where = {"owner_pk": owner.pk, "conversation_pk": question.conversation_pk}
        others = session.exec(_NEWEST_FIRST, params=where).all()
        count = len(others) if len(others) < _MOST_CONVERSATIONS else session.exec(_COUNT, params=where).one()
        start = _start_of_sitting([*recent, question])
        active = sum(bool(each.last_said_at and each.last_said_at > start) for each in others)
        first_shown = (recent[0] if recent else question).turn
        owed = [
            glimpses.get(each.pk, partial(glimpse_of_commitment, session, each, self._dating))
            for each in open_commitments(session, owner.pk, max(question.created_at, now()))
            if each.message.conversation_pk != question.conversation_pk or each.message.turn < first_shown
        ]
        background = Background(
            glimpses.of_conversations(others[active:], budget.earlier_conversations),
            glimpses.of_conversations(others[:active], budget.earlier_conversations // 2),
            list(filter(None, owed)),
            count,
        )
        self._cache.put(owner.pk, glimpses.used, key)
        return background


class _GlimpseMaker:
    """Makes the glimpses for one turn, reusing those of the turn before."""

    def __init__(self, session: Session, dating: Dating, kept: _Glimpses) -> None:
        self._session, self._dating, self._kept = session, dating, kept
        self.used: _Glimpses = {}

    def get(self, key: Hashable, make: Callable[[], Glimpse | None]) -> Glimpse | None:
        glimpse = self._kept[key] if key in self._kept else make()
        if glimpse is None or glimpse.is_final:
            self.used[key] = glimpse
        return glimpse

    def of_conversations(self, newest_first: Sequence[Conversation], room: int) -> list[Glimpse]:
        """Show as many conversations as fit. Each may take half of the room that the newer ones have left."""
        shown = []
        for each in newest_first:
            if room < _LEAST_GLIMPSE_TOKENS:
                break
            tokens = room if each is newest_first[-1] else max(room // 2, _LEAST_GLIMPSE_TOKENS)
            state = (each.pk, each.last_seq, each.summarised_through, tokens)
            make = partial(glimpse_of_conversation, self._session, each, tokens, self._dating)
            glimpse = self.get(state, make)
            if glimpse and glimpse.tokens <= room:
                shown.append(glimpse)
                room -= glimpse.tokens
        return shown


def _start_of_sitting(messages: Sequence[Message]) -> datetime:
    """Return the time of the first message after the last long pause."""
    start = messages[-1].created_at
    for message in reversed(messages):
        if start - message.created_at > _PAUSE:
            break
        start = message.created_at
    return start


def _size_of(glimpses: _Glimpses) -> int:
    return _GLIMPSE_BYTES + sum(
        _GLIMPSE_BYTES + sys.getsizeof(each and each.text) for each in glimpses.values()
    )
