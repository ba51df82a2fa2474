"""Measure the embedded model's start-up time, speed, memory and time to the first token.

Run it twice, because the first start of a model also downloads and converts it.
"""

import argparse
import asyncio
import random
import resource
import sys
import time

from assistant.models import ModelSettings, open_models
from assistant.models.settings import DEFAULT_MODEL
from benchmarks.harness import print_table
from memory.llm.model import Completion, ModelRequest, complete
from memory.llm.structured import task_request

TOPICS = ["the parcel", "my invoice", "the hotel room", "our meeting", "the train", "a refund", "the garden"]
STATES = ["arrived late", "was changed", "needs a look", "went well", "is still open", "was cancelled"]


def sentences(rng, count):
    return " ".join(f"I think {rng.choice(TOPICS)} {rng.choice(STATES)}." for _ in range(count))


def long_chat(rng, tokens):
    messages = [{"role": "system", "content": "You are a helpful assistant."}]
    while ModelRequest(messages, "reply").count_tokens() < tokens:
        messages += [{"role": role, "content": sentences(rng, 4)} for role in ("user", "assistant")]
    return messages


async def turn(model, messages):
    """Add an exchange to `messages`. Returns the first token's delay, and the reading and writing rates."""
    messages.append(
        {"role": "user", "content": f"Write a story about {TOPICS[len(messages) % len(TOPICS)]}."}
    )
    start, first = time.perf_counter(), None
    async for piece in model.stream(ModelRequest(messages, "reply", max_tokens=32)):
        first = first or time.perf_counter()
        if isinstance(piece, Completion):
            messages.append({"role": "assistant", "content": piece.text})
            usage = piece.usage
    writing = (usage.output_tokens - 1) / (time.perf_counter() - first)
    return first - start, (usage.input_tokens - usage.cached_tokens) / (first - start), writing


async def chat(model, rng, tokens):
    messages = long_chat(rng, tokens)
    cold, reading, writing = await turn(model, messages)
    warm, *_ = await turn(model, messages)
    summary = task_request("Summarise the text.", sentences(rng, tokens // 20), "upkeep", max_tokens=8)
    upkeep = asyncio.create_task(complete(model, summary))
    await asyncio.sleep(0.5)
    during_upkeep, *_ = await turn(model, messages)
    await upkeep
    return {
        "Prompt tokens/s": reading,
        "Reply tokens/s": writing,
        "First token, nothing cached (s)": cold,
        "Next turn (s)": warm,
        "During upkeep (s)": during_upkeep,
    }


async def main(options):
    start = time.perf_counter()
    async with open_models(ModelSettings(model=options.model)) as models:
        row = {"Model": options.model, "Start (s)": time.perf_counter() - start}
        if not options.start_only:
            row |= await chat(models.main, random.Random(0), options.tokens)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print_table([row | {"Engine's peak memory (GB)": peak / 1e9}])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--tokens", type=int, default=800, help="length of the chat")
    parser.add_argument("--start-only", action="store_true")
    asyncio.run(main(parser.parse_args()))
