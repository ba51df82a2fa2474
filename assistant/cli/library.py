"""The `threadkeep library` commands.

They write to the database, where a running server finds the change by itself.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer, echo

from assistant.cli import options
from assistant.cli.control_characters import printable
from memory.errors import InvalidInput, NotFound
from memory.text import counted

if TYPE_CHECKING:
    from tools.documents.catalogue import PagesRead
    from tools.documents.store import Documents, OnProgress

app = Typer(help="Manage the documents that every owner's turns can draw on.", no_args_is_help=True)


@app.command()
def load(
    folder: Annotated[Path, Argument(exists=True, file_okay=False, metavar="FOLDER")],
    prune: Annotated[bool, Option("--prune", help="Also remove articles that are not in FOLDER.")] = False,
    url: Annotated[
        str | None,
        Option(help="Where articles without a URL of their own are, as https://help.example.com/{path}."),
    ] = None,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Add or update every article in a folder and its subfolders. Unchanged ones are not read again."""
    from tools.documents import library
    from tools.documents.tables import LIBRARY
    from tools.readers.formats import readable_suffixes

    articles, others = library.articles_in(folder)
    if not articles:
        raise InvalidInput(f"{folder} holds no file that ends in {', '.join(readable_suffixes())}.")

    urls = library.urls_for(articles, folder, url) if url else None

    async def work(documents: "Documents") -> None:
        failures = 0
        async for article in library.load(documents, articles, urls, progress_printer):
            failures += article.problem is not None
            outcome = article.problem or ("read in part" if article.is_partial else "ready")
            echo(printable(f"{article.id}: {outcome}"), err=article.problem is not None)
        for entry in await documents.list(LIBRARY):
            if entry.id in articles and entry.warning:
                echo(printable(f"{entry.id}: {entry.warning}"), err=True)
            elif prune and entry.id not in articles:
                await documents.delete(LIBRARY, entry.id)
                echo(f"{entry.id}: removed")
        skipped = f" Skipped {len(others)} of other kinds, such as {others[0]}." if others else ""
        echo(f"Loaded {len(articles) - failures} of {counted(len(articles), 'file')}.{skipped}")
        if failures:
            raise Exit(1)

    with_documents(work, data_dir, database_url)


@app.command("list")
def list_articles(data_dir: options.DataDir = None, database_url: options.DatabaseUrl = None) -> None:
    """Print each article's id, status and size in tokens, and what is wrong with it, if anything."""
    from tools.documents.tables import LIBRARY

    async def work(documents: "Documents") -> None:
        if not (entries := await documents.list(LIBRARY)):
            echo("The library is empty. Fill it with: threadkeep library load FOLDER", err=True)
        for entry in entries:
            fields = (entry.id, entry.status, str(entry.tokens or 0), entry.remarks)
            echo("\t".join(map(printable, filter(None, fields))))

    with_documents(work, data_dir, database_url)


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

    with_documents(work, data_dir, database_url)


def progress_printer(name: str) -> "OnProgress":
    """Return a function that prints how far a slow file has been read, whenever that changes."""
    last = None

    async def show(pages: "PagesRead") -> None:
        nonlocal last
        if pages != last:
            echo(printable(f"{name}: {pages}"), err=True)
        last = pages

    return show


def with_documents(
    work: Callable[["Documents"], Awaitable[None]], data_dir: Path | None, url: str | None
) -> None:
    """Open the database and run `work` on its documents."""
    import asyncio

    from assistant.persona import load_persona
    from assistant.service import open_database
    from assistant.settings import load_settings
    from memory.key_info.cache import KeyInfoCache
    from tools.documents.store import Documents

    async def run() -> None:
        settings = load_settings(data_dir=data_dir, database_url=url)
        key_phrases = load_persona(settings.assistant_file).key_phrases
        async with open_database(settings) as database:
            await work(Documents(database, KeyInfoCache(database, key_phrases)))

    asyncio.run(run())
