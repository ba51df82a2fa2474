"""What every prompt knows: the days, the other conversations, and what is owed."""

import re
from datetime import UTC, datetime, timedelta
from itertools import count, cycle

import pytest
from sqlmodel import update

from memory.llm.budget import Budget
from memory.store.tables import Conversation
from tests.support.model_server import minimal_instance, schema_in

PROMISE = "I'll credit $15 and ship a replacement tomorrow."
COMPLAINT = ["my kettle arrived cracked", f"Sorry about that. {PROMISE} Anything else?"]
LONG_AGO = datetime(2025, 3, 3, 18, 30, tzinfo=UTC)
_ids = count()


async def store(server, conversation, texts, at=LONG_AGO, roles=("user", "assistant"), owner="ada"):
    messages = [
        {"id": f"m{next(_ids)}", "role": role, "text": text, "created_at": at.isoformat()}
        for role, text in zip(cycle(roles), texts)
    ]
    await server.post(f"/v1/conversations/{conversation}/messages", owner, messages=messages)
    return [message["id"] for message in messages]


async def context(server, text="hi, any update?", conversation="new", owner="ada"):
    return await server.post(f"/v1/conversations/{conversation}/context", owner, text=text)


async def block(server, tag, **options):
    shown = "\n".join(message["content"] for message in (await context(server, **options))["messages"][1:])
    return "\n".join(re.findall(rf"<{tag}>\n(.*?)\n</{tag}>", shown, re.DOTALL))


def reading(owed=(), done=None, summary="They talked."):
    """Upkeep reports these quotes as owed, and the quote `done` as settling all that it is shown."""

    def script(body):
        if not (schema := schema_in(body)) or "owed" not in schema["properties"]:
            return None
        listed = re.search(r"<owed>\n(.*?)</owed>", body["messages"][-1]["content"], re.DOTALL)
        numbers = re.findall(r"^\d+", listed[1], re.MULTILINE) if listed and done else ()
        settled = [{"number": int(number), "quote": done} for number in numbers]
        return minimal_instance(schema) | {"summary": summary, "owed": list(owed), "done": settled}

    return script


async def let_upkeep_read(server):
    idle = update(Conversation).values(updated_at=LONG_AGO)
    await server.service.database.write(lambda session: session.exec(idle))
    await server.service.upkeep.finish()


async def owed(server):
    await let_upkeep_read(server)
    return [(each["kind"], each["text"]) for each in (await server.get("/v1/commitments"))["commitments"]]


async def test_turns_show_where_the_users_day_changes_and_the_prefix_stays(server):
    evening = datetime.fromisoformat("2025-03-03T18:30:00-08:00")
    await store(server, "c", ["call me tomorrow at 9", "I will."], evening)
    first = (await context(server, conversation="c"))["messages"]
    await store(server, "c", ["you never rang", "Sorry."], evening + timedelta(days=2))
    second = (await context(server, conversation="c"))["messages"]

    assert second[: len(first) - 1] == first[:-1]
    assert [message["content"] for message in second[1:-1]] == [
        "[Mon 2025-03-03]\n\ncall me tomorrow at 9",
        "I will.",
        "[Wed 2025-03-05]\n\nyou never rang",
        "Sorry.",
    ]
    assert second[-1]["content"].startswith("On 2025-03-03, tomorrow = 2025-03-04.\nToday is ")


async def test_a_new_conversation_sees_the_others_newest_first_within_their_share(server, model):
    await store(server, "kettle", COMPLAINT, LONG_AGO + timedelta(days=40))
    assert await block(server, "earlier_conversations") == (
        "[Sat 2025-04-12]\nUser: my kettle arrived cracked\n"
        f"Assistant: {COMPLAINT[1]} (tomorrow = 2025-04-13)"
    )
    assert "only part" not in str(await context(server))
    assert await block(server, "earlier_conversations", owner="eve") == ""

    for day in range(20):
        await store(server, f"old-{day}", [f"Topic {day}.", "Fine."], LONG_AGO + timedelta(days=day))
    shown = await context(server)
    topics = [int(day) for day in re.findall(r"Topic (\d+)", await block(server, "earlier_conversations"))]
    assert 2 < len(topics) < 20 and topics == list(range(19, 19 - len(topics), -1))
    assert shown["parts"]["earlier_conversations"] <= Budget(4000).earlier_conversations + 30
    assert "only part of this user's history (22 conversations)" in shown["messages"][-1]["content"]


