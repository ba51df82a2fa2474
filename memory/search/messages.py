"""The index of an owner's messages: writing it in the background, and mirroring it in memory."""

import math
import time
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np
from sqlalchemy import String, bindparam, case, func
from sqlmodel import Session, col, select

from memory.branches import superseded_keys
from memory.errors import Superseded
from memory.packing import batches
from memory.search.corpus import Mask
from memory.search.encoder import Encodes
from memory.search.index import Mirror, encode_units, in_background
from memory.search.sentences import passages
from memory.search.tables import KEYWORDS_ONLY, IndexCursor, MessageIndex, encoder_name, vector_columns
from memory.search.units import SKETCH, Flag, Keywords, analyse, speaker_label
from memory.store.database import Database, upsert
from memory.store.leases import Job
from memory.store.owners import find_owner, relock_owner
from memory.store.tables import Message, Owner

_BATCH_MESSAGES = 200
_BATCH_TOKENS = 8_000
_ROWS_AT_ONCE = 500
_FULL_PASS_SECONDS = 300

# A tool's result is a copy of text from elsewhere, which must not outlive its source.
# An imported system message holds the operator's instructions.
_SEARCHABLE = (col(Message.role) != "tool") & (col(Message.role) != "system")
_AFTER = (col(Message.owner_pk) == bindparam("owner_pk")) & (col(Message.pk) > bindparam("after"))
_UP_TO = col(Message.pk) <= bindparam("through")
_NEWEST = select(func.max(Message.pk)).where(Message.owner_pk == Owner.pk).correlate(Owner).scalar_subquery()
_STATE = (
    select(_NEWEST, IndexCursor.encoder, IndexCursor.through)
    .add_columns(col(Owner.erasures), col(Owner.branch_changes))
    .select_from(Owner)
    .outerjoin(IndexCursor)
    .where(Owner.pk == bindparam("owner_pk"))
)
_UNINDEXED = (
    select(Message.pk, Message.tokens)
    .outerjoin(MessageIndex)
    .where(
        _AFTER,
        _SEARCHABLE,
        col(MessageIndex.encoder).is_(None)
        | (
            (bindparam("encoder", type_=String) != KEYWORDS_ONLY)
            & (col(MessageIndex.encoder) != bindparam("encoder"))
        ),
    )
    .order_by(col(Message.pk))
    .limit(_BATCH_MESSAGES)
)
_SKETCHES = case((col(MessageIndex.encoder) == bindparam("encoder"), MessageIndex.sketches))
_NEW_ROWS = (
    select(Message.pk, _SKETCHES, MessageIndex.units, MessageIndex.terms)
    .outerjoin(MessageIndex)
    .where(_AFTER, _SEARCHABLE)
    .order_by(col(Message.pk))
)
_NEW_SKETCHES = (
    select(Message.pk, _SKETCHES).join(MessageIndex).where(_AFTER, _UP_TO).order_by(col(Message.pk))
)
_WITH_KEYS = select(Message).where(col(Message.pk).in_(bindparam("pks", expanding=True)))
_CODES = select(MessageIndex.message_pk, MessageIndex.sketches, MessageIndex.codes).where(
    MessageIndex.encoder == bindparam("encoder"),
    col(MessageIndex.message_pk).in_(bindparam("pks", expanding=True)),
)


def analyse_message(message: Message) -> Keywords:
    text = message.visible_text
    speaker = (message.name if message.name != message.role else None) or speaker_label(text, 0)
    keywords = analyse(text, passages(text), repeat(speaker))
    units = keywords.units
    units["source"], units["thread"], units["turn"] = message.pk, message.conversation_pk, message.turn
    units["time"] = message.created_at.timestamp()
    units["flags"][:1] |= Flag.OPENS_BLOCK.value
    if message.role in ("assistant", "agent"):
        units["flags"] |= Flag.ASSISTANT.value
    if message.role == "assistant" and not speaker:
        units["flags"] |= Flag.MACHINE.value
    return keywords


class MessageMirror(Mirror):
    def __init__(self, owner_pk: int, encoder: Encodes | None) -> None:
        self._owner_pk = owner_pk
        self._erasures = -1
        super().__init__(encoder)

    def reset(self) -> None:
        super().reset()
        self._read_through = self._encoded_through = 0
        self._branch_changes = -1
        self._superseded: Sequence[int] = []

    def catch_up(self, session: Session) -> None:
        state = session.connection().execute(_STATE, {"owner_pk": self._owner_pk}).first()
        newest, encoder, through, erasures, branch_changes = state or (0, None, 0, -1, -1)
        if erasures != self._erasures:
            self.reset()
            self._erasures = erasures
        if branch_changes != self._branch_changes:
            self._superseded = superseded_keys(session, self._owner_pk)
            self._branch_changes = branch_changes
        params = {"owner_pk": self._owner_pk, "encoder": self.encoder}
        through = through if self.encoder and encoder == self.encoder else 0
        if min(through, self._read_through) > self._encoded_through:
            bounds = {"after": self._encoded_through, "through": min(through, self._read_through)}
            self._attach(session.connection().execute(_NEW_SKETCHES, params | bounds).all())
        if (newest or 0) > self._read_through:
            rows = session.connection().execute(_NEW_ROWS, params | {"after": self._read_through}).all()
            self._extend(session, rows)
            self._attach(rows)
            self._read_through = newest
        self._encoded_through = through

    def live(self) -> Mask:
        """The units of the messages that no edit or regenerated reply has superseded."""
        return ~self.units_of(self._superseded)

    def units_of(self, pks: Sequence[int]) -> Mask:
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

    def _extend(self, session: Session, rows: Sequence[Any]) -> None:
        units, terms = [row[2] for row in rows], [row[3] for row in rows]
        # What upkeep has not reached yet is analysed here, so that text is found as soon as it is stored.
        waiting = {rows[place][0]: place for place, stored in enumerate(units) if stored is None}
        for pks in batches(waiting, lambda _: 1, _ROWS_AT_ONCE):
            for message in load_messages(session, pks):
                keywords, place = analyse_message(message), waiting[message.pk]
                units[place], terms[place] = keywords.units.tobytes(), keywords.terms.tobytes()
        self.corpus.extend(Keywords.from_bytes(units, terms))

    def _attach(self, rows: Sequence[Any]) -> None:
        if pks := [row[0] for row in rows if row[1]]:
            sketches = np.frombuffer(b"".join([row[1] for row in rows if row[1]]), SKETCH)
            self.corpus.attach(np.flatnonzero(self.units_of(pks)), sketches)


