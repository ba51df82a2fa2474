"""A reply as a response object and its output items."""

import time

from assistant.server.completions.citations import url_citations
from assistant.server.completions.reply_stream import ReplyEnd
from assistant.server.responses import carried
from assistant.server.responses.ids import item_id
from assistant.server.responses.request import ResponseRequest
from memory.llm.model import Json

_ECHOED = {"instructions", "max_output_tokens", "previous_response_id", "temperature", "top_p", "user"}


def begun(request: ResponseRequest, model: str) -> Json:
    """Return a response that has no id and no output yet, with the parameters that it echoes."""
    shape = request.format.model_dump(by_alias=True, exclude_none=True) if request.format else None
    return request.model_dump(include=_ECHOED) | {
        "object": "response",
        "created_at": int(time.time()),
        "status": "in_progress",
        "model": model,
        "output": [],
        "usage": None,
        "error": None,
        "incomplete_details": None,
        "background": False,
        "metadata": request.metadata or {},
        "parallel_tool_calls": request.parallel_tool_calls is not False,
        "reasoning": {"effort": request.reasoning.effort if request.reasoning else None, "summary": None},
        "text": {"format": shape or {"type": "text"}},
        "tool_choice": request.tool_choice or "auto",
        "tools": request.tools or [],
        "truncation": request.truncation or "disabled",
    }


def finished(response: Json, ending: ReplyEnd) -> Json:
    """Return a begun response with its output, usage and final status."""
    usage = ending.usage
    return with_output(response, ending) | {
        "status": _status(ending),
        "completed_at": None if ending.cut_off else int(time.time()),
        "incomplete_details": {"reason": "max_output_tokens"} if ending.cut_off else None,
        "usage": {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input_tokens + usage.output_tokens,
        },
    }


def with_output(response: Json, ending: ReplyEnd) -> Json:
    """Return a response with the fields that hold its reply."""
    extension = {"threadkeep": ending.stored} if ending.stored else {}
    return response | {"output": _output_items(response["id"], ending)} | extension


def _output_items(response_id: str, ending: ReplyEnd) -> list[Json]:
    """Return a reply's items. Its text comes first, since that is streamed before the rest is known."""
    items = []
    if ending.text or not ending.tool_calls:
        links = [{"type": "url_citation"} | each for each in url_citations(ending)]
        items.append(message_item(response_id, _status(ending), [text_part(ending.text, links)]))
    if packed := carried.pack(ending):
        items.append(
            {
                "id": item_id("rs", response_id),
                "type": "reasoning",
                "summary": [],
                "encrypted_content": packed,
            }
        )
    return items + [
        {"id": item_id(f"fc_{at}", response_id), "type": "function_call", "status": _status(ending)}
        | {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        for at, call in enumerate(ending.tool_calls)
    ]


def message_item(response_id: str, status: str, content: list[Json]) -> Json:
    id = item_id("msg", response_id)
    return {"id": id, "type": "message", "role": "assistant", "status": status, "content": content}


def text_part(text: str, annotations: list[Json]) -> Json:
    return {"type": "output_text", "text": text, "annotations": annotations, "logprobs": []}


def _status(ending: ReplyEnd) -> str:
    return "incomplete" if ending.cut_off else "completed"
