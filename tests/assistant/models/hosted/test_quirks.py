"""Servers that refuse, fail and count in ways of their own."""

import json
from types import SimpleNamespace

import pytest
from aiohttp import web

from memory.errors import ModelError
from memory.llm.model import ModelRequest, ToolCall, complete
from memory.prompt.chat_messages import asking_message, result_message, with_calls_as_text
from tests.support.model_server import DEFAULT_REPLY, Call, Status, Stream, in_turn, request_tokens
from tests.support.providers.base import require
from tests.support.providers.chat import Vllm

TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object", "properties": {}}}}

streamed = pytest.mark.parametrize("purpose", ["reply", "answer"], ids=["direct", "litellm"])


def asking(purpose="reply", text="Hello", **options):
    return ModelRequest([{"role": "user", "content": text}], purpose, **options)


def event(**fields):
    return f"data: {json.dumps(fields)}\n\n".encode()


def saying(**delta):
    return event(choices=[{"index": 0, "delta": delta}])


async def charges_for(model, request):
    charges = []
    await complete(model, request.metered_by(SimpleNamespace(admit=id, charge=charges.append)))
    return charges


@streamed
async def test_text_that_arrives_together_with_an_error_is_billed(models_for, provider, purpose):
    ending = event(error={"code": 502, "message": "Provider disconnected"})
    provider.script = in_turn(Stream(saying(content="word " * 500) + ending), "Whole.")

    failed, _ = await charges_for((await models_for()).main, asking(purpose))

    assert failed.output_tokens >= 500


@streamed
@pytest.mark.parametrize("status", [504, 524])
async def test_a_gateways_timeout_is_billed(models_for, provider, purpose, status):
    provider.script = in_turn(Status(status), "Whole.")

    charges = await charges_for((await models_for()).main, asking(purpose))

    assert len(charges) == len(provider.requests) == 2


@pytest.mark.parametrize("reason", ["error", "abort", "insufficient_system_resource"])
async def test_a_reply_that_the_server_gave_up_on_is_not_taken_as_whole(models_for, provider, reason):
    provider.script = in_turn(Stream("Half", finish_reason=reason), "Whole.")

    assert (await complete((await models_for()).main, asking())).text == "Whole."


async def test_a_refusal_inside_the_stream_is_not_retried(models_for, provider):
    provider.script = lambda body: Stream(event(error={"code": 403, "metadata": {"flagged_input": "Hello"}}))

    with pytest.raises(ModelError, match="content filter"):
        await complete((await models_for()).main, asking())
    assert len(provider.requests) == 1


async def test_thinking_that_only_the_total_shows_is_billed(models_for, provider):
    provider.usage = False
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 912}
    provider.script = lambda body: Stream("Yes.", event(choices=[], usage=usage))

    assert (await complete((await models_for()).main, asking())).usage.output_tokens == 902


@pytest.mark.parametrize("purpose", ["reply", "upkeep"])
async def test_a_cap_that_is_reached_without_usage_is_billed_whole(models_for, provider, purpose):
    provider.usage = False
    provider.script = in_turn(Stream(finish_reason="length"), "Done.")

    starved, _ = await charges_for((await models_for()).main, asking(purpose))

    assert starved.output_tokens == 1024


async def test_an_empty_reply_at_its_cap_is_starved_whatever_its_finish_reason(models_for, provider):
    provider.usage = False
    spent = event(choices=[], usage={"prompt_tokens": 10, "completion_tokens": 1024})
    provider.script = lambda body: "Done." if body["max_tokens"] > 3000 else Stream(spent)

    assert (await complete((await models_for()).main, asking())).text == "Done."


@pytest.mark.parametrize("purpose", ["reply", "upkeep"])
@pytest.mark.parametrize(
    "refusal",
    [
        Status(400, "The maximum tokens you requested exceeds the model limit of 4096"),
        Status(422, "参数非法"),
    ],
)
async def test_room_to_think_never_locks_a_model_out(models_for, provider, purpose, refusal):
    provider.script = lambda body: refusal if body["max_tokens"] > 4096 else "<think>Hmm.</think>Yes."
    model = (await models_for()).main

    assert [(await complete(model, asking(purpose))).text for _ in range(3)] == ["Yes."] * 3


