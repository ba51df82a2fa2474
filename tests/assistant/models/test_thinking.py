"""Models that think: room for it, its tags, and the reasoning that goes back with a tool's result."""

import json
import random
from dataclasses import replace

import pytest

from assistant.models.assembly.think_tags import ThinkTags
from assistant.models.thinking_room import FIRST_ROOM, LARGEST_ROOM
from memory.errors import ModelError
from memory.llm.model import RESTART, ModelRequest, complete
from memory.llm.tokens import count_tokens
from memory.prompt.chat_messages import asking_message, result_message, with_calls_as_text
from tests.support.model_server import HANG, Call, ModelServer, Status, Stream, in_turn

TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object", "properties": {}}}}


def asking(purpose="reply", text="Hello", **options):
    return ModelRequest([{"role": "user", "content": text}], purpose, **options)


def thinks_for(tokens, partial=""):
    """A model that shows nothing of its thinking, and has `partial` written when it reaches its cap."""
    pieces = [f"<think>Hmm.</think>{partial}"] if partial else []
    return lambda body: "Done." if body["max_tokens"] > tokens else Stream(*pieces, finish_reason="length")


def delta(**fields):
    return f"data: {json.dumps({'choices': [{'delta': fields}]})}\n\n".encode()


def caps(provider):
    return [body["max_tokens"] for body in provider.requests]


@pytest.mark.parametrize("purpose", ["reply", "answer", "upkeep", "map"])
@pytest.mark.parametrize("partial", ["", "It beg"])
async def test_a_cap_that_thinking_uses_up_is_raised_once_for_all(models_for, provider, purpose, partial):
    provider.script = thinks_for(3000, partial)
    models = await models_for(cheap_model="openai/test")

    replies = [await complete(model, asking(purpose)) for model in (models.main, models.cheap)]

    assert [reply.text for reply in replies] == ["Done."] * 2
    assert caps(provider) == [1024, 1024 + FIRST_ROOM, 1024 + FIRST_ROOM]


async def test_a_model_that_never_stops_thinking_costs_few_calls(models_for, provider):
    provider.script = thinks_for(10**6)
    model = (await models_for()).main

    for _ in range(2):
        with pytest.raises(ModelError, match="on thinking"):
            await complete(model, asking("map", max_tokens=100))

    assert caps(provider) == [100, 100 + FIRST_ROOM, 100 + LARGEST_ROOM, 100 + LARGEST_ROOM]


async def test_a_raised_cap_is_lowered_to_what_the_server_takes(models_for, provider):
    too_large = Status(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 4000]")
    provider.script = lambda body: too_large if body["max_tokens"] > 4000 else thinks_for(2500)(body)
    model = (await models_for()).main

    assert [(await complete(model, asking("map", max_tokens=100))).text for _ in range(2)] == ["Done."] * 2
    assert caps(provider) == [100, 8292, 4196, 2148, 3172, 3172]


async def test_a_clients_own_cap_is_kept(models_for, provider):
    provider.script = thinks_for(3000)

    reply = await complete((await models_for()).main, asking(max_tokens=50))

    assert (reply.text, reply.cut_off, caps(provider)) == ("", True, [50])


async def test_room_to_think_does_not_lengthen_a_reply(models_for, provider):
    provider.script = lambda body: Stream(*(f"word{number} " for number in range(60)), HANG, pace=0.001)

    reply = await complete((await models_for(model="openai/o3", reply_tokens=40)).main, asking())

    assert reply.cut_off
    assert 40 < count_tokens(reply.text) < 120


