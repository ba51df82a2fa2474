"""Reading what one turn may see: only what came before its question."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Executable, bindparam
from sqlmodel import Session, col, select

from memory.derived.summaries import IN_USE
from memory.key_info.cache import KeyInfoCache
from memory.key_info.selection import PromptFacts
from memory.llm.budget import Budget
from memory.llm.model import MESSAGE_OVERHEAD
from memory.messages.branches import branch_to
from memory.pictures.selection import PicturesBySeq
from memory.prompt.background import Background, BackgroundReader
from memory.search.index.messages import load_messages
from memory.store.caches import CacheRegistry, OwnerCache
from memory.store.tables import HANDOFF_EVENT, IS_LIVE, Conversation, Message, Owner, Summary

_CACHE_BYTES = 64 * 2**20
_ROW_BYTES = 3000
_MOST_SUPERSEDED_ROWS = 2000
_KEYS_AT_ONCE = 5000
"""A database limits the parameters of one statement."""

_NEWEST_FIRST = (
    select(Message.pk, Message.turn, Message.tokens)
    .where(
        Message.conversation_pk == bindparam("conversation_pk"),
        Message.turn > bindparam("after"),
        Message.turn <= bindparam("through"),
        (col(Message.role) != "system") | HANDOFF_EVENT.in_(("joined", "left", "lapsed", "dismissed")),
    )
    .order_by(col(Message.turn).desc(), col(Message.seq).desc())
    .limit(bindparam("most"))
)
_LIVE_NEWEST_FIRST = _NEWEST_FIRST.where(IS_LIVE)
_ROOTS = (
    select(Summary)
    .where(
        Summary.conversation_pk == bindparam("conversation_pk"),
        col(Summary.parent_pk).is_(None),
        Summary.last_turn <= bindparam("through"),
        col(Summary.text).is_not(None),
        IN_USE,
    )
    .order_by(col(Summary.first_turn))
)


@dataclass(frozen=True, slots=True)
class History:
    """A question, with everything before it that its prompt can draw on."""

    owner: Owner
    conversation: Conversation
    question: Message
    summaries: Sequence[Summary]
    facts: PromptFacts
    recent: Sequence[Message]
    """The turns since the last compaction, oldest first, or as many as a prompt could hold."""
    calls: list[Message]
    """The tool calls made so far for this question."""
    background: Background = field(default_factory=Background)
    pictures: PicturesBySeq | None = None
    """The pictures that a prompt may show, or None if the model cannot see."""
    handoff_note: Message | None = None
    """The last note among these turns that a human agent joined or left."""


class HistoryReader:
    """Reads histories. It caches finished turns, whose text only an erasure can change.

    With `reads_compacted`, the recent turns reach as far back as the budget allows, and every summary comes
    along for the layout to choose from.
    """

    def __init__(
        self, caches: CacheRegistry, key_info: KeyInfoCache, *, is_small: bool, reads_compacted: bool = False
    ) -> None:
        self._key_info = key_info
        self._reads_compacted = reads_compacted
        self._cache = OwnerCache(caches, _CACHE_BYTES, _size_of)
        self._backgrounds = BackgroundReader(caches, is_small=is_small)

    def read(
        self, session: Session, owner: Owner, conversation: Conversation, question: Message, budget: Budget
    ) -> History:
        """Return the history of `question`, on the branch that the question belongs to."""
        # A failed message can be sent again long after its turn was compacted.
        through = conversation.summarised_through if self._reads_compacted else conversation.compacted_through
        compacted = min(through, question.turn - 1)
        newest_first = _LIVE_NEWEST_FIRST
        if question.superseded:
            # Another client changed the branch while it waited. It is answered from its own.
            branch = branch_to(session, conversation, question.seq)
            shared = summary_roots(session, conversation.pk, min(compacted, branch.fork[0] - 1))
            compacted = shared[-1].last_turn if shared else 0
            newest_first = _NEWEST_FIRST.where(branch.newest(_MOST_SUPERSEDED_ROWS))
        key = (owner.erasures, conversation.pk)
        cached = self._cache.get(owner.pk, key) or {}
        after = 0 if self._reads_compacted else compacted
        pks = self._recent_keys(session, newest_first, conversation, question, after, budget)
        missing = [pk for pk in pks if pk not in cached]
        loaded = {
            row.pk: row
            for at in range(0, len(missing), _KEYS_AT_ONCE)
            for row in load_messages(session, missing[at : at + _KEYS_AT_ONCE])
        }
        rows = [cached.get(pk) or loaded[pk] for pk in pks]
        note = next((row for row in reversed(rows) if row.role == "system"), None)
        rows = [row for row in rows if row.role != "system"]
        recent = [row for row in rows if row.turn < question.turn]
        self._cache.put(owner.pk, {row.pk: row for row in recent if row.status != "pending"}, key)
        facts = self._key_info.for_prompt(
            session,
            owner.pk,
            question.visible_text,
            conversation.facts_through,
            budget.key_info,
            question,
        )
        summaries = summary_roots(session, conversation.pk, compacted) if compacted else []
        calls = [row for row in rows[len(recent) :] if row.role == "tool"]
        background = self._backgrounds.read(session, owner, question, recent, budget)
        return History(
            owner, conversation, question, summaries, facts, recent, calls, background, handoff_note=note
        )

    def _recent_keys(
        self,
        session: Session,
        newest_first: Executable,
        conversation: Conversation,
        question: Message,
        after: int,
        budget: Budget,
    ) -> list[int]:
        """Return the message keys of the newest whole turns, oldest first.

        It stops once they exceed the budget, so the read is bounded however far compaction lags.
        """
        total, longest = budget.total, budget.one_message
        span = {"conversation_pk": question.conversation_pk, "after": after, "through": question.turn}
        pks, tokens, last_turn = [], 0, question.turn
        most = total // 4 + conversation.last_seq - question.seq  # The question's own calls are all read.
        for pk, turn, size in session.connection().execute(newest_first, span | {"most": most}).all():
            if turn < last_turn and tokens > total:
                break
            if turn < question.turn:
                tokens += min(size, longest) + MESSAGE_OVERHEAD
            if pk != question.pk:
                pks.append(pk)
            last_turn = turn
        return pks[::-1]


def summary_roots(session: Session, conversation_pk: int, through: int) -> Sequence[Summary]:
    """Return the written summaries that have no parent and end by turn `through`, oldest first."""
    return session.exec(_ROOTS, params={"conversation_pk": conversation_pk, "through": through}).all()


def _size_of(rows: dict[int, Message]) -> int:
    return _ROW_BYTES + sum(_ROW_BYTES + sys.getsizeof(row.text) for row in rows.values())
