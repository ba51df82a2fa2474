"""The model that runs on this machine. It is slow, so people's replies go ahead of background work."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager
from importlib.util import find_spec

from assistant.models import weights
from assistant.models.backend import Prices, check_sampling, is_watched, unsupported
from assistant.models.engine import Engine
from assistant.models.settings import DEFAULT_MODEL, EMBEDDED, ModelSettings
from memory.errors import ModelError
from memory.model import ChatMessage, Json, ModelInfo, ModelRequest
from memory.tokens import count_tokens, split_spans

logger = logging.getLogger(__name__)

BUDGET = 2048
REPLY_TOKENS = 384
REPLIES_AT_ONCE = 4
SLICE_TOKENS = 256
"""How much of a background prompt is read at a time, and so how much a reply may have to wait for."""
MAX_DEFERRALS = 3
"""After this many in a row, background work runs on beside replies, or a busy chat would starve it."""

SAMPLING = frozenset({"temperature", "top_p", "stop", "presence_penalty", "frequency_penalty"})
_STEADY_SAMPLING = {"temperature": 0.2, "top_p": 0.9}
# Left free to choose its white space, a small model spends its reply on line breaks.
_ONE_LINE_JSON = {"x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}}


class EmbeddedBackend:
    prices = Prices()

    def __init__(self, info: ModelInfo, engine: Engine, control_tokens: Sequence[str]) -> None:
        self.info = info
        self._engine = engine
        alternatives = "|".join(map(re.escape, control_tokens)) or "(?!)"
        self._control_token_start = re.compile(f"(?={alternatives}).")
        self._reply_slots = asyncio.Semaphore(REPLIES_AT_ONCE)
        self._background_slot = asyncio.Lock()
        self._replies = self._deferrals = 0
        self._no_replies = asyncio.Event()
        self._no_replies.set()

    def patience(self, request: ModelRequest) -> None:
        """No limit: silence here is a queue or a long prompt, and asking again would only add to it."""

    def attempt(self, request: ModelRequest) -> AsyncGenerator[list[Json], None]:
        check_sampling(request, SAMPLING, self.info.name)
        if request.tools:
            raise unsupported(["tools"], self.info.name)
        options: Json = {**_STEADY_SAMPLING, **request.sampling}
        options["max_tokens"] = request.max_tokens or self.info.reply_tokens
        if request.schema:
            options |= {"grammar_type": "json_schema", "grammar": json.dumps(request.schema | _ONE_LINE_JSON)}
        messages = [self._as_plain_text(message) for message in request.messages]
        return (self._reply if is_watched(request) else self._work)(messages, options)

    def _as_plain_text(self, message: ChatMessage) -> ChatMessage:
        """Another model may have called tools earlier, and anyone may write the end-of-turn token."""
        calls = [json.dumps(call["function"]) for call in message.get("tool_calls") or ()]
        text = "\n".join(filter(None, [message.get("content"), *calls]))
        role = message["role"] if message["role"] in ("system", "assistant") else "user"
        return {"role": role, "content": self._control_token_start.sub(r"\g<0> ", text)}

    async def _reply(self, messages: list[ChatMessage], options: Json) -> AsyncGenerator[list[Json], None]:
        if not self._background_slot.locked():
            self._deferrals = 0
        self._replies += 1
        self._no_replies.clear()
        try:
            async with self._reply_slots, aclosing(self._engine.generate(messages, **options)) as chunks:
                async for chunk in chunks:
                    yield [chunk]
        finally:
            self._replies -= 1
            if not self._replies:
                self._no_replies.set()

    async def _work(self, messages: list[ChatMessage], options: Json) -> AsyncGenerator[list[Json], None]:
        async with self._background_slot:
            # The engine cannot pause within a prompt, but it caches what it has read of one.
            for start in _growing_starts(messages):
                await self._when_idle(start, {"max_tokens": 1})
            chunks = None
            while chunks is None:
                chunks = await self._when_idle(messages, options)
            if not self._replies:
                self._deferrals = 0
            yield chunks

    async def _when_idle(self, messages: list[ChatMessage], options: Json) -> list[Json] | None:
        """The whole reply, begun when nobody is waiting for one. None if it gave way to somebody."""
        if self._must_defer():
            self._deferrals += 1
            await self._no_replies.wait()
        written = []
        async with aclosing(self._engine.generate(messages, **options)) as chunks:
            async for chunk in chunks:
                if self._must_defer() and not chunk["choices"][0]["finish_reason"]:
                    return None
                written.append(chunk)
        return written

    def _must_defer(self) -> bool:
        return self._replies > 0 and self._deferrals < MAX_DEFERRALS


def _growing_starts(messages: list[ChatMessage]) -> Iterator[list[ChatMessage]]:
    """Starts of a chat, each about a slice longer than the last."""
    unread = 0
    for position, message in enumerate(messages):
        text = message["content"]
        for start, end in split_spans(text, SLICE_TOKENS):
            unread += count_tokens(text[start:end])
            # Chat templates want a user's turn to answer.
            if unread > SLICE_TOKENS // 2 and message["role"] == "user":
                unread = 0
                yield [*messages[:position], {"role": "user", "content": text[:end]}]


@asynccontextmanager
async def open_embedded(name: str, settings: ModelSettings) -> AsyncIterator[EmbeddedBackend]:
    if not find_spec("mistralrs"):
        raise ModelError("The embedded model does not run on this platform. Choose a --model.")
    if name == settings.model == DEFAULT_MODEL:
        logger.info(
            "Replies come from a small model on this machine. For a stronger one, pass --model with a "
            "litellm name, such as openai/gpt-4o or ollama/llama3.1."
        )
    folder = await asyncio.to_thread(weights.fetch, name.removeprefix(EMBEDDED))
    engine = Engine(folder)
    try:
        window = await engine.start() or 2 * BUDGET
        control_tokens = await asyncio.to_thread(weights.control_tokens, folder)
        reply_tokens = min(settings.reply_tokens or REPLY_TOKENS, window // 4)
        # A budget chosen for a hosted model would take this one minutes to read.
        chosen = settings.context_tokens or BUDGET
        budget = min(chosen if name == settings.model else min(chosen, BUDGET), window - reply_tokens)
        info = ModelInfo(name, budget, reply_tokens, is_small=True, concurrency=1)
        yield EmbeddedBackend(info, engine, control_tokens)
    finally:
        await engine.stop()
