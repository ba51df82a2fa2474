"""What litellm knows about a named model: its provider, address, window, prices and abilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import litellm
from litellm.constants import openai_compatible_providers
from litellm.exceptions import BadRequestError, ModelNotMappedError
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.llms.openai.chat.gpt_transformation import OpenAIGPTConfig

from assistant.models.backend import Prices
from assistant.models.settings import EMBEDDED, ModelSettings
from memory.errors import ModelError
from memory.model import ModelInfo

MAX_DEFAULT_BUDGET = 16_000
MAX_DEFAULT_REPLY = 4096
UNKNOWN_WINDOW = 8192
UNKNOWN_REPLY = 1024
TOKENIZER_MARGIN = 0.85
"""Budgets are in cl100k tokens, and a model's own tokenizer may need more for the same text."""

OLLAMA = "ollama_chat"
NO_KEY = "none"


@dataclass(frozen=True, slots=True, repr=False)  # No repr, since it holds a key.
class Provider:
    name: str
    model: str
    """The model's name at the provider."""
    api_base: str | None
    api_key: str | None
    """None where litellm finds the credentials itself, on each call."""
    info: ModelInfo
    prices: Prices
    follows_schemas: bool
    chats: bool
    """False for models that only other routes than chat completions serve."""


def resolve(name: str, settings: ModelSettings) -> Provider:
    """May block on litellm's look-ups, so call it in a thread."""
    model, provider, api_key, api_base = _locate(name, _api_base_for(name, settings))
    if provider == "openai":
        api_key = OpenAIGPTConfig.get_api_key(api_key)
        if api_base:
            api_key = api_key or NO_KEY  # Local servers need no key, but the client insists on one.
        api_base = OpenAIGPTConfig.get_api_base(api_base)
    elif provider in openai_compatible_providers:
        api_key = api_key or NO_KEY  # Otherwise litellm would send them OPENAI_API_KEY.
    elif provider == OLLAMA:
        # About a model that it does not list, litellm asks Ollama in mid-call, which blocks the event loop.
        litellm.model_cost.setdefault(f"{OLLAMA}/{model}", {"litellm_provider": OLLAMA, "mode": "chat"})
    known = _catalogue_entry(model, provider)
    input_price = known.get("input_cost_per_token") or 0.0
    prices = Prices(
        input_price,
        known.get("output_cost_per_token") or 0.0,
        known.get("cache_read_input_token_cost") or input_price,
        known.get("cache_creation_input_token_cost") or input_price,
    )
    budget, reply_tokens = _limits(known, settings)
    calls_tools = bool(known.get("supports_function_calling"))
    if name == settings.model and settings.tool_calling is not None:
        calls_tools = settings.tool_calling
    info = ModelInfo(
        name,
        budget,
        reply_tokens,
        calls_tools,
        concurrency=1 if provider == OLLAMA else 8,  # Ollama queues requests, and replies would wait.
        input_price=prices.input,
        output_price=prices.output,
    )
    follows_schemas = not known or bool(known.get("supports_response_schema"))
    chats = known.get("mode", "chat") == "chat" and not model.startswith("responses/")
    return Provider(provider, model, api_base, api_key, info, prices, follows_schemas, chats)


def _locate(name: str, api_base: str | None = None) -> tuple[str, str, str | None, str | None]:
    # litellm's plain `ollama` route flattens the chat into one prompt.
    routed = f"{OLLAMA}/{name.removeprefix('ollama/')}" if name.startswith("ollama/") else name
    try:
        return get_llm_provider(routed, api_base=api_base)
    except BadRequestError:
        raise ModelError(
            f"{name} names no provider that litellm knows. Use provider/model, such as openai/{name}.",
            code="model_not_found",
        ) from None


def _api_base_for(name: str, settings: ModelSettings) -> str | None:
    """`api_base` belongs to the first hosted model's provider. Another provider's key must not go there."""
    named = (settings.model, settings.cheap_model, settings.fallback_model)
    first = next(each for each in named if each and not each.startswith(EMBEDDED))
    return settings.api_base if _locate(name)[1] == _locate(first)[1] else None


def _catalogue_entry(model: str, provider: str) -> Mapping[str, Any]:
    if provider == OLLAMA:
        return {}  # It would report the most that the model allows, not what fits this machine.
    try:
        return litellm.get_model_info(model, provider)
    except ModelNotMappedError:
        return {}


def _limits(known: Mapping[str, Any], settings: ModelSettings) -> tuple[int, int]:
    """The budget of a request, and the longest reply."""
    window = known.get("max_input_tokens")
    if window is None and settings.context_tokens:
        return settings.context_tokens, settings.reply_tokens or UNKNOWN_REPLY
    longest = known.get("max_output_tokens") or UNKNOWN_REPLY
    window = window or UNKNOWN_WINDOW
    reply = min(settings.reply_tokens or min(longest, MAX_DEFAULT_REPLY), window // 4)
    if settings.context_tokens:
        return min(settings.context_tokens, window - reply), reply
    return min(int((window - reply) * TOKENIZER_MARGIN), MAX_DEFAULT_BUDGET), reply
