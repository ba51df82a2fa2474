"""The one operation that every deletion, edit and masking goes through, and each table's rule for it.

Cascading keys delete the rows that hang from a deleted message or document, but forgetting deletes neither.
So a table that can hold an owner's words registers a rule with `@erasure_rule`, in the module that writes
it. A test fails for each table that has no rule and no stated reason to need none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlmodel import Session, SQLModel

from memory.derived.search_index import IndexCursor, MessageIndex, unindex
from memory.derived.summaries import erase_compaction_results, outdate_summaries
from memory.store.tables import CompactionResult, Message, Owner, Summary


@dataclass(frozen=True, slots=True)
class Erasure:
    """What one transaction erases of a locked owner's data.

    It lists nothing when what goes is a fact, an empty conversation or an old version of a document.
    """

    owner: Owner
    deleted_messages: Sequence[Message] = ()
    masked_messages: Sequence[Message] = ()
    """These stay in the log, but some or all of their text is now kept from models."""
    deleted_document_ids: Sequence[str] = ()


Rule = Callable[[Session, Erasure], None]

RULES: dict[Rule, Sequence[type[SQLModel]]] = {}
"""Every rule, with the tables that it looks after."""


def erasure_rule(*tables: type[SQLModel]) -> Callable[[Rule], Rule]:
    """Register the function that takes erased text out of `tables`. It runs in every erasure."""

    def register(rule: Rule) -> Rule:
        RULES[rule] = tables
        return rule

    return register


def record_erasure(session: Session, erasure: Erasure) -> None:
    """Apply every table's rule, and void the owner's caches and work in flight.

    Call it in the transaction that deletes or masks the text, before any row is deleted.
    """
    for rule in RULES:
        rule(session, erasure)
    void_derived_work(erasure.owner)


def void_derived_work(owner: Owner) -> None:
    """Raise the owner's erasure count, so that caches reload and work in flight cannot store its result."""
    owner.erasures += 1


@erasure_rule(Summary, CompactionResult)
def _void_summaries(session: Session, erasure: Erasure) -> None:
    messages = [*erasure.deleted_messages, *erasure.masked_messages]
    erase_compaction_results(session, messages)
    outdate_summaries(session, messages)


@erasure_rule(MessageIndex, IndexCursor)
def _unindex_masked(session: Session, erasure: Erasure) -> None:
    unindex(session, erasure.owner.pk, [message.pk for message in erasure.masked_messages])
