"""The `threadkeep reread` command."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, echo

from assistant.cli import options
from assistant.cli.control_characters import printable
from assistant.cli.library import progress_printer, with_documents
from memory.errors import InvalidInput, NotFound, TooLarge
from memory.text import counted

if TYPE_CHECKING:
    from tools.documents.store import Documents


def reread(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    user: Annotated[str | None, Option(help="Read only this owner's documents.")] = None,
    library: Annotated[bool, Option("--library", help="Read only the library's documents.")] = False,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Read documents again from their files, as after an upgrade or after installing OCR.

    Without ids, it reads every document that today's readers have not read yet.
    """
    from tools.documents.tables import LIBRARY

    if (user and library) or (ids and not (user or library)):
        raise InvalidInput("Say whose documents to read with either --user or --library.")
    only = LIBRARY if library else user

    async def work(documents: "Documents") -> None:
        chosen = [(only, id) for id in ids] if ids and only else await documents.outdated(only)
        failures = 0
        for owner, id in chosen:
            name = printable(id if only else f"{owner} {id}")
            try:
                await documents.read_again(owner, id)
                await documents.finish_reading(owner, id, progress_printer(name))
            except (InvalidInput, TooLarge, NotFound) as error:
                failures += 1
                echo(f"{name}: {printable(error.message)}", err=True)
            else:
                warnings = [each.warning for each in await documents.list(owner, id) if each.warning]
                echo(printable(". ".join([f"{name}: read", *warnings])))
        echo(f"Read {len(chosen) - failures} of {counted(len(chosen), 'document')} again.")
        if not ids and (count := await documents.count_without_files(only)):
            echo(
                f"Documents that were stored before files were kept, and must be uploaded again: {count:,}",
                err=True,
            )
        if failures:
            raise Exit(1)

    with_documents(work, data_dir, database_url)
