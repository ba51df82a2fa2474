"""Time each feature through each interface, on a small and a large input, on SQLite and PostgreSQL.

A real server with the default encoder answers from a scripted model, so the times are Threadkeep's own.
The chats are LoCoMo's later conversations, on which nothing was tuned for speed. A turn is timed until its
reply is stored. Repeatable steps give the median of nine runs, and deleting a message gives that of three.
"""

import argparse
import asyncio
import contextlib
import itertools
import sys
import time
from collections import defaultdict
from pathlib import Path

from openai import AsyncOpenAI

from assistant.client import Client
from benchmarks import datasets
from benchmarks.harness import milliseconds, print_table, threadkeep
from tests.support.model_server import ModelServer
from tests.support.postgres import Cluster
from tests.support.server import KEY
from tests.support.stored import parrot

_SIZES = {"small": (40, "pep-0008.rst"), "large": (2000, "geotopo-book-bookmarks-de.pdf")}
_FIRST_CHAT = 3
_TIMES = 9
_LOOK_UP = "What is said about the length of a line?"


class Visit:
    """One owner's use of every feature, as a series of timed steps."""

    def __init__(self, server, owner, texts, questions, document):
        self._server, self._owner, self._texts, self._document = server, owner, texts, document
        self._questions = itertools.cycle(questions)
        self._headers = server.headers(owner)
        self._openai = AsyncOpenAI(base_url=f"{server.url}/v1", api_key=KEY, default_headers=self._headers)
        self._ids = []
        self._resent = [
            {"role": role, "content": text}
            for role, text in zip(itertools.cycle(("user", "assistant")), texts)
        ]

    async def steps(self):
        """Yield each step's name, its function, and how many times to time it."""
        yield "Import, with vectors (REST)", self._import, 1
        await self._compacted("c")
        async with self._server.socket(self._owner) as socket:
            yield "Turn (websocket)", lambda: socket.say(next(self._questions)), _TIMES
        async with Client(self._server.url, KEY, self._owner) as client:
            yield "Turn (Python client)", lambda: client.ask("c", next(self._questions)), _TIMES
        yield "Turn (OpenAI API)", lambda: self._complete("c", []), _TIMES
        yield "Start, turn and exit (`threadkeep chat`)", self._chat, 1
        yield "Recall (REST)", lambda: self._post("/v1/recall", query=next(self._questions)), _TIMES
        yield (
            "Context (REST)",
            lambda: self._post("/v1/conversations/c/context", text=next(self._questions)),
            _TIMES,
        )
        yield (
            "Last 40 messages (REST)",
            lambda: self._get("/v1/conversations/c/messages", before=10**6, limit=40),
            _TIMES,
        )
        yield "Summary tree (REST)", lambda: self._get("/v1/conversations/c/summaries"), _TIMES
        yield "Key info (REST)", lambda: self._get("/v1/key-info"), _TIMES
        yield "First turn with a history (OpenAI API)", lambda: self._complete("resent", self._resent), 1
        await self._compacted("resent")
        yield "Turn, history resent (OpenAI API)", lambda: self._complete("resent", self._resent), _TIMES
        yield "Upload, with vectors (REST)", self._upload, 1
        yield "Find (REST)", lambda: self._post("/v1/documents/d/find", query=_LOOK_UP), _TIMES
        yield "Look-up (REST)", lambda: self._post("/v1/documents/d/ask", question=_LOOK_UP), _TIMES
        async with self._server.socket(self._owner) as socket:
            yield "Turn beside the document (websocket)", lambda: socket.say(_LOOK_UP), _TIMES
        yield "Count (REST)", lambda: self._post("/v1/documents/d/ask", question="List all rules."), 1
        yield "Summary (REST)", lambda: self._post("/v1/documents/d/summarize"), 1
        yield (
            "Delete a message (REST)",
            lambda: self._delete(f"/v1/conversations/c/messages/{self._ids.pop()}"),
            3,
        )
        yield "Erase the owner (REST)", lambda: self._delete(f"/v1/users/{self._owner}"), 1
        await self._openai.close()

    async def _import(self):
        for start in range(0, len(self._texts), 1000):
            self._ids += await self._server.import_texts(self._texts[start : start + 1000], owner=self._owner)

    async def _compacted(self, conversation):
        """Wait for indexing and compaction, which would otherwise be timed with the next steps."""
        await self._post(f"/v1/conversations/{conversation}/messages?wait=true", messages=[])
        path = f"/v1/conversations/{conversation}/summaries"
        while (await self._get(path))["compacted_through"] < len(self._texts) - 100:
            await asyncio.sleep(0.5)

    async def _complete(self, conversation, history):
        history.append({"role": "user", "content": next(self._questions)})
        completion = await self._openai.chat.completions.create(
            model="any", messages=history, extra_headers={"X-Conversation-Id": conversation}
        )
        history.append({"role": "assistant", "content": completion.choices[0].message.content})

    async def _chat(self):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "assistant", "chat", "--url", self._server.url),
            *("--user", self._owner, "--conversation", "c"),
            env=self._server.environment,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
        )
        await process.communicate(next(self._questions).encode())
        assert process.returncode == 0

    async def _upload(self):
        params = {"filename": self._document.name, "wait": True}
        response = await self._server.http.put(
            "/v1/documents/d", content=self._document.read_bytes(), params=params, headers=self._headers
        )
        response.raise_for_status()

    def _get(self, path, **params):
        return self._server.get(path, self._owner, **params)

    def _post(self, path, **body):
        return self._server.post(path, self._owner, **body)

    async def _delete(self, path):
        (await self._server.http.delete(path, headers=self._headers)).raise_for_status()


async def time_deployment(options, **settings):
    """Return each step's median milliseconds at each size."""
    chats = datasets.locomo(options.data)[_FIRST_CHAT:]
    texts = [message.text for chat in chats for message in chat.messages]
    questions = [question.text for question in chats[0].questions]
    medians = defaultdict(list)
    async with ModelServer(parrot, record=False) as model, threadkeep(model, **settings) as server:
        await server.say("Hello", owner="warm-up")
        for size, (messages, filename) in _SIZES.items():
            visit = Visit(server, size, texts[:messages], questions, options.data / "documents" / filename)
            async for name, step, times in visit.steps():
                seconds = []
                for _ in range(times):
                    start = time.perf_counter()
                    await step()
                    seconds.append(time.perf_counter() - start)
                medians[name].append(milliseconds(seconds))
    return medians


async def main(options):
    columns = {"SQLite": await time_deployment(options)}
    with Cluster() if options.postgres else contextlib.nullcontext() as cluster:
        for name, workers in {"PostgreSQL": 1, "Two workers": 2}.items() if cluster else ():
            columns[name] = await time_deployment(
                options, database_url=cluster.create_database(), workers=workers
            )
    print_table(
        [
            {"ms, small / large": step}
            | {name: " / ".join(f"{each:,.0f}" for each in times[step]) for name, times in columns.items()}
            for step in columns["SQLite"]
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds locomo/ and documents/")
    parser.add_argument("--postgres", action=argparse.BooleanOptionalAction, default=True)
    asyncio.run(main(parser.parse_args()))
