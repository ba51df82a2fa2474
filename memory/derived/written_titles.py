"""The titles that upkeep has written, each of which goes when the text that it was written from does."""

from sqlmodel import Session, SQLModel, col, delete

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.store.tables import belongs_to


class WrittenTitle(SQLModel, table=True):
    """What came of reading a conversation's opening for a title. A title that a person gave goes first."""

    __tablename__ = "written_title"

    conversation_pk: int = belongs_to("conversation", primary_key=True, index=False)
    text: str | None = None
    """None if the opening had no subject, or the title told a fact that has been forgotten."""
    through_turn: int
    """The last turn that was read."""
    is_final: bool = False
    """There is a title, or so much has been read that further turns are not tried."""


def drop_written_title(session: Session, conversation_pk: int, changed_turn: int) -> None:
    """Drop a conversation's written title if it was written from `changed_turn`."""
    rests_on_it = col(WrittenTitle.through_turn) >= changed_turn
    session.exec(
        delete(WrittenTitle).where(col(WrittenTitle.conversation_pk) == conversation_pk, rests_on_it)
    )


@erasure_rule(WrittenTitle)
def _drop_titles_of_erased_turns(session: Session, erasure: Erasure) -> None:
    """A model may have put the text in other words, so the title goes whatever it says."""
    first_turns: dict[int, int] = {}
    for each in (*erasure.deleted_messages, *erasure.masked_messages):
        first_turns[each.conversation_pk] = min(each.turn, first_turns.get(each.conversation_pk, each.turn))
    for conversation_pk, turn in first_turns.items():
        drop_written_title(session, conversation_pk, turn)
