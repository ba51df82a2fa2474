"""The cached index of an owner's messages."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import bindparam, case, func
from sqlmodel import Session, col, select

from memory.derived.search_index import IndexCursor, MessageIndex
from memory.messages.branches import superseded_keys
from memory.packing import batches
from memory.search.encoder import Encodes
from memory.search.index.cached_index import (
    QUICKLY_ANALYSED_TOKENS,
    QUICKLY_LOADED_TOKENS,
    CachedIndex,
    FarBehind,
)
from memory.search.index.corpus import Mask
from memory.search.index.message_units import analyse_texts
from memory.search.units import SKETCH, Keywords
from memory.store.tables import Message, Owner

ROWS_AT_ONCE = 500

BUILT_IN_TOOLS = (
    "ask_for_a_person",
    "forget",
    "query_table",
    "read_history",
    "read_whole_document",
    "remember",
    "search_documents",
    "search_memory",
    "summarize_document",
)
"""Their results say nothing new: they copy text from elsewhere, which must not outlive its source."""
_IS_OPERATORS_RESULT = (col(Message.status) == "complete") & func.coalesce(Message.name, "").not_in(
    BUILT_IN_TOOLS
)
# An imported system message holds the operator's instructions.
SEARCHABLE = (col(Message.role) != "system") & ((col(Message.role) != "tool") | _IS_OPERATORS_RESULT)
OF_OWNER_AFTER = (col(Message.owner_pk) == bindparam("owner_pk")) & (col(Message.pk) > bindparam("after"))
_UP_TO = col(Message.pk) <= bindparam("through")
NEWEST_KEY = (
    select(func.max(Message.pk)).where(Message.owner_pk == Owner.pk).correlate(Owner).scalar_subquery()
)
INDEX_STATE = (
    select(NEWEST_KEY, IndexCursor.encoder, IndexCursor.through)
    .add_columns(col(Owner.erasures), col(Owner.branch_changes))
    .select_from(Owner)
    .outerjoin(IndexCursor)
    .where(col(Owner.pk) == bindparam("owner_pk"))
)
_SKETCHES = case((col(MessageIndex.encoder) == bindparam("encoder"), MessageIndex.sketches))
_NEW_ROWS = (
    select(Message.pk, _SKETCHES, MessageIndex.units, MessageIndex.terms)
    .add_columns(col(Message.tokens))
    .outerjoin(MessageIndex)
    .where(OF_OWNER_AFTER, _UP_TO, SEARCHABLE)
    .order_by(col(Message.pk))
)
_FIRST_NEW_ROWS = _NEW_ROWS.limit(ROWS_AT_ONCE)
_NEW_SKETCHES = (
    select(Message.pk, _SKETCHES).join(MessageIndex).where(OF_OWNER_AFTER, _UP_TO).order_by(col(Message.pk))
)
_WITH_KEYS = select(Message).where(col(Message.pk).in_(bindparam("pks", expanding=True)))
_CODES = select(MessageIndex.message_pk, MessageIndex.sketches, MessageIndex.codes).where(
    MessageIndex.encoder == bindparam("encoder"),
    col(MessageIndex.message_pk).in_(bindparam("pks", expanding=True)),
)


def texts_of(messages: Iterable[Message]) -> list[tuple[str, str, str | None]]:
    """Return each message's text, role and name, for `analyse_texts`."""
    return [(message.remembered_text, message.role, message.name) for message in messages]


def with_positions(messages: Sequence[Message], analysed: Sequence[Keywords]) -> dict[int, Keywords]:
    """Fill in each unit's message, conversation, turn and time. Returns the keywords by message key."""
    for message, keywords in zip(messages, analysed, strict=True):
        units = keywords.units
        units["source"], units["thread"], units["turn"] = message.pk, message.conversation_pk, message.turn
        units["time"] = message.created_at.timestamp()
    return {message.pk: keywords for message, keywords in zip(messages, analysed, strict=True)}


def analyse_messages(messages: Sequence[Message]) -> dict[int, Keywords]:
    return with_positions(messages, analyse_texts(texts_of(messages)))


