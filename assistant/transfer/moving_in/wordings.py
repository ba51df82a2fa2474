"""The wordings that a memory has had in earlier imports. Each is a message, with a numbered id."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlmodel import Session, col, select

from memory.messages.log import deleted_ids, find_conversation
from memory.store.tables import Message


@dataclass(slots=True)
class Wordings:
    stored: list[Message] = field(default_factory=list)
    free_ids: list[str] = field(default_factory=list)
    """The ids of the wordings that were deleted, and then the next unused one."""

    @property
    def is_erased(self) -> bool:
        """Whether a wording was deleted or a fact in one forgotten, which another would bring back."""
        return len(self.free_ids) > 1 or any(each.hidden for each in self.stored)

    def cover(self, text: str, written_at: datetime | None) -> bool:
        """Return whether a wording adds nothing. One with a later time may return to earlier words."""
        if written_at is None:
            return any(each.text == text for each in self.stored)
        last = max(self.stored, key=lambda each: each.seq)
        return written_at <= last.created_at or text == last.text


def find_wordings(session: Session, owner: str, conversation: str, ids: Sequence[str]) -> dict[str, Wordings]:
    """Return the wordings of each of these memories, by its id in the export."""
    row = find_conversation(session, owner, conversation)
    found = {id: Wordings() for id in ids}
    asked, number = ids, 1
    while asked:
        numbered = {f"{id}-wording-{number}" if number > 1 else id: id for id in asked}
        chosen = select(Message).where(col(Message.id).in_(numbered))
        messages = session.exec(chosen.where(Message.conversation_pk == row.pk)) if row else ()
        stored = {each.id: each for each in messages}
        for message_id, id in numbered.items():
            if message_id in stored:
                found[id].stored.append(stored[message_id])
            else:
                found[id].free_ids.append(message_id)
        used = stored.keys() | deleted_ids(session, owner, conversation, numbered)
        asked, number = [numbered[each] for each in used], number + 1
    return found
