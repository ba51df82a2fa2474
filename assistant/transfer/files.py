"""Exports to a file and imports from one, using the database that the settings name."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from assistant.access.owners import valid_owner
from assistant.persona import load_persona
from assistant.service import open_database
from assistant.settings import Settings
from assistant.transfer.entries import read_entries
from assistant.transfer.exporting import write_export
from assistant.transfer.message_lists import import_lists
from assistant.transfer.restoring import restore_export
from memory.errors import Conflict, InvalidInput, NotFound
from memory.key_info.cache import KeyInfoCache
from memory.key_info.capture.secrets import mask_cards
from memory.messages.log import MessageLog
from memory.store.database import Database
from memory.store.files import whole_file


async def export_to(settings: Settings, file: IO[bytes], owner: str | None = None) -> Counter[str]:
    """Export one owner's data, or everything. Returns the number of rows by table."""
    async with open_database(settings) as database:
        return await database.read_once(write_export, file, owner)


async def import_from(
    settings: Settings, file: IO[bytes], owner: str | None, conversation: str, *, undelete: bool = False
) -> Counter[str]:
    """Import an export or a list of messages in one transaction, and return counts of what it held.

    `owner` and `conversation` are only for message lists, and `undelete` only for exports.
    """
    entries = read_entries(file)
    if (first := next(entries, None)) is None:
        raise InvalidInput("The file is empty.")
    is_export = isinstance(first.value, dict) and "threadkeep_export" in first.value
    if is_export and owner:
        raise InvalidInput("--user: an export names its own owners.")
    if not is_export and not owner:
        raise InvalidInput(
            "This is no Threadkeep export. For a list of messages, name their owner with --user."
        )
    async with open_database(settings) as database:
        if not owner:
            return await database.write_once(restore_export, first, entries, undelete=undelete)
        log = open_log(settings, database)
        return await database.write_once(
            import_lists, log, chain([first], entries), valid_owner(owner, "--user"), conversation
        )


def open_log(settings: Settings, database: Database) -> MessageLog:
    """Return a log that treats messages as a server with these settings would."""
    key_info = KeyInfoCache(database, load_persona(settings.assistant_file).key_phrases)
    return MessageLog(database, key_info, mask_cards if settings.mask_cards else None, settings.time_zone)


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a new file that only its owner can read, and that appears once it is whole and on disk."""
    if not path.parent.is_dir():
        raise NotFound(f"There is no folder {path.parent}.")
    try:
        with whole_file(path) as temporary, temporary.open("wb") as file:
            yield file
    except FileExistsError:
        raise Conflict(f"{path} exists already. Name another file.") from None
