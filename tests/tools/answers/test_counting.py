import random

import pytest

from memory.errors import ModelError
from memory.llm.model import Completion, Usage
from tests.support import sqlite_only
from tests.support.prose import prose
from tests.support.reader import Reader

pytestmark = sqlite_only
OBJECTION = r"Objection to (\w+ \w+) stands\."
HOW_MANY = "How many objections does this paper raise?"


def objection(name):
    return f"Objection to {name} stands."


async def test_repeated_mentions_count_once_and_are_listed(bench, chapters):
    bench.use(Reader(OBJECTION))
    names = ["small samples", "missing controls", "small samples", "late data", "missing controls"]
    answer = await bench.ask(HOW_MANY, await bench.upload(chapters(*map(objection, names))))

    assert answer.answer == (
        "I count 3:\n"
        "- small samples: “Objection to small samples stands.” [1]\n"
        "- missing controls: “Objection to missing controls stands.” [2]\n"
        "- late data: “Objection to late data stands.” [3]"
    )
    assert (answer.strategy, answer.count, answer.coverage, answer.complete) == ("map_reduce", 3, 1, True)
    assert [each["section"] for each in answer.citations] == ["1. Chapter", "2. Chapter", "4. Chapter"]
    assert [len(item["mentions"]) for item in answer.items] == [2, 2, 1]
    assert not bench.main.requests


@pytest.mark.parametrize("seed", range(8))
async def test_any_layout_and_budget_gives_the_exact_count(bench, seed):
    """Items of two sentences fall on borders, recur, and crowd chunks until replies are cut off."""
    rng = random.Random(seed)
    bench.use(Reader(r"Ticket (T-\d+) is open\. It is late\.", 150), budget=rng.choice([1000, 2000, 8000]))
    ids = [rng.randrange(100, 190) for _ in range(70)]
    between = [" ", "\n", "\n\n"][seed % 3]
    parts = [f"Ticket T-{id} is open. It is late. {prose(rng, rng.choice([0, 0, 30, 90]))}" for id in ids]

    answer = await bench.ask("How many tickets are late?", await bench.upload(between.join(parts)))

    assert (answer.count, answer.complete, answer.coverage) == (len(set(ids)), True, 1)


@pytest.mark.parametrize("name", ["", "Objection", "objection 1", "finding"])
async def test_names_that_say_nothing_do_not_merge_items(bench, chapters, name):
    reader = bench.use(Reader(OBJECTION))
    reader.on["map"] = lambda asked: {
        "findings": [{"quote": match[0], "name": name} for match in reader.pattern.finditer(asked.text)]
    }
    text = chapters(*map(objection, ["small samples", "late data", "small samples", "thin proof"]))
    assert (await bench.ask(HOW_MANY, await bench.upload(text))).count == 3


async def test_equal_words_under_different_ids_are_different_items(bench):
    reader = bench.use(Reader())
    findings = [
        {"quote": "My card is late.", "name": name} for name in ("T-103", "Ticket T-101", "T-101 again")
    ]
    reader.on["map"] = lambda asked: {"findings": findings}
    text = "T-101: My card is late.\nT-102: Thanks.\nT-103: My card is late.\nT-101 again: My card is late."

    answer = await bench.ask("How many tickets are about late cards?", await bench.upload(text))

    assert answer.count == 2
    assert [text[each["start"] - 7 : each["start"]] for each in answer.citations] == ["T-101: ", "T-103: "]


@pytest.mark.parametrize(
    ("question", "names", "count"),
    [
        ("How many tickets are about fees?", ["late fee", "late fee", "late fee"], 3),
        ("How many tickets are about fees?", ["Ticket 7", "ticket 8", "ticket 7, again"], 2),
        ("How many problems are mentioned?", ["late fee", "Late fees", "the late fee"], 1),
        ("How many problems are mentioned?", ["250 fee", "250 refund", "250 fee"], 2),
        ("How many times did someone complain?", ["late fee", "late fee", "late fee"], 3),
    ],
)
async def test_what_is_one_item_depends_on_the_question(bench, question, names, count):
    quotes = ["A late fee of 250.", "Refund my late fee of 250.", "Still that late fee."]
    reader = bench.use(Reader())
    reader.on["map"] = lambda asked: {
        "findings": [{"quote": quote, "name": name} for quote, name in zip(quotes, names, strict=True)]
    }
    text = "\n".join(f"Ticket {id}: {quote}" for id, quote in zip((7, 8, 7), quotes, strict=True))
    assert (await bench.ask(question, await bench.upload(text))).count == count


