"""A model behind an HTTP server, hosted or local, reached through litellm."""

import asyncio
import json
import logging
import math
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

import aiohttp
import httpx
import litellm
import openai
from cachetools import LRUCache
from litellm.exceptions import ContextWindowExceededError
from yarl import URL

from assistant.models import faults
from assistant.models.backend import check_sampling, is_read_live, unsupported_feature
from assistant.models.hosted.dialect import Dialect
from assistant.models.hosted.direct import DirectReader, open_direct_reader
from assistant.models.hosted.picture_refusals import shows_no_vision, with_fewer_pictures
from assistant.models.hosted.provider import DEEPSEEK, OLLAMA, RESPONSES, Provider, resolve
from assistant.models.settings import ModelSettings
from memory.llm.model import TOKENIZER_MARGIN, ChatMessage, Json, ModelRequest

logger = logging.getLogger(__name__)

# litellm takes addresses and keys as keyword arguments too, so only these may come from a request.
SAMPLING = frozenset(
    {"temperature", "top_p", "stop", "seed", "presence_penalty", "frequency_penalty", "logit_bias"}
    | {"reasoning_effort", "response_format", "tool_choice", "parallel_tool_calls"}
)
UNSTREAMED_TIMEOUT_FACTOR = 5
"""An unstreamed reply is silent until it is whole, so it gets this many timeouts."""
THINKING_TIMEOUT_FACTOR = 3
"""Some providers send nothing while a model thinks."""

_DO_NOT_STORE: Json = {"store": False, "include": ["reasoning.encrypted_content"]}
"""OpenAI's Responses API keeps each conversation unless told not to, where no erasure would reach it."""
_DROPPED_CONNECTION = (
    aiohttp.ServerDisconnectedError,
    aiohttp.ClientPayloadError,
    httpx.RemoteProtocolError,
    httpx.ReadError,
)


