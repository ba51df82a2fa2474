"""Copying a live database to a file, and filling an empty database from that file."""

import os
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from psycopg.conninfo import make_conninfo
from sqlalchemy import URL

from assistant.ops.schema import address_of, stored_revision
from memory.errors import Conflict, InvalidInput, StorageError
from memory.store.address import connection_parameters
from memory.store.database import Database
from memory.store.engines import DURABLE_SQLITE
from memory.store.files import whole_file

_SQLITE_MAGIC, _POSTGRES_MAGIC = b"SQLite format 3", b"PGDMP"


def back_up(database: Database, file: Path) -> None:
    """Copy one consistent moment of the database to a new file, while servers go on writing.

    The file appears whole or not at all.
    """
    if stored_revision(database) is None:
        raise InvalidInput(f"There is nothing to back up in {address_of(database)}.")
    if not file.parent.is_dir():
        raise InvalidInput(f"There is no folder {file.parent}.")
    try:
        with whole_file(file) as temporary:
            if database.file:
                with _connect_sqlite(database.file) as live:
                    live.execute("VACUUM INTO ?", (str(temporary),))
            else:
                _run_postgres_tool("pg_dump", database.url, "--format=custom", f"--file={temporary}")
    except FileExistsError:
        raise Conflict(f"{file} exists already.") from None
    except OSError as error:
        raise StorageError(f"Cannot write {file}: {error.strerror}.") from None


def restore(database: Database, file: Path) -> None:
    """Fill an empty database from a backup, wholly or not at all. One that is in use is refused."""
    with file.open("rb") as opened:
        magic = opened.read(len(_SQLITE_MAGIC))
    if not magic.startswith((_SQLITE_MAGIC, _POSTGRES_MAGIC)):
        raise InvalidInput(f"{file} is not a backup.")
    if magic.startswith(_SQLITE_MAGIC) != database.is_sqlite:
        raise InvalidInput(f"{file} is from the other kind of database. Move data with export and import.")
    if stored_revision(database) is not None:
        raise Conflict(f"{address_of(database)} is in use. Restore into a new data folder or a new database.")
    if not database.file:
        _run_postgres_tool(
            "pg_restore", database.url, "--single-transaction", "--no-owner", "--no-acl", str(file.absolute())
        )
        return
    with _connect_sqlite(file) as saved, _connect_sqlite(database.file) as empty:
        if saved.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise InvalidInput(f"{file} is damaged.")
        saved.backup(empty)


@contextmanager
def _connect_sqlite(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file)) as connection:
            for pragma in DURABLE_SQLITE:
                connection.execute(f"PRAGMA {pragma}")
            yield connection
    except sqlite3.DatabaseError as error:
        raise StorageError(f"The copy failed: {error}.") from None


def _run_postgres_tool(program: str, url: URL, *arguments: str) -> None:
    if not shutil.which(program):
        raise InvalidInput(f"{program} is not installed. It comes with PostgreSQL's client programs.")
    # Any user of the machine can read a command line, so the password goes by the environment.
    parameters = connection_parameters(url)
    password = parameters.pop("password", None)
    done = subprocess.run(
        [program, "--no-password", f"--dbname={make_conninfo(**parameters)}", *arguments],
        env=os.environ | ({"PGPASSWORD": password} if password else {}),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise StorageError(done.stderr.partition("\n")[0] or f"{program} failed.")
