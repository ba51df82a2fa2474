"""The `decompose` strategy: split a question into parts, answer each in its own way, and combine them."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from decimal import Decimal

from pydantic import BaseModel

from memory.errors import BadModelReply
from memory.language.numbers import first_number
from memory.llm.model import Json
from memory.llm.structured import ask_json
from memory.llm.tokens import clip
from memory.text import clean
from tools.answers.citations import MARK, marks_in
from tools.answers.estimates import Estimate
from tools.answers.prompts import ONLY_DATA, Prompt, fitting
from tools.answers.run import Plan, Run, UncheckedAnswer
from tools.answers.steps.arithmetic import calculate
from tools.answers.steps.writing import answer_prompt, no_answer, write_text, writing_estimate
from tools.routing.router import route_for
from tools.routing.scopes import interpret, named_documents

Planner = Callable[[Run], Awaitable[tuple[Run, Plan[UncheckedAnswer]]]]

MAX_PARTS = 6
_PLAN_TOKENS = 300
_PLAN = (
    f"Split the question into at most {MAX_PARTS} simple questions that each stand alone. Reply in JSON: "
    '"parts", each with its "question" and the number of the listed "document" to ask (0 for all), and '
    '"calculation": arithmetic on their answers such as "#1 - #2", or "" if none is needed. ' + ONLY_DATA
)
_WRITE = (
    "The text holds answers to the parts of the question. Combine them into one answer, in the language of "
    "the question. Keep their figures and their marks like [1], and say which parts have no answer. "
    + ONLY_DATA
)


class Part(BaseModel):
    question: str
    document: int = 0


class Parts(BaseModel):
    parts: list[Part]
    calculation: str = ""


async def plan(run: Run, plan_part: Planner) -> Plan[UncheckedAnswer]:
    """Plan having the model split the question, answering each part, and combining the answers.

    The estimate rests on the router's split. The cost of the model's own split is checked against the
    ceiling before its parts run.
    """
    prompt = Prompt(_PLAN, run.question, Parts, min(_PLAN_TOKENS, run.main.info.reply_tokens))
    names = [f"{at}. {clip(scope.document.filename, 20)}" for at, scope in enumerate(run.scopes, 1)]
    request = prompt.request("\n".join(fitting(names, prompt.room(run.main))), "answer")
    own_split = _own_split(run)
    writing = writing_estimate(run, 300 * len(own_split.parts))

    async def plan_all(split: Parts) -> list[tuple[Run, Plan[UncheckedAnswer]]]:
        return [await plan_part(await asyncio.to_thread(_run_for, run, part)) for part in split.parts]

    guessed = await plan_all(own_split)
    if _stand_side_by_side([part for part, _ in guessed]):
        writing = Estimate()

    async def execute() -> UncheckedAnswer:
        run.progress("plan", 0, 1)
        try:
            split = _usable(await ask_json(run.main, request, Parts)) or own_split
        except BadModelReply:
            split = own_split
        plans = await plan_all(split)
        if (
            {part.route.intent for part, _ in guessed}
            - {part.route.intent for part, _ in plans}
            - {"look_up"}
        ):
            split, plans = own_split, guessed  # The model has left out a summary, a count or the like.
        run.account.approve(sum((each.estimate for _, each in plans), Estimate()))
        part_answers = [await each.execute() for _, each in plans]
        return await _combine(run, [part for part, _ in plans], part_answers, split.calculation)

    planning = Estimate.of(run.main, request.count_tokens(), _PLAN_TOKENS)
    return Plan(sum((each.estimate for _, each in guessed), planning + writing), execute)


def _own_split(run: Run) -> Parts:
    questions = list(run.route.parts)[:MAX_PARTS] or [run.question]
    if len(questions) == 1 and 1 < len(run.scopes) <= MAX_PARTS:
        return Parts(parts=[Part(question=run.question, document=at + 1) for at in range(len(run.scopes))])
    return Parts(parts=[Part(question=question) for question in questions])


def _usable(split: Parts) -> Parts | None:
    """Return the model's split if every part of it is usable, or else None.

    Leaving a part out would shift the numbers that the calculation refers to.
    """
    is_whole = 0 < len(split.parts) <= MAX_PARTS and all(
        len(each.question.strip()) > 3 for each in split.parts
    )
    return split if is_whole else None


def _run_for(run: Run, part: Part) -> Run:
    """Route one part of the question, and return its run."""
    question = clip(clean(part.question).strip(), min(run.main.info.budget, run.cheap.info.budget) // 5)
    documents = [scope.document for scope in run.scopes]
    chosen = [documents[part.document - 1]] if 0 < part.document <= len(documents) else []
    route, scopes = interpret(
        run.reader, question, chosen or named_documents(question, documents) or documents
    )
    if (scope := run.single_scope) and scope.is_section:
        scopes = [scope]
    if route.intent == "compound":
        route = route_for("look_up")
    return replace(
        run,
        question=question,
        route=replace(route, read_all=run.route.read_all),
        scopes=scopes,
        report=lambda progress: run.report(replace(progress, name="decompose")),
    )


async def _combine(
    run: Run, parts: Sequence[Run], part_answers: Sequence[UncheckedAnswer], calculation: str
) -> UncheckedAnswer:
    steps: list[Json] = []
    citations: list[Json] = []
    values: dict[int, Decimal] = {}
    for at, (part, part_answer) in enumerate(zip(parts, part_answers, strict=True), 1):
        text = _renumber(part_answer, citations)
        steps.append(
            {
                "question": part.question,
                "documents": [scope.document.id for scope in part.scopes],
                "strategy": part.route.strategy,
                "answer": text,
                "count": part_answer.count,
            }
        )
        if (value := _value_of(part, part_answer)) is not None:
            values[at] = value
    if not any(part_answer.answered for part_answer in part_answers):
        return replace(no_answer(run), steps=steps)
    evidence = [
        each
        for part_answer in part_answers
        for each in ([part_answer.text] if part_answer.evidence is None else part_answer.evidence)
    ]
    if _stand_side_by_side(parts):
        counts = [each.count for each in part_answers if each.count is not None]
        text = "\n\n".join(step["answer"] for step in steps)
        count = counts[0] if len(counts) == 1 else None
        return UncheckedAnswer(text, citations, evidence=evidence, count=count, steps=steps)

    sums = [f"Calculated: {result}"] if (result := calculate(calculation, values)) else []
    share = (answer_prompt(run, _WRITE).room(run.main) * 9 // 10 - 60 * len(sums)) // len(parts)
    lines = [_line(run, part, step["answer"], share) for part, step in zip(parts, steps, strict=True)]
    text = await write_text(run, lines + sums, _WRITE)
    if result:
        steps.append({"calculation": result})
        # The result is code's, so it does not depend on the model copying it.
        text += "" if result.rpartition("= ")[2] in re.findall(r"-?\d+(?:\.\d+)?", text) else f"\n\n{result}"
    return UncheckedAnswer(text, citations, evidence=evidence + sums, steps=steps)


def _stand_side_by_side(parts: Sequence[Run]) -> bool:
    """Return whether the answers are given as they are, since a model would cut a summary to join it."""
    kinds = [part.route.intent for part in parts]
    return len(set(kinds)) == len(kinds) > 1 and not {"summary", "review"}.isdisjoint(kinds)


def _renumber(part_answer: UncheckedAnswer, citations: list[Json]) -> str:
    """Add an answer's citations to those of earlier parts, and return its text with marks to match."""
    numbers = {each["number"]: len(citations) + at for at, each in enumerate(part_answer.citations, 1)}
    citations += [each | {"number": numbers[each["number"]]} for each in part_answer.citations]

    def marks(old: Sequence[int]) -> str:
        return "".join(f" [{numbers[each]}]" for each in old if each in numbers)

    text = MARK.sub(lambda mark: marks(marks_in(mark[0])), part_answer.text)
    return text if marks_in(text) else text + marks(list(numbers)[:3])


def _value_of(part: Run, part_answer: UncheckedAnswer) -> Decimal | None:
    """Return a part's count, or the first figure of its answer that does not merely repeat the question."""
    if part_answer.count is not None:
        return Decimal(part_answer.count)
    return (
        first_number(MARK.sub("", part_answer.text), besides=part.question) if part_answer.answered else None
    )


def _line(run: Run, part: Run, answer: str, max_tokens: int) -> str:
    scope = part.single_scope
    name = f" ({scope.document.filename})" if scope and len(run.scopes) > 1 else ""
    return clip(f"Q{name}: {clip(part.question, max_tokens // 3)}\nA: {answer}", max_tokens)
