"""Pictures in a conversation, from the websocket and from the OpenAI API."""

import io
import json
from datetime import timedelta

import pytest

from assistant.client import Client
from assistant.ops.retention import Retention
from assistant.transfer.files import export_to, import_from
from memory.errors import InvalidInput
from memory.llm.pictures import CANNOT_SEE, NOT_SHOWN
from tests.support import sqlite_only
from tests.support.model_server import DEFAULT_REPLY, HANG, Status, request_tokens
from tests.support.pictures import (
    BLUE,
    GREEN,
    RED,
    colours_sent,
    image_part,
    picture,
    pictures_sent,
    urls_sent,
)
from tests.support.server import KEY
from tests.support.stored import filler, rows_of, upload
from tools.answers.fixed_sentences import fixed_sentence

LINK = "https://pictures.test/cat.png"
UNSEEN = fixed_sentence("picture_unseen", "")


@pytest.fixture
async def known_server(start_server):
    """A server whose model is in litellm's catalogue, and so is given links."""
    async with start_server(base_model="gpt-4o") as server:
        yield server


def last_prompt(model):
    return [body for body in model.requests if body.get("stream")][-1]


async def show(server, *files, text="", id=None):
    """Send pictures in a message with the Python client, and return the reply."""
    async with Client(server.url, KEY, "ada") as client:
        return await client.ask("c", text, id=id, pictures=files)


async def stored_pictures(server):
    return (await rows_of(server.service.database))["picture"]


def user(*parts):
    content = [{"type": "text", "text": each} if isinstance(each, str) else each for each in parts]
    return {"role": "user", "content": content}


async def complete(server, *messages, conversation="c"):
    headers = {"X-Conversation-Id": conversation}
    return await server.http.post("/v1/chat/completions", json={"messages": messages}, headers=headers)


async def extend(server, history, message):
    """Send a message after the client's history, and add it and its reply to that."""
    response = (await complete(server, *history, message)).raise_for_status()
    history += [message, response.json()["choices"][0]["message"]]


async def test_a_picture_is_seen_in_its_turn_and_the_next_and_is_erased_with_its_message(server, model):
    model.script = lambda body: "A crimson square." if body.get("stream") else None
    await show(server, picture(RED), id="shown")
    assert colours_sent(last_prompt(model)) == [RED]
    model.script = lambda body: None
    await show(server, picture(BLUE), text="And this one?")
    await server.say("Which is darker?")
    assert colours_sent(last_prompt(model)) == [RED, BLUE]

    [id] = (await server.messages())[0]["pictures"]
    path = f"/v1/conversations/c/pictures/{id}"
    assert (await server.http.get(path)).content == picture(RED)
    await server.http.delete("/v1/conversations/c/messages/shown")
    await server.say("Thanks.")

    assert colours_sent(last_prompt(model)) == [BLUE] and "crimson" not in json.dumps(last_prompt(model))
    assert (await server.http.get(path)).status_code == 404
    files = [each for each in server.service.settings.data_dir.rglob("*") if each.is_file()]
    assert not any(picture(RED) in each.read_bytes() for each in files)


@sqlite_only
async def test_pictures_count_against_the_budget_and_older_ones_give_way(server, model):
    await upload(server, "lease", "# Lease\n\nThe rent is 900.", conversation="c")
    await server.import_texts(filler(30))
    for shade in range(4):
        await show(server, picture((shade, 0, 0), (1400, 900)), text="Summarise this document.")
        assert colours_sent(last_prompt(model))[-1] == (shade, 0, 0)
    await show(server, *(picture((0, shade, 0), (900, 900)) for shade in range(4)))
    await server.say("Which is the best?")
    preview = await server.post("/v1/conversations/c/context", text="And the worst?")

    assert colours_sent(last_prompt(model)) == [(0, shade, 0) for shade in range(4)]
    assert NOT_SHOWN in json.dumps(last_prompt(model))
    assert pictures_sent(preview) and request_tokens(preview) <= preview["tokens"] <= 4000
    await server.import_texts(filler(60))
    await server.service.upkeep.finish()
    upkeep = json.dumps([body for body in model.requests if not body.get("stream")])
    assert "User (with a picture)" in upkeep and "base64" not in upkeep and not model.rejected


