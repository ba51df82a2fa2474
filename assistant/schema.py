"""Bringing a database up to this version's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from memory.errors import StorageError
from memory.store.database import Database

_INSTALLED = Path(__file__).parent / "migrations"
_IN_CHECKOUT = Path(__file__).parent.parent / "alembic"
_MIGRATION_LOCK = 0x7468_7265_6164


def migrate(database: Database) -> None:
    """Apply what is missing in one transaction. Nodes that start together take turns."""
    try:
        with database.write_engine.connect() as connection:
            driver = connection.connection.cursor()
            if database.is_sqlite:
                # Rebuilding a table with foreign keys on would delete its children.
                driver.execute("PRAGMA foreign_keys=OFF")
            with connection.begin():
                if not database.is_sqlite:
                    connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
                _upgrade(connection)
    except DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise StorageError(f"Cannot open the database at {database.url}: {cause}") from None
    finally:
        database.write_engine.dispose()


def _upgrade(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    folder = _INSTALLED if _INSTALLED.is_dir() else _IN_CHECKOUT
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    stored = MigrationContext.configure(connection).get_current_revision()
    if stored and stored not in known:
        raise StorageError(
            f"The database was written by a newer Threadkeep (schema {stored}). Upgrade to open it.",
            code="newer_database",
        )
    command.upgrade(config, "head")
