"""What a model's finished reply rests on, and what code must add to it about that."""

from assistant.chat.partial_reply import PartialReply
from tools.answers.fixed_sentences import fixed_sentence
from tools.answers.steps.query_results import missing_queries
from tools.chat.document_context import DocumentContext


def cite(reply: PartialReply, from_documents: DocumentContext) -> None:
    """Keep only the sources that the reply rests on, and record what it says that they do not support."""
    history = reply.history
    from_tools = [source for call in history.calls for source in call.sources]
    shown = reply.sources + from_tools
    reply.sources = from_documents.cite(reply.text, shown)
    computed = [{"text": call.text} for call in history.calls if call.name == "query_table"]
    if any(each["kind"] == "document" for each in reply.sources) and (
        unsupported := from_documents.unsupported(reply.text, history.question, shown + computed)
    ):
        reply.details["unsupported"] = unsupported


def notes_on_sources(reply: PartialReply, from_documents: DocumentContext) -> list[str]:
    """Return what code adds below a model's reply: the queries that it rests on, and what it did not see."""
    notes = [*missing_queries(reply.text, reply.sources), *from_documents.gaps_behind(reply.sources)]
    if _rests_on_a_sample(reply, from_documents):
        notes.append(fixed_sentence("sample", reply.history.question.visible_text))
    return notes


def _rests_on_a_sample(reply: PartialReply, from_documents: DocumentContext) -> bool:
    """Return whether the reply draws on some of many equal matches, and no tool has read further."""
    is_cited = any(each.get("matched") for each in reply.sources)
    return from_documents.is_sample and is_cited and not reply.history.calls
