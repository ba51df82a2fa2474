"""The embedded model's start, and how long a person waits for its first token.

Run it twice: the first start of a model also downloads and quantises it.
"""

import argparse
import asyncio
import random
import resource
import time

from assistant.models import ModelSettings, open_models
from assistant.models.settings import DEFAULT_MODEL
from memory.model import Completion, ModelRequest, complete
from memory.structured import task_request

TOPICS = ["the parcel", "my invoice", "the hotel room", "our meeting", "the train", "a refund", "the garden"]
STATES = ["arrived late", "was changed", "needs a look", "went well", "is still open", "was cancelled"]


def sentences(rng, count):
    return " ".join(f"I think {rng.choice(TOPICS)} {rng.choice(STATES)}." for _ in range(count))


def long_chat(rng, tokens):
    messages = [{"role": "system", "content": "You are a helpful assistant."}]
    while ModelRequest(messages, "reply").count_tokens() < tokens:
        messages += [{"role": role, "content": sentences(rng, 4)} for role in ("user", "assistant")]
    return messages


async def turn(model, messages, label):
    """Ask the next question, report the wait, and add the exchange to `messages`."""
    messages.append({"role": "user", "content": f"Tell me about {TOPICS[len(messages) % len(TOPICS)]}."})
    start, first = time.perf_counter(), None
    async for piece in model.stream(ModelRequest(messages, "reply", max_tokens=24)):
        first = first or time.perf_counter()
        if isinstance(piece, Completion):
            messages.append({"role": "assistant", "content": piece.text})
            rate = (piece.usage.output_tokens - 1) / (time.perf_counter() - first)
            read = piece.usage.input_tokens
            print(f"{label}: first token {first - start:.2f} s ({read} tokens), then {rate:.1f} tokens/s")


async def main(options):
    rng = random.Random(0)
    start = time.perf_counter()
    async with open_models(ModelSettings(model=options.model)) as models:
        print(f"start: {time.perf_counter() - start:.1f} s")
        if not options.start_only:
            await chat(models.main, rng, options.tokens)
    print(
        f"the engine's peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.1f} GB"
    )


async def chat(model, rng, tokens):
    messages = long_chat(rng, tokens)
    await turn(model, messages, "long chat, nothing cached")
    await turn(model, messages, "its next turn")

    start = time.perf_counter()
    summary = task_request("Summarise the text.", sentences(rng, tokens // 10), "upkeep", max_tokens=24)
    upkeep = asyncio.create_task(complete(model, summary))
    await asyncio.sleep(0.5)
    await turn(model, messages, "a turn during upkeep")
    usage = (await upkeep).usage
    print(f"that upkeep: {time.perf_counter() - start:.1f} s ({usage.input_tokens} tokens)")
    await turn(model, messages, "a turn after upkeep")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--tokens", type=int, default=1500, help="length of the chat")
    parser.add_argument("--start-only", action="store_true")
    asyncio.run(main(parser.parse_args()))
