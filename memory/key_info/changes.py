"""Applying the changes that a model read in messages.

A change only adds statements that cite its message, so deleting the message undoes it.
"""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from sqlmodel import Session, col, delete

from memory.key_info.capture.phones import could_be_phone
from memory.key_info.extraction.claims import Extracted
from memory.key_info.facts import USER, Fact, Statement, read_statements
from memory.key_info.labels import is_contact, is_note
from memory.key_info.tables import StatementRow
from memory.key_info.values import MAX_KEY_CHARS, comparable
from memory.key_info.writing import (
    add_statements,
    delete_facts,
    facts_with_values,
    index_form,
    new_fact_id,
    source_columns,
)


class ChangeWriter:
    """Applies one reading's changes, under the owner's lock. Applying them again changes nothing."""

    def __init__(self, session: Session, owner_pk: int) -> None:
        self._session, self._owner_pk = session, owner_pk
        self._moved: dict[str, str] = {}
        """The fact that a claim's id, or the id of a captured value, has come to mean."""

    def apply(self, change: Extracted) -> None:
        targets = [fact for fact in self._facts(change.claim.targets) if _may_change(change, fact)]
        if change.claim.action == "withdraw":
            for fact in targets:
                self._withdraw(change, fact)
            return
        of_message = col(StatementRow.message_pk) == change.message.pk
        here = list(read_statements(self._session, self._owner_pk, of_message))
        # A message is read twice, and the second time the model is not shown the fact that it has ended.
        ended = self._facts(each.fact_id for each in here if each.withdraws and not each.merged_into)
        if any(fact.is_withdrawn and _says_again(change, fact) for fact in ended):
            return
        twin = next((statement for statement in here if _is_twin(change, statement)), None)
        # The first one lives on, and so keeps its pin.
        targets = sorted(filter(partial(_may_take_over, change), targets), key=lambda fact: not fact.pinned)
        fact_id = twin.fact_id if twin and not twin.is_unread else self._state(change, twin, targets)
        self._moved[change.claim.id] = fact_id
        for fact in self._facts(fact.id for fact in targets):
            if fact.id != fact_id:
                self._withdraw(change, fact, merged_into=fact_id)

    def _facts(self, ids: Iterable[str]) -> list[Fact]:
        """Return those of the facts that still exist, as they are now."""
        found = (
            list(read_statements(self._session, self._owner_pk, col(StatementRow.fact_id) == id))
            for id in dict.fromkeys(self._moved.get(id, id) for id in ids)
        )
        return [Fact.of(statements) for statements in found if statements]

    def _state(self, change: Extracted, captured: Statement | None, targets: list[Fact]) -> str:
        """Store a change's value in place of the captured one, if any. Returns the id of its fact."""
        value, about = captured.value if captured else change.value, change.claim.about
        [holder] = self._facts([captured.fact_id]) if captured else [None]
        others = (fact for fact in targets if not holder or fact.id != holder.id)
        fact = next(others, None) or self._repeated(change, value, holder)
        fact_id = fact.id if fact else new_fact_id()
        row: dict[str, Any] = {"origin": "extracted", "start": change.found.start, "end": change.found.end}
        row = captured.as_row() | {"is_unread": False} if captured else row | source_columns(change.message)
        key = _kept_key(fact, about) or _key_for(change, captured)
        if captured:
            self._session.exec(delete(StatementRow).where(col(StatementRow.pk) == captured.pk))
        if holder and holder.id != fact_id and holder.current.is_unread:
            self._move(holder, fact_id)
        add_statements(
            self._session, [row | {"fact_id": fact_id, "key": key, "value": value, "about": about}]
        )
        return fact_id

    def _repeated(self, change: Extracted, value: str, holder: Fact | None) -> Fact | None:
        """Return the fact whose last value a change says again, or None."""
        same = facts_with_values(self._session, self._owner_pk, change.message.name or USER, [value])
        key = comparable(_key_for(change, None))
        candidates = [holder] if holder else self._facts(e.fact_id for e in same if comparable(e.key) == key)
        lasts = ((fact, fact.last_value) for fact in candidates)
        return next((fact for fact, last in lasts if last and last.folded == index_form(value)), None)

    def _move(self, unread: Fact, into: str) -> None:
        """Move what is left of a fact that only capture has stated into the fact that it belongs to."""
        left = [statement for fact in self._facts([unread.id]) for statement in fact.statements]
        delete_facts(self._session, self._owner_pk, {unread.id})
        add_statements(self._session, [statement.as_row() | {"fact_id": into} for statement in left])
        self._moved[unread.id] = into

    def _withdraw(self, change: Extracted, fact: Fact, merged_into: str | None = None) -> None:
        """End a fact, unless it has been stated again since."""
        current, row = fact.current, source_columns(change.message)
        if fact.is_withdrawn:
            return
        if not current.is_unread and not _precedes(current, change):
            if change.claim.action != "merge":
                return
            # Two wordings are one fact, whichever came first.
            row["said_at"] = current.said_at + timedelta(microseconds=1)
        # Without the fact's key, which would outlast the message that it came from.
        row |= {"fact_id": fact.id, "key": "", "merged_into": merged_into}
        row |= {"value": change.value, "start": change.found.start, "end": change.found.end}
        add_statements(self._session, [row], origin="extracted", withdraws=True)


