"""Reading a resent history against the log: which branch it is on, what it repeats and what it has dropped.

Where a request can be read in two ways, the reading that supersedes nothing wins.
"""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Text, cast, func
from sqlmodel import Session, col, select

from memory.messages.branches import NEWEST_FIRST, OLDEST_FIRST, Branch, Branches, branch_to, superseded_in
from memory.messages.log import NewMessage
from memory.resent.alignment import Alignment, SupersededMessage, Wording, align, branch_ends, wording
from memory.resent.request import OFFER, Resent, demands_call
from memory.store.tables import Conversation, Message

ID_PREFIX = "resent-"
REPLACED_TURNS = 10
"""The most turns that one request may supersede.

A client that is further behind is taken for a stale one, unless its history matches a stored branch.
"""

_LOG_WINDOW = 80
_BRANCH_ROWS = 500
_BRANCHES_TRIED = 4
_SPARE_CHARS = 100
DURING_HANDOFF = "for_a_person"
"""In the `details` of a question that came during a handoff. Its client got an error, and may drop it."""
IS_REPLACEABLE = func.coalesce(Message.reply_to, Message.id).startswith(ID_PREFIX) & (
    col(Message.details)[DURING_HANDOFF].as_boolean().is_not(True)
)


def _is_replaceable(message: Message) -> bool:
    """Return whether a message can be superseded.

    Other clients' turns, and those of a handoff, belong to every branch.
    """
    return (message.reply_to or message.id).startswith(ID_PREFIX) and not _is_of_handoff(message)


def _is_of_handoff(message: Message) -> bool:
    """Return whether an agent wrote the message, or it came during a handoff."""
    return message.role == "agent" or bool((message.details or {}).get(DURING_HANDOFF))


def newest_messages(
    session: Session, conversation: Conversation, chosen: ColumnElement[bool], most: int | None = _LOG_WINDOW
) -> list[Message]:
    """Return the newest of the chosen messages that a client would hold, oldest first."""
    visible = select(Message).where(
        Message.conversation_pk == conversation.pk,
        col(Message.role).in_(("user", "assistant", "agent")),
        (col(Message.text) != "") | col(Message.pictures).is_not(None),
        chosen,
    )
    return list(session.exec(visible.order_by(*NEWEST_FIRST).limit(most)))[::-1]


def branch_up_to(message: Message | None) -> Branch:
    return Branch((message.turn, message.seq)) if message else Branch()


def question_with_key(
    session: Session, conversation: Conversation, key: str, log: list[Message]
) -> Message | None:
    """Return the question that an earlier request with this key stored, if any.

    One that failed and was then superseded is left out, since its retry must first restore it.
    """
    is_answered = col(Message.status) != "failed"
    answered = newest_messages(session, conversation, superseded_in(conversation) & is_answered)
    return next((each for each in log + answered if (each.details or {}).get("request") == key), None)


def branch_of_history(
    branches: Branches, log: Sequence[Message], history: Sequence[NewMessage]
) -> Branch | None:
    """Return the superseded branch that the history belongs to, if it belongs to one."""
    session, conversation = branches.session, branches.conversation
    resent_wordings = set(map(wording, history))
    if not (unmatched := resent_wordings - set(map(wording, log))):
        return None
    # What is longer than any message of the history can match only by its start.
    start = func.substr(Message.text, 1, 2 * max(len(each.text) for each in history) + _SPARE_CHARS)
    columns = select(Message.seq, Message.follows, Message.role, start).add_columns(col(Message.pictures))
    stored = columns.where(superseded_in(conversation)).order_by(*OLDEST_FIRST)
    links = list(map(SupersededMessage._make, session.connection().execute(stored)))

    best, longest = None, 0
    for end in branch_ends(links, history, unmatched)[:_BRANCHES_TRIED]:
        branch = branch_to(session, conversation, end)
        on_branch = newest_messages(session, conversation, branch.newest(_BRANCH_ROWS))
        alignment, lacked = align(on_branch, history), resent_wordings - set(map(wording, on_branch))
        leaving = (each for each in log if _is_replaceable(each) and (each.turn, each.seq) > branch.fork)
        # A deleted message breaks the run, so messages that only this branch has count as well.
        is_sure = alignment.is_sure or len(unmatched - lacked) > 1
        # A history that holds some of the turns that would be superseded is not this branch's.
        if is_sure and alignment.run > longest and lacked.isdisjoint(map(wording, leaving)):
            best, longest = branch, alignment.run
    return best


