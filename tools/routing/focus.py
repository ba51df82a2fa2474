"""Deciding whether a chat message is about a document, and which one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from memory.llm.model import Json
from memory.llm.tokens import clip, clip_middle
from memory.store.tables import Message
from memory.text import Span
from tools.document import Document
from tools.routing.forms import Pointer, Target
from tools.routing.meaning import Meaning, MeaningReader
from tools.routing.pastes import brings_its_text, request_in
from tools.routing.routes import REPEATABLE_INTENTS
from tools.routing.scopes import (
    asks_within_a_part,
    likeliest_by_name,
    named_documents,
    named_section,
    without_file_names,
)

MAX_DOCUMENTS = 20
_FOCUS_MESSAGES = 6
_NAMING_MESSAGES = 40
_NAMING_CHARS = 2000
_SECTION_CANDIDATES = 3
_LIKELY = 0.5
_LIKELY_AFTER_A_COUNT = 0.3
_LIKELY_WITH_ITS_NAME = 0.3
_CLEAR = 0.7
_BEYOND_DOUBT = 0.85
_JUST_BEFORE = timedelta(minutes=1)
_SENT_TOGETHER = timedelta(minutes=10)
_LONG_AGO = datetime.min.replace(tzinfo=UTC)
_OF_SEVERAL = ("changes", "compound")
"""Kinds of question that may mention one file and still need another."""
_PLACES = (Pointer.first, Pointer.second, Pointer.third)
_POINTING = (Target.file, Target.two, Target.all)


@dataclass(frozen=True, slots=True)
class Focus:
    """What a message asks, and the owner's documents that it most likely means."""

    text: str
    """The request, cut to the length of a question."""
    documents: Sequence[Document]
    """Oldest first. Empty if the message is about the chat, the speaker or a text that it brings along."""
    explicit: bool
    """Whether the message is surely about them. Otherwise it is only if search finds its subject in them.

    It is if it names them or one of their sections, points at them ("this contract"), or is one of them. A
    request that makes sense only about a text ("should i sign?") is too, while they are in current use.
    """
    body: Span | None = None
    """For a message that is itself the document, the part that is not the request. Empty if it has none."""
    earlier: Message | None = None
    """For a follow-up such as "and pending?", the question that it asks again."""
    earlier_query: str | None = None
    """The query that answered `earlier`, if one did."""
    is_guess: bool = False
    """Whether the documents are merely the latest in use, as the message neither names nor points at any."""
    is_picked: bool = False
    """Whether it picks its document from several without the file's name: "the lease", "the first one"."""


def focus_of(
    reader: MeaningReader,
    question: Message,
    recent: Sequence[Message],
    own: Sequence[Document],
    max_tokens: int,
) -> Focus:
    """Return what a message asks, and which of the owner's documents, `own`, it most likely means."""
    if pasted := next((each for each in own if question.pk and each.message_pk == question.pk), None):
        asked, body = request_in(reader, pasted.content.text)
        return Focus(clip(asked, max_tokens), [pasted], explicit=True, body=body)
    text = clip_middle(question.visible_text, max_tokens).strip()
    if not (own and any(map(str.isalpha, text))):
        return Focus(text, [], explicit=False)
    meaning = reader.read(without_file_names(text, own))
    named = named_documents(text, own)[-MAX_DOCUMENTS:]
    if meaning.share(Target.again) >= _LIKELY_AFTER_A_COUNT and (last := _last_count(recent, own)):
        asked_before, documents = last
        query = _query_for(asked_before, recent)
        return Focus(
            text,
            named or documents,
            explicit=True,
            earlier=asked_before,
            earlier_query=query,
            is_guess=not named,
        )
    if not named and brings_its_text(reader, text):
        return Focus(text, [], explicit=False)
    latest = _latest_first(own, recent)
    is_current = _is_current(latest[0], recent, question)
    # "What did I change?" is about the speaker, unless a file in use turns out to have two drafts.
    may_compare = meaning.kinds["changes"] >= _CLEAR and meaning.share(Target.world) < _LIKELY
    drafts = named or (latest[:1] if is_current else [])
    elsewhere = Focus(text, drafts if may_compare else [], explicit=False)
    if meaning.share(Target.chat) >= _LIKELY:
        return elsewhere
    if named:
        return Focus(text, named, explicit=True)
    picked = _picked(meaning, latest, recent)
    for document in [picked] if picked else latest[:_SECTION_CANDIDATES]:
        if named_section(reader, text, document):
            return Focus(text, [document], explicit=True, is_picked=bool(picked))
    if _is_about_something_else(meaning):
        return elsewhere
    if picked:
        # "Who sent the first one?" may mean an item of the last reply, so the other files are searched too.
        return Focus(text, [picked], explicit=True, is_guess=meaning.kind == "look_up", is_picked=True)
    sure = (*_POINTING, Target.implied) if is_current else _POINTING
    meant = latest[: _how_many_meant(meaning)][::-1]
    # "The lease" may be any file, if none is called so.
    is_any = len(meant) == 1 < len(own) and meaning.pointers[Pointer.latest] < _LIKELY
    is_guess = is_any or meaning.share(*_POINTING) < _LIKELY
    return Focus(text, meant, meaning.share(*sure) >= _LIKELY, is_guess=is_guess)