class HostedBackend:
    """The `Backend` for a model behind an HTTP server."""

    def __init__(self, provider: Provider, timeout: float, direct: DirectReader | None) -> None:
        self.info = provider.info
        self.prices = provider.prices
        self._provider = provider
        self._timeout = timeout
        self._direct = direct
        self._dialect = provider.dialect
        self._direct_bodies: LRUCache[str, Json | None] = LRUCache(64)
        self._longest_cap = self.info.reply_tokens

    def idle_timeout(self, request: ModelRequest) -> float:
        if not is_read_live(request):
            return self._timeout * UNSTREAMED_TIMEOUT_FACTOR
        return self._timeout * (THINKING_TIMEOUT_FACTOR if request.thinking_room else 1)

    async def drop_cache(self) -> None:
        """Do nothing: no prompt is kept here, and a provider's cache cannot be reached and expires."""

    def attempt(self, request: ModelRequest) -> AsyncGenerator[list[Json], None]:
        check_sampling(request, SAMPLING, self.info.name)
        return self._negotiate(request)

    async def _negotiate(self, request: ModelRequest) -> AsyncGenerator[list[Json], None]:
        """Send the request, and send it again in another dialect while the server refuses its form.

        Pictures that it refuses give way to a note. Such refusals are not billed.
        """
        dialect = first = self._dialect
        whole, has_refused_pictures = request, False
        while True:
            async with aclosing(self._send(request, dialect)) as arrivals:
                try:
                    chunks = await anext(arrivals, None)
                except faults.Fault as fault:
                    if dialect.blames_pictures(fault) and (fewer := with_fewer_pictures(request)):
                        has_refused_pictures, request = shows_no_vision(fault, request), fewer
                    elif plainer := dialect.after_refusal(fault, request):
                        dialect, request = plainer, whole
                    else:
                        raise
                    continue
                dialect = dialect.after_success(request, has_refused_pictures=has_refused_pictures)
                if dialect is not first:
                    self._adopt(dialect)
                while chunks:
                    yield chunks
                    chunks = await anext(arrivals, None)
                return

    def _adopt(self, dialect: Dialect) -> None:
        """Use this dialect for later requests."""
        if dialect.tools == "refused" and self.info.calls_tools:
            logger.warning("%s refuses tools, so it is offered none.", self.info.name)
            self.info = replace(self.info, calls_tools=False)
        if dialect.vision == "refused" and self.info.sees_pictures:
            logger.warning("%s refuses pictures, so it is sent none.", self.info.name)
            self.info = replace(self.info, sees_pictures=False)
        self._dialect = dialect

    def _send(self, request: ModelRequest, dialect: Dialect) -> AsyncGenerator[list[Json], None]:
        messages, options = dialect.messages(request), dialect.options(request, self.info.reply_tokens)
        if request.purpose == "reply":
            body = self._direct_body(options)
            if self._direct and body is not None and not dialect.needs_responses_api(request):
                return self._direct({"model": self._provider.model, "messages": messages, **body})
        if self._provider.name == DEEPSEEK and "tools" in options:
            # With tools, it refuses an earlier reply that has no reasoning.
            blank = {"reasoning_content": " "}
            messages = [blank | each if each["role"] == "assistant" else each for each in messages]
        return self._through_litellm(request, messages, options, dialect)

    def _direct_body(self, options: Json) -> Json | None:
        """Return the options as litellm would send them to chat completions.

        Returns None if litellm would use the Responses API. Raises `InvalidInput`, naming the options, if the
        model cannot take some.
        """
        key, provider = json.dumps(options), self._provider
        if key not in self._direct_bodies:
            if (body := provider.translate(options)) is None:
                refused = [name for name in options if provider.translate({name: options[name]}) is None]
                raise unsupported_feature(refused or list(options), self.info.name)
            self._direct_bodies[key] = None if provider.uses_responses_api(options) else body
        return self._direct_bodies[key]

    async def _through_litellm(
        self, request: ModelRequest, messages: list[ChatMessage], options: Json, dialect: Dialect
    ) -> AsyncGenerator[list[Json], None]:
        provider, model = self._provider, self._provider.model
        if provider.name in ("openai", "azure") and (
            dialect.needs_responses_api(request) or provider.uses_responses_api(options)
        ):
            # Named outright, since litellm does not route a deployment by its base model.
            model, options = RESPONSES + model.removeprefix(RESPONSES), options | _DO_NOT_STORE
        # Unless it is allowed by name, litellm drops `max_retries` for some providers, and retries unmetered.
        options = options | {
            "allowed_openai_params": [*options.get("allowed_openai_params", ()), "max_retries"]
        }
        try:
            response = await litellm.acompletion(
                f"{provider.name}/{model}",
                [dict(message) for message in messages],  # litellm edits them in place.
                api_base=provider.api_base,
                api_key=provider.api_key,
                base_model=provider.base_model,
                timeout=self.idle_timeout(request),
                max_retries=0,
                # Our own tasks only prefer a temperature of 0, which reasoning models refuse.
                drop_params=request.purpose != "reply",
                **options,
                **self._provider_options(request),
            )
            if not isinstance(response, litellm.CustomStreamWrapper):
                yield [response.model_dump(warnings=False)]
                return
            try:
                async for chunk in response:
                    yield [chunk.model_dump(warnings=False)]
            finally:
                await response.aclose()  # Leaving the loop alone would let the provider write on.
        except openai.OpenAIError as error:
            raise self._fault(error) from None

    def _provider_options(self, request: ModelRequest) -> Json:
        """Return litellm's arguments for streaming, Ollama's window and Claude's prompt cache."""
        extras: Json = {}
        if is_read_live(request):  # litellm spends a third of a millisecond on each chunk.
            extras |= {"stream": True, "stream_options": {"include_usage": True}}
        if self._provider.name == OLLAMA:
            # Ollama cuts what exceeds its default without a word, and reloads the model if this changes.
            self._longest_cap = max(self._longest_cap, self.info.reply_tokens + (request.thinking_room or 0))
            extras["num_ctx"] = math.ceil(self.info.budget / TOKENIZER_MARGIN) + self._longest_cap
        if request.stable_messages and "claude" in (self._provider.base_model or self._provider.model):
            # Other models cache a repeated prefix unasked.
            ends = sorted({0, request.stable_messages - 1})
            extras["cache_control_injection_points"] = [{"location": "message", "index": at} for at in ends]
        return extras

    def _fault(self, error: openai.OpenAIError) -> faults.Fault:
        if isinstance(error, ContextWindowExceededError):
            return faults.overflow()
        if isinstance(error, openai.APITimeoutError):
            return faults.silent()
        chain = _cause_chain(error)
        if any(isinstance(each, aiohttp.ClientConnectorError | httpx.ConnectError) for each in chain):
            base = self._provider.api_base
            return faults.unreachable(URL(base).host_port_subcomponent if base else None)
        if any(isinstance(each, _DROPPED_CONNECTION) for each in chain):
            return faults.cut_short()
        status = getattr(error, "status_code", 500)
        if status < 300 or any(isinstance(each, json.JSONDecodeError) for each in chain):
            return faults.garbled()
        headers = getattr(error, "litellm_response_headers", None)
        wording = " ".join(f"{getattr(each, 'code', '')} {each}" for each in chain)
        return faults.refusal(status, wording, headers)


def _cause_chain(error: BaseException | None) -> list[BaseException]:
    """Return the error and each one that caused it.

    litellm reports most failures as a status 500; the exceptions beneath tell them apart.
    """
    chain = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


@asynccontextmanager
async def open_hosted(name: str, settings: ModelSettings) -> AsyncIterator[HostedBackend]:
    """Look up a hosted model, and yield its back end."""
    provider = await asyncio.to_thread(resolve, name, settings)
    async with open_direct_reader(provider) as direct:
        yield HostedBackend(provider, settings.model_timeout, direct)
