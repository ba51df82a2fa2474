from contextlib import AsyncExitStack

import pytest

from assistant.models import ModelSettings, open_models, reliable
from tests.support.model_server import ModelServer


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(reliable, "FIRST_DELAY", 0)


@pytest.fixture
async def provider():
    async with ModelServer(window=2000) as server:
        yield server


@pytest.fixture
async def models_for(provider):
    """Opens models that talk to `provider`."""
    async with AsyncExitStack() as stack:

        async def open_with(**settings):
            settings = {"model": "openai/test", "api_base": provider.url, **settings}
            return await stack.enter_async_context(open_models(ModelSettings(**settings)))

        yield open_with
