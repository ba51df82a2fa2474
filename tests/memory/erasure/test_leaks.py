"""What was forgotten, deleted or secret reaches no model again, by any path."""

from datetime import timedelta
from itertools import cycle

import pytest
from sqlmodel import select, update

from assistant.models import Models
from assistant.ops.retention import Retention
from memory.erasure import eraser
from memory.erasure.retellings.erased import hide_retellings
from memory.errors import StorageError
from memory.key_info.cache import KeyInfoCache
from memory.key_info.writing import add_statements
from memory.store.tables import Message, Owner, Summary, now
from tests.support import sqlite_only
from tests.support.key_info import pin_words
from tests.support.model_server import minimal_instance, schema_in
from tests.support.stored import filler, places_of, upload
from tools.documents.store import Documents
from tools.documents.tables import LIBRARY, DocumentRow

LEASE = "# Lease\n\nThe rent is 1,275 pounds, paid to Mrs Okonkwo. Pets need the landlord's written consent."


@pytest.fixture
def replies(model):
    """Queued replies. Upkeep's summaries hold the start of all that it reads."""
    queue = []

    def script(body):
        if body.get("stream"):
            return queue.pop(0) if queue else "Fine."
        start, schema = body["messages"][-1]["content"][:200], schema_in(body)
        return minimal_instance(schema) | {"summary": start} if schema else start

    model.script = script
    return queue


async def exchange(server, replies, question, reply, conversation="c", id=None):
    replies.append(reply)
    return await server.say(question, conversation, id)


async def erase(server, path):
    assert (await server.http.delete(f"/v1/{path}")).status_code == 204


async def reaching_models(server, question, conversations=("c", "d", "fresh")):
    """All that upkeep, recall and a turn in each conversation now show."""
    server.model.requests.clear()
    await server.service.upkeep.finish()
    prompts = [
        await server.post(f"/v1/conversations/{each}/context", text=question) for each in conversations
    ]
    recalled = await server.post("/v1/recall", query=question, max_tokens=2000)
    return str([prompts, recalled, server.model.requests])


async def pin_in_first_message(server, words):
    first, *_ = await server.service.log.page("ada", "c")
    await pin_words(server.service.database, first, words)


async def test_retellings_of_a_forgotten_address_stay_in_the_log_alone(server, replies):
    await exchange(server, replies, "My address is 48 Oak Road, York YO1 7HH", "Noted.")
    await pin_in_first_message(server, "48 Oak Road, York YO1 7HH")
    await exchange(server, replies, "Where does the parcel go?", "The parcel goes to 48 Oak Road, by van.")
    await exchange(server, replies, "How do I oil a table?", "Oil oak with linseed.", "d")
    await exchange(server, replies, "Is delivery free?", "Delivery to YO1 7HH is free, by bike.", "d")
    await server.import_texts(filler(60))
    await server.service.upkeep.finish()
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await erase(server, f"key-info/{fact['id']}")

    seen = await reaching_models(server, "Where is the parcel delivery, by van or bike?")
    assert [word for word in ("Oak Road", "YO1", "by van.", "by bike.", "linseed") if word in seen] == [
        "linseed"
    ]
    assert "48 Oak Road, by van" in str(await server.messages())


@sqlite_only
async def test_history_that_a_client_resends_stays_hidden(server, replies):
    async def send(conversation, *texts):
        messages = [
            {"role": role, "content": text} for role, text in zip(cycle(("user", "assistant")), texts)
        ]
        body, headers = {"model": "threadkeep", "messages": messages}, {"X-Conversation-Id": conversation}
        (await server.http.post("/v1/chat/completions", json=body, headers=headers)).raise_for_status()

    said, reply = (
        "\n\n\nI sail. Remember that I am allergic to peanuts",
        "With your **peanut** allergy, figs.\n",
    )
    replies += ["I will.", reply]
    await send("c", said)
    await pin_in_first_message(server, "I am allergic to peanuts")
    await send("c", said, "I will.", "Any snack ideas?")
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await erase(server, f"key-info/{fact['id']}")
    for conversation, (first, last) in {
        "c": (said, reply),
        "copy": (said, reply),
        "trimmed": (said.strip(), reply.strip()),
        "plain": (said, reply.replace("**", "")),
        "stopped": (said, reply[:-7]),
        "with-footer": (said, f"{reply}Sent from my app"),
    }.items():
        await send(conversation, first, "I will.", "Any snack ideas?", last, "And a drink?")
        prompt = str(server.model.requests[-1])
        assert "I sail." in prompt and "snack ideas" in prompt, conversation
        assert "peanut" not in str([prompt, await server.get("/v1/key-info")]), conversation


