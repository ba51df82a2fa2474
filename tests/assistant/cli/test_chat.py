import asyncio
import io
import os
import pty
import random
import re
import signal
import subprocess
import sys
from itertools import pairwise

import pytest
from rich.console import Console

from assistant.cli.chat import find_server
from assistant.cli.dialogue import Dialogue
from assistant.cli.screen import LiveReply, SafeMarkdown, Screen
from assistant.client import Client, ClientError, Delta, Message, ToolActivity
from assistant.settings import Settings
from memory.errors import InvalidInput
from tests.support import eventually, sqlite_only
from tests.support.files import PROSE, PdfPage, pdf
from tests.support.model_server import HANG, Stream, in_turn
from tests.support.server import KEY, OWNER

MARKDOWN = """\
# Steps

A List<String> with **bold**,
on two lines.

1. one

2. two

```python
def f():

    return 1
```

| a | b |
|---|---|
| 1 | 你好 |

The end."""


def recording_screen(*, terminal=False):
    console = Console(file=io.StringIO(), force_terminal=terminal, width=60, color_system=None, _environ={})
    return Screen(console, console), console.file


@pytest.fixture
async def chat(server):
    """Takes a line, and returns what was shown for it."""
    screen, shown = recording_screen()
    async with Client(server.url, KEY, OWNER) as client:

        async def enter(line):
            start = shown.tell()
            await enter.dialogue.handle(line)
            return shown.getvalue()[start:]

        enter.dialogue, enter.shown = Dialogue(client, screen, "c"), shown
        yield enter


@pytest.fixture
def command(server, tmp_path):
    """`threadkeep chat`, with the data folder that a server leaves."""
    (tmp_path / "address").write_text(server.url)
    (tmp_path / "api-key").write_text(KEY)
    environment = os.environ | {"LOGNAME": OWNER, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    arguments = (sys.executable, "-m", "assistant", "chat", "--data-dir", tmp_path)
    return lambda **streams: asyncio.create_subprocess_exec(*arguments, env=environment, **streams)


@sqlite_only
async def test_key_info_is_listed_added_and_forgotten(chat):
    await chat("My order number is A-88213")
    assert await chat("/remember seat: window") == "Remembered seat: window\n"
    assert await chat("/memory") == "1. seat: window (pinned)\n2. order number: A-88213\n"

    await chat("/remember see https://example.com/a")
    for vague in ("/forget", "/forget order", "/forget 3"):
        with pytest.raises(InvalidInput, match="names 0 facts"):
            await chat(vague)
    assert (await chat("/forget 2")).startswith("Forgot order number: A-88213\nThe sentence that said it")
    await chat("/new")
    await chat("/forget SEAT")
    assert (await chat("/memory")).endswith(": see https://example.com/a (pinned)\n")


@sqlite_only
async def test_an_attached_file_is_cited(chat, server, model, tmp_path):
    (path := tmp_path / "my guide.md").write_text("# Refunds\n\nA refund takes nine days.\n")
    model.script = lambda body: "A refund takes nine days [1]."
    for typed in (path, f"'{path}'", str(path).replace(" ", "\\ ")):
        assert (await chat(f"/attach {typed}")).startswith("Attached my guide.md")
    assert (await chat("How long does a refund take?")).endswith(
        "[1] my guide.md, Refunds: “A refund takes nine days.”\n"
    )

    model.script = lambda body: "A refund takes 45 days [1]."
    assert "Not found in the sources: 45" in await chat("How long does a refund take, then?")

    path.write_text("# Refunds\n\nA refund takes ten days.\n")
    assert "earlier version's text is kept" in await chat(f"/attach {path}")

    await chat("/new")
    await chat(f"/attach {path}")
    assert len((await server.get("/v1/documents"))["documents"]) == 2
    with pytest.raises(InvalidInput, match="no file"):
        await chat(f"/attach {tmp_path}")


@sqlite_only
async def test_attaching_tells_of_unread_pages_and_of_the_version_in_use(chat, tmp_path):
    (path := tmp_path / "lease.pdf").write_bytes(pdf(PdfPage().add(PROSE), PdfPage().picture()))
    assert "Page 2 of 2 is a picture without text" in await chat(f"/attach {path}")
    path.write_bytes(b"%PDF-1.7 nothing")
    with pytest.raises(ClientError, match=r"The earlier version, lease\.pdf, is still in use"):
        await chat(f"/attach {path}")


@sqlite_only
async def test_only_known_commands_are_commands(chat, server):
    with pytest.raises(InvalidInput, match="no command /memroy"):
        await chat("/memroy")
    for line in ("/etc/hosts is empty", "//new", "  "):
        await chat(line)
    assert [message["text"] for message in (await server.messages())[::2]] == ["/etc/hosts is empty", "/new"]


@sqlite_only
async def test_a_person_at_the_desk_is_heard(chat, server):
    await chat("Hello")
    await server.post("/v1/conversations/c/handoff/take", agent="Desk")
    assert "A person has this conversation" in await chat("Anyone?")
    watching = asyncio.create_task(chat.dialogue.watch())
    answer = {"id": "a", "role": "agent", "name": "Desk", "text": "I am here."}
    await server.post("/v1/conversations/c/messages", messages=[answer])
    await eventually(lambda: "Desk:\nI am here." in chat.shown.getvalue())
    await chat("One more thing")
    server.model.script = in_turn("Back again.")
    await server.http.delete("/v1/conversations/c/handoff")
    await eventually(lambda: "Desk left the conversation.\nBack again." in chat.shown.getvalue())
    watching.cancel()


@sqlite_only
async def test_piped_lines_go_on_with_the_last_conversation_and_stop_at_a_failure(server, model, command):
    await server.say("Earlier", conversation="last")
    model.script = in_turn("**One**\tand\x1b[2J", "T\u202ewo")
    process = await command(**dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE))
    out, err = await process.communicate(b"first\r\n\nsecond\n/attach missing.txt\nnever sent\n")

    assert (out.decode(), err) == (
        "**One**\tand\ufffd[2J\nT\ufffdwo\n",
        b"Error: There is no file missing.txt.\n",
    )
    assert process.returncode == 1
    assert [message["text"] for message in (await server.messages("last"))[::2]] == [
        "Earlier",
        "first",
        "second",
    ]


