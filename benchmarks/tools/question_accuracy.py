"""Measure how well a real model counts and answers about a topic, with and without the search filter."""

import argparse
import asyncio
import contextlib
import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from pydantic import BaseModel

from assistant.models import ModelSettings, open_models
from assistant.models.settings import DEFAULT_MODEL
from benchmarks.harness import print_table
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.evidence import collections, scored
from benchmarks.tools.questions import scratch_documents
from benchmarks.tools.tickets import TOPICS, ticket_log
from memory.llm.structured import ask_json, task_request
from memory.llm.tokens import count_tokens
from memory.text import quote
from tools.answers.answerer import Question
from tools.answers.citations import content_words

JUDGE = (
    'Does the answer give the main points of the reference, and contradict none? Reply in JSON: "correct".'
)


class Judgement(BaseModel):
    correct: bool


async def timed(local, models, question):
    start = time.perf_counter()
    answer = await local.answerer(models.main, models.cheap, max_cost=1000).ask(local.owner, question)
    usage = answer.usage
    return answer, {"Calls": usage.calls, "Input": usage.input_tokens, "Seconds": time.perf_counter() - start}


async def counts(options, models, _judge):
    """Count tickets as the product does or, with `--chunk-tokens`, by extraction from such chunks."""
    ways = [(f"chunks of {size}", size, False) for size in options.chunk_tokens]
    if not ways:
        ways = [("as shipped", None, False)] + [("read_all", None, True)] * options.read_all
    rows = []
    for seed, intent in enumerate(list(TOPICS)[: options.samples]):
        wanted = min(options.tickets // 8, 40)
        log = ticket_log(
            options.data, intent, "a ticket a line", seed, tickets=options.tickets, wanted=wanted
        )
        for way, size, read_all in ways:
            async with scratch_documents(open_encoder(options)) as local:
                document = await local.read("log", "log.txt", log.text.encode())
                await local.finder.index(document)
                question = Question(log.question, [document], read_all=read_all)
                with extracting(models.cheap, size) if size else contextlib.nullcontext():
                    answer, cost = await timed(local, models, question)
            found = {log.ticket_at(each["start"]) for each in answer.citations}
            row = {
                "Topic": TOPICS[intent],
                "Way": way,
                "True count": wanted,
                "Counted": answer.count or 0,
                "Right tickets": len(found & log.wanted.keys()),
                "Read": f"{answer.coverage:.0%}",
            }
            rows.append(row | cost)
            print(rows[-1], file=sys.stderr)
    print_table(rows)


@contextlib.contextmanager
def extracting(model, chunk_tokens):
    """Make even a small model use a large model's map step, on chunks of the given size."""
    with (
        patch("tools.answers.steps.mapping.chunk_tokens", return_value=chunk_tokens),
        patch("tools.answers.run.AccountedModel.info", replace(model.info, is_small=False)),
    ):
        yield


async def topics(options, models, judge):
    rows = []
    texts = collections(options.data, "qmsum", "held_out")
    texts = sorted(
        (each for each in texts if count_tokens(each.text) >= options.least_tokens),
        key=lambda each: len(each.text),
    )
    async with scratch_documents(open_encoder(options)) as local:
        for text in texts[: options.samples]:
            document = await local.read(text.name, f"{text.name}.txt", text.text.encode())
            await local.finder.index(document)
            question = scored(text)[0]
            for filtered in (True, False):
                answer, cost = await timed(
                    local,
                    models,
                    Question(question.text, [document], intent="topic", read_all=not filtered),
                )
                reference = content_words(question.answer)
                cited = [(each["start"], each["end"]) for each in answer.citations]
                inside = [
                    span for span in cited if any(a < span[1] and span[0] < b for a, b in question.spans)
                ]
                given = len(reference & content_words(answer.answer)) / len(reference)
                row = {
                    "Text": f"{text.name}, {document.tokens} tokens",
                    "Filter": filtered,
                    "Reference words given": f"{given:.0%}",
                    "Citations in the evidence": f"{len(inside)} of {len(cited)}",
                    "Judged correct": await judged(judge, question.answer, answer.answer)
                    if judge
                    else "no judge",
                }
                rows.append(row | cost)
                print(rows[-1], file=sys.stderr)
    print_table(rows)


async def judged(judge, reference, answer):
    data = f"{quote('reference', reference)}\n{quote('answer', answer)}"
    return (await ask_json(judge, task_request(JUDGE, data, "answer", shape=Judgement), Judgement)).correct


TABLES = {"counts": counts, "topics": topics}


async def main(options):
    def opened(model, **settings):
        return stack.enter_async_context(
            open_models(ModelSettings(model=model, api_base=options.api_base, **settings))
        )

    async with contextlib.AsyncExitStack() as stack:
        models = await opened(
            options.model, cheap_model=options.cheap_model, context_tokens=options.context_tokens
        )
        judge = (await opened(options.judge_model)).main if options.judge_model else None
        for table in options.tables:
            await TABLES[table](options, models, judge)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--cheap-model")
    parser.add_argument("--judge-model", help="compares free-text answers with the references")
    parser.add_argument("--api-base")
    parser.add_argument("--context-tokens", type=int)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--samples", type=int, default=1, help="logs, and meetings, shortest first")
    parser.add_argument("--tickets", type=int, default=64)
    parser.add_argument("--chunk-tokens", type=int, nargs="+", default=[])
    parser.add_argument(
        "--read-all", action=argparse.BooleanOptionalAction, default=True, help="count both ways"
    )
    parser.add_argument("--least-tokens", type=int, default=3000, help="the shortest meeting to use")
    add_encoder_options(parser)
    asyncio.run(main(parser.parse_args()))
