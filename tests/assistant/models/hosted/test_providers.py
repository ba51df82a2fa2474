"""Every kind of model call, through a real server, on a stand-in for each of today's providers."""

from functools import partial

import pytest
from sqlmodel import func, select

from assistant.ops.doctor import examine
from assistant.settings import Settings
from memory.store.tables import Summary
from tests.support import sqlite_only
from tests.support.model_server import DEFAULT_REPLY
from tests.support.providers.base import CALL_TRIGGER
from tests.support.providers.chat import DeepSeek, LlamaCpp, OpenRouter, Vllm
from tests.support.providers.native import Claude, Gemini, Ollama
from tests.support.providers.openai import Azure, OpenAI
from tests.support.server import running_server, scripted_settings
from tools.tool import Tool

# The stand-in, the settings, and how many requests may be refused or starved before the model is known.
CALL_TOOLS = {
    # At another address than OpenAI's own, only a refusal shows that tools need the Responses API.
    "openai": (OpenAI, {"model": "openai/gpt-6.2-sol"}, 1),
    "openai-responses": (OpenAI, {"model": "openai/responses/gpt-6.2-sol"}, 0),
    "openai-without-thinking": (partial(OpenAI, efforts=(None, "none")), {"model": "openai/gpt-6-luna"}, 1),
    "openai-unlisted": (OpenAI, {"model": "openai/next"}, 5),
    "azure": (Azure, {"model": "azure/our-bot", "base_model": "gpt-6.2-sol"}, 0),
    "azure-without-base-model": (Azure, {"model": "azure/our-bot"}, 4),
    "claude": (Claude, {"model": "anthropic/claude-sonnet-5-5"}, 0),
    "claude-always-thinking": (Claude, {"model": "anthropic/claude-opus-5-5"}, 0),
    "gemini": (Gemini, {"model": "gemini/gemini-3.5-flash"}, 0),
    "deepseek": (DeepSeek, {"model": "deepseek/deepseek-v4-pro"}, 0),
    "openrouter": (OpenRouter, {"model": "openrouter/openai/gpt-6.2-sol"}, 0),
    "ollama": (Ollama, {"model": "ollama/local"}, 0),
    "vllm": (Vllm, {"model": "hosted_vllm/local"}, 1),
    "vllm-unlisted-window": (partial(Vllm, opening="", lists_window=False), {"model": "openai/local"}, 4),
    "llama.cpp": (LlamaCpp, {"model": "openai/local"}, 1),
}
CALL_NO_TOOLS = {
    "ollama-without-tools": (partial(Ollama, capabilities=("completion",)), {"model": "ollama/local"}, 0),
    "vllm-without-tools": (partial(Vllm, calls_tools=False), {"model": "hosted_vllm/local"}, 2),
    "llama.cpp-without-tools": (partial(LlamaCpp, calls_tools=False), {"model": "openai/local"}, 1),
}
PROVIDERS = CALL_TOOLS | CALL_NO_TOOLS


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for provider in ("OPENAI", "AZURE", "ANTHROPIC", "GEMINI", "DEEPSEEK", "OPENROUTER"):
        monkeypatch.setenv(f"{provider}_API_KEY", "key")


async def order_status(context, order: int):
    """Where an order is."""
    return f"Order {order} is on its way."


def prose(number):
    return f"Ticket {number} is about a parcel. " + "The courier left it at the wrong door again. " * 25


@sqlite_only
@pytest.mark.parametrize("name", PROVIDERS)
async def test_every_kind_of_call_works(name, tmp_path, database_url):
    stand_in, settings, allowed_failures = PROVIDERS[name]
    start = partial(running_server, database_url=database_url, context_tokens=2000, **settings)
    async with stand_in() as provider, start(tmp_path, provider) as server:
        greeting = {"id": "greeting", "role": "assistant", "text": "Welcome to the shop."}
        await server.post("/v1/conversations/c/messages", messages=[greeting])
        assert (await server.say("Hello"))["message"]["text"] == DEFAULT_REPLY

        server.service.assistant.tools.append(Tool(order_status))
        assert (await server.say(CALL_TRIGGER))["message"]["text"] == DEFAULT_REPLY
        results = [each["text"] for each in await server.messages() if each["role"] == "tool"]
        assert results == ["Order 7 is on its way.", "Order 8 is on its way."] * (name in CALL_TOOLS)
        assert provider.asked[-1].has_results == (name in CALL_TOOLS)
        assert (await server.say("Thank you"))["message"]["text"] == DEFAULT_REPLY

        await server.import_texts([prose(number) for number in range(48)], "long")
        await server.service.upkeep.finish()
        highest = select(func.max(Summary.level))
        assert await server.service.database.read(lambda session: session.exec(highest).one()) >= 1

        text = "\n\n".join(prose(number) for number in range(14))
        await server.http.put("/v1/documents/d?filename=tickets.txt&wait=true", content=text)
        counted = await server.post("/v1/documents/d/ask", question="How many tickets ask for a refund?")
        summary = await server.post("/v1/documents/d/summarize")
        assert (counted["strategy"], counted["coverage"], counted["complete"]) == ("map_reduce", 1, True)
        assert (summary["strategy"], summary["coverage"]) == ("summarize", 1)
        assert "think" not in summary["answer"]

    starved = [
        asked for asked, written in zip(provider.asked, provider.written, strict=True) if written.cut_off
    ]
    assert len(provider.refusals) + len(starved) <= allowed_failures, (provider.refusals, starved)
    assert None not in {asked.effort for asked in provider.asked if not asked.stream}


@pytest.mark.parametrize("name", ["azure", "claude", "deepseek", "vllm-without-tools"])
async def test_the_doctor_tries_tools_a_schema_and_a_summary(name, tmp_path):
    stand_in, settings, _ = PROVIDERS[name]
    async with stand_in() as provider:
        examined = examine(Settings(**scripted_settings(tmp_path, provider, **settings)))
        findings = [each async for each in examined if each.part == "models"]

    verdict_on_tools = "ok" if name in CALL_TOOLS else "warning"
    assert [each.verdict for each in findings] == ["ok", verdict_on_tools, "ok", "ok"], findings
    assert provider.asked[2].has_results == (name in CALL_TOOLS)
