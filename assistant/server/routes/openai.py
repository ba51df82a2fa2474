"""OpenAI's chat completions, which gain memory when they name a conversation."""

from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from pydantic import BeforeValidator

from assistant.server.auth import acting_for, named_owner, quotas_of
from assistant.server.completions import responses
from assistant.server.completions.open_webui import skips_memory
from assistant.server.completions.remembered import answer_turn, as_resent
from assistant.server.completions.request import CompletionRequest
from assistant.server.completions.stateless import answer_once
from assistant.server.dependencies import CallerDep, Id, ServiceDep, TimeZoneDep
from memory.errors import Forbidden, ThreadkeepError
from memory.llm.model import Json

router = APIRouter(prefix="/v1", tags=["OpenAI"])

# Read as UTF-8, so that a header names the same thing as a path or a frame does.
IdHeader = Annotated[
    Id | None, BeforeValidator(lambda value: value.encode("latin-1").decode() or None), Header()
]


@router.get("/models")
async def models(service: ServiceDep) -> Json:
    """List the one model that answers, whichever name a request gives."""
    model = {"id": service.models.main.info.name, "object": "model", "created": 0, "owned_by": "threadkeep"}
    return {"object": "list", "data": [model]}


@router.post("/chat/completions")
async def chat_completions(
    service: ServiceDep,
    caller: CallerDep,
    request: Request,
    body: CompletionRequest,
    zone: TimeZoneDep,
    x_conversation_id: IdHeader = None,
    x_user_id: IdHeader = None,
    x_openwebui_chat_id: IdHeader = None,
    x_openwebui_user_id: IdHeader = None,
) -> Response:
    """Answer a chat in OpenAI's format.

    With a conversation id and an owner, it is a turn with memory. Without the id, nothing is stored.
    """
    conversation = (
        x_conversation_id or x_openwebui_chat_id or (body.metadata and body.metadata.conversation_id)
    )
    named = x_user_id or x_openwebui_user_id or body.user or None
    if named and not (caller.owner or named_owner(request)):  # Otherwise the gate has counted it.
        quotas_of(request).count_request(caller, named)
    if conversation and not (x_openwebui_chat_id and skips_memory(x_openwebui_chat_id, body)):
        owner = acting_for(caller, named, "X-User-Id or `user`")
        # Open WebUI streams a chat with all of its history. Another conversation may span several chats.
        is_whole = conversation == x_openwebui_chat_id and bool(body.stream)
        resent = await as_resent(
            service, caller, (owner, conversation), body, request.headers, is_whole=is_whole, time_zone=zone
        )
        answer = answer_turn(service, owner, conversation, resent)
    elif caller.kind == "service":
        answer = answer_once(service, body, named)
    else:
        raise Forbidden("Only the service key may use the bare model. Send X-Conversation-Id.")
    model = service.models.main.info.name
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return responses.stream_response(answer, model, with_usage=with_usage)
    try:
        return await responses.json_response(answer, model)
    except ThreadkeepError as error:
        return responses.openai_error_response(error)
