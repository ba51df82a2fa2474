"""Comparing two drafts, or two versions of one document."""

import pytest
from sqlmodel import select

from memory.errors import InvalidInput
from memory.store.owners import lock_owner
from tools.answers.answerer import Question
from tools.answers.estimates import ConfirmationRequired
from tools.answers.strategies import compare
from tools.comparison.results import ComparisonResult
from tools.documents.earlier_versions import EarlierVersion
from tools.documents.tables import LIBRARY

RULES = ("Lines hold 79 characters.", "", "Tabs are allowed.")
NEW_RULES = ("Lines hold 99 characters.", "", "Tabs are not allowed.")


async def changes(bench, *documents, **options):
    owner = await bench.database.write(lock_owner, "ada")
    return await bench.answerer.ask(owner, Question("What changed?", documents, intent="changes", **options))


async def rows(bench, table):
    return await bench.database.read(lambda session: session.exec(select(table)).all())


def fees(amount, count=60):
    return "\n\n".join(
        f"The fee for item {number} of the order is {amount} euros." for number in range(count)
    )


async def test_the_model_sees_only_the_changes_and_cannot_leave_one_out(bench, chapters):
    drafts = [await bench.upload(chapters(*RULES), "old"), await bench.upload(chapters(*NEW_RULES), "new")]
    bench.use(lambda request: "Lines may be longer [1][2].")
    answer = await changes(bench, *drafts)

    [request] = bench.main.requests
    assert request.count_tokens() < 300
    for rule in filter(None, RULES + NEW_RULES):
        assert rule in request.messages[-1]["content"]
        assert rule in answer.answer
    assert (answer.strategy, answer.count, answer.complete, answer.coverage) == ("compare", 2, True, 1)
    assert answer.answer.startswith("Lines may be longer")
    assert not answer.checks.unsupported
    for citation, document in zip(answer.citations, drafts * 2, strict=True):
        assert citation["document"] == document.id
        assert document.content.text[citation["start"] : citation["end"]] == citation["quote"]


async def test_two_drafts_disagree_where_they_differ(bench, chapters):
    drafts = [await bench.upload(chapters(*RULES), "old"), await bench.upload(chapters(*NEW_RULES), "new")]
    answer = await bench.ask("Do these agree?", *drafts, intent="contradictions")
    assert (answer.strategy, answer.count) == ("compare", 2)


async def test_equal_texts_need_no_model(bench):
    old, new = await bench.upload("Pay the\nrent.", "old"), await bench.upload("Pay  the rent.", "new")
    answer = await changes(bench, old, new)
    assert (answer.count, answer.usage.calls, answer.estimate.calls) == (0, 0, 0)


async def test_a_row_comes_with_the_names_of_its_columns(bench):
    table = "| part | colour | stock |\n|---|---|---|\n| bolt | red | 5 |\n| nut | blue | {} |\n"
    await bench.upload(table.format(7))
    answer = await changes(bench, await bench.upload(table.format(9) + "| pin | grey | 1 |\n"))
    assert (
        "colour: blue; stock: 7” [1] → “part: nut; colour: blue; stock: 9” [2] (stock: 7 → 9)"
        in answer.answer
    )
    assert "New: part: pin; colour: grey; stock: 1" in bench.main.requests[0].messages[-1]["content"]


async def test_rows_that_moved_or_lack_a_cell_come_with_their_names_too(bench):
    header, lines = "| part | stock | bin |\n|---|---|---|\n", [f"| p{at} | {at} | b |\n" for at in range(6)]
    await bench.upload(header + "".join(lines))
    await changes(bench, await bench.upload(header + "".join([*lines[2:], *lines[:2], "| pin | 8 |\n"])))
    prompt = bench.main.requests[0].messages[-1]["content"]
    assert "part: p0; stock: 0; bin: b / part: p1; stock: 1; bin: b" in prompt
    assert "part: pin; stock: 8; bin: –" in prompt


async def test_a_struck_word_is_named_and_explained(bench):
    await bench.upload("The tenant may not sublet the flat for 9 days.")
    answer = await changes(bench, await bench.upload("The tenant may ~~not~~ sublet the flat for 8 days."))
    assert "(not → ~~not~~, 9 → 8)" in answer.answer
    assert "struck out" in bench.main.requests[0].messages[-1]["content"]


async def test_unrelated_files_are_not_compared_unless_that_is_asked(bench, chapters):
    await bench.upload(fees(1, 300), "fees")
    files = [await bench.upload(chapters(*RULES), "rules"), await bench.upload(fees(2, 300), "fees")]
    answer = await changes(bench, *files)
    assert answer.strategy == "decompose"
    assert "compare" not in [step["strategy"] for step in answer.steps]
    assert (await changes(bench, *files, strategy="compare")).count > 1


async def test_many_changes_are_costed_read_in_batches_and_stored_until_either_draft_goes(bench, monkeypatch):
    old, new = await bench.upload(fees(10), "old"), await bench.upload(fees(12), "new")
    bench.use(lambda request: "Fees rose.", budget=1000)
    with pytest.raises(ConfirmationRequired):
        await changes(bench, old, new, max_cost=0.001)
    first = await changes(bench, old, new)
    assert first.count == len(first.items) == 60
    assert first.estimate.calls >= first.usage.calls > 3
    assert (await changes(bench, old, new)).usage.calls == 1

    monkeypatch.setattr(compare, "MAX_CHANGES", 10)
    cut = await changes(bench, old, new)
    assert (cut.count, len(cut.items), cut.complete) == (60, 10, False)

    await bench.documents.delete("ada", "old")
    assert await rows(bench, ComparisonResult) == []


async def test_one_earlier_version_is_kept_until_it_is_dropped(bench):
    _, second, third = [await bench.upload(fees(amount)) for amount in (10, 11, 12)]
    await bench.upload(fees(12))
    bench.use(lambda request: "Fees rose.", budget=1000)
    answer = await changes(bench, third)
    assert [each["version"] for each in answer.citations[:2]] == [second.version, third.version]
    assert (await bench.documents.earlier_version("ada", "d")).content.text == fees(11)
    assert await rows(bench, ComparisonResult)

    await bench.documents.delete_earlier_version("ada", "d")
    assert await rows(bench, EarlierVersion) == await rows(bench, ComparisonResult) == []
    assert "No earlier version" in (await changes(bench, third)).answer
    with pytest.raises(InvalidInput):
        await changes(bench, third, strategy="compare")


async def test_a_section_narrows_the_comparison(bench, chapters):
    await bench.upload(chapters(*RULES, words=40))
    answer = await changes(bench, await bench.upload(chapters(*NEW_RULES, words=40)), section="3")
    assert [item["quote"] for item in answer.items] == ["Tabs are not allowed."]


async def test_no_earlier_version_is_kept_for_others_to_read_or_beyond_the_limit(bench, monkeypatch):
    for text, conversation in (("Secret.", "private"), ("Public.", "other")):
        await bench.upload(text, owner=LIBRARY)
        await bench.upload(text, conversation=conversation)
    monkeypatch.setattr("tools.documents.versions.OWNER_TOKENS", 1200)
    for amount in (10, 12):
        await bench.upload(fees(amount), "long")
    assert await rows(bench, EarlierVersion) == []
