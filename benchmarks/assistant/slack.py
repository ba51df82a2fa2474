"""Time a Slack mention until its acknowledgement, the first text of its reply, and the whole reply.

A real `threadkeep serve` answers the Slack stand-in with a scripted model, so the figures are the server's
own share of each wait. They include its pacing for Slack's rate limits: after the first 10 calls to
`chat.update`, it makes 40 a minute. Each mention has its own channel and arrives as two events, which must
both be acknowledged. Each reply has 20 chunks, 5 ms apart.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from tests.support import eventually
from tests.support.model_server import ModelServer, Stream, schema_in
from tests.support.server import ServerProcess
from tests.support.slack_server import BOT, SlackServer

REPLY = Stream(*(f"word{number} " for number in range(20)), pace=0.005)


async def ask(slack: SlackServer, channel: str) -> tuple[float, ...]:
    """Send a mention. Returns the seconds until its acknowledgement, first text and whole reply."""
    message = slack.message(f"<@{BOT}> When does order A-1042 arrive?", channel)
    start = time.perf_counter()
    acks = [await slack.send_event(message | {"type": type}) for type in ("message", "app_mention")]
    await slack.acknowledged(asyncio.gather(*acks))
    acknowledged = time.perf_counter() - start
    await eventually(lambda: slack.texts(channel) == ["".join(REPLY.pieces)], seconds=300)
    [reply] = (each for each in slack.messages if each.channel == channel)
    return acknowledged, reply.created - start, time.perf_counter() - start


def report(title: str, timings: list[tuple[float, ...]]) -> None:
    cells = []
    for seconds in zip(*timings, strict=True):
        cuts = statistics.quantiles(seconds, n=20, method="inclusive")
        cells.append(" / ".join(f"{1000 * each:,.0f}" for each in (cuts[9], cuts[18], max(seconds))))
    print(f"| {title} | {' | '.join(cells)} |")


async def main(options: argparse.Namespace) -> None:
    model = ModelServer(lambda body: None if schema_in(body) else REPLY, record=False)
    database = {"database_url": options.database_url} if options.database_url else {}
    with tempfile.TemporaryDirectory() as folder:
        async with model, SlackServer() as slack:
            server = ServerProcess(Path(folder) / "data", model, **database)
            server.environment |= slack.environment
            async with server:
                await ask(slack, "CWARM")
                print("| Mentions; ms as p50 / p95 / max | Acknowledged | First text | Whole reply |")
                print("|---|---|---|---|")
                alone = [await ask(slack, f"CA{number}") for number in range(options.mentions)]
                report(f"{options.mentions}, one at a time", alone)
                together = await asyncio.gather(
                    *(ask(slack, f"CB{number}") for number in range(options.burst))
                )
                report(f"{options.burst} at once", together)
        print(f"\n{len(slack.messages)} replies to {1 + options.mentions + options.burst} mentions.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mentions", type=int, default=20)
    parser.add_argument("--burst", type=int, default=30, help="mentions sent at once, in as many channels")
    parser.add_argument("--database-url", help="an empty PostgreSQL database; SQLite by default")
    asyncio.run(main(parser.parse_args()))
