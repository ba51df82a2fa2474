"""Bringing the log in line with a client that sends its own history, without ids, with each message."""

import asyncio
import hmac
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from weakref import WeakValueDictionary

from sqlmodel import Session

from memory.erasure.eraser import ANY_MESSAGE
from memory.errors import Conflict
from memory.llm.budget import Budget
from memory.messages.branches import Branches, branch_to
from memory.messages.calls import calls_for, pause_of
from memory.messages.log import (
    MessageLog,
    NewMessage,
    deleted_ids,
    ensure_conversation,
    find_message,
    find_reply,
)
from memory.resent import readings
from memory.resent.alignment import Alignment, Wording, align, wording
from memory.resent.continued import align_after, return_to
from memory.resent.copies import hide_copies
from memory.resent.preparation import HISTORY_WINDOW, end_of, prepared
from memory.resent.readings import DURING_HANDOFF, ID_PREFIX, IS_REPLACEABLE
from memory.resent.request import Reconciled, Resent
from memory.resent.results import add_rounds, answered_calls, check_results, finished, leave_turn, resume_turn
from memory.resent.waiting import client_call, close_waiting_turns
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import IS_LIVE, Message

_MESSAGES_IN_AN_ID = 8


class _NeedsAll(Exception):
    """The end of a request is not enough to reconcile it. Raising this rolls the attempt back."""


class Reconciler:
    """Works out whether a request is a new message, results, a retry, an edit or a return to a branch."""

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

        async def attempt(part: Resent) -> Reconciled:
            ready = await prepared(self._log, part)
            return await self._database.write(
                self._apply, owner, conversation, ready, budget, part == request
            )

        async with self._locks.setdefault((owner, conversation), asyncio.Lock()):
            try:
                outcome = await attempt(end_of(request))
            except _NeedsAll:
                outcome = await attempt(request)
            yield outcome

    def _apply(
        self, session: Session, owner: str, conversation: str, request: Resent, budget: Budget, is_all: bool
    ) -> Reconciled:
        """Reconcile a request in one transaction. `is_all` says whether it is whole, or only its end."""
        owner_row = lock_owner(session, owner)
        row = ensure_conversation(session, owner_row, conversation)
        branches = Branches(session, owner_row, row, budget, IS_REPLACEABLE)
        if not request.rounds:
            return self._place_question(branches, request, is_all)
        if resumed := resume_turn(branches, request):
            return resumed
        # The turn began elsewhere, or on another branch. It can go on if the request holds all of it.
        last = request.rounds[-1]
        check_results(
            [] if request.question.is_empty else [call.id for call in last.calls], set(last.results)
        )
        if not is_all:
            raise _NeedsAll
        if _has_erased(branches):
            raise Conflict(
                "messages: after a deletion, this conversation takes no tool calls that it does not know.",
                code="deleted",
            )
        return self._with_rounds(
            branches, request, self._place_question(branches, replace(request, is_retry=False), is_all)
        )

    def _place_question(self, branches: Branches, request: Resent, is_all: bool) -> Reconciled:
        """Find where the request's question belongs, and bring the log up to that point."""
        session, row = branches.session, branches.conversation
        key = self._id_from(request.request_key) if request.request_key else None
        id = self._repeatable_id(request) or key or _random_id()
        details = (request.question.details or {}) | {"request": key, DURING_HANDOFF: row.silenced}
        request = replace(request, question=replace(request.question, id=id, details=details))
        outcome = Reconciled(request.question, row, changed=branches.changed)
        if deleted_ids(session, branches.owner.name, row.id, [id]):
            raise Conflict("This request repeats a message that was deleted.", code="deleted")
        log = readings.newest_messages(session, row, IS_LIVE)
        if key and (earlier := readings.question_with_key(session, row, key, log)):
            return Reconciled(replace(outcome.question, id=earlier.id), row, is_stored=True)

        alignment = _align(branches, request, log, outcome)
        unknown = alignment.client_only if alignment.shared else request.history
        if not is_all and (not alignment.shared or (unknown and request.earlier_rounds)):
            raise _NeedsAll
        # What is unknown here may be what was erased, and nothing is kept that could tell.
        is_refused = bool(unknown) and (not request.may_import or _has_erased(branches))
        stays = row.silenced or (is_refused and not request.continues)
        abandoned = [] if stays else readings.abandoned_messages(alignment, request)

        repeated = readings.live_repeat(alignment, request, id, abandoned) or readings.superseded_repeat(
            branches, alignment, request, abandoned
        )
        # Several requests may continue one reply at once, and each waits for its own answer.
        is_edit = abandoned and abandoned[0] is not repeated and not request.continues
        if is_edit and abandoned[0].status == "pending":
            outcome.edited = abandoned[0].id
        if repeated:
            outcome.question = replace(outcome.question, id=repeated.id, text=repeated.text)
            outcome.is_stored = True
            if row.silenced or readings.changes_nothing(request, repeated):
                return replace(outcome, edited=None)
            _ask_again(branches, repeated, abandoned, request)
            return outcome

        if abandoned or unknown:
            outcome.imported += close_waiting_turns(session, row)
        if abandoned:
            branches.switch_to(readings.branch_up_to(alignment.shared))
        if unknown and not is_refused:
            first = len(request.history) - len(unknown)
            new = self._with_ids(request, first, readings.never_stored(session, row, unknown))
            imported = self._log.append(session, branches.owner, row.id, new).stored
            hide_copies(session, branches.owner, imported)
            outcome.imported += imported
        if id != key and find_message(session, row, id):
            outcome.question = replace(outcome.question, id=_random_id())
        return outcome

    def _with_rounds(self, branches: Branches, request: Resent, outcome: Reconciled) -> Reconciled:
        """Store a placed question together with the rounds after it, so that no reply starts without them."""
        session, row = branches.session, branches.conversation
        asked = replace(outcome.question, status="pending")
        appended = self._log.append(session, branches.owner, row.id, [asked])
        [question] = appended.stored or appended.known
        if question.status != "pending" or calls_for(session, question):
            raise Conflict(
                "messages: this message is being answered with other calls.", code="results_differ"
            )
        rounds = [each for each in request.rounds if answered_calls(each)]
        closed = close_waiting_turns(session, row)
        added = [*appended.stored, *add_rounds(session, row, question, rounds)]
        hide_copies(session, branches.owner, added)
        imported = [*outcome.imported, *closed, *added]
        return replace(outcome, imported=imported, is_stored=True, after_pause=len(rounds))

    def _repeatable_id(self, request: Resent) -> str | None:
        """Return an id for the question that the same request would get again.

        A lone message gets None, since "yes" sent twice is two messages.
        """
        if request.continues:
            return self._id_from(repr([request.continues, wording(request.question)]))
        if request.history or request.is_whole:
            return self._id_after(request.history, len(request.history), request.question)
        return None

    def _with_ids(self, request: Resent, first: int, wanted: set[Wording]) -> list[NewMessage]:
        """Return the history's messages from `first` on whose wording is wanted, with their calls and ids.

        Each gets the id that it would have had as a question, in case it is deleted and asked again.
        """
        named: dict[str, NewMessage] = {}
        for at, message in enumerate(request.history[first:], first):
            if wording(message) not in wanted:
                continue
            id = self._id_after(request.history, at, message)
            named[_random_id() if id in named else id] = message
            for sent in request.earlier_rounds.get(at, ()):
                for call, result in answered_calls(sent):
                    new = finished(client_call(call, {}), result)
                    named[self._id_from(repr([id, len(named), call.id]))] = replace(
                        new, time_zone=message.time_zone
                    )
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


