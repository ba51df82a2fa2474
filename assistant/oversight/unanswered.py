"""Finding the questions that the library could not answer.

A turn that had the library at hand leaves a row with its reply. A background job has the cheap model judge
it later, and keeps the row only if the question was left open. Imports and old history leave no rows.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import Index, String, func
from sqlmodel import Field, Session, SQLModel, col, delete, select, update

from assistant.access.metering import charged_to
from assistant.oversight.judge import Inquiry, is_covered, is_for_the_library
from assistant.persona import BUILT_IN_TOOL_NAMES
from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.errors import BadModelReply, ContentRefused, ContextOverflow
from memory.intents.intent import is_small_talk, may_follow_up
from memory.llm.model import Model
from memory.messages.log import find_reply
from memory.search.recall import Recall
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease
from memory.store.owners import owner_pk_of, relock_owner
from memory.store.tables import IS_LIVE, NEVER_REUSE_KEYS, Message, Owner, belongs_to, now, primary_key
from tools.documents.tables import LIBRARY, DocumentRow

log = logging.getLogger(__name__)

_CONCURRENCY = 4
_TITLES = 12
_INSTRUCTION_CHARS = 240
_TRIED_FOR = timedelta(days=7)
"""A turn that is still unjudged this long after it fell due is dropped, so that it holds up no others."""

State = Literal["unjudged", "uncovered", "open", "dealt_with"]
"""A message is `uncovered` once its passages are known not to answer it, until its kind is known too."""


class LibraryQuestion(SQLModel, table=True):
    """A message that the library may have left unanswered or, once it is judged, did."""

    __tablename__ = "library_question"
    __table_args__ = (Index("ix_library_question_state", "state", "asked_at"), NEVER_REUSE_KEYS)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner")
    question_pk: int = belongs_to("message")
    reply_pk: int = belongs_to("message")
    state: State = Field(default="unjudged", sa_type=String)
    asked_at: datetime = Field(default_factory=now)


IS_UNJUDGED = col(LibraryQuestion.state).in_(("unjudged", "uncovered"))


@dataclass(frozen=True, slots=True)
class _Turn:
    """A turn to judge, with the one before it."""

    pk: int
    state: State
    asked_at: datetime
    owner: Owner
    question: Message
    reply: Message
    earlier_question: Message | None
    earlier_reply: Message | None
    used_other_tools: bool
    """Whether it called a tool of the operator's or of a client's, which is a source beside the library."""


class UnansweredQuestions:
    """Notes the turns that had the library at hand, and judges them in the background."""

    def __init__(
        self, database: Database, recall: Recall, model: Model, instructions: str, wait: timedelta
    ) -> None:
        """A turn is judged `wait` after its reply, so that the model is not kept from a chat under way."""
        self._database, self._recall, self._model = database, recall, model
        self._instructions, self._wait = instructions, wait
        self.job_kind = JobKind("judge", self._pending, self._run, concurrency=_CONCURRENCY)

    def note(self, session: Session, question: Message, reply: Message) -> None:
        """Leave a turn to be judged if it could be one for the library. Call it as its reply is stored."""
        had_library = (reply.details or {}).get("documents", {}).get("library_at_hand")
        rests_on_own_files = any(
            source.get("kind") == "document" and not source.get("library") and source.get("matched", True)
            for source in reply.sources
        )
        if had_library and question.text and reply.status == "complete" and not rests_on_own_files:
            session.flush()
            session.add(LibraryQuestion(owner_pk=reply.owner_pk, question_pk=question.pk, reply_pk=reply.pk))

    def _pending(self, session: Session) -> list[Job]:
        is_due = IS_UNJUDGED & (col(LibraryQuestion.asked_at) < now() - self._wait)
        owners = select(Owner.name, Owner.pk).join(LibraryQuestion).where(is_due).distinct()
        return [Job(*row) for row in session.exec(owners)]

    async def _run(self, job: Job, lease: Lease) -> None:
        subject = await self._database.read(self._subject)
        with charged_to(job.owner, is_overhead=True):
            while turn := await self._database.read(_next_turn, job.target):
                await self._database.write(_store_verdict, turn, lease, await self._judge(turn, subject))

    def _subject(self, session: Session) -> str:
        """Say what the library is about, by the start of the operator's instructions and some titles."""
        title = func.coalesce(DocumentRow.given_title, DocumentRow.title, DocumentRow.filename)
        articles = select(title).where(DocumentRow.owner_pk == owner_pk_of(LIBRARY))
        titles = session.exec(articles.order_by(col(DocumentRow.id)).limit(_TITLES))
        return f"{self._instructions.strip()[:_INSTRUCTION_CHARS]}\nArticles: {', '.join(titles)}"

    async def _judge(self, turn: _Turn, subject: str) -> State | None:
        """Return a turn's next state, or None to drop it. It takes at most one call, and small talk none."""
        if turn.reply.superseded or turn.used_other_tools or not (text := turn.question.remembered_text):
            return None
        if turn.asked_at < now() - self._wait - _TRIED_FOR:
            log.warning("A question has waited too long to be judged, and is not listed as unanswered.")
            return None
        if is_small_talk(intents := await self._recall.intents(turn.owner.name, text)):
            return None
        inquiry = Inquiry(text, _passages([turn.reply]))
        if turn.earlier_question and may_follow_up(text, intents):
            passages = _passages([turn.reply, turn.earlier_reply])
            inquiry = Inquiry(text, passages, turn.earlier_question.remembered_text)
        try:
            if turn.state == "unjudged":
                return None if await is_covered(self._model, inquiry) else "uncovered"
            return "open" if await is_for_the_library(self._model, subject, inquiry) else None
        except (BadModelReply, ContentRefused, ContextOverflow) as error:
            # Another try would end the same way, and hold up the owner's later questions.
            log.warning("A question could not be judged, and is not listed as unanswered. %s", error)
            return None