async def test_one_sentence_can_hold_several_items(bench):
    reader = bench.use(Reader())
    text = "We compared plan A, plan B and plan C."
    reader.on["map"] = lambda asked: {"findings": [{"quote": text, "name": f"Plan {each}"} for each in "ABC"]}
    assert (await bench.ask("How many plans are mentioned?", await bench.upload(text))).count == 3


async def test_an_invented_quote_is_dropped_and_the_count_says_at_least(bench):
    reader = bench.use(Reader())
    quotes = ["objection to SMALL samples", "Objection to the weather stands."]
    reader.on["map"] = lambda asked: {"findings": [{"quote": each, "name": each} for each in quotes]}

    answer = await bench.ask(HOW_MANY, await bench.upload("Objection to small\n   samples stands."))

    assert answer.answer.startswith("I count at least 1:")
    assert "weather" not in answer.answer
    assert (answer.checks.dropped_findings, answer.complete) == (1, False)


@pytest.mark.parametrize("fault", [ModelError("Down."), "Sorry, I cannot.", '{"findings": 3}'])
async def test_a_failed_chunk_is_unread_and_is_the_only_one_read_again(bench, chapters, fault):
    reader = bench.use(Reader(OBJECTION))
    reader.on["map"] = lambda asked: fault if "late data" in asked.text else None
    document = await bench.upload(chapters(*map(objection, ["small samples", "late data", "thin proof"])))

    answer = await bench.ask(HOW_MANY, document)

    assert answer.answer.startswith("I count at least 2:")
    assert "33% of the text could not be read" in answer.answer
    assert answer.coverage == pytest.approx(2 / 3, abs=0.02)
    [unread] = answer.unread
    assert "late data" in document.content.text[unread["start"] : unread["end"]]

    reader.on.clear()
    again = await bench.ask(HOW_MANY, document)
    assert (again.count, again.complete, again.usage.calls) == (3, True, 1)


async def test_a_model_that_loops_is_not_asked_about_ever_smaller_halves(bench, chapters):
    reader = bench.use(Reader(reply_tokens=200))
    reader.on["map"] = lambda asked: {"findings": [{"quote": objection("late data"), "name": "late"}] * 50}
    answer = await bench.ask(HOW_MANY, await bench.upload(chapters(objection("late data"))))
    assert (answer.count, answer.complete, answer.usage.calls) == (1, False, 1)


async def test_the_outline_counts_the_documents_own_parts(bench, chapters):
    document = await bench.upload(f"# Abstract\n\nShort.\n\n{chapters('', '', '', words=20)}")
    assert (await bench.ask("How many sections does it have?", document, max_cost=0)).count == 3
    assert not (await bench.ask("How many pages is this document?", document, max_cost=0)).answered
    law = await bench.upload("# 第一章 总则\n\n## 第一条\n\n甲。\n\n## 第二条\n\n乙。")
    assert (await bench.ask("这部法律一共有多少条？", law, max_cost=0)).count == 2
    lease = await bench.upload("# 第 1 條\n\n甲。\n\n# 第 1-1 條\n\n乙。\n\n# 附件一\n\n丙。")
    assert (await bench.ask("這份契約共有幾條？", lease, max_cost=0)).count == 2