def _has_erased(branches: Branches) -> bool:
    """Return whether anything has been deleted from the conversation, or hidden in it."""
    session, row = branches.session, branches.conversation
    is_marked = deleted_ids(session, branches.owner.name, row.id, [ANY_MESSAGE])
    return bool(is_marked) or readings.hides_anything(session, row)


def _align(branches: Branches, request: Resent, log: Sequence[Message], outcome: Reconciled) -> Alignment:
    """Return to the branch of the request's history, and find where the log and that history part."""
    session, row, history = branches.session, branches.conversation, request.history[-HISTORY_WINDOW:]
    if request.continues:
        if request.last_round and request.may_import:
            return_to(branches, request.continues)
            _, outcome.imported = leave_turn(branches, request.last_round)
        return align_after(branches, request.continues, history)
    if not row.silenced and (returned_to := readings.branch_of_history(branches, log, history)):
        branches.switch_to(returned_to)
        log = readings.newest_messages(session, row, IS_LIVE)
    if request.last_round and request.may_import:
        last, outcome.imported = leave_turn(branches, request.last_round)
        if last:  # The ids of calls say exactly where the history ends.
            return Alignment(last, True, [each for each in log if each.turn > last.turn], [])
    return align(log, history)


def _ask_again(branches: Branches, question: Message, abandoned: Sequence[Message], request: Resent) -> None:
    """Make a stored question the last live one, ready for another answer unless one is being written."""
    session = branches.session
    close_waiting_turns(session, branches.conversation)
    # A turn that failed keeps the server's calls, so that its retry does not make them again.
    if (
        question.superseded
        or any(each.turn > question.turn for each in abandoned)
        or find_reply(session, question)
        or request.rounds
        or any(map(pause_of, calls_for(session, question)))
    ):
        branches.switch_to(branch_to(session, branches.conversation, question.seq))
    if question.status != "pending":
        # If this request ends before it can send the question, a sweep still sees to the reply.
        question.status, question.details = "pending", request.question.details
