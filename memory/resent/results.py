"""Storing the results of a client's tools, and letting the turn that called them go on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sqlmodel import Session, col, select

from memory.derived.summaries import outdate_summaries
from memory.errors import Conflict, InvalidInput
from memory.key_info.secret_marking import mark_secrets
from memory.llm.model import ToolCall
from memory.messages.branches import Branch, Branches, branch_to
from memory.messages.calls import (
    CLIENT,
    SAID,
    calls_for,
    client_side,
    pause_of,
    pauses,
    with_new_key,
    written_arguments,
)
from memory.messages.log import NewMessage, add_message, deleted_ids, find_message, find_reply
from memory.resent.alignment import wording
from memory.resent.continued import return_to
from memory.resent.request import OFFER, Reconciled, Resent, SentRound
from memory.resent.waiting import CLOSED, client_call, close_turn, text_of_pause
from memory.store.tables import IS_LIVE, IS_TOOL_CALL, Conversation, Message

_NAMED_IDS = 5
_SOUGHT_IDS = 500


def resume_turn(branches: Branches, request: Resent) -> Reconciled | None:
    """Store the results that a request ends with, and make their question await its reply again.

    Results that are stored already change nothing. Returns None if the log does not have their calls.
    """
    session, conversation, sent = branches.session, branches.conversation, request.rounds[-1]
    deleted = deleted_ids(session, branches.owner.name, conversation.id, sent.ids[:_SOUGHT_IDS])
    found = _find_pause(session, conversation, sent, request.question)
    if found is None and request.continues:
        return_to(branches, request.continues)
        found = _find_pause(session, conversation, sent, request.question)
    if found is None:
        if deleted:
            raise Conflict("These results answer a message that was deleted.", code="deleted")
        return None
    question, pause = found
    check_results([client_side(call)["id"] for call in pause], sent.results.keys() - deleted)
    details = (question.details or {}) | (request.question.details or {}) | {OFFER: None}
    asked = NewMessage(question.id, "user", question.text, details=details, secrets=[])
    outcome = Reconciled(
        replace(asked, pictures=question.pictures or ()),
        conversation,
        changed=branches.changed,
        is_stored=True,
        after_pause=pause_of(pause[0]),
    )
    if request.is_retry or not _have_other_results(pause, sent):
        outcome.imported = _store_results(session, conversation, pause, sent.results)
        if not _has_more_to_say(branches, question, outcome.after_pause):
            return outcome
    else:
        outcome.imported = _answer_otherwise(branches, question, pause, request)
    # If this request ends before it can send the question, a sweep still sees to the reply.
    question.status, question.details = "pending", details
    return outcome


def leave_turn(branches: Branches, sent: SentRound) -> tuple[Message | None, list[Message]]:
    """Store the results that come just before a new question, and close their turn if it waits.

    Returns the last message of that turn, if the log has it, and the messages that were finished or added.
    """
    session, conversation = branches.session, branches.conversation
    if (found := _find_pause(session, conversation, sent)) is None:
        return None, []
    question, pause = found
    changed = _store_results(session, conversation, pause, sent.results)
    if question.status == "waiting":
        changed += close_turn(session, conversation, question)
    return find_reply(session, question) or calls_for(session, question)[-1], changed


def add_rounds(
    session: Session,
    conversation: Conversation,
    question: Message,
    rounds: Sequence[SentRound],
    first: int = 1,
) -> list[Message]:
    """Add to a turn the finished calls that a client brings, as its pauses from number `first` on."""
    added = []
    for number, sent in enumerate(rounds, first):
        for at, (call, result) in enumerate(answered_calls(sent)):
            new = client_call(call, {} if at else {SAID: sent.said}, pause=number)
            added.append(add_message(session, conversation, finished(new, result), question))
    mark_secrets(session, added)
    return added


def answered_calls(sent: SentRound) -> list[tuple[ToolCall, NewMessage]]:
    return [(call, sent.results[call.id]) for call in sent.calls if call.id in sent.results]


def finished(call: NewMessage, result: NewMessage) -> NewMessage:
    return replace(call, text=result.text, tokens=result.tokens, secrets=result.secrets, status="complete")


def check_results(called: Sequence[str], answered: set[str]) -> None:
    """Raise `InvalidInput` unless there is a result for each call, and for no other."""
    if unknown := sorted(answered.difference(called)):
        raise InvalidInput(
            f"messages: no call in this conversation awaits a result with the id {_listed(unknown)}.",
            code="unknown_tool_call",
            param="messages",
        )
    if missing := [id for id in called if id not in answered]:
        raise InvalidInput(
            f"messages: each call needs a result, and there is none for {_listed(missing)}.",
            code="missing_tool_result",
            param="messages",
        )


def _listed(ids: Sequence[str]) -> str:
    return ", ".join(map(repr, ids[:_NAMED_IDS])) + (" and others" if ids[_NAMED_IDS:] else "")


def _find_pause(
    session: Session, conversation: Conversation, sent: SentRound, asked: NewMessage | None = None
) -> tuple[Message, list[Message]] | None:
    """Return the question and the calls of the newest live pause that a round belongs to.

    Ids that the server did not make may be used again, so those count only after the same question.
    """
    ids = sent.ids[:_SOUGHT_IDS]
    live = select(Message).where(Message.conversation_pk == conversation.pk, IS_TOOL_CALL, IS_LIVE)
    newest = live.order_by(col(Message.seq).desc()).limit(1)
    own = session.exec(live.where(col(Message.id).in_(ids)).limit(1)).first()
    known_as = col(Message.details)[CLIENT]["id"].as_string()
    call = own or session.exec(newest.where(known_as.in_(ids))).first()
    question = call and call.reply_to and find_message(session, conversation, call.reply_to)
    if not (call and question and pause_of(call)):
        return None
    if not own and asked and not asked.is_empty and wording(asked) != wording(question):
        return None
    return question, pauses(calls_for(session, question))[pause_of(call)]


def _store_results(
    session: Session, conversation: Conversation, pause: Sequence[Message], results: Mapping[str, NewMessage]
) -> list[Message]:
    """Give the calls that have no result theirs, and return them."""
    stored = []
    for call in pause:
        if call.status != "complete" and (result := results.get(client_side(call)["id"])):
            conversation.verbatim_tokens += result.tokens
            conversation.total_tokens += result.tokens
            call.text, call.tokens, call.secrets = result.text, result.tokens, result.secrets
            call.status = "complete"
            stored.append(with_new_key(session, call))
    mark_secrets(session, stored)
    if stored and stored[0].turn <= conversation.summarised_through:
        outdate_summaries(session, stored)
    return stored


def _have_other_results(pause: Sequence[Message], sent: SentRound) -> bool:
    return any(
        call.status == "complete"
        and not call.hidden
        and call.text != sent.results[client_side(call)["id"]].text
        for call in pause
    )


def _has_more_to_say(branches: Branches, question: Message, after: int) -> bool:
    """Return whether a turn needs a model call to go on from a pause. One that was closed is opened again."""
    session = branches.session
    by_number, reply = pauses(calls := calls_for(session, question)), find_reply(session, question)
    if question.status == "pending" or max(by_number) > after:
        return False
    if reply is None:
        return True
    if CLOSED not in (reply.details or {}):
        return False
    _return_texts(by_number.values(), reply)
    of_turn = replace(branches, replaceable=col(Message.turn) == question.turn)
    of_turn.switch_to(Branch((question.turn, calls[-1].seq)))
    return True


def _return_texts(reopened: Iterable[Sequence[Message]], reply: Message | None) -> None:
    """Give pauses their texts back from the reply, so that the turn's next reply begins with them too."""
    for pause in reopened:
        pause[0].details = (pause[0].details or {}) | {SAID: _visible_text_of(pause, reply)}


