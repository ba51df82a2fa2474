"""What a client gets when it asks for a model or a route."""

import openai
import pytest

from tests.support import sqlite_only
from tests.support.server import KEY

pytestmark = sqlite_only


async def test_the_listed_model_is_found_whatever_its_id_holds(start_server):
    async with (
        start_server(model="openai/team/llama3.2:3b") as server,
        openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=KEY) as api,
    ):
        [listed] = (await api.models.list()).data
        assert listed.id == "openai/team/llama3.2:3b"
        assert await api.models.retrieve(listed.id) == listed
        assert await server.get(f"/v1/models/{listed.id}") == listed.to_dict()
        with pytest.raises(openai.NotFoundError, match="only model is"):
            await api.models.retrieve("openai/team")


async def test_unknown_paths_and_methods_get_json_errors(server):
    missing = ("/nothing", "/v1", "/v1/embeddings", "/v1/ws", "/web/none.js", "/web/%00", "/web/", "/docs/x")
    for path in (*missing, "/web/" + "x" * 300, "/v1/conversations/a/b/c", "/%ff"):
        response = await server.http.get(path)
        assert (response.status_code, response.json()["error"]["code"]) == (404, "not_found"), path
    for path in ("/", "/healthz", "/web/index.html", "/v1/models", "/v1/models/a/b"):
        response = await server.http.post(path)
        assert (response.status_code, response.json()["error"]["code"]) == (405, "method_not_allowed"), path
    response = await server.http.get("/v1/chat/completions")
    assert response.headers["allow"] == "POST"
    assert response.json()["error"]["message"] == "There is no route GET /v1/chat/completions."