def _precedes(statement: Statement, change: Extracted) -> bool:
    return statement.order[:2] < (change.message.created_at, change.message.pk)


def _says_again(change: Extracted, fact: Fact) -> bool:
    """Return whether a change gives a fact's last value, for the same person."""
    last = fact.last_value
    return bool(
        last and last.folded == index_form(change.value) and bool(last.about) == bool(change.claim.about)
    )


def _may_change(change: Extracted, fact: Fact) -> bool:
    """Return whether a message can change a fact: it is the same speaker's, and was not captured later."""
    current, message = fact.current, change.message
    if current.subject != (message.name or USER) or current.document_id:
        return False
    return not current.is_unread or any(
        _precedes(statement, change) or statement.message_pk == message.pk for statement in fact.statements
    )


def _may_take_over(change: Extracted, fact: Fact) -> bool:
    """Return whether a value can take the place of a fact's: it is the same person's, and of its form."""
    if (old := fact.last_value) is None:
        return False
    about = change.claim.about
    is_same_person = bool(old.about) == bool(about) or bool(
        about and comparable(about) in comparable(old.key)
    )
    if change.claim.action == "merge" and _digits(old.value) != _digits(change.value):
        return False
    is_phone = is_contact(old.key) and could_be_phone(old.value)
    is_same_form = ("@" in old.value) == ("@" in change.value) and (not is_phone or _digits(change.value))
    return is_same_person and bool(is_same_form)


def _is_twin(change: Extracted, statement: Statement) -> bool:
    """Return whether a statement of the same message is what a change reports.

    A captured "88213" is what "order 88213" reports, but is only a part of "88213 is a gift".
    """
    if statement.withdraws:
        return False
    value, stored = comparable(change.value), comparable(statement.value)
    if not change.found.overlaps(statement.start, statement.end):
        return value == stored and not statement.is_unread
    label = comparable(f"{change.found.key} {statement.key}")
    return not statement.is_unread or value in stored or value.replace(stored, "") in label


def _kept_key(fact: Fact | None, about: str | None) -> str | None:
    """Return the key that a fact keeps with a new value, if any.

    "Note" would not say what the value is, and a withdrawn "phone" may return as a "former phone".
    """
    known = fact.current if fact else None
    if not known or known.withdraws or known.is_unread or is_note(known.key):
        return None
    return known.key if bool(known.about) == bool(about) else None


def _key_for(change: Extracted, captured: Statement | None) -> str:
    """Return the key of a new fact, which says whose it is. A label or a key phrase stays as captured."""
    key = captured.key if captured and not is_contact(captured.key) else change.found.key
    about = change.claim.about
    return (f"{key} ({about})" if about and comparable(about) not in comparable(key) else key)[:MAX_KEY_CHARS]


def _digits(value: str) -> str:
    return "".join(filter(str.isdigit, comparable(value)))
