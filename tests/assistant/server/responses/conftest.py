import pytest

from tests.support.responses import Responses


@pytest.fixture
async def server(start_server, monkeypatch):
    monkeypatch.setattr("assistant.models.reliable.FIRST_DELAY", 0)
    async with start_server(tool_calling=True) as server:
        yield server


@pytest.fixture
async def api(server):
    async with Responses(server) as api:
        yield api
