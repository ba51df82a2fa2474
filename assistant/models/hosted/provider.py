"""What litellm knows about a named model: its provider, address, window, prices and abilities."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import litellm
from litellm.constants import openai_compatible_providers
from litellm.exceptions import BadRequestError, ModelNotMappedError
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.llms.openai.chat.gpt_transformation import OpenAIGPTConfig
from litellm.responses.bridge_check import responses_api_bridge_check
from litellm.utils import get_optional_params

from assistant.models.backend import Prices
from assistant.models.hosted.dialect import Ability, Dialect
from assistant.models.hosted.local_servers import ServerReport, ask_ollama, ask_openai_style_server
from assistant.models.settings import EMBEDDED, ModelSettings
from memory.errors import ModelError
from memory.llm.model import TOKENIZER_MARGIN, Json, ModelInfo

MAX_DEFAULT_BUDGET = 16_000
MAX_DEFAULT_REPLY = 4096
UNKNOWN_WINDOW = 8192
UNKNOWN_REPLY = 1024

OLLAMA = "ollama_chat"
DEEPSEEK = "deepseek"
NO_KEY = "none"
RESPONSES = "responses/"
"""Before a model's name, it makes litellm use the Responses API."""

_OPENAI_ADDRESS = "https://api.openai.com/"
_LOCAL_SERVERS = ("hosted_vllm", "llamafile")
_FETCH_LINKS = ("openai", "azure", "anthropic", "openrouter")
"""The providers that fetch a linked picture themselves. For others, litellm would fetch it from here."""
_TEMPLATE_WITHOUT_THINKING: Json = {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}}
_SOME_TOOL: Json = {"type": "function", "function": {"name": "tool", "parameters": {"type": "object"}}}
_LOW_EFFORT: Json = {"reasoning_effort": "low", "allowed_openai_params": ["reasoning_effort"]}
"""Unless it is allowed by name, litellm drops an effort for a model that it does not know to think."""


@dataclass(frozen=True, slots=True, repr=False)  # No repr, since it holds a key.
class Provider:
    """One hosted model: how to reach it, what it costs and what it can do."""

    name: str
    model: str
    """The model's name at the provider."""
    api_base: str | None
    api_key: str | None
    """None where litellm finds the credentials itself, on each call."""
    info: ModelInfo
    prices: Prices
    base_model: str | None
    """The catalogue's name for the model behind a deployment."""
    dialect: Dialect

    def uses_responses_api(self, options: Json) -> bool:
        """Return whether litellm would send a request with these options to `/responses`."""
        route, _ = responses_api_bridge_check(
            self.base_model or self.model,
            self.name,
            tools=options.get("tools"),
            reasoning_effort=options.get("reasoning_effort"),
            api_base=self.api_base,
        )
        return self.model.startswith(RESPONSES) or route.get("mode") == "responses"

    def translate(self, options: Json) -> Json | None:
        """Return the options as the model's server takes them, or None if litellm knows it refuses one."""
        return _translate(self.model, self.name, self.base_model, options)


def resolve(name: str, settings: ModelSettings) -> Provider:
    """Describe a named model from litellm's catalogue, its own server and the settings.

    It may block on these look-ups, so call it in a thread.
    """
    model, provider, api_key, api_base = _locate(name, _api_base_for(name, settings))
    if provider == "openai":
        api_key = OpenAIGPTConfig.get_api_key(api_key)
        if api_base:
            api_key = api_key or NO_KEY  # Local servers need no key, but the client insists on one.
        api_base = OpenAIGPTConfig.get_api_base(api_base)
    elif provider in openai_compatible_providers:
        api_key = api_key or NO_KEY  # Otherwise litellm would send them OPENAI_API_KEY.
    if provider in (OLLAMA, "openai", "azure") and not _catalogue_entry(model, provider):
        # About a model that it does not list, litellm asks Ollama in mid-call, which blocks the event loop,
        # and does not stream from the Responses API.
        key = f"{provider}/{model.removeprefix(RESPONSES)}"
        litellm.model_cost.setdefault(key, {"litellm_provider": provider, "mode": "chat"})
    base_model = settings.base_model_of(name)
    known = _base_entry(base_model, provider) if base_model else _catalogue_entry(model, provider)
    base_model = base_model and base_model.rpartition("/")[2]
    # Of a newer model than its catalogue, litellm knows only what the family's name implies.
    is_listed = bool(known.get("max_input_tokens"))
    reported = ServerReport() if is_listed else _ask_server(model, provider, api_base, api_key)
    input_price = known.get("input_cost_per_token") or 0.0
    prices = Prices(
        input_price,
        known.get("output_cost_per_token") or 0.0,
        known.get("cache_read_input_token_cost") or input_price,
        known.get("cache_creation_input_token_cost") or input_price,
    )
    budget, reply_tokens = _limits(known, reported.window, settings)
    tools: Ability
    if name == settings.model and settings.tool_calling is not None:
        tools = "known" if settings.tool_calling else "refused"
    elif is_listed:
        tools = "known" if known.get("supports_function_calling") else "refused"
    elif reported.calls_tools is not None:
        tools = "known" if reported.calls_tools else "refused"
    else:
        tools = "assumed" if _translate(model, provider, None, {"tools": [_SOME_TOOL]}) else "refused"
    vision = _vision(settings.vision if name == settings.model else None, provider, known, reported)
    info = ModelInfo(
        name,
        budget,
        reply_tokens,
        tools != "refused",
        concurrency=1 if provider == OLLAMA else 8,  # Ollama queues requests, and replies would wait.
        input_price=prices.input,
        output_price=prices.output,
        thinks=bool(known.get("supports_reasoning") or reported.thinks),
        opens_thinking=reported.opens_thinking,
        window=known.get("max_input_tokens") or reported.window,
        longest_output=known.get("max_output_tokens"),
        sees_pictures=vision != "refused",
        # An unknown model's server may be local, and would fetch from inside the operator's network.
        takes_links=provider in _FETCH_LINKS and is_listed and reported.window is None,
    )
    dialect = Dialect(
        _json_mode(provider, not is_listed or bool(known.get("supports_response_schema"))),
        _thinking_hints(model, provider, base_model, known),
        may_think=provider in (OLLAMA, DEEPSEEK, *_LOCAL_SERVERS) or reported.window is not None,
        tools=tools,
        vision=vision,
    )
    return Provider(provider, model, api_base, api_key, info, prices, base_model, dialect)