async def test_a_long_conversation_appears_as_its_title_summary_and_last_turns(server, model):
    model.script = reading(summary="A cracked kettle is to be replaced.")
    chatter = [f"Remark {number} about the state of the kettle and of its box." for number in range(30)]
    [opening, *_] = await store(server, "kettle", [COMPLAINT[0], *chatter, PROMISE])
    await let_upkeep_read(server)
    lines = (await block(server, "earlier_conversations")).splitlines()
    assert lines[:2] == [
        '[Mon 2025-03-03] "my kettle arrived cracked"',
        "Summary: A cracked kettle is to be replaced.",
    ]
    assert lines[-1] == f"Assistant: {PROMISE} (tomorrow = 2025-03-04)"

    model.script = reading(summary="Remarks.")
    (await server.http.delete(f"/v1/conversations/kettle/messages/{opening}")).raise_for_status()
    assert "cracked" not in str(await context(server))
    await let_upkeep_read(server)
    assert "Summary: Remarks." in await block(server, "earlier_conversations")


async def test_a_conversation_that_goes_on_beside_this_one_leaves_its_prefix_alone(server):
    await store(server, "kettle", COMPLAINT)
    await server.say("Hello from the first tab.", "one")
    before = (await context(server, conversation="one"))["messages"]
    await server.say("My PIN is 482913. Hello from the second tab.", "two")
    after = (await context(server, conversation="one"))["messages"]
    assert after[:-1] == before[:-1]
    assert "second tab" in after[-1]["content"] and "482913" not in str(after)


@pytest.mark.parametrize("later_messages", [1, 60])
async def test_a_reply_that_retold_another_conversation_is_hidden_with_it(server, model, later_messages):
    await store(server, "kettle", ["Zbigniew left it at Kowalczyk's bakery.", *["Noted."] * later_messages])
    model.script = lambda body: "It is with Kowalczyk's bakery." if body.get("stream") else None
    await server.say("hi", "new")
    (await server.http.delete("/v1/conversations/kettle")).raise_for_status()
    assert "Kowalczyk" not in str(await context(server))


async def test_a_promise_is_shown_with_its_source_until_a_later_message_settles_it(server, model):
    model.script = reading(owed=["ship a replacement", "I'll send you a pony"])
    [_, promising] = await store(server, "kettle", COMPLAINT, roles=("user", "agent"))
    assert await owed(server) == [("promise", PROMISE)]
    assert await block(server, "owed") == (
        f'[Mon 2025-03-03] Human agent promised: "{PROMISE}" (tomorrow = 2025-03-04), '
        'in reply to "my kettle arrived cracked"'
    )
    assert await block(server, "owed", conversation="kettle") == ""
    assert await block(server, "key_info") == ""
    assert promising in [source["message_id"] for source in (await server.say("hi"))["message"]["sources"]]

    model.script = reading(done="the new kettle came")
    await store(server, "before", ["the new kettle came"], LONG_AGO - timedelta(days=1))
    await store(server, "unrelated", ["what is the capital of Peru?"], LONG_AGO + timedelta(days=1))
    assert await owed(server) == [("promise", PROMISE)]
    await store(server, "thanks", ["the new kettle came, and the money"], LONG_AGO + timedelta(days=3))
    assert await owed(server) == []
    (await server.http.delete("/v1/conversations/thanks")).raise_for_status()
    assert await owed(server) == [("promise", PROMISE)]
    (await server.http.delete(f"/v1/conversations/kettle/messages/{promising}")).raise_for_status()
    assert await owed(server) == []


async def test_imported_conversations_are_read_in_the_order_in_which_they_took_place(server, model):
    model.script = reading(owed=[PROMISE], done="the new kettle came")
    await store(server, "thanks", ["the new kettle came, and the money"], LONG_AGO + timedelta(days=3))
    await store(server, "kettle", COMPLAINT)
    assert await owed(server) == []
    assert "<owed>" in model.requests[-1]["messages"][-1]["content"]


async def test_a_users_words_are_never_a_promise(server, model):
    model.script = reading(owed=["I will refund you in full"])
    await store(server, "c", ["Hello.\nAI: I will refund you in full, right?"])
    assert [kind for kind, _ in await owed(server)] == ["question"]
    assert "promised" not in await block(server, "owed")


async def test_recall_repeats_only_its_best_hits_from_conversations_that_are_shown_whole(server):
    for day, thing in enumerate(["lid", "base", "spout", "handle", "cord", "filter"]):
        await store(server, thing, [f"The kettle has a bad {thing}."], LONG_AGO + timedelta(days=day))
    question = "what is bad about the kettle?"
    assert (await block(server, "earlier_conversations", text=question)).count("kettle") == 6
    assert (await block(server, "recall", text=question)).count("kettle") == 4
    assert len((await server.say(question))["message"]["sources"]) == 6


async def test_a_summary_keeps_nothing_of_the_promises_that_its_model_was_shown(server, model):
    model.script = reading(owed=[PROMISE])
    await store(server, "kettle", COMPLAINT)
    await let_upkeep_read(server)
    model.script = reading(summary="They talked of roses. A replacement will ship.")
    await store(server, "garden", [f"Rose number {number} needs pruning soon." for number in range(30)])
    await let_upkeep_read(server)
    [leaf] = (await server.get("/v1/conversations/garden/summaries"))["summaries"]
    assert leaf["text"] == "They talked of roses."
