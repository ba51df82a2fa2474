"""Reads and checks a whole export of another product, before any of it is stored."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from typing import IO, Any

from assistant.access.owners import valid_owner
from assistant.transfer.entries import errors_at
from assistant.transfer.message_lists import ID
from assistant.transfer.moving_in import chatgpt, claude, mem0
from assistant.transfer.moving_in.archives import NamedFile, unzipping
from assistant.transfer.moving_in.foreign import ForeignMessage, Omission, Omissions
from assistant.transfer.moving_in.records import PAGE_KEY, first_keys, read_records
from assistant.transfer.moving_in.spool import Spool
from memory.errors import InvalidInput, StorageError
from memory.messages.log import MAX_MESSAGE_CHARS

_READERS: dict[str, Callable[[Any, Omissions], Iterator[ForeignMessage]]] = {
    "mapping": chatgpt.read_conversation,
    "chat_messages": claude.read_conversation,
    "conversations_memory": claude.read_memories,
    "project_memories": claude.read_memories,
    "memory_files": claude.read_memories,
    "prompt_template": claude.read_project,
    "memory": mem0.read_memory,
}
"""The reader of each kind of record, by a key that only that kind has."""
_MANIFEST_KEY = "data_files"
_MESSAGE_LIST_KEYS = ("messages", "content")


def is_foreign(head: bytes) -> bool:
    """Return whether a JSON file that starts with these bytes comes from one of the products."""
    keys = first_keys(head)
    return keys.isdisjoint(_MESSAGE_LIST_KEYS) and not keys.isdisjoint({*_READERS, PAGE_KEY, _MANIFEST_KEY})


class History:
    """The checked messages of an export, each with the owner that it goes to."""

    def __init__(self, spool: Spool, owner: str | None) -> None:
        self._spool, self._owner = spool, owner
        self._accounts: set[str] = set()
        self._has_user_ids = False
        self.omitted = Omissions()
        self.size = 0

    def __iter__(self) -> Iterator[tuple[str, ForeignMessage]]:
        for message in self._spool:
            if owner := self._owner or message.conversation.account:
                yield owner, message

    def read(self, name: str, file: IO[bytes]) -> None:
        """Add the records of one JSON file. An error names the file and the record."""
        records, end = read_records(file), object()
        for number in count(1):
            with errors_at(f"{name}, record {number}"), unzipping():
                if (record := next(records, end)) is end:
                    return
                page = record.get(PAGE_KEY) if isinstance(record, dict) else None
                for each in page if isinstance(page, list) else [record]:
                    self._add_record(each if isinstance(each, dict) else {})

    def check_owners(self) -> None:
        """Raise unless there are messages, and it is clear whose they are."""
        if self._owner and len(self._accounts) > 1:
            raise InvalidInput(
                f"--user: this is the history of {len(self._accounts):,} people, which must not be mixed. "
                "Without --user, each becomes an owner under their id in the export."
            )
        if not (self.size or self.omitted[Omission.OWNERLESS]):
            raise InvalidInput("Found no conversations or memories of ChatGPT, Claude or mem0.")
        # Nobody knows their account's id at Claude, whereas mem0's ids are the operator's own.
        if not (self._owner or self._has_user_ids or len(self._accounts) > 1):
            raise InvalidInput("Name the owner of this history with --user.")

    def _add_record(self, record: dict[str, Any]) -> None:
        if _MANIFEST_KEY in record:
            raise InvalidInput(
                "this only lists the export's files. Download them into a folder, and import that."
            )
        if not (reader := next((_READERS[key] for key in _READERS if key in record), None)):
            self.omitted[Omission.UNKNOWN] += 1
            return
        messages = [each for each in reader(record, self.omitted) if each.text.strip()]
        if not messages and reader in (chatgpt.read_conversation, claude.read_conversation):
            self.omitted[Omission.EMPTY] += 1
        for message in messages:
            self._add_message(message)

    def _add_message(self, message: ForeignMessage) -> None:
        conversation = message.conversation
        if account := conversation.account:
            self._accounts.add(account if self._owner else valid_owner(account, "its user"))
            self._has_user_ids |= conversation.id == mem0.CONVERSATION
        elif not self._owner:
            self.omitted[Omission.OWNERLESS] += 1
            return
        for piece in _pieces(message):
            with errors_at("id"):
                ID.validate_python(conversation.id)
                ID.validate_python(piece.id)
            self._spool.add(piece)
            self.size += 1


@contextmanager
def read_history(name: str, files: Iterable[NamedFile], owner: str | None) -> Iterator[History]:
    """Read the files of the export `name`. Without `owner`, the export must say whose history it is."""
    with closing(Spool()) as spool:
        history = History(spool, owner and valid_owner(owner, "--user"))
        try:
            for file in _naming_errors(name, files):
                history.read(*file)
        except (OSError, sqlite3.OperationalError) as error:
            raise StorageError(f"Cannot read {name} into the temporary folder: {error}.") from None
        history.check_owners()
        yield history


def _naming_errors(name: str, files: Iterable[NamedFile]) -> Iterator[NamedFile]:
    with errors_at(name), unzipping():
        yield from files


def _pieces(message: ForeignMessage) -> Iterator[ForeignMessage]:
    """Yield a message, in several pieces if it is longer than a message may be."""
    for number, start in enumerate(range(0, len(message.text), MAX_MESSAGE_CHARS), 1):
        id = f"{message.id}-part-{number}" if start else message.id
        yield replace(message, id=id, text=message.text[start : start + MAX_MESSAGE_CHARS])