@sqlite_only
async def test_an_accepted_picture_gets_its_reply_after_a_restart(start_server, model):
    model.script = lambda body: HANG
    async with start_server() as server, server.socket() as socket:
        await server.http.put("/v1/conversations/c/pictures/p", content=picture(GREEN))
        await socket.send("send", conversation="c", id="m", text="", pictures=["p"])
        await socket.until("accepted")
    model.script = lambda body: f"{colours_sent(body)}"
    async with start_server() as server, server.socket() as socket:
        await socket.send("send", conversation="c", id="m", text="", pictures=["p"])
        assert (await socket.until("done"))[-1]["message"]["text"] == f"{[GREEN]}"


@sqlite_only
async def test_bad_uploads_are_refused_and_unsent_ones_expire(server, monkeypatch):
    async def put(id, data):
        response = await server.http.put(f"/v1/conversations/c/pictures/{id}", content=data)
        return response.json().get("error", {}).get("code")

    assert [await put("a", picture()), await put("a", picture()), await put("b", picture(BLUE))] == [None] * 3
    assert await put("a", picture(BLUE)) == "id_in_use"
    assert await put("x", b"<svg/>") == "unsupported_format"
    assert await put("x", picture(format="BMP")[:900]) == "damaged_picture"
    assert await put("x", bytes(20 * 2**20 + 1)) == "too_large"
    monkeypatch.setattr("memory.pictures.store.MAX_OWNER_BYTES", 3 * len(picture()) - 20)
    assert await put("x", picture()) == "too_large"
    async with server.socket() as socket:
        for pictures, outcome in ((["x"], "not_found"), (["a"] * 11, "invalid_input"), (["a"], None)):
            await socket.send("send", conversation="c", id="m", text="", pictures=pictures)
            assert (await socket.until("error", "done"))[-1].get("code") == outcome

    server.service.pictures._age = timedelta()
    await server.service.pictures.expire()
    assert [row["id"] for row in await stored_pictures(server)] == ["a"]


@sqlite_only
@pytest.mark.parametrize(
    "refusal",
    [Status(400, "messages[1].content must be a string"), Status(500, "image input is not supported")],
)
async def test_a_model_that_refuses_pictures_is_told_that_it_cannot_see_them(server, model, refusal):
    model.script = lambda body: refusal if urls_sent(body) else None
    assert (await show(server, picture(), text="What is this?")).text == f"{DEFAULT_REPLY}\n\n{UNSEEN}"
    assert CANNOT_SEE in last_prompt(model)["messages"][-1]["content"]

    model.requests.clear()
    await show(server, picture(BLUE))
    assert not any(map(urls_sent, model.requests)) and not (await server.get("/v1/me"))["sees_pictures"]
    assert CANNOT_SEE in last_prompt(model)["messages"][-1]["content"]


@sqlite_only
async def test_a_picture_that_the_model_refuses_does_not_blind_it_or_fail_later_turns(server, model):
    def script(body):
        is_refused = len(urls_sent(body)) > 1 or any(each.width < 10 for each in pictures_sent(body))
        return Status(400, "Invalid image.") if is_refused else None

    model.script = script
    await show(server, picture(RED, (1, 1)))
    await show(server, picture(BLUE))
    assert colours_sent(last_prompt(model)) == [BLUE]


@sqlite_only
async def test_resent_pictures_are_stored_once_and_a_changed_one_is_an_edit(server, model):
    refused = user("Look.", image_part(b"not a picture"))
    error = (await complete(server, refused)).json()["error"]
    assert (error["code"], error["param"]) == ("unsupported_format", "messages")

    history = [refused, user(image_part(picture(RED))), {"role": "assistant", "content": "It is red."}]
    await extend(server, history, user(image_part(picture(GREEN))))
    await extend(server, history, user("And this?", image_part(picture(RED))))
    assert colours_sent(last_prompt(model)) == [RED, GREEN, RED]
    del history[-2:]
    await extend(server, history, user("And this?", image_part(picture(BLUE))))
    await extend(server, history, user("Thanks."))

    assert colours_sent(last_prompt(model)) == [RED, GREEN, BLUE]
    assert sum(not each["superseded"] for each in await server.messages()) == len(history)
    assert len(await stored_pictures(server)) == 3

    await server.http.delete(f"/v1/conversations/c/messages/{(await server.messages())[3]['id']}")
    await extend(server, history, user("Again."))
    assert GREEN not in colours_sent(last_prompt(model)) and len(await stored_pictures(server)) == 2


