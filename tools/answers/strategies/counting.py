"""Counts, lists and key information. Code writes these answers, so no model can miscopy a number."""

import asyncio
from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import BaseModel

from memory.language.quotes import phrase_pattern
from memory.llm.model import Json
from memory.llm.tokens import clip
from tools.answers.estimates import Estimate
from tools.answers.fixed_sentences import fixed_sentence
from tools.answers.run import Plan, Run, UncheckedAnswer, ready
from tools.answers.steps.mapping import every_piece, finding_prompt, plan_map
from tools.answers.steps.merging import Item, merge
from tools.answers.steps.writing import no_answer
from tools.answers.strategies import small_model_map
from tools.documents.excerpts import Excerpt

MAX_LISTED = 1000
_MAX_CITED_OCCURRENCES = 100
_SHOWN_OF_A_KIND = 8
_SHOWN_QUOTE_TOKENS = 50

PointKind = Literal["topic", "claim", "figure", "method", "conclusion"]


class KeyPoint(BaseModel):
    quote: str
    name: str = ""
    kind: PointKind


class KeyPoints(BaseModel):
    findings: list[KeyPoint]


async def plan_count(run: Run) -> Plan[UncheckedAnswer]:
    """Plan finding, merging and listing the items that the question counts or lists."""
    if not run.cheap.info.is_small:
        prompt = finding_prompt(
            "every item, if any, that the question counts or lists",
            "its id, or a few words unique to it",
            run.question,
        )
        mapping = await plan_map(run, prompt, await every_piece(run, prompt))
    elif run.route.is_negated:
        # Search and a yes both find what a text does mention, which would give the opposite count.
        return ready(UncheckedAnswer(fixed_sentence("cannot_count_absent", run.question), answered=False))
    else:
        mapping = await small_model_map.plan_items(run)

    async def execute() -> UncheckedAnswer:
        items = await asyncio.to_thread(merge, await mapping.execute(), run.question, run.route.counted)
        if not items:
            return (
                UncheckedAnswer(fixed_sentence("count_none", run.question), count=0)
                if run.account.complete
                else no_answer(run)
            )
        return await asyncio.to_thread(listing, run, items)

    return Plan(mapping.estimate, execute)


def listing(run: Run, items: Sequence[Item]) -> UncheckedAnswer:
    """Write the answer that gives the number of items and lists them, each with a citation."""
    listed = items[:MAX_LISTED]
    phrase = "count" if run.account.complete else "count_about" if run.account.is_rough else "count_at_least"
    lines = [fixed_sentence(phrase, run.question, count=len(items))]
    lines += [f"- {_line(item, number)}" for number, item in enumerate(listed, 1)]
    if len(items) > len(listed):
        lines.append(fixed_sentence("more", run.question, count=len(items) - len(listed)))
    citations, described = _describe(listed)
    return UncheckedAnswer("\n".join(lines), citations, count=len(items), items=described)


async def plan_key_information(run: Run) -> Plan[UncheckedAnswer]:
    """Plan listing the text's topics, claims, figures, methods and conclusions."""
    prompt = finding_prompt(
        'the topic of the text and its main claims, figures, methods and conclusions, each with its "kind"',
        "the point in a few words",
        None,
        KeyPoints,
    )
    mapping = await plan_map(run, prompt, await every_piece(run, prompt))

    async def execute() -> UncheckedAnswer:
        if not (items := await asyncio.to_thread(merge, await mapping.execute(), "")):
            return no_answer(run)
        lines = []
        for kind in get_args(PointKind):
            of_kind = [
                f"- {_line(item, number)}" for number, item in enumerate(items, 1) if item.kind == kind
            ]
            # Evenly spaced, so that the end of the document is shown too. `items` has them all.
            shown = of_kind[:: max(-(-len(of_kind) // _SHOWN_OF_A_KIND), 1)]
            if shown:
                lines += ["", f"**{fixed_sentence(kind, run.question)}**", *shown]
            if len(shown) < len(of_kind):
                lines.append(fixed_sentence("more", run.question, count=len(of_kind) - len(shown)))
        citations, described = await asyncio.to_thread(_describe, items)
        return UncheckedAnswer("\n".join(lines).strip(), citations, items=described)

    return Plan(mapping.estimate, execute)


def plan_occurrences(run: Run, phrase: str) -> Plan[UncheckedAnswer]:
    """Plan counting how often a phrase occurs. This needs no model."""

    async def execute() -> UncheckedAnswer:
        run.account.read += run.scopes
        return await asyncio.to_thread(_count_occurrences, run, phrase)

    return Plan(Estimate(), execute)


def _count_occurrences(run: Run, phrase: str) -> UncheckedAnswer:
    pattern = phrase_pattern(phrase, exact_punctuation=True)
    first: list[Excerpt] = []
    count = same_case = 0
    for scope in run.scopes:
        for match in pattern.finditer(scope.text) if pattern else ():
            count += 1
            same_case += _spelling(match[0]) == _spelling(phrase)
            if count <= _MAX_CITED_OCCURRENCES:
                first.append(scope.within(match.span()))
    text = fixed_sentence(
        "one_occurrence" if count == 1 else "occurrences", run.question, count=count, phrase=phrase
    )
    if same_case != count and phrase != phrase.lower():
        text += " " + fixed_sentence("same_case", run.question, count=same_case)
    return UncheckedAnswer(
        text, [excerpt.citation(number) for number, excerpt in enumerate(first, 1)], count=count
    )


def _spelling(words: str) -> str:
    return "".join(filter(str.isalnum, words))


def _line(item: Item, number: int) -> str:
    whole = " ".join(item.mentions[0].text.split())
    shown = clip(whole, _SHOWN_QUOTE_TOKENS).rstrip()
    label = f"{item.name}: " if item.name and not whole.lower().startswith(item.name.lower()) else ""
    return f"{label}“{shown}{'' if shown == whole else ' …'}” [{number}]"


def _describe(items: Sequence[Item]) -> tuple[list[Json], list[Json]]:
    """Return the items' citations, each of a first mention, and the items as JSON with all mentions."""
    citations = [item.mentions[0].citation(number) for number, item in enumerate(items, 1)]
    described = [
        {
            "name": item.name,
            "kind": item.kind,
            "quote": item.mentions[0].text,
            "citation": number,
            "mentions": [
                {"document": each.document.id, "start": each.start, "end": each.end} for each in item.mentions
            ],
        }
        for number, item in enumerate(items, 1)
    ]
    return citations, described