def _ask_server(model: str, provider: str, api_base: str | None, api_key: str | None) -> ServerReport:
    if provider == OLLAMA:
        return ask_ollama(model, api_base or os.environ.get("OLLAMA_API_BASE"), api_key)
    if provider in ("openai", *_LOCAL_SERVERS) and api_base and not api_base.startswith(_OPENAI_ADDRESS):
        return ask_openai_style_server(model, api_base, api_key)
    return ServerReport()


def _vision(setting: bool | None, provider: str, known: Mapping[str, Any], reported: ServerReport) -> Ability:
    """Return whether a model can see, by the setting, else the catalogue, else its own server."""
    listed = bool(known.get("supports_vision")) if known.get("max_input_tokens") else None
    if provider == DEEPSEEK and not listed:
        return "refused"  # litellm would drop the pictures without a word.
    sees = next((each for each in (setting, listed, reported.sees_pictures) if each is not None), None)
    return "assumed" if sees is None else "known" if sees else "refused"


def _json_mode(provider: str, follows_schemas: bool) -> Literal["json_schema", "json_object", "prompt"]:
    if provider == DEEPSEEK:
        return "json_object"  # It refuses a schema, whatever the catalogue says.
    return "json_schema" if follows_schemas else "prompt"


def _thinking_hints(
    model: str, provider: str, base_model: str | None, known: Mapping[str, Any]
) -> tuple[Json, ...]:
    """Return the ways to ask this model for little or no thinking, best first."""
    if provider == OLLAMA:
        return ({"reasoning_effort": "low" if model.startswith("gpt-oss") else "none"},)
    if known.get("supports_reasoning") or provider == DEEPSEEK:
        # OpenRouter passes any effort on, and models that must think refuse "none".
        efforts = ["none"] * (provider != "openrouter")
        efforts += ["minimal"] * bool(known.get("supports_minimal_reasoning_effort")) + ["low"]
        hints = [{"reasoning_effort": effort} for effort in efforts]
        return tuple(hint for hint in hints if _translate(model, provider, base_model, hint) is not None)
    if known.get("max_input_tokens"):
        return ()
    if provider in ("openai", *_LOCAL_SERVERS):
        return (_TEMPLATE_WITHOUT_THINKING, _LOW_EFFORT)
    return (_LOW_EFFORT,) if provider in ("azure", "openrouter", *openai_compatible_providers) else ()


def _translate(model: str, provider: str, base_model: str | None, options: Json) -> Json | None:
    try:
        translated = get_optional_params(
            model.removeprefix(RESPONSES), custom_llm_provider=provider, base_model=base_model, **options
        )
    except BadRequestError:
        return None
    translated.pop("max_retries", None)
    return {**translated.pop("extra_body", {}), **translated}


def _locate(name: str, api_base: str | None = None) -> tuple[str, str, str | None, str | None]:
    """Return the model's name at its provider, that provider, and any key and address for it."""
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
    """Return `api_base` if this model has the same provider as the first hosted model.

    The address belongs to that provider, and another provider's key must not go there.
    """
    named = (settings.model, settings.cheap_model, settings.fallback_model)
    first = next(each for each in named if each and not each.startswith(EMBEDDED))
    return settings.api_base if _locate(name)[1] == _locate(first)[1] else None


def _catalogue_entry(model: str, provider: str) -> Mapping[str, Any]:
    if provider == OLLAMA:
        return {}  # It would report the most that the model allows, not what fits this machine.
    try:
        return litellm.get_model_info(model.removeprefix(RESPONSES), provider)
    except ModelNotMappedError:
        return {}


def _base_entry(base_model: str, provider: str) -> Mapping[str, Any]:
    """Return the catalogue's entry for the model behind a deployment.

    The provider's own entry comes first, since its prices can differ from the maker's.
    """
    for key in (f"{provider}/{base_model}", base_model, base_model.partition("/")[2]):
        if key in litellm.model_cost:
            return litellm.get_model_info(key)
    raise ModelError(f"The base model {base_model} is not one that litellm knows.", code="model_not_found")


def _limits(known: Mapping[str, Any], served_window: int | None, settings: ModelSettings) -> tuple[int, int]:
    """Return the token budget of a request, and the most tokens of a reply."""
    window = known.get("max_input_tokens") or served_window
    if served_window and not settings.context_tokens:
        window = min(served_window, UNKNOWN_WINDOW)  # A long prompt is slow on a machine of one's own.
    if window is None and settings.context_tokens:
        return settings.context_tokens, settings.reply_tokens or UNKNOWN_REPLY
    longest = known.get("max_output_tokens") or UNKNOWN_REPLY
    window = window or UNKNOWN_WINDOW
    reply = min(settings.reply_tokens or min(longest, MAX_DEFAULT_REPLY), window // 4)
    if settings.context_tokens:
        return min(settings.context_tokens, window - reply), reply
    return min(int((window - reply) * TOKENIZER_MARGIN), MAX_DEFAULT_BUDGET), reply
