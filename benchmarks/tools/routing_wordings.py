"""How often routing is right on everyday wordings that it was not fitted on, by kind and by language.

The messages are model-written and model-labelled. A kind is what `/estimate` would report, so no model is
called unless `--second-opinion` is given. Then the configured cheap model decides the unsure ones.
"""

import argparse
import asyncio
import time
import tomllib
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

from assistant.models import open_models
from assistant.settings import DEFAULT_ENCODER, load_settings
from benchmarks.harness import print_table
from benchmarks.tools.questions import scratch_documents, stand_in
from memory.search.encoder import load_encoder
from memory.store.tables import Message, now
from tests.support.reader import Reader
from tools.answers.answerer import ignore_progress
from tools.answers.steps import second_opinion
from tools.routing.focus import focus_of
from tools.routing.meaning import MeaningReader, routing_heads
from tools.routing.scopes import interpret

HELD_OUT = Path(__file__).with_name("routing_held_out.toml")
UNFITTED = {"cs", "da", "el", "fa", "fi", "he", "hu", "ro", "th", "uk"}
"""The languages that tools/routing/examples has no message in."""


class Outcome(NamedTuple):
    label: str
    language: str
    is_right: bool
    is_unsure: bool


def messages(file, table):
    for label, lines in tomllib.loads(file.read_text("utf-8"))[table].items():
        for line in lines.splitlines():
            yield label, *line.split(" ", 1)


def about(reader, text, documents, after_a_count):
    """Return what a chat message is taken to be about, just after three files were attached."""
    asked = Message(id="q", conversation_pk=0, role="user", text="How many are open?", created_at=now())
    details = {"documents": {"repeatable": {"id": "q", "documents": [documents[-1].id]}}}
    reply = Message(id="r", conversation_pk=0, role="assistant", text="3", created_at=now(), details=details)
    message = Message(id="m", conversation_pk=0, role="user", text=text, created_at=now())
    focus = focus_of(reader, message, [asked, reply] if after_a_count else [], documents, 1000)
    if after_a_count:
        return "again" if focus.earlier else "new"
    return "none" if not focus.explicit else "one" if len(focus.documents) == 1 else "several"


def row(name, outcomes):
    def right(chosen):
        count = sum(each.is_right for each in chosen)
        return f"{count} of {len(chosen)} ({count / len(chosen):.0%})" if chosen else ""

    return {
        "": name,
        "All": right(outcomes),
        "Fitted languages": right([each for each in outcomes if each.language not in UNFITTED]),
        "Other languages": right([each for each in outcomes if each.language in UNFITTED]),
        "Unsure": sum(each.is_unsure for each in outcomes),
    }


def report(outcomes, field):
    groups = defaultdict(list)
    for each in outcomes:
        groups[getattr(each, field)].append(each)
    print_table([*(row(*group) for group in groups.items()), row("all", outcomes)])


async def main(options):
    encoder = await load_encoder(options.encoder)
    started = time.process_time()
    routing_heads(encoder)
    print(f"Loading or fitting the heads took {time.process_time() - started:.1f} CPU seconds.")
    routing_heads(None)

    def outcome(label, language, text, found, is_unsure=False):
        if options.show and found != label:
            print(f"{label} as {found}{' (unsure)' * is_unsure}: {text}")
        return Outcome(label, language, found == label, is_unsure)

    async with AsyncExitStack() as stack:
        local = await stack.enter_async_context(scratch_documents(None))
        documents = [await local.read(name, f"{name}.txt", b"Some text.") for name in ("xa", "xb", "xc")]
        answerer = stand_in(local, Reader())
        if options.second_opinion:
            models = await stack.enter_async_context(open_models(load_settings()))
            answerer = local.answerer(models.main, models.cheap, max_cost=1000)
        outcomes, seconds = [], 0
        for label, language, text in messages(options.file, "kind"):
            started = time.process_time()
            route, scopes = interpret(MeaningReader(encoder), text, documents[:1])
            seconds += time.process_time() - started
            kind = route.intent
            if options.second_opinion and route.is_unsure:
                run = answerer.start(local.owner, text, route, scopes, ignore_progress)
                kind = await (await second_opinion.plan(run)).execute() or kind
            outcomes.append(outcome(label, language, text, kind, route.is_unsure))
        print(f"Routing a question took {1000 * seconds / len(outcomes):.1f} CPU ms, with its encoding.")
        report(outcomes, "label")
        report(outcomes, "language")
        in_chat = [
            outcome(label, language, text, about(MeaningReader(encoder), text, documents, table != "about"))
            for table in ("about", "after_a_count")
            for label, language, text in messages(options.file, table)
        ]
        report(in_chat, "label")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file", type=Path, default=HELD_OUT, help="other messages, in the same layout")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="as THREADKEEP_ENCODER")
    parser.add_argument("--second-opinion", action="store_true")
    parser.add_argument("--show", action="store_true", help="print each message that went wrong")
    asyncio.run(main(parser.parse_args()))
