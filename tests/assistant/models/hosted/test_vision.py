"""Which models are sent a picture, and in what form."""

import asyncio
import base64
import json
from functools import partial

import pytest

from assistant.models import ModelSettings, open_models
from memory.llm.model import ModelRequest, complete
from memory.llm.pictures import CANNOT_SEE, LINK, Picture, joined_content
from tests.support.pictures import picture
from tests.support.providers.chat import DeepSeek, LlamaCpp, OpenRouter, Vllm
from tests.support.providers.native import Claude, Gemini, Ollama
from tests.support.providers.openai import Azure, OpenAI

DATA = base64.b64encode(picture()).decode()
URL = f"data:image/png;base64,{DATA}"
IMAGE_URL = '{"type": "image_url", "image_url": {"url": "' + URL + '"}}'
CLAUDE = {"model": "anthropic/claude-sonnet-5-5"}

# The stand-in, the settings, the picture as its request holds it, and whether it is given links.
MODELS = {
    "openai": (OpenAI, {"model": "openai/gpt-6.2-sol"}, IMAGE_URL, True),
    "responses": (
        OpenAI,
        {"model": "openai/responses/gpt-6.2-sol"},
        f'"{URL}", "detail": "auto", "type": "input_image"',
        True,
    ),
    "azure": (Azure, {"model": "azure/our-bot", "base_model": "gpt-6.2-sol"}, IMAGE_URL, True),
    "openrouter": (OpenRouter, {"model": "openrouter/openai/gpt-6.2-sol"}, IMAGE_URL, True),
    "claude": (Claude, CLAUDE, f'{{"type": "base64", "media_type": "image/png", "data": "{DATA}"}}', True),
    "gemini": (Gemini, {"model": "gemini/gemini-3.5-flash"}, f'{{"inline_data": {{"data": "{DATA}"', False),
    "ollama": (
        partial(Ollama, capabilities=("vision",)),
        {"model": "ollama/local"},
        f'"images": ["{DATA}"]',
        False,
    ),
    "llama.cpp": (partial(LlamaCpp, sees=True), {"model": "openai/local"}, IMAGE_URL, False),
    "vllm": (Vllm, {"model": "hosted_vllm/local"}, IMAGE_URL, False),
    "set-to-see": (LlamaCpp, {"model": "openai/local", "vision": True}, IMAGE_URL, False),
    "set-not-to-see": (Claude, CLAUDE | {"vision": False}, None, False),
    "ollama-for-text": (Ollama, {"model": "ollama/local"}, None, False),
    "llama.cpp-for-text": (LlamaCpp, {"model": "openai/local"}, None, False),
    "deepseek": (DeepSeek, {"model": "deepseek/deepseek-v4-pro"}, None, False),
}


@pytest.mark.parametrize("name", MODELS)
async def test_each_provider_gets_its_own_form_and_no_link_is_fetched_here(name, monkeypatch):
    stand_in, settings, form, takes_links = MODELS[name]
    for provider in ("OPENAI", "AZURE", "ANTHROPIC", "GEMINI", "DEEPSEEK", "OPENROUTER"):
        monkeypatch.setenv(f"{provider}_API_KEY", "key")
    visits = []
    site = await asyncio.start_server(lambda _, writer: visits.append(writer.close()), "127.0.0.1", 0)
    link = f"https://127.0.0.1:{site.sockets[0].getsockname()[1]}/cat.png"
    pieces = ["What are these?", Picture("image/png", picture(), 64, 48), Picture(LINK, link.encode())]
    request = ModelRequest([{"role": "user"} | joined_content(pieces)], "reply")

    async with (
        site,
        stand_in() as provider,
        open_models(ModelSettings(api_base=provider.url, **settings)) as models,
    ):
        completion = await complete(models.main, request)

    sent = json.dumps(json.loads(provider.last_body))
    assert form in sent if form else DATA not in sent
    assert (link in sent, visits) == (takes_links, [])
    assert len(completion.pictures) == 2 - sent.count(CANNOT_SEE) == bool(form) + takes_links