@sqlite_only
async def test_a_link_is_passed_on_and_fails_no_turn_once_it_has_expired(known_server, model):
    server, history = known_server, []
    await extend(server, history, user("What is this?", image_part(LINK)))
    assert urls_sent(last_prompt(model)) == [LINK]
    model.script = lambda body: Status(400, "Failed to download image.") if LINK in urls_sent(body) else None
    await extend(server, history, user("And this?", image_part(picture(BLUE))))
    assert colours_sent(last_prompt(model)) == [BLUE]
    assert (await complete(server, user(image_part("cat.png")))).json()["error"]["code"] == "invalid_input"


@sqlite_only
async def test_without_a_conversation_pictures_keep_their_place_and_fit_the_budget(known_server, model):
    server = known_server
    await complete(server, user("Old:", image_part(picture()), "New:", image_part(LINK)), conversation="")
    assert last_prompt(model)["messages"] == [user("Old:", image_part(picture()), "New:", image_part(LINK))]

    reply = {"role": "assistant", "content": "I see."}
    turns = [(user(image_part(picture((shade, 0, 0), (1000, 900)))), reply) for shade in range(6)]
    messages = [user(image_part(b"damaged")), *(each for turn in turns for each in turn)][:-1]
    assert (await complete(server, *messages, conversation="")).is_success
    assert colours_sent(last_prompt(model)) == [(shade, 0, 0) for shade in (2, 3, 4, 5)]
    assert not model.rejected and not await stored_pictures(server)


@sqlite_only
async def test_the_user_is_told_of_pictures_that_the_model_did_not_get(server, model):
    """An unknown model may be local, and so gets no link."""
    for conversation in ("c", ""):
        both = await complete(
            server, user(image_part(LINK), image_part(picture())), conversation=conversation
        )
        assert both.json()["choices"][0]["message"]["content"].endswith("saw only 1 of your 2 pictures.")
        assert colours_sent(last_prompt(model)) == [RED] and LINK not in json.dumps(model.requests)


@sqlite_only
async def test_pictures_are_charged_even_if_the_provider_reports_no_usage(start_server, model):
    model.usage = False
    async with start_server(owner_daily_tokens=1000) as server:
        assert (await server.say("Hello"))["usage"]["input_tokens"] < 600
        assert (await show(server, picture(size=(900, 900)))).usage["input_tokens"] > 1000
        assert (await complete(server, user("More?"))).json()["error"]["code"] == "spend_limit"


@sqlite_only
async def test_pictures_are_imported_from_a_list_checked_in_an_export_and_erased_by_age(server, model):
    async def load(*entries):
        file = io.BytesIO("\n".join(map(json.dumps, entries)).encode())
        await import_from(settings, file, None if "threadkeep_export" in entries[0] else "ada", "c")

    settings = server.service.settings
    with pytest.raises(InvalidInput, match=r"Line 1: .*not a picture"):
        await load(user(image_part(b"<svg/>")))
    await load(user(image_part(picture(GREEN))), {"role": "assistant", "content": "I see."})
    await server.say("What colour is it?")
    assert colours_sent(last_prompt(model)) == [GREEN]

    await export_to(settings, file := io.BytesIO(), "ada")
    changed = file.getvalue().replace(b'"name":"ada"', b'"name":"bob"').replace(b'"width":64', b'"width":6')
    with pytest.raises(InvalidInput, match="another format or size"):
        await load(*map(json.loads, changed.splitlines()))

    await Retention(server.service.database, server.service.eraser, timedelta()).apply()
    assert not await stored_pictures(server)


@sqlite_only
async def test_a_question_right_after_a_picture_is_not_taken_over_by_a_document(start_server, model):
    async with start_server(tool_calling=True) as server:
        await upload(server, "manual", "\n\n".join(filler(200)), conversation="c")
        await show(server, picture(BLUE))
        model.requests.clear()
        await server.say("Summarise this.")
        assert colours_sent(model.requests[0]) == [BLUE]
