"""Evidence recall of Threadkeep and three baselines, on the parts of each set that were not fitted on.

python -m benchmarks.memory.search.retrieval DATA_FOLDER [--sets locomo beam ...]
"""

import argparse
import asyncio
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from assistant.ops.schema import migrate
from benchmarks.datasets import CHATS, TEXTS, Chat, Question, Text
from benchmarks.memory.search.baselines import METHODS, Baselines
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.evidence import Piece, answer_returned, collections, recall, scored
from memory.key_info.cache import KeyInfoCache
from memory.language.sentences import passages, sentences
from memory.llm.tokens import count_tokens
from memory.messages.log import MessageLog, NewMessage
from memory.search.encoder import Encoder
from memory.search.recall import Recall
from memory.store.database import Database
from tools.documents.store import Documents
from tools.search.section_finder import SectionFinder

Search = Callable[[str, int], Awaitable[list[Piece]]]

BUDGETS = (500, 1000, 2000)
THREADKEEP = "Threadkeep"


class Product:
    """The parts that the import, upload, recall and find routes call, on a database of their own."""

    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        self.database = database
        key_info = KeyInfoCache(database)
        self.log, self.documents = MessageLog(database, key_info), Documents(database, key_info)
        self.recall, self.finder = Recall(database, encoder), SectionFinder(database, encoder)

    async def load(self, collection: Chat | Text) -> Search:
        """Store a chat or a document under an owner of its name."""
        owner = collection.name
        if isinstance(collection, Text):
            await self.documents.put(owner, "d", f"document{collection.suffix}", collection.text.encode())
            await self.finder.index(document := await self.documents.wait(owner, "d"))

            async def find(query: str, max_tokens: int) -> list[Piece]:
                return [
                    Piece(each.start, each.end)
                    for each in await self.finder.find([document], query, max_tokens)
                ]

            return find

        messages = [NewMessage(m.id, m.role, m.text, m.name, m.created_at) for m in collection.messages]
        await self.log.import_messages(owner, "c", messages)
        await self.recall.index(owner)

        async def search(query: str, max_tokens: int) -> list[Piece]:
            found = await self.recall.search(owner, query, max_tokens)
            return [Piece(each.start, each.end, each.message_id) for each in found]

        return search


@contextmanager
def temporary_product(encoder: Encoder | None) -> Iterator[Product]:
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/threadkeep.db")
        try:
            migrate(database)
            yield Product(database, encoder)
        finally:
            database.close()


def baseline_units(collection: Chat | Text) -> tuple[list[Piece], list[str], list[int]]:
    """Split text into the product's own units, so that only ranking differs. Names cost no tokens."""
    if isinstance(collection, Text):
        pieces = [Piece(*span) for span in sentences(collection.text)]
        texts = [collection.text[piece.start : piece.end] for piece in pieces]
        return pieces, texts, list(map(count_tokens, texts))
    units = [(each, *span) for each in collection.messages for span in passages(each.text)]
    return (
        [Piece(start, end, each.id) for each, start, end in units],
        [(f"{each.name}: " if each.name else "") + each.text[start:end] for each, start, end in units],
        [count_tokens(each.text[start:end]) for each, start, end in units],
    )


async def results(
    product: Product, encoder: Encoder, collection: Chat | Text, budgets: Sequence[int]
) -> AsyncIterator[tuple[Question, str, int, list[Piece]]]:
    search = await product.load(collection)
    pieces, texts, costs = baseline_units(collection)
    baselines = Baselines(texts, encoder, costs)
    for question in scored(collection):
        orders = baselines.rank(question.text)
        for budget in budgets:
            for method in METHODS:
                yield question, method, budget, [pieces[at] for at in baselines.pack(orders[method], budget)]
            yield question, THREADKEEP, budget, await search(question.text, budget)


async def report(product: Product, encoder: Encoder, data: Path, name: str) -> None:
    columns = (*METHODS, THREADKEEP)
    rows: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for collection in collections(data, name, "held_out"):
        async for question, method, budget, found in results(product, encoder, collection, BUDGETS):
            rows[f"{budget:,} tokens"][method].append(recall(collection, question, found))
            if budget != 1000 or isinstance(collection, Text):
                continue
            if name == "limit":
                rows["first 2"][method].append(recall(collection, question, found[:2]))
            elif (returned := answer_returned(collection, question, found)) is not None:
                rows["answer's text in 1,000"][method].append(returned)
    for row in sorted(rows, key=lambda row: "tokens" not in row):
        *others, ours = means = [float(np.mean(rows[row][method])) for method in columns]
        ratio = f"{(1 - ours) / (1 - max(others)):.2f}" if max(others) < 1 else "-"
        cells = [name, row, str(len(rows[row][THREADKEEP])), *(f"{100 * mean:.1f}" for mean in means), ratio]
        print(f"| {' | '.join(cells)} |", flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=[*CHATS, *TEXTS], default=[*CHATS, *TEXTS])
    parser.add_argument("--keywords-only", action="store_true", help="Threadkeep runs without its encoder")
    add_encoder_options(parser)
    options = parser.parse_args()
    encoder = open_encoder(options)
    print(
        "| Set | Within | Questions | BM25 | Mean vector | Hybrid | Threadkeep | Misses / best baseline's |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with temporary_product(None if options.keywords_only else encoder) as product:
        for name in options.sets:
            await report(product, encoder, options.data, name)


if __name__ == "__main__":
    asyncio.run(main())
