"""From names and settings to budgets, addresses, keys and fallbacks."""

import subprocess
import sys
from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Loopback

from assistant.models import ModelSettings
from assistant.models.hosted import direct
from assistant.models.hosted.provider import resolve
from assistant.models.thinking_room import FIRST_ROOM
from memory.errors import ContextOverflow, InvalidInput, ModelError
from memory.llm.model import ModelRequest, complete
from tests.support.model_server import ModelServer, Status

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
TOOL = {"type": "function", "function": {"name": "find", "parameters": {"type": "object", "properties": {}}}}
HELLO = ModelRequest(CHAT, "reply")


@pytest.fixture
async def elsewhere(monkeypatch):
    """A second provider, with an address and a key of its own."""
    async with ModelServer(lambda body: "From elsewhere.") as server:
        monkeypatch.setenv("OPENAI_API_KEY", "first-key")
        monkeypatch.setenv("HOSTED_VLLM_API_BASE", server.url)
        monkeypatch.setenv("HOSTED_VLLM_API_KEY", "second-key")
        yield server


@pytest.fixture
async def recorded():
    """A server that keeps any request, for providers with formats of their own."""
    bodies = []

    async def refuse(request):
        bodies.append((request.path, await request.json()))
        return web.json_response({"error": {"message": "No."}}, status=401)

    app = web.Application()
    app.router.add_post("/{path:.*}", refuse)
    async with Loopback(app) as server:
        yield str(server.make_url("")), bodies


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"model": "gpt-4o"}, (16_000, 4096, True)),
        ({"model": "gpt-4"}, (5222, 2048, True)),
        ({"model": "gpt-4", "context_tokens": 50_000}, (6144, 2048, True)),
        ({"model": "gpt-4o", "context_tokens": 50_000, "tool_calling": False}, (50_000, 4096, False)),
        ({}, (6092, 1024, True)),
        ({"context_tokens": 50_000, "reply_tokens": 3000, "tool_calling": True}, (50_000, 3000, True)),
    ],
)
async def test_limits_follow_the_model_unless_they_are_set(models_for, settings, expected):
    info = (await models_for(**settings)).main.info

    assert (info.budget, info.reply_tokens, info.calls_tools) == expected


async def test_a_name_without_a_provider_is_refused_at_start(models_for):
    with pytest.raises(ModelError, match="Use provider/model"):
        await models_for(model="nonesuch")


async def test_an_embedded_folder_without_a_model_is_refused_at_start(models_for, tmp_path):
    with pytest.raises(ModelError, match=r"lacks config\.json"):
        await models_for(model=f"embedded/{tmp_path}")
    with pytest.raises(ModelError, match="is no folder"):
        await models_for(model=f"embedded/{tmp_path}/missing")


@pytest.mark.parametrize("purpose", ["reply", "upkeep"])
async def test_each_key_goes_to_its_own_provider(models_for, provider, elsewhere, purpose):
    models = await models_for(cheap_model="hosted_vllm/small")

    for model in (models.main, models.cheap):
        await complete(model, ModelRequest(CHAT, purpose))

    assert [each["Authorization"] for each in provider.headers] == ["Bearer first-key"]
    assert [each["Authorization"] for each in elsewhere.headers] == ["Bearer second-key"]


@pytest.mark.parametrize("name", ["deepinfra/test", "litellm_proxy/test", "hosted_vllm/test"])
async def test_a_provider_without_a_key_does_not_get_openais(models_for, provider, monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "first-key")

    await complete((await models_for(model=name)).main, HELLO)

    assert "first-key" not in str(provider.headers)


async def test_a_reply_is_not_redirected(models_for, provider, elsewhere):
    provider.script = lambda body: Status(307, headers={"Location": f"{elsewhere.url}/chat/completions"})

    with pytest.raises(ModelError, match="HTTP 307"):
        await complete((await models_for()).main, HELLO)
    assert not elsewhere.requests


async def test_the_fallback_answers_and_is_asked_first_for_a_while(models_for, provider, elsewhere):
    provider.script = lambda body: Status(500)
    model = (await models_for(fallback_model="hosted_vllm/spare")).main

    assert [(await complete(model, HELLO)).text for _ in range(2)] == ["From elsewhere."] * 2
    assert len(provider.requests) == 3


async def test_when_both_fail_the_error_names_both(models_for, provider, elsewhere):
    provider.script, elsewhere.script = (lambda body: Status(401)), (lambda body: Status(404))

    with pytest.raises(ModelError, match=r"openai/test was refused.* hosted_vllm/spare is not known"):
        await complete((await models_for(fallback_model="hosted_vllm/spare")).main, HELLO)


async def test_overflow_does_not_reach_the_fallback(models_for, provider, elsewhere):
    provider.window = 1

    with pytest.raises(ContextOverflow):
        await complete((await models_for(fallback_model="hosted_vllm/spare")).main, HELLO)
    assert not elsewhere.requests


