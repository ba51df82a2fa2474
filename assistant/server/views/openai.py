"""The responses in OpenAI's formats, with the fields that this server fills."""

from typing import Annotated, Literal

from assistant.server.views.shape import Shape, ShapedLike
from assistant.server.views.sources import Source
from memory.llm.model import Json


class ListedModel(Shape):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "threadkeep"


class ModelList(Shape):
    object: Literal["list"] = "list"
    data: list[ListedModel]


class StoredTurn(Shape):
    message_id: str
    """The id under which the question is stored."""
    reply_id: str | None
    """Null while the reply waits for the results of your tools."""
    sources: list[Source]


class ChoiceMessage(Shape, extra="allow"):
    role: Literal["assistant"]
    content: str | None
    tool_calls: list[Json] | None = None
    annotations: list[Json] | None = None
    """A `url_citation` for each cited document that has an address."""


class Choice(Shape):
    index: int
    message: ChoiceMessage
    logprobs: None
    finish_reason: Literal["stop", "length", "tool_calls"]


class CompletionUsage(Shape):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int]


class ChatCompletion(Shape):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[Choice]
    usage: CompletionUsage
    threadkeep: StoredTurn | None = None
    """There if the turn had memory."""


class ResponseUsage(Shape):
    input_tokens: int
    input_tokens_details: dict[str, int]
    output_tokens: int
    output_tokens_details: dict[str, int]
    total_tokens: int


class ModelResponse(Shape, extra="allow"):
    """It also echoes the parameters of its request."""

    id: str
    object: Literal["response"]
    created_at: int
    status: Literal["completed", "incomplete"]
    model: str
    output: list[Json]
    """Items of the types `message`, `reasoning` and `function_call`."""
    incomplete_details: Json | None
    """Set if the reply ran into its token limit."""
    usage: ResponseUsage
    threadkeep: StoredTurn | None = None
    """There if the turn had memory."""


class DeletedResponse(Shape):
    id: str
    object: Literal["response"] = "response"
    deleted: bool = True


ModelResponseView = Annotated[Json, ShapedLike(ModelResponse)]
