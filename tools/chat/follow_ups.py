"""What a reply notes for the next message, which may say only "and pending?" or "summarise it"."""

from memory.intents.intent import is_small_talk
from memory.llm.model import Json
from memory.search.recall import Recall
from tools.chat.document_context import DocumentContext
from tools.chat.routed_message import RoutedMessage
from tools.routing.focus import repeatable_in
from tools.routing.routes import REPEATABLE_INTENTS


async def for_the_next_turn(recall: Recall, context: DocumentContext, routed: RoutedMessage) -> Json:
    """Return the details that `focus_of` reads: the file that was picked, and the question to ask again."""
    focus = routed.focus
    noted: Json = {"picked": focus.documents[0].id} if focus.is_picked and focus.documents else {}
    if repeatable := _repeatable(context, routed) or await _left_open(recall, routed):
        noted["repeatable"] = repeatable
    return noted


def _repeatable(context: DocumentContext, routed: RoutedMessage) -> Json | None:
    route, focus = routed.run.route, routed.focus
    is_query = context.details.get("strategy") == "query"
    if not (route.intent in REPEATABLE_INTENTS or route.repeatable_part or is_query):
        return None
    # A query may have found its table in another file than the latest.
    queried = [source["document"] for source in context.sources if "query" in source]
    documents = list(dict.fromkeys(queried or (each.id for each in context.asked_of or focus.documents)))
    return {"id": (focus.earlier or routed.message).id, "documents": documents}


async def _left_open(recall: Recall, routed: RoutedMessage) -> Json | None:
    """Return the last reply's question if the message is only a "thanks", which changes no subject."""
    if not ((repeatable := repeatable_in(routed.recent)) and routed.focus.text):
        return None
    return (
        repeatable if is_small_talk(await recall.intents(routed.run.owner.name, routed.focus.text)) else None
    )