async def by_expiry(server):
    long_ago = update(DocumentRow).values(created_at=now() - timedelta(days=31))
    service = server.service
    await service.database.write(lambda session: session.exec(long_ago))
    await Retention(service.database, service.eraser, timedelta(days=30)).apply()


async def from_the_command_line(server):
    database = server.service.database
    await Documents(database, KeyInfoCache(database)).delete(LIBRARY, "lease")
    await server.service.eraser.catch_up()


WAYS = {
    "delete": ({}, lambda server: erase(server, "documents/lease")),
    "with its conversation": ({"conversation": "c"}, lambda server: erase(server, "conversations/c")),
    "retention": ({}, by_expiry),
    "library": ({"collection": "library"}, lambda server: erase(server, "library/lease")),
    "library, from the command line": ({"collection": "library"}, from_the_command_line),
}


@pytest.mark.parametrize(
    ("database_url", "way"),
    [*(("sqlite", way) for way in WAYS), ("postgresql", "delete")],
    indirect=["database_url"],
)
async def test_replies_that_retold_a_document_go_with_it(server, replies, way):
    place, remove = WAYS[way]
    await upload(server, "lease", LEASE, **place)
    await exchange(server, replies, "Who is the rent paid to?", "The rent is paid to Mrs Okonkwo.")
    await exchange(server, replies, "Draft a note.", "Dear Mrs Okonkwo, the boiler is broken.")
    await exchange(server, replies, "What did I draft about the boiler?", "A note to Okonkwo.", "d")
    await exchange(server, replies, "How do I oil a table?", "Oil oak with linseed.", "d")
    await remove(server)

    seen = await reaching_models(server, "Who gets the rent, and the note about the boiler?")
    assert "Okonkwo" not in seen and "linseed" in seen
    assert "A note to Okonkwo." in str(await server.messages("d"))
    assert "erased_text" not in await places_of(server, "Okonkwo")


@sqlite_only
async def test_a_quotation_with_no_citation_is_found_by_its_words(server):
    await upload(server, "lease", LEASE)
    await server.import_texts(
        ["A cat?", "It says pets need the landlord's written consent.", "Tax?", "Pets are untaxed."]
    )
    await erase(server, "documents/lease")
    seen = await reaching_models(server, "What about pets?")
    assert "consent" not in seen and "untaxed" in seen


@pytest.mark.parametrize("path", ["conversations/c/messages/said", "conversations/c"])
@sqlite_only
async def test_replies_that_retold_a_deleted_message_are_hidden(server, replies, path):
    await exchange(
        server, replies, "My cat is called Miso. My order number is 88213.", "Miso is a fine name.", id="said"
    )
    await exchange(server, replies, "What is my cat called?", "Your cat is Miso.", "d")
    await exchange(server, replies, "What should a cat eat?", "A cat needs meat.", "d")
    await exchange(server, replies, "Any news?", "88213 ships today.", "e")
    await erase(server, path)
    seen = await reaching_models(server, "What is my cat called, and what ships today?")
    assert [word for word in ("Miso", "88213", "meat") if word in seen] == ["meat"]


@sqlite_only
async def test_a_long_reply_loses_only_the_sentence_that_took_a_deleted_word(server):
    advice = "Pets need rest and a quiet place. " * 40
    said, *_ = await server.import_texts(["My cat Zorblat sleeps all day.", f"Zorblat is fine. {advice}"])
    await erase(server, f"conversations/c/messages/{said}")
    seen = await reaching_models(server, "Do cats sleep?", ["c"])
    assert "Zorblat" not in seen and advice.strip() in seen


