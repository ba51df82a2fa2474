"""The mistral.rs engine, in a process of its own, behind an async face that speaks in OpenAI-style chunks.

On a CPU the engine keeps its reading of every prompt and never frees one, so its process is replaced
whenever it has kept enough.
"""

import asyncio
import itertools
import json
import logging
import math
import os
import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from assistant.models import faults
from memory.errors import ModelError
from memory.model import ChatMessage, Json, ModelRequest

logger = logging.getLogger(__name__)

MAX_KEPT_TOKENS = 20_480
"""4 GB with the default model."""

_BLOCK_TOKENS = 512
_LINE_BYTES = 2**24  # A long stop sequence can hold back a whole reply for its last chunk.
# The engine's threads spin while they wait for each other, which is ruinous when cores are shared.
_ENVIRONMENT = {"CANDLE_BARRIER_POOL_SPIN_LIMIT": "0"}


class Engine:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._worker: _Worker | None = None
        self._replacing = asyncio.Lock()

    async def start(self) -> int | None:
        """Load the model, and return the size of its window if it names one."""
        return (await self._ready_worker()).window

    async def stop(self) -> None:
        if self._worker:
            await self._worker.stop()

    async def generate(self, messages: Sequence[ChatMessage], **options: Any) -> AsyncGenerator[Json, None]:
        """Closing this stops the engine at its next token. Reading a prompt cannot be interrupted."""
        try:
            worker = await self._ready_worker()
        except ModelError as error:
            logger.warning("%s", error)
            raise faults.Fault("could not be loaded again", "model_unavailable", transient=True) from None
        id, answers = worker.ask(messages, options)
        try:
            while "chunk" in (answer := await answers.get()):
                yield answer["chunk"]
        finally:
            worker.dismiss(id)
        if "fault" in answer:
            raise faults.Fault(**answer["fault"])

    async def _ready_worker(self) -> "_Worker":
        async with self._replacing:
            if self._worker and (self._worker.has_ended or self._worker.kept_tokens >= MAX_KEPT_TOKENS):
                await self._worker.idle.wait()
                await self._worker.stop()
                self._worker = None
            self._worker = self._worker or await _Worker.start(self._folder)
            return self._worker


class _Worker:
    """The server's end of `engine_process`."""

    def __init__(self, process: asyncio.subprocess.Process, window: int | None) -> None:
        self.window = window
        self.kept_tokens = 0
        self.idle = asyncio.Event()
        self.idle.set()
        self._process = process
        self._ids = itertools.count()
        self._answers: dict[int, asyncio.Queue[Json]] = {}
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def start(cls, folder: Path) -> Self:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "assistant.models.engine_process", folder),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,  # The engine's log can quote prompts.
            limit=_LINE_BYTES,
            env=_ENVIRONMENT | os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        try:
            while "notice" in (news := await _next_line(process)):
                logger.info("%s", news["notice"])
            if "window" not in news:
                died = {"message": f"The model in {folder} cannot be loaded. It may need more memory."}
                raise ModelError(**news.get("error", died))
        except BaseException:
            await _end(process)
            raise
        return cls(process, news["window"])

    @property
    def has_ended(self) -> bool:
        return self._listening.done()

    def ask(self, messages: Sequence[ChatMessage], options: Json) -> tuple[int, asyncio.Queue[Json]]:
        tokens = ModelRequest(messages, "reply").count_tokens()
        self.kept_tokens += math.ceil(tokens / _BLOCK_TOKENS) * _BLOCK_TOKENS
        id = next(self._ids)
        self._answers[id] = asyncio.Queue()
        self.idle.clear()
        self._send({"id": id, "messages": messages, "options": options})
        return id, self._answers[id]

    def dismiss(self, id: int) -> None:
        del self._answers[id]
        self._send({"id": id})
        if not self._answers:
            self.idle.set()

    async def stop(self) -> None:
        await _end(self._process)
        await asyncio.wait([self._listening])

    def _send(self, order: Json) -> None:
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(order).encode() + b"\n")

    async def _listen(self) -> None:
        try:
            while answer := await _next_line(self._process):
                self.kept_tokens += "chunk" in answer
                if answers := self._answers.get(answer["id"]):
                    answers.put_nowait(answer)
        finally:  # No reply has a timeout, so none may be left waiting.
            for answers in self._answers.values():
                answers.put_nowait({"fault": vars(faults.cut_short())})


async def _next_line(process: asyncio.subprocess.Process) -> Json:
    """Empty once the process has ended."""
    assert process.stdout
    line = await process.stdout.readline()
    return json.loads(line) if line.endswith(b"\n") else {}


async def _end(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
