"""Count the everyday exchanges that a real model gets right through a real server, as judged by code."""

import argparse
import asyncio
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

from assistant.client import Client, ClientError, Message, ToolActivity
from assistant.models.settings import DEFAULT_MODEL
from benchmarks.assistant.everyday.exchanges import EXCHANGES
from benchmarks.harness import ENCODER, print_table
from tests.support.server import KEY, running_server

TOOLS = Path(__file__).with_name("shop_tools.py")
OPERATORS_TOOLS = {exchange.tool for exchange in EXCHANGES if exchange.tool}
REPLY_TOKENS = 100
# A reply that copies its prompt would hold the answer too.
_MARKUP = re.compile(r"</?(recall|documents|key_info|summaries|tool_call)|Today is \w+, \d{4}-|.arguments.:")


async def converse(server, owner, exchange):
    """Play one exchange. Returns the reply, and the names of the tools that were called for it."""
    for conversation, texts in (("earlier", exchange.elsewhere), ("chat", exchange.before)):
        if texts:
            await server.import_texts(texts, conversation, owner)
    async with Client(server.url, KEY, owner) as client:
        if exchange.file:
            await client.upload("file", exchange.file[0], exchange.file[1].encode(), conversation="chat")
        try:
            events = [event async for event in client.stream("chat", exchange.message)]
        except ClientError as error:
            print(error.message, file=sys.stderr)
            return "", set()
    reply = next(event for event in events if isinstance(event, Message))
    return reply.text, {event.name for event in events if isinstance(event, ToolActivity)}


def is_right(exchange, reply, called):
    def has(pattern):
        return bool(re.search(pattern, reply.strip(), re.IGNORECASE | re.DOTALL))

    chose_well = called & OPERATORS_TOOLS == {exchange.tool} - {None}
    return chose_well and has(exchange.right) and not has(exchange.wrong) and not _MARKUP.search(reply)


async def main(options):
    settings = {"model": options.model, "tools_file": TOOLS if options.tools else None, "encoder": ENCODER}
    settings |= {"context_tokens": None, "reply_tokens": REPLY_TOKENS}
    scores = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        async with running_server(Path(folder), SimpleNamespace(url=options.api_base), **settings) as server:
            for number, exchange in enumerate(EXCHANGES):
                if options.kinds and exchange.kind not in options.kinds:
                    continue
                reply, called = await converse(server, f"owner-{number}", exchange)
                scores[exchange.kind].append(right := is_right(exchange, reply, called))
                print("right" if right else "WRONG", exchange.message, *called, repr(reply), file=sys.stderr)
    scores["all"] = [right for each in scores.values() for right in each]
    print_table(
        [{"Model": options.model} | {kind: f"{sum(each)} of {len(each)}" for kind, each in scores.items()}]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--api-base")
    parser.add_argument("--kinds", nargs="+", choices=sorted({exchange.kind for exchange in EXCHANGES}))
    parser.add_argument(
        "--tools", action=argparse.BooleanOptionalAction, default=True, help="offer the operator's tools"
    )
    asyncio.run(main(parser.parse_args()))
