"""A request of the Responses API, and the chat completion that asks for the same."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import orjson
from pydantic import BeforeValidator, Field, ModelWrapValidatorHandler, ValidationError, model_validator

from assistant import limits
from assistant.server.completions.openai_errors import in_openai_terms
from assistant.server.completions.request import MAX_MESSAGES, CompletionRequest, unsupported_parameter
from assistant.server.dependencies import CleanText, Id
from assistant.server.responses.fields import Fields, invalid, invalid_field
from assistant.server.responses.tools import chat_tools
from memory.errors import ThreadkeepError
from memory.llm.model import ChatMessage, Json, ModelInfo

_RENAMED = {
    "messages": "input",
    "response_format": "text.format",
    "reasoning_effort": "reasoning.effort",
    "max_tokens": "max_output_tokens",
}
_CHAT_NAME = re.compile(r"\A(?:messages|max_tokens)(?=:)|\b(?:response_format|reasoning_effort)\b")
_LEAST_EFFORTS = ("none", "minimal", "low")
_ID_CHARS = 8 * limits.ID_CHARS
_Metadata = dict[Annotated[CleanText, Field(max_length=64)], Annotated[CleanText, Field(max_length=512)]]


def _as_items(given: Any) -> Any:
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _as_id(given: Any) -> Any:
    return given.get("id", "") if isinstance(given, dict) else given


class Reasoning(Fields):
    ignored = frozenset({"summary", "generate_summary", "context"})
    defaults: ClassVar[Json] = {"mode": "standard"}

    effort: CleanText | None = None


class TextFormat(Fields):
    type: Literal["text", "json_object", "json_schema"]
    name: CleanText | None = None
    description: CleanText | None = None
    schema_: Json | None = Field(default=None, alias="schema")
    strict: bool | None = None

    def as_response_format(self) -> Json:
        if self.type != "json_schema":
            return {"type": self.type}
        if self.name is None or self.schema_ is None:
            raise invalid("text.format", "the type 'json_schema' needs a `name` and a `schema`")
        described = self.model_dump(exclude={"type"}, exclude_none=True, by_alias=True)
        return {"type": self.type, "json_schema": described}


class Text(Fields):
    format: TextFormat | None = None
    verbosity: Literal["low", "medium", "high"] | None = Field(default=None, description="It has no effect.")


class ResponseRequest(Fields, json_schema_extra={"examples": [{"input": "..."}]}):
    # These concern OpenAI's own billing, logs, caches and hosted tools.
    ignored = frozenset(
        {"service_tier", "safety_identifier", "stream_options", "max_tool_calls"}
        | {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
    )
    defaults: ClassVar[Json] = {"background": False, "top_logprobs": 0, "context_management": []}

    input: Annotated[list[Json], BeforeValidator(_as_items)] | None = Field(
        default=None, max_length=MAX_MESSAGES, description="A list of items, or the user's text."
    )
    instructions: CleanText | None = None
    model: str | None = Field(default=None, description="Any name. The server's own model answers.")
    user: CleanText | None = Field(default=None, description="The owner, if there is no X-User-Id.")
    conversation: Annotated[Id | None, BeforeValidator(_as_id)] = None
    previous_response_id: Annotated[CleanText, Field(max_length=_ID_CHARS)] | None = None
    metadata: Annotated[_Metadata, Field(max_length=16)] | None = None
    store: bool | None = None
    stream: bool | None = None
    include: list[str] | None = None
    truncation: Literal["auto", "disabled"] | None = None
    max_output_tokens: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    temperature: float | None = None
    top_p: float | None = None
    reasoning: Reasoning | None = None
    text: Text | None = None
    tools: list[Json] | None = None
    tool_choice: Any = None
    parallel_tool_calls: bool | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _naming_fields(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            request = validate(given)
        except ValidationError as error:
            raise invalid_field(error, "") from None
        parts = {
            "": request,
            "reasoning": request.reasoning,
            "text": request.text,
            "text.format": request.format,
        }
        for path, part in parts.items():
            if part:
                part.refuse_unknown(path)
        for name, value in request.model_dump(include={"tools", "tool_choice", "text"}).items():
            try:
                orjson.dumps(value)  # A response echoes these.
            except TypeError:
                raise invalid(name, "it holds half a character, or an integer beyond 64 bits") from None
        # The other values ask for reasoning, which always comes, or for details of hosted tools.
        if "message.output_text.logprobs" in (request.include or ()):
            raise unsupported_parameter("include", "logprobs are not supported")
        return request

    @property
    def format(self) -> TextFormat | None:
        return self.text.format if self.text else None

    @property
    def named_conversation(self) -> str | None:
        """The conversation that the body names, in this API's way or in that of chat completions."""
        return self.conversation or (self.metadata or {}).get("conversation_id")

    def as_completion(self, messages: Sequence[ChatMessage], model: ModelInfo) -> CompletionRequest:
        """Return the chat completion that has these messages, and this request's instructions and options."""
        effort = self.reasoning.effort if self.reasoning else None
        instructions = [{"role": "system", "content": self.instructions}] if self.instructions else []
        fields = self.model_dump(include={"stream", "temperature", "top_p", "parallel_tool_calls"}) | {
            "messages": [*instructions, *map(_with_plain_text, messages)],
            "metadata": {"conversation_id": self.named_conversation},
            "max_tokens": self.max_output_tokens,
            # Agents ask for little thinking by default, and a model that cannot think gives them that.
            "reasoning_effort": None if effort in _LEAST_EFFORTS and not model.thinks else effort,
            "response_format": self.format.as_response_format() if self.format else None,
        }
        try:
            return CompletionRequest.model_validate(fields | chat_tools(self.tools or (), self.tool_choice))
        except ValidationError as error:
            raise invalid_field(error, "") from None


def _with_plain_text(message: ChatMessage) -> ChatMessage:
    """Return a message with a lone text as its content, which is much quicker to check than a list."""
    match message["content"]:
        case [{"text": text}]:
            return message | {"content": text}
    return message


def in_responses_terms(error: ThreadkeepError) -> ThreadkeepError:
    """Return an error of a chat completion with this API's names for its parameters."""
    error = in_openai_terms(error)
    message = _CHAT_NAME.sub(lambda found: _RENAMED[found[0]], error.message)
    details = dict(error.details)
    if "param" in details:
        details["param"] = _RENAMED.get(details["param"], details["param"])
    return type(error)(message, code=error.code, **details)
