"""What a turn makes of files that were sent but are not documents: they are being read, or could not be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from memory.store.tables import Message
from tools.answers.fixed_sentences import fixed_sentence, why_unreadable
from tools.chat.attached_files import FRESH
from tools.document import Content, Document
from tools.documents.catalogue import UploadInfo
from tools.routing.focus import Focus
from tools.routing.scopes import named_documents


def at_hand(uploads: Sequence[UploadInfo], question: Message) -> list[UploadInfo]:
    """Return the uploads that a message could mean: its conversation's, and the owner's recent ones."""
    return [each for each in uploads if each.conversation or question.created_at - each.created_at < FRESH]


def came_with_the_message(upload: UploadInfo, recent: Sequence[Message]) -> bool:
    """Return whether a file was attached to the conversation since its last reply."""
    return upload.conversation is not None and (not recent or upload.created_at > recent[-1].created_at)


@dataclass(frozen=True, slots=True)
class MissingFiles:
    """The files that a message may mean, but that could not be read and have no earlier version."""

    reasons: Sequence[str] = ()
    """A sentence for the user about each."""
    is_surely_meant: bool = False
    is_named: bool = False

    def refusal(self, focus: Focus, own: Sequence[Document], *, is_look_up: bool) -> str | None:
        """Return the whole reply, unless the message can be answered without these files.

        A look-up that names none of them can, if search finds its answer in another file. So can a request
        about several files that were read.
        """
        if not self.is_surely_meant or len(focus.documents) > 1:
            return None
        if is_look_up and own and (focus.documents or not self.is_named):
            return None
        if focus.documents or self.is_named or not own:
            return "\n\n".join(self.reasons)
        advice = fixed_sentence("name_a_file", focus.text, filename=own[-1].filename)
        return "\n\n".join([*self.reasons, advice])


def focus_among(
    own: Sequence[Document],
    uploads: Sequence[UploadInfo],
    question: Message,
    focus_of: Callable[[Sequence[Document]], Focus],
) -> tuple[Focus, MissingFiles]:
    """Decide which documents a message means, when "this" may also be a file that could not be read."""
    in_use = {each.id: each for each in own}
    errors = {each.id: each.error for each in uploads if each.error}
    stand_ins = {
        each.id: replace(in_use.get(each.id) or _empty(each, -number, question), created_at=each.created_at)
        for number, each in enumerate(uploads, 1)
        if each.error
    }
    focus = focus_of(list((in_use | stand_ins).values()))
    missing = [each for each in focus.documents if each.id not in in_use]
    reasons = []
    for each in missing:
        why = why_unreadable(errors[each.id].code, errors[each.id].message, focus.text)
        reasons.append(fixed_sentence("unreadable", focus.text, filename=each.filename, why=why))
    if missing and not focus.explicit:
        return focus_of(own), MissingFiles(reasons)
    focus = replace(focus, documents=[in_use[each.id] for each in focus.documents if each.id in in_use])
    return focus, MissingFiles(reasons, bool(missing), is_named=bool(named_documents(focus.text, missing)))


def _empty(upload: UploadInfo, pk: int, question: Message) -> Document:
    conversation_pk = question.conversation_pk if upload.conversation else None
    return Document(pk, question.owner_pk, upload.id, upload.filename, "", 0, Content(""), conversation_pk)
