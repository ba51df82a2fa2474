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
    (["Order 88213 is late", "Sorry, I meant order 88214"], ["order number=88213", "order number=88214"]),
    (["Order 4471", "Invoice 4471", "Order 4471"], ["invoice number=4471", "order number=4471"]),
    (["My email is a@x.org", "My new email is b@x.org"], ["email=a@x.org", "email=b@x.org"]),
    (["My email is a@x.org", "I wrote from a@x.org"], ["email=a@x.org"]),
    ([("assistant", "Your order number?"), "88213", "My order number is 88213"], ["order number=88213"]),
    (["The deadline is Friday", "The deadline is now 3 May"], ["deadline=3 May", "deadline=Friday"]),
    (
        [("assistant", "Your order number is 88213"), ("tool", "email: a@x.org"), ("system", "order 55510")],
        [],
    ),
]


async def test_capture_only_adds(database):
    for number, (texts, current) in enumerate(EXCHANGES):
        speaker = Speaker(database, f"owner {number}", ["deadline"])
        await speaker.say(*texts)
        assert await speaker.values() == current, texts


async def test_an_unread_value_is_shown_in_its_words_without_secrets_or_other_codes(ada):
    await ada.say(
        "So it goes. " * 20 + "My PIN is 4821, Kennwort AB-99231. My sister is on 415-555-0199, ok?"
    )
    [line] = (await ada.prompt()).volatile
    assert line.startswith('phone mentioned in "… ')
    assert line.endswith('My PIN is ****, Kennwort * My sister is on 415-555-0199, ok?" (2025-03-03)')


@sqlite_only
async def test_speakers_and_owners_keep_their_own_facts(ada, database):
    await ada.say("My email is bo@x.org", name="Bo")
    await ada.say("My email is cy@x.org", name="Cy")
    assert (await ada.prompt()).volatile == [
        'Cy - email mentioned in "My email is cy@x.org" (2025-03-03)',
        'Bo - email mentioned in "My email is bo@x.org" (2025-03-03)',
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
    assert (after.stable, after.volatile) == (before, ['order number: 90417 (2025-03-04, in "Order 90417")'])

    said = await ada.say("My new phone is 415-555-0199", day=2)
    new = {"key": "phone", "value": "415-555-0199", "line": 1, "change": "replace", "of": ["415-555-0134"]}
    await ada.extract(said, new)
    changed = await ada.prompt("", through)
    assert changed.stable == before[1:]
    assert changed.volatile[0] == "phone: 415-555-0199 (2025-03-05)"


@sqlite_only
async def test_pinned_then_matching_then_newest_always_within_the_budget(ada, database):
    await remember(database, "ada", "I hate olives")
    await ada.say("My passport number is K4471920")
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
    assert ["88213" in lines[0], "a@x.org" in lines[1], len(lines)] == [True, True, 2]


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
    await remember(database, "ada", "a@x.org", "email")
    new = {"key": "email", "value": "b@x.org", "line": 1, "change": "replace", "of": ["a@x.org"]}
    await ada.extract(await ada.say("My new email is b@x.org", day=9999), new)
    [fact] = await ada.facts()
    assert (fact.pinned, fact.current.value) == (True, "b@x.org")
    unpinned = await revise(database, "ada", fact.current.fact_id, pinned=False)
    assert (unpinned.pinned, unpinned.current.message_id, len(unpinned.history)) == (False, "m1", 2)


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
