"""The titles that conversations were given, by their owner or in the product that they came from."""

import re
from collections.abc import Callable

from sqlmodel import Session, col, select, update

from memory.derived.erasure_rules import Erasure, erasure_rule
from memory.derived.written_titles import WrittenTitle
from memory.errors import NotFound
from memory.key_info.values import keywords
from memory.messages.log import require_conversation
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Conversation, Message

MAX_TITLE_CHARS = 200
_WORD_START_CHARS = 5
"""Words are compared by their start, so that "allergy" in a title matches "allergic"."""
_MESSAGES_A_READ = 100


def rename_conversation(session: Session, owner: str, conversation: str, title: str) -> None:
    """Give a conversation a title. An empty one takes the given title away."""
    if lock_owner_if_any(session, owner) is None:
        raise NotFound(f"There is no conversation {conversation!r}.")
    require_conversation(session, owner, conversation).title = title or None


def drop_titles(session: Session, owner_pk: int, tells: Callable[[str], bool]) -> None:
    """Drop each of the owner's given and written titles that `tells` what is being forgotten."""
    titles = select(Conversation.pk, Conversation.title, WrittenTitle.text).outerjoin(WrittenTitle)
    for pk, given, written in session.exec(titles.where(Conversation.owner_pk == owner_pk)).all():
        if given and tells(given):
            session.exec(update(Conversation).filter_by(pk=pk).values(title=None))
        if written and tells(written):
            # The row stays, or the same turns would be given the same title again.
            session.exec(update(WrittenTitle).filter_by(conversation_pk=pk).values(text=None))


@erasure_rule(Conversation)
def _drop_telling_titles(session: Session, erasure: Erasure) -> None:
    """Drop each title with a word that the erased text held, and the rest of its conversation does not."""
    erased = [*erasure.deleted_messages, *erasure.masked_messages]
    deleted = [message.pk for message in erasure.deleted_messages]
    for conversation_pk in {message.conversation_pk for message in erased}:
        conversation = session.get_one(Conversation, conversation_pk)
        if not conversation.title:
            continue
        pks = [message.pk for message in erased if message.conversation_pk == conversation_pk]
        text = "\n".join(session.exec(select(Message.text).where(col(Message.pk).in_(pks)))).casefold()
        words = {*re.findall(r"\w+", conversation.title.casefold()), *keywords(conversation.title)}
        telling = {start for word in words if (start := word[:_WORD_START_CHARS]) in text}
        rest = select(Message).where(
            Message.conversation_pk == conversation_pk, col(Message.pk).not_in(deleted)
        )
        after = 0
        while telling and (
            page := session.exec(
                rest.where(Message.seq > after).order_by(col(Message.seq)).limit(_MESSAGES_A_READ)
            ).all()
        ):
            text, after = "\n".join(each.remembered_text for each in page).casefold(), page[-1].seq
            telling = {start for start in telling if start not in text}
        if telling:
            conversation.title = None
