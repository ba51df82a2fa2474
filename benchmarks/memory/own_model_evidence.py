"""How often the context for a caller's own model holds all the labelled evidence, at each budget.

python -m benchmarks.memory.own_model_evidence DATA_FOLDER [--chats 2] [--questions 60]

A question is asked in the history's own conversation, and in a new one. For comparison, the whole budget is
also given to bare passages from `/v1/recall`, and to the newest messages.
"""

import asyncio
import random
from collections import defaultdict

import numpy as np

from assistant.service import Service
from benchmarks.datasets import Chat, Question
from benchmarks.harness import print_table
from benchmarks.memory.search.encoding import open_encoder
from benchmarks.memory.search.evidence import Piece, recall, scored
from benchmarks.memory.turn_evidence import SETS, evidence_parser, service_without_a_model, store
from memory.llm.tokens import count_tokens


async def in_context(
    service: Service, chat: Chat, question: Question, conversation: str, budget: int
) -> tuple[list[Piece], int]:
    """Return the pieces of the history that a context holds, and its tokens."""
    context = await service.own_model_contexts.build(
        chat.name,
        conversation,
        question.text,
        max_tokens=budget,
        instructions="Answer briefly.",
        time_zone=None,
    )
    prompt = "\n".join(each["content"] for each in context.messages)
    whole = [
        Piece(0, len(each.text), each.id)
        for each in chat.messages
        if each.id in question.messages and each.text in prompt
    ]
    recalled = [
        Piece(each["start"], each["end"], each["message_id"]) for each in context.sources if "end" in each
    ]
    return whole + recalled, context.tokens


def newest(chat: Chat, budget: int) -> list[Piece]:
    pieces = []
    for message in reversed(chat.messages):
        if (budget := budget - count_tokens(message.text)) < 0:
            break
        pieces.append(Piece(0, len(message.text), message.id))
    return pieces


async def measure(service: Service, asked: list[tuple[Chat, Question]], budget: int) -> dict[str, object]:
    complete, tokens = defaultdict(list), defaultdict(list)
    for chat, question in asked:
        found = {}
        for label, conversation in (("Same conversation", "history"), ("New conversation", "new")):
            found[label], used = await in_context(service, chat, question, conversation, budget)
            tokens[label].append(used)
        passages = await service.recall.search(chat.name, question.text, budget)
        found["Bare passages"] = [Piece(each.start, each.end, each.message_id) for each in passages]
        found["Newest messages"] = newest(chat, budget)
        for label, pieces in found.items():
            complete[label].append(recall(chat, question, pieces) == 1)
    return (
        {"Questions": len(asked), "max_tokens": budget}
        | {f"{label}, %": 100 * np.mean(each) for label, each in complete.items()}
        | {f"{label}, mean tokens": round(np.mean(each)) for label, each in tokens.items()}
    )


async def main() -> None:
    parser = evidence_parser(__doc__)
    parser.add_argument("--chats", type=int, default=2)
    parser.add_argument("--questions", type=int, default=60, help="the most for each chat")
    parser.add_argument("--budgets", type=int, nargs="+", default=[300, 500, 1000, 2000, 4000])
    options, rows = parser.parse_args(), []
    async with service_without_a_model(open_encoder(options), 8000) as service:
        for name in options.sets:
            asked = []
            for chat in SETS[name](options.data)[options.part == "held_out" :: 2][: options.chats]:
                await store(service, chat)
                random.Random(0).shuffle(questions := scored(chat))
                asked += [(chat, question) for question in questions[: options.questions]]
            rows += [{"History": name} | await measure(service, asked, budget) for budget in options.budgets]
    print_table(rows)


if __name__ == "__main__":
    asyncio.run(main())
