"""How long recall takes, with the query's encoding, for owners with small and with very long histories.

python -m benchmarks.memory.search.recall_speed DATA_FOLDER [--messages 1000 100000]

Histories are LoCoMo's messages over and over, in conversations of 1,000. Each distinct text is encoded
once, which only shortens the set-up.
"""

import argparse
import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from sqlmodel import Session, col, func, select

from benchmarks.datasets import covidqa, locomo
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.retrieval import Product, temporary_product
from memory.derived.search_index import MessageIndex
from memory.erasure.eraser import erase_batch
from memory.messages.log import NewMessage
from memory.search.encoder import Encoder
from memory.search.encoder_files import find_files
from memory.search.recall import Recall
from memory.search.units import CODE_BYTES
from memory.store.owners import lock_owner
from memory.store.tables import Message, now
from tools.search.section_finder import SectionFinder

_OWNER = "owner"
_QUERIES = 300
_BUDGET = 1000


async def timed(work: Awaitable[object]) -> tuple[float, float]:
    """Milliseconds on the clock, and of the process's CPU time."""
    clock, cpu = time.perf_counter(), time.process_time()
    await work
    return 1000 * (time.perf_counter() - clock), 1000 * (time.process_time() - cpu)


async def fill_history(product: Product, data: Path, count: int) -> None:
    source, start = (
        cycle(message for chat in locomo(data) for message in chat.messages),
        now() - timedelta(700),
    )
    for at in range(0, count, 1000):
        messages = [
            NewMessage(str(number), each.role, each.text, each.name, start + timedelta(minutes=10 * number))
            for number, each in enumerate(islice(source, min(1000, count - at)), at)
        ]
        await product.log.import_messages(_OWNER, f"c{at}", messages)
    await product.recall.index(_OWNER)


def delete_a_message(session: Session) -> None:
    """As another node would, without a word to this one."""
    erase_batch(session, lock_owner(session, _OWNER), col(Message.id) == "5")


async def measure(product: Product, encoder: Encoder, data: Path, count: int) -> None:
    def row(label: str, times: Sequence[tuple[float, float]]) -> None:
        (median, cpu), (p95, _) = np.percentile(times, [50, 95], axis=0)
        print(f"| {count:,} | {label} | {median:.1f} | {p95:.1f} | {cpu:.1f} |", flush=True)

    await fill_history(product, data, count)
    questions = [question.text for chat in locomo(data) for question in chat.questions][:_QUERIES]
    recall = Recall(product.database, encoder)
    row("First query after a restart", [await timed(recall.search(_OWNER, questions[0], _BUDGET))])
    row("Query", [await timed(recall.search(_OWNER, each, _BUDGET)) for each in questions])

    times = []
    for number, question in enumerate(questions[:100]):
        await product.log.import_messages(
            _OWNER, "c0", [NewMessage(f"new{number}", "user", questions[-number])]
        )
        times.append(await timed(recall.search(_OWNER, question, _BUDGET)))
    row("Query after a new message", times)

    await product.database.write(delete_a_message)
    row("First query after a deletion", [await timed(recall.search(_OWNER, questions[0], _BUDGET))])

    await product.documents.put(
        _OWNER, "d", "papers.txt", "".join(each.text for each in covidqa(data)).encode()
    )
    document = await product.documents.wait(_OWNER, "d")
    indexing = asyncio.create_task(SectionFinder(product.database, encoder).index(document))
    row(
        "Query while a 1 MB upload is indexed",
        [await timed(recall.search(_OWNER, q, _BUDGET)) for q in questions],
    )
    indexing.cancel()

    columns = (MessageIndex.codes, MessageIndex.sketches, MessageIndex.units, MessageIndex.terms)
    sizes = select(*(func.sum(func.length(column)) for column in columns))
    stored = await product.database.read(lambda session: session.exec(sizes).one())
    print(f"| {count:,} | The index takes {sum(stored) / (stored[0] / CODE_BYTES):.0f} bytes a token | | | |")


async def run_for_each_size(
    work: Callable[[Product, Encoder, Path, int], Awaitable[None]], about: str, sizes: list[int], header: str
) -> None:
    """Read the command line, print a table's header, and run `work` on a new store for each size."""
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--messages", nargs="+", type=int, default=sizes)
    add_encoder_options(parser)
    options = parser.parse_args()
    for_set_up = open_encoder(options)
    for_set_up.encode = cache(for_set_up.encode)
    encoder = Encoder(options.encoder, *find_files(options.encoder))
    print(header)
    for count in options.messages:
        with temporary_product(for_set_up) as product:
            await work(product, encoder, options.data, count)


if __name__ == "__main__":
    columns = "| Messages | Case | Median, ms | p95, ms | Median CPU, ms |\n|--:|---|--:|--:|--:|"
    asyncio.run(run_for_each_size(measure, __doc__, [1000, 100_000], columns))
