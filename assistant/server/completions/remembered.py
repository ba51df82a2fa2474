"""A request with a conversation: its last message becomes a turn, as one from any other client does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from assistant.access.keys import Caller
from assistant.delivery.events import Accepted, BranchChanged, Delta, Done, Failure, Posted, message_json
from assistant.delivery.hub import Cancel, ConversationAddress, Hub
from assistant.server.auth import speaker_name
from assistant.server.completions.pictures import picture_ids, read_pictures
from assistant.server.completions.reply_stream import ReplyEnd, ReplyStream
from assistant.server.completions.request import CompletionRequest, RequestMessage, unsupported_parameter
from assistant.service import Service
from memory.errors import (
    Conflict,
    ContextOverflow,
    Forbidden,
    InvalidInput,
    ModelError,
    RateLimited,
    ThreadkeepError,
)
from memory.llm.model import RESTART, Usage
from memory.llm.pictures import Picture
from memory.messages.log import NewMessage
from memory.pictures.store import MAX_PICTURES
from memory.resent.reconciler import Reconciled, Resent

_ERROR_CLASSES: dict[str, type[ThreadkeepError]] = {
    "unsupported_parameter": InvalidInput,
    "context_overflow": ContextOverflow,
    "deleted": Conflict,
    "spend_limit": RateLimited,
    "internal_error": ThreadkeepError,
}


async def answer_turn(service: Service, owner: str, conversation: str, request: Resent) -> ReplyStream:
    """Store the request's last message as a turn, and yield its reply.

    Leaving early does not stop the reply: it is stored, and a retry gets it.
    """
    budget = service.conversations.budget
    with service.feed(owner) as feed:
        async with service.reconciler.reconciling(owner, conversation, request, budget) as reconciled:
            _publish_changes(service.hub, owner, reconciled)
            await feed.send(conversation, question := reconciled.question)
        async for event in feed:
            match event:
                case Accepted(reply=False):
                    raise _handed_off()
                case Delta(reply_to=question.id):
                    if event.offset == 0:
                        yield RESTART
                    yield event.text
                case Done(reply_to=question.id, message={"status": "cancelled"}):
                    # No `finish_reason` says this, and "stop" would pass half a reply off as whole.
                    if (await service.handoffs.state(owner, conversation))["state"] == "agent":
                        raise _handed_off()
                    raise Conflict("Another client stopped the reply.", code="cancelled")
                case Done(reply_to=question.id):
                    yield _ending(event)
                    return
                case Failure(reply_to=question.id):
                    kind = _ERROR_CLASSES.get(event.code, ModelError)
                    raise kind(event.message, code=event.code, **event.details)


async def as_resent(
    service: Service,
    caller: Caller,
    address: ConversationAddress,
    body: CompletionRequest,
    headers: Mapping[str, str],
    *,
    is_whole: bool,
    time_zone: str | None,
) -> Resent:
    """Convert a request to a resent history and its new message, or raise if memory cannot serve it."""
    sampling = body.sampling()
    if body.tools or any(each.role == "tool" or each.tool_calls for each in body.messages):
        raise unsupported_parameter(
            "tools", "with memory the server runs the tools; leave out the conversation id"
        )
    if "response_format" in sampling:
        raise unsupported_parameter(
            "response_format", "not supported with memory; leave out the conversation id"
        )
    spoken = [each for each in body.messages if not each.is_instruction]
    if not spoken or spoken[-1].role != "user" or not (spoken[-1].text.strip() or spoken[-1].picture_urls):
        raise InvalidInput(
            "messages: with memory, the last one must be the user's, with text or a picture.",
            param="messages",
        )
    instructions = "\n\n".join(each.text for each in body.messages if each.is_instruction).strip()
    if instructions and caller.kind != "service":
        raise Forbidden("messages: only the service key may send system messages.", param="messages")
    [masked] = await service.log.prepare([NewMessage("", "system", instructions)])
    longest = body.reply_limit
    if longest and caller.kind != "service":
        longest = min(longest, service.models.main.info.reply_tokens)
    options = {"instructions": masked.text, "sampling": sampling, "max_tokens": longest}
    details = {"options": {name: value for name, value in options.items() if value}}
    ids, enclosed = await _pictures_of(service, address, spoken)
    *history, question = (
        NewMessage(
            "",
            "user" if each.role == "user" else "assistant",
            each.text,
            speaker_name(caller, each.name) if each.role == "user" else each.name,
            time_zone=time_zone,
            pictures=[ids[url] for url in each.picture_urls[:MAX_PICTURES]],
            enclosed=enclosed,
        )
        for each in spoken
    )
    return Resent(
        [each for each in history if not each.is_empty],
        replace(question, details=details),
        may_import=caller.kind == "service",
        is_retry=headers.get("x-stainless-retry-count", "0") != "0",
        is_whole=is_whole,
        request_key=headers.get("idempotency-key"),
    )


async def _pictures_of(
    service: Service, address: ConversationAddress, messages: Sequence[RequestMessage]
) -> tuple[dict[str, str], dict[str, Picture | None]]:
    """Return the id of each picture by its address, and the pictures to store by their id.

    Those of the history are decoded only if the conversation lacks them.
    """
    last, earlier = messages[-1].picture_urls, [url for each in messages[:-1] for url in each.picture_urls]
    ids, newest = await picture_ids([*earlier, *last]), earlier[-MAX_PICTURES:]
    stored = await service.pictures.stored_ids(*address, [ids[url] for url in newest])
    read = await read_pictures(last, [url for url in newest if ids[url] not in stored])
    return ids, {id: read.get(url) for url, id in ids.items()}


def _publish_changes(hub: Hub, owner: str, reconciled: Reconciled) -> None:
    """Tell the conversation's other clients what the request edited, superseded or imported."""
    conversation = reconciled.conversation.id
    address = (owner, conversation)
    if reconciled.edited:
        hub.signal(Cancel(address, [reconciled.edited]))
    if changed := reconciled.changed:
        superseded = [id for id in changed if changed[id]]
        restored = [id for id in changed if not changed[id]]
        hub.publish(address, BranchChanged(conversation, superseded, restored))
    for message in reconciled.imported:
        hub.publish(address, Posted(conversation, message_json(message)))


def _handed_off() -> Conflict:
    return Conflict("The message is stored, and a person will answer it.", code="handed_off")


def _ending(done: Done) -> ReplyEnd:
    stored = {"message_id": done.reply_to, "reply_id": done.message["id"], "sources": done.sources}
    return ReplyEnd(
        done.message["text"], Usage(**done.usage), bool(done.message.get("cut_off")), stored=stored
    )
