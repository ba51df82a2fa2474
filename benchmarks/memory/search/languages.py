"""Evidence recall on XQuAD, within each language and across languages. Nothing is fitted on it.

python -m benchmarks.memory.search.languages DATA_FOLDER [--every 4] [--keywords-only]

The articles are searched as a document, and as a chat that has a message for each paragraph.
"""

import argparse
import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.datasets import XQUAD_LANGUAGES, Chat, Question, Text, Utterance, xquad
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.evidence import Piece, recall
from benchmarks.memory.search.retrieval import Product, temporary_product
from memory.store.owners import find_owner
from memory.store.tables import Message, now

Find = Callable[[str], Awaitable[list[Piece]]]

_BUDGET = 1000
_WAYS = ("Document", "Messages", "In a turn")


def paragraph_chat(text: Text) -> Chat:
    """Make a message of each paragraph. Its id is its offset in the text."""
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    paragraphs = re.finditer(r"(?s)\S.*?(?=\n\n)", text.text)
    messages = [Utterance(str(each.start()), "user", each[0], None, moment) for each in paragraphs]
    return Chat(f"{text.name}-chat", messages, [])


async def in_a_turn(product: Product, chat: Chat, text: str) -> list[Piece]:
    """Return what a turn in a new conversation would recall. Its labels take part of the budget."""
    owner = await product.database.read(find_owner, chat.name)
    question = Message(conversation_pk=0, turn=1, role="user", text=text, created_at=now())
    sources = (await product.recall.for_turn(owner, question, [], _BUDGET)).sources
    return [Piece(source["start"], source["end"], source["message_id"]) for source in sources]


async def ways_to_search(product: Product, text: Text) -> list[Find]:
    """Store the text twice, and return a search for each of `_WAYS`."""
    chat = paragraph_chat(text)
    document, messages = await product.load(text), await product.load(chat)
    return [
        lambda query: document(query, _BUDGET),
        lambda query: messages(query, _BUDGET),
        partial(in_a_turn, product, chat),
    ]


async def mean_recall(find: Find, text: Text, questions: Sequence[Question]) -> float:
    def in_text(piece: Piece) -> Piece:
        offset = int(piece.message or 0)
        return replace(piece, start=piece.start + offset, end=piece.end + offset)

    found = [recall(text, each, [in_text(piece) for piece in await find(each.text)]) for each in questions]
    return 100 * float(np.mean(found))


def print_row(label: str, figures: Sequence[float]) -> None:
    print(f"| {label} | {' | '.join(f'{figure:.1f}' for figure in figures)} |", flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="ask only every so many questions")
    parser.add_argument("--keywords-only", action="store_true", help="run without an encoder")
    add_encoder_options(parser)
    options = parser.parse_args()
    print(f"| Questions, text | {' | '.join(_WAYS)} |\n|---|--:|--:|--:|")
    with temporary_product(None if options.keywords_only else open_encoder(options)) as product:
        ways: dict[str, list[Find]] = {}
        for label, pairs in {
            "Mean within a language": [(each, each) for each in XQUAD_LANGUAGES],
            "Mean across languages": [(each, "en") for each in XQUAD_LANGUAGES if each != "en"],
        }.items():
            rows = []
            for asked_in, written_in in pairs:
                text = xquad(options.data, written_in, asked_in)
                if written_in not in ways:
                    ways[written_in] = await ways_to_search(product, text)
                questions = text.questions[:: options.every]
                rows.append([await mean_recall(find, text, questions) for find in ways[written_in]])
                print_row(f"{asked_in}, {written_in}", rows[-1])
            print_row(label, np.mean(rows, axis=0))


if __name__ == "__main__":
    asyncio.run(main())
