"""Bringing the log in line with a client that sends its own history, without ids, with each message.

Where a request can be read in two ways, the reading that supersedes nothing wins.
"""

import asyncio
import hmac
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from sqlalchemy import ColumnElement, Text, cast, func
from sqlmodel import Session, col, select

from memory.erasure.eraser import ANY_MESSAGE
from memory.errors import Conflict
from memory.llm.budget import Budget
from memory.llm.model import Json
from memory.messages.branches import NEWEST_FIRST, OLDEST_FIRST, Branch, Branches, branch_to, superseded_in
from memory.messages.log import (
    MessageLog,
    NewMessage,
    deleted_ids,
    ensure_conversation,
    find_message,
    find_reply,
)
from memory.resent.alignment import Alignment, SupersededMessage, Wording, align, branch_ends, wording
from memory.resent.copies import hide_copies
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import IS_LIVE, Conversation, Message

ID_PREFIX = "resent-"
REPLACED_TURNS = 10
"""The most turns that one request may supersede.

A client that is further behind is taken for a stale one, unless its history matches a stored branch.
"""

_HISTORY_WINDOW = 40
_LOG_WINDOW = 80
_MESSAGES_IN_AN_ID = 8
_BRANCH_ROWS = 500
_BRANCHES_TRIED = 4
_SPARE_CHARS = 100
_DURING_HANDOFF = "for_a_person"
"""In the `details` of a question that came during a handoff. Its client got an error, and may drop it."""
_IS_REPLACEABLE = func.coalesce(Message.reply_to, Message.id).startswith(ID_PREFIX) & (
    col(Message.details)[_DURING_HANDOFF].as_boolean().is_not(True)
)


@dataclass(frozen=True, slots=True)
class Resent:
    """A request from a client that resends its history. The ids of its messages are empty."""

    history: Sequence[NewMessage]
    question: NewMessage
    may_import: bool
    is_retry: bool = False
    is_whole: bool = False
    """The client is known to send all of its history, so a lone message is the first."""
    request_key: str | None = None
    """The client's own name for the request, which its retries repeat."""


@dataclass(slots=True)
class Reconciled:
    """The question to send for a request, and what reconciling it changed in the log."""

    question: NewMessage
    """To be sent as any other message is. It has the id of an earlier one if it repeats that."""
    conversation: Conversation
    imported: list[Message] = field(default_factory=list)
    changed: dict[str, bool] = field(default_factory=dict)
    """For the id of each message that changed branch, whether it is now superseded."""
    edited: str | None = None
    """The id of the question that this one was written in place of. Nobody waits for its reply now."""


