"""How well a real model tells the questions that a shop's library left open from all other messages.

A real server searches the library for each message, and a scripted model replies. The judge's model is real.
"""

import argparse
import asyncio
import tempfile
import tomllib
from collections import Counter
from datetime import timedelta
from pathlib import Path

from assistant.models import ModelSettings, open_models
from assistant.oversight.unanswered import UnansweredQuestions
from assistant.settings import DEFAULT_ENCODER
from benchmarks.harness import print_table
from tests.support.model_server import ModelServer
from tests.support.server import running_server
from tests.support.stored import rows_of, upload

DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
SHOP = Path(__file__).parents[2] / "examples" / "support_bot"


async def listed(server, model, cases):
    """Play each case in a conversation of its own, and return the places of those that are listed."""
    await upload(server, "returns", (SHOP / "help" / "returns.md").read_text(), collection="library")
    for name, text in DATA["articles"].items():
        await upload(server, name, text, collection="library")
    service = server.service
    await service.upkeep.finish()
    for place, (_, case) in enumerate(cases):
        *earlier, last = case.split(" | ")
        for text in earlier:
            await server.say(text, str(place))
        await server.say(last, str(place), id=f"case-{place}")
    judged = UnansweredQuestions(
        service.database, service.recall, model, service.persona.instructions, timedelta()
    )
    service.upkeep.add(judged.job_kind)
    await service.upkeep.finish(judged.job_kind)
    rows = await rows_of(service.database)
    assert all(row["state"] == "open" for row in rows["library_question"]), "The judge failed."
    ids = {row["pk"]: row["id"] for row in rows["message"]}
    found = {ids[row["question_pk"]] for row in rows["library_question"]}
    return {place for place in range(len(cases)) if f"case-{place}" in found}


async def main(options):
    cases = [(label, line) for label, lines in DATA["messages"].items() for line in lines.splitlines()]
    settings = {"encoder": DEFAULT_ENCODER, "idle_seconds": 10**6, "assistant_file": SHOP / "assistant.toml"}
    with tempfile.TemporaryDirectory() as folder:
        async with (
            open_models(ModelSettings(**{"model": options.model} if options.model else {})) as models,
            ModelServer() as scripted,
            running_server(Path(folder), scripted, **settings) as server,
        ):
            found = await listed(server, models.cheap, cases)
    totals, hits = Counter(label for label, _ in cases), Counter(cases[place][0] for place in found)
    for place, (label, case) in enumerate(cases):
        if (place in found) != (label == "unanswered"):
            print(f"Wrong ({label}): {case}")
    print_table(
        [{"Label": label, "Messages": count, "Listed": hits[label]} for label, count in totals.items()]
    )
    right = hits["unanswered"]
    print(f"Precision {right} of {len(found)}, recall {right} of {totals['unanswered']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    asyncio.run(main(parser.parse_args()))
