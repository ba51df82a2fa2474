"""Builds every part of a node and connects them. Adapters reach memory and documents only through this."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

from assistant import limits
from assistant.access.keys import Keys
from assistant.access.ledger import Ledger
from assistant.access.metering import MeteredModel
from assistant.access.spending import SHARE_SECONDS, DailyAllowance
from assistant.chat.feed import Feed
from assistant.chat.own_model import OwnModelContexts
from assistant.chat.replies import Replies
from assistant.chat.reply_queues import ReplyQueues
from assistant.chat.routing import ToolRouter
from assistant.chat.tool_calls import ToolCalls
from assistant.chat.turn import Assistant
from assistant.delivery.events import Deleted, Posted, message_json
from assistant.delivery.hub import Cancel, Erased, Hub, Signal
from assistant.delivery.relay import Relay
from assistant.mcp_client.mcp_tools import McpTools
from assistant.mcp_client.server_list import load_servers
from assistant.models import Models, open_models
from assistant.ops import visitor_expiry
from assistant.ops.retention import Retention
from assistant.ops.schema import migrate
from assistant.oversight.unanswered import UnansweredQuestions
from assistant.persona import Persona, load_persona, load_tools
from assistant.public_tools import PublicTools
from assistant.settings import Settings
from assistant.support.brief import BriefWriter
from assistant.support.handoffs import Handoffs
from assistant.support.webhook import Webhook
from assistant.upkeep import SWEEP_SECONDS, Upkeep
from memory.conversation import ConversationManager
from memory.erasure.descriptions import sentence_vector
from memory.erasure.erased_owners import ERASED_OWNERS_SWEEP_SECONDS, expire_erased_owners
from memory.erasure.eraser import Eraser
from memory.erasure.forgetting import forget
from memory.erasure.retellings.paraphrases import Paraphrases
from memory.erasure.target_finder import TargetFinder
from memory.errors import StorageError
from memory.key_info.cache import KeyInfoCache
from memory.key_info.capture.secrets import mask_cards
from memory.key_info.early_reader import EarlyReader
from memory.key_info.secret_marking import mark_stored_secrets
from memory.language.identification import language_identifier
from memory.llm.tokens import count_tokens
from memory.messages.log import Appended, MessageLog, NewMessage
from memory.messages.picture_uploads import EXPIRY_SECONDS, PictureUploads
from memory.messages.response_chains import ResponseChains
from memory.messages.turn_responses import TurnResponses
from memory.resent.reconciler import Reconciler
from memory.search.encoder import Encoder, Floats, load_encoder
from memory.search.recall import Recall
from memory.search.subjects import subject_reader
from memory.store import leases
from memory.store.database import Database
from memory.store.foreign_erasures import ForeignErasures
from memory.store.leases import Job
from memory.store.tables import Conversation, Message
from memory.summaries.title_writer import TitleWriter
from tools.answers.answerer import Answerer
from tools.chat.file_tools import FileTools
from tools.chat.memory_edits import MemoryEdits
from tools.chat.turn_documents import TurnDocuments
from tools.chat.wishes import WishReader
from tools.documents.erasure import drop_quotes_of_deleted_documents, erase_next_document
from tools.documents.store import Documents
from tools.documents.undo import UNDO_SWEEP_SECONDS
from tools.history.history_tools import HistoryTools
from tools.history.kept_facts import KeptFacts
from tools.routing.meaning import preparing_heads
from tools.search.section_finder import SectionFinder
from tools.tool import Tool

log = logging.getLogger(__name__)


class Service:
    """The parts of one node. `open_service` makes one and starts its background work."""

    def __init__(
        self,
        settings: Settings,
        persona: Persona,
        tools: list[Tool],
        database: Database,
        models: Models,
        encoder: Encoder | None,
        hub: Hub | None = None,
    ) -> None:
        self.settings = settings
        self.persona = persona
        self.database = database
        self.allowance = DailyAllowance(database, settings)
        self.ledger = Ledger(database)
        self.models = models = Models(
            MeteredModel(models.main, self.allowance, self.ledger),
            MeteredModel(models.cheap, self.allowance, self.ledger),
            models.backends,
        )
        database.caches.add(lambda _: models.drop_caches())
        self.keys = Keys(settings)
        self.hub = hub or Hub()
        self.upkeep = Upkeep(database)
        self.stored_listeners: list[Callable[[str, Conversation], None]] = []
        """Called with an owner and a conversation in which this node has stored messages."""

        self.key_info = KeyInfoCache(database, persona.key_phrases, partial(_meaning_of, encoder))
        self.log = MessageLog(
            database, self.key_info, mask_cards if settings.mask_cards else None, settings.time_zone
        )
        kept_for = timedelta(days=settings.retention_days) if settings.retention_days else None
        self.pictures = PictureUploads(database, kept_for)
        self.response_chains = ResponseChains(database, kept_for)
        self.turn_responses = TurnResponses(database)
        self.recall = Recall(database, encoder)
        self.conversations = ConversationManager(
            database,
            self.log,
            self.key_info,
            self.recall,
            models.cheap,
            context_tokens=models.main.info.budget,
            idle_seconds=settings.idle_seconds,
            is_small=models.main.info.is_small,
        )
        self.title_writer = TitleWriter(database, self.recall, models.cheap)
        self.eraser = Eraser(
            database,
            self.key_info,
            erase_attachment=erase_next_document,
            drop_quotes=drop_quotes_of_deleted_documents,
            on_deleted=self._announce_deletion,
            on_settled=lambda owner_pk: self.hub.signal_other_nodes(Erased(owner_pk)),
        )
        self._paraphrases = Paraphrases(self.recall, encoder)
        self.reconciler = Reconciler(database, self.log, secret=self.keys.current)

        self.documents = Documents(database, self.key_info, self.eraser.settle)
        self.finder = SectionFinder(database, encoder)
        self.answerer = Answerer(database, self.finder, encoder, models.main, models.cheap, settings.max_cost)
        self.turn_documents = TurnDocuments(
            self.documents, self.answerer, self.recall, [tool.name for tool in tools]
        )
        self.own_model_contexts = OwnModelContexts(self.conversations, self.turn_documents)
        self.kept_facts = KeptFacts(database.caches, self.key_info, encoder)
        self.history_tools = HistoryTools(self.log, self.recall, self.answerer, self.kept_facts)
        wishes = WishReader(self.recall, models.cheap)
        targets = TargetFinder(database, self.key_info, self.recall, encoder)
        edits = MemoryEdits(
            database, targets, self.kept_facts.nearest_ids, self._paraphrases, wishes, self.eraser.settle
        )
        self.memory_tools = [self.history_tools.search, self.history_tools.read, *edits.tools]
        document_tools = [*self.turn_documents.tools.all, self.turn_documents.tables.tool]
        self.file_tools = FileTools(self.documents, self.finder, self.answerer)
        self.public_tools = PublicTools(
            [*self.memory_tools, *document_tools, *self.file_tools.all],
            settings.max_cost,
            has_model=bool(models.backends),
        )

        webhook = settings.handoff_webhook
        self.handoffs = Handoffs(
            database,
            self.log,
            self.hub,
            self.upkeep,
            budget=self.conversations.budget,
            webhook=Webhook(database, self.keys, str(webhook)) if webhook else None,
            lapse_seconds=settings.handoff_lapse_seconds,
            on_stored=self._start_upkeep,
            start_replies=lambda: self.queues.sweep(),
        )
        self.documents.failure_handlers.append(self.handoffs.note_failed_upload)
        self.briefs = BriefWriter(models.cheap, database, self.conversations, self.key_info, self.handoffs)
        self.mcp_tools = McpTools()
        self.assistant = Assistant(
            models.main,
            persona.system_prompt,
            [*tools, self.handoffs.tool] if settings.offers_handoff else tools,
            self.conversations,
            self.documents,
            self.turn_documents,
            ToolCalls(database, self.hub),
            self.memory_tools,
            ToolRouter(wishes, self.recall),
            self.mcp_tools.offered_in,
            [*settings.visitor_tools, self.handoffs.tool.name],
        )
        self.queues = ReplyQueues(database, self.assistant, self.hub, self.upkeep, self._start_upkeep)
        self.replies = Replies(database, self.log, self.assistant, self.hub, self.queues, self._start_upkeep)
        if settings.find_unanswered:
            wait = timedelta(seconds=settings.idle_seconds)
            unanswered = UnansweredQuestions(database, self.recall, models.cheap, persona.instructions, wait)
            self.queues.stored_with_reply.append(unanswered.note)
            self.upkeep.add(unanswered.job_kind)

        self.hub.signal_handlers.append(self._on_signal)
        for part in (self.conversations.compactor, self.recall, self.documents, self.finder):
            self.upkeep.add(part.job_kind)
        self.upkeep.add(self.title_writer.job_kind)
        self.upkeep.add(EarlyReader(database, self.key_info, models.cheap).job_kind)
        self.upkeep.every(SWEEP_SECONDS, self.queues.sweep)
        self.upkeep.every(SHARE_SECONDS, self.allowance.share)
        self.upkeep.every(self.ledger.flush_seconds, self.ledger.flush)
        self.upkeep.every(SWEEP_SECONDS, self.eraser.catch_up)
        self.upkeep.every(SWEEP_SECONDS, database.finish_scrubbing)
        self.upkeep.every(SWEEP_SECONDS, self.finder.indexes.prune)
        self.upkeep.every(SWEEP_SECONDS, partial(mark_stored_secrets, database, seconds=1))
        self.upkeep.every(EXPIRY_SECONDS, self.pictures.expire, at_start=True)
        self.upkeep.every(UNDO_SWEEP_SECONDS, self.documents.expire_undos, at_start=True)
        self.upkeep.every(ERASED_OWNERS_SWEEP_SECONDS, partial(expire_erased_owners, database), at_start=True)
        self.upkeep.every(self.response_chains.sweep_seconds, self.response_chains.expire, at_start=True)
        expire_visitors = partial(
            visitor_expiry.expire_visitors, database, self.eraser, settings.visitor_days
        )
        self.upkeep.every(visitor_expiry.EXPIRY_SECONDS, expire_visitors, at_start=settings.visitors)
        self.retention = Retention(database, self.eraser, kept_for) if kept_for else None
        if self.retention:
            self.upkeep.every(self.retention.sweep_seconds, self.retention.apply, at_start=True)

    def feed(self, owner: str) -> Feed:
        """Return a new stream of events for one of the owner's clients."""
        return Feed(owner, self.hub, self.log, self.replies)

    async def import_messages(
        self, owner: str, conversation: str, messages: Sequence[NewMessage]
    ) -> Appended:
        """Store messages that need no reply, and show them to the conversation's followers."""
        appended = await self.log.import_messages(owner, conversation, messages)
        self.announce_stored(owner, appended.conversation, appended.stored)
        return appended

    def announce_stored(self, owner: str, conversation: Conversation, messages: Sequence[Message]) -> None:
        """Show new messages to the conversation's followers. Start upkeep too, unless a reply is to come."""
        for message in messages:
            self.hub.publish((owner, conversation.id), Posted(conversation.id, message_json(message)))
        if not any(message.status == "queued" for message in messages):
            self._start_upkeep(owner, conversation)

    async def start_titles(self, owner: str) -> Collection[str]:
        """Start writing the titles that a list of the owner's lacks. Returns those conversations' ids."""
        due = (
            await self.title_writer.due(owner) if self.settings.write_titles and self.models.backends else {}
        )
        for job in due.values():
            self.upkeep.trigger(self.title_writer.job_kind, job)
        return due.keys()

    async def forget(self, owner: str, fact_id: str) -> None:
        """Forget a fact, and hide the turns that retell it. Raises `NotFound` for an unknown one."""
        await self.eraser.settle(await forget(self.database, owner, fact_id, self._paraphrases))

    def _start_upkeep(self, owner: str, conversation: Conversation) -> None:
        """Start indexing the owner's new messages, and compacting the conversation if that is due."""
        self.upkeep.trigger(self.recall.job_kind, Job(owner, conversation.owner_pk))
        if self.conversations.compactor.is_due(conversation):
            self.upkeep.trigger(self.conversations.compactor.job_kind, Job(owner, conversation.pk))
        for listener in self.stored_listeners:
            listener(owner, conversation)

    def _announce_deletion(self, owner: str, conversation: str, messages: list[str] | None) -> None:
        """Stop any reply to the deleted messages, and tell the conversation's followers."""
        self.hub.signal(Cancel((owner, conversation), messages))
        self.hub.publish((owner, conversation), Deleted(conversation, messages))

    def _on_signal(self, signal: Signal) -> None:
        if isinstance(signal, Erased):
            self.database.caches.drop_erased(signal.owner_pk)


