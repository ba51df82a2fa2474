"""An article's title and URL, on their way from its file or its upload into citations."""

import pytest

from assistant.support.agent_view import message_for_agent
from tests.support import sqlite_only
from tools.answers.citation_labels import citation_label

pytestmark = sqlite_only

URL = "https://help.example.com/refunds"
RULE = "A refund takes five working days."
QUESTION = "How many working days does a refund take?"
ARTICLES = {
    "front matter": ("a.md", f"---\ntitle: Getting paid back\nurl: {URL}\n---\n{RULE}", {}),
    "web page": ("a.html", f"<title>Getting paid back</title><link rel=canonical href={URL}><p>{RULE}", {}),
    "upload": (
        "a.md",
        f"---\ntitle: Old\nurl: https://old.example.com\n---\n{RULE}",
        {"title": "Getting paid back", "url": URL},
    ),
}


async def store(server, name, text, params, collection="library"):
    response = await server.http.put(f"/v1/{collection}/{name}", content=text, params={"wait": True} | params)
    response.raise_for_status()
    server.model.script = lambda body: f"{RULE} [1]"


@pytest.mark.parametrize("way", ARTICLES)
async def test_a_reply_cites_an_article_by_title_and_url(server, way):
    await store(server, *ARTICLES[way])
    done = await server.say(QUESTION)
    [source] = done["sources"]
    assert (source["title"], source["url"]) == ("Getting paid back", URL)
    assert citation_label(source, with_quote=False) == f"[1] Getting paid back <{URL}>"
    assert message_for_agent(done["message"], "c")["sources"][0]["url"] == URL


async def test_a_question_about_ones_own_file_cites_its_name_too(server):
    await store(server, *ARTICLES["upload"], "documents")
    [citation] = (await server.post("/v1/documents/a.md/ask", question=QUESTION))["citations"]
    assert citation_label(citation, with_quote=False) == f"[1] a.md <{URL}>, Getting paid back"


async def test_a_new_url_for_the_same_file_reaches_the_next_citation(server):
    await store(server, "a.md", RULE, {"url": "https://old.example.com"}, "documents")
    await server.say(QUESTION)
    await store(server, "a.md", RULE, {"url": URL}, "documents")
    assert (await server.say(QUESTION))["sources"][0]["url"] == URL


@pytest.mark.parametrize("stream", [False, True])
async def test_the_openai_api_gives_links_as_annotations(server, stream):
    await store(server, *ARTICLES["front matter"])
    body = {"model": "any", "messages": [{"role": "user", "content": QUESTION}], "stream": stream}
    response = await server.http.post("/v1/chat/completions", json=body, headers={"X-Conversation-Id": "c"})
    link = f'"url":"{URL}","title":"Getting paid back","start_index":34,"end_index":37'
    assert f'"annotations":[{{"type":"url_citation","url_citation":{{{link}}}}}]' in response.text
