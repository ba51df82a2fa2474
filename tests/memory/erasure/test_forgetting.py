import json
import random

import pytest

from memory.erasure.forgetting import forget
from memory.erasure.retellings import scan
from memory.erasure.retellings.paraphrases import Paraphrases
from memory.errors import NotFound, StorageError
from memory.key_info.editing import remember
from memory.key_info.values import is_distinctive
from memory.messages.log import NewMessage
from memory.search.recall import Recall
from memory.store.tables import REMOVED
from tests.support import sqlite_only
from tests.support.encoders import default_encoder
from tests.support.key_info import Speaker


@pytest.fixture
def ada(database):
    return Speaker(database)


async def visible(speaker, conversation="c"):
    return [message.visible_text for message in await speaker.log.page(speaker.owner, conversation)]


async def forget_value(database, key, value, paraphrases=None):
    await forget(database, "ada", (await remember(database, "ada", value, key)).current.fact_id, paraphrases)


async def say_apart(speaker, *replies):
    for text in replies:
        await speaker.say(("assistant", text), conversation=text)


async def left_of(speaker, *replies):
    return [text for text in replies if await visible(speaker, text) != [REMOVED]]


async def test_every_mention_of_every_value_is_hidden_from_one_owner_only(ada, database):
    eve = Speaker(database, "eve")
    await eve.say("My phone is +1 415 555 0134")
    await ada.say("My phone is +1 415 555 0134")
    await ada.replace("+1 415 555 0134", "My new phone is 415-555-0199", "phone", "415-555-0199")
    await ada.say("Order 88213")
    await ada.say(
        ("assistant", "(415) 555-0134 or 4155550199?"), ("tool", '{"to": "415.555.0199"}'), conversation="d"
    )
    fact_id = await ada.id_of("415-555-0199")
    await forget(database, "ada", fact_id)

    assert await ada.values() == ["order number=88213"]
    assert await visible(ada) == [REMOVED, REMOVED, "Order 88213"]
    assert await visible(ada, "d") == [REMOVED, REMOVED]
    assert await eve.values() == ["phone=+1 415 555 0134"]
    assert await visible(eve) == ["My phone is +1 415 555 0134"]
    with pytest.raises(NotFound):
        await forget(database, "ada", fact_id)


@sqlite_only
async def test_a_short_value_is_hidden_only_where_it_was_said_and_echoed(ada, database):
    messages = await ada.say("We are 2", ("assistant", "A table for 2 at 20:00."), "Chapter 2 is long")
    await ada.extract(messages, ("party size", "2", 1))
    await forget(database, "ada", await ada.id_of("2"))
    assert await visible(ada) == [REMOVED, REMOVED, "Chapter 2 is long"]


@sqlite_only
async def test_a_retold_note_is_hidden_and_cannot_be_extracted_again(ada, database):
    await ada.note("Remember that I am allergic to peanuts", "I am allergic to peanuts")
    await ada.say(("assistant", "No peanuts for you."))
    await ada.note("请记住我对花生过敏", "我对花生过敏")
    await ada.say(("assistant", "好的，不放花生。"))
    for fact in await ada.facts():
        await forget(database, "ada", fact.current.fact_id)
    assert await visible(ada) == [REMOVED] * 4
    await ada.extract(await ada.log.page("ada", "c"), ("allergy", "peanuts", 1), ("过敏", "花生", 2))
    assert await ada.values() == []


@sqlite_only
async def test_facts_that_hold_one_another(ada, database):
    for words in ("order 88213 is a gift", "order 90417 is urgent"):
        await ada.note(f"Remember that {words}", words)
    await forget(database, "ada", await ada.id_of("88213"))
    await forget(database, "ada", await ada.id_of("order 90417 is urgent"))
    assert await ada.values() == ["note=order ***** is a gift"]
    assert (await ada.facts())[0].pinned


@sqlite_only
@pytest.mark.parametrize(
    "details",
    [
        {"arguments": json.dumps({"to": "Köln, Lindenstraße"})},
        {"arguments": "{}", "reasoning": [{"text": "They live in Lindenstraße."}]},
    ],
)
async def test_a_tool_calls_arguments_and_reasoning_count_as_a_mention(ada, database, details):
    await ada.log.import_messages(
        "ada", "d", [NewMessage("t", "tool", "", details=details, status="pending")]
    )
    await forget_value(database, "address", "Lindenstraße 27, 50674 Köln")
    assert (await ada.log.page("ada", "d"))[0].is_hidden


