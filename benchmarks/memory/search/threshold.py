"""What the threshold in a chat turn keeps out, and what it costs in recall. Held-out chats only.

python -m benchmarks.memory.search.threshold DATA_FOLDER
"""

import argparse
import asyncio
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.datasets import Chat, Question, small_talk
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.evidence import Piece, collections, recall, scored
from benchmarks.memory.search.retrieval import Product, temporary_product
from benchmarks.memory.search.variants import look_ups
from memory.store.owners import find_owner
from memory.store.tables import Message, now

_BUDGET = 1000
_OTHER_SUBJECTS = 50


async def in_a_turn(product: Product, chat: Chat, text: str) -> list[Piece]:
    """Return what a turn in a new conversation would recall. Its labels take part of the budget."""
    owner = await product.database.read(find_owner, chat.name)
    question = Message(conversation_pk=0, turn=1, role="user", text=text, created_at=now())
    sources = (await product.recall.for_turn(owner, question, [], _BUDGET)).sources
    return [Piece(source["start"], source["end"], source["message_id"]) for source in sources]


async def measure(product: Product, data: Path, name: str) -> None:
    silent, found, unfiltered = defaultdict(list), defaultdict(list), defaultdict(list)
    for chat in collections(data, name, "held_out"):
        search = await product.load(chat)
        groups = {
            "answerable questions": scored(chat),
            "look-ups of the assistant's words": look_ups(
                chat, 30, "assistant", "What did you say about {}?"
            ).questions,
            "the same, as bare keywords": look_ups(chat, 30, "assistant").questions,
            "abstention questions": [each for each in chat.questions if each.kind == "abstention"],
            "questions on another subject": collections(data, "covidqa", "held_out")[-1].questions[
                :_OTHER_SUBJECTS
            ],
            "small talk": [Question(text) for text in small_talk(data)],
        }
        for group, questions in groups.items():
            for question in questions:
                pieces = await in_a_turn(product, chat, question.text)
                silent[group].append(not pieces)
                if question.messages:
                    found[group].append(recall(chat, question, pieces))
                    unfiltered[group].append(recall(chat, question, await search(question.text, _BUDGET)))
    for group, outcomes in silent.items():
        shares = (
            f"{100 * np.mean(each):.1f}" if each else "-"
            for each in (outcomes, found[group], unfiltered[group])
        )
        print(f"| {name} | {group} | {len(outcomes)} | {' | '.join(shares)} |", flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    add_encoder_options(parser)
    options = parser.parse_args()
    print("| History | Message | Count | Recalls nothing, % | Recall in a turn | Recall of /v1/recall |")
    print("|---|---|--:|--:|--:|--:|")
    with temporary_product(open_encoder(options)) as product:
        for name in ("locomo", "beam"):
            await measure(product, options.data, name)


if __name__ == "__main__":
    asyncio.run(main())
