"""People are told what is being done in words, and never by an identifier."""

import pytest

from assistant.delivery.labels import activity_label
from tests.support.model_server import Call, in_turn
from tools.answers.estimates import ConfirmationRequired, Estimate


@pytest.fixture
async def server(start_server):
    async with start_server(tool_calling=True) as server:
        yield server


async def test_a_tools_frames_and_its_stored_call_have_labels(server):
    await server.import_texts(["My cat is Tom.", "Noted."], "earlier")
    server.model.script = in_turn(Call("search_memory", {"query": "cat"}), "Tom.")
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="What is my cat called?")
        frames = await socket.until("done")
    labels = [frame["label"] for frame in frames if frame["type"] == "tool"]
    assert labels == ["Searching earlier messages", "Searched earlier messages"]
    stored = await server.messages()
    assert [each.get("label") for each in stored] == [None, "Searched earlier messages", None]


@pytest.mark.parametrize(
    ("tool", "step", "label"),
    [
        (None, "", "Reading the document"),
        (None, "collapse", "Combining findings"),
        (None, "a_later_step", "Reading the document"),
        ("read_history", "map", "Reading"),
        ("shop__getOrder-status", "", "Using shop get order status"),
        ("query", "Asking the warehouse", "Asking the warehouse"),
    ],
)
def test_a_label_is_in_words(tool, step, label):
    assert activity_label(tool, step) == label


@pytest.mark.parametrize(("calls", "words"), [(1, "1 model call"), (1200, "1,200 model calls")])
def test_a_cost_counts_its_calls_in_good_english(calls, words):
    refusal = ConfirmationRequired(Estimate(calls=calls), 0.1)
    assert f"{words}," in refusal.figures
    assert f"{words} and" in refusal.as_question("How many are there?")
