"""The Python examples in the docs, run as they are written."""

import asyncio
import re
from pathlib import Path

from tests.support import sqlite_only
from tests.support.model_server import Call
from tests.support.server import KEY

DOCS = Path(__file__).parents[2] / "docs"


async def run_examples(page, server, monkeypatch):
    monkeypatch.setenv("THREADKEEP_URL", server.url)
    monkeypatch.setenv("THREADKEEP_API_KEY", KEY)
    for example in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL):
        await asyncio.to_thread(exec, example, {})


@sqlite_only
async def test_the_python_clients_examples(server, model, monkeypatch, capsys):
    model.script = lambda body: "A refund takes nine days."
    await run_examples("clients.md", server, monkeypatch)
    assert capsys.readouterr().out.splitlines() == [
        "A refund takes nine days. ['A refund takes nine days.']",
        "order number A-88213",
        "Same reply: True",
    ]


@sqlite_only
async def test_the_openai_example_remembers_across_conversations(server, model, monkeypatch, capsys):
    model.script = lambda body: f"I know your order: {'A-88213' in str(body['messages'])}"
    await run_examples("openai.md", server, monkeypatch)
    assert capsys.readouterr().out.splitlines() == ["I know your order: True"] * 2


@sqlite_only
async def test_the_responses_example_answers_from_its_own_function(start_server, model, monkeypatch, capsys):
    def script(body):
        last = body["messages"][-1]
        return last["content"] if last["role"] == "tool" else Call("order_status")

    model.script = script
    async with start_server(tool_calling=True) as server:
        await run_examples("responses.md", server, monkeypatch)
    assert capsys.readouterr().out == "It left on Friday.\n"
