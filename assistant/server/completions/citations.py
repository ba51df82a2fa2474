"""A reply's sources as OpenAI's `url_citation`s."""

from assistant.server.completions.reply_stream import ReplyEnd
from memory.llm.model import Json
from memory.store.citations import cited_document


def url_citations(ending: ReplyEnd) -> list[Json]:
    """Return the cited documents that have a URL.

    Each spans the source's first mark, such as [1], or the whole reply if that has none.
    """
    links = []
    for source in ending.stored.get("sources", ()):
        if cited_document(source) and source.get("url") and source.get("matched", True):
            start = ending.text.find(mark := f"[{source['number']}]")
            start, end = (start, start + len(mark)) if start >= 0 else (0, len(ending.text))
            link = {"url": source["url"], "title": source["title"] or source["filename"]}
            links.append(link | {"start_index": start, "end_index": end})
    return links
