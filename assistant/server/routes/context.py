"""The route that gives a prompt: a preview of the server's own, or one for the caller's model."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field, StrictInt

from assistant import limits
from assistant.server.dependencies import CallerDep, CleanText, Id, OwnerDep, ServiceDep, TimeZoneDep
from assistant.server.views.shape import Shape, ShapedLike
from assistant.server.views.sources import Source
from memory.errors import InvalidInput
from memory.language.time_zones import TimeZone
from memory.llm.model import ChatMessage, Json
from memory.llm.pictures import with_content_parts
from memory.prompt.layout import Context

router = APIRouter(prefix="/v1", tags=["conversations"])


class ContextRequest(BaseModel, json_schema_extra={"examples": [{"text": "...", "max_tokens": 2000}]}):
    text: CleanText | None = Field(None, description="The user's message. By default, the one added last.")
    max_tokens: StrictInt | None = Field(
        None, le=limits.CONTEXT_TOKENS, description="The most that the messages may hold, in cl100k tokens."
    )
    instructions: Annotated[CleanText, Field(max_length=limits.INSTRUCTIONS_CHARS)] | None = Field(
        None, description="The system prompt, in place of the server's."
    )
    time_zone: TimeZone | None = None


class Prompt(Shape):
    messages: list[Json]
    """In OpenAI's format."""
    tokens: int
    budget: int
    parts: dict[str, int]
    """The tokens of each part of the prompt."""
    sources: list[Source]


@router.post("/conversations/{conversation}/context")
async def context(
    service: ServiceDep,
    caller: CallerDep,
    owner: OwnerDep,
    conversation: Id,
    body: ContextRequest,
    zone: TimeZoneDep,
) -> Annotated[Json, ShapedLike(Prompt)]:
    """Get the messages to send to your own model. This stores nothing and calls no model.

    With `text` alone, preview instead what the server's model would be sent. Only the service key ever sees
    the server's instructions.
    """
    conversations, zone, is_operator = service.conversations, body.time_zone or zone, caller.kind == "service"
    if body.text is not None and body.max_tokens is None and body.instructions is None:
        history = await conversations.preview_history(owner, conversation, body.text, zone)
        history.question.details = (history.question.details or {}) | caller.question_details
        prompt = await service.assistant.preview(history)
        shown = with_content_parts(prompt.messages)
        return _described(prompt, shown if is_operator else shown[1:], conversations.budget.total)

    if not is_operator and (body.max_tokens or 0) > limits.TOKEN_CONTEXT_TOKENS:
        raise InvalidInput(f"max_tokens: a token may ask for at most {limits.TOKEN_CONTEXT_TOKENS}.")
    max_tokens = conversations.budget.total if body.max_tokens is None else body.max_tokens
    if (instructions := body.instructions) is None:
        instructions = service.persona.instructions.strip() if is_operator else ""
    prompt = await service.own_model_contexts.build(
        owner, conversation, body.text, max_tokens=max_tokens, instructions=instructions, time_zone=zone
    )
    return _described(prompt, prompt.messages, max_tokens)


def _described(prompt: Context, messages: list[ChatMessage], budget: int) -> Json:
    return {
        "messages": messages,
        "tokens": prompt.tokens,
        "budget": budget,
        "parts": prompt.spent,
        "sources": prompt.sources,
    }
