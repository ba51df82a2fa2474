"""Bringing the log in line with a client that sends its own history, without ids, with each message.

Where a request can be read in two ways, the reading that removes nothing wins.
"""

import hmac
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Text, cast
from sqlmodel import Session, col, select

from memory.alignment import Alignment, Wording, align, wording
from memory.erasure import ANYTHING, Eraser, bury, erase_batch
from memory.errors import Conflict
from memory.log import MessageLog, NewMessage, deleted_ids, ensure_conversation, find_message
from memory.store.database import Database
from memory.store.owners import lock_owner
from memory.store.tables import Conversation, Message, Owner

ID_PREFIX = "resent-"
REPLACED_TURNS = 10
"""A client that is further behind than this is taken for a stale one, not for an edit."""

_HISTORY_REACH = 40
_LOG_REACH = 80
_NAMING_REACH = 8


@dataclass(frozen=True, slots=True)
class Resent:
    """One request. The ids of its messages are empty."""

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
    question: NewMessage
    """To be sent as any other message is. It has the id of an earlier one if it repeats that."""
    conversation: Conversation
    imported: list[Message] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)


class Reconciler:
    def __init__(
        self,
        database: Database,
        log: MessageLog,
        eraser: Eraser,
        secret: str,
        on_replaced: Callable[[str, str, list[str]], None],
    ) -> None:
        self._database, self._log, self._eraser, self._secret = database, log, eraser, secret
        self._on_replaced = on_replaced

    async def reconcile(self, owner: str, conversation: str, request: Resent) -> Reconciled:
        """Remove the turns that the request supersedes, and store the history that is new, all at once."""
        outcome = None
        for part in (request.history[-_HISTORY_REACH:], request.history):
            *history, question = await self._log.prepare([*part, request.question])
            prepared = replace(request, history=history, question=question)
            is_all = len(part) == len(request.history)
            if outcome := await self._database.write(self._apply, owner, conversation, prepared, is_all):
                break
        assert outcome
        if outcome.replaced:
            self._on_replaced(owner, conversation, outcome.replaced)
            await self._eraser.settle(outcome.conversation.owner_pk)
        return outcome

    def _apply(
        self, session: Session, owner: str, conversation: str, request: Resent, is_all: bool
    ) -> Reconciled | None:
        """None if the end of the history is not enough to go by."""
        owner_row = lock_owner(session, owner)
        row = ensure_conversation(session, owner_row, conversation)
        key = self._id_from(request.request_key) if request.request_key else None
        id = self._name(request) or key or _random_id()
        details = (request.question.details or {}) | {"request": key}
        outcome = Reconciled(replace(request.question, id=id, details=details), row)
        deleted = deleted_ids(session, owner, conversation, [id, ANYTHING])
        if id in deleted:
            raise Conflict("This request repeats a message that was deleted.", code="deleted")
        log = _log_end(session, row)
        for earlier in log:
            if key and (earlier.details or {}).get("request") == key:
                return Reconciled(replace(outcome.question, id=earlier.id), row)

        place = align(log, request.history[-_HISTORY_REACH:])
        if not place.shared and not is_all:
            return None
        unknown = place.client_only if place.shared else request.history
        # What is unknown here may be what was erased, and nothing is kept that could tell.
        is_refused = bool(unknown) and (
            not request.may_import or ANYTHING in deleted or _hides_anything(session, row)
        )
        stale = [] if row.silenced or is_refused else _superseded(place, request)

        if repeated := _repeated(place, request, id, stale):
            outcome.question = replace(outcome.question, id=repeated.id, text=repeated.text)
            if row.silenced or repeated.status == "pending" or _is_retry(request, repeated):
                return outcome
            its_reply = [each for each in place.log_only if each.reply_to == repeated.id]
            later = [each for each in stale if each.turn > repeated.turn]
            outcome.replaced = _remove(session, owner_row, row, its_reply + later)
            # Sending a failed message again is how a turn is run afresh.
            repeated.status, repeated.details = "failed", details
            return outcome

        outcome.replaced = _remove(session, owner_row, row, stale)
        if unknown and not is_refused:
            first = len(request.history) - len(unknown)
            new = self._named(request.history, first, _never_stored(session, row, unknown))
            outcome.imported = self._log.append(session, owner_row, conversation, new).stored
        if id != key and find_message(session, row, id):
            outcome.question = replace(outcome.question, id=_random_id())
        return outcome

    def _name(self, request: Resent) -> str | None:
        """An id that the same request gets again. A lone message has none: "yes" twice is two messages."""
        if request.history or request.is_whole:
            return self._id_after(request.history, len(request.history), request.question)
        return None

    def _named(self, history: Sequence[NewMessage], first: int, wanted: set[Wording]) -> list[NewMessage]:
        """Each gets the id that it would have had as a question, in case it is deleted and asked again."""
        named: dict[str, NewMessage] = {}
        for at, message in enumerate(history[first:], first):
            if wording(message) in wanted:
                id = self._id_after(history, at, message)
                named[_random_id() if id in named else id] = message
        return [replace(message, id=id) for id, message in named.items()]

    def _id_after(self, history: Sequence[NewMessage], end: int, message: NewMessage) -> str:
        before = history[max(end - _NAMING_REACH, 0) : end]
        return self._id_from(repr([*map(wording, before), wording(message)]))

    def _id_from(self, text: str) -> str:
        # Keyed, so that nobody can check a guess at a deleted text against its tombstone.
        digest = hmac.digest(self._secret.encode(), (ID_PREFIX + text).encode(), "sha256")
        return ID_PREFIX + digest[:12].hex()


