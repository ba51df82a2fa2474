"""A small model is never left to write at length about a chunk: it would copy all of it."""

import pytest

from memory.errors import ModelError
from tests.support import sqlite_only
from tests.support.reader import Reader

HOW_MANY = "How many tickets are about refunds?"
LOG = (
    "T-99: Give me my money back.\n"
    + "".join(f"T-{number}: Where is parcel {number}?\n" for number in range(100, 200))
    + "T-200: It broke. I want a refund.\nT-201: No refund needed, thanks.\nT-200: It broke. I want a refund."
)


def saying_yes_to(*phrases):
    reader = Reader()
    reader.on["write"] = lambda asked: (
        None if asked.question else "Yes" if any(each in asked.text for each in phrases) else "No"
    )
    return reader


@pytest.mark.parametrize(("read_all", "names"), [(False, ["T-200"]), (True, ["T-99", "T-200"])])
@sqlite_only
async def test_a_count_asks_about_one_record_at_a_time_and_never_claims_to_be_exact(bench, read_all, names):
    bench.use(saying_yes_to("I want a refund", "money back"), is_small=True, concurrency=1)
    answer = await bench.ask(HOW_MANY, await bench.upload(LOG), read_all=read_all)

    assert [item["quote"].partition(":")[0] for item in answer.items] == names
    assert answer.items[-1]["quote"] == "T-200: It broke. I want a refund."
    assert answer.answer.startswith(f"I count about {len(names)}:")
    assert f"A small model judged {answer.coverage:.0%} of the text" in answer.answer
    assert (answer.complete, answer.coverage == 1) == (False, read_all)
    assert answer.usage.calls == answer.estimate.calls <= (103 if read_all else 26)
    assert {request.max_tokens for request in bench.cheap.requests} == {1}


@sqlite_only
async def test_finding_nothing_is_not_a_count_of_zero_and_a_model_that_is_down_is_an_error(bench):
    bench.use(saying_yes_to(), is_small=True)
    document = await bench.upload(LOG)
    answer = await bench.ask(HOW_MANY, document)
    assert (answer.answered, answer.count) == (False, None)

    def down(request):
        raise ModelError("It is down.")

    bench.use(down, is_small=True)
    with pytest.raises(ModelError, match="It is down"):
        await bench.ask("How many tickets are about parcels?", document)


WAITING = "I have waited for a long time and nobody has answered me"
LAYOUTS = {
    "rows": "{n} | ann | {wish} after error E500 and {waiting}",
    "indented": "  T-10{n}: {wish}. Again: {wish}.",
    "long lines": "T-10{n}: {waiting}. {wish}. {waiting}. {waiting}. {waiting}. Again: {wish}.",
    "long rows": "{n} | {waiting}. {wish}. {waiting}. {waiting}. {waiting}. Again: {wish}.",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@sqlite_only
async def test_a_record_counts_once_however_it_is_laid_out(bench, layout):
    bench.use(saying_yes_to("refund"), is_small=True)
    wishes = ["I want a refund", "I want a refund", "Send my parcel", "I want a refund"]
    lines = [LAYOUTS[layout].format(n=n, wish=wish, waiting=WAITING) for n, wish in enumerate(wishes)]
    answer = await bench.ask(HOW_MANY, await bench.upload("\n".join(lines)), read_all=True)
    assert [item["quote"].split()[0] for item in answer.items] == [lines[n].split()[0] for n in (0, 1, 3)]


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("How many tickets are about penguins?", "Search found no passage about this."),
        (
            "How many tickets are not about refunds?",
            "A small model cannot count what is not mentioned. Ask what is, or use a stronger model.",
        ),
    ],
)
@sqlite_only
async def test_a_count_that_was_not_made_says_why(bench, question, reply):
    bench.use(saying_yes_to("refund"), is_small=True)
    answer = await bench.ask(question, await bench.upload(LOG))
    assert (answer.answer, answer.answered, answer.count, answer.usage.calls) == (reply, False, None, 0)


@sqlite_only
async def test_read_all_reaches_the_parts_of_a_compound_question(bench):
    bench.use(saying_yes_to("money back"), is_small=True)
    question = f"{HOW_MANY} How many tickets are about payments?"
    answer = await bench.ask(question, await bench.upload(LOG), read_all=True)
    assert [step["count"] for step in answer.steps] == [1, 1]


@sqlite_only
async def test_no_passage_is_judged_twice(bench):
    reader = bench.use(saying_yes_to(), is_small=True)
    text = " ".join(f"Parcel {number} is late." for number in range(200))
    await bench.ask("What is late?", await bench.upload(text), read_all=True)
    assert sum(asked.text.count("Parcel") for asked in reader.seen) == 200


@sqlite_only
async def test_a_topic_is_answered_from_search_unless_all_must_be_read(bench, chapters):
    bench.use(saying_yes_to("fee is 12"), is_small=True)
    document = await bench.upload(chapters("", "The fee is 12 euros.", "", ""))
    question = "Summarise what it says about the fee"

    assert ((await bench.ask(question, document)).strategy, bench.cheap.requests) == ("find", [])
    assert (await bench.ask(question, document, read_all=True)).coverage > 0.99
    assert "The fee is 12 euros." in bench.main.requests[-1].messages[-1]["content"]


@sqlite_only
async def test_key_information_is_limited_to_two_points_of_a_short_chunk(bench, chapters):
    bench.use(Reader(), is_small=True)
    await bench.ask("Extract the key information", await bench.upload(chapters("", "")))

    assert {request.schema["properties"]["findings"]["maxItems"] for request in bench.cheap.requests} == {2}
    assert max(request.count_tokens() for request in bench.cheap.requests) < 700
