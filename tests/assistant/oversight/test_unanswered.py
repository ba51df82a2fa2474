"""Which turns are judged, what is listed, and how erasure reaches the lists."""

from datetime import timedelta
from pathlib import Path

import pytest
from sqlmodel import update

from assistant.access import days, spending
from assistant.access.owners import new_visitor
from assistant.ops.retention import Retention
from memory.llm.model import Usage
from memory.store.tables import Message, now
from tests.support import sqlite_only
from tests.support.judging import judge_now, judged_message, judging, open_shop
from tests.support.model_server import Call, Status, in_turn
from tests.support.stored import rows_of, upload


@pytest.fixture
async def server(start_server):
    async with start_server(idle_seconds=1800) as server:
        yield server


async def listed(server, **query):
    return [each["question"] for each in (await server.get("/v1/operator/unanswered", **query))["questions"]]


def judged(server):
    return list(filter(None, map(judged_message, server.model.requests)))


async def test_only_open_questions_for_the_library_are_listed_until_they_are_dealt_with(server):
    await server.say("Is there a library yet?", "before")
    await open_shop(server)
    await server.import_texts(["Did you sell boats last year?", "I do not know."], "imported")
    await upload(server, "lease", "# Lease\n\nThe rent is 900 euros a month.", "grace")
    await server.say("What does lease.md say about the rent?", owner="grace")
    asked = [
        "How long until a refund reaches my payment method?",
        "Is a refund to another payment method possible?",
        "Do you sell boats?",
        "Thanks.",
    ]
    for place, text in enumerate(asked):
        await server.say(text, str(place))
    await server.service.upkeep.finish()
    assert (judged(server), (await server.get("/v1/operator/unanswered"))["unjudged"]) == ([], 4)

    await judge_now(server)
    assert judged(server) == [asked[0], asked[1], *asked[1:]]
    page = await server.get("/v1/operator/unanswered", limit=1)
    [newest] = page["questions"]
    assert (page["total"], page["unjudged"]) == (2, 0)
    assert (newest["user"], newest["conversation"], newest["question"]) == ("ada", "2", asked[2])

    for dealt_with, open, done in ((True, [asked[1]], [asked[2]]), (False, [asked[2], asked[1]], [])):
        await server.http.patch(f"/v1/operator/unanswered/{newest['id']}", json={"dealt_with": dealt_with})
        assert (await listed(server), await listed(server, dealt_with=True)) == (open, done)
    assert (
        await server.http.patch("/v1/operator/unanswered/99", json={"dealt_with": True})
    ).status_code == 404


@sqlite_only
async def test_a_message_that_the_model_will_not_judge_holds_up_no_other(server):
    await open_shop(server)
    failures = {
        "Why?": "I would rather not say.",
        "Is it banned?": Status(400, "Flagged.", code="content_filter"),
    }
    server.model.script = lambda body: failures.get(judged_message(body)) or judging(body)
    for text in (*failures, "Do you sell boats?"):
        await server.say(text, text)
    await judge_now(server)
    assert await listed(server) == ["Do you sell boats?"]


@sqlite_only
async def test_a_turn_is_given_up_after_a_week(server):
    await open_shop(server)
    await server.say("Do you sell boats?")
    await judge_now(server, timedelta(days=8))
    page = await server.get("/v1/operator/unanswered")
    assert (page["total"], page["unjudged"], judged(server)) == (0, 0, [])


@sqlite_only
async def test_judging_is_in_the_ledger_and_the_visitors_cap_but_no_own_allowance(start_server, monkeypatch):
    async def counts():
        await service.allowance.share()
        rows = (await rows_of(service.database))["spending"]
        users = (await server.get("/v1/operator/costs/users"))["users"]
        return {row["owner_hash"]: row["tokens"] for row in rows} | {
            row["user"]: row["calls"] for row in users
        }

    today, visitor = days.today(), new_visitor()
    monkeypatch.setattr(spending, "today", lambda: today)  # Midnight would reset the limits in mid-test.
    monkeypatch.setattr("assistant.service.SHARE_SECONDS", 3600)  # Only the test shares the counts.
    async with start_server(idle_seconds=1800) as server:
        service = server.service
        await open_shop(server)
        for owner, limit in (("ada", "owner_daily_tokens"), (visitor, "visitor_daily_tokens")):
            await server.say("Do you sell boats?", owner=owner)
            service.allowance.charge(owner, Usage(input_tokens=getattr(service.settings, limit)))
        await service.upkeep.finish()
        before = await counts()
        await judge_now(server)
        assert await listed(server) == ["Do you sell boats?"] * 2
        grown = {name for name, count in (await counts()).items() if count > before[name]}
        assert grown == {"all visitors", "ada", visitor}


@sqlite_only
async def test_a_question_that_went_to_the_operators_tool_is_not_judged(start_server, model):
    tools = Path(__file__).parents[3] / "examples/support_bot/shop_tools.py"
    async with start_server(tools_file=tools, tool_calling=True) as server:
        await open_shop(server)
        model.script = in_turn(Call("order_status", {"order_number": "1"}), "It has shipped.")
        await server.say("Is it on its way?")
        model.script = judging
        await server.say("Do you sell boats?", "other")
        await judge_now(server)
        assert judged(server) == ["Do you sell boats?"]


@sqlite_only
async def test_nothing_is_noted_when_it_is_switched_off(start_server):
    async with start_server(find_unanswered=False) as server:
        await open_shop(server)
        await server.say("Do you sell boats?")
        assert (await rows_of(server.service.database))["library_question"] == []


async def test_retention_reaches_both_lists(server):
    await open_shop(server)
    for id, text in {"old": "Do you sell boats?", "new": "Do you sell tents?"}.items():
        reply = (await server.say(text, id, id))["message"]
        await server.post(f"/v1/conversations/{id}/messages/{reply['id']}/rating", thumb="down", comment=text)
    await judge_now(server)
    service = server.service
    aged = update(Message).filter_by(id="old").values(created_at=now() - timedelta(days=40))
    await service.database.write(lambda session: session.exec(aged))
    await Retention(service.database, service.eraser, timedelta(days=30)).apply()
    assert await listed(server) == ["Do you sell tents?"]
    rated = (await server.get("/v1/operator/ratings"))["replies"]
    assert [(each["question"], each["comment"]) for each in rated] == [
        ("Do you sell tents?",) * 2,
        (None, None),
    ]


async def test_every_kind_of_erasure_reaches_both_lists(server):
    await open_shop(server)
    questions = {
        "question": "Do you sell boats?",
        "reply": "Do you sell tents?",
        "conversation": "Do you sell skis?",
        "fact": "Can you call me on +44 20 7946 0958?",
        "user": "Do you sell kites?",
    }
    replies = {}
    for name, text in questions.items():
        replies[name] = (await server.say(text, name, "asked"))["message"]["id"]
        await server.post(
            f"/v1/conversations/{name}/messages/{replies[name]}/rating", thumb="down", comment=text
        )
    await judge_now(server)
    [fact] = (await server.get("/v1/key-info"))["facts"]

    for path, word in (
        ("conversations/question/messages/asked", "boats"),
        (f"conversations/reply/messages/{replies['reply']}", "tents"),
        ("conversations/conversation", "skis"),
        (f"key-info/{fact['id']}", "7946"),
        ("users/ada", "kites"),
    ):
        for is_there in (True, False):
            for route in ("unanswered", "ratings"):
                assert (word in str(await server.get(f"/v1/operator/{route}"))) == is_there, (path, route)
            if is_there:
                (await server.http.delete(f"/v1/{path}")).raise_for_status()