@sqlite_only
async def test_a_deletion_that_is_cut_short_is_finished_by_the_next_start(start_server, replies, monkeypatch):
    async def fail(*_):
        raise StorageError("The database is not available.")

    async with start_server() as server:
        await exchange(server, replies, "My cat is called Miso.", "Miso is a fine name.", id="said")
        monkeypatch.setattr(eraser, "hide_retellings", fail)
        assert (await server.http.delete("/v1/conversations/c/messages/said")).status_code == 503
    monkeypatch.undo()
    async with start_server() as server:
        assert "Miso" not in await reaching_models(server, "What is a fine name?")


@sqlite_only
async def test_a_models_prompt_cache_is_dropped_after_the_last_retelling_is_hidden(
    server, replies, monkeypatch
):
    cached = []

    async def drop_caches(_):
        cached.append(await server.post("/v1/conversations/c/context", text="Go on."))

    async def hide_late(*arguments):
        cached.append(await server.post("/v1/conversations/c/context", text="Go on."))
        await hide_retellings(*arguments)

    await exchange(server, replies, "My cat is called Miso.", "Miso is a fine name.", id="said")
    monkeypatch.setattr(Models, "drop_caches", drop_caches)
    monkeypatch.setattr(eraser, "hide_retellings", hide_late)
    await erase(server, "conversations/c/messages/said")
    before, *after = ["Miso" in str(prompt) for prompt in cached]
    assert before and set(after) == {False}  # The periodic sweep may settle the erasure too.


@sqlite_only
async def test_deleting_what_is_not_there_scrubs_and_voids_nothing(server, monkeypatch):
    await server.say("Hello")
    database, scrubs = server.service.database, []
    monkeypatch.setattr(database, "scrub", lambda: scrubs.append(1))
    for path in ("conversations/c/messages/x", "conversations/x", "documents/x", "library/x", "users/x"):
        await erase(server, path)
    erasures = await database.read(lambda session: session.exec(select(Owner.name, Owner.erasures)).all())
    assert (scrubs, erasures) == ([], [("ada", 0)])


async def test_a_secret_is_answered_but_not_recalled_summarised_or_briefed(server, replies):
    said = "My password is hunter22 and my card is 4111 1111 1111 1111, for the garden shop."
    await exchange(server, replies, said, "I will use hunter22 at the garden shop.")
    assert said in server.model.requests[0]["messages"][-1]["content"]
    server.model.requests.clear()
    await server.post("/v1/conversations/c/handoff", reason="Their password is hunter22")
    brief = await server.get("/v1/conversations/c/brief")
    await server.import_texts(filler(60))
    await server.service.upkeep.finish()
    upkeep = list(server.model.requests)
    seen = str([brief, upkeep, await reaching_models(server, "My password and card for the garden shop?")])
    assert "garden shop" in str(upkeep) and "hunter22" not in seen and "4111" not in seen
    assert (await server.messages())[0]["text"] == said


@sqlite_only
async def test_secrets_and_unlabelled_codes_that_were_stored_unmarked_are_withheld(
    start_server, replies, monkeypatch
):
    def as_released(session):
        session.exec(update(Message).values(secrets=None))
        message = session.exec(select(Message).order_by(Message.pk)).first()
        code = {
            "fact_id": "f",
            "subject": "user",
            "key": "reference",
            "value": "AB-99231",
            "origin": "captured",
        }
        add_statements(session, [code], owner_pk=message.owner_pk, message_pk=message.pk, said_at=now())
        return str(session.exec(select(Summary.text)).all())

    async with start_server() as server:
        monkeypatch.setattr(Message, "remembered_text", Message.visible_text)
        await server.import_texts(["My password is hunter22, for the garden shop.", *filler(60)])
        await server.service.upkeep.finish()
        assert "hunter22" in await server.service.database.write(as_released)
    monkeypatch.undo()
    async with start_server() as server:
        seen = await reaching_models(server, "My password for the garden shop?")
        assert "garden shop" in seen and "hunter22" not in seen and "AB-99231" not in seen
        [fact] = (await server.get("/v1/key-info"))["facts"]
        assert (fact["value"], fact["withheld"]) == ("AB-99231", True)
        await server.post("/v1/conversations/c/handoff")
        assert (await server.get("/v1/conversations/c/brief"))["key_info"] == []
        await erase(server, f"key-info/{fact['id']}")
        assert await places_of(server, "AB-99231") == set()