class CachedMessageIndex(CachedIndex):
    """The index of all of one owner's messages, in the order of their keys."""

    def __init__(self, owner_pk: int, encoder: Encodes | None) -> None:
        self._erasures = -1
        super().__init__(owner_pk, encoder)

    def reset(self) -> None:
        super().reset()
        self.read_through = self._encoded_through = 0
        self._branch_changes = -1
        self._superseded: Sequence[int] = []

    def catch_up(self, session: Session, quick_only: bool, last: int | None = None) -> None:
        """Load the messages and vectors that are new, or only those up to the key `last`.

        After an erasure it loads everything again. With `quick_only`, it raises `FarBehind` if there is much
        to load.
        """
        state = session.connection().execute(INDEX_STATE, {"owner_pk": self.owner_pk}).first()
        newest, encoder, through, erasures, branch_changes = state or (0, None, 0, -1, -1)
        if erasures != self._erasures:
            self.reset()
            self._erasures = erasures
        if branch_changes != self._branch_changes:
            self._superseded = superseded_keys(session, self.owner_pk)
            self._branch_changes = branch_changes
        params = {"owner_pk": self.owner_pk, "encoder": self.encoder}
        through = through if self.encoder and encoder == self.encoder else 0
        if min(through, self.read_through) > self._encoded_through:
            bounds = {"after": self._encoded_through, "through": min(through, self.read_through)}
            self._add_sketches(session.connection().execute(_NEW_SKETCHES, params | bounds).all())
        newest = newest or 0
        if last is not None:
            newest = min(newest, last)
        if newest > self.read_through:
            bounds = {"after": self.read_through, "through": newest}
            wanted = _FIRST_NEW_ROWS if quick_only else _NEW_ROWS
            rows = session.connection().execute(wanted, params | bounds).all()
            if quick_only and _is_slow_to_load(rows):
                raise FarBehind
            self._add_keywords(session, rows)
            self._add_sketches(rows)
            self.read_through = newest
        self._encoded_through = min(through, self.read_through)

    def live(self) -> Mask:
        """Return a mask of the units whose messages are not superseded."""
        return ~self.units_of(self._superseded)

    def units_of(self, pks: Sequence[int]) -> Mask:
        """Return a mask of the units of the messages with these keys."""
        sources, chosen = self.corpus.units["source"], np.zeros(self.corpus.size, np.bool_)
        first = bisect_left(sources, min(pks, default=math.inf))
        chosen[first:] = np.isin(sources[first:], pks)
        return chosen

    def read_codes(self, session: Session, units: Sequence[int]) -> Iterable[tuple[int, bytes, bytes]]:
        sources = self.corpus.units["source"]
        params = {"pks": np.unique(sources[units]).tolist(), "encoder": self.encoder}
        rows = session.connection().execute(_CODES, params).all()
        firsts = sources.searchsorted([row.message_pk for row in rows]).tolist()
        return [(first, row.sketches, row.codes) for first, row in zip(firsts, rows, strict=True)]

    def _add_keywords(self, session: Session, rows: Sequence[Any]) -> None:
        units, terms = [row[2] for row in rows], [row[3] for row in rows]
        # What upkeep has not reached yet is analysed here, so that text is found as soon as it is stored.
        waiting = {rows[place][0]: place for place, stored in enumerate(units) if stored is None}
        for pks in batches(waiting, lambda _: 1, ROWS_AT_ONCE):
            for pk, keywords in analyse_messages(load_messages(session, pks)).items():
                units[waiting[pk]], terms[waiting[pk]] = keywords.units.tobytes(), keywords.terms.tobytes()
        self.corpus.extend(Keywords.from_bytes(units, terms))

    def _add_sketches(self, rows: Sequence[Any]) -> None:
        if pks := [row[0] for row in rows if row[1]]:
            sketches = np.frombuffer(b"".join([row[1] for row in rows if row[1]]), SKETCH)
            self.corpus.attach(np.flatnonzero(self.units_of(pks)), sketches)


def _is_slow_to_load(rows: Sequence[Any]) -> bool:
    return (
        len(rows) == ROWS_AT_ONCE
        or sum(row.tokens for row in rows) > QUICKLY_LOADED_TOKENS
        or sum(row.tokens for row in rows if row.units is None) > QUICKLY_ANALYSED_TOKENS
    )


def load_messages(session: Session, pks: Sequence[int]) -> Sequence[Message]:
    return session.exec(_WITH_KEYS, params={"pks": pks}).all()


def client_tool_name(name: str) -> str:
    """Return the name to store for a client's own tool. Other code trusts a built-in one by its name."""
    return f"client.{name}" if name in BUILT_IN_TOOLS else name
