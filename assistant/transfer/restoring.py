"""Reads an export into a database, which may hold other owners already."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import func, insert, update
from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, col, delete, select

from assistant.transfer.catalogue import FORMAT, OWNED, OWNERLESS, WATERMARKS, ExportedTable
from assistant.transfer.entries import JsonEntry, errors_at
from assistant.transfer.rows import ExportRow, read_row
from memory.errors import Conflict, InvalidInput
from memory.llm.model import Json
from memory.messages.log import tombstone_key
from memory.packing import batches
from memory.store.citations import add_citations
from memory.store.database import cause_of, upsert
from memory.store.owners import lock_owner
from memory.store.tables import Conversation, Message, Owner, Tombstone

_KEYS_A_QUERY = 500


def restore_export(
    session: Session, header: JsonEntry, entries: Iterable[JsonEntry], *, undelete: bool
) -> Counter[str]:
    """Insert an export's rows, and return their number by table.

    With `undelete`, messages that were erased from this database come back.
    """
    if (version := header.value["threadkeep_export"]) != FORMAT:
        raise InvalidInput(f"{header.place}: this version reads exports of format {FORMAT}, not {version!r}.")
    counts: Counter[str] = Counter()
    owner: _OwnerImport | None = None
    for exported, group in groupby(_rows(header, entries), key=lambda row: row.exported):
        for batch in batches(group, lambda _: 1, 1 if exported.model is Owner else exported.batch):
            if owner and (exported.model is Owner or exported in OWNERLESS):
                owner.finish(undelete)
                owner = None
            if exported.model is Owner:
                owner = _OwnerImport(session, batch[0])
            elif exported in OWNERLESS:
                session.exec(upsert(session, exported.model).on_conflict_do_nothing(), params=_values(batch))
            elif owner:
                owner.add(exported, batch)
            else:
                raise InvalidInput(f"{batch[0].place}: this {exported.name} does not follow its owner.")
            counts[exported.name] += len(batch)
    if owner:
        owner.finish(undelete)
    return counts


def _rows(header: JsonEntry, entries: Iterable[JsonEntry]) -> Iterator[ExportRow]:
    """Yield the export's checked rows. Raises `InvalidInput` if its closing count is missing or wrong."""
    remaining, last = iter(entries), header
    for count, last in enumerate(remaining):
        if isinstance(last.value, dict) and "rows" in last.value:
            if last.value["rows"] != count:
                raise InvalidInput(
                    f"{last.place}: the export had {last.value['rows']!r} rows, but has {count}."
                )
            if extra := next(remaining, None):
                raise InvalidInput(f"{extra.place}: the export has ended. Import one file at a time.")
            return
        yield read_row(last)
    raise InvalidInput(f"{last.place}: the export is cut short here.")


class _KeyMap:
    """Maps one table's keys in the file to its keys in this database. Both rise, so two arrays suffice."""

    def __init__(self) -> None:
        self.old, self.new = array("q"), array("q")

    def newest_up_to(self, old: int) -> int:
        """Return the new key of the last row whose key in the file is at most `old`, or else 0."""
        place = bisect_right(self.old, old)
        return self.new[place - 1] if place else 0

    def new_key(self, old: int, column: str) -> int:
        """Return the new key of the row `old`. If there is no such row, the error names `column`."""
        place = bisect_right(self.old, old)
        if not place or self.old[place - 1] != old:
            raise InvalidInput(f"{column}: this owner has no such row.")
        return self.new[place - 1]


@dataclass(frozen=True, slots=True)
class _DeferredReference:
    """A reference to a row that may come later in the file."""

    place: str
    exported: ExportedTable
    row: int
    column: str
    target: int


