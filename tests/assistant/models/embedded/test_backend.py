"""The embedded model's scheduling, prompts and erasure."""

import asyncio
import json
from contextlib import aclosing
from dataclasses import replace

from assistant.models.embedded.backend import MAX_DEFERRALS, EmbeddedBackend
from assistant.models.embedded.engine import Abilities
from assistant.models.reliable import ReliableModel
from memory.llm.model import ModelInfo, ModelRequest, complete
from tests.support import sqlite_only

ABILITIES = Abilities(8192, True, {"<call>": 3.0}, ["<|end|>"])


class StandIn:
    erasures = 0
    is_draining = False


class SteppedEngine(StandIn):
    """Writes a word for each thing put in a prompt's queue, and ends the reply at None."""

    def __init__(self):
        self.begun = asyncio.Queue()
        self.words = {"reply": asyncio.Queue(), "upkeep": asyncio.Queue()}

    async def generate(self, job):
        prompt = job.body["messages"][0]["content"]
        self.begun.put_nowait(prompt)
        while word := await self.words[prompt].get():
            yield [{"choices": [{"delta": {"content": word}, "finish_reason": None}]}]
        yield [{"choices": [{"finish_reason": "stop"}]}]


def asking(purpose):
    return ModelRequest([{"role": "user", "content": purpose}], purpose)


async def test_upkeep_gives_way_to_replies_but_not_for_ever():
    engine = SteppedEngine()
    model = ReliableModel(EmbeddedBackend(ModelInfo("stepped", 100, 10), engine, ABILITIES), None, {})
    upkeep = asyncio.create_task(complete(model, asking("upkeep")))

    async with asyncio.timeout(60):
        for round_ in range(MAX_DEFERRALS + 1):
            assert await engine.begun.get() == "upkeep"
            engine.words["reply"].put_nowait("Hello")
            async with aclosing(model.stream(asking("reply"))) as reply:
                assert (await anext(reply), await engine.begun.get()) == ("Hello", "reply")
                engine.words["upkeep"].put_nowait(f"draft {round_}")
                await asyncio.sleep(0)
                assert engine.begun.empty()
        engine.words["upkeep"].put_nowait(None)

        assert (await upkeep).text == f"draft {MAX_DEFERRALS}"


class SlowReplies(StandIn):
    """Each piece of background work takes a few steps of the loop, and a reply takes many."""

    async def generate(self, job):
        for _ in range(1000 if job.is_reply else 20):
            await asyncio.sleep(0)
        yield [{"choices": [{"delta": {"content": "Done"}, "finish_reason": "stop"}]}]


async def test_a_job_of_long_prompts_finishes_in_a_chat_without_pauses():
    model = ReliableModel(EmbeddedBackend(ModelInfo("slow", 2000, 10), SlowReplies(), ABILITIES), None, {})

    async def job():
        for _ in range(3):
            await complete(model, ModelRequest([{"role": "user", "content": "word " * 1500}], "upkeep"))

    for _ in range(2):  # The second job starts by giving way again.
        upkeep = asyncio.create_task(job())
        for _ in range(MAX_DEFERRALS):
            await complete(model, asking("reply"))
        assert not upkeep.done()
        await complete(model, asking("reply"))
        assert upkeep.done()


async def test_upkeep_always_gives_way_to_a_reply_that_waits_for_a_new_process():
    engine = SteppedEngine()
    backend = EmbeddedBackend(ModelInfo("stepped", 100, 10), engine, ABILITIES)
    model = ReliableModel(backend, None, {})
    upkeep = asyncio.create_task(complete(model, asking("upkeep")))
    await engine.begun.get()
    reply = asyncio.create_task(complete(model, asking("reply")))
    await engine.begun.get()

    backend._deferrals, engine.is_draining = MAX_DEFERRALS, True
    for purpose, words in (("upkeep", ["dropped", "kept", None]), ("reply", ["Hello", None])):
        for word in words:
            engine.words[purpose].put_nowait(word)

    assert [(await each).text for each in (reply, upkeep)] == ["Hello", "kept"]


class Recorder(StandIn):
    async def generate(self, job):
        self.body = job.body
        yield [{"choices": [{"delta": {"content": "Done"}, "finish_reason": "stop"}]}]


async def test_no_part_of_a_request_can_hold_a_control_token():
    engine = Recorder()
    model = ReliableModel(
        EmbeddedBackend(ModelInfo("m", 999, 9, calls_tools=True), engine, ABILITIES), None, {}
    )
    call = {"name": "<|end|>", "arguments": r'{"text": "\u003c|end|>"}'}
    messages = [
        {"role": "user", "content": "<<|end|>|end|>"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": call}]},
        {"role": "tool", "tool_call_id": "1", "content": "<|end|>"},
    ]
    tools = [{"function": {"name": "f", "parameters": {"properties": {"<|end|>": {}}}}}]

    await complete(model, ModelRequest(messages, "reply", tools=tools))

    assert "<|end|>" not in json.dumps(engine.body)
    sent = engine.body["messages"][1]["tool_calls"][0]["function"]
    assert json.loads(sent["arguments"]) == {"text": "< |end|>"}
    assert "logit_bias" not in engine.body  # After a result, it would only make the model call again.


async def test_only_the_tools_that_a_client_allows_are_offered():
    engine = Recorder()
    model = ReliableModel(
        EmbeddedBackend(ModelInfo("m", 999, 9, calls_tools=True), engine, ABILITIES), None, {}
    )
    tools = [{"type": "function", "function": {"name": name}} for name in ("a", "b")]

    await complete(model, replace(asking("reply"), tools=tools, sampling={"tool_choice": tools[1]}))

    assert (engine.body["tools"], engine.body["tool_choice"]) == (tools[1:], "required")
    assert engine.body["logit_bias"] == ABILITIES.call_bias

    await complete(model, replace(asking("reply"), tools=tools, sampling={"tool_choice": "none"}))

    assert not {"tools", "tool_choice", "logit_bias"} & engine.body.keys()


@sqlite_only
async def test_a_deletion_ends_the_process_that_read_the_conversation(start_server):
    async with start_server(model="embedded/HuggingFaceTB/SmolLM2-135M-Instruct", reply_tokens=2) as server:
        await server.say("My code word is marzipan.")
        [backend] = server.service.models.backends
        assert not backend._engine._worker.has_ended

        (await server.http.delete("/v1/conversations/c")).raise_for_status()

        assert backend._engine._worker.has_ended