RETELLINGS = [
    (
        "48 Oak Road, York YO1 7HH",
        ["It goes to 48 Oak Road.", "YO1 7HH is in our area.", "Near your place on oak road."],
        ["Oil an oak table.", "New York is 48 hours away by road."],
    ),
    ("I am allergic to peanuts", ["Mind your peanut allergy.", "No peanuts, then."], ["I am glad to help."]),
    ("type 2 diabetes", ["Fine with your diabetes.", "As a diabetic, no."], ["A type 2 error."]),
    ("6 Mill Lane, Ely", ["Be at 6 mill lane.", "Walk from Mill Lane."], ["The mill is by a river."]),
    ("I filed for bankruptcy in 2021", ["Having gone bankrupt, wait."], ["I filed it at the bank in 2021."]),
    ("C04719283", ["The one ending 9283."], ["Gate C04."]),
    ("+44 7700 900431", ["I rang the number ending in 0431."], ["Dial +44 first."]),
    (
        "Ich bin allergisch gegen Erdnüsse",
        ["Wegen deiner Erdnussallergie nicht."],
        ["Ich bin gegen acht da."],
    ),
    ("У меня аллергия на арахис", ["Арахисовую пасту вам нельзя."], ["У меня нет доступа к архиву."]),
    ("我对花生过敏", ["考虑到你的花生过敏，别点这个。"], ["我对这个问题不太确定。"]),
    ("عندي حساسية من الفراولة", ["هذه الكعكة بدون فراولة."], ["الطقس جميل من الصباح."]),
    ("मुझे मूंगफली से एलर्जी है", ["आपकी एलर्जी के कारण यह न लें।"], ["मुझे यह सवाल समझ नहीं आया।"]),
]


@sqlite_only
@pytest.mark.parametrize(("value", "retold", "unrelated"), RETELLINGS)
async def test_a_retelling_is_hidden_whole_and_a_near_miss_stays(ada, database, value, retold, unrelated):
    await say_apart(ada, *retold, *unrelated)
    await forget_value(database, "note", value)
    assert await left_of(ada, *retold, *unrelated) == unrelated


@sqlite_only
async def test_the_encoder_finds_a_paraphrase_but_spares_another_facts(ada, database):
    texts = ["Since you can't eat nuts, try the hummus.", "You are allergic to shellfish.", "Boil the rice."]
    await say_apart(ada, *texts)
    await remember(database, "ada", "I am allergic to shellfish")
    encoder = await default_encoder()
    await forget_value(
        database, "note", "I am allergic to peanuts", Paraphrases(Recall(database, encoder), encoder)
    )
    assert await left_of(ada, *texts) == texts[1:]
    assert await ada.values() == ["note=I am allergic to shellfish"]


@sqlite_only
async def test_a_reply_that_recalled_the_fact_is_hidden_whatever_its_words(ada, database):
    source = await ada.note("Remember that I am allergic to peanuts", "I am allergic to peanuts")
    [other] = await ada.say("I collect stamps")
    for id, recalled in {"about it": [source, other], "about stamps": [other, source]}.items():
        sources = [{"kind": "message", "conversation": "c", "message_id": each.id} for each in recalled]
        reply = NewMessage("r", "assistant", "Lieber nicht.", details={"sources": sources})
        await ada.log.import_messages("ada", id, [reply])
    await forget(database, "ada", await ada.id_of("I am allergic to peanuts"))
    assert (await visible(ada, "about it"), await visible(ada, "about stamps")) == (
        [REMOVED],
        ["Lieber nicht."],
    )


@sqlite_only
async def test_the_source_and_a_long_message_lose_only_their_sentences(ada, database):
    story = "It rained all day. " * 60
    await ada.extract(await ada.say("My address is 48 Oak Road. I sail."), ("address", "48 Oak Road", 1))
    await ada.say(f"{story}We ran to Oak Road.", "Is Oak Road far? Bye.")
    await forget(database, "ada", await ada.id_of("48 Oak Road"))
    assert await visible(ada) == ["*" * 26 + " I sail.", story + "*" * 19, REMOVED]


