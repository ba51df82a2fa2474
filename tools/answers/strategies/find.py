"""The `find` strategy: answer from the few passages that search ranks best."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from memory.llm.tokens import count_tokens
from tools.answers.prompts import line_tokens
from tools.answers.run import Plan, Run, UncheckedAnswer, ready
from tools.answers.steps.writing import answer_prompt, best_that_fit, numbered, write, writing_estimate
from tools.answers.strategies.summarize import plan_tree
from tools.documents.excerpts import Excerpt, in_order
from tools.search.section_finder import FoundPassage

FIND_TOKENS = 1500
SUMMARY_LABEL = "(Summary of the section)"
SAMPLE_NOTE = (
    "(These passages are only a sample of the matches. Draw no count, total or full list from them.)"
)
_AS_GOOD = 0.5
_TOKENS_A_MATCH = 110
_FEWEST_MATCHES = 5
_FULL = 0.9
_KEY_PASSAGE_TOKENS = 150
_LABEL_SHARE = 0.1
_MIN_ROOM_FOR_SUMMARY = 300


@dataclass(frozen=True, slots=True)
class Selection:
    """Text for a prompt, within the room that was asked for."""

    passages: Sequence[Excerpt]
    """Best first."""
    summary: str | None = None
    """A summary of the section that the passages are from, if it was too long to give whole."""
    is_sample: bool = False
    """Whether the room was filled with matches that are about equally good, so that others were left out."""


async def plan(run: Run) -> Plan[UncheckedAnswer]:
    room = answer_prompt(run).room(run.main)
    if (scope := run.single_scope) and scope.is_section:
        whole = await whole_text(run, room)
        selecting = ready(whole) if whole else await plan_section(run, scope, room)
    else:
        selecting = ready(await search(run, min(room, FIND_TOKENS)))

    async def execute() -> UncheckedAnswer:
        selection = await selecting.execute()
        sources = in_order(selection.passages)
        run.account.read += sources
        run.account.is_sample |= selection.is_sample
        notes = [f"{SUMMARY_LABEL} {selection.summary}"] if selection.summary else []
        notes += [SAMPLE_NOTE] if selection.is_sample else []
        return await write(run, notes + numbered(run, sources), sources)

    tokens = min(scope.tokens, room) if scope and scope.is_section else FIND_TOKENS
    return Plan(selecting.estimate + writing_estimate(run, tokens), execute)


async def search(run: Run, room: int, *, only_relevant: bool = False) -> Selection:
    """Return the best passages of the run's documents that fit `room` with their labels, best first."""
    if room <= 0:
        return Selection([])
    documents = [scope.document for scope in run.scopes]
    wanted = int(room * (1 - _LABEL_SHARE))
    found = await run.finder.find(documents, run.question, wanted, only_relevant)
    if is_sample := _is_sample(found, wanted):
        room -= line_tokens(SAMPLE_NOTE)
    parts = [part for each in found for part in Excerpt(each.document, each.start, each.end).passages(room)]
    return Selection(best_that_fit(parts, room), is_sample=is_sample)


def _is_sample(found: Sequence[FoundPassage], room: int) -> bool:
    """Return whether passages fill their room with matches that are all equal, or many and nearly so."""
    if not (found and found[0].score):
        return False
    shares = [each.score / found[0].score for each in found]
    is_flat = shares[-1] >= _AS_GOOD or sum(shares) >= max(room / _TOKENS_A_MATCH, _FEWEST_MATCHES)
    return is_flat and sum(count_tokens(each.text) for each in found) >= _FULL * room


async def has_clear_match(run: Run) -> bool:
    return bool((await search(run, FIND_TOKENS, only_relevant=True)).passages)


async def key_passages(run: Run, section: Excerpt, room: int) -> list[Excerpt]:
    """Return the section's short passages that best match the question and fit `room`."""
    parts = await asyncio.to_thread(section.passages, min(_KEY_PASSAGE_TOKENS, max(room // 3, 1)))
    return best_that_fit(await ranked(run, parts), room)


async def ranked(run: Run, parts: Sequence[Excerpt], at_least: float = 0) -> list[Excerpt]:
    """Sort parts of one document by their match to the question, best first.

    Those that score below `at_least` are left out. The document's best part scores 1.
    """
    if not parts:
        return []
    spans = [(part.start, part.end) for part in parts]
    scores = await run.finder.score_spans(parts[0].document, run.question, spans)
    return [
        parts[at] for at in sorted(range(len(parts)), key=lambda at: -scores[at]) if scores[at] >= at_least
    ]


async def whole_text(run: Run, room: int) -> Selection | None:
    """Return all the text that the run is about, or None if it does not fit `room`."""
    if sum(scope.tokens for scope in run.scopes) > 2 * room:
        return None
    whole = [passage for scope in run.scopes for passage in await asyncio.to_thread(scope.passages)]
    return Selection(whole) if len(best_that_fit(whole, room)) == len(whole) else None


async def plan_section(run: Run, section: Excerpt, room: int) -> Plan[Selection]:
    """Plan a summary of a section that is too long for `room`, together with its key passages."""
    room = min(room, 2 * FIND_TOKENS)
    if room < _MIN_ROOM_FOR_SUMMARY:
        return ready(Selection(await key_passages(run, section, room)))
    tree = await plan_tree(run, section, room // 3)

    async def execute() -> Selection:
        summary = " ".join(node.text for node in await tree.execute())
        left = room - line_tokens(f"{SUMMARY_LABEL} {summary}")
        return Selection(await key_passages(run, section, left), summary or None)

    return Plan(tree.estimate, execute)
