"""Deciding whether a chat message is about a document, and which one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from memory.language.patterns import any_of
from memory.language.sentences import sentences
from memory.llm.tokens import clip, clip_middle
from memory.store.tables import Message
from memory.text import Span
from tools.document import Document
from tools.routing.router import ENTRIES, SPEAKS_OF_TEXT, route
from tools.routing.routes import COUNTED_INTENTS, Route
from tools.routing.scopes import (
    how_many_meant,
    may_name_a_section,
    named_documents,
    named_section,
    points_at_a_document,
)

MAX_DOCUMENTS = 20
_FOCUS_MESSAGES = 6
_NAMING_MESSAGES = 40
_NAMING_CHARS = 2000
_SECTION_CANDIDATES = 3
_EDGE_CHARS = 600
_OWN_TEXT_CHARS = 400
_LONG_AGO = datetime.min.replace(tzinfo=UTC)

_SOMEONE_SAID = (
    r"(?:I|we|you)(?:'ve| have| had)? (?:just )?(?:said|told|talked|discussed|asked|wrote|mentioned)\b"
)
_ABOUT_THE_CHAT = any_of(
    rf"\b(?:our|this) (?:\w+ )?(?:conversation|chat|thread)s?\b|\bour discussion\b|\bwhat {_SOMEONE_SAID}"
    r"|(?:我们的?|这[次段])(?:对话|聊天)"
)
_MAYBE_THE_CHAT = any_of(
    rf"\b(?:the|that) (?:\w+ )?(?:conversation|chat|thread)\b|\bso far\b|\b{_SOMEONE_SAID}"
    r"|对话|聊天|(?:我|我们|你)(?:刚才|之前|刚刚)?(?:说|聊|讨论|提到)"
)
_REQUEST = any_of(
    r"\b(?:I(?:'d| would)? (?:want|need|like|wonder)|(?:can|could|may) (?:I|we) (?:get|have|see))\b"
    r"|[帮给替为]我|告诉我|我(?:想|要|需要)"
)
_PERSONAL = any_of(r"\b(?:I|my|mine|we|our|ours|your)\b|\b(?:do|did|have) you\b|我|你的")
_WORK_ON_THIS = any_of(
    r"\b(?:explain|translate|review|proofread|analy[sz]e|think (?:of|about)) (?:this|it)"
    r"(?:\W*$| (?:to|into|for|please)\b)|(?:解释|翻译|分析|点评)(?:一下)?(?:这个|它)?\W*$"
)
_OWN_TEXT = re.compile(r"[:：\n]\s*\S.{40}", re.DOTALL)
_ASKS = any_of(
    r"[?？]$|^(?:please|summari[sz]e|list|count|find|extract|explain|tell|give|compare|tl;?dr)\b"
    r"|^(?:请|帮我|总结|概括|列出|统计)"
)


@dataclass(frozen=True, slots=True)
class Focus:
    """What a message asks, and the owner's documents that it most likely means."""

    text: str
    documents: Sequence[Document]
    explicit: bool
    """Whether the message names them, points at them or is one of them."""
    current: bool = True
    """Whether they were attached or used within the last few messages."""
    body: Span | None = None
    """For a message that is itself the document, the part that is not the question."""


def focus_of(question: Message, recent: Sequence[Message], own: Sequence[Document], max_tokens: int) -> Focus:
    """Return what a message asks, and which of the owner's documents, `own`, it most likely means."""
    if pasted := next((each for each in own if question.pk and each.message_pk == question.pk), None):
        asked, body = _question_in(pasted.content.text)
        return Focus(clip(asked, max_tokens), [pasted], explicit=True, body=body)
    text = clip_middle(question.visible_text, max_tokens).strip()
    if named := named_documents(text, own):
        return Focus(text, named[-MAX_DOCUMENTS:], explicit=True)
    latest = _latest_first(own, recent)
    if may_name_a_section(text):
        for document in latest[:_SECTION_CANDIDATES]:
            if named_section(text, document):
                return Focus(text, [document], explicit=True)
    meant = latest[: min(how_many_meant(text, len(latest)), MAX_DOCUMENTS)]
    current = bool(meant) and _is_current(meant[0], recent, question)
    explicit = points_at_a_document(text) or (current and bool(_WORK_ON_THIS.search(text)))
    return Focus(text, meant[::-1], bool(meant) and explicit, current)


