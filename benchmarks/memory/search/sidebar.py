"""How long it takes to search and to list conversations, for a small and a very large history.

python -m benchmarks.memory.search.sidebar DATA_FOLDER [--messages 100 100000]

Histories are two of LoCoMo's chats over and over, cut into titled conversations of ten messages.
"""

import asyncio
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from sqlmodel import update

from benchmarks.datasets import locomo
from benchmarks.memory.search.recall_speed import run_for_each_size, timed
from benchmarks.memory.search.retrieval import Product
from memory.messages.log import NewMessage
from memory.messages.overview import list_conversations
from memory.search.encoder import Encoder
from memory.search.recall import Recall
from memory.store.tables import Conversation, now

_OWNER = "owner"
_MESSAGES_A_CONVERSATION = 10
_REPEATS = 5
_QUERIES = {
    "Words": ("support group", "painting", "great", "adoption agency"),
    "Half a word": ("suppo", "pain", "adopt"),
    "Meaning": ("who went to a meeting about gender identity", "绘画", "looking after children"),
    "Nonsense": ("xqzvw", "plorg fnarb", "asdfghjkl"),
}


async def measure(product: Product, encoder: Encoder, data: Path, count: int) -> None:
    def row(label: str, times: list[tuple[float, float]]) -> None:
        clock, cpu = np.median(times, axis=0)
        print(f"| {count:,} | {label} | {clock:.1f} | {cpu:.1f} |", flush=True)

    source = cycle(message for chat in locomo(data)[:2] for message in chat.messages)
    for at in range(0, count, _MESSAGES_A_CONVERSATION):
        some = enumerate(islice(source, _MESSAGES_A_CONVERSATION))
        await product.log.import_messages(
            _OWNER, f"c{at}", [NewMessage(str(n), m.role, m.text) for n, m in some]
        )
    titled = update(Conversation).values(title="Notes on the week of " + Conversation.id)
    await product.database.write(lambda session: session.exec(titled))
    await product.recall.index(_OWNER)

    search = Recall(product.database, encoder).search_conversations
    row("First search after a restart", [await timed(search(_OWNER, "painting", now(), 0, 20))])
    for label, queries in _QUERIES.items():
        row(label, [await timed(search(_OWNER, each, now(), 0, 20)) for each in queries * _REPEATS])
    listings = [
        await timed(product.database.read(list_conversations, _OWNER, 0, 50)) for _ in range(_REPEATS)
    ]
    row("Listing 50 conversations", listings)


if __name__ == "__main__":
    columns = "| Messages | Case | Median, ms | Median CPU, ms |\n|--:|---|--:|--:|"
    asyncio.run(run_for_each_size(measure, __doc__, [100, 100_000], columns))
