"""Bringing a database up to this version's schema."""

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
from memory.store.database import Database, cause_of

_INSTALLED = Path(__file__).parent / "migrations"
_IN_CHECKOUT = Path(__file__).parent.parent / "alembic"
_MIGRATION_LOCK = 0x7468_7265_6164


def migrate(database: Database) -> None:
    """Apply what is missing in one transaction. Nodes that start together take turns."""
    with _connected(database, database.write_engine) as connection:
        if database.is_sqlite:
            # Rebuilding a table with foreign keys on would delete its children.
            connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
        with connection.begin():
            if not database.is_sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
            if _revision(connection) != revisions()[0]:
                command.upgrade(_config(connection), "head")


def stored_revision(database: Database) -> str | None:
    """None for an empty database. It changes nothing, and refuses a newer one as `migrate` does."""
    with _connected(database, database.read_engine) as connection:
        return _revision(connection)


@cache
def revisions() -> list[str]:
    """Those that this version knows, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config(None)).walk_revisions()]


def address_of(database: Database) -> str:
    """For messages: without the password, which may also be among the URL's options."""
    return str(database.url.set(query={}))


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
