"""The `threadkeep library` commands.

They write to the database, where a running server finds the change by itself.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer, echo

from assistant.cli import options
from memory.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from tools.documents.store import Documents

app = Typer(help="Manage the documents that every owner's turns can draw on.", no_args_is_help=True)


@app.command()
def load(
    folder: Annotated[Path, Argument(exists=True, file_okay=False, metavar="FOLDER")],
    prune: Annotated[bool, Option("--prune", help="Also remove articles that are not in FOLDER.")] = False,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Add or update every article in a folder and its subfolders. Unchanged ones are not read again."""
    from tools.documents import library
    from tools.documents.tables import LIBRARY
    from tools.readers.formats import FORMAT_BY_SUFFIX

    articles, others = library.articles_in(folder)
    if not articles:
        raise InvalidInput(f"{folder} holds no file that ends in {', '.join(FORMAT_BY_SUFFIX)}.")

    async def work(documents: "Documents") -> None:
        failures = 0
        async for article in library.load(documents, articles):
            failures += article.problem is not None
            echo(f"{article.id}: {article.problem or 'ready'}", err=article.problem is not None)
        for entry in await documents.list(LIBRARY) if prune else ():
            if entry.id not in articles:
                await documents.delete(LIBRARY, entry.id)
                echo(f"{entry.id}: removed")
        skipped = f" Skipped {len(others)} of other kinds, such as {others[0]}." if others else ""
        echo(f"Loaded {len(articles) - failures} of {len(articles)} files.{skipped}")
        if failures:
            raise Exit(1)

    _run(work, data_dir, database_url)


@app.command("list")
def list_articles(data_dir: options.DataDir = None, database_url: options.DatabaseUrl = None) -> None:
    """Print each article's id, status and size in tokens."""
    from tools.documents.tables import LIBRARY

    async def work(documents: "Documents") -> None:
        if not (entries := await documents.list(LIBRARY)):
            echo("The library is empty. Fill it with: threadkeep library load FOLDER", err=True)
        for entry in entries:
            problem = f"\t{entry.error.message}" if entry.error else ""
            echo(f"{entry.id}\t{entry.status}\t{entry.tokens or 0}{problem}")

    _run(work, data_dir, database_url)


@app.command()
def remove(
    ids: Annotated[list[str], Argument(metavar="ID...")],
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Remove articles, by the ids that `list` prints."""
    from tools.documents.tables import LIBRARY

    async def work(documents: "Documents") -> None:
        if missing := set(ids) - {entry.id for entry in await documents.list(LIBRARY)}:
            raise NotFound(f"The library has no {', '.join(sorted(missing))}. Nothing was removed.")
        for id in ids:
            await documents.delete(LIBRARY, id)
            echo(f"{id}: removed")

    _run(work, data_dir, database_url)


def _run(work: Callable[["Documents"], Awaitable[None]], data_dir: Path | None, url: str | None) -> None:
    """Open the database and run `work` on its documents."""
    import asyncio

    from assistant.service import open_database
    from assistant.settings import load_settings
    from memory.key_info.cache import KeyInfoCache
    from tools.documents.store import Documents

    async def run() -> None:
        async with open_database(load_settings(data_dir=data_dir, database_url=url)) as database:
            await work(Documents(database, KeyInfoCache(database)))

    asyncio.run(run())
