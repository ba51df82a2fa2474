"""OpenAI's models and chat completions, which gain memory when they name a conversation."""

from fastapi import APIRouter, Response

from assistant.server.completions import chat_format
from assistant.server.completions.addressing import AddressingDep
from assistant.server.completions.openai_errors import openai_error_response
from assistant.server.completions.remembered import answer_turn
from assistant.server.completions.request import CompletionRequest
from assistant.server.completions.stateless import answer_once
from assistant.server.dependencies import ServiceDep
from assistant.server.views.openai import ChatCompletion, ListedModel, ModelList
from memory.errors import NotFound, ThreadkeepError

router = APIRouter(prefix="/v1", tags=["OpenAI"])


@router.get("/models")
async def models(service: ServiceDep) -> ModelList:
    """List the one model that answers, whichever name a request gives."""
    return ModelList(data=[ListedModel(id=service.models.main.info.name)])


@router.get("/models/{model:path}")
async def model(service: ServiceDep, model: str) -> ListedModel:
    """Describe the model that is listed. Its id may hold slashes."""
    if model != (name := service.models.main.info.name):
        raise NotFound(
            f"The server's only model is {name!r}. It answers whichever name a request gives.",
            code="model_not_found",
            param="model",
        )
    return ListedModel(id=name)


@router.post("/chat/completions", response_model=ChatCompletion)
async def chat_completions(
    service: ServiceDep, addressing: AddressingDep, body: CompletionRequest
) -> Response:
    """Answer a chat in OpenAI's format.

    With a conversation id and an owner, it is a turn with memory. Without the id, nothing is stored.
    """
    named = addressing.admit(body.user)
    body = await addressing.as_meant(body)
    conversation = addressing.conversation(body.metadata.conversation_id if body.metadata else None)
    if address := addressing.memory_for(body, named, conversation):
        answer = answer_turn(service, *address, await addressing.resent(address, body))
    else:
        answer = answer_once(service, body, named)
    model = service.models.main.info.name
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return chat_format.stream_response(answer, model, with_usage=with_usage)
    try:
        return await chat_format.json_response(answer, model)
    except ThreadkeepError as error:
        return openai_error_response(error)
