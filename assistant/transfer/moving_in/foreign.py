"""The form that every product's history is read into, and what the readers share."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from memory.messages.log import NewMessage
from memory.store.tables import Role

ATTACHMENT = "attachment"
"""A file's text is stored as a result of this tool: it can be recalled, but never passes for the user's."""


class Omission(StrEnum):
    """What an import leaves out, in the words of its report."""

    BRANCH = "messages of abandoned branches"
    HIDDEN = "hidden and system messages"
    REASONING = "reasoning"
    TOOL = "tool steps"
    FILE = "pictures and files"
    EMPTY = "empty conversations"
    EXPIRED = "expired memories"
    OWNERLESS = "messages of no user"
    UNKNOWN = "parts of an unknown kind"


Omissions = Counter[Omission]


@dataclass(frozen=True, slots=True)
class ForeignConversation:
    id: str
    title: str
    account: str | None = None
    """Whose it is in the other product, if the export says."""
    holds_memories: bool = False
    """Memories come in any order, and a later export may reword one."""


@dataclass(frozen=True, slots=True)
class ForeignMessage:
    conversation: ForeignConversation
    id: str
    role: Role
    text: str
    sent_at: datetime | None
    name: str | None = None
    attached_to: str | None = None
    """The id of the message that a file came with, and is deleted with."""

    def for_log(self) -> NewMessage:
        return NewMessage(self.id, self.role, self.text, self.name, self.sent_at, reply_to=self.attached_to)


def _in_utc(moment: datetime | None) -> datetime | None:
    """Drop a time's offset, which is that of the product's server and says nothing about the user."""
    if moment and not 1970 < moment.year < 9999:
        raise ValueError("the year is out of range")
    return moment and (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))


Time = Annotated[datetime | None, BeforeValidator(lambda given: given or None), AfterValidator(_in_utc)]


class Exported(BaseModel):
    """A part of an export. A null stands for a missing field, and unknown fields are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None}


def path_to(last: str | None, parents: Mapping[str, str | None]) -> list[str]:
    """Return the ids from the root of a tree of messages down to `last`. A cycle ends the walk."""
    path: dict[str, None] = {}
    while last and last in parents and last not in path:
        path[last] = None
        last = parents[last]
    return list(reversed(path))


def paragraphs(texts: Iterable[str]) -> str:
    """Join the texts that are not blank."""
    return "\n\n".join(text for text in texts if text.strip())


def file_mark(name: str, omitted: Omissions) -> str:
    """Count a file as left out, and return what stands for it in its message."""
    omitted[Omission.FILE] += 1
    return f"[not imported: {name or 'a file'}]"


def short_hash(text: str) -> str:
    """Return an id for something that has only a name or a text."""
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()