class Reconciler:
    """Works out whether a request is a new message, a retry, an edit or a return to an earlier branch."""

    def __init__(self, database: Database, log: MessageLog, secret: str) -> None:
        self._database, self._log, self._secret = database, log, secret
        self._locks = WeakValueDictionary[tuple[str, str], asyncio.Lock]()

    @asynccontextmanager
    async def reconciling(
        self, owner: str, conversation: str, request: Resent, budget: Budget
    ) -> AsyncIterator[Reconciled]:
        """Make the request's branch the live one, and store the history that is new, all at once.

        Send the question inside the block. Until it ends, no other request here can change the branch.
        """
        async with self._locks.setdefault((owner, conversation), asyncio.Lock()):
            outcome = None
            for part in (request.history[-_HISTORY_WINDOW:], request.history):
                *history, question = await self._log.prepare([*part, request.question])
                prepared = replace(request, history=history, question=question)
                is_all = len(part) == len(request.history)
                outcome = await self._database.write(
                    self._apply, owner, conversation, prepared, budget, is_all
                )
                if outcome:
                    break
            assert outcome
            yield outcome

    def _apply(
        self, session: Session, owner: str, conversation: str, request: Resent, budget: Budget, is_all: bool
    ) -> Reconciled | None:
        """Reconcile a request in one transaction.

        `is_all` says whether `request` has the client's whole history, or only its end. Returns None if it
        has only the end and that matches nothing, so that the caller must try again with all of it.
        """
        owner_row = lock_owner(session, owner)
        row = ensure_conversation(session, owner_row, conversation)
        branches = Branches(session, owner_row, row, budget, _IS_REPLACEABLE)
        key = self._id_from(request.request_key) if request.request_key else None
        id = self._repeatable_id(request) or key or _random_id()
        details = (request.question.details or {}) | {"request": key, _DURING_HANDOFF: row.silenced}
        outcome = Reconciled(replace(request.question, id=id, details=details), row, changed=branches.changed)
        deleted = deleted_ids(session, owner, conversation, [id, ANY_MESSAGE])
        if id in deleted:
            raise Conflict("This request repeats a message that was deleted.", code="deleted")
        log = _newest_messages(session, row, IS_LIVE)
        if key and (earlier := _question_with_key(session, row, key, log)):
            return Reconciled(replace(outcome.question, id=earlier.id), row)

        history = request.history[-_HISTORY_WINDOW:]
        if not row.silenced and (returned_to := _branch_of_history(branches, log, history)):
            branches.switch_to(returned_to)
            log = _newest_messages(session, row, IS_LIVE)
        alignment = align(log, history)
        if not alignment.shared and not is_all:
            return None
        unknown = alignment.client_only if alignment.shared else request.history
        # What is unknown here may be what was erased, and nothing is kept that could tell.
        is_refused = bool(unknown) and (
            not request.may_import or ANY_MESSAGE in deleted or _hides_anything(session, row)
        )
        abandoned = [] if row.silenced or is_refused else _abandoned_messages(alignment, request)

        repeated = _live_repeat(alignment, request, id, abandoned) or _superseded_repeat(
            branches, alignment, request, abandoned
        )
        if abandoned and abandoned[0] is not repeated and abandoned[0].status == "pending":
            outcome.edited = abandoned[0].id
        if repeated:
            outcome.question = replace(outcome.question, id=repeated.id, text=repeated.text)
            if row.silenced or _changes_nothing(request, repeated):
                return replace(outcome, edited=None)
            _ask_again(branches, repeated, abandoned, details)
            return outcome

        if abandoned:
            branches.switch_to(_branch_up_to(alignment.shared))
        if unknown and not is_refused:
            first = len(request.history) - len(unknown)
            new = self._with_ids(request.history, first, _never_stored(session, row, unknown))
            outcome.imported = self._log.append(session, owner_row, conversation, new).stored
            hide_copies(session, owner_row, outcome.imported)
        if id != key and find_message(session, row, id):
            outcome.question = replace(outcome.question, id=_random_id())
        return outcome

    def _repeatable_id(self, request: Resent) -> str | None:
        """Return an id for the question that the same request would get again.

        A lone message gets None, since "yes" sent twice is two messages.
        """
        if request.history or request.is_whole:
            return self._id_after(request.history, len(request.history), request.question)
        return None

    def _with_ids(self, history: Sequence[NewMessage], first: int, wanted: set[Wording]) -> list[NewMessage]:
        """Return the messages from `first` on whose wording is wanted, with ids.

        Each gets the id that it would have had as a question, in case it is deleted and asked again.
        """
        named: dict[str, NewMessage] = {}
        for at, message in enumerate(history[first:], first):
            if wording(message) in wanted:
                id = self._id_after(history, at, message)
                named[_random_id() if id in named else id] = message
        return [replace(message, id=id) for id, message in named.items()]

    def _id_after(self, history: Sequence[NewMessage], end: int, message: NewMessage) -> str:
        """Derive an id from a message and the few that come before position `end` of the history."""
        before = history[max(end - _MESSAGES_IN_AN_ID, 0) : end]
        return self._id_from(repr([*map(wording, before), wording(message)]))

    def _id_from(self, text: str) -> str:
        # Keyed, so that nobody can check a guess at a deleted text against its tombstone.
        digest = hmac.digest(self._secret.encode(), (ID_PREFIX + text).encode(), "sha256")
        return ID_PREFIX + digest[:12].hex()


def _random_id() -> str:
    return ID_PREFIX + secrets.token_hex(12)


def _is_replaceable(message: Message) -> bool:
    """Return whether a message can be superseded.

    Other clients' turns, and those of a handoff, belong to every branch.
    """
    return (message.reply_to or message.id).startswith(ID_PREFIX) and not _is_of_handoff(message)


def _is_of_handoff(message: Message) -> bool:
    """Return whether an agent wrote the message, or it came during a handoff."""
    return message.role == "agent" or bool((message.details or {}).get(_DURING_HANDOFF))


def _newest_messages(
    session: Session, conversation: Conversation, chosen: ColumnElement[bool]
) -> list[Message]:
    """Return the newest of the chosen messages that a client would hold, oldest first."""
    visible = select(Message).where(
        Message.conversation_pk == conversation.pk,
        col(Message.role).in_(("user", "assistant", "agent")),
        (col(Message.text) != "") | col(Message.pictures).is_not(None),
        chosen,
    )
    return list(session.exec(visible.order_by(*NEWEST_FIRST).limit(_LOG_WINDOW)))[::-1]


def _branch_up_to(message: Message | None) -> Branch:
    return Branch((message.turn, message.seq)) if message else Branch()


def _question_with_key(
    session: Session, conversation: Conversation, key: str, log: list[Message]
) -> Message | None:
    """Return the question that an earlier request with this key stored, if any.

    One that failed and was then superseded is left out, since its retry must first restore it.
    """
    is_answered = col(Message.status) != "failed"
    answered = _newest_messages(session, conversation, superseded_in(conversation) & is_answered)
    return next((each for each in log + answered if (each.details or {}).get("request") == key), None)


