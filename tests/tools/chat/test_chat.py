"""Documents in a chat and over REST, through a real server."""

import asyncio
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from assistant.cli import app
from assistant.client import Client, ClientError
from tests.support import eventually, sqlite_only
from tests.support.model_server import HANG, Call
from tests.support.reader import Reader
from tests.support.server import KEY, OWNER

pytestmark = sqlite_only
NAMES = ["alder", "birch", "cedar", "damson", "elm", "fir", "gorse", "hazel"]
FACTS = [f"Fact {name} holds." for name in NAMES]
HOW_MANY = "How many facts does this document mention?"


@pytest.fixture
def reader(model):
    """Strategies get the reader. A chat prompt gets `reader.chat`."""
    reader = Reader(r"Fact (\w+) holds\.")
    reader.chat = lambda body: "Noted."

    def script(body):
        is_strategy = body["messages"][-1]["content"].startswith("<text>") and len(body["messages"]) == 2
        return reader.over_http(body) if is_strategy else reader.chat(body)

    model.script = script
    return reader


async def upload(server, text, id="trees", place="documents"):
    response = await server.http.put(f"/v1/{place}/{id}?filename={id}.md&wait=true", content=text)
    response.raise_for_status()


def text_of(done):
    return done["message"]["text"]


async def test_a_section_is_cited_and_a_summary_covers_the_whole(server, reader, chapters):
    await upload(server, chapters(*FACTS))
    reader.chat = lambda body: "It says that the cedar fact holds."

    done = await server.say("What does section 3 say?")

    [source] = done["sources"]
    assert (source["document"], source["section"], source["quote"]) == ("trees", "3. Chapter", FACTS[2])
    assert len(server.model.requests) == 1

    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="s", text="summarise this")
        frames = await socket.until("done")
    assert text_of(frames[-1]) == " ".join(FACTS)
    assert {frame["name"] for frame in frames if frame["type"] == "tool"} == {"summarize"}


async def test_talk_that_is_not_about_the_document_starts_no_run(server, reader, chapters):
    await upload(server, chapters(*FACTS, "Kids are mentioned. Kids play. Kids sleep."))
    for number, text in enumerate(
        [
            "Summarise our conversation.",
            "Summarise what we discussed about this document.",
            "How many kids do I have?",
            "thanks",
            "yes",
            "List all the planets.",
            "Summarise the French Revolution.",
            "How many times did I mention kids?",
            "Summarise this: the meeting moved to Friday because the room was taken by the choir.",
            "总结一下我们的对话",
        ]
    ):
        assert text_of(await server.say(text, f"c{number}")) == "Noted.", text
    assert not reader.seen


async def test_the_library_gives_passages_but_is_never_read_whole(server, reader, chapters):
    await upload(server, chapters(*FACTS), place="library")
    for text in ("Summarise trees.md", HOW_MANY, "Does the damson fact hold?"):
        done = await server.say(text)
    assert any(FACTS[3] in source.get("quote", "") for source in done["sources"])
    assert not reader.seen


async def test_this_document_is_the_one_attached_or_named_last(server, reader):
    await upload(server, " ".join(FACTS[:2]), "first")
    await upload(server, " ".join(FACTS[2:5]), "second")
    assert text_of(await server.say(HOW_MANY)).startswith("I count 3:")
    await server.say("Have a look at first.md.")
    assert text_of(await server.say(HOW_MANY)).startswith("I count 2:")
    assert text_of(await server.say("List all facts in both documents.")).startswith("I count 5:")


async def test_a_file_that_is_still_being_read_is_waited_for(server, reader):
    await upload(server, FACTS[0], "first")
    await server.service.documents.put("ada", "second", "second.md", " ".join(FACTS).encode())
    assert text_of(await server.say(HOW_MANY)).startswith("I count 8:")


async def test_a_long_message_is_a_document_with_its_question_at_either_end(server, reader, chapters):
    paste = chapters(*FACTS)
    assert text_of(await server.say(f"Summarise this: {paste}Is that all?", "a")) == " ".join(FACTS)
    done = await server.say(f"{paste}How often does the word alder occur?", "b")
    assert text_of(done) == "1 occurrence of “alder”."

    await server.say(f"{paste}Does the damson fact hold?", "c")
    assert FACTS[3] in server.model.requests[-1]["messages"][-1]["content"]


async def test_a_costly_run_asks_and_only_the_next_yes_runs_it(start_server, reader, chapters):
    async with start_server(max_cost=0) as server:
        await upload(server, chapters(*FACTS))
        assert text_of(await server.say(HOW_MANY)).endswith("tokens. Shall I go ahead?")
        await server.say("No.")
        await server.say("yes")
        await server.post("/v1/conversations/c/context", text=HOW_MANY)
        assert not reader.seen

        await server.say(HOW_MANY)
        assert text_of(await server.say("Yes!")).startswith("I count 8:")


