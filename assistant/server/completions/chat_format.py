"""Replies in the format of chat completions: one JSON object, or server-sent events."""

import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

import orjson
from fastapi.responses import JSONResponse, Response

from assistant.server.completions.citations import url_citations
from assistant.server.completions.event_stream import EventStream, server_sent
from assistant.server.completions.openai_errors import openai_error_response
from assistant.server.completions.reply_stream import ReplyEnd, ReplyStream
from assistant.server.completions.retractions import without_retractions
from memory.errors import ThreadkeepError
from memory.llm.model import Json


async def json_response(answer: ReplyStream, model: str) -> Response:
    [ending] = [piece async for piece in answer if isinstance(piece, ReplyEnd)]
    message = {"role": "assistant", "content": ending.text or (None if ending.tool_calls else "")}
    choice = _choice(_finish_reason(ending), message=message | _tool_calls(ending) | _annotations(ending))
    body = _envelope("chat.completion", model) | {"choices": [choice], "usage": _usage(ending)}
    return JSONResponse(body | _extension(ending))


def stream_response(answer: ReplyStream, model: str, *, with_usage: bool) -> Response:
    return EventStream(_events(answer, model, with_usage), openai_error_response, _failure_event)


def _failure_event(error: ThreadkeepError) -> bytes:
    return server_sent(bytes(openai_error_response(error).body))


async def _events(answer: ReplyStream, model: str, with_usage: bool) -> AsyncGenerator[bytes, None]:
    envelope = _envelope("chat.completion.chunk", model)
    role = {"role": "assistant"}

    def event(**fields: object) -> bytes:
        return server_sent(orjson.dumps(envelope | fields))

    async with aclosing(without_retractions(answer)) as pieces:
        async for piece in pieces:
            if isinstance(piece, str):
                yield event(choices=[_choice(None, delta=role | {"content": piece})])
                role = {}
                continue
            if calls := _tool_calls(piece):
                yield event(choices=[_choice(None, delta=role | calls)])
                role = {}
            yield event(
                choices=[_choice(_finish_reason(piece), delta=role | _annotations(piece))],
                **_extension(piece),
            )
            if with_usage:
                yield event(choices=[], usage=_usage(piece))
    yield server_sent(b"[DONE]")


def _envelope(kind: str, model: str) -> Json:
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": kind,
        "created": int(time.time()),
        "model": model,
    }


def _choice(finish_reason: str | None, **content: Json) -> Json:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}


def _finish_reason(ending: ReplyEnd) -> str:
    return "length" if ending.cut_off else "tool_calls" if ending.tool_calls else "stop"


def _tool_calls(ending: ReplyEnd) -> Json:
    calls = [
        {"index": at, "id": call.id, "type": "function"}
        | {"function": {"name": call.name, "arguments": call.arguments}}
        | call.signatures
        for at, call in enumerate(ending.tool_calls)
    ]
    return {"tool_calls": calls} | ending.reasoning if calls else {}


def _annotations(ending: ReplyEnd) -> Json:
    links = [{"type": "url_citation", "url_citation": each} for each in url_citations(ending)]
    return {"annotations": links} if links else {}


def _usage(ending: ReplyEnd) -> Json:
    usage = ending.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }


def _extension(ending: ReplyEnd) -> Json:
    """Return the `threadkeep` field that a reply with memory adds to OpenAI's format."""
    return {"threadkeep": ending.stored} if ending.stored else {}
