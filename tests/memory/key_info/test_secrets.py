"""Secrets are found, marked, and never taken for key info."""

import random

import pytest
from sqlmodel import update

from memory.key_info.capture.secrets import find_secrets, mask_secrets
from memory.key_info.secret_marking import mark_stored_secrets
from memory.store.tables import Message
from tests.support import sqlite_only
from tests.support.key_info import Speaker


@pytest.mark.parametrize(
    "marked",
    [
        "My password is «hunter22» and my order number is 88213",
        "my password is «correct horse battery»",
        "The wifi password for the office is «Tr0ub4dor».",
        "my PIN is «4821» by the way",
        "I changed my password to «Winter2024!»",
        "user=ada password=«x1y2z3» host api_key=«k9k8k7»",
        "«swordfish» is my password",
        "Bitte bucht «4111 1111 1111 1111» ab.",
        "card no «1234 5678 1234 5678»",
        "use «sk-proj-abc123def456ghi789jkl» there",
        "我的密码是«abc12345»，请帮我登录",
        "What is my password?",
        "Here is the password policy.",
        "The password is stored in a table.",
        "The access token is valid for 3600 seconds",
        "Pin the version to 1.2.3",
        "the card ending in 1111",
        "password = request.form['password']",
    ],
)
def test_a_secret_is_masked_and_talk_about_one_is_not(marked):
    parts = marked.replace("»", "«").split("«")
    assert mask_secrets("".join(parts)) == "".join(
        "*" * len(part) if n % 2 else part for n, part in enumerate(parts)
    )


def test_a_secret_is_found_wherever_it_stands_in_a_long_text():
    rng = random.Random(0)
    for _ in range(30):
        before = ("So it goes. " * 2000)[: rng.randrange(9950, 10_010)]
        text = f"{before}\nMy password is hunter22, my card 4111 1111 1111 1111.\n{before}"
        assert [text[start:end] for start, end in find_secrets(text)] == ["hunter22", "4111 1111 1111 1111"]


def test_a_table_of_cards_is_masked_with_a_bounded_number_of_spans():
    table = "ada,4111111111111111\n" * 3000
    assert len(find_secrets(table)) == 1001
    assert "1" not in mask_secrets(table)


async def remembered(speaker):
    return [message.remembered_text for message in await speaker.log.page("ada", "c")]


async def test_an_answer_to_a_request_and_a_repetition_are_secrets_too(database):
    ada = Speaker(database)
    await ada.say(("assistant", "What is your PIN?"), "It's 4821, for order number 88213")
    await ada.say(("assistant", "4821 did not work, nor 148210. Did you reset your password?"), "Thanks")
    assert (await remembered(ada))[1:] == [
        "It's ****, for order number 88213",
        "**** did not work, nor 148210. Did you reset your password?",
        "Thanks",
    ]


async def read_with(speaker, text, key, value, kind):
    messages = await speaker.say(text, ("assistant", f"{value} ist notiert."))
    claim = {"key": key, "value": value, "line": 1} | ({"kind": kind} if kind else {})
    await speaker.extract(messages, claim)


@sqlite_only
@pytest.mark.parametrize(
    ("text", "key", "value", "kind", "is_kept"),
    [
        ("Mein Passwort ist AB-99231", "Passwort", "AB-99231", None, False),
        ("Mein Passwort ist AB-99231", "Passwort", "Passwort ist AB-99231", "unknown", False),
        ("Meine Geheimzahl ist 4821", "Geheimzahl", "4821", None, False),
        ("Das ist AB-99231", "code", "AB-99231", "detail", False),
        ("AB-99231", "order number", "AB-99231", "detail", False),
        ("Meine Bestellung ist AB-99231", "Bestellnummer", "AB-99231", "detail", True),
        ("Meine Bestellung ist AB-99231", "order number", "AB-99231", None, True),
        ("Oh, my locker is AB-99231", "locker", "AB-99231", None, True),
        ("Ich kann 1500 ausgeben", "Budget", "1500", None, True),
        ("Wir kommen am 2025-03-12", "Ankunft", "2025-03-12", None, True),
    ],
)
async def test_a_models_claim_of_a_code_is_kept_only_with_its_purpose(
    database, text, key, value, kind, is_kept
):
    ada = Speaker(database)
    await read_with(ada, text, key, value, kind)
    assert [fact.current.value for fact in await ada.facts()] == [value] * is_kept


async def test_a_secret_that_the_model_points_out_is_masked_in_any_language(database):
    ada = Speaker(database)
    await read_with(ada, "Mein Passwort ist Sonnenblume", "Passwort", "Sonnenblume", "secret")
    assert await ada.facts() == []
    assert await remembered(ada) == ["Mein Passwort ist ***********", "*********** ist notiert."]


@sqlite_only
async def test_a_captured_fact_leaves_prompts_once_the_model_calls_it_a_secret(database):
    ada = Speaker(database)
    messages = await ada.say("Passwort für mein account: AB-99231")
    assert "AB-99231" in str(await ada.prompt())
    claim = {"key": "Passwort", "value": "AB-99231", "line": 1, "kind": "secret"}
    await ada.extract(messages, claim)
    assert "AB-99231" not in str([await ada.prompt(), await ada.prompt(through=await ada.newest())])
    assert [fact.is_withheld for fact in await ada.key_info.listed("ada")] == [True]


@sqlite_only
async def test_marking_an_older_database_stops_in_time_and_carries_on_later(database):
    ada = Speaker(database)
    for conversation in "cd":
        await ada.say("My password is hunter22", conversation=conversation)
    await database.write(lambda session: session.exec(update(Message).values(secrets=None)))
    for marked in ([[[15, 23]], None], [[[15, 23]]] * 2):
        await mark_stored_secrets(database, seconds=0)
        assert [(await ada.log.page("ada", each))[0].secrets for each in "cd"] == marked