@sqlite_only
async def test_a_name_or_a_word_that_is_everywhere_takes_no_turns_with_it(ada, database):
    replies = [("assistant", f"Lovelace, step {n} of Kubernetes is done.") for n in range(30)]
    await ada.say(*replies, conversation="d")
    await forget_value(database, "name", "Ada Lovelace")
    await forget_value(database, "interest", "Kubernetes")
    assert await visible(ada, "d") == [f"********, step {n} of ********** is done." for n in range(30)]


@sqlite_only
async def test_facts_that_restate_it_go_and_their_neighbours_stay(ada, database):
    messages = await ada.say("My peanut allergy is bad, and I live in Oslo", "I am allergic to milk too")
    await ada.extract(messages, ("health", "peanut allergy", 1), ("city", "Oslo", 1), ("allergy", "milk", 2))
    await forget_value(database, "note", "I am allergic to peanuts")
    assert await ada.values() == ["allergy=milk", "city=Oslo"]
    assert await visible(ada) == [REMOVED, "I am allergic to milk too"]


@sqlite_only
@pytest.mark.parametrize(
    ("forgotten", "kept"),
    [
        ("Ich bin allergisch gegen Erdnüsse", "Ich bin allergisch gegen Milch"),
        ("我对花生过敏", "我对牛奶过敏"),
        ("I am allergic to milk", "I am allergic to eggs"),
        ("I am allergic to dogs", "I am allergic to eggs"),
        ("48 Oak Road, York", "12 Elm Road, York"),
    ],
)
async def test_another_fact_of_the_same_kind_stays_with_its_turns(ada, database, forgotten, kept):
    await say_apart(ada, forgotten, kept)
    await remember(database, "ada", kept, "note")
    await forget_value(database, "note", forgotten)
    assert (await ada.values(), await left_of(ada, forgotten, kept)) == ([f"note={kept}"], [kept])


@sqlite_only
@pytest.mark.parametrize(
    ("forgotten", "other", "stays"),
    [
        ("I am allergic to peanuts", "My son is allergic to peanuts", True),
        ("I live in Berlin", "My brother lives in Berlin", True),
        ("I have asthma", "My wife has asthma", True),
        ("我对花生过敏", "我儿子对花生过敏", True),
        ("My son is allergic to peanuts", "I am allergic to peanuts", True),
        ("我儿子对花生过敏", "我对花生过敏", True),
        ("Mein Sohn ist allergisch gegen Erdnüsse", "Ich bin allergisch gegen Erdnüsse", True),
        ("Allergic to peanuts", "Son is allergic to peanuts", True),
        ("ピーナッツアレルギーがあります", "息子はピーナッツアレルギーがあります", True),
        ("I am allergic to peanuts", "I have a peanut allergy", False),
        ("I am allergic to peanuts", "I sail. I am allergic to peanuts and to shellfish", False),
        ("Zorblat", "My nickname is Zorblat", False),
        ("ada@x.org", "Send invoices to ada@x.org", False),
        ("My phone is +1 415 555 0134", "Ring 415-555-0134 after six", False),
    ],
)
async def test_a_note_that_says_something_else_stays_whole(ada, database, forgotten, other, stays):
    await remember(database, "ada", other, "note")
    await forget_value(database, "note", forgotten)
    assert (await ada.values() == [f"note={other}"]) == stays


@sqlite_only
@pytest.mark.parametrize(
    ("forgotten", "stays"),
    [
        ("allergy", "son's allergy"),
        ("son's allergy", "allergy"),
        ("note", "son's allergy"),
        ("son's allergy", "note"),
    ],
)
async def test_the_same_fact_about_another_person_stays(ada, database, forgotten, stays):
    for key in (forgotten, stays):
        whose = "son" if "son" in key else ""
        if key == "note":
            await remember(database, "ada", "I am allergic to peanuts")
        else:
            said = await ada.say(f"{'My son is' if whose else 'I am'} allergic to peanuts")
            await ada.extract(said, {"key": key, "value": "peanuts", "line": 1, "whose": whose})
    facts = {fact.current.key: fact.current for fact in await ada.facts()}
    await forget(database, "ada", facts[forgotten].fact_id)
    assert await ada.values() == [f"{stays}={facts[stays].value}"]


