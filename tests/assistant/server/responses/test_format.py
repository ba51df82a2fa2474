"""The Responses API's objects, events and errors, through the official client."""

import asyncio
import base64
import json

import openai
import pydantic
import pytest

from assistant import limits
from tests.support import sqlite_only
from tests.support.model_server import CUT, Call, Status, Stream, in_turn, schema_in
from tests.support.pictures import picture
from tests.support.responses import ADA, MEMORY, WEATHER, Responses, checked_events, output_for, said
from tests.support.stored import upload

pytestmark = sqlite_only

either_way = pytest.mark.parametrize("headers", [{}, MEMORY], ids=["bare", "memory"])
HI = {"role": "user", "content": "Hi"}


def kinds(events):
    return [event.type.removeprefix("response.") for event in events]


@either_way
async def test_a_reply_comes_whole_or_as_events(api, model, headers):
    model.script = lambda body: Stream("Hello ", 0.01, "世界")
    asked = {"instructions": "Be brief.", "metadata": {"topic": "x"}, "temperature": 0.5}
    whole, events = await api.ask("Hi", headers, **asked), await api.events("Hi", headers, **asked)

    assert [kind for kind in kinds(events) if kind != "output_text.delta"] == [
        *("created", "in_progress", "output_item.added", "content_part.added"),
        *("output_text.done", "content_part.done", "output_item.done", "completed"),
    ]
    for response in (whole, events[-1].response):
        assert (response.output_text, response.status, response.model) == (
            "Hello 世界",
            "completed",
            "openai/test",
        )
        assert response.model_dump(include=set(asked)) == asked
        assert response.usage.total_tokens == response.usage.input_tokens + response.usage.output_tokens > 2
    assert said(model)[0][1].endswith("Be brief.")
    assert model.requests[-1]["temperature"] == 0.5


@either_way
async def test_a_reply_that_reaches_its_limit_is_incomplete(api, model, headers):
    model.script = lambda body: Stream("So far", finish_reason="length")
    events = await api.events("Hi", headers, max_output_tokens=20)
    assert (events[-1].type, model.requests[-1]["max_tokens"]) == ("response.incomplete", 20)
    for response in (events[-1].response, await api.ask("Hi", headers, max_output_tokens=20)):
        assert response.status == response.output[0].status == "incomplete"
        assert response.incomplete_details.reason == "max_output_tokens"


@either_way
async def test_function_calls_go_to_the_client_and_their_outputs_to_the_model(api, model, headers):
    calls = [Call("weather", {"city": city}) for city in ("Oslo", "Rome")]
    model.script = in_turn(Stream("Looking.", *calls), "Cold and warm.")
    async with api.responses.stream(
        model="any", input=[HI], tools=[WEATHER], extra_headers=headers
    ) as stream:
        first = await stream.get_final_response()
    text, oslo, rome = first.output
    assert (text.content[0].text, json.loads(rome.arguments)) == ("Looking.", {"city": "Rome"})

    outputs = [output_for(oslo, "-5"), output_for(rome, [{"type": "input_text", "text": "25"}])]
    second = await api.ask([HI, *first.output, *outputs], headers, tools=[WEATHER], stream=True)
    assert (second.output_text, model.rejected) == ("Cold and warm.", [])
    assert said(model)[-3:] == [("assistant", "Looking."), ("tool", "-5"), ("tool", "25")]


async def test_tool_choice_takes_each_of_its_forms(api, model):
    model.script = lambda body: Call("weather")
    named, tools = {"type": "function", "name": "weather"}, [WEATHER, WEATHER | {"name": "time"}]
    for choice, sent, offered in (
        ("required", "required", 2),
        (named, {"type": "function", "function": {"name": "weather"}}, 2),
        ({"type": "allowed_tools", "mode": "required", "tools": [named]}, "required", 1),
    ):
        events = await api.events(tools=tools, tool_choice=choice)
        assert (model.requests[-1]["tool_choice"], len(model.requests[-1]["tools"])) == (sent, offered)
    assert kinds(events)[2:] == [
        *("output_item.added", "function_call_arguments.delta", "function_call_arguments.done"),
        *("output_item.done", "completed"),
    ]