def load_messages(session: Session, pks: Sequence[int]) -> Sequence[Message]:
    return session.exec(_WITH_KEYS, params={"pks": pks}).all()


def newest_key(session: Session, owner: str) -> int:
    return session.exec(select(_NEWEST).select_from(Owner).where(Owner.name == owner)).first() or 0


class Backlog:
    """Finds the owners with messages to index. Between full passes, it looks only at those with news."""

    def __init__(self, encoder: Encodes | None) -> None:
        # A question is indexed together with its reply, which halves the jobs.
        settled = _NEWEST.where(col(Message.status) != "pending")
        behind = func.coalesce(IndexCursor.through, 0) < settled
        if encoder:
            behind |= col(IndexCursor.encoder) != encoder.name
        self._everyone = select(Owner.name, Owner.pk).outerjoin(IndexCursor).where(behind)
        writers = select(Message.owner_pk).where(Message.pk > bindparam("after"))
        watched = select(Owner.pk).where(col(Owner.pk).in_(bindparam("pks", expanding=True))).correlate(None)
        self._some = self._everyone.where(col(Owner.pk).in_(writers.union(watched)))
        self._seen_through = 0
        self._watched: set[int] = set()
        self._next_full_pass = 0.0

    def watch(self, owner_pk: int) -> None:
        self._watched.add(owner_pk)

    def jobs(self, session: Session) -> list[Job]:
        newest = session.exec(select(func.max(Message.pk))).one() or 0
        watched, self._watched = list(self._watched), set()
        if time.monotonic() >= self._next_full_pass or len(watched) > _ROWS_AT_ONCE:
            rows = session.exec(self._everyone).all()
            self._next_full_pass = time.monotonic() + _FULL_PASS_SECONDS
        else:
            rows = session.exec(self._some, params={"after": self._seen_through, "pks": watched}).all()
        self._seen_through = newest
        self._watched.update(pk for _, pk in rows)
        return [Job(*row) for row in rows]


async def index_batch(database: Database, encoder: Encodes | None, owner: str) -> int | None:
    """Index the owner's next few messages. Returns the last key covered, or None if nothing was left."""
    if (batch := await database.read(_next_batch, owner, encoder)) is None:
        return None
    owner_row, after, through, messages = batch
    analysed = await in_background(lambda: [analyse_message(message) for message in messages])
    texts = [
        text[start:end]
        for text, keywords in zip((message.visible_text for message in messages), analysed, strict=True)
        for start, end in keywords.units[["start", "end"]].tolist()
    ]
    encoded = iter(await encode_units(encoder, texts))
    rows = [
        {"message_pk": message.pk, "units": keywords.units.tobytes(), "terms": keywords.terms.tobytes()}
        | vector_columns(encoder, list(islice(encoded, len(keywords.units))))
        for message, keywords in zip(messages, analysed, strict=True)
    ]

    def store(session: Session) -> None:
        relock_owner(session, owner_row)
        if _cursor(session, owner_row, encoder) != after:
            raise Superseded("These messages were indexed meanwhile.")
        if rows:
            insert = upsert(session, MessageIndex)
            columns = {name: insert.excluded[name] for name in rows[0]}
            session.exec(
                insert.on_conflict_do_update(index_elements=["message_pk"], set_=columns), params=rows
            )
        session.merge(IndexCursor(owner_pk=owner_row.pk, encoder=encoder_name(encoder), through=through))

    await database.write(store)
    return through


def _next_batch(
    session: Session, owner: str, encoder: Encodes | None
) -> tuple[Owner, int, int, list[Message]] | None:
    if (row := find_owner(session, owner)) is None:
        return None
    after = _cursor(session, row, encoder)
    newest, stored_encoder, *_ = session.connection().execute(_STATE, {"owner_pk": row.pk}).one()
    if (newest or 0) <= after and (not encoder or stored_encoder in (None, encoder.name)):
        return None
    params = {"owner_pk": row.pk, "after": after, "encoder": encoder_name(encoder)}
    sizes = session.exec(_UNINDEXED, params=params).all()
    chosen = next(batches(sizes, lambda size: size[1], _BATCH_TOKENS), [])
    messages = load_messages(session, [pk for pk, _ in chosen])
    more = len(chosen) < len(sizes) or len(sizes) == _BATCH_MESSAGES
    return row, after, chosen[-1][0] if more else newest or 0, list(messages)


def _cursor(session: Session, owner: Owner, encoder: Encodes | None) -> int:
    """A node without an encoder carries on from any cursor, so that it never discards vectors."""
    cursor = session.get(IndexCursor, owner.pk)
    return cursor.through if cursor and (not encoder or cursor.encoder == encoder.name) else 0
