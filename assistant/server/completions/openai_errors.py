"""Errors as OpenAI's clients expect them."""

from fastapi.responses import Response

from assistant.server.errors import error_response
from memory.errors import Conflict, ContextOverflow, InvalidInput, ThreadkeepError


def openai_error_response(error: ThreadkeepError) -> Response:
    """Return an error as a response that OpenAI's clients understand."""
    response = error_response(in_openai_terms(error))
    if isinstance(error, Conflict):
        # OpenAI's clients retry a 409, which could store a deleted message again as a new one.
        response.headers["x-should-retry"] = "false"
    return response


def in_openai_terms(error: ThreadkeepError) -> ThreadkeepError:
    if isinstance(error, ContextOverflow):
        return InvalidInput(error.message, code="context_length_exceeded", param="messages")
    return error
