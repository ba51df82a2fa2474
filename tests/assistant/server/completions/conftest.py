import pytest

from tests.support.agent import Agent


@pytest.fixture
async def agent(start_server):
    async with start_server(tool_calling=True, mask_cards=True) as server:
        yield Agent(server)
        assert server.model.rejected == []
