"""llama.cpp's server, in a process of its own that starts when it is needed.

Told to drop a prompt, llama.cpp only marks its memory as free. So an erasure ends the process.
"""

import asyncio
import json
import logging
import os
import secrets
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import aiohttp
from yarl import URL

from assistant.models import faults
from assistant.models.embedded.slots import Slots
from assistant.models.sse import stream_chat
from memory.errors import ModelError
from memory.llm.model import Json

logger = logging.getLogger(__name__)

REPLIES_AT_ONCE = 2
"""Each has a slot, as has background work. A slot takes the memory of a whole window."""

_LINE_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class Abilities:
    """What the engine's process reports about the model that it has loaded."""

    window: int
    calls_tools: bool
    call_bias: dict[str, float]
    """What to add to tokens' logits while the model decides whether to call a tool."""
    control_tokens: list[str]


@dataclass(frozen=True, slots=True)
class EngineJob:
    """One chat request to the engine."""

    body: Json
    owner: str | None
    is_reply: bool
    erasures: int
    """The engine's count when the job was made. After a later erasure, its prompt may hold erased text."""


class Engine:
    """Runs jobs on llama.cpp's server, and replaces its process after an erasure or a crash."""

    def __init__(self, model: Path, window: int) -> None:
        self.erasures = 0
        self._model = model
        self._window = window
        self._worker: _EngineProcess | None = None
        self._replacing = asyncio.Lock()

    @property
    def is_draining(self) -> bool:
        """Whether new jobs must wait for the running ones to end."""
        return bool(self._worker and self._worker.is_retired)

    async def start(self) -> Abilities:
        return (await self._ready_worker()).abilities

    async def stop(self) -> None:
        if self._worker:
            await self._worker.stop()

    async def drop_cache(self) -> None:
        """End the process if it has read a prompt: now, or else as soon as its running jobs end."""
        self.erasures += 1
        if (worker := self._worker) and worker.has_read_prompt:
            worker.is_retired = True
            await worker.stop_if_drained()

    async def generate(self, job: EngineJob) -> AsyncGenerator[list[Json], None]:
        """Run a job and yield its chunks.

        Closing the generator stops the job. What was read of its prompt stays cached.
        """
        try:
            worker = await self._ready_worker()
        except ModelError as error:
            logger.warning("%s", error)
            raise faults.Fault("could not be loaded again", "model_unavailable", transient=True) from None
        worker.is_retired |= job.erasures != self.erasures
        async with aclosing(worker.run(job)) as arrivals:
            async for chunks in arrivals:
                yield chunks

    async def _ready_worker(self) -> "_EngineProcess":
        """Return the running process, first starting a new one if the last has ended or is retired."""
        async with self._replacing:
            if self._worker and (self._worker.has_ended or self._worker.is_retired):
                await self._worker.idle.wait()
                await self._worker.stop()
                self._worker = None
            self._worker = self._worker or await _EngineProcess.start(self._model, self._window)
            return self._worker


class _EngineProcess:
    """A running `engine_process`, and the HTTP session through which it gets jobs."""

    def __init__(self, process: asyncio.subprocess.Process, url: URL, key: str, abilities: Abilities) -> None:
        self.abilities = abilities
        self.has_read_prompt = self.is_retired = False
        self.idle = asyncio.Event()
        self.idle.set()
        self._process = process
        self._url = url / "v1/chat/completions"
        self._running = 0
        self._reply_slots = Slots(range(REPLIES_AT_ONCE))
        self._background_slots = Slots([REPLIES_AT_ONCE])
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True),
            headers={"Authorization": f"Bearer {key}"},
            timeout=aiohttp.ClientTimeout(),
        )

    @classmethod
    async def start(cls, model: Path, window: int) -> Self:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "assistant.models.embedded.engine_process"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,  # llama.cpp's log can quote prompts.
            limit=_LINE_BYTES,
            env=_environment(),
        )
        assert process.stdin
        key = secrets.token_urlsafe()  # It goes by pipe, since other users can see a command line.
        settings = {"model": str(model), "window": window, "slots": REPLIES_AT_ONCE + 1, "key": key}
        try:
            process.stdin.write(json.dumps(settings).encode() + b"\n")
            while "notice" in (status := await _read_status(process)):
                logger.info("%s", status["notice"])
            if "url" not in status:
                cause = status.get("error", "the engine stopped, perhaps for lack of memory or of AVX2")
                raise ModelError(f"The model at {model} cannot be loaded: {cause.rstrip('.')}.")
        except BaseException:
            await _kill(process)
            raise
        return cls(process, URL(status["url"]), key, Abilities(**status["abilities"]))

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    async def run(self, job: EngineJob) -> AsyncGenerator[list[Json], None]:
        self.has_read_prompt = True
        self._running += 1
        self.idle.clear()
        slots = self._reply_slots if job.is_reply else self._background_slots
        try:
            with slots.take(job.owner, json.dumps([job.body.get("tools"), job.body["messages"]])) as slot:
                body = job.body | {"id_slot": slot.id, "cache_prompt": slot.is_own, "return_progress": True}
                async with aclosing(stream_chat(self._session, self._url, body)) as arrivals:
                    async for chunks in arrivals:
                        # Only once reading has begun is it certain that the old prompt was dropped.
                        slot.is_own = slot.is_own or any("prompt_progress" in chunk for chunk in chunks)
                        yield chunks
        finally:
            self._running -= 1
            if not self._running:
                self.idle.set()
            await self.stop_if_drained()

    async def stop_if_drained(self) -> None:
        if self.is_retired and not self._running:
            await self.stop()

    async def stop(self) -> None:
        await _kill(self._process)
        await self._session.close()


def _environment() -> dict[str, str]:
    # Threads that spin while they wait for each other are ruinous when cores are shared or too few.
    defaults = {"GOMP_SPINCOUNT": "3000"}
    if sys.platform == "linux":
        defaults["OMP_THREAD_LIMIT"] = str(len(os.sched_getaffinity(0)))
    return defaults | os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


async def _read_status(process: asyncio.subprocess.Process) -> Json:
    """Read the process's next JSON line. The result is empty once the process has ended."""
    assert process.stdout
    line = await process.stdout.readline()
    return json.loads(line) if line.endswith(b"\n") else {}


async def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
