"""Finding the file that a count or a list is about, when the message does not say and the latest is not."""

from dataclasses import replace
from datetime import timedelta

from tools.answers.strategies import find
from tools.chat.routed_message import RoutedMessage
from tools.document import Document
from tools.documents.excerpts import whole_documents
from tools.routing.scopes import stems_in

_WITH_A_SUBJECT = ("count", "list", "topic")
_SENT_TOGETHER = timedelta(minutes=10)


async def likelier_file(routed: RoutedMessage) -> Document | None:
    """Return another file in which search finds the message's subject, if the latest was only a guess.

    Search finds something in most long texts, so the latest yields to a file with the subject's very words.
    """
    focus, run, route = routed.focus, routed.run, routed.run.route
    if not (focus.is_guess and len(focus.documents) == 1 and route.intent in _WITH_A_SUBJECT):
        return None
    latest = focus.documents[0]
    if focus.earlier or route.unit or not (rivals := _rivals(latest, routed)):
        return None
    everywhere = replace(run, scopes=whole_documents([*rivals, latest]))
    found = (await find.search(everywhere, find.FIND_TOKENS, only_relevant=True)).passages
    if not found or found[0].document.pk == latest.pk:
        return None
    subject = stems_in(route.subject or "")
    if subject and subject <= stems_in(found[0].text) and not _was_just_cited(latest, routed):
        return found[0].document
    return None if await find.has_clear_match(run) else found[0].document


def _rivals(latest: Document, routed: RoutedMessage) -> list[Document]:
    """Return the user's other files. If the latest came with the message, only those that came with it."""
    others = [each for each in routed.known.own if each.pk != latest.pk]
    last_reply_at = routed.recent[-1].created_at if routed.recent else None
    if not latest.created_at or (last_reply_at and latest.created_at < last_reply_at):
        return others
    since = max(filter(None, (last_reply_at, latest.created_at - _SENT_TOGETHER)))
    return [each for each in others if each.created_at and each.created_at > since]


def _was_just_cited(document: Document, routed: RoutedMessage) -> bool:
    sources = (routed.recent[-1].details or {}).get("sources", ()) if routed.recent else ()
    return any(each.get("document") == document.id and each.get("matched", True) for each in sources)
