import pytest

from memory.errors import NotFound
from memory.key_info import forgetting
from memory.key_info.forgetting import forget
from memory.log import NewMessage
from tests.support import sqlite_only
from tests.support.key_info import Speaker


@pytest.fixture
def ada(database):
    return Speaker(database)


async def visible(speaker, conversation="c"):
    return [message.visible_text for message in await speaker.log.page(speaker.owner, conversation)]


async def test_every_mention_of_every_value_is_hidden_from_one_owner_only(ada, database):
    eve = Speaker(database, "eve")
    await eve.say("My phone is +1 415 555 0134")
    await ada.say("My phone is +1 415 555 0134", "My new phone is 415-555-0199", "Order 88213")
    await ada.say(
        ("assistant", "(415) 555-0134 or 4155550199?"), ("tool", '{"to": "415.555.0199"}'), conversation="d"
    )
    fact_id = await ada.id_of("415-555-0199")
    await forget(database, "ada", fact_id)

    assert await ada.values() == ["order number=88213"]
    assert await visible(ada) == [
        "My phone is ***************",
        "My new phone is ************",
        "Order 88213",
    ]
    assert await visible(ada, "d") == ["(4************ or **********?", '{"to": "************"}']
    assert await eve.values() == ["phone=+1 415 555 0134"]
    assert await visible(eve) == ["My phone is +1 415 555 0134"]
    with pytest.raises(NotFound):
        await forget(database, "ada", fact_id)


@sqlite_only
async def test_a_short_value_is_hidden_only_where_it_was_said_and_echoed(ada, database):
    messages = await ada.say("We are 2", ("assistant", "A table for 2 at 20:00."), "Chapter 2 is long")
    await ada.extract(messages, ("party size", "2", 1))
    await forget(database, "ada", await ada.id_of("2"))
    assert await visible(ada) == ["We are *", "A table for * at 20:00.", "Chapter 2 is long"]


@sqlite_only
async def test_a_retold_note_is_hidden_and_cannot_be_extracted_again(ada, database):
    await ada.say("Remember that I am allergic to peanuts", ("assistant", "No peanuts for you."))
    await ada.say("请记住我对花生过敏", ("assistant", "好的，不放花生。"))
    for fact in await ada.facts():
        await forget(database, "ada", fact.current.fact_id)
    assert (await visible(ada))[1::2] == ["No ******* for you.", "好的，不放**。"]
    await ada.extract(await ada.log.page("ada", "c"), ("allergy", "peanuts", 1), ("过敏", "花生", 2))
    assert await ada.values() == []


@sqlite_only
async def test_facts_that_hold_one_another(ada, database):
    await ada.say("Remember that order 88213 is a gift", "Remember that order 90417 is urgent")
    await forget(database, "ada", await ada.id_of("88213"))
    await forget(database, "ada", await ada.id_of("order 90417 is urgent"))
    assert await ada.values() == ["note=order ***** is a gift"]
    assert (await ada.facts())[0].pinned


@sqlite_only
async def test_a_tool_calls_arguments_count_as_a_mention(ada, database):
    await ada.say("Order 88213")
    call = NewMessage("t", "tool", "shipped", details={"call_id": "1", "arguments": '{"order": "88213"}'})
    await ada.log.import_messages("ada", "d", [call])
    await forget(database, "ada", await ada.id_of("88213"))
    assert (await ada.log.page("ada", "d"))[0].hidden


async def test_what_arrives_during_the_search_is_reached_too(ada, database, monkeypatch):
    await ada.say("My email is a@x.org", *["filler"] * 5, ("assistant", "Sent to a@x.org"))
    fact_id, write = await ada.id_of("a@x.org"), database.write

    async def write_after_a_new_value(*arguments):
        monkeypatch.setattr(database, "write", write)
        await ada.say("My new email is b@x.org", ("assistant", "From a@x.org to b@x.org"))
        return await write(*arguments)

    monkeypatch.setattr(forgetting, "_PAGE", 2)
    monkeypatch.setattr(database, "write", write_after_a_new_value)
    await forget(database, "ada", fact_id)
    assert await ada.values() == []
    assert "x.org" not in str(await visible(ada))