def may_need_a_document(text: str) -> bool:
    """Return whether a message that was sent right after a file is worth holding until the file is read."""
    edges = f"{text[:_EDGE_CHARS]} {text[_EDGE_CHARS:][-_EDGE_CHARS:]}"
    if points_at_a_document(edges) or may_name_a_section(edges):
        return True
    return route(edges).intent != "look_up"


def rules_out_documents(focus: Focus) -> bool:
    """Return whether the message is about the chat, the speaker, or text that it brings along itself."""
    if focus.body:
        return False
    if _ABOUT_THE_CHAT.search(focus.text):
        return True
    if _OWN_TEXT.search(focus.text) and not named_documents(focus.text, focus.documents):
        return not focus.explicit or len(focus.text) > _OWN_TEXT_CHARS or "this text" in focus.text.lower()
    if focus.explicit:
        return False
    return bool(_MAYBE_THE_CHAT.search(focus.text) or _PERSONAL.search(_REQUEST.sub("", focus.text)))


def implies_a_text(chosen: Route, text: str) -> bool:
    """Return whether the request only makes sense about a text, as "any contradictions?" does."""
    always = chosen.intent in ("summary", "key_information", "contradictions", "occurrences")
    return (
        always
        or bool(chosen.unit)
        or bool(SPEAKS_OF_TEXT.search(text) or (chosen.intent in COUNTED_INTENTS and ENTRIES.search(text)))
    )


def means_the_latest_file(text: str) -> bool:
    """Return whether a message is about a document without saying which."""
    if len(text) > _OWN_TEXT_CHARS or rules_out_documents(Focus(text, [], points_at_a_document(text))):
        return False
    return points_at_a_document(text) or route(text).intent == "summary"


def _latest_first(own: Sequence[Document], recent: Sequence[Message]) -> list[Document]:
    """Sort the documents by when each was attached or last named, latest first."""
    touched = {document.pk: document.created_at or _LONG_AGO for document in own}
    for message in recent[-_NAMING_MESSAGES:] if len(own) > 1 else ():
        if message.role == "user":
            for document in named_documents(message.visible_text[:_NAMING_CHARS], own):
                touched[document.pk] = max(touched[document.pk], message.created_at)
    return sorted(own, key=lambda document: (touched[document.pk], document.pk), reverse=True)


def _is_current(document: Document, recent: Sequence[Message], question: Message) -> bool:
    """Return whether the document was attached or cited lately, or is a file of this conversation."""
    last = recent[-_FOCUS_MESSAGES:]
    attached_at = document.created_at or _LONG_AGO
    used = (
        source.get("document") for message in last for source in (message.details or {}).get("sources", ())
    )
    if not last or attached_at >= last[0].created_at or document.id in used:
        return True
    return document.conversation_pk == question.conversation_pk and document.message_pk is None


def _question_in(text: str) -> tuple[str, Span]:
    """Return the request at the start or the end of a paste, and the span of the rest."""
    opening = list(sentences(text, 0, min(_EDGE_CHARS, len(text))))[:3]
    closing = list(sentences(text, max(len(text) - _EDGE_CHARS, 0)))[-2:]
    asking = []
    for start, end in (*reversed(closing), *opening):
        at_start = (start, end) in opening
        # In "Summarise this: It was a dark night", the request ends at the colon.
        if at_start and (colon := re.search("[:：]", text[start:end])) and _ASKS.search(text[start:end]):
            end = start + colon.end()
        if _ASKS.search(text[start:end]):
            asking.append((text[start:end], (end, len(text)) if at_start else (0, start)))
    if not asking:
        return " ".join(text[start:end] for start, end in opening[:1] + closing[-1:]), (0, 0)
    # The pasted text may itself end in a question, so a request for the whole goes first.
    return min(asking, key=lambda found: route(found[0]).intent == "look_up")
