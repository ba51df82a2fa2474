"""The context for an agent that keeps its own model. It stores nothing, and calls no model."""

import asyncio

from memory.conversation import ConversationManager
from memory.prompt.layout import Context
from memory.prompt.own_model import OwnModelBudget, OwnModelLayout
from tools.answers.answerer import ignore_progress
from tools.chat.document_context import DocumentRoom
from tools.chat.turn_documents import TurnDocuments


class OwnModelContexts:
    """Builds prompts from an owner's memory and documents, for a model that the server does not call."""

    def __init__(self, conversations: ConversationManager, documents: TurnDocuments) -> None:
        self._conversations = conversations
        self._documents = documents

    async def build(
        self,
        owner: str,
        conversation: str,
        text: str | None,
        *,
        max_tokens: int,
        instructions: str,
        time_zone: str | None,
    ) -> Context:
        """Return a prompt within `max_tokens` that answers `text`, or else the message added last."""
        budget = OwnModelBudget(max(max_tokens, 0))
        history = await self._conversations.own_model_history(owner, conversation, text, budget, time_zone)
        layout = await asyncio.to_thread(OwnModelLayout, history, budget, instructions)
        room = DocumentRoom(layout.room_for_files, layout.room_for_sections, has_tools=False)
        shown = await self._documents.consult(
            history.owner, history.question, history.recent, room, ignore_progress, preview=True
        )
        return await self._conversations.own_model_context(
            history, layout, shown.files.passages, shown.passages
        )