class _OwnerImport:
    """Inserts one owner's rows under new keys.

    Every reference is looked up among this owner's rows, so that no file can reach another owner's.
    """

    def __init__(self, session: Session, row: ExportRow) -> None:
        self._session, self._place = session, row.place
        self._owner = lock_owner(session, row.values["name"])
        for exported in OWNED[1:]:
            anything = select(1).select_from(exported.table).where(exported.of_one_owner).limit(1)
            if session.exec(anything, params={"owner_pk": self._owner.pk}).first():
                raise Conflict(f"{row.place}: {self._owner.name!r} has data here already, and is not merged.")
        self._owner.erasures = max(self._owner.erasures, row.values["erasures"])
        self._owner.sqlmodel_update({name: row.values[name] for name in ("time_zone", "time_zone_since")})
        self._keys: defaultdict[str, _KeyMap] = defaultdict(_KeyMap)
        self._keys["owner"].old.append(row.values["pk"])
        self._keys["owner"].new.append(self._owner.pk)
        self._deferred: list[_DeferredReference] = []

    def add(self, exported: ExportedTable, rows: Sequence[ExportRow]) -> None:
        """Insert a batch of one table's rows. If that is refused, try each alone to name the one at fault."""
        for row in rows:
            with errors_at(row.place):
                self._translate_keys(row)
        try:
            pks = self._insert(exported, rows)
        except InvalidInput:
            for row in rows:
                with errors_at(row.place):
                    self._insert(exported, [row])
            raise
        self._keys[exported.name].new.extend(pks)
        if exported.model is Message:
            details = (row.values["details"] for row in rows)
            add_citations(self._session.connection(), self._owner.pk, zip(pks, details, strict=True))

    def finish(self, undelete: bool) -> None:
        """Fill in the deferred references, check the owner's messages, and date the conversations."""
        for reference in self._deferred:
            table, own_keys = reference.exported.table, self._keys[reference.exported.name]
            with errors_at(reference.place):
                if marked := WATERMARKS.get((table.name, reference.column)):
                    target = self._keys[marked].newest_up_to(reference.target)
                else:
                    target = own_keys.new_key(reference.target, reference.column)
            chosen = table.c.pk == own_keys.new_key(reference.row, "pk")
            self._session.exec(update(table).where(chosen).values({reference.column: target}))
        with errors_at(self._place):
            self._check_messages(undelete)
        latest = select(func.max(Message.created_at)).where(Message.conversation_pk == Conversation.pk)
        owned = update(Conversation).where(col(Conversation.owner_pk) == self._owner.pk)
        self._session.exec(owned.values(last_said_at=latest.scalar_subquery()))

    def _translate_keys(self, row: ExportRow) -> None:
        """Drop a row's own key and replace its references by new keys, deferring those that must wait."""
        exported, values = row.exported, row.values
        if (pk := values.pop("pk", None)) is not None:
            known = self._keys[exported.name].old
            if known and pk <= known[-1]:
                raise InvalidInput("pk: an owner's rows must come in the order of their keys.")
            known.append(pk)
        for column, value in values.items():
            is_watermark = (exported.name, column) in WATERMARKS
            if value and (is_watermark or exported.references.get(column) == exported.name):
                self._deferred.append(_DeferredReference(row.place, exported, pk, column, value))
                values[column] = 0 if is_watermark else None
            elif value is not None and column in exported.references:
                values[column] = self._keys[exported.references[column]].new_key(value, column)

    def _insert(self, exported: ExportedTable, rows: Sequence[ExportRow]) -> Sequence[int]:
        connection = self._session.connection()
        statement = insert(exported.table).returning(
            *exported.table.primary_key, sort_by_parameter_order=True
        )
        try:
            with connection.begin_nested():
                return connection.execute(statement, _values(rows)).scalars().all()
        except IntegrityError as error:
            raise InvalidInput(f"the database refused this {exported.name}: {cause_of(error)}") from None

    def _check_messages(self, undelete: bool) -> None:
        """Refuse messages that lie beyond their conversation's `last_seq`, or that were deleted here.

        With `undelete`, remove the tombstones of the deleted ones instead.
        """
        session, name = self._session, self._owner.name
        messages = select(Conversation.id, Message.id).join(Message).where(Message.owner_pk == self._owner.pk)
        if ahead := session.exec(messages.where(Message.seq > Conversation.last_seq).limit(1)).first():
            raise InvalidInput(f"the message {ahead[1]!r} lies beyond the last_seq of {ahead[0]!r}.")
        with session.exec(messages.execution_options(yield_per=_KEYS_A_QUERY)) as addresses:
            for some in addresses.partitions():
                tombstones = col(Tombstone.key).in_([tombstone_key(name, *address) for address in some])
                if undelete:
                    session.exec(delete(Tombstone).where(tombstones))
                elif session.exec(select(Tombstone).where(tombstones).limit(1)).first():
                    raise Conflict(
                        f"messages of {name!r} in this file were deleted here. --undelete brings them back."
                    )


def _values(rows: Sequence[ExportRow]) -> list[Json]:
    return [row.values for row in rows]