def _meaning_of(encoder: Encoder | None, text: str) -> Floats | None:
    return sentence_vector(encoder, text) if encoder and encoder.reads(text) else None


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database]:
    """Open the database and migrate it to the current schema. It is closed on exit."""
    database = Database(settings.database)
    try:
        await asyncio.to_thread(migrate, database)
        yield database
    finally:
        await asyncio.to_thread(database.close)


@asynccontextmanager
async def open_service(settings: Settings) -> AsyncIterator[Service]:
    """Start a node, and take up any work that an earlier one left. On exit, let its replies finish."""
    async with AsyncExitStack() as stack:
        persona, tools = load_persona(settings.assistant_file), load_tools(settings.tools_file)
        mcp_servers = load_servers(settings.mcp_file)
        database = await stack.enter_async_context(open_database(settings))
        await asyncio.to_thread(count_tokens, "")  # Loads the vocabulary before a turn has to.
        models = await stack.enter_async_context(open_models(settings))
        if (tools or mcp_servers) and not models.main.info.calls_tools:
            log.warning(
                "Your tools are not offered. If the model can call them, set THREADKEEP_TOOL_CALLING=true."
            )
        await asyncio.to_thread(language_identifier)
        if encoder := await load_encoder(settings.encoder):
            await asyncio.to_thread(subject_reader, encoder)
        service = Service(settings, persona, tools, database, models, encoder)
        await asyncio.to_thread(service.recall.intent_reader.load)
        await stack.enter_async_context(preparing_heads(encoder))
        if database.is_sqlite:
            # A full disk must not keep the server from starting, or nobody could delete anything.
            with suppress(StorageError):
                await database.write(leases.expire_all)
            with suppress(StorageError):
                await database.scrub()
            service.upkeep.every(SWEEP_SECONDS, ForeignErasures(database).drop_from_caches, at_start=True)
        else:
            await stack.enter_async_context(Relay(database, service.hub).running())
        with suppress(StorageError):
            await mark_stored_secrets(database)
            await service.eraser.catch_up()
        budget = models.main.info.budget
        await stack.enter_async_context(service.mcp_tools.serving(mcp_servers, budget, persona, tools))
        await stack.enter_async_context(service.allowance.persisted())
        await stack.enter_async_context(service.ledger.flushed_on_exit())
        await stack.enter_async_context(service.upkeep.running())
        stack.push_async_callback(service.queues.drain, limits.DRAIN_SECONDS)
        await service.queues.sweep()
        yield service