async def test_nothing_read_is_never_a_count_of_zero(bench, chapters):
    document = await bench.upload(chapters(*[""] * 30, words=400))
    bench.use(lambda request: "Lovely weather.", concurrency=1)
    answer = await bench.ask(HOW_MANY, document)
    assert (answer.count, answer.answered, answer.coverage) == (None, False, 0)
    assert answer.usage.calls < 30, "a useless model is not paid for every chunk"

    bench.use(lambda request: Completion('{"findings": [{"qu', Usage(1), cut_off=True), concurrency=1)
    assert (await bench.ask("List all objections.", document)).usage.calls < 40

    bench.use(lambda request: ModelError("The key is wrong.", code="model_auth"))
    with pytest.raises(ModelError, match="key is wrong"):
        await bench.ask(HOW_MANY, document)

    bench.use(Reader())
    assert (await bench.ask(HOW_MANY, document)).count == 0


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ('How often does "access token" occur?', "2 occurrences of “access token”."),
        ("How many times is the word cat used?", "1 occurrence of “cat”."),
        ('How many times does "C++" appear?', "1 occurrence of “C++”."),
        ("How often does MUST occur?", "2 occurrences of “MUST”. With exactly this capitalisation: 1."),
        ('How often does "Buyer\'s" occur?', "1 occurrence of “Buyer's”."),
        ("“平台”在文中出现了多少次？", "“平台”出现了 2 次。"),
    ],
)
async def test_occurrences_need_no_model(bench, question, expected):
    text = "An Access\n  token MUST concatenate. A cat must take an access token, in C or C++. "
    text += "The Buyer’s risk. 电商平台和平\n台。"
    answer = await bench.ask(question, await bench.upload(text), max_cost=0)
    assert (answer.answer, answer.usage.calls, answer.coverage) == (expected, 0, 1)
    assert len(answer.citations) == answer.count


async def test_an_unclear_how_many_is_counted_if_the_text_or_the_caller_says_so(bench):
    bench.use(Reader(r"for (\w+)"))
    question = "How many penalties are there?"
    named = await bench.upload("A penalty for spam. A penalty for fraud. A penalty for delay.")
    assert (await bench.ask(question, named)).count == 3
    unnamed = await bench.upload("A fine for spam. Prison for fraud.")
    assert (await bench.ask(question, unnamed, strategy="map_reduce")).count == 2


async def test_a_chinese_count(bench, chapters):
    bench.use(Reader(r"异议：(\w+)。"))
    text = chapters("异议：样本太小。", "异议：缺少对照。", "异议：样本太小。", language="chinese", words=200)
    answer = await bench.ask("这篇论文提出了多少条异议？", await bench.upload(text))
    assert answer.answer.startswith("共 2 项：\n- 样本太小")


async def test_key_information_comes_from_all_of_the_text(bench, chapters):
    reader = bench.use(Reader(r"Our (topic|figure|conclusion) is [^.]+\."))
    reader.on["map"] = lambda asked: {
        "findings": [
            {"quote": each[0], "name": "", "kind": each[1]} for each in reader.pattern.finditer(asked.text)
        ]
    }
    text = chapters("Our topic is bees.", "Our figure is 41 hives.", "", "Our conclusion is to plant clover.")

    answer = await bench.ask("Extract the key information.", await bench.upload(text))

    assert answer.answer == (
        "**Topic**\n- “Our topic is bees.” [1]\n\n**Figures**\n- “Our figure is 41 hives.” [2]\n\n"
        "**Conclusions**\n- “Our conclusion is to plant clover.” [3]"
    )
    assert answer.coverage == 1


async def test_a_cover_is_no_chapter(bench):
    document = await bench.upload("# 年度报告\n\n# 第一节 提示\n\n正文。\n\n# 第二节 报表\n\n正文。")
    assert (await bench.ask("How many chapters does it have?", document)).count == 2


@pytest.mark.parametrize(
    ("question", "count", "says_so"),
    [
        ('How often does "fee" occur in section 2?', 1, False),
        ('How often does "fee" occur in section 9?', 3, True),
        ('How often does "fee" occur in sections 1 and 2?', 3, True),
        ('How often does "Section 409" occur?', 1, False),
    ],
)
async def test_a_count_says_when_it_could_not_keep_to_the_part_named(bench, question, count, says_so):
    text = "# 1. Price\n\nOne fee.\n\n# 2. Delay\n\nA late fee.\n\n# 3. Tax\n\nNo fee under Section 409.\n"
    answer = await bench.ask(question, await bench.upload(text))
    assert (answer.count, "covers all of the text" in answer.answer) == (count, says_so)
