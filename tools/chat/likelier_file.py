"""Finding the file that a count or a list is about, when the message does not say and the latest is not."""

from dataclasses import replace

from tools.answers.strategies import find
from tools.chat.routed_message import RoutedMessage
from tools.document import Document
from tools.documents.excerpts import whole_documents
from tools.routing.focus import rivals_of
from tools.routing.scopes import stems_in

_WITH_A_SUBJECT = ("count", "list", "topic")


async def likelier_file(routed: RoutedMessage) -> Document | None:
    """Return another file in which search finds the message's subject, if the latest was only a guess.

    Search finds something in most long texts, so the latest yields to a file with the subject's very words.
    """
    focus, run, route = routed.focus, routed.run, routed.run.route
    if not (focus.is_guess and len(focus.documents) == 1 and route.intent in _WITH_A_SUBJECT):
        return None
    latest = focus.documents[0]
    if focus.earlier or route.unit or not (rivals := rivals_of(latest, routed.known.own, routed.recent)):
        return None
    everywhere = replace(run, scopes=whole_documents([*rivals, latest]))
    found = (await find.search(everywhere, find.FIND_TOKENS, only_relevant=True)).passages
    if not found or found[0].document.pk == latest.pk:
        return None
    subject = stems_in(route.subject or "")
    if subject and subject <= stems_in(found[0].text) and not _was_just_cited(latest, routed):
        return found[0].document
    return None if await find.has_clear_match(run) else found[0].document


def _was_just_cited(document: Document, routed: RoutedMessage) -> bool:
    sources = routed.recent[-1].sources if routed.recent else ()
    return any(each.get("document") == document.id and each.get("matched", True) for each in sources)
