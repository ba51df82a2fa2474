"""Bringing a database up to this version's schema."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError

from memory.errors import StorageError
from memory.store.address import display_address
from memory.store.database import Database, cause_of
from memory.store.leases import LEASE_SECONDS

log = logging.getLogger(__name__)

_INSTALLED = Path(__file__).parents[1] / "migrations"
_IN_CHECKOUT = Path(__file__).parents[2] / "alembic"
_MIGRATION_LOCK = 0x7468_7265_6164


def migrate(database: Database) -> None:
    """Apply the missing migrations in one transaction. Nodes that start together take turns."""
    if stored_revision(database) == revisions()[0]:
        return
    with _connected(database, database.write_engine) as connection:
        if database.is_sqlite:
            # Rebuilding a table with foreign keys on would delete its children.
            connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
        with connection.begin():
            if not database.is_sqlite:
                _lock_for_migration(connection)
            if _revision(connection) != revisions()[0]:
                command.upgrade(_config(connection), "head")


def stored_revision(database: Database) -> str | None:
    """Return the database's schema revision, or None if it is empty.

    It changes nothing, and refuses a newer database as `migrate` does.
    """
    with _connected(database, database.read_engine) as connection:
        return _revision(connection)


@cache
def revisions() -> list[str]:
    """Return the schema revisions that this version knows, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config(None)).walk_revisions()]


def address_of(database: Database) -> str:
    """Return the database's address for messages, without the password."""
    return display_address(database.url)


def _lock_for_migration(connection: Connection) -> None:
    """Take PostgreSQL's migration lock, waiting for as long as another node holds it.

    If that node freezes, the watchdog ends its transaction.
    """
    if not connection.scalar(text(f"SELECT pg_try_advisory_xact_lock({_MIGRATION_LOCK})")):
        log.info("Waiting for another process to migrate the database.")
        connection.execute(
            text(f"SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        )
    connection.execute(text(f"SET LOCAL lock_timeout = '{LEASE_SECONDS} s'"))


@contextmanager
def _connected(database: Database, engine: Engine) -> Iterator[Connection]:
    try:
        with engine.connect() as connection:
            yield connection
    except DBAPIError as error:
        cause = cause_of(error)
        raise StorageError(f"Cannot open the database at {address_of(database)}: {cause}") from None
    finally:
        engine.dispose()


def _revision(connection: Connection) -> str | None:
    stored = MigrationContext.configure(connection).get_current_revision()
    if stored and stored not in revisions():
        raise StorageError(
            f"The database was written by a newer Threadkeep (schema {stored}). Upgrade to open it.",
            code="newer_database",
        )
    return stored


def _config(connection: Connection | None) -> Config:
    config = Config(attributes={"connection": connection})
    folder = _INSTALLED if _INSTALLED.is_dir() else _IN_CHECKOUT
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
