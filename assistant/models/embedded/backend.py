"""The model that runs on this machine. It is slow, so people's replies go ahead of background work."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any

from assistant.models.backend import Prices, check_sampling, is_watched, unsupported_feature
from assistant.models.embedded import weights
from assistant.models.embedded.engine import REPLIES_AT_ONCE, Abilities, Engine, EngineJob
from assistant.models.settings import DEFAULT_MODEL, EMBEDDED, ModelSettings
from memory.llm.model import Json, ModelInfo, ModelRequest
from memory.prompt.chat_messages import with_calls_as_text

logger = logging.getLogger(__name__)

BUDGET = 4096
"""Half of the window: a processor reads slowly, and the model's tokens can be much shorter than ours."""
WINDOW = 8192
REPLY_TOKENS = 512
MAX_DEFERRALS = 3
"""After this many in a row, background work runs on beside replies, or a busy chat would starve it."""

SAMPLING = frozenset(
    {"temperature", "top_p", "stop", "seed", "presence_penalty", "frequency_penalty"}
    | {"response_format", "tool_choice", "parallel_tool_calls"}
)
_STEADY_SAMPLING = {"temperature": 0.2, "top_p": 0.9}


class EmbeddedBackend:
    prices = Prices()

    def __init__(self, info: ModelInfo, engine: Engine, abilities: Abilities) -> None:
        self.info = info
        self._engine = engine
        self._call_bias = abilities.call_bias
        alternatives = "|".join(map(re.escape, abilities.control_tokens)) or "(?!)"
        self._control_token_start = re.compile(f"(?={alternatives}).")
        self._reply_slots = asyncio.Semaphore(REPLIES_AT_ONCE)
        self._background_slot = asyncio.Lock()
        self._replies = self._deferrals = 0
        self._no_replies = asyncio.Event()
        self._no_replies.set()

    def patience(self, request: ModelRequest) -> None:
        """No limit: silence here is a queue or a long prompt, and asking again would only add to it."""

    async def drop_cache(self) -> None:
        await self._engine.drop_cache()

    def attempt(self, request: ModelRequest) -> AsyncGenerator[list[Json], None]:
        check_sampling(request, SAMPLING, self.info.name)
        if request.tools and not self.info.calls_tools:
            raise unsupported_feature(["tools"], self.info.name)
        messages = request.messages if self.info.calls_tools else with_calls_as_text(request.messages)
        body: Json = {**_STEADY_SAMPLING, **request.sampling, "messages": self._as_text(list(messages))}
        body["max_tokens"] = request.max_tokens or self.info.reply_tokens
        tools, choice = _narrowed(request.tools, body.pop("tool_choice", None) or "auto")
        if tools:
            body |= {"tools": self._as_text(tools), "tool_choice": choice}
            if request.messages[-1]["role"] == "user":
                body["logit_bias"] = self._call_bias
        if request.schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"schema": request.schema}}
        job = EngineJob(body, request.owner, is_watched(request), self._engine.erasures)
        return self._reply(job) if job.is_reply else self._work(job)

    def _as_text(self, value: Any) -> Any:
        """`value` with a space put into each control token, since anyone may write the end of a turn."""
        match value:
            case str():
                return self._control_token_start.sub(r"\g<0> ", value)
            case list():
                return [self._as_text(item) for item in value]
            case {"name": name, "arguments": str(arguments)}:
                # The template decodes a call's arguments, so JSON's escapes could hide a token.
                return {"name": self._as_text(name), "arguments": self._as_text(_unescaped(arguments))}
            case dict():
                return {self._as_text(key): self._as_text(item) for key, item in value.items()}
        return value

    async def _reply(self, job: EngineJob) -> AsyncGenerator[list[Json], None]:
        if not self._background_slot.locked():
            self._deferrals = 0
        self._replies += 1
        self._no_replies.clear()
        try:
            async with self._reply_slots, aclosing(self._engine.generate(job)) as arrivals:
                async for chunks in arrivals:
                    yield chunks
        finally:
            self._replies -= 1
            if not self._replies:
                self._no_replies.set()

    async def _work(self, job: EngineJob) -> AsyncGenerator[list[Json], None]:
        async with self._background_slot:
            chunks = None
            while chunks is None:
                chunks = await self._when_idle(job)
            if not self._replies:
                self._deferrals = 0
            yield chunks

    async def _when_idle(self, job: EngineJob) -> list[Json] | None:
        """The whole reply, begun when nobody is waiting for one. None if it gave way to somebody."""
        if self._must_defer():
            self._deferrals += 1
            await self._no_replies.wait()
        written: list[Json] = []
        is_finished = False
        async with aclosing(self._engine.generate(job)) as arrivals:
            async for chunks in arrivals:
                written += chunks
                choices = (choice for chunk in chunks for choice in chunk.get("choices", ()))
                is_finished |= any(choice.get("finish_reason") for choice in choices)
                if self._must_defer() and not is_finished:
                    return None
        return written

    def _must_defer(self) -> bool:
        return self._replies > 0 and (self._deferrals < MAX_DEFERRALS or self._engine.is_draining)


def _narrowed(tools: Sequence[Json], choice: object) -> tuple[list[Json], object]:
    """The tools that `choice` allows, and how to ask. llama.cpp would offer all of them regardless."""
    match choice:
        case "none":
            return [], choice
        case {"function": {"name": name}}:
            return [tool for tool in tools if tool["function"]["name"] == name], "required"
    return list(tools), choice


def _unescaped(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), ensure_ascii=False)
    except (ValueError, RecursionError):
        return "{}"  # llama.cpp would refuse the whole conversation.


@asynccontextmanager
async def open_embedded(name: str, settings: ModelSettings) -> AsyncIterator[EmbeddedBackend]:
    if name == settings.model == DEFAULT_MODEL:
        logger.info("Replies come from a small model on this machine. For a stronger one, pass --model.")
    budget, reply_tokens = settings.context_tokens or BUDGET, settings.reply_tokens or REPLY_TOKENS
    if name != settings.model:  # A budget chosen for a hosted model would take this one minutes to read.
        budget, reply_tokens = min(budget, BUDGET), min(reply_tokens, WINDOW // 4)
    model = await asyncio.to_thread(weights.fetch, name.removeprefix(EMBEDDED))
    engine = Engine(model, max(WINDOW, budget * 5 // 4 + reply_tokens))
    try:
        abilities = await engine.start()
        reply_tokens = min(reply_tokens, abilities.window // 4)
        info = ModelInfo(
            name,
            min(budget, abilities.window - reply_tokens),
            reply_tokens,
            calls_tools=abilities.calls_tools and settings.tool_calling is not False,
            is_small=True,
            concurrency=1,
            window=abilities.window,
        )
        yield EmbeddedBackend(info, engine, abilities)
    finally:
        await engine.stop()
