"""Thumbs on replies, and what erasure does to their comments."""

from tests.support import sqlite_only
from tests.support.stored import places_of


async def rated(server, question, comment, conversation="c", id=None):
    """Ask a question and rate its reply down. Returns the reply's route."""
    reply = (await server.say(question, conversation, id))["message"]
    route = f"/v1/conversations/{conversation}/messages/{reply['id']}"
    await server.post(f"{route}/rating", thumb="down", comment=comment)
    return route


async def test_a_rating_is_set_changed_and_cleared_and_comes_with_its_message(server):
    route = await rated(server, "Hello", " Too zqshortx. ", id="asked")
    assert (await server.messages())[1]["rating"] == {"thumb": "down", "comment": "Too zqshortx."}
    assert (await server.say("Hello", id="asked"))["message"]["rating"]["thumb"] == "down"
    await server.say("And then?")
    assert "zqshortx" not in str(server.model.requests)

    await server.post("/v1/conversations/copy/messages", messages=await server.messages())
    await server.post("/v1/conversations/c/handoff")
    agent = server.headers(key=(await server.post("/v1/tokens", agent="Sam"))["token"])
    assert "rating" not in (await server.http.get(route, headers=agent)).raise_for_status().json()
    assert (await server.http.delete(f"{route}/rating", headers=agent)).status_code == 403

    for path, body, status in (
        (route, {"thumb": "sideways"}, 400),
        (route, {"thumb": "up", "comment": "x" * 2001}, 400),
        ("/v1/conversations/c/messages/asked", {"thumb": "up"}, 400),
        ("/v1/conversations/c/messages/none", {"thumb": "up"}, 404),
    ):
        assert (await server.http.post(f"{path}/rating", json=body)).status_code == status, (path, body)
    await server.post(f"{route}/rating", thumb="up")
    assert (await server.get(route))["rating"] == {"thumb": "up", "comment": None}
    assert (await server.http.delete(f"{route}/rating")).status_code == 204
    assert "rating" not in await server.get(route)


@sqlite_only
async def test_a_comment_goes_with_its_question_and_with_a_fact_that_it_tells(server):
    fact = await server.post("/v1/key-info", key="nickname", value="zqnicknamex")
    asked = await rated(server, "Hello", "About zqaskedx", id="asked")
    telling = await rated(server, "Who am I?", "I am zqnicknamex, as I said.", "other")
    unrelated = await rated(server, "Why?", "Too vague.")

    await server.http.delete("/v1/conversations/c/messages/asked")
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    assert await places_of(server, "zqaskedx") == await places_of(server, "zqnicknamex") == set()
    assert [(await server.get(route))["rating"] for route in (asked, telling, unrelated)] == [
        {"thumb": "down", "comment": comment} for comment in (None, None, "Too vague.")
    ]
