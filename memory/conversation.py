"""The conversation manager: from a message in the log to the prompt that answers it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from memory.errors import InvalidInput
from memory.key_info.cache import KeyInfoCache
from memory.language.time_zones import utc_offset
from memory.llm.budget import Budget
from memory.llm.model import Model
from memory.messages.log import AWAITS_REPLY, MessageLog, NewMessage, find_conversation
from memory.messages.open_turn import open_turn
from memory.passage import Passage
from memory.pictures.selection import newest_pictures
from memory.prompt.history import History, HistoryReader
from memory.prompt.layout import Context, PromptLayout
from memory.prompt.own_model import OwnModelLayout
from memory.search.recall import Recall
from memory.store.database import Database
from memory.store.owners import find_owner
from memory.store.tables import Conversation, Message, Owner, now
from memory.summaries.compactor import Compactor

_UNUSED_KEY = 0
"""A key that no row has."""

_NEXT_QUESTION = (
    select(Owner, Conversation, Message)
    .join(Conversation, col(Conversation.owner_pk) == Owner.pk)
    .join(Message, col(Message.conversation_pk) == Conversation.pk)
    .where(Message.conversation_pk == bindparam("conversation_pk"), AWAITS_REPLY)
    .order_by(col(Message.seq))
    .limit(1)
)


class ConversationManager:
    """Reads a question's history, and builds the prompt that answers it within the token budget."""

    def __init__(
        self,
        database: Database,
        log: MessageLog,
        key_info: KeyInfoCache,
        recall: Recall,
        summariser: Model,
        *,
        context_tokens: int,
        idle_seconds: float,
        is_small: bool,
    ) -> None:
        self._database = database
        self._log = log
        self._recall = recall
        self.budget = Budget(context_tokens)
        self._histories = HistoryReader(database.caches, key_info, is_small=is_small)
        self._own_model_histories = HistoryReader(
            database.caches, key_info, is_small=False, reads_compacted=True
        )
        self.compactor = Compactor(database, key_info, summariser, self.budget, idle_seconds)

    def encode_ahead(self, owner: str, text: str) -> None:
        """Start to encode a question for recall, while it is still being stored."""
        self._recall.encode_ahead(owner, text)

    async def next_question(self, conversation_pk: int) -> History | None:
        """Return the history of the oldest message that awaits a reply, or None if none does."""

        def read(session: Session) -> History | None:
            found = session.exec(_NEXT_QUESTION, params={"conversation_pk": conversation_pk}).first()
            return self._histories.read(session, *found, self.budget) if found else None

        return await self._database.read(read)

    async def preview_history(
        self, owner: str, conversation: str, text: str, time_zone: str | None = None
    ) -> History:
        """Return the history that `text` would have if it were sent now. Nothing is stored."""
        [prepared] = await self._log.prepare([NewMessage("", "user", text)])

        def read(session: Session) -> History:
            owner_row, row = _found_or_blank(session, owner, conversation)
            question = self._unsent(owner_row, row, prepared, time_zone)
            return self._histories.read(session, owner_row, row, question, self.budget)

        return await self._database.read(read)

    async def own_model_history(
        self, owner: str, conversation: str, text: str | None, budget: Budget, time_zone: str | None = None
    ) -> History:
        """Return the history of `text` for a caller's own model. Nothing is stored.

        If the conversation ends with that message, or with it and tool results, it is not there twice.
        Without `text`, the conversation must end so.
        """
        prepared = await self._log.prepare([] if text is None else [NewMessage("", "user", text)])

        def read(session: Session) -> History:
            owner_row, row = _found_or_blank(session, owner, conversation)
            question, results = open_turn(session, row) or (None, [])
            if prepared and not (question and question.visible_text.strip() == prepared[0].text.strip()):
                question, results = self._unsent(owner_row, row, prepared[0], time_zone), []
            if not question:
                raise InvalidInput("text: give the user's message, as no added message awaits a reply.")
            history = self._own_model_histories.read(session, owner_row, row, question, budget)
            return replace(history, calls=results)

        return await self._database.read(read)

    def _unsent(
        self, owner: Owner, row: Conversation, prepared: NewMessage, time_zone: str | None
    ) -> Message:
        """Return the row that a user's message would be if it were sent now."""
        return Message(
            owner_pk=owner.pk,
            conversation_pk=row.pk,
            id=prepared.id,
            seq=row.last_seq + 1,
            turn=row.last_seq + 1,
            role="user",
            text=prepared.text,
            tokens=prepared.tokens,
            created_at=now(),
            utc_offset=utc_offset(time_zone or self._log.zone_of(owner), now()),
        )

    async def with_pictures(self, history: History) -> History:
        """Return the history with its newest pictures, for a model that can see."""
        messages = [*history.recent, history.question]
        return replace(history, pictures=await newest_pictures(self._database, messages, self.budget))

    async def context(
        self, history: History, layout: PromptLayout, files: Sequence[Passage], sections: Sequence[Passage]
    ) -> Context:
        """Fill a layout with files, document sections, recent turns, and what recall finds beyond them."""
        layout.add_documents(files, sections)
        recent = layout.add_recent()
        room = layout.room_for_recall
        return layout.finish(await self._recall.for_turn(history.owner, history.question, recent, room))

    async def own_model_context(
        self, history: History, layout: OwnModelLayout, files: Sequence[Passage], sections: Sequence[Passage]
    ) -> Context:
        """Fill a layout as `context` does, but off the event loop, as its budget can be of any size."""

        def add_turns() -> Sequence[Message]:
            layout.add_documents(files, sections)
            return layout.add_recent()

        recent = await asyncio.to_thread(add_turns)
        recalled = await self._recall.for_turn(
            history.owner, history.question, recent, layout.room_for_recall
        )
        return await asyncio.to_thread(layout.finish, recalled)


def _found_or_blank(session: Session, owner: str, conversation: str) -> tuple[Owner, Conversation]:
    """Return an owner and their conversation, with unsaved rows in place of any that do not exist."""
    owner_row = find_owner(session, owner) or Owner(pk=_UNUSED_KEY, name=owner)
    row = find_conversation(session, owner, conversation)
    return owner_row, row or Conversation(pk=_UNUSED_KEY, owner_pk=owner_row.pk, id=conversation)