def is_about_a_file(reader: MeaningReader, text: str) -> bool:
    """Return whether a message points at a file or a section, or makes sense only about a text."""
    if not (text := text.strip()) or brings_its_text(reader, text):
        return False
    meaning = reader.read(text)
    return meaning.share(*_POINTING, Target.implied) >= _LIKELY or asks_within_a_part(meaning.text, None)


def rivals_of(latest: Document, own: Sequence[Document], recent: Sequence[Message]) -> list[Document]:
    """Return the other files that a message may mean without naming one.

    If the latest came with the message, those are only the files that came with it too.
    """
    others = [each for each in own if each.pk != latest.pk]
    attached_at, last_reply_at = latest.created_at, recent[-1].created_at if recent else _LONG_AGO
    if not attached_at or attached_at < last_reply_at:
        return others
    since = max(last_reply_at, attached_at - _SENT_TOGETHER)
    return [each for each in others if (each.created_at or _LONG_AGO) > since]


def repeatable_in(recent: Sequence[Message]) -> Json | None:
    """Return the ids of the question and the documents that the last reply counted or calculated for."""
    return _noted(recent[-1]).get("repeatable") if recent else None


def _noted(reply: Message) -> Json:
    details: Json = (reply.details or {}).get("documents", {})
    return details


def _is_about_something_else(meaning: Meaning) -> bool:
    """Return whether a message is about no file, whatever search finds: "Should I learn guitar?".

    A count or a list has a subject, so in a doubtful case search can tell.
    """
    needed = _BEYOND_DOUBT if meaning.kind in REPEATABLE_INTENTS else _LIKELY
    return meaning.share(Target.world, Target.chat, Target.prose) >= needed


def _picked(meaning: Meaning, latest: Sequence[Document], recent: Sequence[Message]) -> Document | None:
    """Return the one file of several that a message picks by its place, or by a word of its name."""
    if len(latest) < 2 or meaning.kind in _OF_SEVERAL:
        return None
    if meaning.pointers[Pointer.other] >= _CLEAR:
        return latest[1]
    if places := [at for at, each in enumerate(_PLACES) if meaning.pointers[each] >= _CLEAR]:
        attached = [each for each in latest if each.conversation_pk]
        counted = attached if len(attached) > 1 else latest
        in_order = sorted(counted, key=lambda each: each.created_at or _LONG_AGO)
        return in_order[places[0]] if places[0] < len(in_order) else None
    if meaning.pointers[Pointer.named] >= _LIKELY_WITH_ITS_NAME and _how_many_meant(meaning) == 1:
        candidates = [latest[0], *rivals_of(latest[0], latest, recent)]
        return next(iter(likeliest_by_name(meaning.text, candidates)), None)
    return None


def _how_many_meant(meaning: Meaning) -> int:
    if meaning.share(Target.two, Target.all) < meaning.share(Target.file, Target.implied, Target.open):
        return 1
    return 2 if meaning.share(Target.two) > meaning.share(Target.all) else MAX_DOCUMENTS


def _query_for(question: Message, recent: Sequence[Message]) -> str | None:
    replies = (each for each in recent if each.turn == question.turn and each.role == "assistant")
    sources = (source for reply in replies for source in reply.sources)
    return next((source["query"] for source in sources if source.get("query")), None)


def _last_count(recent: Sequence[Message], own: Sequence[Document]) -> tuple[Message, list[Document]] | None:
    """Return the question and the documents of the last reply, if that counted, listed or calculated."""
    if not (repeatable := repeatable_in(recent)):
        return None
    asked = next((each for each in recent if each.id == repeatable["id"]), None)
    documents = [each for each in own if each.id in repeatable["documents"]]
    return (asked, documents) if asked and documents else None


def _latest_first(own: Sequence[Document], recent: Sequence[Message]) -> list[Document]:
    """Sort the documents by when each was attached or last named or picked, latest first."""
    touched = {document.pk: document.created_at or _LONG_AGO for document in own}
    asked_at = _LONG_AGO
    for message in recent[-_NAMING_MESSAGES:] if len(own) > 1 else ():
        if message.role == "user":
            asked_at, meant = message.created_at, named_documents(message.visible_text[:_NAMING_CHARS], own)
        else:
            meant = [each for each in own if each.id == _noted(message).get("picked")]
        for document in meant:
            touched[document.pk] = max(touched[document.pk], asked_at)
    return sorted(own, key=lambda document: (touched[document.pk], document.pk), reverse=True)


def _is_current(document: Document, recent: Sequence[Message], question: Message) -> bool:
    """Return whether the document was attached or cited lately, or is a file of this conversation."""
    last = recent[-_FOCUS_MESSAGES:]
    attached_at = document.created_at or _LONG_AGO
    used = (source.get("document") for message in last for source in message.sources)
    if not last or attached_at >= last[0].created_at - _JUST_BEFORE or document.id in used:
        return True
    return document.conversation_pk == question.conversation_pk and document.message_pk is None
