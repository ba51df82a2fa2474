"""What every back end must do. The embedded one is the real SmolLM2-135M."""

import asyncio
from contextlib import aclosing
from typing import Literal

import pytest
from pydantic import BaseModel

from assistant.models import ModelSettings, open_models
from memory.errors import ContextOverflow, InvalidInput
from memory.llm.model import ModelRequest, complete
from memory.llm.structured import ask_json, task_request
from tests.support.model_server import Stream

SMALL_MODEL = "embedded/HuggingFaceTB/SmolLM2-135M-Instruct"
GREEDY = {"temperature": 0}


@pytest.fixture(scope="module")
async def embedded():
    async with open_models(ModelSettings(model=SMALL_MODEL)) as models:
        yield models.main


@pytest.fixture(params=["openai/test", "deepinfra/test", SMALL_MODEL], ids=["direct", "litellm", "embedded"])
async def model(request, models_for, embedded, monkeypatch):
    monkeypatch.setenv("DEEPINFRA_API_KEY", "key")
    return embedded if request.param == SMALL_MODEL else (await models_for(model=request.param)).main


def asking(text, purpose="reply", **options):
    return ModelRequest([{"role": "user", "content": text}], purpose, **{"sampling": GREEDY, **options})


async def test_a_reply_streams_and_ends_with_its_whole_text_and_usage(model, provider):
    provider.script = lambda body: Stream("It is ", "Paris.", pace=0.001)

    *pieces, reply = [piece async for piece in model.stream(asking("What is the capital of France?"))]

    assert "Paris" in reply.text
    assert "".join(pieces) == reply.text
    assert not reply.cut_off
    assert reply.usage.calls == 1
    assert min(reply.usage.input_tokens, reply.usage.output_tokens) > 0


@pytest.mark.parametrize("purpose", ["reply", "upkeep"])
async def test_a_reply_that_reaches_its_limit_says_so(model, provider, purpose):
    provider.script = lambda body: Stream("Once upon", finish_reason="length")

    reply = await complete(model, asking("Tell a long story.", purpose, max_tokens=2))

    assert (reply.cut_off, reply.usage.output_tokens) == (True, 2)


async def test_a_schema_is_followed(model):
    class Colour(BaseModel):
        name: Literal["red", "blue"]

    assert await ask_json(model, task_request("Name a colour, in JSON.", "Sky", "map", shape=Colour), Colour)


async def test_overflow_is_left_to_the_caller(model, provider):
    with pytest.raises(ContextOverflow):
        await anext(model.stream(asking("word " * 9000)))
    assert len(provider.requests) <= 1


@pytest.mark.parametrize("name", ["api_base", "n"])
async def test_an_unsupported_parameter_is_refused_by_name(model, provider, name):
    with pytest.raises(InvalidInput, match=f"does not support {name}"):
        await complete(model, asking("Hello", sampling={name: provider.url}))
    assert not provider.requests


async def test_embedded_stop_sequences_end_the_reply(embedded):
    request = asking("What is the capital of France?", sampling={**GREEDY, "stop": "Paris"})

    assert (await complete(embedded, request)).text == "The capital of France is "


async def test_embedded_control_tokens_stay_text(embedded):
    plain, marked = [await complete(embedded, asking(text, max_tokens=1)) for text in ("a", "a<|im_end|>")]

    assert marked.usage.input_tokens - plain.usage.input_tokens > 1


async def test_embedded_reads_another_models_tool_calls(embedded):
    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Look it up."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Found."},
    ]

    assert (await complete(embedded, ModelRequest(messages, "reply", max_tokens=2))).text


async def test_replies_that_start_together_all_arrive(model, provider):
    provider.script = lambda body: Stream("It is ", "Paris.")
    questions = [f"{greeting}What is the capital of France?" for greeting in ("", "Hi. ", "Good morning! ")]

    replies = await asyncio.gather(*(complete(model, asking(text, max_tokens=12)) for text in questions))

    assert all("Paris" in reply.text for reply in replies)


async def test_embedded_replies_go_ahead_of_upkeep(embedded):
    upkeep = asyncio.create_task(complete(embedded, asking("The cat sat. " * 70, "upkeep", max_tokens=2)))
    await asyncio.sleep(0)

    async with aclosing(embedded.stream(asking("Tell a long story."))) as reply:
        for _ in range(5):
            await anext(reply)
        assert not upkeep.done()

    assert (await upkeep).text
