"""A model behind an HTTP server, hosted or local, reached through litellm."""

import asyncio
import json
import math
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import httpx
import litellm
import openai
from cachetools import LRUCache
from litellm.exceptions import ContextWindowExceededError, UnsupportedParamsError
from litellm.utils import get_optional_params
from yarl import URL

from assistant.models import faults
from assistant.models.backend import check_sampling, is_watched, unsupported
from assistant.models.direct import DirectReader, open_direct_reader
from assistant.models.provider import OLLAMA, TOKENIZER_MARGIN, Provider, resolve
from assistant.models.settings import ModelSettings
from memory.model import ChatMessage, Json, ModelRequest

# litellm takes addresses and keys as keyword arguments too, so only these may come from a request.
SAMPLING = frozenset(
    {"temperature", "top_p", "stop", "seed", "presence_penalty", "frequency_penalty", "logit_bias"}
    | {"reasoning_effort", "response_format", "tool_choice", "parallel_tool_calls"}
)
UNSTREAMED_PATIENCE = 5
"""An unstreamed reply is silent until it is whole, so it gets this many timeouts."""


class HostedBackend:
    def __init__(self, provider: Provider, timeout: float, direct: DirectReader | None) -> None:
        self.info = provider.info
        self.prices = provider.prices
        self._provider = provider
        self._timeout = timeout
        self._direct = direct
        self._translations: LRUCache[str, Json] = LRUCache(64)

    def patience(self, request: ModelRequest) -> float:
        return self._timeout * (1 if is_watched(request) else UNSTREAMED_PATIENCE)

    def attempt(self, request: ModelRequest) -> AsyncGenerator[list[Json], None]:
        check_sampling(request, SAMPLING, self.info.name)
        messages = list(request.messages)
        options = {"max_tokens": request.max_tokens or self.info.reply_tokens, **request.sampling}
        if request.tools:
            options["tools"] = list(request.tools)
        if request.schema and self._provider.follows_schemas:
            shape = {"name": "reply", "schema": request.schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": shape}
        elif request.schema:
            messages.insert(0, {"role": "system", "content": f"Reply in JSON: {json.dumps(request.schema)}"})
        if request.purpose == "reply":
            translated = self._translate(options)
            if self._direct:
                return self._direct({"model": self._provider.model, "messages": messages, **translated})
        return self._through_litellm(request, messages, options)

    def _translate(self, options: Json) -> Json:
        """The options as this model takes them. Those that it cannot take are refused by name."""
        key = json.dumps(options)
        if key not in self._translations:
            if (translated := self._try_options(options)) is None:
                refused = [name for name in options if self._try_options({name: options[name]}) is None]
                raise unsupported(refused or list(options), self.info.name)
            self._translations[key] = {**translated.pop("extra_body", {}), **translated}
        return self._translations[key]

    def _try_options(self, options: Json) -> Json | None:
        provider = self._provider
        try:
            translated = get_optional_params(provider.model, custom_llm_provider=provider.name, **options)
        except UnsupportedParamsError:
            return None
        return {name: value for name, value in translated.items() if name != "max_retries"}

    async def _through_litellm(
        self, request: ModelRequest, messages: list[ChatMessage], options: Json
    ) -> AsyncGenerator[list[Json], None]:
        provider = self._provider
        try:
            response = await litellm.acompletion(
                f"{provider.name}/{provider.model}",
                [dict(message) for message in messages],  # litellm edits them in place.
                api_base=provider.api_base,
                api_key=provider.api_key,
                timeout=self.patience(request),
                max_retries=0,
                # Our own tasks only prefer a temperature of 0, which reasoning models refuse.
                drop_params=request.purpose != "reply",
                **options,
                **self._extras(request),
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

    def _extras(self, request: ModelRequest) -> Json:
        extras: Json = {}
        if is_watched(request):  # litellm spends a third of a millisecond on each chunk.
            extras |= {"stream": True, "stream_options": {"include_usage": True}}
        if self._provider.name == OLLAMA:
            # Ollama cuts what exceeds its default without a word, and reloads the model if this changes.
            extras["num_ctx"] = math.ceil(self.info.budget / TOKENIZER_MARGIN) + self.info.reply_tokens
        if request.stable_messages and "claude" in self._provider.model:
            # Other models cache a repeated prefix unasked.
            ends = sorted({0, request.stable_messages - 1})
            extras["cache_control_injection_points"] = [{"location": "message", "index": at} for at in ends]
        return extras

    def _fault(self, error: openai.OpenAIError) -> faults.Fault:
        if isinstance(error, ContextWindowExceededError):
            return faults.overflow()
        if isinstance(error, openai.APITimeoutError):
            return faults.silent()
        chain = _chain_of(error)
        if any(isinstance(each, aiohttp.ClientConnectorError | httpx.ConnectError) for each in chain):
            base = self._provider.api_base
            return faults.unreachable(URL(base).host_port_subcomponent if base else None)
        status = getattr(error, "status_code", 500)
        if status < 300 or any(isinstance(each, json.JSONDecodeError) for each in chain):
            return faults.garbled()
        headers = getattr(error, "litellm_response_headers", None)
        wording = " ".join(f"{getattr(each, 'code', '')} {each}" for each in chain)
        return faults.refusal(status, wording, headers)


def _chain_of(error: BaseException | None) -> list[BaseException]:
    """litellm reports most failures as a status 500; the exceptions beneath tell them apart."""
    chain = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


@asynccontextmanager
async def open_hosted(name: str, settings: ModelSettings) -> AsyncIterator[HostedBackend]:
    provider = await asyncio.to_thread(resolve, name, settings)
    async with open_direct_reader(provider) as direct:
        yield HostedBackend(provider, settings.model_timeout, direct)
