"""The model that runs on this machine. It is slow, so people's replies go ahead of background work."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any

from assistant.models.backend import Prices, check_sampling, is_read_live, unsupported_feature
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
_DEFAULT_SAMPLING = {"temperature": 0.2, "top_p": 0.9}


class EmbeddedBackend:
    """The `Backend` for a model that llama.cpp runs on this machine."""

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

    def idle_timeout(self, request: ModelRequest) -> None:
        """Set no limit: silence here means a queue or a long prompt, which a retry would only add to."""

    async def drop_cache(self) -> None:
        await self._engine.drop_cache()

    def attempt(self, request: ModelRequest) -> AsyncGenerator[list[Json], None]:
        check_sampling(request, SAMPLING, self.info.name)
        if request.tools and not self.info.calls_tools:
            raise unsupported_feature(["tools"], self.info.name)
        messages = request.messages if self.info.calls_tools else with_calls_as_text(request.messages)
        body: Json = {
            **_DEFAULT_SAMPLING,
            **request.sampling,
            "messages": self._escape_control_tokens(list(messages)),
        }
        body["max_tokens"] = request.max_tokens or self.info.reply_tokens
        tools, choice = _allowed_tools(request.tools, body.pop("tool_choice", None) or "auto")
        if tools:
            body |= {"tools": self._escape_control_tokens(tools), "tool_choice": choice}
            if request.messages[-1]["role"] == "user":
                body["logit_bias"] = self._call_bias
        if request.schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"schema": request.schema}}
        job = EngineJob(body, request.owner, is_read_live(request), self._engine.erasures)
        return self._generate_reply(job) if job.is_reply else self._generate_in_background(job)

    def _escape_control_tokens(self, value: Any) -> Any:
        """Return `value` with a space put into each control token, so that the model reads it as text.

        Otherwise anyone could write the token that ends a turn.
        """
        match value:
            case str():
                return self._control_token_start.sub(r"\g<0> ", value)
            case list():
                return [self._escape_control_tokens(item) for item in value]
            case {"name": name, "arguments": str(arguments)}:
                # The template decodes a call's arguments, so JSON's escapes could hide a token.
                return {
                    "name": self._escape_control_tokens(name),
                    "arguments": self._escape_control_tokens(_unescaped(arguments)),
                }
            case dict():
                return {
                    self._escape_control_tokens(key): self._escape_control_tokens(item)
                    for key, item in value.items()
                }
        return value

    async def _generate_reply(self, job: EngineJob) -> AsyncGenerator[list[Json], None]:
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

    async def _generate_in_background(self, job: EngineJob) -> AsyncGenerator[list[Json], None]:
        """Run a background job, starting it again each time that it gives way to a reply."""
        async with self._background_slot:
            chunks = None
            while chunks is None:
                chunks = await self._try_when_idle(job)
            if not self._replies:
                self._deferrals = 0
            yield chunks

    async def _try_when_idle(self, job: EngineJob) -> list[Json] | None:
        """Run the job once nobody waits for a reply, and return its chunks. None if it gave way to one."""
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


def _allowed_tools(tools: Sequence[Json], choice: object) -> tuple[list[Json], object]:
    """Return the tools that `choice` allows, and the `tool_choice` to send with them.

    llama.cpp would offer all of them regardless of the choice.
    """
    match choice:
        case "none":
            return [], choice
        case {"function": {"name": name}}:
            return [tool for tool in tools if tool["function"]["name"] == name], "required"
    return list(tools), choice


def _unescaped(arguments: str) -> str:
    """Write a call's JSON arguments again without needless escapes. Invalid JSON becomes `{}`."""
    try:
        return json.dumps(json.loads(arguments), ensure_ascii=False)
    except (ValueError, RecursionError):
        return "{}"  # llama.cpp would refuse the whole conversation.


@asynccontextmanager
async def open_embedded(name: str, settings: ModelSettings) -> AsyncIterator[EmbeddedBackend]:
    """Fetch and start an embedded model, yield its back end, and stop it afterwards."""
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
