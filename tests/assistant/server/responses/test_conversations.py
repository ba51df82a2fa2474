"""Responses in a conversation: function tools, `previous_response_id`, branches and erasure."""

import asyncio
import random
import re

import openai
import pytest

from memory.messages.log import MAX_MESSAGE_CHARS
from tests.support import eventually, sqlite_only
from tests.support.agent import only_replies
from tests.support.model_server import Call, Status, Stream, in_turn
from tests.support.responses import ADA, MEMORY, WEATHER, Responses, output_for, said, why_not_found
from tests.support.stored import places_of

RETRY = ADA | {"X-Stainless-Retry-Count": "1"}
NUMBERED = re.compile(r"(?:call|result|yes|no|start) #\d+")
BOB = {"X-User-Id": "bob"}


def spoken(model):
    """Return the last line of each message in the last prompt, after its system message."""
    return [(content or "").split("\n")[-1] for role, content in said(model) if role != "system"]


def echo(body):
    return "re " + body["messages"][-1]["content"].split("\n")[-1]


async def live(server):
    messages = sorted(await server.messages(), key=lambda each: (each["turn"], each["seq"]))
    return [each["text"] for each in messages if not each["superseded"]]


@pytest.mark.parametrize(("by", "stream"), [("previous_response_id", True), ("conversation", False)])
async def test_outputs_alone_continue_a_turn_and_the_servers_tools_stay_unseen(
    server, api, model, stream, by
):
    both = Stream("Looking.", Call("weather", {"city": "Oslo"}), Call("weather", {"city": "Rome"}))
    model.script = only_replies(
        in_turn(Call("search_memory", {"query": "trip"}), both, Call("weather"), "Pack a coat.", "Welcome.")
    )

    async def ask(input, after):
        place = {"after": after} if after and by == "previous_response_id" else {"conversation": "c"}
        return await api.ask(input, ADA, tools=[WEATHER], stream=stream, **place)

    first = await ask("What to pack?", None)
    _, oslo, rome = first.output
    with pytest.raises(openai.BadRequestError) as caught:
        await ask([output_for(oslo, "-5")], first)
    assert (caught.value.code, caught.value.param) == ("missing_tool_result", "input")
    second = await ask([output_for(rome, "25"), output_for(oslo, "-5")], first)
    third = await ask([output_for(second.output[0], "Snow")], second)
    await ask("Thanks", third)

    assert [each.output_text for each in (first, second, third)] == ["Looking.", "", "Pack a coat."]
    assert (await live(server))[2:] == ["-5", "25", "Snow", "Looking.\n\nPack a coat.", "Thanks", "Welcome."]
    assert model.rejected == []
    for response in (first, second, third):
        stored = await api.responses.retrieve(response.id, extra_headers=ADA)
        assert stored.to_dict() == response.to_dict() | {"tools": []}


async def test_any_response_can_be_continued_and_the_model_sees_only_its_branch(server, api, model):
    def script(body):
        if (reply := echo(body)).startswith("re call"):
            return Call("weather")
        return f"{reply} #{len(model.requests)}"

    model.script, rng = only_replies(script), random.Random(0)
    first = await api.ask("start", MEMORY)
    paths = [(first, ["start", first.output_text])]
    for at in range(20):
        previous, path = rng.choice(paths[-rng.choice((2, 20)) :])
        if previous.output[0].type == "function_call":
            input = [output_for(previous.output[0], text := f"result #{at}")]
        else:
            input = text = rng.choice(("yes", "no", f"call #{at}"))
        response = await api.ask(input, ADA, after=previous, tools=[WEATHER])
        assert set(NUMBERED.findall(str(said(model)[1:]))) == set(NUMBERED.findall(str([*path, text])))
        paths.append((response, [*path, text, *filter(None, [response.output_text])]))
        assert list(filter(None, await live(server))) == paths[-1][1]
    for response, _ in paths:
        assert (await api.responses.retrieve(response.id, extra_headers=ADA)).output == response.output


