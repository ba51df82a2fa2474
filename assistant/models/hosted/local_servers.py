"""Asking Ollama, llama.cpp or vLLM about a model that litellm's catalogue does not list."""

from contextlib import suppress
from dataclasses import dataclass

import httpx

from assistant.models.assembly.think_tags import CLOSING, OPENING
from memory.llm.model import Json

_TIMEOUT_SECONDS = 2
_ENDING_TOKENS = 5
_OLLAMA_ADDRESS = "http://localhost:11434"
_NO_ANSWER = (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError, StopIteration)
"""A server that is down, or is of another kind. Requests to it then show what it can do."""


@dataclass(frozen=True, slots=True)
class ServerReport:
    """What a local server says about its model. A field is None where it does not say."""

    calls_tools: bool | None = None
    thinks: bool | None = None
    window: int | None = None
    opens_thinking: bool = False
    sees_pictures: bool | None = None


def ask_ollama(model: str, api_base: str | None, api_key: str | None) -> ServerReport:
    """Ask Ollama whether the model calls tools, thinks and sees. This blocks.

    The window is left out: Ollama names the model's largest, not what fits this machine.
    """
    root = (api_base or _OLLAMA_ADDRESS).rstrip("/").removesuffix("/api/chat")
    with suppress(*_NO_ANSWER):
        listed = _fetch("POST", f"{root}/api/show", api_key, {"model": model})["capabilities"]
        return ServerReport("tools" in listed, "thinking" in listed, sees_pictures="vision" in listed)
    return ServerReport()


def ask_openai_style_server(model: str, api_base: str, api_key: str | None) -> ServerReport:
    """Ask llama.cpp or vLLM for the model's window and abilities. This blocks.

    Any other server gives an empty report.
    """
    base = api_base.rstrip("/")
    root = base.removesuffix("/v1")
    with suppress(*_NO_ANSWER):
        props = _fetch("GET", f"{root}/props", api_key)
        # Without both, llama.cpp accepts tools and then returns the model's calls as text.
        template = props.get("chat_template_caps")
        calls_tools = template and bool(template["supports_tools"] and template["supports_tool_calls"])
        window = int(props["default_generation_settings"]["n_ctx"]) or None
        return ServerReport(
            calls_tools, window=window, sees_pictures=props.get("modalities", {}).get("vision")
        )
    with suppress(*_NO_ANSWER):
        listed = _fetch("GET", f"{base}/models", api_key)["data"]
        window = next(int(each["max_model_len"]) for each in listed if each["id"] == model)
        opens_thinking = _template_opens_thinking(model, root, api_key)
        return ServerReport(thinks=opens_thinking or None, window=window, opens_thinking=opens_thinking)
    return ServerReport()


def _template_opens_thinking(model: str, root: str, api_key: str | None) -> bool:
    """Return whether vLLM's prompts end in `<think>`. A reply cut off in its thinking does not show it."""
    body = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "return_token_strs": True}
    with suppress(*_NO_ANSWER):
        ending = "".join(_fetch("POST", f"{root}/tokenize", api_key, body)["token_strs"][-_ENDING_TOKENS:])
        return ending.rfind(OPENING) > ending.rfind(CLOSING)
    return False


def _fetch(method: str, url: str, api_key: str | None, body: Json | None = None) -> Json:
    headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
    response = httpx.request(method, url, json=body, headers=headers, timeout=_TIMEOUT_SECONDS)
    answer: Json = response.raise_for_status().json()
    return answer
