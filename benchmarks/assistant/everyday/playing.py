"""Importing people's histories into a server, and playing their exchanges against it."""

import time
from datetime import UTC, datetime

from benchmarks.assistant.everyday.languages import with_months


async def prepare(server, people):
    """Import the histories and wait for upkeep. Returns the day that they are dated from, and the cost."""
    today, started, tokens = datetime.now(UTC).date(), time.monotonic(), 0
    for person in people:
        owner = person.language
        for each in sorted(person.conversations, key=lambda each: each.day(today)):
            # The id of a conversation must not give its subject away.
            id = f"past-{person.conversations.index(each)}"
            await server.import_turns(owner, id, each.turns, person.moment(each, today))
        listed = await server.request("GET", "conversations", owner)
        tokens += sum(each["total_tokens"] for each in listed["conversations"])
    await server.finish_upkeep()
    return {
        "today": today.isoformat(),
        "people": [person.language for person in people],
        "conversation_tokens": tokens,
        "upkeep_tokens": await server.upkeep_tokens(),
        "seconds": round(time.monotonic() - started),
    }


async def play_all(server, chosen, today):
    """Play the exchanges that a set's `select` chose, and yield each with its person and its record.

    An exchange's conversations are deleted before its person's next one. A deletion makes the embedded model
    load again, so everyone's are deleted together.
    """
    to_delete = {}
    for id, person, exchange in chosen:
        if person.language in to_delete:
            for owner, conversations in to_delete.items():
                for conversation in conversations:
                    await server.request("DELETE", f"conversations/{conversation}", owner)
            to_delete.clear()
        chat, other = f"chat-{id}", f"other-{id}"
        to_delete[person.language] = [chat, other] if exchange.elsewhere else [chat]
        yield person, exchange, {"id": id} | await _play(server, person, exchange, today, chat, other)


async def _play(server, person, exchange, today, chat, other):
    """Play one exchange in the conversation `chat`, and return all that the judge needs."""
    owner = person.language
    message = with_months(exchange.message, exchange.language or owner, person.days(exchange, today))
    if exchange.elsewhere:
        await server.import_turns(owner, other, exchange.elsewhere, datetime.now(person.zone))
    if exchange.before:
        await server.import_turns(owner, chat, exchange.before, person.moment(exchange, today))
    if file := exchange.file:
        query = {"filename": file.name, "conversation": chat, "wait": True}
        await server.request("PUT", f"documents/{chat}", owner, params=query, content=file.text.encode())

    context, key_info = await server.context(owner, chat, message), await server.key_info(owner)
    started = time.monotonic()
    ending = await server.say(owner, chat, message)
    reply = ending["message"] if ending["type"] == "done" else {}
    record = {
        "today": today.isoformat(),
        "message": message,
        "reply": reply.get("text", ""),
        "error": ending.get("code"),
        "seconds": round(time.monotonic() - started, 1),
        "prompt": context["messages"],
        "tool_results": await server.tool_results(owner, chat),
        "prompt_tokens": reply.get("context", context)["tokens"],
        "key_info": key_info,
    }
    if exchange.later:
        await server.finish_upkeep()
        record["later_prompt"] = (await server.context(owner, "later", exchange.later.message))["messages"]
        record["later_key_info"] = await server.key_info(owner)
    return record
