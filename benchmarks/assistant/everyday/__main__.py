"""Play everyday exchanges against a real server, and judge each prompt and each reply by code.

Each person's history is imported and read by upkeep. Every exchange then starts from that history, with
upkeep of idle conversations off, and its conversation is deleted afterwards. The judged prompt is what
`/context` shows just before the message is sent, with the tool results that the turn stored.
"""

import argparse
import asyncio
import json
import shutil
import sys
import tempfile
from contextlib import AsyncExitStack
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

from benchmarks.assistant.everyday.exchanges import FOLDER, SETS, load_set
from benchmarks.assistant.everyday.judge import judge
from benchmarks.assistant.everyday.playing import play_all, prepare
from benchmarks.assistant.everyday.report import describe, print_scores, print_upkeep
from benchmarks.assistant.everyday.server import serving
from tests.support.model_server import ModelServer

_EMBEDDED_BUDGET = 4096
_NEVER_IDLE_SECONDS = 7 * 24 * 3600


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line] if path.exists() else []


def append_line(path, record):
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps(record, ensure_ascii=False), file=file)


async def prepare_folder(serve, folder, people, model):
    """Add the histories that a prepared folder lacks. Returns the day that its histories are dated from."""
    folder.mkdir(parents=True, exist_ok=True)
    done, today = read_lines(folder / "prepared.jsonl"), datetime.now(UTC).date()
    if done and date.fromisoformat(done[0]["today"]) != today:
        raise SystemExit(f"The histories in {folder} are dated from another day. Delete the folder.")
    known = {language for each in done for language in each["people"]}
    if missing := [person for person in people if person.conversations and person.language not in known]:
        async with serve(folder / "data", idle_seconds=1) as server:
            append_line(folder / "prepared.jsonl", await prepare(server, missing) | {"model": model})
    (folder / "data").mkdir(exist_ok=True)
    return today


async def run_set(exchange_set, settings, options):
    """Play the chosen exchanges that have no result yet, on a copy of the prepared histories."""
    results = options.results / f"{exchange_set.name}.jsonl"
    played = {record["id"] for record in read_lines(results)}
    chosen = [each for each in exchange_set.select(options.people, options.kinds) if each[0] not in played]
    if not chosen:
        return
    if exchange_set.tools_file and options.tools:
        settings = settings | {"tools_file": FOLDER / exchange_set.tools_file}
    serve = partial(serving, options.checkout, log=options.results / "server.log", **settings)
    people = {person.language: person for _, person, _ in chosen}.values()
    model = "a scripted model" if options.prompt_only else options.model or "the embedded model"
    prepared = options.prepared / exchange_set.name
    today = await prepare_folder(serve, prepared, people, model)

    with tempfile.TemporaryDirectory() as folder:
        data = shutil.copytree(prepared / "data", Path(folder) / "data")
        async with serve(data, idle_seconds=_NEVER_IDLE_SECONDS) as server:
            async for person, exchange, record in play_all(server, chosen, today):
                record["is_scripted"] = options.prompt_only
                append_line(results, record)
                print(describe(record, judge(person, exchange, record), in_full=False), file=sys.stderr)


def report_set(exchange_set, options):
    records = {each["id"]: each for each in read_lines(options.results / f"{exchange_set.name}.jsonl")}
    chosen = exchange_set.select(options.people, options.kinds)
    judged = [
        (person, exchange, records[id], judge(person, exchange, records[id]))
        for id, person, exchange in chosen
        if id in records
    ]
    print(f"\nThe {exchange_set.name} set: {len(judged)} of {len(chosen)} exchanges were played.\n")
    if not judged:
        return
    if options.show:
        print(*(describe(record, verdict, in_full=True) for *_, record, verdict in judged), "", sep="\n")
    print_scores([(exchange.kind, *outcome) for _, exchange, *outcome in judged])
    print()
    print_scores([(person.language, *outcome) for person, _, *outcome in judged])
    print()
    print_upkeep(read_lines(options.prepared / exchange_set.name / "prepared.jsonl"))
    if any(record["is_scripted"] for record in records.values()):
        print("A scripted model that calls no tools wrote the replies, so they are not judged.")


async def main(options):
    async with AsyncExitStack() as stack:
        results = options.results or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options.results = results.resolve()
        options.results.mkdir(parents=True, exist_ok=True)
        options.prepared = (options.prepared or results / "prepared").resolve()
        options.checkout = options.checkout.resolve()
        settings = {"model": options.model, "api_base": options.api_base}
        if options.prompt_only:
            scripted = await stack.enter_async_context(ModelServer(record=False))
            settings = {"model": "openai/test", "api_base": scripted.url}
            settings |= {"context_tokens": _EMBEDDED_BUDGET, "tool_calling": False}
        for exchange_set in map(load_set, options.sets):
            if not options.judge_only:
                await run_set(exchange_set, settings, options)
            report_set(exchange_set, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--sets", nargs="+", choices=SETS, default=["development"])
    add("--kinds", nargs="+", help="as in the first column of the report")
    add("--people", nargs="+", help="by their language, such as en or ru")
    add("--checkout", type=Path, default=FOLDER.parents[2], help="the code to measure; by default, this")
    add("--model", help="by default, the checkout's own")
    add("--api-base")
    add("--prompt-only", action="store_true", help="use a scripted model, and judge only the prompts")
    add("--results", type=Path, help="a folder for prompts and replies; a run resumes from what it holds")
    add("--prepared", type=Path, help="a folder for the histories after upkeep, to use again on the same day")
    add("--judge-only", action="store_true", help="judge what --results holds, and play nothing")
    add("--show", action="store_true", help="print each message, reply and fault")
    add("--tools", action=argparse.BooleanOptionalAction, default=True, help="offer the operator's tools")
    asyncio.run(main(parser.parse_args()))
