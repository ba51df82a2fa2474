"""A chat message once it has been routed: which files it means, and what it asks of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from memory.llm.tokens import clip_middle, count_tokens
from memory.search.recall import Recall
from memory.store.tables import Message, Owner
from tools.answers.answerer import Question
from tools.answers.run import Run
from tools.chat.unread_uploads import MissingFiles
from tools.document import Document
from tools.documents.catalogue import UploadInfo
from tools.routing.focus import Focus
from tools.routing.meaning import MeaningReader

_EARLIER_TOKENS = 100


class KnownFiles(NamedTuple):
    """The files that a turn knows of."""

    visible: Sequence[Document]
    own: Sequence[Document]
    """Those of `visible` that are not the library's."""
    uploads: Sequence[UploadInfo]
    """Those that are being read, or could not be."""


@dataclass(frozen=True, slots=True)
class RoutedMessage:
    message: Message
    recent: Sequence[Message]
    known: KnownFiles
    focus: Focus
    missing: MissingFiles
    run: Run
    """Holds the route and the scopes. It has no scopes if the message is about no document."""
    may_run: bool
    """False if the message gets passages whatever it asks, so that no model is called for it here."""


def question_in(focus: Focus) -> Question:
    """Return the question that a strategy is asked for a message."""
    earlier = clip_middle(focus.earlier.visible_text, _EARLIER_TOKENS) if focus.earlier else None
    query = focus.earlier_query if count_tokens(focus.earlier_query or "") <= _EARLIER_TOKENS else None
    return Question(focus.text, focus.documents, within=focus.body, earlier=earlier, earlier_query=query)


def reader_for(recall: Recall, owner: Owner, message: Message) -> MeaningReader:
    """Return a reader that shares its encoding of the message with the rest of the turn."""
    return MeaningReader(recall.encoder_sharing(owner.name, message.visible_text))
