import asyncio
import re

from memory.search.index.messages import BUILT_IN_TOOLS
from memory.search.intent_reader import IntentReader
from tests.support import eventually, sqlite_only
from tests.support.encoders import default_encoder
from tests.support.model_server import Call
from tests.support.stored import filler, places_of
from tools.chat.document_tools import DocumentTools
from tools.tool import Tool, ToolContext

COUNT = "How many times did I contact you about my kettle?"


def calling(model, reader, call):
    """Script a model that makes a call for every question, and then repeats its result."""

    def script(body):
        if not body.get("stream"):
            return reader.over_http(body)
        last = body["messages"][-1]
        return (
            last["content"] if last["role"] == "tool" or last["content"].endswith("</tool_result>") else call
        )

    model.script = script


@sqlite_only
async def test_a_search_cites_its_messages_and_goes_with_them(server, model, reader):
    [said, _] = await server.talk("a", "2026-03-01", "My kettle is a Zqbrand.", "Noted.")
    await server.talk("b", "2026-03-02", "Hello.")
    calling(model, reader, Call("search_memory", {"query": "Which kettle do I have?"}))
    done = await server.say("Which kettle do I have?", "now")
    assert "Zqbrand" in done["message"]["text"]
    assert "Which kettle" not in done["message"]["text"]
    assert said in [source["message_id"] for source in done["sources"]]
    assert "tool" not in {
        each["role"] for each in (await server.post("/v1/recall", query="Zqbrand"))["passages"]
    }

    await server.http.delete("/v1/conversations/b")
    assert "Zqbrand" in (await server.messages("now"))[1]["text"]
    await server.http.delete(f"/v1/conversations/a/messages/{said}")
    assert "Zqbrand" not in (await server.messages("now"))[1]["text"]
    assert "Zqbrand" not in str(await server.post("/v1/conversations/now/context", text="Which kettle?"))
    assert "Zqbrand" not in (await server.search("", period="today"))["text"]


@sqlite_only
async def test_a_summary_goes_with_a_message_that_it_does_not_cite(server, model, reader):
    [said, *_] = await server.talk("a", "2026-03-01", "Xq.", *filler(40))
    reader.on["summary"] = lambda asked: "Note 3 was about Zqretold." if "Xq." in asked.text else None
    calling(model, reader, Call("read_history", {"question": "Summarise.", "kind": "summary"}))
    done = await server.say("Summarise my case.", "now")
    assert "Zqretold" in done["message"]["text"]

    await server.http.delete(f"/v1/conversations/a/messages/{said}")
    assert "Zqretold" not in str(await server.post("/v1/conversations/now/context", text="And so?"))
    assert "history_result" not in await places_of(server, "Zqretold")


@sqlite_only
async def test_forgetting_reaches_stored_results_and_later_readings(server, model, reader):
    await server.talk("a", "2026-03-01", "About the kettle: my e-mail is zqada@example.com", "Thanks.")
    reader.pattern = re.compile(r"(kettle).*")
    calling(model, reader, Call("read_history", {"question": COUNT, "kind": "count"}))
    assert "zqada" in (await server.say(COUNT, "now"))["message"]["text"]

    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    assert "history_result" not in await places_of(server, "zqada")
    assert "zqada" not in (await server.messages("now"))[1]["text"]
    assert "zqada" not in (await server.read("All of it", kind="list"))["text"]


@sqlite_only
async def test_only_the_user_can_agree_to_a_costly_count(server, model, reader):
    await server.talk("a", "2026-03-01", "My kettle leaks.")
    await server.talk("b", "2026-03-05", "My kettle still leaks.")
    server.service.answerer.max_cost = 0
    calling(model, reader, Call("read_history", {"question": COUNT, "kind": "count"}))
    for conversation, text in (("no", COUNT), ("no", "No, thanks."), ("yes", COUNT)):
        await server.say(text, conversation)
        assert (await server.messages(conversation))[-2]["text"].startswith("Not run")
    assert not reader.calls("map")

    await server.say("Yes, please.", "yes")
    # Asking about the kettle was no contact about it.
    assert (await server.messages("yes"))[-2]["text"].startswith("Count: 2 ")


@sqlite_only
async def test_this_chat_and_consent_are_told_by_their_meaning(server, model, reader):
    server.service.recall.intent_reader = IntentReader(await default_encoder())
    await server.talk("a", "2026-03-01", "My kettle leaks.")
    await server.talk("b", "2026-03-05", "My toaster smokes.")

    async def result(text, conversation, **arguments):
        calling(model, reader, Call("read_history", {"question": text, **arguments}))
        await server.say(text, conversation)
        return (await server.messages(conversation))[-2]["text"]

    own = await result("fasse diesen Chat zusammen", "b", kind="summary")
    assert ("toaster" in own, "kettle" in own) == (True, False)
    assert "kettle" in await result("summarise my case", "b", kind="summary")

    server.service.answerer.max_cost = 0
    assert (await result(COUNT, "c", kind="count")).startswith("Not run")
    assert (await result("Sí, por favor", "c")).startswith("Count: 1 ")


@sqlite_only
async def test_an_operators_result_is_recalled_though_the_index_passed_its_call(server, model, reader):
    started, release = asyncio.Event(), asyncio.Event()

    async def order_status(context: ToolContext) -> str:
        started.set()
        await release.wait()
        return "The parcel waits in locker Zq17."

    server.service.assistant.tools.append(Tool(order_status))
    model.script = lambda body: "Done." if body["messages"][-1]["role"] == "tool" else Call("order_status")
    turn = asyncio.ensure_future(server.say("Check, please.", "a"))
    await eventually(started.is_set)
    await server.import_texts(["The parcel is blue."], "b")
    await server.post("/v1/recall", query="parcel")
    release.set()
    await turn

    found = await server.search("Which locker is the parcel in?")
    assert "Result of the tool order_status: The parcel waits in locker Zq17." in found["text"]
    prompt = str(await server.post("/v1/conversations/new/context", text="Which locker is the parcel in?"))
    assert "Result of the tool order_status: The parcel waits in locker Zq17." in prompt
    await server.http.delete("/v1/conversations/a")
    assert not await places_of(server, "Zq17")


@sqlite_only
async def test_no_built_in_tool_is_left_searchable(server):
    service = server.service
    documents = DocumentTools(service.documents, service.answerer).all
    tables = service.turn_documents.tables.tool
    names = {tool.name for tool in (*service.memory_tools, *documents, tables, service.handoffs.tool)}
    assert names == set(BUILT_IN_TOOLS)
