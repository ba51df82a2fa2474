"""Taking erased messages out of the stored results of `search_memory` and `read_history`."""

from sqlmodel import Session, col, select

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.derived.hiding import hide_spans
from memory.erasure.retellings.scan import recalled_by
from memory.store.tables import IS_TOOL_CALL, WHOLE, Conversation, Message
from tools.documents.erasure import as_erased_text
from tools.history.summary import SUMMARY_HEADING

SEARCH_MEMORY, READ_HISTORY = "search_memory", "read_history"
_REMOVED = "A message that this result came from has been erased."


@erasure_rule(Message)
def empty_copies(session: Session, erasure: Erasure) -> None:
    """Empty and hide each result that cites an erased message, and each summary that may have read one."""
    erased = [*erasure.deleted_messages, *erasure.masked_messages]
    if not (originals := [message for message in erased if not _is_copy(message)]):
        return
    calls = select(Message).where(
        Message.owner_pk == erasure.owner.pk,
        IS_TOOL_CALL,
        col(Message.name).in_((SEARCH_MEMORY, READ_HISTORY)),
        # A call that runs is given a later key with its result, so it comes after all that it read.
        Message.pk > min(message.pk for message in originals),
        col(Message.text).not_in(("", _REMOVED)),
        col(Message.pk).not_in([message.pk for message in erasure.deleted_messages]),
    )
    if not (later := session.exec(calls).all()):
        return
    addresses = {(session.get_one(Conversation, each.conversation_pk).id, each.id) for each in originals}
    copies = [call for call in later if _is_summary(call) or not addresses.isdisjoint(recalled_by(call))]
    for call in copies:
        if _is_summary(call) and erasure.deleted_messages:
            # It does not cite all that it tells, so its own words must lead to the replies that retold it.
            session.add(as_erased_text(session, call))
        call.text, call.hidden, call.secrets = _REMOVED, None, []
    hide_spans(session, erasure.owner, {call.pk: [WHOLE] for call in copies})


def _is_copy(message: Message) -> bool:
    return message.role == "tool" and message.name in (SEARCH_MEMORY, READ_HISTORY)


def _is_summary(call: Message) -> bool:
    return call.text.startswith(SUMMARY_HEADING)
