"""Reading a request, with whatever it continues, and choosing what answers it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from assistant.server.completions.addressing import Addressing
from assistant.server.responses.earlier import (
    find_previous_turn,
    replay_chain,
    resolve_references,
    without_repeats,
)
from assistant.server.responses.exchange import BareExchange, Exchange, TurnExchange
from assistant.server.responses.fields import invalid
from assistant.server.responses.ids import Storage, new_id
from assistant.server.responses.items import as_messages, check_calls_are_answered, read_items
from assistant.server.responses.output import begun
from assistant.server.responses.request import ResponseRequest
from assistant.server.responses.system_texts import split_system_text, with_system_texts
from memory.llm.model import ChatMessage
from memory.messages.turn_responses import LoggedResponse, system_texts_after


async def open_exchange(addressing: Addressing, request: ResponseRequest) -> Exchange:
    """Check a request and read what it refers to. The model is not asked until the reply is read."""
    service, named = addressing.service, addressing.admit(request.user)
    model, previous = service.models.main.info, request.previous_response_id
    is_operator = addressing.caller.kind == "service"
    owner = addressing.owner(named) if named or not is_operator else None
    items = await asyncio.to_thread(read_items, request.input or ())
    continued = await find_previous_turn(service, owner, previous)
    conversation = _conversation(addressing.conversation(request.named_conversation), continued, request)
    is_kept = not conversation and request.store is not False
    keeper = await service.response_chains.begin(owner) if owner and is_kept else None
    items = without_repeats(items, previous) if previous else items
    new = as_messages(await resolve_references(service, owner, items, in_conversation=bool(conversation)))
    if not new:
        raise invalid("input", "send a text, or at least one item")
    if continued:
        inherited = continued.row.system_texts if is_operator else []
        system_text, spoken = split_system_text(new)
        messages = with_system_texts(system_texts_after(inherited, system_text), _as_one_question(spoken))
    else:
        messages = [*await replay_chain(service, owner, previous), *new] if previous else new
        system_text, _ = split_system_text(messages)
    completion = await addressing.as_meant(await asyncio.to_thread(request.as_completion, messages, model))
    if address := addressing.memory_for(completion, named, conversation):
        response = begun(request, model.name) | {
            "id": new_id(Storage.CONVERSATION),
            "store": True,
            "conversation": {"id": address[1]},
        }
        resent = await addressing.resent(address, completion)
        resent = replace(resent, continues=continued.row.message_id if continued else None)
        return TurnExchange(service, response, address, resent, system_text)
    check_calls_are_answered(messages)
    storage = Storage.CHAIN if keeper else Storage.DECLINED if owner else Storage.NO_OWNER
    response = begun(request, model.name) | {"id": new_id(storage), "store": bool(keeper)}
    return BareExchange(service, response, completion, named, keeper, new)


def _conversation(
    named: str | None, continued: LoggedResponse | None, request: ResponseRequest
) -> str | None:
    """Return the conversation that a request names, itself or through the response that it continues."""
    if not continued:
        return named
    if named and named != continued.conversation:
        raise invalid("previous_response_id", "that response belongs to another conversation")
    if not named and request.store is False:
        raise invalid("store", "the previous response belongs to a conversation, which stores every turn")
    return continued.conversation


def _as_one_question(messages: Sequence[ChatMessage]) -> Sequence[ChatMessage]:
    """Join new messages that are all the user's. Otherwise all but the last would pass for resent history."""
    if {each["role"] for each in messages} != {"user"}:
        return messages
    return [{"role": "user", "content": [part for each in messages for part in each["content"]]}]
