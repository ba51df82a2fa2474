"""Copying a live database to a file, and filling an empty database from that file."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL

from assistant.schema import address_of, stored_revision
from memory.errors import Conflict, InvalidInput, StorageError
from memory.store.database import Database

_SQLITE_MAGIC, _POSTGRES_MAGIC = b"SQLite format 3", b"PGDMP"


def back_up(database: Database, file: Path) -> None:
    """One consistent moment, while servers go on writing. The file appears whole or not at all."""
    if stored_revision(database) is None:
        raise InvalidInput(f"There is nothing to back up in {address_of(database)}.")
    if file.exists():
        raise Conflict(f"{file} exists already.")
    if not file.parent.is_dir():
        raise InvalidInput(f"There is no folder {file.parent}.")
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.") as draft:
        if database.is_sqlite:
            with _sqlite(Path(str(database.url.database))) as live:
                live.execute("VACUUM INTO ?", (draft.name,))
        else:
            _run("pg_dump", database.url, "--format=custom", f"--file={draft.name}")
        os.fsync(draft.fileno())
        file.hardlink_to(draft.name)


def restore(database: Database, file: Path) -> None:
    """All of the backup or none. A database that holds anything is refused."""
    with file.open("rb") as opened:
        magic = opened.read(len(_SQLITE_MAGIC))
    if not magic.startswith((_SQLITE_MAGIC, _POSTGRES_MAGIC)):
        raise InvalidInput(f"{file} is not a backup.")
    if magic.startswith(_SQLITE_MAGIC) != database.is_sqlite:
        raise InvalidInput(f"{file} is from the other kind of database. Move data with export and import.")
    if stored_revision(database) is not None:
        raise Conflict(f"{address_of(database)} is in use. Restore into a new data folder or a new database.")
    if not database.is_sqlite:
        _run(
            "pg_restore", database.url, "--single-transaction", "--no-owner", "--no-acl", str(file.absolute())
        )
        return
    with _sqlite(file) as saved, _sqlite(Path(str(database.url.database))) as empty:
        if saved.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise InvalidInput(f"{file} is damaged.")
        saved.backup(empty)


@contextmanager
def _sqlite(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        raise StorageError(f"The copy failed: {error}.") from None


def _run(program: str, url: URL, *arguments: str) -> None:
    if not shutil.which(program):
        raise InvalidInput(f"{program} is not installed. It comes with PostgreSQL's client programs.")
    # Any user of the machine can read a command line, so the password goes by the environment.
    address = URL.create("postgresql", url.username, None, url.host, url.port, url.database, url.query)
    password = url.password or url.query.get("password")
    address = address.difference_update_query(["password"])
    done = subprocess.run(
        [program, "--no-password", f"--dbname={address.render_as_string()}", *arguments],
        env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise StorageError(done.stderr.partition("\n")[0] or f"{program} failed.")
