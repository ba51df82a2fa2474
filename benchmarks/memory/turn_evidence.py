"""How often a turn's prompt holds all the labelled evidence for a question, and how large the prompt is.

python -m benchmarks.memory.turn_evidence DATA_FOLDER [--sets locomo beam] [--part fitted]
"""

import argparse
import asyncio
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from assistant.models import Models
from assistant.persona import load_persona
from assistant.service import Service, open_database
from assistant.settings import Settings
from benchmarks.datasets import Chat, Question, beam, locomo, small_talk
from benchmarks.harness import print_table
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.evidence import Part, Piece, collections, recall, scored
from benchmarks.memory.search.variants import look_ups
from memory.messages.log import NewMessage
from memory.search.encoder import Encoder
from tests.support.fake_model import FakeModel

SETS = {"locomo": locomo, "beam": partial(beam, unscored=("abstention",))}
_UNRELATED = 40
_LOOK_UPS = 30


@asynccontextmanager
async def service_without_a_model(encoder: Encoder | None, budget: int) -> AsyncIterator[Service]:
    """Open an empty service. It writes no summaries, so only recall can bring old evidence."""
    model = FakeModel(lambda _: AssertionError(), budget=budget, calls_tools=True)
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder))
        async with open_database(settings) as database:
            yield Service(settings, load_persona(None), [], database, Models(model, model, []), encoder)


async def store(service: Service, chat: Chat) -> None:
    messages = [NewMessage(m.id, m.role, m.text, m.name, m.created_at) for m in chat.messages]
    await service.log.import_messages(chat.name, "history", messages)
    await service.recall.index(chat.name)


def groups_of(question: Question) -> list[str]:
    places = len(question.messages)
    return (
        ["all questions"] + ["evidence in one place"] * (places == 1) + ["in three or more"] * (places >= 3)
    )


async def ask(service: Service, chat: Chat, question: Question) -> tuple[bool | None, int, int]:
    """Build the prompt for a new conversation. Returns if it is complete, its tokens, and recall's."""
    history = await service.conversations.preview_history(chat.name, "new", question.text)
    context = await service.assistant.preview(history)
    pieces = [Piece(each["start"], each["end"], each["message_id"]) for each in context.sources]
    is_complete = recall(chat, question, pieces) == 1 if question.messages else None
    return is_complete, context.tokens, context.spent.get("recall", 0)


async def measure(service: Service, data: Path, name: str, part: Part) -> list[dict[str, object]]:
    results = defaultdict(list)
    unrelated = {
        "questions on another subject": collections(data, "covidqa", part)[-1].questions[:_UNRELATED],
        "small talk": [Question(text) for text in small_talk(data)[part == "held_out" :: 2][:_UNRELATED]],
    }
    for chat in SETS[name](data)[part == "held_out" :: 2]:
        await store(service, chat)
        for question in scored(chat):
            result = await ask(service, chat, question)
            for group in groups_of(question):
                results[group].append(result)
        narrow = look_ups(chat, _LOOK_UPS, "assistant", "What did you say about {}?").questions
        for group, questions in ({"look-ups of the assistant's words": narrow} | unrelated).items():
            results[group] += [await ask(service, chat, question) for question in questions]
    rows = []
    for group in sorted(results):
        complete, tokens, recalled = zip(*results[group], strict=True)
        rows.append(
            {
                "History": name,
                "Messages": group,
                "Count": len(complete),
                "All evidence, %": "-" if None in complete else 100 * np.mean(complete),
                "Recalls nothing, %": 100 * recalled.count(0) / len(recalled),
                "Mean prompt": f"{np.mean(tokens):,.0f}",
                "Of which recall": f"{np.mean(recalled):,.0f}",
            }
        )
    return rows


def evidence_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that choose the histories and the encoder."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--part", choices=get_args(Part), default="held_out")
    add_encoder_options(parser)
    return parser


async def main() -> None:
    parser = evidence_parser(__doc__)
    parser.add_argument("--context-tokens", type=int, default=8000)
    options = parser.parse_args()
    async with service_without_a_model(open_encoder(options), options.context_tokens) as service:
        tables = [await measure(service, options.data, name, options.part) for name in options.sets]
    print_table([row for table in tables for row in table])


if __name__ == "__main__":
    asyncio.run(main())
