import logging
from contextlib import asynccontextmanager

import pytest

from assistant.slack import api, outbox
from tests.support.slack_server import SlackServer


@pytest.fixture
async def slack(monkeypatch, caplog):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(outbox, "REFRESH_SECONDS", 0.05)
    monkeypatch.setattr(api, "LIMITS", dict.fromkeys(api.LIMITS, (60_000, 1000)))
    async with SlackServer() as slack:
        yield slack
    assert slack.pings == []
    # A job that fails is tried again, so an unexpected error would otherwise pass unseen.
    assert not [
        each for each in caplog.get_records("call") if each.levelno >= logging.ERROR and each.exc_info
    ]


@pytest.fixture
def start_bot(start_server, slack):
    @asynccontextmanager
    async def start(**settings):
        async with start_server(**slack.settings | settings) as server:
            server.settle = server.service.upkeep.finish
            server.remembered = lambda *address: _remembered(server, *address)
            yield server

    return start


@pytest.fixture
async def bot(start_bot):
    """A server in Slack. `settle()` waits for all its work, and `remembered()` reads its log."""
    async with start_bot() as server:
        yield server


async def _remembered(server, owner="UADA", conversation="DADA"):
    return [message.text for message in await server.service.log.page(f"slack:T1:{owner}", conversation)]
