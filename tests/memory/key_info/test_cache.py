import random

import pytest
from sqlmodel import delete

from memory.derived.erasure_rules import Erasure, record_erasure
from memory.errors import InvalidInput
from memory.key_info.editing import remember, revise
from memory.llm.tokens import count_tokens
from memory.store.owners import lock_owner
from memory.store.tables import Message
from tests.support import sqlite_only
from tests.support.key_info import Speaker


@pytest.fixture
def ada(database):
    return Speaker(database, key_phrases=["deadline"])


async def erase(database, message):
    await database.write(lambda session: session.exec(delete(Message).where(Message.pk == message.pk)))


EXCHANGES = [
    (["Order 88213 is late", "Order 90417 too"], ["order number=88213", "order number=90417"]),
    (["Order 88213 is late", "order #88213!", "#88213"], ["order number=88213"]),
    (["Order 88213 is late", "Sorry, I meant 88214"], ["order number=88214"]),
    (["Order 88213 is late", "Actually my order number is 90417"], ["order number=90417"]),
    (
        ["Order 88213", "Order 55510", "The order is 88214, not 88213"],
        ["order number=55510", "order number=88214"],
    ),
    (["Order 88213", "Order 55510", "I meant order 88213"], ["order number=55510", "order number=88213"]),
    (
        ["Order 88213", "Actually I have a question on order 55510"],
        ["order number=55510", "order number=88213"],
    ),
    (["Order 88213", "Sorry, I meant 500"], ["order number=88213"]),
    (["Order 88213", "Sorry, I meant 88214", "No wait, it is 88213"], ["order number=88213"]),
    (["Order 88213", "Sorry, I meant 88214", "Why #88213?"], ["order number=88214"]),
    (["Order 4471", "Invoice 4471", "Order 4471"], ["invoice number=4471", "order number=4471"]),
    (["My email is a@x.org", "My new email is b@x.org", "Stop writing to a@x.org"], ["email=b@x.org"]),
    (["My email is a@x.org", "My email is b@x.org", "My email is a@x.org"], ["email=a@x.org"]),
    (["订单号是88213", "说错了，是88214"], ["订单号=88214"]),
    (["My phone is 415-555-0134", "My new phone number is 415-555-0199"], ["phone=415-555-0199"]),
    (["My phone is 415-555-0134", "我的手机号换成13812345678了"], ["电话=13812345678"]),
    (
        ["My phone is 415-555-0134", "Their phone is 415-555-0199"],
        ["phone=415-555-0134", "phone=415-555-0199"],
    ),
    (["My email is a@x.org", "My other email is b@x.org"], ["email=a@x.org", "email=b@x.org"]),
    (["My email is a@x.org", "Change my email from a@x.org to b@x.org"], ["email=b@x.org"]),
    (["You can use a@x.org", "My new email is b@x.org"], ["email=b@x.org"]),
    ([("assistant", "Your order number?"), "88213", "My order number is 88213"], ["order number=88213"]),
    (["a@x.org", "Yes, my email is a@x.org", "My email is b@x.org"], ["email=b@x.org"]),
    (["My email is a@x.org", "I wrote from a@x.org"], ["email=a@x.org"]),
    (["My address is 1 Elm St", "I moved to 22 Oak Road last week"], ["address=22 Oak Road"]),
    (["Order 88213", "My order number isn't 88213, it's 88214"], ["order number=88214"]),
    (["Order 88213", "It's not order 88213, it's order 88214"], ["order number=88214"]),
    (["Order 88213", "Not #88213, it is order 88214"], ["order number=88214"]),
    (["订单号是88213", "我的订单号不是88213，是88214"], ["订单号=88214"]),
    (["My work email is a@x.org", "Change my work email from a@x.org to b@x.org"], ["work email=b@x.org"]),
    (["The deadline is Friday", "The deadline is now 3 May"], ["deadline=3 May"]),
    (
        [
            ("assistant", "Your order number is 88213"),
            ("tool", "email: a@x.org"),
            ("system", "order 55510"),
        ],
        [],
    ),
]


async def test_what_replaces_what(database):
    for number, (texts, current) in enumerate(EXCHANGES):
        speaker = Speaker(database, f"owner {number}", ["deadline"])
        await speaker.say(*texts)
        assert await speaker.values() == current, texts


OWN = [
    ["b@x.org is my email"],
    ["My email was a@x.org, now it's b@x.org"],
    ["Don't use a@x.org, use b@x.org"],
    ["Don't use c@x.org. My email is b@x.org"],
    ["Please update my email on file to b@x.org"],
    [("assistant", "What is your email?"), "Ada Lovelace, b@x.org"],
]
NOT_OWN = [
    ["My email bounced when I wrote to b@x.org"],
    ["My boss email is b@x.org"],
    ["Forward my email to b@x.org"],
    ["Is my email b@x.org?"],
    ['She wrote "my email is b@x.org"'],
    ["Not c@x.org, but b@x.org"],
    [("assistant", "What is your email?"), "I wrote to b@x.org already"],
    [("assistant", "I sent it to your email. Anything else?"), "b@x.org"],
]


@sqlite_only
async def test_only_the_speakers_own_contact_replaces_the_old_one(database):
    for number, texts in enumerate(OWN + NOT_OWN):
        speaker = Speaker(database, f"owner {number}")
        await speaker.say("My email is a@x.org", *texts)
        kept = [] if texts in OWN else ["email=a@x.org"]
        assert await speaker.values() == [*kept, "email=b@x.org"], texts


@sqlite_only
async def test_a_change_to_something_else_leaves_the_speakers_phone(ada):
    await ada.say(
        "我的手机号是13812345678", "我想改订单，商家电话是010-12345678", "我妈手机号换成13987654321了"
    )
    assert await ada.values() == ["电话=010-12345678", "电话=13812345678", "电话=13987654321"]