def superseded_repeat(
    branches: Branches, alignment: Alignment, request: Resent, abandoned: Sequence[Message]
) -> Message | None:
    """Return the superseded question that has the request's words and the same predecessor, if any."""
    is_placed = not alignment.client_only and bool(request.history or request.is_whole or request.continues)
    is_appended = not abandoned and any(
        _is_replaceable(each) or _is_of_handoff(each) for each in alignment.log_only
    )
    if not is_placed or is_appended or branches.conversation.silenced:
        return None
    fork = branches.fork_of(branch_up_to(alignment.shared))
    siblings = select(Message).where(superseded_in(branches.conversation), Message.follows == fork)
    return next(
        (
            each
            for each in branches.session.exec(siblings).all()
            if wording(each) == wording(request.question)
        ),
        None,
    )


def abandoned_messages(alignment: Alignment, request: Resent) -> list[Message]:
    """Return the stored messages that the client has dropped, by an edit or by asking for another answer.

    Other clients' turns are never among them.
    """
    abandoned = list(filter(_is_replaceable, alignment.log_only))
    if any(map(_is_of_handoff, alignment.log_only)):
        return []
    if request.continues:
        return abandoned
    if alignment.shared is None:
        went_back = request.is_whole and not request.history and len(alignment.log_only) < _LOG_WINDOW
    elif alignment.shared.role == "user":
        # It holds another reply than the stored one: an earlier try, or one that a person corrected.
        next_role = [each.role for each in alignment.client_only[:1]]
        went_back = _is_replaceable(alignment.shared) and next_role == ["assistant"]
    else:
        # History that the server did not write may be examples, which an app puts before every message.
        went_back = alignment.is_sure and (request.is_whole or alignment.shared.reply_to is not None)
    # Where turns repeat themselves, a history that ends as the log does can match further back too.
    went_back &= [*map(wording, abandoned[-2:])] != [*map(wording, request.history[-2:])]
    is_recent = sum(each.role == "user" for each in abandoned) <= REPLACED_TURNS
    return abandoned if went_back and is_recent else []


def _was_asked(message: Message) -> bool:
    """Return whether a message came as a request's question, and not in its history."""
    return "request" in (message.details or {})


def live_repeat(
    alignment: Alignment, request: Resent, id: str, abandoned: Sequence[Message]
) -> Message | None:
    """Return the live question that the request asks again. A new one with the same words gives None."""
    words = wording(request.question)
    if abandoned and not alignment.client_only:
        return abandoned[0] if wording(abandoned[0]) == words else None
    last = next((each for each in reversed(alignment.log_only) if each.role == "user"), None)
    if last is None or wording(last) != words:
        return None
    was_imported = last.status == "complete" and not _was_asked(last)
    lacks_reply = last is alignment.log_only[-1] and (last.status == "failed" or was_imported)
    # A client that demands a call takes it for the answer, so it may well ask the same again.
    is_unanswered = _awaits_same_calls(request, last) and not demands_call(last)
    return last if last.id == id or lacks_reply or is_unanswered or _is_retry(request, last) else None


def _awaits_same_calls(request: Resent, earlier: Message) -> bool:
    """Return whether a question waits on the first calls that this very request led to."""
    same = all(
        (earlier.details or {}).get(name) == (request.question.details or {}).get(name)
        for name in (OFFER, "request")
    )
    return earlier.status == "waiting" and same and not request.rounds


def changes_nothing(request: Resent, repeated: Message) -> bool:
    """Return whether the request only wants the reply that its question has, or is about to get."""
    if repeated.superseded:
        return _is_retry(request, repeated) and repeated.status != "failed"
    return (
        _is_retry(request, repeated) or repeated.status == "pending" or _awaits_same_calls(request, repeated)
    )


def _is_retry(request: Resent, earlier: Message) -> bool:
    """Return whether the client's retry count marks this as a retry. A request's key overrides that."""
    return request.is_retry and not request.request_key and _was_asked(earlier)


def never_stored(session: Session, conversation: Conversation, unknown: Sequence[NewMessage]) -> set[Wording]:
    """Return the wordings in `unknown` that are nowhere in the log, even before the aligned part."""
    missing = set(map(wording, unknown))
    whole_log = select(Message).where(Message.conversation_pk == conversation.pk)
    for message in session.exec(whole_log.execution_options(yield_per=200)):
        missing.discard(wording(message))
    return missing


def hides_anything(session: Session, conversation: Conversation) -> bool:
    """Return whether any message of the conversation has hidden text."""
    hiding = select(Message.pk).where(
        Message.conversation_pk == conversation.pk, cast(col(Message.hidden), Text) != "null"
    )
    return session.exec(hiding.limit(1)).first() is not None
