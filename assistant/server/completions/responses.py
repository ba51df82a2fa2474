"""Replies and errors in OpenAI's format: one JSON object, or server-sent events."""

import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

import orjson
from fastapi.responses import JSONResponse, Response

from assistant.server.completions.event_stream import EventStream
from assistant.server.completions.reply_stream import ReplyEnd, ReplyStream
from assistant.server.errors import error_response
from memory.errors import Conflict, ContextOverflow, InvalidInput, ModelError, ThreadkeepError
from memory.llm.model import Json, Restart
from memory.store.citations import cited_document


async def json_response(answer: ReplyStream, model: str) -> Response:
    [ending] = [piece async for piece in answer if isinstance(piece, ReplyEnd)]
    message = {"role": "assistant", "content": ending.text or (None if ending.tool_calls else "")}
    choice = _choice(_finish_reason(ending), message=message | _tool_calls(ending) | _annotations(ending))
    body = _envelope("chat.completion", model) | {"choices": [choice], "usage": _usage(ending)}
    return JSONResponse(body | _extension(ending))


def stream_response(answer: ReplyStream, model: str, *, with_usage: bool) -> Response:
    return EventStream(_events(answer, model, with_usage), openai_error_response)


def openai_error_response(error: ThreadkeepError) -> Response:
    """Return an error as a response that OpenAI's clients understand."""
    response = error_response(_in_openai_terms(error))
    if isinstance(error, Conflict):
        # OpenAI's clients retry a 409, which could store a deleted message again as a new one.
        response.headers["x-should-retry"] = "false"
    return response


async def _events(answer: ReplyStream, model: str, with_usage: bool) -> AsyncGenerator[bytes, None]:
    envelope = _envelope("chat.completion.chunk", model)
    role = {"role": "assistant"}

    def event(**fields: object) -> bytes:
        return orjson.dumps(envelope | fields)

    async with aclosing(_without_retractions(answer)) as pieces:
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
    yield b"[DONE]"


async def _without_retractions(answer: ReplyStream) -> AsyncGenerator[str | ReplyEnd, None]:
    """Yield a reply's text without restarts, skipping what a restarted model says again.

    Sent text cannot be taken back, so the stream fails if the new reply does not begin with it.
    """
    sent: list[str] = []
    to_repeat = ""
    async with aclosing(answer):
        async for piece in answer:
            if isinstance(piece, Restart | ReplyEnd):
                to_repeat = "".join(sent)
            text = piece if isinstance(piece, str) else piece.text if isinstance(piece, ReplyEnd) else ""
            is_short = isinstance(piece, ReplyEnd) and len(text) < len(to_repeat)
            if is_short or text[: len(to_repeat)] != to_repeat[: len(text)]:
                raise ModelError(
                    "The model had to start its reply again, so the text sent so far is void. Ask again.",
                    code="reply_restarted",
                )
            new, to_repeat = text[len(to_repeat) :], to_repeat[len(text) :]
            if new:
                sent.append(new)
                yield new
            if isinstance(piece, ReplyEnd):
                yield piece


def _in_openai_terms(error: ThreadkeepError) -> ThreadkeepError:
    if isinstance(error, ContextOverflow):
        return InvalidInput(error.message, code="context_length_exceeded", param="messages")
    return error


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
    """Return the cited documents that have a URL as OpenAI's `url_citation`s.

    Each spans the source's first mark, such as [1], or the whole reply if that has none.
    """
    links = []
    for source in ending.stored.get("sources", ()):
        if cited_document(source) and source.get("url") and source.get("matched", True):
            start = ending.text.find(mark := f"[{source['number']}]")
            start, end = (start, start + len(mark)) if start >= 0 else (0, len(ending.text))
            link = {"url": source["url"], "title": source["title"] or source["filename"]}
            links.append(link | {"start_index": start, "end_index": end})
    return (
        {"annotations": [{"type": "url_citation", "url_citation": each} for each in links]} if links else {}
    )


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