async def test_the_value_said_last_wins_and_deleting_its_source_restores_the_one_before(ada, database):
    [newest] = await ada.say("My address is 3 Ash Lane", day=9)
    await ada.say("My address is 1 Elm St", day=1, conversation="imported later")
    [fact] = await ada.facts()
    assert [said.value for said in fact.history] == ["3 Ash Lane", "1 Elm St"]
    assert (await ada.prompt()).volatile == ["address: 3 Ash Lane (2025-03-12)"]

    await erase(database, newest)
    assert await ada.values() == ["address=1 Elm St"]


@sqlite_only
async def test_speakers_and_owners_keep_their_own_facts(ada, database):
    await ada.say("My email is bo@x.org", name="Bo")
    await ada.say("My email is cy@x.org", name="Cy")
    assert (await ada.prompt()).volatile == [
        "Cy - email: cy@x.org (2025-03-03)",
        "Bo - email: bo@x.org (2025-03-03)",
    ]
    assert await ada.key_info.facts("eve") == []


async def test_another_nodes_writes_and_deletions_are_seen(ada, database):
    other_node = Speaker(database)
    [first] = await ada.say("Order 88213")
    assert await other_node.values() == ["order number=88213"]
    await erase(database, first)
    await ada.say("Order 90417")
    assert await other_node.values() == ["order number=90417"]


@sqlite_only
async def test_stable_lines_change_only_with_their_facts(ada):
    await ada.say("My email is a@x.org", "Order 88213", "My phone is 415-555-0134")
    through = await ada.newest()
    before = (await ada.prompt("hello", through)).stable
    assert len(before) == 3

    await ada.say("Order 90417", "Again, my email is A@x.org", day=1)
    after = await ada.prompt("what is my phone?", through)
    assert (after.stable, after.volatile) == (before, ["order number: 90417 (2025-03-04)"])

    await ada.say("My new phone is 415-555-0199", day=2)
    changed = await ada.prompt("", through)
    assert changed.stable == before[1:]
    assert changed.volatile[0] == "phone: 415-555-0199 (2025-03-05)"


@sqlite_only
async def test_pinned_then_matching_then_newest_always_within_the_budget(ada):
    await ada.say("Remember that I hate olives", "My passport number is K4471920")
    await ada.say(*(f"Order {70001 + n}" for n in range(400)), day=1)
    rng, newest = random.Random(0), await ada.newest()
    for _ in range(50):
        through, max_tokens = rng.randrange(newest + 1), rng.choice([0, 9, 30, 80, 150, 600])
        facts = await ada.prompt("What was my passport number?", through, max_tokens)
        lines = facts.stable + facts.volatile
        assert sum(count_tokens(line) + 1 for line in lines) <= max_tokens
        assert len(set(lines)) == len(lines)
        assert facts.stable == (await ada.prompt("order 70007?", through, max_tokens)).stable
        if max_tokens >= 80:
            assert "olives" in str(lines) and "K4471920" in str(lines)
    assert "70400" in (await ada.prompt()).volatile[1]


@sqlite_only
async def test_a_turn_does_not_see_what_was_said_after_it(ada):
    _, asking, _ = await ada.say("My email is a@x.org", "What is my email?", "My new email is b@x.org")
    await ada.say("Order 88213", conversation="elsewhere")
    lines = (await ada.prompt(asking=asking)).volatile
    assert lines == ["order number: 88213 (2025-03-03)", "email: a@x.org (2025-03-03)"]


async def test_an_edit_wins_over_a_future_date_and_a_late_extraction(ada, database):
    messages = await ada.say("I live in Oslo", day=9999)
    await ada.extract(messages, ("city", "Oslo", 1))
    through = await ada.newest()
    await revise(database, "ada", await ada.id_of("Oslo"), "Bergen")
    await ada.extract(messages, ("home town", "Oslo", 1))
    facts = await ada.prompt("", through)
    assert facts.stable == []
    assert [line.partition(" (")[0] for line in facts.volatile] == ["city: Bergen"]


@sqlite_only
async def test_a_pin_outlasts_a_new_value(ada, database):
    await ada.say("Remember that my email is a@x.org", "My new email is b@x.org")
    [fact] = await ada.facts()
    assert (fact.pinned, fact.current.value) == (True, "b@x.org")
    unpinned = await revise(database, "ada", fact.current.fact_id, pinned=False)
    assert (unpinned.pinned, unpinned.current.message_id, len(unpinned.history)) == (False, "m2", 2)


@sqlite_only
async def test_a_secret_cannot_be_added_by_hand(database):
    for key, value in [
        (None, "my password is swordfish"),
        (None, "password swordfish"),
        ("PIN", "4821"),
        ("visa", "4111 1111 1111 1111"),
    ]:
        with pytest.raises(InvalidInput, match="never kept"):
            await remember(database, "ada", value, key)


async def test_a_documents_key_phrases_go_with_it(ada, database):
    owner_pk, capture = await ada.pk(), ada.key_info.capture_document
    await database.write(capture, owner_pk, "lease", "Rent is due.\n**Deadline:** 1 May\nCall 415-555-0134.")
    await database.write(capture, owner_pk, "lease", "Deadline: 2 May")
    await database.write(capture, owner_pk, "grant", "The deadline is 9 June.")
    assert await ada.values() == ["deadline=2 May", "deadline=9 June"]

    def erase_lease(session):
        record_erasure(session, Erasure(lock_owner(session, "ada"), deleted_document_ids=["lease"]))

    await database.write(erase_lease)
    assert await ada.values() == ["deadline=9 June"]
