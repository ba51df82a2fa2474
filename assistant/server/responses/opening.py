"""Reading a request, with whatever it continues, and choosing what answers it."""

from assistant.server.completions.addressing import Addressing
from assistant.server.responses.earlier import replay_chain, resolve_references, without_repeats
from assistant.server.responses.exchange import BareExchange, Exchange, TurnExchange
from assistant.server.responses.ids import Storage, new_id
from assistant.server.responses.items import as_messages, check_calls_are_answered, read_items
from assistant.server.responses.output import begun
from assistant.server.responses.request import ResponseRequest


async def open_exchange(addressing: Addressing, request: ResponseRequest) -> Exchange:
    """Check a request and read what it refers to. The model is not asked until the reply is read."""
    service, named = addressing.service, addressing.admit(request.user)
    model, previous = service.models.main.info, request.previous_response_id
    owner = addressing.owner(named) if named or addressing.caller.kind != "service" else None
    items = read_items(request.input or ())
    conversation = addressing.conversation(request.named_conversation)
    is_kept = not conversation and request.store is not False
    keeper = await service.response_chains.begin(owner) if owner and is_kept else None
    items = await resolve_references(service, owner, without_repeats(items, previous) if previous else items)
    new = as_messages(items)
    messages = [*await replay_chain(service, owner, previous), *new] if previous else new
    completion = await addressing.as_meant(request.as_completion(messages, model))
    if address := addressing.memory_for(completion, named, conversation):
        response = begun(request, model.name) | {
            "id": new_id(Storage.CONVERSATION),
            "store": True,
            "conversation": {"id": address[1]},
        }
        return TurnExchange(service, response, address, await addressing.resent(address, completion))
    check_calls_are_answered(messages)
    storage = Storage.CHAIN if keeper else Storage.DECLINED if owner else Storage.NO_OWNER
    response = begun(request, model.name) | {"id": new_id(storage), "store": bool(keeper)}
    return BareExchange(service, response, completion, named, keeper, new)