@sqlite_only
async def test_a_branch_can_start_far_back_and_after_an_erasure(server, api, model):
    model.script = only_replies(echo)
    response = first = await api.ask("start", MEMORY)
    for at in range(12):
        response = await api.ask(f"turn {at}", ADA, after=response)
    await api.responses.delete(response.id, extra_headers=ADA)
    await api.ask([{"role": "user", "content": text} for text in ("Two new", "messages")], ADA, after=first)
    assert await live(server) == ["start", "re start", "Two new\nmessages", "re messages"]


async def test_requests_that_continue_one_response_at_once_each_get_their_own_reply(server, api, model):
    model.script = only_replies(echo)
    first, gate = await api.ask("start", MEMORY), asyncio.Event()
    model.script = only_replies(lambda body: Stream(gate, echo(body)))
    asking = [asyncio.create_task(api.ask(text, ADA, after=first)) for text in "abc"]
    while len(await server.messages()) < 5:
        await asyncio.sleep(0.01)
    gate.set()
    responses = await asyncio.gather(*asking)
    assert [each.output_text for each in responses] == ["re a", "re b", "re c"]
    assert {len(body["messages"]) for body in model.requests[1:] if body.get("stream")} == {4}
    await api.ask("on", ADA, after=responses[1])
    assert spoken(model) == ["start", "re start", "b", "re b", "on"]


async def test_a_retry_gets_the_same_reply(server, api, model):
    model.script = only_replies(in_turn("Hello.", Status(401), Call("weather"), "Cold.", "Again."))
    first = await api.ask("Hi", MEMORY)
    with pytest.raises(openai.InternalServerError):
        await api.ask("Weather?", ADA, after=first, tools=[WEATHER])
    asked = [await api.ask("Weather?", each, after=first, tools=[WEATHER]) for each in (ADA, ADA, RETRY)]
    assert len({each.output[0].call_id for each in asked}) == 1
    for previous, headers in zip(asked, (ADA, ADA, RETRY), strict=True):
        outputs = [output_for(previous.output[0], "-5")]
        assert (await api.ask(outputs, headers, after=previous, tools=[WEATHER])).output_text == "Cold."
    assert await live(server) == ["Hi", "Hello.", "Weather?", "-5", "Cold."]
    assert len(await server.messages()) == 5


@sqlite_only
async def test_a_new_message_may_come_with_the_outputs_or_in_their_place(server, api, model):
    model.script = only_replies(in_turn(Stream("Looking.", Call("weather")), "re1", Call("weather"), "re2"))
    first = await api.ask("One", MEMORY, tools=[WEATHER])
    both = [output_for(first.output[1], "-5"), {"role": "user", "content": "Two"}]
    second = await api.ask(both, ADA, after=first, tools=[WEATHER])
    await api.ask("Four", ADA, after=await api.ask("Three", ADA, after=second, tools=[WEATHER]))
    assert await live(server) == [
        *("One", "-5", "Looking.", "Two", "re1", "Three", "The client sent no result.", "Four", "re2")
    ]


@sqlite_only
async def test_system_messages_hold_along_a_chain_and_instructions_do_not(server, api, model):
    response, seen = None, []
    for system in ("zqa", "", "zqb", "", "zqc"):
        input = [{"role": "developer", "content": system}, {"role": "user", "content": "Hi"}][not system :]
        response = await api.ask(input, MEMORY, after=response, instructions=None if response else "zqi")
        seen.append("".join(re.findall(r"zq(\w)", said(model)[0][1])))
    assert seen == ["ia", "a", "ab", "ab", "ac"]
    async with Responses(server, (await server.post("/v1/tokens", user="ada"))["token"]) as user:
        assert (await user.ask("And?", after=response)).conversation.id == "c"


