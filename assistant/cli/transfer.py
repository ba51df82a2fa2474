"""The commands `threadkeep export` and `threadkeep import`."""

import asyncio
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from assistant.cli import options
from memory.errors import InvalidInput, NotFound, StorageError, ThreadkeepError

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
    "too old": "left out as older than retention allows",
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
        Argument(exists=True, allow_dash=True, help="A file, a zip, a folder, or - for standard input."),
    ],
    user: Annotated[str | None, Option(help="The owner, unless the file names its own.")] = None,
    conversation: Annotated[
        str | None, Option(help="Where a list of messages goes.", show_default="the file's name")
    ] = None,
    undelete: Annotated[
        bool, Option("--undelete", help="Let an export bring back messages that were deleted here.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Go on, whatever upkeep is estimated to cost.")] = False,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
    model: options.ModelName = None,
    cheap_model: options.CheapModelName = None,
    api_base: options.ApiBase = None,
    context_tokens: options.ContextTokens = None,
) -> None:
    """Import an export of Threadkeep, ChatGPT, Claude or mem0, or messages in OpenAI's format.

    The models are not called. Name the server's, so that the cost of their work is estimated rightly.
    """
    from assistant.cli.moving_in import move_in
    from assistant.settings import load_settings
    from assistant.transfer.files import import_from
    from assistant.transfer.moving_in.history import read_history
    from assistant.transfer.sources import ForeignSource, open_source

    settings = load_settings(
        data_dir=data_dir,
        database_url=database_url,
        model=model,
        cheap_model=cheap_model,
        api_base=api_base,
        context_tokens=context_tokens,
    )
    is_piped = file == _STANDARD_STREAM
    with ExitStack() as stack:
        with _importing_nothing():
            source = stack.enter_context(open_source(None if is_piped else file))
            if not isinstance(source, ForeignSource):
                name = conversation or ("imported" if is_piped else file.stem)
                # A cancelled write runs on to its commit, whereas the end of the process rolls it back.
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                _report("Imported", asyncio.run(import_from(settings, source, user, name, undelete=undelete)))
                return
            if conversation:
                raise InvalidInput("--conversation: this export names its own conversations.")
            history = stack.enter_context(read_history(source.name, source.files, user))
        counts = move_in(settings, history, undelete=undelete, confirmed=yes, can_ask=not is_piped)
    _report("Imported", counts)


@contextmanager
def _importing_nothing() -> Iterator[None]:
    """Add to the block's errors that they have left the database as it was."""
    try:
        yield
    except ThreadkeepError as error:
        raise ThreadkeepError(f"{error.message}\nNothing was imported.") from None


def _report(verb: str, counts: Counter[str]) -> None:
    listed = ", ".join(f"{label}: {counts[name]:,}" for name, label in _COUNT_LABELS.items() if counts[name])
    print(f"{verb} {listed or 'nothing'}.", file=sys.stderr)
