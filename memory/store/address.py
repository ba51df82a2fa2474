"""Reading a database URL. A PostgreSQL URL is read by libpq, so it means what it means to `psql`."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from memory.errors import InvalidInput

_POSTGRES_SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?://")
_OPTIONS = re.compile(r"\?\w+=")
_LOGIN = re.compile(r"([^:/]*):([^/]*)@")
_LOGIN_WITH_SLASH = re.compile(r"([^:/@]*):([^@]*)@")
_QUOTATION = re.compile(r'(: "| found in ").*', re.DOTALL)
# Without keep-alives, a connection would wait for ever on a database that vanished without a goodbye.
_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}


def parse_url(text: str) -> URL:
    """Parse a SQLite or PostgreSQL URL. Raises `InvalidInput` for any other.

    For SQLite, the result's `database` is the file's real path. For PostgreSQL, all is in its `query`.
    """
    if scheme := _POSTGRES_SCHEME.match(text):
        return URL.create("postgresql+psycopg", query=_libpq_parameters(text[scheme.end() :]))
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        # SQLite keeps its log beside the file that a symbolic link leads to.
        return URL.create("sqlite", database=os.path.realpath(url.database))
    raise InvalidInput("The database URL must be sqlite:///FILE or postgresql://USER@HOST/NAME.")


def sqlite_file(url: URL) -> Path | None:
    """Return the database's file, or None for PostgreSQL."""
    return Path(url.database) if url.database else None


def connection_parameters(url: URL) -> dict[str, Any]:
    """Return the keyword arguments for `psycopg.connect`."""
    return _DEFAULTS | dict(url.query)


def display_address(url: URL) -> str:
    """Return the address to show in messages, without the password or any other option."""
    if file := sqlite_file(url):
        return f"sqlite:///{file}"
    user, host, port, name = (url.query.get(part, "") for part in ("user", "host", "port", "dbname"))
    return f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{name}"


def _libpq_parameters(rest: str) -> dict[str, str]:
    """Parse what follows the scheme."""
    try:
        parameters = conninfo_to_dict(f"postgresql://{_with_escaped_password(rest)}")
    except ProgrammingError as error:
        cause = str(error).strip()
        # libpq quotes the part that it cannot read, which may hold the password.
        if not cause.startswith("invalid URI query parameter"):
            cause = _QUOTATION.sub("", cause)
        raise InvalidInput(f"The database URL cannot be read: {cause}.") from None
    except UnicodeError:
        raise InvalidInput("The database URL cannot be read: it is not UTF-8.") from None
    for host in str(parameters.get("host", "")).split(","):
        _check_host(host)
    return {name: str(value) for name, value in parameters.items()}


def _check_host(host: str) -> None:
    """Raise `InvalidInput` for a malformed host name.

    Python's resolver fails on a malformed name with an error that the driver does not expect.
    """
    try:
        if not host.startswith(("/", "@")):  # Unix sockets.
            host.encode("idna")
    except UnicodeError:
        raise InvalidInput("The database URL cannot be read: its host name is not valid.") from None


def _with_escaped_password(rest: str) -> str:
    """Escape a password's `/`, `@` or stray `%`. libpq would take part of it for the host, and show that."""
    before_options = _OPTIONS.split(rest)[0]
    if not (found := _LOGIN.match(before_options) or _LOGIN_WITH_SLASH.match(before_options)):
        return rest
    user, password = (quote(unquote(part), safe="") for part in found.groups())
    return f"{user}:{password}@{rest[found.end() :]}"
