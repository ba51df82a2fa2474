"""Choosing the passages that a chat turn's model is shown beside the attached files."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from memory.errors import ModelError
from memory.intents.intent import Intent, is_small_talk, may_follow_up
from memory.llm.tokens import clip_middle
from memory.passage import Passage
from memory.prompt.turns import left_unanswered
from memory.search.recall import Recall
from memory.store.tables import Message, Owner
from tools.answers.estimates import ConfirmationRequired
from tools.answers.run import Run
from tools.answers.strategies import find
from tools.answers.strategies.find import Selection
from tools.chat.attached_files import AttachedFiles, as_passages
from tools.chat.document_context import DocumentContext
from tools.chat.routed_message import RoutedMessage
from tools.documents.excerpts import in_order, whole_documents

log = logging.getLogger(__name__)

_OPENING_TOKENS = 60
_EARLIER_TOKENS = 60
_LIKELY = 0.5


async def select_pointed_at(routed: RoutedMessage, room: int, spare: int) -> Selection:
    """Choose passages of the text that a message points at, whether or not any seems relevant.

    If that text is only a guess, a look-up also gets what is relevant in the user's other files. `room` is
    above `spare` for a text that is in the prompt already.
    """
    run, elsewhere = routed.run, Selection([])
    meant = {each.document.pk for each in run.scopes}
    others = whole_documents([each for each in routed.known.own if each.pk not in meant])
    if others and routed.focus.is_guess and run.route.intent == "look_up":
        share = min(spare, find.FIND_TOKENS) // 2
        elsewhere = await find.search(replace(run, scopes=others), share, only_relevant=True)
        room -= share if elsewhere.passages and room == spare else 0
    selection = await _select_from_scopes(run, room, may_summarise=routed.may_run)
    passages = [*selection.passages, *elsewhere.passages]
    return replace(selection, passages=passages, is_sample=selection.is_sample or elsewhere.is_sample)


async def _select_from_scopes(run: Run, room: int, *, may_summarise: bool) -> Selection:
    if whole := await find.whole_text(run, room):
        return whole
    if not ((section := run.single_scope) and section.is_section):
        return await find.search(run, min(room, find.FIND_TOKENS))
    plan = await find.plan_section(run, section, room)
    if may_summarise and plan.estimate.cost <= run.account.ceiling:
        try:
            return await plan.execute()
        except (ModelError, ConfirmationRequired):
            log.warning("A section could not be summarised, so the turn has only its key passages.")
    return Selection(await find.key_passages(run, section, room))


async def search_everywhere(recall: Recall, routed: RoutedMessage, room: int) -> Selection:
    """Return the relevant passages of every document that the turn can see, often none."""
    if not (scopes := whole_documents(routed.known.visible)):
        return Selection([])
    queries = await _queries(recall, routed.run.owner, routed.focus.text, routed.recent)
    for query in [*_unanswered_queries(routed), *queries]:
        run = replace(routed.run, question=query, scopes=scopes)
        if (found := await find.search(run, min(room, find.FIND_TOKENS), only_relevant=True)).passages:
            return found
    return Selection([])


def beside_files(files: AttachedFiles, selection: Selection, run: Run) -> DocumentContext:
    """Return the files together with the selected passages that they do not hold already."""
    excerpts = in_order(each for each in selection.passages if each.document.pk not in files.whole)
    passages = as_passages(excerpts, files.last_number, with_filename=True)
    if excerpts and selection.summary:
        opening = run.scopes[0].split(_OPENING_TOKENS)[0]
        passages.insert(0, Passage(find.SUMMARY_LABEL, selection.summary, opening.citation(None)))
    # Help articles repeat one another, and nobody counts them.
    if is_sample := selection.is_sample and any(not each.document.in_library for each in excerpts):
        passages.append(Passage("", find.SAMPLE_NOTE))
    consulted = {each.document.pk: each.document for each in selection.passages}
    shown = sum(each.length for each in excerpts)
    shown += sum(len(each.content.text) for each in consulted.values() if each.pk in files.whole)
    total = sum(len(each.content.text) for each in consulted.values())
    details = {"strategy": "find", "coverage": round(shown / total, 4)} if consulted else {}
    return DocumentContext(
        passages,
        files,
        consulted=list(consulted.values()),
        is_sample=is_sample,
        details=details | ({"complete": False} if is_sample else {}),
    )


def _unanswered_queries(routed: RoutedMessage) -> list[str]:
    """Return what to search for first if an agent left several messages. The last may be a mere "Hello?"."""
    before = left_unanswered(routed.message, routed.recent)
    texts = [clip_middle(each.visible_text, _EARLIER_TOKENS) for each in before]
    return ["\n".join([*texts, routed.focus.text]), *texts] if texts else []


async def _queries(recall: Recall, owner: Owner, text: str, recent: Sequence[Message]) -> list[str]:
    """Return what to search for, in the order to try. A follow-up is joined with the question before it.

    "And how long does it last?" would find nothing by itself.
    """
    if not text or is_small_talk(intents := await recall.intents(owner.name, text)):
        return []
    earlier = next((message for message in reversed(recent) if message.role == "user"), None)
    if not (earlier and may_follow_up(text, intents)):
        return [text]
    joined = f"{clip_middle(earlier.visible_text, _EARLIER_TOKENS)}\n{text}"
    return [joined, text] if intents.get(Intent.follow_up, 0) > _LIKELY else [text, joined]
