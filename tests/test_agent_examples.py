"""The examples in `examples/agents` run with the real frameworks, which have an environment of their own."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import require, sqlite_only
from tests.support.model_server import Call
from tests.support.server import KEY

EXAMPLES = sorted((Path(__file__).parent.parent / "examples/agents").glob("*.py"))


def shop_assistant(body):
    """Look up the order when asked where it is. Otherwise, name the carrier only if the prompt does."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return "It is due on Friday." if "due on Friday" in last["content"] else "The tool failed."
    if last["content"].endswith("Where is order A-88213?"):
        return Call("order_status", {"order_number": "A-88213"})
    return "Veloxa has it." if "Veloxa" in json.dumps(body["messages"]) else None


@sqlite_only
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.stem)
async def test_an_agent_recalls_its_own_tools_result_in_another_conversation(example, server, model):
    require(python := os.environ.get("AGENTS_PYTHON"), "AGENTS_PYTHON (a Python with the agent frameworks)")
    model.script = shop_assistant
    environment = os.environ | {"THREADKEEP_URL": server.url, "THREADKEEP_API_KEY": KEY}
    printed = await asyncio.to_thread(subprocess.check_output, [python, example], env=environment, text=True)
    assert printed.splitlines() == ["It is due on Friday.", "Veloxa has it."]
    assert not model.rejected
