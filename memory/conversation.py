"""The conversation manager: from a message in the log to the prompt that answers it."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from memory.key_info.cache import KeyInfoCache
from memory.language.time_zones import utc_offset
from memory.llm.budget import Budget
from memory.llm.model import Model
from memory.messages.log import AWAITS_REPLY, MessageLog, NewMessage, find_conversation
from memory.passage import Passage
from memory.pictures.selection import newest_pictures
from memory.prompt.history import History, HistoryReader
from memory.prompt.layout import Context, PromptLayout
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
        self.histories = HistoryReader(database.caches, key_info, self.budget, is_small=is_small)
        self.compactor = Compactor(database, key_info, summariser, self.budget, idle_seconds)

    def encode_ahead(self, owner: str, text: str) -> None:
        """Start to encode a question for recall, while it is still being stored."""
        self._recall.encode_ahead(owner, text)

    async def next_question(self, conversation_pk: int) -> History | None:
        """Return the history of the oldest message that awaits a reply, or None if none does."""

        def read(session: Session) -> History | None:
            found = session.exec(_NEXT_QUESTION, params={"conversation_pk": conversation_pk}).first()
            return self.histories.read(session, *found) if found else None

        return await self._database.read(read)

    async def preview_history(
        self, owner: str, conversation: str, text: str, time_zone: str | None = None
    ) -> History:
        """Return the history that `text` would have if it were sent now. Nothing is stored."""
        [prepared] = await self._log.prepare([NewMessage("", "user", text)])

        def read(session: Session) -> History:
            owner_row = find_owner(session, owner) or Owner(pk=_UNUSED_KEY, name=owner)
            row = find_conversation(session, owner, conversation) or Conversation(
                pk=_UNUSED_KEY, owner_pk=owner_row.pk, id=conversation
            )
            question = Message(
                owner_pk=owner_row.pk,
                conversation_pk=row.pk,
                id=prepared.id,
                seq=row.last_seq + 1,
                turn=row.last_seq + 1,
                role="user",
                text=prepared.text,
                tokens=prepared.tokens,
                created_at=now(),
                utc_offset=utc_offset(time_zone or self._log.zone_of(owner_row), now()),
            )
            return self.histories.read(session, owner_row, row, question)

        return await self._database.read(read)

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
