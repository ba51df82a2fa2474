"""Measure what questions about documents cost, beside LangChain's map_reduce on the same text.

The model is a stand-in that extracts perfectly, so this measures the strategies and not a model's accuracy.
For that, see `benchmarks.tools.question_accuracy`. The budget is 8,000 tokens, and replies take up to 1,000.
LangChain reads chunks of 1,000 tokens without overlap, and its map results are empty, which costs it least.

In the ticket logs, three in ten tickets come up twice, and in running text they cross the borders of chunks.
The `evidence` table forces the search filter even on a text that would be sent whole.
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from assistant.cli.local_documents import open_local_documents
from assistant.settings import Settings
from benchmarks.harness import print_table
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.evidence import Piece, collections, recall, scored
from benchmarks.tools.tickets import LAYOUTS, TOPICS, ticket_log
from memory.language.sentences import sentences
from tests.support.fake_model import FakeModel
from tests.support.reader import Reader
from tools.answers.answerer import Question, ignore_progress
from tools.answers.strategies import find
from tools.answers.strategies.map_reduce import kept_pieces, relevance_prompt
from tools.documents.excerpts import whole_documents
from tools.routing.router import route_for

BUDGET = 8000
REPLY_TOKENS = 1000
FINDINGS_A_CALL = 5


@contextlib.asynccontextmanager
async def scratch_documents(encoder):
    with tempfile.TemporaryDirectory() as folder:
        async with open_local_documents(
            Settings(data_dir=folder), Path(folder) / "questions.db", encoder
        ) as local:
            yield local


def stand_in(local, reader):
    model = FakeModel(reader, budget=BUDGET, reply_tokens=REPLY_TOKENS)
    return local.answerer(model, model, max_cost=1000)


def langchain_tokens(python, pairs):
    """Return LangChain's input tokens for each pair of a text and a question."""
    environment = os.environ | {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
    command = [python, Path(__file__).parents[1] / "peers/map_reduce_peer.py"]
    peer = subprocess.run(
        command, input=json.dumps(pairs), stdout=subprocess.PIPE, text=True, check=True, env=environment
    )
    return [each["tokens"] for each in json.loads(peer.stdout)]


async def exhaustive(options):
    """Report whether counts are exact, their tokens, and their calls when repeated and after an edit."""
    rows = []
    for layout in LAYOUTS:
        results, pairs = [], []
        for seed, intent in enumerate(TOPICS):
            log = ticket_log(options.data, intent, layout, seed, tickets=options.tickets)
            reader = Reader(reply_tokens=REPLY_TOKENS)
            reader.on["map"] = log.extract
            async with scratch_documents(None) as local:
                answerer = stand_in(local, reader)
                middle = log.text.index("T-", len(log.text) // 2)
                edited = f"{log.text[:middle]}T-1: Where is my card?{LAYOUTS[layout]}{log.text[middle:]}"
                answers = []
                for text in (log.text, log.text, edited):
                    document = await local.read("log", "log.txt", text.encode())
                    answers.append(await answerer.ask(local.owner, Question(log.question, [document])))
            first, again, after_edit = (answer.usage for answer in answers)
            exact = all(each.count == len(log.wanted) and each.coverage == 1 for each in answers)
            results.append(
                (exact, document.tokens, first.input_tokens, first.calls, again.calls, after_edit.calls)
            )
            pairs.append((log.text, log.question))
        exact, size, tokens, calls, again, after_edit = np.array(results, float).T
        rows.append(
            {
                "Log": layout,
                "Tokens": round(size.mean()),
                "Exact, all read": f"{exact.sum():.0f} of {len(exact)}",
                "Input / document, worst": (tokens / size).max(),
                "LangChain's": (langchain_tokens(options.peer_python, pairs) / size).mean(),
                "Calls": calls.mean(),
                "Asked again": again.mean(),
                "After an edit": after_edit.mean(),
            }
        )
    print_table(rows)


async def on_rfc(options):
    path = options.data / "documents/rfc6749.txt"
    questions = {
        "Exhaustive": ("List all the error codes.", r"\b((?:invalid|unsupported)_\w+)"),
        "Topical": ("Summarise what it says about refresh tokens.", r"([Rr]efresh tokens?) MUST[^.]+\."),
        "One place": ("What is the maximum lifetime of an authorization code?", r"(lifetime) of 10 minutes"),
        "Summary": ("Summarise this document.", r"(?m)^(\d+)\. \w.{3,40}$"),
    }
    rows = []
    async with scratch_documents(open_encoder(options)) as local:
        document = await local.read("rfc", path.name, path.read_bytes())
        await local.finder.index(document)
        peers = langchain_tokens(
            options.peer_python, [(document.content.text, q) for q, _ in questions.values()]
        )
        for (kind, (question, pattern)), peer in zip(questions.items(), peers, strict=True):
            answerer = stand_in(local, Reader(pattern))
            first, again = [await answerer.ask(local.owner, Question(question, [document])) for _ in range(2)]
            tokens = first.usage.input_tokens
            rows.append(
                {
                    "Question": kind,
                    "Strategy": first.strategy,
                    "Answered": first.answered,
                    "Calls": first.usage.calls,
                    "Input": tokens,
                    "Estimated": first.estimate.input_tokens,
                    "LangChain's": peer,
                    "Of LangChain's": f"{tokens / peer:.1%}",
                    "Of the document": tokens / document.tokens,
                    "Calls, asked again": again.usage.calls,
                }
            )
    print_table(rows)


def evidence_reader(text, question):
    """Return a stand-in model whose map steps quote some of the labelled evidence that they are shown."""
    said = [text.text[slice(*each)] for span in question.spans for each in sentences(text.text, *span)]
    said = sorted({" ".join(each.split()) for each in said}, key=len, reverse=True)
    reader = Reader()
    reader.on["map"] = lambda asked: {
        "findings": [{"quote": each, "name": ""} for each in said if each in asked.text][:FINDINGS_A_CALL]
    }
    reader.on["write"] = lambda asked: "An answer. [1]"
    return reader


async def selective(options):
    """Report the tokens of questions that use search, and how much labelled evidence reached the model."""
    rows, encoder = [], open_encoder(options)
    sets = [*product(["Topical"], ["qmsum", "policyqa"]), *product(["One place"], ["covidqa", "cmrc"])]
    for kind, name in sets:
        results, pairs = [], []
        async with scratch_documents(encoder) as local:
            for text in collections(options.data, name, options.part):
                document = await local.read(text.name, text.name + text.suffix, text.text.encode())
                await local.finder.index(document)
                questions = scored(text)
                sample = random.Random(0).sample(questions, min(options.questions, len(questions)))
                results += [await select(local, document, text, each, kind) for each in sample]
                pairs += [(text.text, each.text) for each in sample]
                await local.documents.delete(local.owner.name, text.name)
        tokens, kept, read, reranked = np.array(results).T
        # LangChain's cost hardly depends on the question, so it is run once for each text.
        first_questions = dict(reversed(pairs))
        peer = dict(
            zip(
                first_questions,
                langchain_tokens(options.peer_python, [*first_questions.items()]),
                strict=True,
            )
        )
        theirs = np.array([peer[text] for text, _ in pairs])
        rows.append(
            {
                "Question": kind,
                "Set": name,
                "Questions": len(results),
                "Input": round(tokens.mean()),
                "LangChain's": round(theirs.mean()),
                "Of LangChain's": f"{tokens.sum() / theirs.sum():.1%}",
                "Text kept": f"{read.mean():.0%}",
                "Evidence kept": f"{kept.mean():.1%}",
                "Reranked": f"{reranked.mean():.1%}",
            }
        )
    print_table(rows)


async def select(local, document, text, question, kind):
    answerer = stand_in(local, evidence_reader(text, question))
    # Naming the strategy keeps a short text from being sent whole, which would measure no filter.
    options = {"intent": "topic", "strategy": "map_reduce"} if kind == "Topical" else {"intent": "look_up"}
    answer = await answerer.ask(local.owner, Question(question.text, [document], **options))
    run = answerer.start(
        local.owner, question.text, route_for("topic"), whole_documents([document]), ignore_progress
    )
    if kind == "Topical":
        shown = [part for piece in await kept_pieces(run, relevance_prompt(run)) for part in piece.parts]
    else:
        shown = (await find.search(run, find.FIND_TOKENS)).passages
    kept = recall(text, question, [Piece(each.start, each.end) for each in shown])
    return answer.usage.input_tokens, kept, answer.coverage, answer.strategy == "map_rerank"


TABLES = {"rfc": on_rfc, "counts": exhaustive, "evidence": selective}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--peer-python", required=True, help="a Python with peers/requirements.txt installed")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--tickets", type=int, default=1200)
    parser.add_argument("--questions", type=int, default=20, help="the most for each text")
    parser.add_argument("--part", choices=["held_out", "fitted"], default="held_out")
    add_encoder_options(parser)
    arguments = parser.parse_args()
    for table in arguments.tables:
        asyncio.run(TABLES[table](arguments))
