"""A request without a conversation: the model gets the client's messages, and nothing is stored."""

import asyncio
import json
from contextlib import aclosing

from assistant.access.metering import charged_to
from assistant.models.assembly.reasoning import REASONING_FIELDS
from assistant.server.completions.reply_stream import ReplyEnd, ReplyStream
from assistant.server.completions.request import CompletionRequest, RequestMessage
from assistant.service import Service
from memory.errors import ContextOverflow
from memory.llm.model import Completion, Json, ModelRequest
from memory.llm.tokens import count_tokens
from memory.messages.log import NewMessage
from tools.answers.estimates import Bill


async def answer_once(service: Service, body: CompletionRequest, payer: str | None) -> ReplyStream:
    """Send the request's messages to the main model and yield its reply, charged to `payer`."""
    sampling, model = body.sampling(), service.models.main
    # Card numbers are masked here as they are on every other way in.
    prepared = await service.log.prepare([NewMessage("", "user", each.text) for each in body.messages])
    messages = [_for_model(each, ready.text) for each, ready in zip(body.messages, prepared, strict=True)]
    tools = body.tools or ()
    request = ModelRequest(
        messages, "reply", body.reply_limit, tools, sampling=sampling, needs_tools=bool(tools)
    )
    if (tokens := await asyncio.to_thread(_count_request_tokens, request)) > model.info.budget:
        raise ContextOverflow(
            f"The request holds {tokens:,} tokens, and the budget is {model.info.budget:,}. "
            "Shorten it, or send X-Conversation-Id to have the server make it fit."
        )
    bill = Bill()
    with charged_to(payer, bill):
        async with aclosing(model.stream(request)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Completion):
                    yield ReplyEnd(piece.text, bill.usage, piece.cut_off, piece.tool_calls, piece.reasoning)
                else:
                    yield piece


def _for_model(message: RequestMessage, text: str) -> Json:
    role = "system" if message.is_instruction else message.role
    given = {"name": message.name, "tool_calls": message.tool_calls, "tool_call_id": message.tool_call_id}
    given |= {name: value for name, value in (message.model_extra or {}).items() if name in REASONING_FIELDS}
    content = None if message.tool_calls and not text else text
    return {"role": role, "content": content} | {name: value for name, value in given.items() if value}


def _count_request_tokens(request: ModelRequest) -> int:
    """Count a request's tokens, including the names and response format that only this route sends."""
    extras = [message["name"] for message in request.messages if "name" in message]
    if shape := request.sampling.get("response_format"):
        extras.append(json.dumps(shape))
    return request.count_tokens() + sum(map(count_tokens, extras))
