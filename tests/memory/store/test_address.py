"""Database URLs mean what they mean to libpq, and no message shows their password."""

import random
from urllib.parse import quote

import pytest

from memory.errors import InvalidInput
from memory.store.address import display_address, parse_url


@pytest.mark.parametrize(
    ("url", "parameters"),
    [
        ("postgresql://", {}),
        ("postgres://u@h/my%20db", {"user": "u", "host": "h", "dbname": "my db"}),
        ("postgresql+psycopg://h/d", {"host": "h", "dbname": "d"}),
        (
            "postgresql:///?options=-c%20search_path%3Da&password=a+b",
            {"options": "-c search_path=a", "password": "a+b"},
        ),
        ("postgresql://%2Frun%2Fmy%20sockets/d", {"host": "/run/my sockets", "dbname": "d"}),
        ("postgresql://a:1,[::1]:2/d", {"host": "a,::1", "port": "1,2", "dbname": "d"}),
        (
            "postgresql://h:1/d?user=ada@example.com",
            {"host": "h", "port": "1", "dbname": "d", "user": "ada@example.com"},
        ),
        (
            "postgresql://u:a/b@h/d?application_name=x@y",
            {"user": "u", "password": "a/b", "host": "h", "dbname": "d", "application_name": "x@y"},
        ),
    ],
)
def test_a_postgresql_url_is_read_whole(url, parameters):
    assert parse_url(url).query == parameters


def test_any_password_is_read_with_or_without_escapes():
    rng = random.Random(0)
    for _ in range(500):
        password = "z" + "".join(rng.choices(f"z:+=#%é !${rng.choice('/@')}", k=rng.randint(0, 8)))
        for written in (password, quote(password, safe="")):
            url = parse_url(f"postgresql://ada:{written}@db:5432/chat?sslmode=require")
            assert (url.query["password"], display_address(url)) == (
                password,
                "postgresql://ada@db:5432/chat",
            )


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://u:secret@h/d?sslmod=require", "sslmod"),
        ("postgresql://u:secret@[::1/d", "IPv6"),
        ("postgresql://u@h/d?password=secret%zz", "percent-encoded"),
        ("postgresql://u:secret@h/%ff", "UTF-8"),
        ("postgresql://h/d?password=my secret", "spaces"),
        ("postgresql://h/d?password=my&secret", "separator"),
        ("postgresql://u:secret@[::1]x/d", "unexpected character"),
        ("postgresql://u:secret@a..b/d", "host name"),
        ("mysql://u:secret@h/d", "must be"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause_and_without_its_password(url, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        parse_url(url)
    assert "secret" not in refusal.value.message