def _branch_of_history(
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
        on_branch = _newest_messages(session, conversation, branch.newest(_BRANCH_ROWS))
        alignment, lacked = align(on_branch, history), resent_wordings - set(map(wording, on_branch))
        leaving = (each for each in log if _is_replaceable(each) and (each.turn, each.seq) > branch.fork)
        # A deleted message breaks the run, so messages that only this branch has count as well.
        is_sure = alignment.is_sure or len(unmatched - lacked) > 1
        # A history that holds some of the turns that would be superseded is not this branch's.
        if is_sure and alignment.run > longest and lacked.isdisjoint(map(wording, leaving)):
            best, longest = branch, alignment.run
    return best


def _superseded_repeat(
    branches: Branches, alignment: Alignment, request: Resent, abandoned: Sequence[Message]
) -> Message | None:
    """Return the superseded question that has the request's words and the same predecessor, if any."""
    is_placed = not alignment.client_only and bool(request.history or request.is_whole)
    is_appended = not abandoned and any(
        _is_replaceable(each) or _is_of_handoff(each) for each in alignment.log_only
    )
    if not is_placed or is_appended or branches.conversation.silenced:
        return None
    fork = branches.fork_of(_branch_up_to(alignment.shared))
    siblings = select(Message).where(superseded_in(branches.conversation), Message.follows == fork)
    return next(
        (
            each
            for each in branches.session.exec(siblings).all()
            if wording(each) == wording(request.question)
        ),
        None,
    )


def _ask_again(branches: Branches, question: Message, abandoned: Sequence[Message], details: Json) -> None:
    """Make a stored question the last live one, ready for another answer unless one is being written."""
    session = branches.session
    # A turn that failed keeps its tool calls, so that its retry does not make them again.
    if (
        question.superseded
        or any(each.turn > question.turn for each in abandoned)
        or find_reply(session, question)
    ):
        branches.switch_to(branch_to(session, branches.conversation, question.seq))
    if question.status != "pending":
        # If this request ends before it can send the question, a sweep still sees to the reply.
        question.status, question.details = "pending", details


def _abandoned_messages(alignment: Alignment, request: Resent) -> list[Message]:
    """Return the stored messages that the client has dropped, by an edit or by asking for another answer.

    Other clients' turns are never among them.
    """
    if alignment.shared is None:
        went_back = request.is_whole and not request.history and len(alignment.log_only) < _LOG_WINDOW
    elif alignment.shared.role == "user":
        # It holds another reply than the stored one: an earlier try, or one that a person corrected.
        next_role = [each.role for each in alignment.client_only[:1]]
        went_back = _is_replaceable(alignment.shared) and next_role == ["assistant"]
    else:
        # History that the server did not write may be examples, which an app puts before every message.
        went_back = alignment.is_sure and (request.is_whole or alignment.shared.reply_to is not None)
    abandoned = list(filter(_is_replaceable, alignment.log_only))
    # Where turns repeat themselves, a history that ends as the log does can match further back too.
    went_back &= [*map(wording, abandoned[-2:])] != [*map(wording, request.history[-2:])]
    is_recent = sum(each.role == "user" for each in abandoned) <= REPLACED_TURNS
    return abandoned if went_back and is_recent and not any(map(_is_of_handoff, alignment.log_only)) else []


def _was_asked(message: Message) -> bool:
    """Return whether a message came as a request's question, and not in its history."""
    return "request" in (message.details or {})


def _live_repeat(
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
    return last if last.id == id or lacks_reply or _is_retry(request, last) else None


def _changes_nothing(request: Resent, repeated: Message) -> bool:
    """Return whether the request only wants the reply that its question has, or is about to get."""
    if repeated.superseded:
        return _is_retry(request, repeated) and repeated.status != "failed"
    return _is_retry(request, repeated) or repeated.status == "pending"


def _is_retry(request: Resent, earlier: Message) -> bool:
    """Return whether the client's retry count marks this as a retry. A request's key overrides that."""
    return request.is_retry and not request.request_key and _was_asked(earlier)


def _never_stored(
    session: Session, conversation: Conversation, unknown: Sequence[NewMessage]
) -> set[Wording]:
    """Return the wordings in `unknown` that are nowhere in the log, even before the aligned part."""
    missing = set(map(wording, unknown))
    whole_log = select(Message).where(Message.conversation_pk == conversation.pk)
    for message in session.exec(whole_log.execution_options(yield_per=200)):
        missing.discard(wording(message))
    return missing


def _hides_anything(session: Session, conversation: Conversation) -> bool:
    """Return whether any message of the conversation has hidden text."""
    hiding = select(Message.pk).where(
        Message.conversation_pk == conversation.pk, cast(col(Message.hidden), Text) != "null"
    )
    return session.exec(hiding.limit(1)).first() is not None