async def test_a_thinking_models_reasoning_comes_back_with_its_calls(api, model):
    thought = b'data: {"choices": [{"index": 0, "delta": {"reasoning_content": "Ask the tool."}}]}\n\n'
    model.script = in_turn(Stream(thought, Call("weather")), "Cold.")
    first = await api.ask([HI], ADA, tools=[WEATHER], include=["reasoning.encrypted_content"], stream=True)
    reasoning, call = first.output
    foreign = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"}
    reference = {"type": "item_reference", "id": reasoning.id}
    for earlier, after in (
        ([HI, reasoning, foreign, call], None),
        ([HI, reference, call], None),
        ([], first),
    ):
        await api.ask([*earlier, output_for(call, "-5")], ADA, after=after, tools=[WEATHER])
        assert model.requests[-1]["messages"][1]["reasoning_content"] == "Ask the tool."


@either_way
async def test_a_reply_is_parsed_into_the_clients_type(api, model, headers):
    class City(pydantic.BaseModel):
        name: str

    model.script = lambda body: {"name": "Oslo"}
    parsed = await api.responses.parse(model="any", input="Where?", text_format=City, extra_headers=headers)
    assert parsed.output_parsed == City(name="Oslo")
    assert list(schema_in(model.requests[0])["properties"]) == ["name"]
    echoed = await api.ask("As JSON", headers, text={"format": {"type": "json_object"}})
    assert echoed.text.format.type == model.requests[-1]["response_format"]["type"] == "json_object"


@either_way
async def test_a_picture_reaches_the_model(start_server, model, headers):
    url = f"data:image/png;base64,{base64.b64encode(picture()).decode()}"
    parts = [
        {"type": "input_text", "text": "What?"},
        {"type": "input_image", "image_url": url, "detail": "auto"},
    ]
    async with start_server(vision=True) as server, Responses(server) as api:
        await api.ask([{"role": "user", "content": parts}], headers)
    assert "image_url" in [part["type"] for part in said(model)[-1][1]]


@either_way
async def test_a_file_in_the_history_or_in_an_output_is_a_note_to_the_model(api, model, headers):
    parts = [{"type": "input_file", "file_data": "AA=="}, {"type": "input_image", "file_id": "file-1"}]
    call = {"type": "function_call", "call_id": "1", "name": "weather", "arguments": "{}"}
    output = {"type": "function_call_output", "call_id": "1", "output": parts}
    await api.ask([{"role": "user", "content": parts}, HI, call, output], headers, tools=[WEATHER])
    assert str(said(model)).count("which you cannot be shown") == 4


async def test_a_cited_link_is_an_annotation(server, api, model):
    link = "https://help.example.com/returns"
    await upload(
        server, "returns", "# Returns\n\nReturns are free for 30 days.", url=link, collection="library"
    )
    model.script = lambda body: "Returns are free for 30 days [1]."
    events = await api.events("Are returns free?", MEMORY)
    [citation] = events[-1].response.output[0].content[0].annotations
    assert (citation.url, citation.start_index, citation.end_index) == (link, 29, 32)
    assert "output_text.annotation.added" in kinds(events)


