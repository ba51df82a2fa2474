"""The tutorial's commands, pasted into two shells, print what the tutorial shows."""

import asyncio
import json
import os
import re
import shutil
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from unittest.mock import ANY

from tests.support import require
from tests.support.model_server import Call, schema_in

ROOT = Path(__file__).parent.parent
SHOWN_ADDRESS = "http://127.0.0.1:8765"
# One needs a package registry, and the other a provider's key.
NOT_RUN = ("make install", "export OPENAI_API_KEY=")


def steps():
    """Each block of commands, with the output that the block after it shows, if any."""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.S | re.M)
    return [
        (commands, None if next_language == "sh" else shown)
        for (language, commands), (next_language, shown) in zip(
            blocks, [*blocks[1:], ("sh", "")], strict=True
        )
        if language == "sh" and not commands.startswith(NOT_RUN)
    ]


def assert_shows(printed, shown):
    """Three dots stand for any text or JSON value, and the order of JSON fields does not matter."""
    if shown.startswith("{"):
        for line, shown_line in zip(printed.strip().splitlines(), shown.splitlines(), strict=True):
            fields = json.loads(re.sub(r'["\[]?\.{3}["\]]?', '"..."', shown_line))
            assert json.loads(line) == {name: ANY if each == "..." else each for name, each in fields.items()}
    else:
        pattern = ".*".join(map(re.escape, shown.strip().split("...")))
        assert re.fullmatch(pattern, printed.strip(), re.S), f"Shown:\n{shown}\nPrinted:\n{printed}"


def answer_from_the_prompt(body):
    """Stand in for a model that knows only what it is sent."""
    last, prompt = body["messages"][-1], str(body["messages"])
    if schema_in(body):
        return None
    if last["role"] == "tool":
        return f"It is {last['content']}."
    if "Where is order" in last["content"].splitlines()[-1]:
        return Call("order_status", {"order_number": "A-88213"})
    if "returned?" in last["content"].splitlines()[-1]:
        return re.search(r"A bicycle can be returned [^.]*\.", prompt)[0]
    return f"You told me {re.search(r'frame size: (.. cm)', prompt)[1]}."


class Terminal:
    def __init__(self, shell):
        self.shell = shell

    async def paste(self, commands, until):
        """Return what is printed up to the text `until`, or fail with it if a command does."""
        self.shell.stdin.write(commands.encode())
        try:
            async with asyncio.timeout(300):
                return (await self.shell.stdout.readuntil(until.encode())).decode()
        except asyncio.IncompleteReadError as ended:
            raise AssertionError(f"{commands}\n{ended.partial.decode()}") from None

    async def run(self, commands):
        return (await self.paste(f"{commands}printf '<done>'\n", until="<done>")).removesuffix("<done>")

    async def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.shell.pid, signal.SIGKILL)
        await self.shell.communicate()


@asynccontextmanager
async def terminal(clone, model):
    settings = {"model": "openai/test", "api_base": model.url, "context_tokens": 4000, "tool_calling": True}
    settings |= {"encoder": "none", "port": 0}
    environment = {f"THREADKEEP_{name.upper()}": str(value) for name, value in settings.items()}
    shell = await asyncio.create_subprocess_exec(
        *("sh", "-e"),
        cwd=clone,
        env=os.environ | environment | {"HOME": str(clone)},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    opened = Terminal(shell)
    try:
        yield opened
    finally:
        await opened.close()


async def follow(terminal, steps):
    transcript = ""
    for commands, shown in steps:
        transcript += (printed := await terminal.run(commands))
        if shown:
            assert_shows(printed, shown)
    return transcript


async def test_the_tutorial_works_as_written(tmp_path, model):
    require(shutil.which("curl"), "curl")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").write_text(f'PATH="{Path(sys.executable).parent}:$PATH"\n')
    model.script = answer_from_the_prompt
    *all_steps, clean_up = steps()
    [start] = [at for at, (commands, _) in enumerate(all_steps) if "threadkeep serve" in commands]

    async with terminal(tmp_path, model) as first, terminal(tmp_path, model) as second:
        await follow(first, all_steps[:start])
        commands, shown = all_steps[start]
        printed = await first.paste(commands, until=shown.splitlines()[-1])
        address = (tmp_path / ".threadkeep-tutorial/address").read_text()
        assert_shows(printed.replace(address, SHOWN_ADDRESS), f"...{shown}")
        transcript = await follow(second, all_steps[start + 1 :])
        await first.close()
        await follow(second, [clean_up])

    # The tutorial describes these in words, since a real model's wording varies.
    for described in ("Used order status.", "due on Friday", "30 days", "returns.md, ", "You told me 54 cm."):
        assert described in transcript
    assert "bicycle shop" in model.requests[0]["messages"][0]["content"]
    assert not (tmp_path / ".threadkeep-tutorial").exists()
