"""Searching conversations: what is found, in which order, and what is marked."""

import random

from memory.key_info.cache import KeyInfoCache
from memory.messages.log import MessageLog, NewMessage
from memory.search.recall import Recall
from memory.search.snippets import Highlighter
from memory.store.tables import now
from tests.support import sqlite_only
from tests.support.encoders import default_encoder
from tests.support.prose import prose


async def search(server, query, **paging):
    return (await server.post("/v1/search", query=query, **paging))["results"]


async def marked(server, query):
    return [[each["snippet"][slice(*mark)] for mark in each["marks"]] for each in await search(server, query)]


@sqlite_only
async def test_words_are_found_and_marked_in_any_language(server):
    await server.import_texts(
        [
            "😀 We booked two Hotels near the café in Lisbon.",
            "我的护照下个月到期",
            "请保护好这些照片",
            "Я забронировала гостиницу",
            "Las reservas están confirmadas",
            "Who are you? Take care of the order A-88213.",
        ]
    )
    for query, marks in {
        "lisbon hotel": [["Hotels", "Lisbon"]],
        "CAFE": [["café"]],
        "lisb": [["Lisbon"]],
        "护照": [["护照"]],
        "гостиница": [["гостиницу"]],
        "reserva confirmada": [["reservas", "confirmadas"]],
        "who are you": [["Who are you"]],
        "a-88213": [["A-88213"]],
        "xqzvw plorg": [],
        "%_\\": [],
    }.items():
        assert (await marked(server, query))[:1] == marks, query
    assert [each["match"] for each in await search(server, "护照")].count("words") == 1


async def test_titles_come_first_then_every_copy_and_nothing_erased(server):
    first, _, second = await server.import_texts(["The kiln is hot", "Noted", "The kiln is hot"])
    await server.import_texts(["Hello"], "other")
    await server.import_texts(["The kiln is mine"], owner="bob")
    await server.http.patch("/v1/conversations/other", json={"title": "Kilns"})
    await server.say("My kiln is late. The order number is A-88213", id="new")

    found = await search(server, "kiln")
    assert [(each["conversation"], each["message_id"]) for each in found] == [
        ("other", None),
        *(("c", id) for id in ("new", second, first)),
    ]
    assert await search(server, "kiln", offset=1, limit=2) == found[1:3]

    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    await server.http.delete(f"/v1/conversations/c/messages/{first}")
    assert not await search(server, "88213")
    found = await search(server, "kiln")
    assert [each["message_id"] for each in found] == [None, "new", second]
    assert "88213" not in str(found)


@sqlite_only
async def test_meaning_is_found_across_languages_and_nonsense_finds_nothing(database):
    recall, log = Recall(database, await default_encoder()), MessageLog(database, KeyInfoCache(database))
    texts = ["Wie kündige ich meinen Mietvertrag?", "ok thanks", "hmm", "Fry an onion.", "x = foo(bar)"]
    await log.import_messages("ada", "c", [NewMessage(text, "user", text) for text in texts])
    await recall.index("ada")

    found = await recall.search_conversations("ada", "rental contract", now(), 0, 20)
    assert [(each.match, each.snippet.text) for each in found] == [("meaning", texts[0])]
    for nonsense in ("asdfghjkl", "xqzvw", "фывапр", "囧囧囧"):
        assert not await recall.search_conversations("ada", nonsense, now(), 0, 20), nonsense


def test_a_snippet_is_short_and_marks_any_word_of_its_text():
    rng = random.Random(7)
    for _ in range(100):
        text = prose(rng, rng.randint(3, 120), "english")
        word = rng.choice([each for each in text.split() if each.isalpha()] or ["none"])
        highlighter = Highlighter(word.upper())
        snippet = highlighter.snippet(f"{text} {word}")
        assert highlighter.may_match(f"{text} {word}")
        assert len(snippet.text) < 150
        assert snippet.marks
        assert all(highlighter.has_every_word(snippet.text[start:end]) for start, end in snippet.marks)
