"""Which two drafts a chat message means, and their differences as passages for its prompt."""

import asyncio
from collections.abc import Sequence

from memory.passage import Passage
from tools.answers.run import Run
from tools.chat.attached_files import short_name
from tools.comparison.cited_changes import CitedChange, cite_changes
from tools.comparison.comparer import Compared
from tools.document import Document
from tools.routing.scopes import named_documents

_OTHERS_TRIED = 3
_MAX_UNASKED_CHARS = 400_000
"""Longer texts take too long to compare for a message that may not need it."""
_MAX_UNASKED_TOKENS = 500
_MAX_LENGTH_RATIO = 2
_LEAST_CHANGE_TOKENS = 10


async def drafts_meant(run: Run, own: Sequence[Document]) -> Compared | None:
    """Return the comparison that a message asks for, if it asks what changed and there are drafts.

    Unless the message names two files, the likeliest one is also tried alone, and with the latest others.
    """
    if run.route.intent != "changes" or not (meant := [scope.document for scope in run.scopes]):
        return None
    choices = [meant]
    if len(named := named_documents(run.question, own)) < 2:
        latest = (named or meant)[-1]
        choices += [[latest], *([other, latest] for other in _latest_others(latest, own))]
    return await _first_drafts(run, own, choices)


async def differences(
    run: Run, own: Sequence[Document], shown: Sequence[Passage], room: int
) -> list[Passage]:
    """Return passages on how the file that a message is about differs from another draft, if it has one.

    "Is the fee still the same?" reads as a look-up, so a few changes are shown whatever the question. The
    text of an earlier version is shown only to a question about changes. Numbers follow those `shown`.
    """
    if not (compared := await drafts_meant(run, own)):
        latest, room = run.scopes[-1].document, min(room // 3, _MAX_UNASKED_TOKENS)
        pairs = [[other, latest] for other in _latest_others(latest, own) if _is_worth_a_try(other, latest)]
        compared = await _first_drafts(run, own, pairs[:1])
    after = max((each.source.get("number") or 0 for each in shown if each.source), default=0)
    return await asyncio.to_thread(_as_passages, compared, after, room) if compared else []


def _latest_others(document: Document, own: Sequence[Document]) -> list[Document]:
    return [each for each in reversed(own) if each.pk != document.pk][:_OTHERS_TRIED]


def _is_worth_a_try(*documents: Document) -> bool:
    shorter, longer = sorted(len(each.content.text) for each in documents)
    # Two months' exports look alike, but their rows are for queries.
    is_prose = 2 * sum(grid.end - grid.start for each in documents for grid in each.grids) < shorter + longer
    return shorter + longer <= _MAX_UNASKED_CHARS and longer <= _MAX_LENGTH_RATIO * shorter and is_prose


async def _first_drafts(
    run: Run, own: Sequence[Document], choices: Sequence[Sequence[Document]]
) -> Compared | None:
    """Compare each choice, in the order of uploading, until one is a pair of drafts."""
    for choice in choices:
        pks = {each.pk for each in choice}
        compared = await run.comparer.compare([each for each in own if each.pk in pks])
        if compared and compared.are_drafts:
            return compared
    return None


def _as_passages(compared: Compared, after: int, room: int) -> list[Passage]:
    """Return a heading and the first changes, within `room` tokens."""
    shown: list[list[Passage]] = []
    if (room := room - _heading(compared, 0).tokens) < 0:
        return []
    for cited in cite_changes(compared, compared.changes[: room // _LEAST_CHANGE_TOKENS], after):
        sides = _sides(cited)
        if (room := room - sum(each.tokens for each in sides)) < 0:
            break
        shown.append(sides)
    return [_heading(compared, len(shown)), *(side for sides in shown for side in sides)]


def _heading(compared: Compared, shown: int) -> Passage:
    old, new = short_name(compared.old.filename), short_name(compared.new.filename)
    count = len(compared.changes)
    if not count:
        return Passage("", f"{old} and {new} have the same text.")
    extent = "All are here:" if shown == count else f"Only the first {shown} are here."
    return Passage("", f"Differences from {old} (old) to {new} (new): {count}. {extent}")


def _sides(cited: CitedChange) -> list[Passage]:
    """Return a passage for each draft that has the change's text."""
    kind, place = cited.change.kind, f" in {cited.place}" if cited.place else ""
    labels = (f"Old{place}:", "New:") if kind == "changed" else (f"{kind.capitalize()}{place}:",) * 2
    old, new = (
        Passage(f"[{mark}] {label}", text, citation)
        for mark, label, text, citation in zip(cited.marks, labels, cited.texts, cited.citations, strict=True)
    )
    return {"changed": [old, new], "removed": [old]}.get(kind, [new])
