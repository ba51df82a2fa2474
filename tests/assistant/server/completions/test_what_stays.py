"""What is kept of a client's instructions and calls, and how erasure and masking reach it."""

import json

import pytest

from tests.support import sqlite_only
from tests.support.agent import Agent, refusal, result, tool, user
from tests.support.model_server import Call, Status, Stream
from tests.support.stored import rows_of

SYSTEM = {"role": "system", "content": "Follow zqinstructions."}
ORDER = {"city": "A-88213"}


async def stored_questions(server):
    return [row for row in (await rows_of(server.service.database))["message"] if row["role"] == "user"]


async def forget_the_order(server):
    [fact] = (await server.get("/v1/key-info"))["facts"]
    (await server.http.delete(f"/v1/key-info/{fact['id']}")).raise_for_status()


@sqlite_only
async def test_no_question_keeps_its_options_however_its_request_ends(agent):
    agent.tools = [tool("weather", "zqdefinition")]
    agent.script("Hello.", Status(400), Call("weather"))
    await agent.ask(SYSTEM, user("Answered."), stop=["zqstop"])
    await refusal(agent.ask(SYSTEM, user("Failed.")))
    await agent.ask(SYSTEM, user("Left."), tool_choice="required")
    await agent.ask(SYSTEM, user("Waiting."))

    questions = await stored_questions(agent.server)
    assert [row["status"] for row in questions] == ["complete", "failed", "complete", "waiting"]
    assert "zq" not in str(questions)
    assert {name for row in questions[:-1] for name in row["details"]} == {"request", "for_a_person"}


@sqlite_only
async def test_the_retry_of_a_failed_request_brings_its_options_again(agent):
    agent.script(Status(400), Call("weather", ORDER), "Hello.")
    asked = {"tool_choice": "required", "headers": {"Idempotency-Key": "one"}}
    await refusal(agent.ask(SYSTEM, user("Go."), **asked))
    await agent.ask(SYSTEM, user("Go."), **asked)
    assert "zqinstructions" in agent.prompt

    await agent.ask(user("Thanks."))
    assert (await agent.log())[2] == f"assistant: {json.dumps(ORDER)}"


@sqlite_only
async def test_other_results_do_not_bring_a_forgotten_call_back(agent):
    await agent.server.say("My order number is A-88213.", "earlier")
    agent.script(Stream(Call("weather"), Call("book", ORDER)), "Done.")
    *history, sunny, booked, _ = await agent.run(user("Go."))
    await forget_the_order(agent.server)

    changed = agent.ask(*history, sunny | {"content": "rain"}, booked)
    assert await refusal(changed) == (409, "results_differ")
    await agent.ask(user("Thanks."))
    assert "A-88213" not in agent.prompt


@sqlite_only
async def test_a_copy_of_a_chat_hides_the_calls_whose_arguments_were_forgotten(agent):
    await agent.server.say("My order number is A-88213.", "earlier")
    agent.script(Call("weather", {"city": "Oslo"}), "Done.", Call("book", ORDER), "Done.")
    history = await agent.run(user("First."), answer=lambda call: "ok")
    history = await agent.run(*history, user("Second."), answer=lambda call: "ok")
    await forget_the_order(agent.server)

    await Agent(agent.server, "copy").ask(*history, user("Thanks."))
    assert "Oslo" in agent.prompt
    assert "A-88213" not in agent.prompt


async def test_deleting_a_turn_hides_a_reply_that_retold_the_arguments_of_its_call(agent):
    agent.script(
        Call("book", {"zqfield": "Höyhensaaret Zqlodge"}),
        "Done.",
        "That was Höyhensaaret Zqlodge.",
        Call("book", {"zqfield": "Oslo"}),
        "Done.",
    )
    for text, outcome in (("Book anything.", "ok"), ("Which was it?", ""), ("Another, please.", "full")):
        await agent.run(user(text), answer=lambda call, outcome=outcome: outcome)
    await agent.server.http.delete(f"/v1/conversations/c/messages/{(await agent.server.messages())[0]['id']}")

    await agent.ask(user("Thanks."))
    assert "Zqlodge" not in agent.prompt
    assert "Oslo" in agent.prompt


@pytest.mark.parametrize("conversation", ["c", ""])
@pytest.mark.parametrize("card", ["4111 1111 1111 1111", 4111111111111111])
@sqlite_only
async def test_a_card_number_in_the_arguments_of_a_resent_call_is_masked(agent, conversation, card):
    function = {"name": "book", "arguments": json.dumps({"card": card})}
    call = {"id": "call_0", "type": "function", "function": function}
    agent.conversation = conversation
    await agent.ask(user("Pay."), {"role": "assistant", "tool_calls": [call]}, result(call, "paid"))

    [shown] = agent.requests[-1]["messages"][-2]["tool_calls"]
    assert isinstance(json.loads(shown["function"]["arguments"]), dict)
    assert str(card) not in agent.prompt + str(await rows_of(agent.server.service.database))
