"""The manual's examples run, its links lead somewhere, and it names every setting."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from assistant.persona import load_persona, load_tools
from assistant.settings import Settings
from tests.support import require, sqlite_only
from tests.support.model_server import Call, in_turn
from tests.support.pictures import picture
from tests.support.server import KEY, ServerProcess

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@sqlite_only
async def test_the_curl_examples_succeed(server, tmp_path):
    require(shutil.which("curl"), "curl")
    (tmp_path / "terms.md").write_text("# Terms\n\nRefunds take nine days.")
    (tmp_path / "part.jpg").write_bytes(picture(format="JPEG"))
    orders = "country,amount\nPeru,5\nChile,7\n"
    await server.http.put("/v1/documents/orders?filename=orders.csv&wait=true", content=orders)
    environment = os.environ | {"THREADKEEP_URL": server.url, "THREADKEEP_API_KEY": KEY}
    scripts = [script for page in PAGES for script in examples(page, "sh") if script.startswith("curl")]
    assert len(scripts) >= 4
    for script in scripts:
        output = await asyncio.to_thread(
            subprocess.check_output, ["sh", "-ec", script], env=environment, cwd=tmp_path
        )
        assert output.startswith(b"{")
        assert b'"error":{' not in output, script


@sqlite_only
async def test_the_mcp_example_runs(server):
    command = [sys.executable, "-c", *examples(ROOT / "docs/mcp.md", "python")]
    environment = os.environ | {"THREADKEEP_URL": server.url, "THREADKEEP_API_KEY": KEY}
    assert b"allergic" in await asyncio.to_thread(subprocess.check_output, command, env=environment)


def test_the_operators_files_load(tmp_path):
    page = ROOT / "docs/support.md"
    (tmp_path / "assistant.toml").write_text(*examples(page, "toml"))
    (tmp_path / "mine.py").write_text(*examples(page, "python"))
    assert load_persona(tmp_path / "assistant.toml").key_phrases == ["frame size", "membership level"]
    assert [(tool.name, tool.repeatable) for tool in load_tools(tmp_path / "mine.py")] == [
        ("order_status", True)
    ]


async def test_the_support_bot_runs(tmp_path, model):
    server = ServerProcess(tmp_path / "data", model, tool_calling=True)
    server.command = [ROOT / "examples/support_bot/run.sh", "--data-dir", tmp_path / "shop data"]
    server.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    model.script = in_turn(Call("order_status", {"order_number": "a-88213"}), "It comes on Friday.")
    async with server:
        await server.say("Where is order A-88213? My frame size is 54 cm.", owner="customer-1")
        assert "due on Friday" in model.requests[-1]["messages"][-1]["content"]
        await server.say("When does a refund reach the original payment method?", owner="customer-1")
        assert "5 working days" in model.requests[-1]["messages"][-1]["content"]
        facts = (await server.get("/v1/key-info", "customer-1"))["facts"]
    assert {fact["value"] for fact in facts} == {"A-88213", "54 cm"}
    assert "bicycle shop" in model.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_every_setting_is_described():
    described = (ROOT / "docs/settings.md").read_text().lower()
    assert [name for name in Settings.model_fields if f"`{name}`" not in described] == []
