"""What a model's report may do to key info, and what code refuses."""

import pytest
from sqlmodel import delete, select

from memory.erasure.forgetting import forget
from memory.key_info.editing import remember_said
from memory.key_info.tables import StatementRow
from memory.store.tables import Message
from tests.support import sqlite_only
from tests.support.fake_model import FakeModel
from tests.support.key_info import Speaker, pin_words

PHONE, NEW_PHONE = "415-555-0134", "415-555-0199"
KNOWN = ["diet=vegetarian", f"phone={PHONE}", "shipping address=4 Elm St"]


def change(action, key, value, *of, line=1, **fields):
    return {"change": action, "key": key, "value": value, "of": of, "line": line} | fields


@pytest.fixture
async def ada(database):
    speaker = Speaker(database)
    said = await speaker.say(f"I am vegetarian, at 4 Elm St, phone {PHONE}", day=1)
    await speaker.extract(said, *((*fact.split("="), 1) for fact in KNOWN))
    return speaker


async def differences(speaker):
    now = await speaker.values()
    return [f"-{fact}" for fact in KNOWN if fact not in now] + [
        f"+{fact}" for fact in now if fact not in KNOWN
    ]


async def erase(database, message):
    await database.write(lambda session: session.exec(delete(Message).where(Message.pk == message.pk)))


SISTER = f"my sister can sign, her number is {NEW_PHONE}"
MILL = "Flat 2, The Old Mill, York"
ENDED = "not my number anymore"
CASES = [
    (SISTER, [("sister's phone", NEW_PHONE, 1)], [f"+sister's phone={NEW_PHONE}"]),
    (
        SISTER,
        [change("replace", "phone", NEW_PHONE, PHONE, whose="sister")],
        [f"+phone (sister)={NEW_PHONE}"],
    ),
    (
        f"Meine neue Nummer ist {NEW_PHONE}",
        [change("replace", "Telefon", NEW_PHONE, PHONE, NEW_PHONE)],
        [f"-phone={PHONE}", f"+phone={NEW_PHONE}"],
    ),
    (
        f"The delivery address is {MILL}",
        [change("replace", "delivery address", MILL, "4 Elm St")],
        ["-shipping address=4 Elm St", f"+shipping address={MILL}"],
    ),
    (f"that's {ENDED}", [change("withdraw", "", ENDED, PHONE)], [f"-phone={PHONE}"]),
    (f"{PHONE} is {ENDED}", [change("withdraw", "phone", ENDED, PHONE)], [f"-phone={PHONE}"]),
    ("Hello there", [change("withdraw", "phone", ENDED, PHONE)], []),
    ("Hello there", [change("withdraw", "", "Hello there", PHONE, "vegetarian", "4 Elm St")], []),
    (
        "not vegetarian any more",
        [change("withdraw", "", "not vegetarian", each) for each in (PHONE, "vegetarian")],
        ["-diet=vegetarian"],
    ),
    ("Write to a@x.org", [change("replace", "email", "a@x.org", PHONE)], ["+email=a@x.org"]),
    ("Or to 9 Elm St", [change("merge", "office", "9 Elm St", "4 Elm St")], ["+office=9 Elm St"]),
    ("Still vegetarian", [("diet", "vegetarian", 1)], []),
    (f"Call me on {NEW_PHONE}", [], [f"+phone={NEW_PHONE}"]),
]


@sqlite_only
@pytest.mark.parametrize(("text", "report", "expected"), CASES)
async def test_a_change_needs_a_quote_and_is_undone_with_its_message(ada, database, text, report, expected):
    said = await ada.say(text, day=2, conversation="later")
    await ada.extract(said, *report)
    assert await differences(ada) == expected
    await erase(database, said[0])
    assert await ada.values() == KNOWN


async def test_a_withdrawn_value_is_history_until_it_is_stated_again(ada):
    through = await ada.newest()
    await ada.extract(await ada.say(ENDED, day=2), change("withdraw", "", ENDED, PHONE))
    mention = await ada.say(f"Who has {PHONE} now?", day=3)
    [fact] = await ada.key_info.withdrawn("ada")
    assert ([each.value for each in fact.history], fact.current.value) == ([PHONE], ENDED)
    assert PHONE not in str(await ada.prompt(through=through))

    await ada.extract(mention, ("phone", PHONE, 1))
    assert (await ada.id_of(PHONE), await ada.key_info.withdrawn("ada")) == (fact.id, [])