@sqlite_only
async def test_in_a_terminal_an_interrupt_stops_the_reply_but_not_the_chat(server, model, command):
    model.script = in_turn(Stream("Endless", HANG), "Welcome back.")
    ours, theirs = pty.openpty()
    process = await command(stdin=theirs, stdout=theirs, stderr=theirs)
    shown, loop = bytearray(), asyncio.get_running_loop()
    loop.add_reader(ours, lambda: shown.extend(os.read(ours, 2**16)))

    async def answer(after, keys):
        await eventually(
            lambda: re.search(after + rb".*\x1b\[\?2004h", shown, re.DOTALL)
        )  # The prompt is up.
        os.write(ours, keys)

    try:
        await answer(b"/help", b"\x1b[200~two\rlines\x1b[201~\r")
        await eventually(lambda: b"Endless" in shown)
        process.send_signal(signal.SIGINT)
        await answer(b"Stopped", b"again\r")
        await answer(b"Welcome back", b"\x04")
        assert await process.wait() == 0
    finally:
        if process.returncode is None:
            process.kill()
        loop.remove_reader(ours)
        os.close(ours), os.close(theirs)
    assert [
        (message["text"], message["status"])
        for message in await server.messages(
            (await server.get("/v1/conversations"))["conversations"][0]["id"]
        )
    ] == [
        ("two\nlines", "complete"),
        ("Endless", "cancelled"),
        ("again", "complete"),
        ("Welcome back.", "complete"),
    ]


def test_the_local_key_goes_only_to_the_local_server(tmp_path):
    with pytest.raises(InvalidInput, match="threadkeep serve"):
        find_server(Settings(data_dir=tmp_path), None)
    (tmp_path / "address").write_text("http://127.0.0.1:8765")
    (tmp_path / "api-key").write_text("new old\n")

    assert find_server(Settings(data_dir=tmp_path), None) == ("http://127.0.0.1:8765", "new")
    assert find_server(Settings(data_dir=tmp_path), "http://localhost:8765/")[1] == "new"
    with pytest.raises(InvalidInput, match="THREADKEEP_API_KEY"):
        find_server(Settings(data_dir=tmp_path), "https://other.example")
    assert find_server(Settings(data_dir=tmp_path, api_key="theirs"), "https://other.example")[1] == "theirs"


