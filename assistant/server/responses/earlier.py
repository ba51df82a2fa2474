"""Finding the earlier responses that a request names, by their own id or by that of an item."""

from collections.abc import Collection, Sequence
from itertools import dropwhile

from assistant import limits
from assistant.server.responses.ids import Storage, response_of, storage_of, why_missing
from assistant.server.responses.items import Item, Reference, as_messages, read_items
from assistant.server.responses.logged import as_response
from assistant.service import Service
from memory.errors import InvalidInput, NotFound
from memory.llm.model import ChatMessage, Json
from memory.messages.turn_responses import LoggedResponse

_SHOWN_CHARS = 100


async def find_response(service: Service, owner: str, id: str) -> Json | None:
    """Return a response of the owner's, whether it is in a conversation or in a chain."""
    if logged := await service.turn_responses.find(owner, _stored_in(Storage.CONVERSATION, [id])):
        return as_response(logged[id])
    return (await service.response_chains.find(owner, _stored_in(Storage.CHAIN, [id]))).get(id)


async def delete_response(service: Service, owner: str, id: str) -> bool:
    """Delete a link of a chain, or erase a response's whole turn. Returns whether the response was there."""
    if logged := (await service.turn_responses.find(owner, [id])).get(id):
        spoken = [each.id for each in logged.turn if each.role != "tool"]
        await service.eraser.delete_messages(owner, logged.conversation, spoken)
        return True
    return await service.response_chains.delete(owner, id)


async def find_previous_turn(service: Service, owner: str | None, id: str | None) -> LoggedResponse | None:
    """Return the response that a request continues, if its id is that of one in a conversation."""
    if not id or storage_of(id) is not Storage.CONVERSATION:
        return None
    if owner and (found := await service.turn_responses.find(owner, [id])):
        return found[id]
    raise _previous_not_found(id, owner)


async def resolve_references(
    service: Service, owner: str | None, items: Sequence[Item], *, in_conversation: bool
) -> list[Item]:
    """Replace each reference with the item that it names, or raise `NotFound`.

    A conversation goes on without the items of a turn that has been erased, as it does with any history.
    """
    ids = {response_of(item.id) for item in items if isinstance(item, Reference)}
    responses = await _visible_responses(service, owner, ids) if owner else []
    stored = {item["id"]: item for response in responses for item in response["output"]}
    resolved = []
    for at, item in enumerate(items):
        if not isinstance(item, Reference):
            resolved.append(item)
        elif item.id in stored:
            resolved += read_items([stored[item.id]])
        elif not (in_conversation and storage_of(response_of(item.id)) is Storage.CONVERSATION):
            why = why_missing(response_of(item.id), owner)
            raise NotFound(
                f"input[{at}].id: the item's response was not found: {why}. "
                "Send the item itself, as clients do with `store: false`.",
                param=f"input[{at}].id",
            )
    return resolved


async def _visible_responses(service: Service, owner: str, ids: Collection[str]) -> list[Json]:
    """Return those of the responses that a model may see: none of a turn in which anything is forgotten."""
    kept = await service.response_chains.find(owner, _stored_in(Storage.CHAIN, ids))
    logged = await service.turn_responses.find(owner, _stored_in(Storage.CONVERSATION, ids))
    visible = (each for each in logged.values() if not any(message.hidden for message in each.turn))
    return [*kept.values(), *map(as_response, visible)]


def _stored_in(storage: Storage, ids: Collection[str]) -> list[str]:
    return [id for id in ids if storage_of(id) is storage]


async def replay_chain(service: Service, owner: str | None, id: str) -> list[ChatMessage]:
    """Return the messages of a kept response and of those before it."""
    budget = service.models.main.info.budget
    links = await service.response_chains.chain(owner, id, budget, limits.JSON_BODY_BYTES) if owner else ()
    if not links:
        raise _previous_not_found(id, owner)
    messages = (
        message
        for link in links
        for message in (*link.messages, *as_messages(read_items(link.response["output"])))
    )
    # The calls that its first outputs answer may have expired.
    return list(dropwhile(lambda message: message["role"] == "tool", messages))


def _previous_not_found(id: str, owner: str | None) -> InvalidInput:
    return InvalidInput(
        f"previous_response_id: the response {id[:_SHOWN_CHARS]!r} was not found: {why_missing(id, owner)}.",
        code="previous_response_not_found",
        param="previous_response_id",
    )


def without_repeats(items: Sequence[Item], previous_id: str) -> list[Item]:
    """Leave out the previous response's own items, which some clients send beside its id."""
    return [item for item in items if response_of(item.id or "") != previous_id]
