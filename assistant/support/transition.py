"""One change to a handoff, with its notes in the log and the question that it leaves to the assistant."""

import secrets
from typing import Literal

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from assistant.access.owners import is_slack_owner
from assistant.access.visitors import count_for_visitor
from assistant.delivery.events import HandoffCause
from assistant.support.tables import Handoff
from memory.errors import Conflict, Forbidden
from memory.llm.budget import Budget
from memory.messages.branches import NEWEST_FIRST, Branch, Branches
from memory.messages.log import AWAITS_REPLY, NewMessage, add_message
from memory.store.tables import IS_LIVE, REOPENED, Conversation, HandoffEvent, Message, Owner, now

ONLY_HANDED_OFF = "An agent's token reaches only conversations that were handed off."
UNNAMED_AGENT = "Support"
ASIDE = "aside"
"""Set in the `details` of a message that one member of a group wrote to another, which needs no answer."""

_NOTES: dict[HandoffEvent, str] = {
    "joined": "{} joined the conversation.",
    "left": "{} left the conversation.",
    "lapsed": "{} did not answer in time. The conversation is waiting for a person again.",
    "dismissed": "The customer went back to the assistant, and {} left the conversation.",
    "file": "A file was attached for the support desk.",
    "unreadable": "A file could not be read, so the support desk did not get it.",
    "asked": "A person has been asked for. The support desk can read this conversation.",
    "withdrawn": "The request for a person has been withdrawn.",
    "undelivered": "A message from {} was not delivered.",
}
ASKS = (col(Message.role) == "user") & col(Message.details)[ASIDE].as_boolean().is_(None)
ANSWERS = col(Message.role) == "agent"


