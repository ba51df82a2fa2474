"""One owner's memory, opened without a server, and safe beside any.

This process is no node. It claims no lease, answers no waiting message and writes no summary. It only
indexes its owner's text, which is safe to do twice. Its encoder and model may take minutes to arrive, so
it starts without them, and builds its service again as each comes.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import mcp_types as types
from sqlmodel import Session, select

from assistant.delivery.hub import Hub
from assistant.delivery.relay import Relay
from assistant.mcp_server.calls import Access, answer, describe
from assistant.mcp_server.local_files import LocalFiles
from assistant.mcp_server.progress import SendProgress
from assistant.mcp_server.wording import MAY_COST
from assistant.models import Models, open_models
from assistant.models.absent import AbsentModel
from assistant.persona import load_persona
from assistant.service import Service, open_database
from assistant.settings import Settings
from assistant.upkeep import SWEEP_SECONDS
from memory.derived.search_index import IndexCursor
from memory.errors import ThreadkeepError
from memory.language.identification import language_identifier
from memory.llm.tokens import count_tokens
from memory.messages.log import note_zone
from memory.search.encoder import NO_ENCODER, Encoder, load_encoder
from memory.search.encoder_files import is_downloaded
from memory.search.subjects import subject_reader
from memory.store import leases
from memory.store.database import Database
from memory.store.foreign_erasures import ForeignErasures
from memory.store.leases import JobKind
from memory.store.owners import lock_owner
from memory.store.tables import Owner, now

log = logging.getLogger(__name__)

_LOADING_SECONDS = 15
"""For this long after the start, a call waits for the encoder or the model. Later ones do without."""
_KEYWORDS_ONLY = "so words were matched, and not meanings."
_USE_THE_ENCODER = ("search_memory", "search_documents", "forget")


@dataclass(slots=True)
class _Arrival:
    """How far the encoder or the model has come."""

    caveat: str
    """What a result says for as long as it is missing."""
    is_settled: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once a call has no reason to wait for it."""

    def settle(self, caveat: str = "") -> None:
        self.caveat = caveat
        self.is_settled.set()