async def test_forgetting_reaches_the_system_messages_that_a_response_hands_on(server, api, model):
    await server.say("My order number is A-88213.", "earlier")
    input = [{"role": "system", "content": "Be brief about A-88213."}, {"role": "user", "content": "Hi"}]
    first = await api.ask(input, MEMORY)
    # It is forgotten while the next response, which has inherited the message, is being written.
    model.script = only_replies(in_turn(Stream(go_on := asyncio.Event(), "Yes."), "Yes."))
    second = asyncio.ensure_future(api.ask("Still there?", ADA, after=first))
    await eventually(lambda: "Still there?" in str(said(model)))
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    go_on.set()

    await api.ask("And?", ADA, after=await second)
    assert "Be brief about *******." in said(model)[0][1]
    assert "turn_response" not in await places_of(server, "88213")


@sqlite_only
async def test_a_chain_can_move_into_a_conversation_but_not_from_one_to_another(server, api, model):
    model.script = only_replies(echo)
    moved = await api.ask("Two", MEMORY, after=await api.ask("One", ADA))
    for parameter, asked in (("previous_response_id", {"conversation": "d"}), ("store", {"store": False})):
        with pytest.raises(openai.BadRequestError) as caught:
            await api.ask("Three", ADA, after=moved, **asked)
        assert caught.value.param == parameter
    assert await live(server) == ["One", "re One", "Two", "re Two"]


async def test_a_response_is_its_owners_alone(server, api, model):
    model.script = only_replies(echo)
    response = await api.ask("zqsecretx", MEMORY)
    await why_not_found(api, response, BOB)
    await why_not_found(api, response, BOB | {"X-Conversation-Id": "c"})
    assert "X-User-Id" in await why_not_found(api, response, {})
    for method in (api.responses.retrieve, api.responses.delete):
        with pytest.raises(openai.NotFoundError):
            await method(response.id, extra_headers=BOB)
    await api.ask([{"id": response.output[0].id}, {"role": "user", "content": "And?"}], BOB, conversation="c")
    assert "zqsecretx" not in str(said(model))
    assert await live(server) == ["zqsecretx", "re zqsecretx"]


async def test_an_erased_turn_takes_its_responses_and_leaves_the_others(server, api, model):
    model.script = only_replies(echo)
    others = await api.ask("Hi", ADA, conversation="other")
    for path in ("responses/{0.id}", "conversations/c/messages/{1}", "conversations/c", "users/ada"):
        others = await api.ask("On", ADA, after=others)
        input = [{"role": "system", "content": "zqsecretx"}, {"role": "user", "content": "zqsecretx\nHi"}]
        response = await api.ask(input, MEMORY, metadata={"note": "zqsecretx"})
        assert "turn_response" in await places_of(server, "zqsecretx")
        path = path.format(response, response.threadkeep["message_id"])
        (await server.http.delete(f"/v1/{path}")).raise_for_status()
        assert await places_of(server, "zqsecretx") == set(), path
        await why_not_found(api, response)


@sqlite_only
async def test_references_stand_for_history_until_it_is_forgotten(server, api, model):
    model.script = only_replies(lambda body: "I have zq@example.com.")
    history = [{"role": "user", "content": "My e-mail address is zq@example.com"}]
    history += [{"id": (await api.ask(history, MEMORY)).output[0].id}]
    await api.ask([history[1], {"role": "user", "content": "Bare"}], ADA)
    assert spoken(model) == ["I have zq@example.com.", "Bare"]

    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    with pytest.raises(openai.NotFoundError):
        await api.ask([history[1], {"role": "user", "content": "Bare"}], ADA)
    await api.ask([*history, {"role": "user", "content": "Next"}], MEMORY)
    assert "zq@" not in str(said(model)) and len(await live(server)) == 4


@sqlite_only
async def test_a_continued_turn_is_masked_and_limited_as_any_other(start_server):
    async with start_server(mask_cards=True, owner_requests=2) as server, Responses(server) as api:
        input = [{"role": role, "content": "Card 4111 1111 1111 1111."} for role in ("system", "user")]
        response = await api.ask(input, user="ada", conversation="c")
        assert await places_of(server, "4111 1111") == set()
        with pytest.raises(openai.APIStatusError, match="413"):
            await api.ask("a" * (MAX_MESSAGE_CHARS + 1), user="ada", after=response)
        with pytest.raises(openai.RateLimitError):
            await api.ask(user="ada", after=response)
