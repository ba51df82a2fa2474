import asyncio
import json

from typer.testing import CliRunner

from assistant.cli import app


async def test_no_answer_or_source_drives_the_terminal(model, tmp_path):
    (file := tmp_path / "a\u202eb.md").write_text("# Refunds\n\nA refund takes nine days.\n")
    reply = "A refund\x1b[2J takes\x9b nine\u2066 days [1]."
    model.script = lambda body: reply

    async def ask(*options):
        arguments = ["ask", str(file), "How long does a refund take?", f"--data-dir={tmp_path / 'data'}"]
        arguments += ["--model=openai/test", f"--api-base={model.url}", "--context-tokens=2000", *options]
        result = await asyncio.to_thread(
            CliRunner().invoke, app, arguments, env={"THREADKEEP_ENCODER": "none"}
        )
        return result.stdout

    lines = (await ask()).splitlines()
    assert lines[0] == "A refund\ufffd[2J takes\ufffd nine\ufffd days [1]."
    assert lines[-1] == "[1] a\ufffdb.md, Refunds: “A refund takes nine days.”"

    as_json = await ask("--json")
    assert not set(as_json) & set("\x1b\x9b\u2066\u202e")
    assert json.loads(as_json)["answer"] == reply