@sqlite_only
@pytest.mark.parametrize("whose", ["son", "daughter"])
@pytest.mark.parametrize("forgotten", ["peanuts", "My son is allergic to peanuts"])
async def test_a_note_about_another_person_stays_whether_they_are_known_or_not(
    ada, database, forgotten, whose
):
    said = await ada.say(f"My {whose} is at Eton", "I am allergic to peanuts")
    school = {"key": f"{whose}'s school", "value": "Eton", "line": 1, "whose": whose}
    await ada.extract(said, school, ("allergy", "peanuts", 2))
    await remember(database, "ada", "My son is allergic to peanuts")
    await forget(database, "ada", await ada.id_of(forgotten))
    left = {fact.current.value for fact in await ada.facts()}
    assert left == {"Eton", "peanuts", "My son is allergic to peanuts"} - {forgotten}


@sqlite_only
async def test_another_speakers_fact_stays_unless_it_holds_the_identifier(ada, database):
    for name in ("ann", "bo"):
        said = await ada.say("I am allergic to peanuts", "Ring 415-555-0134", name=name)
        await ada.extract(said, ("allergy", "peanuts", 1), ("phone", "415-555-0134", 2))
    for fact in await ada.facts():
        if fact.current.subject == "ann":
            await forget(database, "ada", fact.current.fact_id)
    assert [(fact.current.subject, fact.current.value) for fact in await ada.facts()] == [("bo", "peanuts")]


@sqlite_only
async def test_any_value_can_be_forgotten_and_is_then_nowhere(database):
    rng = random.Random(0)
    words = [
        *" ".join(value for value, *_ in RETELLINGS).split(),
        *"([*+\\.?@İß١²ー",
        "ال",
        "a@b.c",
        "そば",
        "ไทยดี",
    ]
    for number in range(40):
        speaker = Speaker(database, str(number))
        value = "".join(
            word + rng.choice(["", " "]) for word in rng.choices(words, k=rng.randint(1, 4))
        ).strip()
        await speaker.say(("assistant", f"<< {value} >>"), f"<< {value} >>")
        fact = await remember(database, speaker.owner, value, "note")
        await forget(database, speaker.owner, fact.current.fact_id)
        assert not is_distinctive(value) or not any(value in text for text in await visible(speaker))


async def test_what_arrives_during_the_search_is_reached_too(ada, database, monkeypatch):
    await ada.say("My email is a@x.org", *["filler"] * 5, ("assistant", "Sent to a@x.org"))
    fact_id, write = await ada.id_of("a@x.org"), database.write

    async def write_after_a_new_value(*arguments):
        monkeypatch.setattr(database, "write", write)
        await ada.replace("a@x.org", "My new email is b@x.org", "email", "b@x.org")
        await ada.say(("assistant", "From a@x.org to b@x.org"))
        return await write(*arguments)

    monkeypatch.setattr(scan, "_PAGE", 2)
    monkeypatch.setattr(database, "write", write_after_a_new_value)
    await forget(database, "ada", fact_id)
    assert await ada.values() == []
    assert "x.org" not in str(await visible(ada))


@sqlite_only
async def test_many_retellings_are_hidden_in_short_writes_and_a_retry_misses_none(ada, database, monkeypatch):
    await ada.say(*["Is 48 Oak Road far?", ("assistant", "Ten minutes.")] * 5)
    fact_id = (await remember(database, "ada", "48 Oak Road", "address")).current.fact_id
    hide_spans, sizes = scan.hide_spans, []

    def hide_or_fail(session, owner, spans):
        sizes.append(len(spans))
        if len(sizes) == 2:
            raise StorageError("The disk is full.")
        hide_spans(session, owner, spans)

    monkeypatch.setattr(scan, "_HIDDEN_A_WRITE", 3)
    monkeypatch.setattr(scan, "hide_spans", hide_or_fail)
    with pytest.raises(StorageError):
        await forget(database, "ada", fact_id)
    await forget(database, "ada", fact_id)
    assert (max(sizes), await visible(ada)) == (3, [REMOVED] * 10)
