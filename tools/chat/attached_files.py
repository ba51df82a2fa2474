"""What every prompt says of the user's files, whatever the message: "should i sign?" names none of them."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate

from memory.llm.tokens import clip, count_tokens
from memory.packing import fill
from memory.passage import Passage
from memory.store.caches import CacheRegistry, OwnerCache
from memory.store.tables import Message, Owner
from tools.answers.steps.writing import for_prompt, labels
from tools.document import Content, Document
from tools.documents.catalogue import UploadInfo
from tools.documents.excerpts import Excerpt, whole_documents
from tools.readers.headings.outline import on_one_line

FRESH = timedelta(days=1)
"""How long a file that was sent to no conversation is at hand in all of them."""

_CACHE_BYTES = 32 * 2**20
_PASSAGE_BYTES = 1500
_MOST_NAMED = 20
_MOST_OUTLINED = 3
_NAME_TOKENS = 30
_TITLE_TOKENS = 15
_REASON_TOKENS = 60
_OUTLINE_TOKENS = 300
_FRAME_TOKENS = 6
_HEADING = "Files that the user has attached, oldest first."


@dataclass(frozen=True, slots=True)
class AttachedFiles:
    """The lines about the user's files. They stay the same from turn to turn, so a provider caches them."""

    passages: Sequence[Passage] = ()
    whole: frozenset[int] = frozenset()
    """The keys of the documents whose text is all here."""

    @property
    def tokens(self) -> int:
        return sum(each.tokens for each in self.passages)

    @property
    def last_number(self) -> int:
        """The highest citation number in use, after which a turn's own passages are numbered."""
        return sum(each.source is not None for each in self.passages)


class FileLister:
    """Lays out the files for a turn, and keeps the result for the next."""

    def __init__(self, caches: CacheRegistry) -> None:
        self._cache = OwnerCache(caches, _CACHE_BYTES, _size_of)

    async def list(
        self,
        owner: Owner,
        question: Message,
        own: Sequence[Document],
        uploads: Sequence[UploadInfo],
        room: int,
    ) -> AttachedFiles:
        """Name the files within `room` tokens, with the text or else the outline of those at hand.

        `uploads` are those that have not become documents.
        """
        if not (own or uploads):
            return AttachedFiles()
        uploads = tuple(uploads[-_MOST_NAMED:])
        at_hand = [each for each in own if _is_at_hand(each, question)]
        names = tuple((each.pk, each.filename) for each in own[-_MOST_NAMED:])
        key = (owner.erasures, len(own), names, tuple(each.pk for each in at_hand), uploads, room)
        if (files := self._cache.get(owner.pk, key)) is None:
            files = await asyncio.to_thread(_lay_out, own, at_hand, uploads, room)
            self._cache.put(owner.pk, files, key)
        return files


def as_passages(excerpts: Sequence[Excerpt], after: int, *, with_filename: bool) -> list[Passage]:
    """Return excerpts as passages for a prompt, numbered from `after` plus one."""
    marks = labels(excerpts, with_filename=with_filename, first=after + 1)
    return [
        Passage(label, for_prompt(excerpt), excerpt.citation(number))
        for number, (excerpt, label) in enumerate(zip(excerpts, marks, strict=True), after + 1)
    ]


def _is_at_hand(document: Document, question: Message) -> bool:
    """Return whether a file is this conversation's, or new. Any other is not worth its text on every turn."""
    is_new = document.created_at is not None and question.created_at - document.created_at < FRESH
    return is_new or document.conversation_pk is not None


def _lay_out(
    own: Sequence[Document], at_hand: Sequence[Document], uploads: Sequence[UploadInfo], room: int
) -> AttachedFiles:
    """Spend the room on uploads and names, then on whole texts, and last on outlines, each newest first."""
    heading, unnamed = Passage("", _HEADING), _unnamed(len(own))
    room -= heading.tokens + unnamed.tokens
    in_use = {each.id for each in own}
    notices = [_notice(each, has_earlier_version=each.id in in_use) for each in reversed(uploads)]
    told = fill(notices, lambda each: each.tokens, room // 3)[::-1]
    room -= sum(each.tokens for each in told)
    named = fill(own[::-1][:_MOST_NAMED], lambda each: _name(each, is_whole=False).tokens, room // 2)
    room -= sum(_name(each, is_whole=False).tokens for each in named)
    if not (named or told):
        return AttachedFiles()

    keys_at_hand, whole, outlines = {each.pk for each in at_hand}, dict[int, list[Excerpt]](), {}
    for document in (each for each in named if each.pk in keys_at_hand and each.tokens < room):
        excerpts = whole_documents([document])[0].passages()
        tokens = sum(each.tokens for each in as_passages(excerpts, 1000, with_filename=False))
        if tokens <= room:
            whole[document.pk], room = excerpts, room - tokens
    for document in [each for each in named if each.pk not in whole][:_MOST_OUTLINED]:
        if outline := _outline(document.content, min(room, _OUTLINE_TOKENS)):
            outlines[document.pk], room = outline, room - outline.tokens

    lines, numbered = [heading, *([_unnamed(len(own) - len(named))] if len(named) < len(own) else ())], 0
    for document in reversed(named):
        text = as_passages(whole.get(document.pk, ()), numbered, with_filename=False)
        numbered += len(text)
        lines += filter(None, (_name(document, is_whole=bool(text)), outlines.get(document.pk), *text))
    return AttachedFiles([*lines, *told], frozenset(whole))


def _unnamed(count: int) -> Passage:
    return Passage("-", f"{count} more, not named here.")


def _name(document: Document, *, is_whole: bool) -> Passage:
    content = document.content
    size = f"{len(content.text):,} characters"
    if content.page_starts:
        size = f"pages: {len(content.page_starts)}, {size}"
    if content.unread_pages:
        size += f"; pages that are pictures, which you cannot read: {len(content.unread_pages)}"
    state = "Its whole text:" if is_whole else "You see only the passages that match a message."
    return Passage("-", f"{short_name(document.filename)} ({size}). {state}")


def _notice(upload: UploadInfo, *, has_earlier_version: bool) -> Passage:
    state = "is still being read."
    if upload.error:
        state = f"could not be read. {clip(on_one_line(upload.error.message), _REASON_TOKENS)}"
    name = short_name(upload.filename)
    if has_earlier_version:
        return Passage("-", f"A new version of {name} {state} You see the earlier version.")
    return Passage("-", f"{name} {state} You see nothing of it.")


def short_name(filename: str) -> str:
    """Return a file's name as a prompt shows it."""
    return clip(on_one_line(filename), _NAME_TOKENS)


def _outline(content: Content, room: int) -> Passage | None:
    """Return the titles of as many whole levels as fit, or else the first of the top level."""
    shown, is_cut = list[str](), False
    for depth in range(1, max((each.level for each in content.outline), default=0) + 1):
        sections = [each for each in content.outline if each.level <= depth][:room]
        titles = [clip(each.title, _TITLE_TOKENS) for each in sections]
        totals = accumulate(count_tokens(f" {each};") for each in titles)
        fitting = titles[: sum(total <= room - _FRAME_TOKENS for total in totals)]
        # A lone title above all the others says too little to be the outline.
        if len(fitting) < len(titles) and len(shown) > 1:
            break
        shown, is_cut = fitting, len(fitting) < len(titles)
    return Passage("Outline:", "; ".join(shown + ["…"] * is_cut)) if shown else None


def _size_of(files: AttachedFiles) -> int:
    return sum(_PASSAGE_BYTES + 2 * sys.getsizeof(each.text) for each in files.passages)