def _random_id() -> str:
    return ID_PREFIX + secrets.token_hex(12)


def _came_this_way(message: Message) -> bool:
    return (message.reply_to or message.id).startswith(ID_PREFIX)


def _log_end(session: Session, conversation: Conversation) -> list[Message]:
    """The newest messages that a client would hold, oldest first."""
    spoken = select(Message).where(
        Message.conversation_pk == conversation.pk,
        col(Message.role).in_(("user", "assistant", "agent")),
        Message.text != "",
    )
    newest = spoken.order_by(col(Message.turn).desc(), col(Message.seq).desc()).limit(_LOG_REACH)
    return list(session.exec(newest))[::-1]


def _superseded(place: Alignment, request: Resent) -> list[Message]:
    """The turns that the client has gone back over. Other clients' turns are never among them."""
    if place.shared is None:
        went_back = request.is_whole and not request.history and len(place.log_only) < _LOG_REACH
    elif place.shared.role == "user":
        # It holds another reply than the stored one: an earlier try, or one that a person corrected.
        went_back = _came_this_way(place.shared) and [each.role for each in place.client_only[:1]] == [
            "assistant"
        ]
    else:
        # History that the server did not write may be examples, which an app puts before every message.
        went_back = place.is_sure and (request.is_whole or place.shared.reply_to is not None)
    stale = list(filter(_came_this_way, place.log_only))
    # Where turns repeat themselves, a history that ends as the log does can match further back too.
    went_back &= [*map(wording, stale[-2:])] != [*map(wording, request.history[-2:])]
    is_recent = sum(each.role == "user" for each in stale) <= REPLACED_TURNS
    return stale if went_back and is_recent and not _involves_a_person(place.log_only) else []


def _involves_a_person(messages: Sequence[Message]) -> bool:
    """The client got an error for each message that it sent during a handoff, and may have dropped it."""
    answered = {each.reply_to for each in messages}
    return any(
        each.role == "agent" or (_was_asked(each) and each.status == "complete" and each.id not in answered)
        for each in messages
    )


def _was_asked(message: Message) -> bool:
    """As opposed to imported."""
    return "request" in (message.details or {})


def _repeated(place: Alignment, request: Resent, id: str, stale: Sequence[Message]) -> Message | None:
    """The stored question that the request asks again, if it is not a new one with the same words."""
    words = wording(request.question)
    if stale and not place.client_only:
        return stale[0] if wording(stale[0]) == words else None
    last = next((each for each in reversed(place.log_only) if each.role == "user"), None)
    if last is None or wording(last) != words:
        return None
    was_imported = last.status == "complete" and not _was_asked(last)
    lacks_reply = last is place.log_only[-1] and (last.status == "failed" or was_imported)
    return last if last.id == id or lacks_reply or _is_retry(request, last) else None


def _is_retry(request: Resent, earlier: Message) -> bool:
    """For a request with a key, a retry has been recognised by that already."""
    return request.is_retry and not request.request_key and _was_asked(earlier)


def _remove(session: Session, owner: Owner, conversation: Conversation, gone: Sequence[Message]) -> list[str]:
    """They get no tombstones: a client that returns to that branch sends them again, and should."""
    if not gone:
        return []
    if any(each.hidden for each in gone):
        bury(session, owner.name, [(conversation.id, ANYTHING)])
    their_tool_calls = col(Message.turn).in_([each.turn for each in gone]) & (col(Message.role) == "tool")
    chosen = (col(Message.conversation_pk) == conversation.pk) & (
        col(Message.pk).in_([each.pk for each in gone]) | their_tool_calls
    )
    while erase_batch(session, owner, chosen, for_good=False):
        pass
    return [each.id for each in gone]


def _never_stored(
    session: Session, conversation: Conversation, unknown: Sequence[NewMessage]
) -> set[Wording]:
    """Checks the whole log, as a history can end further back than the alignment looks."""
    missing = set(map(wording, unknown))
    whole_log = select(Message).where(Message.conversation_pk == conversation.pk)
    for message in session.exec(whole_log.execution_options(yield_per=200)):
        missing.discard(wording(message))
    return missing


def _hides_anything(session: Session, conversation: Conversation) -> bool:
    """Whether a forgotten fact was said here."""
    hiding = select(Message.pk).where(
        Message.conversation_pk == conversation.pk, cast(col(Message.hidden), Text) != "null"
    )
    return session.exec(hiding.limit(1)).first() is not None
