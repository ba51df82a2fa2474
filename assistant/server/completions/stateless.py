"""A request without a conversation: the model gets the client's messages, and nothing is stored."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from dataclasses import replace

from assistant.access.metering import charged_to
from assistant.chat.unseen_pictures import unseen_notice
from assistant.models.assembly.reasoning import REASONING_FIELDS
from assistant.server.completions.pictures import read_pictures
from assistant.server.completions.reply_stream import ReplyEnd, ReplyStream
from assistant.server.completions.request import CompletionRequest, RequestMessage
from assistant.server.completions.truncation import without_oldest
from assistant.service import Service
from memory.errors import ContextOverflow
from memory.llm.budget import Budget
from memory.llm.model import ChatMessage, Completion, Json, ModelInfo, ModelRequest, message_tokens
from memory.llm.pictures import NOT_SHOWN, Picture, joined_content, keeping_pictures, pictures_in
from memory.llm.tokens import count_tokens
from memory.messages.calls import argument_details
from memory.messages.log import MessageLog, NewMessage
from memory.pictures.decoding import scaled_to
from tools.answers.estimates import Bill


async def answer_once(
    service: Service, body: CompletionRequest, payer: str | None, *, may_truncate: bool = False
) -> ReplyStream:
    """Send the request's messages to the main model and yield its reply, charged to `payer`."""
    sampling, model = body.sampling(), service.models.main
    messages, tools = await _for_model(service, body.messages), body.tools or ()
    request = ModelRequest(
        messages, "reply", body.reply_limit, tools, sampling=sampling, needs_tools=bool(tools)
    )
    request = await asyncio.to_thread(_within_budget, request, model.info, may_truncate)
    bill = Bill()
    with charged_to(payer, bill):
        async with aclosing(model.stream(request)) as pieces:
            async for piece in pieces:
                if not isinstance(piece, Completion):
                    yield piece
                    continue
                if notice := _unseen_notice(body.messages[-1], request, piece):
                    yield notice
                yield ReplyEnd(
                    piece.text + notice, bill.usage, piece.cut_off, piece.tool_calls, piece.reasoning
                )


def _unseen_notice(last: RequestMessage, request: ModelRequest, reply: Completion) -> str:
    """Return the notice of pictures that the model did not see, unless a program will parse the reply."""
    if reply.tool_calls or "response_format" in request.sampling:
        return ""
    return unseen_notice(len(last.picture_urls), pictures_in(request.messages[-1:]), reply, last.text)


async def _for_model(service: Service, messages: Sequence[RequestMessage]) -> list[ChatMessage]:
    """Return the messages as the model gets them, with a note for each picture that was not read."""
    # Card numbers are masked here as they are on every other way in.
    by_message = [each.pieces if each.picture_urls else [each.text] for each in messages]
    texts = [
        NewMessage("", "user", each) for pieces in by_message for each in pieces if isinstance(each, str)
    ]
    masked = (each.text for each in await service.log.prepare(texts))
    await mask_arguments(service.log, (call for each in messages for call in each.tool_calls or ()))
    earlier = [url for each in messages[:-1] for url in each.picture_urls]
    pictures = await read_pictures(messages[-1].picture_urls, earlier)
    return [
        _chat_message(
            message,
            [next(masked) if isinstance(each, str) else pictures.get(each.url, NOT_SHOWN) for each in pieces],
        )
        for message, pieces in zip(messages, by_message, strict=True)
    ]


async def mask_arguments(log: MessageLog, calls: Iterable[Json]) -> None:
    """Mask the card numbers in the arguments of a client's calls, in place."""
    functions = [
        function
        for call in calls
        if isinstance(function := call.get("function"), dict) and isinstance(function.get("arguments"), str)
    ]
    masked = await log.prepare([NewMessage("", "assistant", each["arguments"]) for each in functions])
    for function, arguments in zip(functions, masked, strict=True):
        if arguments.text != function["arguments"]:
            # A number without quotes is no longer JSON, and providers reject that.
            function["arguments"] = argument_details(arguments.text)["arguments"]


def _chat_message(message: RequestMessage, pieces: Sequence[str | Picture]) -> ChatMessage:
    role = "system" if message.is_instruction else message.role
    given = {"name": message.name, "tool_calls": message.tool_calls, "tool_call_id": message.tool_call_id}
    given |= {name: value for name, value in (message.model_extra or {}).items() if name in REASONING_FIELDS}
    content = {"content": None} if message.tool_calls and not any(pieces) else joined_content(pieces)
    return {"role": role} | content | {name: value for name, value in given.items() if value}


def _within_budget(request: ModelRequest, info: ModelInfo, may_truncate: bool) -> ModelRequest:
    """Make a request's pictures fit the budget, or raise `ContextOverflow`. This blocks.

    They are scaled down first. Then the oldest give way to a note, but not those of the last message.
    With `may_truncate`, the oldest messages go last of all.
    """
    if not info.sees_pictures:
        request = replace(request, messages=keeping_pictures(request.messages, ()))
    tokens = _count_request_tokens(request)
    if tokens > info.budget and pictures_in(request.messages):
        messages = [_with_smaller_pictures(each, Budget(info.budget)) for each in request.messages]
        tokens = _count_request_tokens(replace(request, messages=messages))
        for at, message in enumerate(messages[:-1]):
            if tokens > info.budget and "pictures" in message:
                [messages[at]] = keeping_pictures([message], (), NOT_SHOWN)
                tokens += message_tokens(messages[at]) - message_tokens(message)
        request = replace(request, messages=messages)
    if tokens > info.budget and may_truncate:
        messages, saved = without_oldest(request.messages, tokens - info.budget)
        request, tokens = replace(request, messages=messages), tokens - saved
    if tokens > info.budget:
        raise ContextOverflow(
            f"The request holds {tokens:,} tokens, and the budget is {info.budget:,}. "
            "Shorten it, or send X-Conversation-Id to have the server make it fit."
        )
    return request


def _with_smaller_pictures(message: ChatMessage, budget: Budget) -> ChatMessage:
    if not (pictures := message.get("pictures")):
        return message
    return message | {"pictures": [scaled_to(each, budget.each_picture(len(pictures))) for each in pictures]}


def _count_request_tokens(request: ModelRequest) -> int:
    """Count a request's tokens, including the names that only this route sends."""
    extras = [message["name"] for message in request.messages if "name" in message]
    return request.count_tokens() + sum(map(count_tokens, extras))