def _passages(replies: Sequence[Message | None]) -> list[str]:
    """Return the library's passages that the replies rest on or, if they rest on none, were shown."""
    sources = (source for reply in replies if reply for source in reply.sources)
    return list(dict.fromkeys(each["quote"] for each in sources if each.get("library") and each.get("quote")))


def _next_turn(session: Session, owner_pk: int) -> _Turn | None:
    unjudged = select(LibraryQuestion).where(LibraryQuestion.owner_pk == owner_pk, IS_UNJUDGED)
    # All calls of one kind go together, so that a local model reads their examples only once.
    in_order = unjudged.order_by(col(LibraryQuestion.state) == "uncovered", col(LibraryQuestion.pk))
    if not (row := session.exec(in_order.limit(1)).first()):
        return None
    question, reply = session.get_one(Message, row.question_pk), session.get_one(Message, row.reply_pk)
    before = select(Message).where(
        Message.conversation_pk == question.conversation_pk,
        Message.seq < question.seq,
        Message.role == "user",
        IS_LIVE,
    )
    earlier = session.exec(before.order_by(col(Message.seq).desc()).limit(1)).first()
    earlier_reply = find_reply(session, earlier) if earlier else None
    calls = select(Message.name).where(
        Message.conversation_pk == question.conversation_pk,
        Message.turn == question.turn,
        Message.role == "tool",
    )
    used_other_tools = not set(session.exec(calls)).issubset(BUILT_IN_TOOL_NAMES)
    owner = session.get_one(Owner, owner_pk)
    return _Turn(
        row.pk, row.state, row.asked_at, owner, question, reply, earlier, earlier_reply, used_other_tools
    )


def _store_verdict(session: Session, turn: _Turn, lease: Lease, state: State | None) -> None:
    # A verdict holds no text, so an erasure that spared its row does not void it.
    relock_owner(session, turn.owner, unchanged=False)
    lease.verify(session)
    lease.note_progress(session)
    change = update(LibraryQuestion).values(state=state) if state else delete(LibraryQuestion)
    session.exec(change.where(col(LibraryQuestion.pk) == turn.pk))


@erasure_rule(LibraryQuestion)
def _drop_forgotten_questions(session: Session, erasure: Erasure) -> None:
    if hidden := [message.pk for message in erasure.masked_messages if message.hidden]:
        session.exec(delete(LibraryQuestion).where(col(LibraryQuestion.question_pk).in_(hidden)))
