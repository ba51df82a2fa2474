"""OpenAI's Responses API, which gains memory when a request names a conversation."""

import orjson
from fastapi import APIRouter, Response

from assistant.server.completions.addressing import AddressingDep
from assistant.server.completions.event_stream import EventStream
from assistant.server.completions.openai_errors import openai_error_response
from assistant.server.completions.reply_stream import ReplyEnd
from assistant.server.completions.request import unsupported_parameter
from assistant.server.dependencies import CleanText, OwnerDep, ServiceDep
from assistant.server.responses import earlier
from assistant.server.responses.events import ResponseEvents
from assistant.server.responses.ids import why_missing
from assistant.server.responses.opening import open_exchange
from assistant.server.responses.request import ResponseRequest, in_responses_terms
from assistant.server.views.openai import DeletedResponse, ModelResponse, ModelResponseView
from memory.errors import NotFound, ThreadkeepError

router = APIRouter(prefix="/v1", tags=["OpenAI"])


@router.post("/responses", response_model=ModelResponse)
async def create_response(addressing: AddressingDep, body: ResponseRequest) -> Response:
    """Answer in the format of OpenAI's Responses API.

    With a conversation it is a turn with memory. With only an owner, it is kept for `previous_response_id`.
    """
    try:
        exchange = await open_exchange(addressing, body)
        if body.stream:
            events = ResponseEvents(exchange)
            return EventStream(events.stream(), _error_response, events.failure)
        [ending] = [piece async for piece in exchange.reply() if isinstance(piece, ReplyEnd)]
        return Response(orjson.dumps(await exchange.finish(ending)), media_type="application/json")
    except ThreadkeepError as error:
        return _error_response(error)


@router.get("/responses/{response}")
async def get_response(
    service: ServiceDep, owner: OwnerDep, response: CleanText, stream: bool = False
) -> ModelResponseView:
    """Return a stored response, without the instructions and tools of its request."""
    if stream:
        raise unsupported_parameter("stream", "a stored response comes only whole")
    if found := await earlier.find_response(service, owner, response):
        return found
    raise _not_found(response, owner)


@router.delete("/responses/{response}")
async def delete_response(service: ServiceDep, owner: OwnerDep, response: CleanText) -> DeletedResponse:
    """Delete a response, with the input that it answered. In a conversation, this erases its whole turn."""
    if await earlier.delete_response(service, owner, response):
        return DeletedResponse(id=response)
    raise _not_found(response, owner)


def _not_found(id: str, owner: str) -> NotFound:
    return NotFound(f"The response was not found: {why_missing(id, owner)}.")


def _error_response(error: ThreadkeepError) -> Response:
    return openai_error_response(in_responses_terms(error))
