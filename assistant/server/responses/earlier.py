"""Finding the earlier responses that a request names, by their own id or by that of an item."""

from collections.abc import Collection, Sequence
from itertools import dropwhile

from assistant import limits
from assistant.server.responses.ids import Storage, response_of, storage_of, why_missing
from assistant.server.responses.items import Item, Reference, as_messages, read_items
from assistant.service import Service
from memory.errors import InvalidInput, NotFound
from memory.llm.model import ChatMessage, Json

_SHOWN_CHARS = 100


async def find_responses(service: Service, owner: str | None, ids: Collection[str]) -> dict[str, Json]:
    """Return those of the responses that the owner has, by id."""
    if not owner:
        return {}
    return await service.response_chains.find(owner, [id for id in ids if storage_of(id) is Storage.CHAIN])


async def resolve_references(service: Service, owner: str | None, items: Sequence[Item]) -> list[Item]:
    """Replace each reference with the item that it names, or raise `NotFound`."""
    ids = {response_of(item.id) for item in items if isinstance(item, Reference)}
    responses = await find_responses(service, owner, ids)
    stored = {item["id"]: item for response in responses.values() for item in response["output"]}
    resolved = []
    for at, item in enumerate(items):
        if not isinstance(item, Reference):
            resolved.append(item)
        elif item.id in stored:
            resolved += read_items([stored[item.id]])
        else:
            why = why_missing(response_of(item.id), owner)
            raise NotFound(
                f"input[{at}].id: the item's response was not found: {why}. "
                "Send the item itself, as clients do with `store: false`.",
                param=f"input[{at}].id",
            )
    return resolved


async def replay_chain(service: Service, owner: str | None, id: str) -> list[ChatMessage]:
    """Return the messages of a kept response and of those before it."""
    budget = service.models.main.info.budget
    links = await service.response_chains.chain(owner, id, budget, limits.JSON_BODY_BYTES) if owner else ()
    if not links:
        raise previous_not_found(id, why_missing(id, owner))
    messages = (
        message
        for link in links
        for message in (*link.messages, *as_messages(read_items(link.response["output"])))
    )
    # The calls that its first outputs answer may have expired.
    return list(dropwhile(lambda message: message["role"] == "tool", messages))


def previous_not_found(id: str, why: str) -> InvalidInput:
    return InvalidInput(
        f"previous_response_id: the response {id[:_SHOWN_CHARS]!r} was not found: {why}.",
        code="previous_response_not_found",
        param="previous_response_id",
    )


def without_repeats(items: Sequence[Item], previous_id: str) -> list[Item]:
    """Leave out the previous response's own items, which some clients send beside its id."""
    return [item for item in items if response_of(item.id or "") != previous_id]
