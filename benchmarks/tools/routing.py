"""The router's errors on public questions, and how often plain chat would start a run over a document."""

import argparse
import asyncio
import csv
import json
from collections import Counter
from pathlib import Path

from assistant.settings import DEFAULT_ENCODER
from benchmarks.harness import print_table
from benchmarks.memory.search.evidence import collections
from benchmarks.tools.questions import scratch_documents, stand_in
from memory.search.encoder import load_encoder
from memory.search.recall import Recall
from memory.store.tables import Message, now
from tests.support.reader import Reader
from tools.answers.answerer import ignore_progress
from tools.chat.document_context import DocumentRoom
from tools.chat.turn_documents import TurnDocuments
from tools.routing.meaning import MeaningReader
from tools.routing.router import route

# The sets do not label kinds of question. These are what each set's publishers say that it holds.
EXPECTED = {
    "covidqa": {"look_up"},
    "cmrc": {"look_up"},
    "policyqa": {"look_up"},
    "qmsum": {"look_up", "topic"},
    "qmsum, whole meeting": {"summary"},
}


def document_questions(options, name):
    """Return one half of a data set's questions, each with the text that it is about."""
    if name == "qmsum, whole meeting":
        lines = (options.data / "qmsum/val.jsonl").read_bytes().splitlines()[options.part == "held_out" :: 2]
        return [(each["query"], "") for line in lines for each in json.loads(line)["general_query_list"]]
    texts = collections(options.data, name, options.part)
    return [(question.text, text.text) for text in texts for question in text.questions]


def chat_messages(options, name):
    """Return one half of a data set's messages, none of which is about a document."""
    if name == "banking77":
        with (options.data / "banking77/test.csv").open(newline="", encoding="utf-8") as file:
            return [row["text"] for row in csv.DictReader(file)][options.part == "held_out" :: 2]
    return [
        question.text for chat in collections(options.data, name, options.part) for question in chat.questions
    ]


def row(name, total, errors, options):
    """Return a set's row of the table. With `--show`, also print its errors."""
    for question, intent in dict(errors).items() if options.show else ():
        print(f"{name}: {intent}: {question}")
    kinds = ", ".join(
        f"{intent} {count}" for intent, count in Counter(each for _, each in errors).most_common()
    )
    return {
        "Set": name,
        "Questions": total,
        "Errors": len(errors),
        "Rate": f"{len(errors) / total:.1%}",
        "As": kinds,
    }


async def main(options):
    encoder, rows = await load_encoder(options.encoder), []
    for name, expected in EXPECTED.items():
        routed = [
            (question, route(MeaningReader(encoder), question, [text]).intent)
            for question, text in document_questions(options, name)
        ]
        rows.append(row(name, len(routed), [each for each in routed if each[1] not in expected], options))

    # The worst case: the document was attached just now. With no money to spend, a run shows as a question.
    async with scratch_documents(encoder) as local:
        path = options.data / "documents/rfc6749.txt"
        await local.finder.index(await local.read("rfc", path.name, path.read_bytes()))
        answerer = stand_in(local, Reader())
        answerer.max_cost = 0
        turn_documents = TurnDocuments(local.documents, answerer, Recall(answerer.database, encoder))
        for name in ("locomo", "beam", "banking77"):
            texts, errors = chat_messages(options, name), []
            for text in texts:
                message = Message(id="m", conversation_pk=0, role="user", text=text, created_at=now())
                if (
                    await turn_documents.consult(
                        local.owner, message, [], DocumentRoom(0, 1500), ignore_progress
                    )
                ).answer:
                    errors.append((text, route(MeaningReader(encoder), text).intent))
            rows.append(row(f"{name}, in chat", len(texts), errors, options))
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--part", choices=["held_out", "fitted"], default="held_out")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="as THREADKEEP_ENCODER")
    parser.add_argument("--show", action="store_true", help="print each question that went wrong")
    asyncio.run(main(parser.parse_args()))
