"""Why an attempt failed, and whether another is worth making.

Providers quote keys and prompts in their errors, so their wording is read but never passed on.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from memory.errors import BadModelReply, ContentRefused, ContextOverflow, ModelError

_OVERFLOW = re.compile(
    r"context[ _-]?(length|window|size|limit)|(prompt|input) (is )?too long|too many (input )?tokens"
    r"|maximum (number of tokens|input length|sequence length)|tokens exceed|`max_new_tokens` must be",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.IGNORECASE)
_BAD_KEY = re.compile(r"api[ _]key", re.IGNORECASE)
# The error codes of Azure, OpenAI, litellm, DeepSeek, Alibaba and OpenRouter.
_FILTERED = re.compile(
    r"content_filter|content_policy_violation|invalid_prompt|ContentPolicyViolation|Content Exists Risk"
    r"|data_inspection_failed|flagged_input"
)
_TOPICS = {
    "responses_api": r"/responses\b",
    "max_completion_tokens": r"max_completion_tokens",
    "cap": r"max_?(completion_|output_?|new_)?tokens",
    "temperature": r"temperature",
    "schema": r"response_format|output_format|json.?(schema|object|mode)|structured.output",
    "thinking": r"reasoning|think|effort|chat_template_kwargs",
    "tools": r"tool|function.?call",
    "pictures": r"image|\bvision|multi.?modal|mmproj",
}
"""The parts of a request that a refusal can be about, by the names that APIs give them."""
_LACKS_FEATURE = re.compile(r"jinja|image input", re.IGNORECASE)
"""llama.cpp and Ollama answer 500 where the chat template or the model cannot do what was asked."""
_ABOUT_SIZE = (ContextOverflow.code, "model_quota")
_GATEWAY_TIMEOUTS = (504, 524)
"""The model behind the gateway goes on writing, and bills it."""
_WORDING_CHARS = 10_000


@dataclass(eq=False)
class Fault(Exception):
    """One failed attempt at a request. It becomes a `ModelError` once retries are over."""

    cause: str
    """Completes a sentence that starts with the model's name."""
    code: str
    transient: bool = False
    retry_after: float = 0.0
    is_filtered: bool = False
    is_billed: bool = False
    """Whether the provider may have taken the request on, even if nothing came back."""
    topics: frozenset[str] = frozenset()

    @property
    def is_plain_rejection(self) -> bool:
        """Whether the request was rejected for something other than its key, size or content."""
        return self.code == "model_rejected" and not self.is_filtered

    @property
    def is_unexplained(self) -> bool:
        """Whether the request was rejected for its form, without a word on which part."""
        return self.is_plain_rejection and not self.topics

    def as_error(self, model: str) -> ModelError:
        kind = {each.code: each for each in (ContextOverflow, BadModelReply)}.get(self.code, ModelError)
        return (ContentRefused if self.is_filtered else kind)(f"{model} {self.cause}.", code=self.code)


def unreachable(host: str | None) -> Fault:
    place = f" at {host}" if host else ""
    return Fault(f"cannot be reached{place}", "model_unreachable", transient=True)


def silent() -> Fault:
    return Fault("did not answer in time", "model_timeout", transient=True, is_billed=True)


def cut_short() -> Fault:
    return Fault("broke off its reply", "model_unavailable", transient=True, is_billed=True)


def garbled() -> Fault:
    return Fault("sent a reply that cannot be read", BadModelReply.code, transient=True, is_billed=True)


def out_of_room() -> Fault:
    return Fault("used up the longest reply that it allows on thinking", "model_out_of_room")


def filtered() -> Fault:
    return Fault("refused the text under a content filter", ContentRefused.code, is_filtered=True)


def overflow() -> Fault:
    return Fault("found the request too long; lower --context-tokens", ContextOverflow.code)


def refusal(status: int, wording: str, headers: Mapping[str, str] | None = None) -> Fault:
    """Return the fault that an HTTP status and the provider's explanation stand for."""
    wording = wording[:_WORDING_CHARS]
    fault = _classify(status, wording, headers)
    if fault.is_filtered or (fault.transient and not _LACKS_FEATURE.search(wording)):
        return fault
    topics = {topic for topic, names in _TOPICS.items() if re.search(names, wording, re.IGNORECASE)}
    return replace(fault, topics=frozenset(topics & {"cap"} if fault.code in _ABOUT_SIZE else topics))


def in_stream(error: object) -> Fault:
    """Return the fault for an error that came inside an HTTP 200. Its `code` may be the real status."""
    code = error.get("code") if isinstance(error, dict) else None
    status = code if isinstance(code, int) and 400 <= code < 600 else 500
    return replace(refusal(status, str(error)), is_billed=status >= 500)


def _classify(status: int, wording: str, headers: Mapping[str, str] | None) -> Fault:
    if status == 402 or _NO_CREDIT.search(wording):
        return Fault("has run out of credit at its provider", "model_quota")
    if status == 429:
        return Fault("is rate limited (HTTP 429)", "model_rate_limited", True, _retry_after(headers))
    if status < 500 and _FILTERED.search(wording):
        return filtered()
    if status == 413 or _OVERFLOW.search(wording):
        return overflow()
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(wording)):
        return Fault("was refused: its provider's API key is missing, wrong or not allowed", "model_auth")
    if status == 404:
        return Fault("is not known to its server; check the name and --api-base", "model_not_found")
    if status >= 500 or status in (408, 409):
        cause, is_billed = f"failed at its server (HTTP {status})", status in _GATEWAY_TIMEOUTS
        return Fault(cause, "model_unavailable", True, _retry_after(headers), is_billed=is_billed)
    return Fault(f"rejected the request (HTTP {status})", "model_rejected")


def _retry_after(headers: Mapping[str, str] | None) -> float:
    seconds = (headers or {}).get("retry-after", "")
    return float(seconds) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", seconds) else 0.0
