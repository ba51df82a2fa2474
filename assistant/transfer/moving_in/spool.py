"""Holds the messages of an export on disk, from when they are checked until they are stored."""

import pickle
import sqlite3
from collections.abc import Iterator

from assistant.transfer.moving_in.foreign import ForeignMessage

_TABLE = """
    CREATE TABLE message (
        account, conversation, id, time, rank, data, UNIQUE (account, conversation, id)
    )"""
_ADD = """
    INSERT INTO message VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (account, conversation, id) DO UPDATE
    SET time = excluded.time, rank = excluded.rank, data = excluded.data WHERE excluded.time > time"""
_CONVERSATIONS = "SELECT account, conversation FROM message GROUP BY 1, 2 ORDER BY max(time)"
_MESSAGES = "SELECT data FROM message WHERE account = ? AND conversation = ? ORDER BY rank, rowid"


class Spool:
    """Gives messages back once each, with the oldest conversation first, as if they had been said here."""

    def __init__(self) -> None:
        # With no name, SQLite keeps a private file that goes with the process, however that ends.
        self._database = sqlite3.connect("")
        self._database.execute(_TABLE)

    def add(self, message: ForeignMessage) -> None:
        """Keep a message. Of two with one id, the later one stays."""
        conversation = message.conversation
        time = message.sent_at.timestamp() if message.sent_at else 0
        rank = time if conversation.holds_memories else 0
        key = (conversation.account or "", conversation.id, message.id)
        self._database.execute(_ADD, (*key, time, rank, pickle.dumps(message)))

    def __iter__(self) -> Iterator[ForeignMessage]:
        for key in self._database.execute(_CONVERSATIONS):
            for (data,) in self._database.execute(_MESSAGES, key):
                yield pickle.loads(data)

    def close(self) -> None:
        self._database.close()
