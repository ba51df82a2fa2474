"""Time very long messages of each kind, and another owner's turns while they are handled."""

import argparse
import asyncio
import contextlib
import itertools
import time

import orjson
import uvloop

from benchmarks.harness import ENCODER, cpu_seconds, milliseconds, print_table, threadkeep
from memory.messages.log import MAX_MESSAGE_CHARS
from tests.support.model_server import ModelServer
from tests.support.pastes import SHAPES, paste

HARD_SHAPES = ["csv", "spaced digits", "short lines", "numbered", "chinese", "emoji", "prose"]
_FOLLOW_UP = "What does section 7 say about the rent?"
_SUMMARY_SECONDS = 0.2
_PAUSE_SECONDS = 0.05
_owners = map("owner-{}".format, itertools.count())


async def answer(body):
    """Delay summaries a little, or the stand-in itself would fill a core. Replies come at once."""
    if "response_format" in body:
        await asyncio.sleep(_SUMMARY_SECONDS)


async def by_websocket(server, owner, texts):
    frame = {"type": "send", "conversation": "c", "id": str(len(texts)), "text": texts[-1]}
    async with server.socket(owner) as socket:
        await socket.connection.send(orjson.dumps(frame), text=True)
        await socket.until("done")


async def by_import(server, owner, texts):
    """Import the long message, or ask the follow-up question in another conversation."""
    if len(texts) > 1:
        await server.say(texts[-1], "other", owner=owner)
    else:
        messages = [{"id": "long", "role": "user", "text": texts[0]}]
        await post(server, owner, "/v1/conversations/c/messages?wait=true", {"messages": messages})


async def by_openai(server, owner, texts):
    said = [{"role": "user", "content": text} for text in texts]
    if len(said) > 1:
        reply = (await server.get("/v1/conversations/c/messages", owner, after=1))["messages"][-1]
        said.insert(1, {"role": "assistant", "content": reply["text"]})
    await post(server, owner, "/v1/chat/completions", {"model": "threadkeep", "messages": said})


async def post(server, owner, path, body):
    headers = server.headers(owner) | {"X-Conversation-Id": "c", "Content-Type": "application/json"}
    (await server.http.post(path, content=orjson.dumps(body), headers=headers)).raise_for_status()


ROUTES = {"websocket": by_websocket, "import": by_import, "openai": by_openai}


@contextlib.asynccontextmanager
async def another_owner(server):
    """Keep another owner chatting, and yield the growing list of its turns' durations."""
    turns, stop = [], asyncio.Event()

    async def chat(socket):
        while not stop.is_set():
            start = time.monotonic()
            await socket.say(f"When does parcel {len(turns)} reach the office?")
            turns.append(time.monotonic() - start)
            await asyncio.sleep(_PAUSE_SECONDS)

    async with server.socket(next(_owners)) as socket, asyncio.TaskGroup() as group:
        await socket.say("My parcels go to the office.", "earlier")
        group.create_task(chat(socket))
        yield turns
        stop.set()


async def measure(server, request, route, shape, chars, at_once):
    text = (request and f"{request}\n") + paste(shape, chars)
    text, owners = text[:chars], list(itertools.islice(_owners, at_once))

    async def timed(*texts):
        start = time.monotonic()
        await asyncio.gather(*(ROUTES[route](server, owner, texts) for owner in owners))
        return time.monotonic() - start

    async with another_owner(server) as turns:
        before = cpu_seconds(server.process.pid)
        first, second = await timed(text), await timed(text, _FOLLOW_UP)
        cpu = cpu_seconds(server.process.pid) - before
    for owner in owners:  # Ends their upkeep, so that each row stands alone.
        (await server.http.delete(f"/v1/users/{owner}")).raise_for_status()
    return {
        "Route": route,
        "Message": f"{at_once} of {chars:,}: {shape}",
        "Seconds": first,
        "Next turn": second,
        "CPU seconds": cpu,
        "Other owner, p50 ms": milliseconds(turns),
        "Worst ms": milliseconds(turns, 100),
    }


async def main(options):
    cases = [(route, "csv", options.chars // 2, 4) for route in options.routes]
    cases += [(options.routes[0], shape, options.chars, 1) for shape in options.shapes]
    cases += [(route, options.shapes[0], options.chars, 1) for route in options.routes[1:]]
    async with (
        ModelServer(record=False, usage=False) as model,
        threadkeep(model, encoder=options.encoder, context_tokens=8000) as server,
    ):
        model.script = answer
        await server.say("Hello, which day is it?")
        rows = [await measure(server, options.request, *case) for case in cases]
    print_table(sorted(rows, key=lambda row: -row["Seconds"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=ENCODER, help="or none")
    parser.add_argument("--chars", type=int, default=MAX_MESSAGE_CHARS)
    parser.add_argument("--request", default="", help='a first line, such as "Summarise this:"')
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=HARD_SHAPES)
    parser.add_argument("--all-shapes", dest="shapes", action="store_const", const=SHAPES)
    uvloop.run(main(parser.parse_args()))
