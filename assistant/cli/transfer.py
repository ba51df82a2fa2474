"""The commands `threadkeep export` and `threadkeep import`."""

import asyncio
import signal
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from assistant.cli import options
from memory.errors import NotFound, StorageError, ThreadkeepError

_STANDARD_STREAM = Path("-")
_COUNT_LABELS = {
    "owner": "owners",
    "conversation": "conversations",
    "message": "messages",
    "summary": "summaries",
    "fact_statement": "key info",
    "document": "documents",
    "known": "stored already",
    "deleted": "left out as deleted",
}


def export(
    file: Annotated[Path, Argument(help="A new file, or - for standard output.")],
    user: Annotated[str | None, Option(help="The one owner to export.", show_default="everything")] = None,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Write conversations, key info, summaries and documents as JSON lines. The server may be running."""
    from assistant.settings import load_settings
    from assistant.transfer.files import export_to, private_file
    from memory.store.address import parse_url, sqlite_file

    settings = load_settings(data_dir=data_dir, database_url=database_url)
    # Opening a mistyped path would make an empty database, and its export would pass for a backup.
    if (database := sqlite_file(parse_url(settings.database))) and not database.exists():
        raise NotFound(f"There is no database at {database}.")
    try:
        with nullcontext(sys.stdout.buffer) if file == _STANDARD_STREAM else private_file(file) as output:
            counts = asyncio.run(export_to(settings, output, user))
    except OSError as error:
        raise StorageError(f"Cannot write {file}: {error.strerror}.") from None
    _report("Exported", counts)


def import_(
    file: Annotated[
        Path,
        Argument(exists=True, dir_okay=False, allow_dash=True, help="The file, or - for standard input."),
    ],
    user: Annotated[str | None, Option(help="The owner of a list of messages.")] = None,
    conversation: Annotated[
        str | None, Option(help="Where a list of messages goes.", show_default="the file's name")
    ] = None,
    undelete: Annotated[
        bool, Option("--undelete", help="Let an export bring back messages that were deleted here.")
    ] = False,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Import an export, or messages in OpenAI's format. If any part fails, nothing is imported."""
    from assistant.settings import load_settings
    from assistant.transfer.files import import_from

    settings = load_settings(data_dir=data_dir, database_url=database_url)
    is_piped = file == _STANDARD_STREAM
    name = conversation or ("imported" if is_piped else file.stem)
    # A cancelled write runs on to its commit, whereas the end of the process rolls it back.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        with nullcontext(sys.stdin.buffer) if is_piped else file.open("rb") as source:
            counts = asyncio.run(import_from(settings, source, user, name, undelete=undelete))
    except ThreadkeepError as error:
        raise ThreadkeepError(f"{error.message}\nNothing was imported.") from None
    _report("Imported", counts)


def _report(verb: str, counts: Counter[str]) -> None:
    listed = ", ".join(f"{label}: {counts[name]:,}" for name, label in _COUNT_LABELS.items() if counts[name])
    print(f"{verb} {listed or 'nothing'}.", file=sys.stderr)