@pytest.mark.parametrize(
    ("written", "reply"),
    [
        ("<think>\nA < b.\n</think>\n\nYes.", "Yes."),
        ("\n<think></think><think>More.</think> Yes.", "Yes."),
        ("No opening tag.\n</think>\n\nYes <b>.", "Yes <b>."),
        ("<think>Never closed", ""),
        ("<thin ice> is a tag <", "<thin ice> is a tag <"),
        ("Qwen writes <think>this</think> first.", "Qwen writes <think>this</think> first."),
        ("It ends with `</think>`.", "It ends with `</think>`."),
        ("<think>Hmm.</think>It ends with </think>.", "It ends with </think>."),
    ],
)
def test_thinking_is_removed_wherever_the_pieces_break(written, reply):
    rng = random.Random(1)
    for _ in range(200):
        cuts = sorted(rng.sample(range(len(written)), rng.randrange(len(written))))
        tags, shown = ThinkTags(may_lack_opening=True), ""
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            lacked_opening, text = tags.lacked_opening, tags.feed(written[start:end])
            shown = shown + text if lacked_opening == tags.lacked_opening else text
        assert shown + tags.end(cut_off=False) == reply


async def test_thinking_without_an_opening_tag_is_shown_only_once(models_for, provider):
    provider.script = lambda body: Stream("Hmm.", 0.02, "</think>", "Yes.")
    model = (await models_for()).main

    first, second = [[piece async for piece in model.stream(asking())][:-1] for _ in range(2)]
    provider.script = lambda body: "No thinking now."

    assert (first[-2:], second) == ([RESTART, "Yes."], ["Yes."])
    assert (await complete(model, asking())).text == "No thinking now."


async def test_a_closing_tag_that_the_user_asked_about_is_text(models_for, provider):
    provider.script = lambda body: "The tag </think> ends it."

    reply = await complete((await models_for()).main, asking(text="What is </think>?"))

    assert reply.text == "The tag </think> ends it."


async def test_parallel_calls_with_one_index_stay_apart_and_keep_their_signatures(models_for, provider):
    signed = {"extra_content": {"google": {"thought_signature": "abc"}}}
    first, second = (Call("find", {}, id).as_json() | {"index": 0} for id in "ab")
    provider.script = lambda body: Stream(delta(tool_calls=[first | signed]), delta(tool_calls=[second]))

    reply = await complete((await models_for()).main, asking(tools=[TOOL]))

    assert [(call.id, call.arguments, call.signatures) for call in reply.tool_calls] == [
        ("a", "{}", signed),
        ("b", "{}", {}),
    ]


async def after_a_tool_round(model, provider, then):
    provider.script = in_turn(Stream(delta(reasoning_content="Private."), Call("find")), *then)
    request = asking(tools=[TOOL])
    reply = await complete(model, request)
    round = [
        asking_message("", reply.tool_calls, reply.reasoning),
        result_message(reply.tool_calls[0], "Here."),
    ]
    return await complete(
        model, replace(request, messages=[*request.messages, *round], calls_made_by=reply.model)
    )


AS_TEXT = [{"role": "user", "content": "Hello\n\n<tool_result>\nfind({}): Here.\n</tool_result>"}]


async def test_a_round_whose_signature_is_refused_goes_back_as_text(models_for, provider):
    refusal = Status(400, "Invalid `signature` in `thinking` block")

    assert (
        await after_a_tool_round((await models_for()).main, provider, [refusal, "Found."])
    ).text == "Found."
    assert provider.requests[1]["messages"][1]["reasoning_content"] == "Private."
    assert provider.requests[2]["messages"] == AS_TEXT


async def test_the_fallback_is_not_sent_another_models_reasoning(models_for, provider, monkeypatch):
    async with ModelServer() as elsewhere:
        monkeypatch.setenv("HOSTED_VLLM_API_BASE", elsewhere.url)
        model = (await models_for(fallback_model="hosted_vllm/spare")).main

        await after_a_tool_round(model, provider, [Status(401)])

    assert [body["messages"] for body in elsewhere.requests] == [AS_TEXT]


def test_a_clients_tool_result_without_its_call_is_still_shown_as_text():
    orphan = {"role": "tool", "tool_call_id": "gone", "content": "Here."}

    assert with_calls_as_text([orphan]) == [
        {"role": "user", "content": "<tool_result>\ntool(): Here.\n</tool_result>"}
    ]
