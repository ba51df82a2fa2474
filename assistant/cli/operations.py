"""The commands `threadkeep doctor`, `backup`, `restore` and `key`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Typer, echo

from assistant.cli import options

if TYPE_CHECKING:
    from memory.store.database import Database

key = Typer(help="Make and rotate service keys.", no_args_is_help=True)


def doctor(
    context: Context,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
    model: options.ModelName = None,
    cheap_model: options.CheapModelName = None,
    base_model: options.BaseModelName = None,
    api_base: options.ApiBase = None,
    context_tokens: options.ContextTokens = None,
    mcp_file: options.McpFile = None,
) -> None:
    """Check the settings, database, models, encoder and MCP servers. Each model gets a few requests."""
    import asyncio

    from assistant.ops.doctor import examine
    from assistant.settings import load_settings

    async def report() -> bool:
        has_failed = False
        async for result in examine(load_settings(**context.params)):
            echo(f"{result.verdict:8} {result.part:9} {result.text}")
            has_failed |= result.verdict == "failed"
        return has_failed

    raise Exit(asyncio.run(report()))


def backup(
    file: Annotated[Path, Argument(metavar="FILE")],
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Copy the database to a new FILE. The server can stay up."""
    from assistant.ops.backup import back_up

    with _database(data_dir, database_url) as database:
        back_up(database, file)
    echo(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def restore(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, metavar="FILE")],
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Fill a new data folder, or an empty database, from a backup."""
    from assistant.ops.backup import restore

    with _database(data_dir, database_url) as database:
        restore(database, file)
    echo(f"Restored {file}. Whatever was erased after it was made is back, and must be erased again.")


def _database(data_dir: Path | None, database_url: str | None) -> "closing[Database]":
    """Open the database as it is, without migrating it."""
    from assistant.settings import load_settings
    from memory.store.database import Database

    return closing(Database(load_settings(data_dir=data_dir, database_url=database_url).database))


@key.command()
def new() -> None:
    """Print a fresh key, for THREADKEEP_API_KEY."""
    from assistant.access.keys import new_key

    echo(new_key())


@key.command()
def rotate(data_dir: options.DataDir = None) -> None:
    """Add a fresh key to the data folder, and print it. From the next start, it works beside the old ones."""
    from assistant.access.keys import Keys, new_key, store_keys
    from assistant.settings import load_settings

    settings, fresh = load_settings(data_dir=data_dir), new_key()
    store_keys(settings, [fresh, *Keys(settings).accepted])
    echo(fresh)


@key.command()
def retire(data_dir: options.DataDir = None) -> None:
    """Keep only the newest key. From the next start, older ones and their tokens are refused."""
    from assistant.access.keys import Keys, store_keys
    from assistant.settings import load_settings

    settings = load_settings(data_dir=data_dir)
    store_keys(settings, [Keys(settings).current])
    echo("Only the newest key is left. Restart the server.")