def _visible_text_of(pause: Sequence[Message], reply: Message | None) -> str:
    return "" if reply and reply.hidden else text_of_pause(pause, reply)


def _answer_otherwise(
    branches: Branches, question: Message, pause: Sequence[Message], request: Resent
) -> list[Message]:
    """Start a branch on which a pause's calls have other results, and return those calls.

    Later turns are left behind only for a request that names what it continues.
    """
    session, conversation, sent = branches.session, branches.conversation, request.rounds[-1]
    later = select(Message.pk).where(Message.conversation_pk == conversation.pk, Message.turn > question.turn)
    is_past = (
        not request.continues
        and session.exec(later.where(IS_LIVE, Message.role != "system").limit(1)).first()
    )
    # A copy of a hidden call would show the model what was forgotten.
    if question.status == "pending" or is_past or any(call.hidden for call in pause):
        raise Conflict("messages: these calls have other results already.", code="results_differ")
    if question.status == "waiting":
        close_turn(session, conversation, question)
    reply = find_reply(session, question)
    said = _visible_text_of(pause, reply)
    calls = [
        ToolCall(client_side(each)["id"], client_side(each)["name"], written_arguments(each))
        for each in pause
    ]
    before = [each for each in (question, *calls_for(session, question)) if each.seq < pause[0].seq]
    _return_texts(pauses(before).values(), reply)
    branches.switch_to(branch_to(session, conversation, before[-1].seq))
    return add_rounds(
        session, conversation, question, [SentRound(said, calls, sent.results)], pause_of(pause[0])
    )