class Transition:
    """Changes one conversation's handoff under the owner's lock, and records what followers must be told."""

    def __init__(self, session: Session, owner: Owner, conversation: Conversation, budget: Budget) -> None:
        self.session, self.owner, self.conversation, self._budget = session, owner, conversation, budget
        self.handoff = session.get(Handoff, conversation.pk)
        self.cause: HandoffCause | None = None
        """Why the state or the agent changed, if either did."""
        self.stored: list[Message] = []
        self.superseded: list[str] = []
        self.stopped: list[str] = []
        """The ids of the questions whose reply a takeover stops."""
        self.has_reopened = False
        """Whether a question has been put back in the queue of replies."""

    def request(self, reason: str, name: str | None) -> None:
        """Put the conversation on the waiting list, unless it has been handed off already."""
        if self.handoff is None:
            count_for_visitor(self.session, self.owner.name, "handoffs")
            self._open(reason, name)
            self.cause = "requested"
            self._note_for_slack("asked")

    def take(self, agent: str, replacing: str | None = None) -> None:
        """Give the conversation to an agent. Raises `Conflict` if anyone but `replacing` has it."""
        handoff = self.handoff or self._open()
        if handoff.agent == agent:
            return
        if handoff.agent not in (None, replacing):
            raise _already_taken(handoff)
        if handoff.agent:
            self._note("left", handoff.agent)
        else:  # What a colleague left unanswered stays the desk's to answer.
            handoff.taken_seq = self.conversation.last_seq
        self._note("joined", agent)
        handoff.state, handoff.agent, handoff.announced = "agent", agent, True
        handoff.taken_at, handoff.read_seq = now(), self.conversation.last_seq
        self.conversation.silenced, self.cause = True, "taken"
        # Named, since the signal may reach another node after a hand-back has started a new reply.
        awaiting = select(Message.id).where(Message.conversation_pk == self.conversation.pk, AWAITS_REPLY)
        self.stopped += self.session.exec(awaiting)

    def hand_back(self, *, by_customer: bool) -> None:
        """End the handoff. The assistant answers what the customer wrote last, if nobody has."""
        if self.handoff:
            if self.handoff.agent:
                self._release(self.handoff, "dismissed" if by_customer else "left")
            else:
                self._note_for_slack("withdrawn")
            self.session.delete(self.handoff)
            self.handoff, self.cause = None, "withdrawn" if by_customer else "handed_back"

    def lapse(self) -> None:
        """Take the conversation from its agent, and return it to its place in the waiting list."""
        if handoff := self.handoff:
            self._release(handoff, "lapsed")
            handoff.state, handoff.agent, handoff.announced = "waiting", None, False
            handoff.taken_at, self.cause = handoff.taken_at or handoff.since, "lapsed"

    def share(self, document: str, digest: str) -> None:
        """Let agents read a file until the handoff ends. One that it replaces may come back by an undo."""
        if self.handoff is None:
            return
        files = self.handoff.files or {}
        if (shared := files.get(document, []))[-1:] != [digest]:
            self.handoff.files = files | {document: [*(each for each in shared if each != digest), digest]}
            self._note("file", None)

    def note_unreadable(self) -> None:
        """Record that a file which was attached during the handoff cannot reach the desk."""
        if self.handoff:
            self._note("unreadable", None)

    def note_undelivered(self, message: Message, cause: str) -> None:
        """Mark an agent's message as failed, and supersede it so that no model takes it for said.

        The note does not quote it, since it may yet be erased.
        """
        message.status = "failed"
        self._supersede(message)
        self._note("undelivered", message.name or UNNAMED_AGENT, cause)

    def admit(self, agent: str) -> Handoff:
        """Return the handoff, or raise unless it waits or this agent has it."""
        if self.handoff is None:
            raise Forbidden(ONLY_HANDED_OFF)
        if self.handoff.agent not in (None, agent):
            raise _already_taken(self.handoff)
        return self.handoff

    def _open(self, reason: str = "", name: str | None = None) -> Handoff:
        if name is None and (said := self._last(col(Message.role) == "user")):
            name = said.name
        self.handoff = Handoff(
            conversation_pk=self.conversation.pk, state="waiting", reason=reason, name=name
        )
        self.session.add(self.handoff)
        return self.handoff

    def _release(self, handoff: Handoff, event: Literal["left", "lapsed", "dismissed"]) -> None:
        """Let the assistant speak again, and queue the open question if the takeover cost it its reply.

        That one reply also covers the messages just before it, which are in its prompt.
        """
        self.conversation.silenced = False
        self._note(event, handoff.agent)
        question, stopped = self._open_question()
        if question is None or question.status not in ("complete", "failed"):
            return
        if (stopped or question).seq > handoff.taken_seq or question.status == "failed":
            if stopped:
                self._supersede(stopped)
            question.details = (question.details or {}) | {REOPENED: True}
            question.status, self.has_reopened = "pending", True

    def _open_question(self) -> tuple[Message | None, Message | None]:
        """Return the customer's last message if no whole answer follows it, and its stopped reply, if any."""
        said = self._last(ASKS | ANSWERS)
        if said is None or said.role == "agent":
            return None, None
        reply = self._last((col(Message.role) == "assistant") & (col(Message.turn) >= said.turn))
        if reply is None or (reply.status == "cancelled" and reply.turn == said.turn):
            return said, reply
        return None, None

    def _last(self, chosen: ColumnElement[bool]) -> Message | None:
        live = select(Message).where(Message.conversation_pk == self.conversation.pk, IS_LIVE, chosen)
        return self.session.exec(live.order_by(*NEWEST_FIRST).limit(1)).first()

    def _supersede(self, message: Message) -> None:
        """Put a turn's last message aside. Any tool calls before it stay, so that none runs twice."""
        of_turn = (col(Message.turn) == message.turn) & (col(Message.role) != "system")
        branches = Branches(self.session, self.owner, self.conversation, self._budget, of_turn)
        branches.switch_to(Branch((message.turn, message.seq - 1)))
        self.superseded += branches.changed

    def _note_for_slack(self, event: HandoffEvent) -> None:
        """Add a note only to a Slack conversation, which has no banner to show that it waits."""
        if is_slack_owner(self.owner.name):
            self._note(event, None)

    def _note(self, event: HandoffEvent, agent: str | None, remark: str = "") -> None:
        """Add a note to the log. It joins an open question's turn, so that it stands before the reply."""
        question, _ = self._open_question()
        id, text = f"note-{secrets.token_hex(8)}", f"{_NOTES[event].format(agent)} {remark}".strip()
        new = NewMessage(id, "system", text, agent, details={"handoff": event}, secrets=[])
        note = add_message(self.session, self.conversation, new)
        if question:
            note.turn = question.turn
        self.stored.append(note)


def _already_taken(handoff: Handoff) -> Conflict:
    return Conflict(f"{handoff.agent} has taken this conversation already.", code="already_taken")
