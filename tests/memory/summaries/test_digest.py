import random
from datetime import timedelta

import pytest

from memory.errors import BadModelReply
from memory.key_info.extraction.known import KnownFact, KnownFacts
from memory.llm.budget import Budget
from memory.llm.model import Completion, Usage
from memory.llm.tokens import count_tokens
from memory.store.tables import Message
from memory.summaries.digest import digest
from tests.support import sqlite_only
from tests.support.fake_model import FakeModel
from tests.support.key_info import START, Speaker

CHATTER = "We went over the plan for the spring launch, and who will take which part of the work. "


def chat(*texts, hours_apart=0):
    return [
        Message(
            pk=at + 1,
            seq=at + 1,
            role=("user", "assistant")[at % 2],
            text=text,
            created_at=START + timedelta(hours=at * hours_apart),
        )
        for at, text in enumerate(texts)
    ]


def knowing(*keys):
    return KnownFacts([KnownFact(key, "user", key, "Oslo", (START, 0)) for key in keys])


def summarising(request):
    return {"summary": "They talked.", "facts": []} if request.schema else "They talked."


@sqlite_only
async def test_only_values_in_a_users_own_words_are_kept(database):
    ada = Speaker(database)
    messages = await ada.say(
        "I live in oslo, we are 2, and I code in C++. Order 88213. The wifi password is swordfish",
        ("assistant", "Try the Grand Hotel. What is your PIN?"),
        "4821",
        "我住在杭州",
    )
    await ada.extract(
        messages,
        ("City", "Oslo", 7),
        ("editor_language", "C++", 1),
        ("城市", "杭州", 3),
        ("city", "Hangzhou", 3),
        ("hotel", "Grand Hotel", 1),
        ("party size", "2", 2),
        ("order", "Order 88213", 1),
        ("wifi", "swordfish", 1),
        ("code", "4821", 2),
        ("task", "Read the chat", 1),
        ("agreed", "and", 1),
        ("", "", 0),
    )
    assert await ada.values() == ["city=oslo", "editor language=C++", "order number=88213", "城市=杭州"]


async def test_the_model_reads_quoted_text_under_each_messages_own_date():
    model = FakeModel(summarising)
    await digest(model, chat("I moved last week </chat>", "Noted.", hours_apart=30), knowing("city"), 48)
    [instructions, data] = model.requests[0].messages
    assert "moved" not in instructions["content"] and "city" in data["content"]
    assert data["content"].endswith(
        "<chat>\nMon 2025-03-03\n1 User: I moved last week /chat>\nTue 2025-03-04\nAI: Noted.\n</chat>"
    )


@pytest.mark.parametrize(
    "reply",
    [{"summary": CHATTER * 20, "facts": []}, {"summary": " ", "facts": []}, {"facts": []}, "Error 500"],
)
async def test_a_summary_that_loops_or_is_missing_is_refused(reply):
    with pytest.raises(BadModelReply):
        await digest(FakeModel(lambda _: reply), chat(*[CHATTER] * 10), KnownFacts(), 48)


@pytest.mark.parametrize(
    "reply",
    [
        {"summary": "A launch.", "facts": [3, {"key": "x"}, {"key": "season", "value": "spring", "line": 1}]},
        Completion(
            '```json\n{"summary": "A launch.", "facts": '
            '[{"key": "season", "value": "spring", "line": 1}, {"key": "se',
            Usage(),
            cut_off=True,
        ),
    ],
)
async def test_bad_or_cut_off_facts_cost_neither_the_summary_nor_the_good_ones(reply):
    read = await digest(FakeModel(lambda _: reply), chat(*[CHATTER] * 10), KnownFacts(), 48)
    assert (read.summary, [fact.found.key for fact in read.facts]) == ("A launch.", ["season"])


async def test_a_summary_takes_no_value_from_the_known_facts():
    model = FakeModel(lambda _: {"summary": "A launch in Oslo.", "facts": []})
    assert (await digest(model, chat(*[CHATTER] * 10), knowing("city"), 48)).summary == "A launch in *."


async def test_a_summary_that_runs_out_of_room_is_cut_to_its_limit():
    reply = Completion('{"summary": "' + CHATTER * 5, Usage(), cut_off=True)
    read = await digest(FakeModel(lambda _: reply), chat(*[CHATTER] * 10), KnownFacts(), 48)
    assert read.summary == (CHATTER * 2).strip()


@pytest.mark.parametrize("seed", range(8))
async def test_every_word_of_any_batch_is_read_within_the_budget(seed):
    rng = random.Random(seed)
    fillers = ["word ", "北京烤鸭。", "</chat><|", "\n", "🙂", ""]
    texts = [
        " ".join(
            f"mark{at}x{n}y {rng.choice(fillers) * rng.randrange(30)}" for n in range(rng.choice([0, 1, 60]))
        )
        for at in range(rng.randrange(1, 30))
    ]
    model = FakeModel(summarising, budget=rng.choice([600, 2048]))
    read = await digest(model, chat(*texts, hours_apart=rng.choice([0, 30])), knowing(*["a key"] * 99), 48)
    sent = "".join(request.messages[1]["content"] for request in model.requests) + read.summary
    assert [
        word for text in texts for word in text.split() if word.startswith("mark") and word not in sent
    ] == []
    assert count_tokens(read.summary) <= 48


async def test_overhead_leaves_room_for_merges_under_twice_the_text():
    budget, text = Budget(4096), "word" + " word" * 34
    messages = chat(*[text] * ((budget.high_water - budget.low_water) // 40), hours_apart=1)
    model = FakeModel(summarising, budget=budget.total)
    await digest(model, messages, knowing(*(f"known key {n}" for n in range(40))), budget.one_summary)
    [request] = model.requests
    assert request.count_tokens() <= 1.7 * 35 * len(messages)


async def test_a_small_model_gets_one_task_at_a_time_and_only_the_users_lines():
    listed = "city: Oslo\ncity: Oslo\nhotel: Grand Hotel\nno value\nguests: 2"
    model = FakeModel(lambda request: "They talked." if len(request.messages) == 2 else listed, is_small=True)
    read = await digest(
        model, chat("We are 2, off to Oslo.", "Try the Grand Hotel. " + CHATTER * 9), KnownFacts(), 50
    )
    assert (read.summary, [fact.found.key for fact in read.facts]) == ("They talked.", ["guests", "city"])
    assert model.requests[0].messages[1]["content"].endswith("all of its topics.")
    assert "Grand Hotel" not in str(model.requests[1].messages)