async def test_a_smaller_fallback_gets_the_newest_turns_but_no_upkeep(models_for, provider, elsewhere):
    provider.window, provider.script = None, lambda body: Status(401)
    model = (await models_for(model="openai/gpt-4o", fallback_model="hosted_vllm/spare")).main
    old = [{"role": "user", "content": "word " * 7000}, {"role": "assistant", "content": "I see."}]
    messages = [CHAT[0], *old, CHAT[1]]

    await complete(model, ModelRequest(messages, "reply"))
    with pytest.raises(ModelError, match="was refused"):
        await complete(model, ModelRequest(messages, "upkeep"))

    assert [body["messages"] for body in elsewhere.requests] == [CHAT]


async def test_a_reasoning_model_refuses_a_persons_temperature_but_does_upkeep(models_for, provider):
    model = (await models_for(model="openai/o3")).main

    with pytest.raises(InvalidInput, match="does not support temperature"):
        await complete(model, ModelRequest(CHAT, "reply", sampling={"temperature": 0}))
    await complete(model, ModelRequest(CHAT, "upkeep", sampling={"temperature": 0}))
    await complete(model, HELLO)

    assert [body["max_completion_tokens"] for body in provider.requests] == [4096 + FIRST_ROOM] * 2


async def test_a_model_without_schemas_is_shown_the_schema(models_for, provider):
    model = (await models_for(model="gpt-4")).main

    await complete(model, ModelRequest(CHAT, "upkeep", schema={"type": "object"}))

    assert "response_format" not in provider.requests[0]
    assert '{"type": "object"}' in provider.requests[0]["messages"][0]["content"]


async def test_ollama_gets_a_context_size(models_for, recorded):
    url, bodies = recorded
    model = (await models_for(model="ollama/llama3.1", api_base=url, context_tokens=8500)).main

    with pytest.raises(ModelError):
        await complete(model, HELLO)

    assert [body["options"]["num_ctx"] for path, body in bodies if path == "/api/chat"] == [11_024]


async def test_claude_is_told_where_the_stable_prefix_ends(models_for, recorded, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    url, bodies = recorded
    model = (await models_for(model="anthropic/claude-sonnet-4-5", api_base=url)).main
    messages = [*CHAT, {"role": "assistant", "content": "Hi"}, {"role": "user", "content": "More"}]

    with pytest.raises(ModelError, match="API key"):
        await complete(model, ModelRequest(messages, "reply", stable_messages=3))

    [(_, body)] = bodies
    assert ["cache_control" in each["content"][-1] for each in body["messages"]] == [False, True, False]
    assert "cache_control" not in str(messages)


def test_litellm_is_not_imported_for_the_embedded_model():
    check = "import sys, assistant.models.embedded; sys.exit('litellm' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize("name", ["openai/gpt-6.2-sol", "openai/gpt-5.6", "openai/gpt-5.5", "openai/gpt-4.1"])
def test_openais_own_address_gets_tools_where_its_model_takes_them(name):
    provider = resolve(name, ModelSettings(model=name))

    assert provider.uses_responses_api({"tools": [TOOL]}) == (
        name in ("openai/gpt-6.2-sol", "openai/gpt-5.6")
    )
    assert not provider.uses_responses_api({})


@pytest.mark.parametrize("name", ["openai/gpt-6-luna", "openai/o3", "openai/gpt-4.1", "hosted_vllm/qwen"])
@pytest.mark.parametrize("tools", [(), [TOOL]], ids=["plain", "tools"])
async def test_the_direct_reader_sends_what_litellm_would(models_for, provider, monkeypatch, name, tools):
    request = ModelRequest(CHAT, "reply", tools=tools)

    await complete((await models_for(model=name)).main, request)
    monkeypatch.setattr(direct, "PLAIN_PROVIDERS", ())
    await complete((await models_for(model=name)).main, request)

    assert ["aiohttp" in each["User-Agent"] for each in provider.headers] == [name != "openai/o3", False]
    assert provider.requests[0] == provider.requests[1]


async def test_a_deployment_takes_its_limits_and_prices_from_its_base_model(models_for):
    info = (await models_for(model="azure/our-bot", base_model="gpt-6-luna")).main.info

    assert (info.budget, info.thinks, info.calls_tools, info.input_price > 0) == (16_000, True, True, True)
    with pytest.raises(ModelError, match="base model gtp-6 is not one"):
        await models_for(model="azure/our-bot", base_model="gtp-6")


async def test_a_clients_own_tools_are_never_left_out(models_for, provider):
    refusal = Status(400, "This model does not support tools")
    provider.script = lambda body: refusal if "tools" in body else "Hello."
    model = (await models_for()).main
    ours = ModelRequest(CHAT, "reply", tools=[TOOL])

    assert (await complete(model, ours)).text == "Hello."
    assert not model.info.calls_tools
    with pytest.raises(ModelError, match="rejected"):
        await complete(model, replace(ours, needs_tools=True))
