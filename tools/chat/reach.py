"""Which documents a tool call reaches, and which of them a name means."""

from collections import Counter
from collections.abc import Sequence

from sqlmodel import Session

from memory.errors import InvalidInput
from memory.messages.log import require_conversation
from memory.store.database import Database
from memory.store.owners import find_owner
from memory.store.tables import Owner
from tools.document import Document
from tools.documents.store import Documents
from tools.tool import ToolContext

_LISTED_DOCUMENTS = 20


async def documents_in_reach(
    database: Database, documents: Documents, context: ToolContext
) -> tuple[Owner, Sequence[Document]]:
    """Return a call's owner, and their documents followed by the library's.

    An owner who has stored nothing yet has the key 0, and reaches the library alone.
    """

    def look_up(session: Session) -> tuple[Owner, int | None]:
        name = context.conversation
        conversation_pk = require_conversation(session, context.owner, name).pk if name else None
        return find_owner(session, context.owner) or Owner(pk=0, name=context.owner), conversation_pk

    owner, conversation_pk = await database.read(look_up)
    if context.sees_every_file:
        return owner, await documents.of_every_conversation(owner.name)
    return owner, await documents.visible(owner, conversation_pk)


def document_called(name: str, own: Sequence[Document], argument: str = "document") -> Document:
    """Return the document with this id, or the latest with this file name. Without a name, the latest."""
    by_id = [each for each in own if each.id == name]
    if chosen := by_id or [each for each in own if name in ("", each.filename)]:
        return chosen[-1]
    counts = Counter(each.filename for each in own)
    listed = (each.id if counts[each.filename] > 1 else each.filename for each in own[-_LISTED_DOCUMENTS:])
    names = ", ".join(listed) or "none"
    raise InvalidInput(f"{argument}: the user has no such document. They have: {names}")