async def test_a_refusal_of_a_cap_that_has_been_taken_before_is_final(models_for, provider):
    provider.script = in_turn(*["<think>Hmm.</think>Yes."] * 2, Status(400))
    model = (await models_for()).main
    for _ in range(2):
        await complete(model, asking())

    with pytest.raises(ModelError, match="rejected"):
        await complete(model, asking())
    assert len(provider.requests) == 3


class WordyVllm(Vllm):
    """Its template and tokenizer take more tokens than the margin allows for."""

    def check(self, body):
        tokens = 2 * request_tokens(body) + 200
        require(
            tokens + body["max_tokens"] <= self.window,
            f"This model's maximum context length is {self.window} tokens. However, you requested more.",
        )


@pytest.mark.parametrize("purpose", ["reply", "upkeep"])
async def test_room_to_think_gives_way_in_a_known_window(models_for, purpose):
    async with WordyVllm(thinking={None: 200, "none": 200}) as server:
        model = (await models_for(model="hosted_vllm/local", api_base=server.url)).main

        for _ in range(3):
            assert (await complete(model, asking(purpose))).text


class VllmThatOpensThinking(Vllm):
    """Its template writes `<think>`, so that thinking which is cut off looks like a reply."""

    def routes(self):
        return [*super().routes(), web.post("/tokenize", self.tokenize)]

    async def tokenize(self, request):
        assert (await request.json())["return_token_strs"]
        return web.json_response({"token_strs": ["Hi", "<|im_end|>", "assistant", "Ċ", "<think>", "Ċ"]})

    def thinking_parts(self, written):
        closing = [] if written.cut_off else ["</think>"]
        return [{"content": piece} for piece in [" hmm" * written.thinking_tokens, *closing]]


@pytest.mark.parametrize("purpose", ["reply", "upkeep"])
async def test_thinking_that_the_template_opens_is_never_taken_for_text(models_for, purpose):
    async with VllmThatOpensThinking(thinking={None: 2000, "none": 2000}) as server:
        model = (await models_for(model="hosted_vllm/local", api_base=server.url)).main

        *pieces, reply = [piece async for piece in model.stream(asking(purpose))]

    assert "".join(pieces) == reply.text == DEFAULT_REPLY


async def test_a_hint_that_is_refused_without_a_reason_is_left_out(models_for, provider):
    def script(body):
        has_hint = body.keys() & {"chat_template_kwargs", "reasoning_effort"}
        return Status(400, "Request contains an invalid argument.") if has_hint else "Done."

    provider.script = script
    model = (await models_for(model="hosted_vllm/local")).main

    assert [(await complete(model, asking("upkeep"))).text for _ in range(2)] == ["Done."] * 2
    assert len(provider.requests) == 4


@pytest.mark.parametrize(
    "refusal",
    [
        Status(400, "Unknown parameter: 'tools'."),
        Status(422, "tools: unexpected field"),
        Status(400, "该模型不支持 tools 参数"),
        Status(404, "No endpoints found that support tool use."),
    ],
)
async def test_tools_that_are_refused_by_name_are_left_out(models_for, provider, refusal):
    provider.script = lambda body: refusal if "tools" in body else "Done."
    model = (await models_for()).main

    assert (await complete(model, asking(tools=[TOOL]))).text == "Done."
    assert not model.info.calls_tools


async def test_one_failed_call_does_not_switch_tools_off(models_for, provider):
    failed = Status(400, "The tool call is not allowed by its schema.")
    provider.script = in_turn("Done.", failed, "Done.")
    model = (await models_for()).main
    await complete(model, asking(tools=[TOOL]))

    with pytest.raises(ModelError, match="rejected"):
        await complete(model, asking(tools=[TOOL]))
    assert model.info.calls_tools


async def test_parallel_calls_without_ids_or_indexes_stay_apart(models_for, provider):
    calls = [Call("find", {"word": word}, "").as_json() for word in "ab"]
    provider.script = lambda body: Stream(*(saying(tool_calls=[call]) for call in calls))

    reply = await complete((await models_for()).main, asking(tools=[TOOL]))

    assert [json.loads(call.arguments) for call in reply.tool_calls] == [{"word": "a"}, {"word": "b"}]


def test_rounds_that_reuse_an_id_keep_their_own_calls_as_text():
    messages = []
    for name in ("first", "second"):
        call = ToolCall("call_0", name, "{}")
        messages += [asking_message("", [call], {}), result_message(call, name.upper())]

    [message] = with_calls_as_text(messages)

    assert "first({}): FIRST" in message["content"]
    assert "second({}): SECOND" in message["content"]