async def test_a_frame_agrees_to_the_cost_of_the_newest_reply_only(start_server, reader, chapters):
    async with start_server(max_cost=0) as server, Client(server.url, KEY, OWNER) as client:
        await upload(server, chapters(*FACTS))
        stale = await client.ask("c", HOW_MANY)
        asking = await client.ask("c", HOW_MANY)
        with pytest.raises(ClientError, match="has gone on"):
            await client.confirm("c", stale)
        assert not reader.seen
        await server.post("/v1/conversations/c/handoff/take", agent="Sam")  # Notes are not a going on.
        await server.http.delete("/v1/conversations/c/handoff")

        answer = await client.confirm("c", asking, id="press")

        assert answer.text.startswith("I count 8:")
        assert await client.confirm("c", asking, id="press") == answer
        assert (await server.messages())[-2]["text"] == asking.confirmation["label"] == "Yes, go ahead"
        with pytest.raises(ClientError, match="does not ask"):
            await client.confirm("c", answer)


async def test_a_model_can_call_the_tools_but_cannot_consent_to_their_cost(start_server, reader, chapters):
    calls = [
        Call("search_documents", {"query": "damson"}),
        Call("read_whole_document", {"question": HOW_MANY}),
    ]
    reader.chat = lambda body: calls.pop(0) if calls else "The damson fact holds. Shall I count?"
    async with start_server(max_cost=0, tool_calling=True) as server:
        await upload(server, chapters(*FACTS))

        done = await server.say("Hello there.")

        assert [source["quote"] for source in done["sources"]] == [FACTS[3]]
        assert not reader.seen
        assert done["message"]["confirmation"]["estimate"]["calls"] > 1
        assert text_of(await server.say("yes")).startswith("I count 8:")
        assert not server.model.rejected


async def test_the_routes(server, reader, chapters):
    await upload(server, chapters(*FACTS))
    await upload(server, "Fact yew holds.", "more")

    async def refusal(path="/v1/documents/trees/ask", owner="ada", **body):
        response = await server.http.post(
            path, json={"question": HOW_MANY} | body, headers=server.headers(owner)
        )
        return response.status_code, response.json()["error"]

    forecast = await server.post("/v1/documents/trees/estimate", question=HOW_MANY, max_cost=0)
    status, error = await refusal(max_cost=0)
    assert (status, error["code"], error["estimate"]) == (409, "confirmation_required", forecast["estimate"])
    assert forecast["needs_confirmation"]
    assert (await refusal(strategy="guess"))[0] == (await refusal(max_cost=-1))[0] == 400
    assert (await refusal(owner="bob"))[0] == (await refusal("/v1/ask", "bob", documents=["trees"]))[0] == 404
    assert not reader.seen

    answer = await server.post("/v1/documents/trees/ask", question=HOW_MANY)
    assert (answer["strategy"], answer["count"], answer["coverage"]) == ("map_reduce", 8, 1)
    assert answer["usage"]["calls"] == forecast["estimate"]["calls"]
    assert (await server.post("/v1/ask", question=HOW_MANY, documents=["trees", "more"]))["count"] == 9
    assert (await server.post("/v1/documents/trees/summarize", section="2"))["answer"] == FACTS[1]
    reader.on["map"] = lambda asked: {"findings": [{"quote": "yew", "name": "", "kind": "topic"}]}
    response = await server.http.post("/v1/documents/more/key-information")
    assert [item["kind"] for item in response.json()["items"]] == ["topic"]


async def test_a_client_that_hangs_up_stops_the_run(server, reader):
    await upload(server, FACTS[0])
    reader.on["map"] = lambda asked: HANG
    asking = asyncio.create_task(server.post("/v1/documents/trees/ask", question=HOW_MANY))
    await eventually(lambda: reader.seen)
    asking.cancel()
    await eventually(server.model.hung_up.is_set)


@pytest.mark.usefixtures("database_url")
async def test_the_commands_need_no_server_and_remember_what_they_read(model, reader, chapters, tmp_path):
    file = tmp_path / "trees.md"
    file.write_text(chapters(*FACTS))
    options = [
        f"--data-dir={tmp_path / 'data'}",
        "--model=openai/test",
        f"--api-base={model.url}",
        "--context-tokens=2000",
    ]

    async def threadkeep(*arguments, charset="utf-8"):
        environment = {"THREADKEEP_ENCODER": "none"}
        return await asyncio.to_thread(
            CliRunner(charset=charset).invoke, app, [*map(str, arguments), *options], env=environment
        )

    assert "--yes" in str((await threadkeep("ask", file, HOW_MANY, "--max-cost=0")).exception)
    counted = await threadkeep("ask", file, HOW_MANY, "--max-cost=0", "--yes")
    assert counted.stdout.startswith("I count 8:")
    assert "[8] trees.md, 8. Chapter" in counted.stdout
    assert "8/8" in counted.stderr
    again = json.loads((await threadkeep("ask", file, HOW_MANY, "--json")).stdout)
    assert (again["count"], again["usage"]["calls"]) == (8, 0)
    assert (await threadkeep("summarize", file, "--no-keep")).stdout.startswith(" ".join(FACTS))
    redirected = await threadkeep("ask", file, "“押金”出现了几次？", charset="cp1252")
    assert redirected.stdout_bytes.decode() == "“押金”出现了 0 次。\n"
    assert "must be the question" in (await threadkeep("ask", file, file)).stderr
    assert "No such file" in str((await threadkeep("summarize", Path("missing.pdf"))).exception)
    assert not (tmp_path / "data/threadkeep.db").exists()
