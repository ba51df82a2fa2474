"""A document's text word for word, one result's worth at a time."""

import json

from memory.errors import NotFound
from memory.llm.tokens import count_tokens, split_spans
from memory.text import ellipsise, quote
from tools.document import Document
from tools.documents.excerpts import Excerpt, whole_documents
from tools.routing.scopes import section_called
from tools.tool import ToolResult

_LISTED_SECTIONS = 40
_TITLE_CHARS = 60
_TAG_TOKENS = 15
_LEAST_TOKENS = 20


def part_of(document: Document, section: str) -> Excerpt:
    """Return the section with this number or title or, without one, the whole document."""
    if not section:
        return whole_documents([document])[0]
    if found := section_called(section[: 10 * _TITLE_CHARS], document):
        return found
    outline = sorted(document.content.outline, key=lambda each: each.level)[:_LISTED_SECTIONS]
    titles = "; ".join(ellipsise(each.title, _TITLE_CHARS) for each in outline) or "none"
    raise NotFound(f"section: the document has no such section. It has: {titles}", code="section_not_found")


def text_page(part: Excerpt, max_tokens: int, remark: str = "") -> ToolResult:
    """Return as much of a span's start as fits, and say how to get the rest."""
    text = part.document.content.text
    room = max_tokens - count_tokens(remark + _how_to_go_on(part, part.end)) - _TAG_TOKENS
    _, end = next(split_spans(text, max(room, _LEAST_TOKENS), part.start, part.end), (part.start, part.end))
    page, is_complete = part.at(part.start, end), end == part.end
    lines = (remark, "" if is_complete else _how_to_go_on(part, end), quote("document", page.text))
    # The result holds the words already, so its source does not repeat them.
    source = {name: value for name, value in page.citation(None).items() if name != "quote"}
    details = {"complete": is_complete, "next_start": None if is_complete else end}
    return ToolResult("\n".join(filter(None, lines)), [source], details)


def _how_to_go_on(part: Excerpt, start: int) -> str:
    arguments = json.dumps({"document": part.document.id, "start": start}, ensure_ascii=False)
    return f"It goes on to character {part.end}. For the next part, call get_document_text with {arguments}."
