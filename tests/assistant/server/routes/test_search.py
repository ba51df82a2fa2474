import pytest

from tests.support import sqlite_only

ODD_QUERIES = [
    "the of and",
    "😀🎉",
    '"a" AND (b* OR -c) NEAR/2 %_\\',
    "\x00 \u200b",
    "tea " * 12_500,
    "1." * 25_000,
]


@pytest.fixture
async def filled(server):
    await server.import_texts(["😀 I drink green tea.", "Noted."])
    page = "# Drinks\n\nTea is served at four."
    (await server.http.put("/v1/documents/d?filename=d.md&wait=true", content=page)).raise_for_status()
    return server


async def test_recall_and_find(filled):
    best, *_ = (await filled.post("/v1/recall", query="tea", max_tokens=50))["passages"]
    assert (
        best.items() >= {"conversation": "c", "start": 0, "end": 20, "text": "😀 I drink green tea."}.items()
    )
    assert await filled.post("/v1/recall", "bo", query="tea", max_tokens=50) == {"passages": []}

    [best] = (await filled.post("/v1/documents/d/find", query="tea", max_tokens=50))["passages"]
    text = (await filled.http.get("/v1/documents/d/text")).text
    assert (best["section"], best["text"]) == ("Drinks", text[best["start"] : best["end"]])
    foreign = await filled.http.post(
        "/v1/documents/d/find", json={"query": "tea"}, headers=filled.headers("bo")
    )
    assert foreign.status_code == 404


@sqlite_only
async def test_odd_queries_get_a_result_or_a_clear_error(filled):
    for path in ("/v1/recall", "/v1/documents/d/find"):
        for query in ODD_QUERIES:
            passages = (await filled.post(path, query=query, max_tokens=50))["passages"]
            assert bool(passages) == (query.startswith("tea") or (query[0], path) == ("😀", "/v1/recall"))
        for body, code in (
            ({"query": " \n"}, "empty_query"),
            ({"query": "tea", "max_tokens": 0}, "invalid_input"),
        ):
            response = await filled.http.post(path, json=body)
            assert (response.status_code, response.json()["error"]["code"]) == (400, code)


@sqlite_only
async def test_the_server_runs_on_keywords_when_its_encoder_is_broken(start_server, tmp_path, caplog):
    async with start_server(encoder=str(tmp_path)) as server:
        await server.import_texts(["I drink green tea."])
        assert (await server.post("/v1/recall", query="tea", max_tokens=50))["passages"]
    assert "search uses keywords only" in caplog.text