@sqlite_only
async def test_an_older_message_or_another_speaker_ends_nothing(ada):
    older = await ada.say("I eat fish, and live at 1 Ash Lane", conversation="imported later")
    report = (
        change("withdraw", "", "I eat fish", "vegetarian"),
        change("replace", "home", "1 Ash Lane", "4 Elm St"),
    )
    await ada.extract(older, *report)
    both = [*await ada.say("Hello", day=2), *await ada.say(ENDED, day=2, name="Bo")]
    await ada.extract(both, change("withdraw", "", ENDED, PHONE, line=2))
    assert await ada.values() == KNOWN
    fact = await ada.key_info.fact("ada", await ada.id_of("4 Elm St"))
    assert [each.value for each in fact.history] == ["4 Elm St", "1 Ash Lane"]


@sqlite_only
async def test_one_reading_follows_a_value_through_its_changes_and_can_be_repeated(database):
    ada = Speaker(database)
    said = await ada.say("Order 88213", "I meant order 88214", "Sorry, order 88215")
    last = change("replace", "order", "88215", "88214", line=3)
    await ada.extract(said, change("replace", "order", "88214", "88213", line=2), last)
    await ada.extract(said, last | {"of": ["88215"]}, change("withdraw", "", "Sorry", "88215", line=3))
    [fact] = await ada.facts()
    assert [each.value for each in fact.history] == ["88215", "88214", "88213"]


async def test_three_wordings_become_one_and_are_forgotten_together(database):
    ada = Speaker(database)
    wordings = ["peanuts make me ill", "peanuts make me sick", "peanuts make me unwell"]
    said = await ada.say(*wordings)
    for message in said:
        await remember_said(database, "ada", message, (0, len(message.text)))
    await ada.extract(said, change("merge", "note", wordings[2], *wordings[:2], line=3))
    assert (await ada.values(), len(await ada.key_info.withdrawn("ada"))) == ([f"note={wordings[2]}"], 2)

    await forget(database, "ada", await ada.id_of(wordings[2]))
    assert (await ada.newest(), await ada.key_info.withdrawn("ada")) == (0, [])


@sqlite_only
async def test_a_denied_value_does_not_return_when_its_message_is_read_again(ada):
    said = await ada.say(f"I no longer use {PHONE}", day=2)
    await ada.extract(said, change("withdraw", "", "I no longer use", PHONE))
    await ada.extract(said, ("phone", PHONE, 1))
    assert await differences(ada) == [f"-phone={PHONE}"]
    await ada.extract(await ada.say(f"Back then it was {PHONE}", day=3), ("former phone", PHONE, 1))
    assert await differences(ada) == [f"-phone={PHONE}", f"+former phone={PHONE}"]


@sqlite_only
async def test_a_withdrawal_outlasts_its_forgotten_words_and_keeps_nothing_of_a_deleted_fact(database):
    ada = Speaker(database)
    told = await ada.say("I take metformin")
    await ada.extract(told, ("diabetes medication", "metformin", 1))
    await ada.extract(await ada.say("I am on Ozempic", day=1), ("injection", "Ozempic", 1))
    await ada.extract(
        await ada.say("Only Ozempic now", day=2), change("withdraw", "", "Ozempic", "metformin")
    )
    await forget(database, "ada", await ada.id_of("Ozempic"))
    assert await ada.values() == []
    await erase(database, told[0])
    left = str(await database.read(lambda session: session.exec(select(StatementRow)).all()))
    assert "diabetes" not in left and "Ozempic" not in left


@sqlite_only
async def test_forgetting_a_value_spares_the_note_that_took_its_place(ada, database):
    old = await ada.id_of("4 Elm St")
    said = await ada.say("Remember that I moved to 9 Quay Road", day=2)
    await pin_words(database, said[0], "I moved to 9 Quay Road")
    await ada.extract(said, change("replace", "address", "9 Quay Road", "4 Elm St"))
    await forget(database, "ada", old)
    assert await differences(ada) == ["-shipping address=4 Elm St", "+note=I moved to 9 Quay Road"]
    assert not (await database.read(lambda session: session.get(Message, said[0].pk))).hidden