@either_way
async def test_the_defaults_that_clients_spell_out_are_accepted(api, model, headers):
    defaults = {"include": [], "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    defaults |= {"background": False, "top_logprobs": 0, "truncation": "disabled", "service_tier": "auto"}
    defaults |= {"reasoning": {"effort": "none", "summary": "auto"}, "prompt": None, "prompt_cache_key": "k"}
    await api.ask("Hi", headers, text={"verbosity": "low", "format": {"type": "text"}}, **defaults)
    assert not {"reasoning_effort", "response_format", "tool_choice"} & model.requests[0].keys()


def with_part(part, role="user"):
    return {"input": [{"role": role, "content": [part]}]}


async def test_what_cannot_be_served_is_refused_under_this_apis_name_for_it(server, model):
    call = {"type": "function_call", "call_id": "1", "name": "weather", "arguments": "{}"}
    unsupported = {
        "background": {"background": True},
        "messages": {"messages": [HI]},
        "prompt": {"prompt": {"id": "p"}},
        "include": {"include": ["message.output_text.logprobs"]},
        "reasoning.mode": {"reasoning": {"mode": "pro"}},
        "text.format.json_schema": {"text": {"format": {"type": "json_schema", "json_schema": {}}}},
        "tools[1].type": {"tools": [WEATHER, {"type": "web_search"}]},
        "tools[0].defer_loading": {"tools": [WEATHER | {"defer_loading": True}]},
        "tool_choice.type": {"tool_choice": {"type": "file_search"}},
        "input[0].type": {"input": [{"type": "web_search_call", "id": "ws_1"}]},
        "input[0].content[0].type": with_part({"type": "input_file", "file_data": ""}),
        "input[0].content[0].file_id": with_part({"type": "input_image", "file_id": "file-1"}),
        "input[1].content[0].type": {"input": [HI, {"role": "system", "content": [{"type": "input_image"}]}]},
    }
    invalid = [
        *(("input", {"input": each}) for each in (None, [], 5, [HI, call], [HI] * 20_001)),
        ("input", {"input": [{"type": "function_call_output", "call_id": "1", "output": ""}]}),
        ("input[0]", {"input": ["Hi"]}),
        ("input[0].role", {"input": [{"role": "robot", "content": "Hi"}]}),
        ("input[0].content[0].text", with_part({"type": "input_text"})),
        ("temperature", {"temperature": float("nan")}),
        ("max_output_tokens", {"max_output_tokens": 0}),
        ("text.format", {"text": {"format": {"type": "json_schema"}}}),
        ("tools[0].name", {"tools": [{"type": "function", "function": {"name": "f"}}]}),
        ("tools", {"tools": [WEATHER | {"description": "\ud800"}]}),
        ("tool_choice", {"tool_choice": "required"}),
        ("tool_choice.name", {"tools": [WEATHER], "tool_choice": {"type": "function", "name": "time"}}),
        ("conversation", {"conversation": {"id": "a/b"}}),
        ("metadata.conversation_id", {"metadata": {"conversation_id": "a/b"}}),
    ]
    for code, cases in (("unsupported_parameter", unsupported.items()), ("invalid_input", invalid)):
        for name, fields in cases:
            body = json.dumps({"input": "Hi", "stream": True} | fields)
            response = await server.http.post("/v1/responses", content=body)
            error = response.json()["error"]
            assert (response.status_code, error["code"], error.get("param")) == (400, code, name), error
            assert error["message"].startswith(f"{name}: ")
    too_large = await server.http.post("/v1/responses", content=b" " * (limits.JSON_BODY_BYTES + 1))
    assert (too_large.status_code, model.requests) == (413, [])


async def test_input_over_the_budget_is_refused_unless_it_may_be_truncated(api, model):
    turns = [
        {"role": role, "content": f"Turn {at}. " * 50} for at, role in enumerate(["user", "assistant"] * 20)
    ]
    call = {"type": "function_call", "call_id": "1", "name": "weather", "arguments": "{}"}
    rounds = [call, {"type": "function_call_output", "call_id": "1", "output": "Rain. " * 100}] * 30
    for long, kept in (([*turns, HI], "assistant"), ([HI, *rounds], "tool")):
        with pytest.raises(openai.BadRequestError) as caught:
            await api.ask(long, tools=[WEATHER])
        assert (caught.value.code, caught.value.param) == ("context_length_exceeded", "input")

        await api.ask(long, instructions="Be brief.", tools=[WEATHER], truncation="auto")
        roles = [role for role, _ in said(model)]
        assert (roles[:2], model.rejected) == (["system", "user"], [])
        assert ("user", "Hi") in said(model) and roles.count(kept) > 3


@either_way
async def test_a_failure_has_a_status_before_any_text_and_ends_the_stream_after(server, api, model, headers):
    model.script = lambda body: Status(401)
    with pytest.raises(openai.InternalServerError) as caught:
        await api.events("Hi", headers)
    assert (caught.value.status_code, caught.value.code) == (502, "model_auth")

    async def failing():
        seen = asyncio.Event()
        model.script = in_turn(Stream("It is ", seen, CUT), "Something else.")
        stream = await api.responses.create(model="any", input="Well?", extra_headers=headers, stream=True)
        seen.set()
        return stream

    with pytest.raises(openai.APIError) as caught:
        [event async for event in await failing()]
    assert caught.value.code == "reply_restarted"
    lines = (await (await failing()).response.aread()).decode().split("\n")
    events = checked_events([json.loads(line.removeprefix("data: ")) for line in lines[1::3]])
    assert lines[:-1:3] == [f"event: {event.type}" for event in events]
    assert (kinds(events)[-2:], events[-1].response.status) == (["error", "failed"], "failed")