def test_no_text_drives_the_terminal():
    attacks = ["\x1b]0;x\x07", "\x9b2J", "a\rb\x08", "&#27;&#13;&#x202e;", "<http://a.test/%1b%07>", "\u202e"]
    screen, shown = recording_screen(terminal=True)
    for attack in attacks:
        for text in (attack, f"```\n{attack}\n```", f"| {attack} |\n|-|", f"[{attack}](http://a.test)"):
            screen.out.print(SafeMarkdown(text))
        screen.plain(attack), screen.note(attack), screen.error(attack)
    screen.plain("[bold]kept[/bold] :smile:")

    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown.getvalue())
    assert shown.getvalue().endswith("[bold]kept[/bold] :smile:\n")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Nine days [1].\n\n[1]: policy.md\n[2]: terms.md", "Ninedays[1].[1]:policy.md[2]:terms.md"),
        (f"| link |\n|-|\n| {'a/' * 40}end |", f"{'a/' * 40}end"),
        (r"2*3*4 __init__.py C:\_a &amp; **b**", r"2*3*4__init__.pyC:\_a&amp;b"),
        ("![A chart](http://a.test/c.png)", "!Achart(http://a.test/c.png)"),
    ],
)
def test_no_text_of_a_reply_is_left_out(text, kept):
    screen, shown = recording_screen(terminal=True)
    screen.out.print(SafeMarkdown(text))
    assert kept in "".join(shown.getvalue().split())


def test_sources_without_a_number_or_a_match_are_shown_as_such():
    source = {"kind": "document", "filename": "a.md", "quote": "Yes."}
    sources = [source | {"number": 1}, source | {"number": None}, source | {"number": 2, "matched": False}]
    screen, shown = recording_screen()
    screen.citations(Message("r", 2, "assistant", "Yes.", None, "", "complete", "q", sources))
    assert shown.getvalue() == "[1] a.md: “Yes.”\na.md: “Yes.”\nConsulted: [2] a.md: “Yes.”\n"


def test_a_reply_in_any_pieces_prints_as_it_would_whole():
    def lines(text):
        return [line.rstrip() for line in text.splitlines() if line.strip()]

    screen, whole = recording_screen(terminal=True)
    screen.out.print(SafeMarkdown(MARKDOWN))
    assert lines(whole.getvalue())[1:3] == ["A List<String> with bold,", "on two lines."]
    for seed in range(10):
        screen, shown = recording_screen(terminal=True)
        reply = LiveReply(screen, "")
        cuts = [0, *sorted(random.Random(seed).sample(range(1, len(MARKDOWN)), 40)), len(MARKDOWN)]
        for start, end in pairwise(cuts):
            reply.add(Delta(start, MARKDOWN[start:end]))
        assert "return 1" in shown.getvalue()
        reply.flush()
        assert lines(shown.getvalue()) == lines(whole.getvalue())


def test_progress_is_shown_and_a_restart_is_owned_up_to():
    screen, shown = recording_screen(terminal=True)
    reply = LiveReply(screen, "Thinking")
    reply.show_tool(ToolActivity("map_reduce", "progress", "map", 3, 12, "Reading"))
    screen.out.print(reply)
    reply.add(Delta(0, "Wrong.\n\nStill wrong.\n"))
    reply.add(Delta(0, "Right."))
    reply.flush()
    assert re.search(
        r"Reading 3/12\s+Wrong\.\s+The model had to start again.*\s+Right\.\s*$", shown.getvalue()
    )


def test_the_terminal_client_starts_without_the_servers_libraries():
    modules = "assistant.cli.terminal, assistant.access.keys, assistant.settings"
    check = (
        f"import sys, {modules}; sys.exit(bool({{'sqlalchemy', 'numpy', 'litellm'}} & sys.modules.keys()))"
    )

    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