class LocalMemory:
    """Runs one owner's tool calls. `open_local_memory` makes one and starts its background work."""

    def __init__(
        self, settings: Settings, owner: str, folder: Path | None, database: Database, hub: Hub
    ) -> None:
        self._folder = folder
        self._settings, self._owner, self._database, self._hub = settings, owner, database, hub
        self._persona = load_persona(settings.assistant_file)
        self._models = Models(AbsentModel(), AbsentModel())
        self._encoder: Encoder | None = None
        self._encoder_arrival = _Arrival(f"The encoder is still loading, {_KEYWORDS_ONLY}")
        self._model_arrival = _Arrival("The model is still loading. Try again later.")
        self._service = self._new_service()
        self._services = [self._service]
        self._calls_wait_until = asyncio.get_running_loop().time() + _LOADING_SECONDS
        self._may_be_behind = asyncio.Event()
        self.described = describe(self._service.public_tools.all)

    async def answer(self, params: types.CallToolRequestParams, send: SendProgress) -> types.CallToolResult:
        needed = [self._encoder_arrival] if params.name in _USE_THE_ENCODER else []
        needed += [self._model_arrival] if params.name in MAY_COST else []

        async def access() -> Access:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._calls_wait_until):
                    for each in needed:
                        await each.is_settled.wait()
            if params.name == "remember":
                await self._database.write(self._note_zone)
            return Access(self._service.public_tools, self._owner, "".join(each.caveat for each in needed))

        try:
            return await answer(access, params, send)
        finally:
            self._may_be_behind.set()

    def _note_zone(self, session: Session) -> None:
        """Record this machine's time zone as the owner's, so that facts are dated by the user's days."""
        is_set = "time_zone" in self._settings.model_fields_set
        zone = self._settings.time_zone if is_set else f"{datetime.now().astimezone():%z}"
        note_zone(lock_owner(session, self._owner), zone, now())

    async def keep_indexed(self) -> None:
        """Finish erasures, and index what no server has: once the encoder is there, and after each call."""
        await self._encoder_arrival.is_settled.wait()
        while True:
            self._may_be_behind.clear()
            try:
                await self._catch_up(self._service)
            except ThreadkeepError as error:
                log.warning("Indexing will be tried again. %s", error)
            await self._may_be_behind.wait()
            await asyncio.sleep(SWEEP_SECONDS)

    async def keep_in_step(self) -> None:
        """Share spending with other processes, and drop from the caches what they have erased."""
        erasures = ForeignErasures(self._database) if self._database.is_sqlite else None
        with suppress(ThreadkeepError):
            await self._database.scrub()  # A client may have killed the last process in the middle of one.
        while True:
            with suppress(ThreadkeepError):
                if erasures:
                    await erasures.drop_from_caches()
                await self._database.finish_scrubbing()
                for service in self._services:
                    if service.models.backends:
                        await service.allowance.share()
            await asyncio.sleep(SWEEP_SECONDS)

    async def load_encoder(self, stack: AsyncExitStack) -> None:
        name, arrival = self._settings.encoder, self._encoder_arrival
        if "encoder" not in self._settings.model_fields_set:
            # With another encoder than a server's, each would replace the other's vectors without end.
            name = await self._database.read(_encoder_in_use, self._owner) or name
        is_wanted = name not in ("", NO_ENCODER)
        if is_wanted and not await asyncio.to_thread(is_downloaded, name):
            arrival.settle(f"The encoder is still being downloaded, {_KEYWORDS_ONLY}")
        encoder, _ = await asyncio.gather(load_encoder(name), asyncio.to_thread(language_identifier))
        if encoder:
            await asyncio.to_thread(subject_reader, encoder)
            self._encoder = encoder
            await self._rebuild(stack)
        arrival.settle(f"The encoder failed to load, {_KEYWORDS_ONLY}" if is_wanted and not encoder else "")

    async def load_models(self, stack: AsyncExitStack) -> None:
        """Load the models, if one was named. `stack` closes them."""
        try:
            if "model" in self._settings.model_fields_set:
                self._models = await stack.enter_async_context(open_models(self._settings))
                await self._rebuild(stack)
            self._model_arrival.settle()
        except ThreadkeepError as error:
            log.error("The model could not be loaded. %s", error)
            self._model_arrival.settle(f"The model could not be loaded. {error.message}")

    async def _rebuild(self, stack: AsyncExitStack) -> None:
        """Serve new calls with all that has been loaded so far. Calls under way keep their service."""
        self._services.append(service := self._new_service())
        if service.models.backends:
            await stack.enter_async_context(service.allowance.persisted())
            await stack.enter_async_context(service.ledger.flushed_on_exit())
        self._service = self._services[-1]
        self._may_be_behind.set()

    def _new_service(self) -> Service:
        service = Service(
            self._settings, self._persona, [], self._database, self._models, self._encoder, self._hub
        )
        if self._folder:
            service.public_tools.all.append(LocalFiles(self._folder, service.file_tools).tool)
        return service

    async def _catch_up(self, service: Service) -> None:
        """Do the owner's upkeep that needs no model. It leaves alone what a server is working on."""
        if service.retention:
            await service.retention.apply()
        await service.eraser.catch_up()
        while not await service.kept_facts.encode_some(self._owner):
            pass
        if await self._unclaimed(service.documents.job_kind):
            for entry in await service.documents.list(self._owner):
                with suppress(ThreadkeepError):  # The reason is stored with the upload.
                    await service.documents.finish_reading(self._owner, entry.id)
        if keys := await self._unclaimed(service.finder.job_kind):
            for document in await service.documents.of_every_conversation(self._owner):
                if document.pk in keys:
                    await service.finder.index(document)
        if await self._unclaimed(service.recall.job_kind):
            await service.recall.index(self._owner)

    async def _unclaimed(self, job_kind: JobKind) -> set[int]:
        """Return the targets of the owner's pending jobs that no server holds."""

        def find(session: Session) -> set[int]:
            taken = leases.unavailable_keys(session)
            own = (job for job in job_kind.pending(session) if job.owner == self._owner)
            return {job.target for job in own if job_kind.lease_key(job) not in taken}

        return await self._database.read(find)


def _encoder_in_use(session: Session, owner: str) -> str:
    return session.exec(select(IndexCursor.encoder).join(Owner).where(Owner.name == owner)).first() or ""


@asynccontextmanager
async def open_local_memory(
    settings: Settings, owner: str, folder: Path | None
) -> AsyncIterator[LocalMemory]:
    """Open the database, and yield at once. The encoder and the model follow in the background."""
    async with AsyncExitStack() as stack:
        database, hub = await stack.enter_async_context(open_database(settings)), Hub()
        await asyncio.to_thread(count_tokens, "")
        if not database.is_sqlite:
            await stack.enter_async_context(Relay(database, hub).running())
        memory = LocalMemory(settings, owner, folder, database, hub)
        work = (
            memory.load_encoder(stack),
            memory.load_models(stack),
            memory.keep_indexed(),
            memory.keep_in_step(),
        )
        tasks = [asyncio.create_task(each) for each in work]
        for task in tasks:
            task.add_done_callback(_log_failure)
        try:
            yield memory
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.error("Background work has stopped.", exc_info=error)
