"""Reading an export into a database, which may hold other owners already."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import insert, update
from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, col, delete, select

from assistant.transfer.catalogue import FORMAT, OWNED, OWNERLESS, WATERMARKS, Kind
from assistant.transfer.entries import JsonEntry, at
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
    """Returns the number of rows by table. With `undelete`, messages that were erased here come back."""
    if (version := header.value["threadkeep_export"]) != FORMAT:
        raise InvalidInput(f"{header.place}: this version reads exports of format {FORMAT}, not {version!r}.")
    counts: Counter[str] = Counter()
    owner: _OwnerImport | None = None
    for kind, run in groupby(_rows(header, entries), key=lambda row: row.kind):
        for batch in batches(run, lambda _: 1, 1 if kind.model is Owner else kind.batch):
            if owner and (kind.model is Owner or kind in OWNERLESS):
                owner.finish(undelete)
                owner = None
            if kind.model is Owner:
                owner = _OwnerImport(session, batch[0])
            elif kind in OWNERLESS:
                session.exec(upsert(session, kind.model).on_conflict_do_nothing(), params=_values(batch))
            elif owner:
                owner.add(kind, batch)
            else:
                raise InvalidInput(f"{batch[0].place}: this {kind.name} does not follow its owner.")
            counts[kind.name] += len(batch)
    if owner:
        owner.finish(undelete)
    return counts


def _rows(header: JsonEntry, entries: Iterable[JsonEntry]) -> Iterator[ExportRow]:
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
    """One table's keys in the file and in this database. Both rise, so two arrays are map enough."""

    def __init__(self) -> None:
        self.old, self.new = array("q"), array("q")

    def newest_up_to(self, old: int) -> int:
        place = bisect_right(self.old, old)
        return self.new[place - 1] if place else 0

    def of(self, old: int, column: str) -> int:
        place = bisect_right(self.old, old)
        if not place or self.old[place - 1] != old:
            raise InvalidInput(f"{column}: this owner has no such row.")
        return self.new[place - 1]


@dataclass(frozen=True, slots=True)
class _Pointer:
    """A reference to a row that may come later in the file."""

    place: str
    kind: Kind
    row: int
    column: str
    target: int


class _OwnerImport:
    """Every reference is looked up among this owner's rows, so that no file can reach another's."""

    def __init__(self, session: Session, row: ExportRow) -> None:
        self._session, self._place = session, row.place
        self._owner = lock_owner(session, row.values["name"])
        for kind in OWNED[1:]:
            anything = select(1).select_from(kind.table).where(kind.of_one_owner).limit(1)
            if session.exec(anything, params={"owner_pk": self._owner.pk}).first():
                raise Conflict(f"{row.place}: {self._owner.name!r} has data here already, and is not merged.")
        self._owner.erasures = max(self._owner.erasures, row.values["erasures"])
        self._keys: defaultdict[str, _KeyMap] = defaultdict(_KeyMap)
        self._keys["owner"].old.append(row.values["pk"])
        self._keys["owner"].new.append(self._owner.pk)
        self._pointers: list[_Pointer] = []

    def add(self, kind: Kind, rows: Sequence[ExportRow]) -> None:
        for row in rows:
            with at(row.place):
                self._translate(row)
        try:
            pks = self._insert(kind, rows)
        except InvalidInput:
            for row in rows:
                with at(row.place):
                    self._insert(kind, [row])
            raise
        self._keys[kind.name].new.extend(pks)
        if kind.model is Message:
            details = (row.values["details"] for row in rows)
            add_citations(self._session.connection(), self._owner.pk, zip(pks, details, strict=True))

    def finish(self, undelete: bool) -> None:
        for pointer in self._pointers:
            table, own_keys = pointer.kind.table, self._keys[pointer.kind.name]
            with at(pointer.place):
                if marked := WATERMARKS.get((table.name, pointer.column)):
                    target = self._keys[marked].newest_up_to(pointer.target)
                else:
                    target = own_keys.of(pointer.target, pointer.column)
            chosen = table.c.pk == own_keys.of(pointer.row, "pk")
            self._session.exec(update(table).where(chosen).values({pointer.column: target}))
        with at(self._place):
            self._check_messages(undelete)

    def _translate(self, row: ExportRow) -> None:
        kind, values = row.kind, row.values
        if (pk := values.pop("pk", None)) is not None:
            known = self._keys[kind.name].old
            if known and pk <= known[-1]:
                raise InvalidInput("pk: an owner's rows must come in the order of their keys.")
            known.append(pk)
        for column, value in values.items():
            is_watermark = (kind.name, column) in WATERMARKS
            if value and (is_watermark or kind.references.get(column) == kind.name):
                self._pointers.append(_Pointer(row.place, kind, pk, column, value))
                values[column] = 0 if is_watermark else None
            elif value is not None and column in kind.references:
                values[column] = self._keys[kind.references[column]].of(value, column)

    def _insert(self, kind: Kind, rows: Sequence[ExportRow]) -> Sequence[int]:
        connection = self._session.connection()
        statement = insert(kind.table).returning(*kind.table.primary_key, sort_by_parameter_order=True)
        try:
            with connection.begin_nested():
                return connection.execute(statement, _values(rows)).scalars().all()
        except IntegrityError as error:
            raise InvalidInput(f"the database refused this {kind.name}: {cause_of(error)}") from None

    def _check_messages(self, undelete: bool) -> None:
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
