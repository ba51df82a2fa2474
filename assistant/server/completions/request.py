"""A request in OpenAI's format, and which of its parameters can be honoured."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from assistant import limits
from assistant.server.dependencies import CleanText, Id
from memory.errors import InvalidInput
from memory.llm.model import Json
from memory.text import clean

MAX_MESSAGES = 20_000

_SAMPLING = {"temperature", "top_p", "stop", "seed", "presence_penalty", "frequency_penalty"}
_SAMPLING |= {"logit_bias", "reasoning_effort", "response_format", "tool_choice", "parallel_tool_calls"}
# These concern OpenAI's own billing, logs and caches.
_NO_EFFECT = {"store", "service_tier", "safety_identifier", "prediction"}
_NO_EFFECT |= {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
# Many clients spell out their defaults, which ask for nothing.
_DEFAULTS: dict[str, Any] = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "modalities": ["text"],
    "verbosity": "medium",
    "functions": [],
    "logit_bias": {},
    "stop": [],
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "response_format": {"type": "text"},
}
_LEFT_OUT = "[A picture, a sound or a file was here, which you cannot be shown.]"
_Penalty = Annotated[float, Field(ge=-2, le=2)]
_TokenLimit = Annotated[int, Field(ge=1, lt=2**31)]


def _as_image_url(given: Any) -> Any:
    return {"url": given} if isinstance(given, str) else given


class ImageUrl(BaseModel):
    url: str


class ContentPart(BaseModel):
    type: str
    text: CleanText = ""
    refusal: CleanText = ""
    # Older clients send the address alone.
    image_url: Annotated[ImageUrl | None, BeforeValidator(_as_image_url)] = None

    @model_validator(mode="after")
    def _has_its_content(self) -> Self:
        if self.type == "text" and "text" not in self.model_fields_set:
            raise ValueError("a part of the type 'text' needs the field `text`")
        if self.type == "image_url" and not self.image_url:
            raise ValueError("a part of the type 'image_url' needs the field `image_url`")
        return self


# Tagged, so that an error is about the form that was sent.
_Content = Annotated[
    Annotated[CleanText, Tag("text")] | Annotated[list[ContentPart], Tag("parts")],
    Discriminator(lambda content: "parts" if isinstance(content, list) else "text"),
]


class RequestMessage(BaseModel):
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: _Content | None = None
    name: Annotated[CleanText, Field(max_length=limits.ID_CHARS)] | None = None
    tool_calls: list[Json] | None = None
    tool_call_id: CleanText | None = None

    @property
    def is_instruction(self) -> bool:
        return self.role in ("system", "developer")

    @property
    def pieces(self) -> list[str | ImageUrl]:
        """The texts and pictures, in order. Only a user's message has pictures; anything else is a note."""
        if not isinstance(self.content, list):
            return [self.content or ""]
        pieces: list[str | ImageUrl] = []
        for part in self.content:
            if part.type == "image_url" and part.image_url and self.role == "user":
                pieces.append(part.image_url)
            else:
                pieces.append({"text": part.text, "refusal": part.refusal}.get(part.type, _LEFT_OUT))
        return pieces

    def check_parts(self) -> None:
        """Raise if a part of the content would be left out."""
        for part in self.content if isinstance(self.content, list) else ():
            if part.type != "text" and not (part.type == "image_url" and self.role == "user"):
                kind = clean(part.type)[:40]
                raise unsupported_parameter(
                    "messages", f"content of the type {kind!r} is not supported for the role {self.role!r}"
                )

    @property
    def text(self) -> str:
        return "\n".join(piece for piece in self.pieces if isinstance(piece, str))

    @property
    def picture_urls(self) -> list[str]:
        return [piece.url for piece in self.pieces if isinstance(piece, ImageUrl)]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Metadata(BaseModel):
    conversation_id: Id | None = None


class CompletionRequest(BaseModel):
    model_config = ConfigDict(
        extra="allow", json_schema_extra={"examples": [{"messages": [{"role": "user", "content": "..."}]}]}
    )

    messages: list[RequestMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    model: str | None = Field(default=None, description="Any name. The server's own model answers.")
    user: CleanText | None = Field(default=None, description="The owner, if there is no X-User-Id.")
    metadata: Metadata | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: _TokenLimit | None = None
    max_completion_tokens: _TokenLimit | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    stop: CleanText | Annotated[list[CleanText], Field(max_length=16)] | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    presence_penalty: _Penalty | None = None
    frequency_penalty: _Penalty | None = None
    logit_bias: dict[CleanText, Annotated[float, Field(ge=-100, le=100)]] | None = None
    reasoning_effort: CleanText | None = None
    response_format: Json | None = None
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None

    @property
    def reply_limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    def sampling(self) -> Json:
        """Return the parameters to pass to the model. Raise for one that would otherwise be ignored."""
        # A client resends what it was once refused, and does not choose what its tools return.
        for message in self.messages:
            if message.is_instruction or (message is self.messages[-1] and message.role != "tool"):
                message.check_parts()
        given = {name: getattr(self, name) for name in _SAMPLING} | (self.model_extra or {})
        asked = {name: value for name, value in given.items() if value not in (None, _DEFAULTS.get(name))}
        if refused := sorted(asked.keys() - _SAMPLING - _NO_EFFECT):
            raise unsupported_parameter(clean(", ".join(refused))[:200], "not supported")
        if not self.tools:
            asked.pop("parallel_tool_calls", None)
            if asked.pop("tool_choice", "auto") not in ("auto", "none"):
                raise InvalidInput("tool_choice: there are no tools to choose from.", param="tool_choice")
        return {name: asked[name] for name in sorted(asked.keys() & _SAMPLING)}


def unsupported_parameter(parameter: str, why: str) -> InvalidInput:
    return InvalidInput(f"{parameter}: {why}.", code="unsupported_parameter", param=parameter)
