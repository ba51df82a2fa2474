import itertools

import pytest

from tests.support.reader import Reader

_ids = itertools.count()


@pytest.fixture
def reader(model):
    """The cheap model, which finds each sentence about a kettle and each thing that was tried."""
    reader = Reader(r"(?:[Tt]ried (\w+)|\w+ kettle)[^.\n]*")
    model.script = reader.over_http
    return reader


@pytest.fixture
async def server(start_server, reader):
    async with start_server(idle_seconds=3600, tool_calling=True) as server:

        async def talk(conversation, moment, *texts, owner="ada"):
            """Import an exchange in which the user speaks first, and return its ids."""
            moment = moment if "T" in moment else f"{moment}T12:00:00Z"
            messages = [
                {"id": f"t{next(_ids)}", "role": role, "text": text, "created_at": moment}
                for role, text in zip(itertools.cycle(("user", "assistant")), texts)
            ]
            await server.post(f"/v1/conversations/{conversation}/messages", owner, messages=messages)
            return [message["id"] for message in messages]

        server.talk = talk
        server.search = lambda query, **options: server.post(
            "/v1/tools/search_memory", query=query, **options
        )
        server.read = lambda asked, **options: server.post(
            "/v1/tools/read_history", question=asked, **options
        )
        # Compaction would ask the same model, and blur what a tool has read.
        server.service.conversations.compactor.is_due = lambda conversation: False
        yield server