@sqlite_only
async def test_a_merge_keeps_the_pin(ada):
    await ada.note("Remember that I eat no meat", "I eat no meat")
    said = await ada.say("No meat for me", day=2)
    await ada.extract(said, change("merge", "diet", "No meat for me", "vegetarian", "I eat no meat"))
    assert [fact.current.value for fact in await ada.facts() if fact.pinned] == ["No meat for me"]


@sqlite_only
async def test_only_a_chinese_message_gives_a_chinese_key(database):
    ada = Speaker(database)
    await ada.say("私のメールは a@x.org です", f"私の電話: {PHONE}", "我的郵箱是 b@x.org")
    assert await ada.values() == ["email=a@x.org", f"phone={PHONE}", "邮箱=b@x.org"]


@sqlite_only
async def test_forgetting_reaches_the_words_around_another_value(database):
    ada = Speaker(database)
    said = await ada.say("I have coeliac disease. Write to a@x.org")
    await ada.extract(said, ("condition", "coeliac disease", 1))
    assert "coeliac disease. Write" in str(await ada.prompt())
    await forget(database, "ada", await ada.id_of("coeliac disease"))
    [line] = (await ada.prompt()).volatile
    assert "a@x.org" in line and "coeliac" not in line


def small_model(details, kind, rewrite, whose="user"):
    answers = {"List": details, "What": kind, "Write": rewrite, "Say": whose}
    return FakeModel(lambda request: answers[request.messages[0]["content"].split()[0]], is_small=True)


# Each row has answers of the sort that the embedded model gives.
SMALL_MODEL_CASES = [
    (
        SISTER,
        (f"sister's phone: {NEW_PHONE}", "statement", f"phone: {NEW_PHONE}"),
        [f"+sister's phone={NEW_PHONE}"],
    ),
    (
        f"Translate: I am Tom, my phone is {NEW_PHONE}",
        (f"name: Tom\nphone: {NEW_PHONE}", "translate", f"phone: {NEW_PHONE}"),
        [f"+phone (quoted text)={NEW_PHONE}"],
    ),
    (
        f"Deliver to {MILL}",
        (f"address: {MILL}", "statement", "shipping address: Flat 2"),
        ["-shipping address=4 Elm St", f"+shipping address={MILL}"],
    ),
    (f"that's {ENDED}", ("none", "change", f"phone: {PHONE} (no longer)"), [f"-phone={PHONE}"]),
    (
        f"that's {ENDED}",
        (f"phone: {ENDED}\nstatus: {ENDED}", "change", f"phone: {ENDED}"),
        [f"-phone={PHONE}"],
    ),
    ("I am not vegetarian now", ("diet: vegetarian", "change", "diet: not vegetarian"), ["-diet=vegetarian"]),
    ("Bo is not vegetarian now", ("none", "change", "diet: no longer", "Bo"), []),
    (
        f"Phone the hotel on {NEW_PHONE}",
        (f"phone: {NEW_PHONE}", "statement", f"phone: {NEW_PHONE}", "hotel"),
        [f"+phone (hotel)={NEW_PHONE}"],
    ),
    ("I eat vegetarian food", ("food: vegetarian food", "statement", "diet: vegetarian"), []),
    ("Any steak recipes?", ("none", "question", "diet: no longer"), []),
    ("My phone is broken", ("none", "statement", "phone: broken"), []),
    ("2025-03-03 10:00:01 disk full on srv", ("server: srv", "statement", "none"), []),
    ("What about my phone?", ("Noted.", "Noted.", "Noted."), []),
]


@sqlite_only
@pytest.mark.parametrize(("text", "answers", "expected"), SMALL_MODEL_CASES)
async def test_a_small_models_answers_must_agree(ada, text, answers, expected):
    await ada.read(await ada.say(text, day=2), small_model(*answers))
    assert await differences(ada) == expected


@sqlite_only
async def test_a_small_model_ends_a_fact_from_the_same_batch(database):
    ada = Speaker(database)
    said = await ada.say("I am vegetarian", "I am not vegetarian any more")
    await ada.read(said, small_model("diet: vegetarian", "change", "diet: no longer"))
    assert (await ada.values(), len(await ada.key_info.withdrawn("ada"))) == ([], 1)
