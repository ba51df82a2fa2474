"""The `map_rerank` strategy: ask each likely chunk by itself, and keep the best supported answer."""

import asyncio
import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from memory.language.numbers import first_number
from memory.language.quotes import QuoteFinder
from memory.llm.model import Json, complete
from memory.llm.structured import read_json
from memory.text import clean
from tools.answers.prompts import ONLY_DATA, Prompt
from tools.answers.run import Plan, Run, UncheckedAnswer
from tools.answers.steps.mapping import chunk_tokens, require_something_read
from tools.answers.steps.writing import for_prompt, is_refusal, no_answer
from tools.answers.strategies.find import ranked
from tools.documents.excerpts import Excerpt

_CANDIDATES = 8
_CANDIDATE_TOKENS = 600
_TOP_SCORE = 100
_MIN_SCORE = 20
_SCORE_WORDS = {"high": 80.0, "medium": 50.0}
_INSTRUCTIONS = (
    'Answer the question from the text only. Reply in JSON: an exact "quote" that holds the answer, the '
    '"answer" in the language of the question, and a "score" from 0 (the text does not answer it) to 100. '
    + ONLY_DATA
)


def _as_score(value: Any) -> float:
    """Read a model's score as a number from 0 to 100. What cannot be read is zero.

    Models also write 0.9, "85%", "8/10", "high" or nothing.
    """
    text = str(value).strip().lower()
    part, _, whole = text.partition("/")
    score = float(first_number(part) or _SCORE_WORDS.get(text, 0))
    if scale := first_number(whole):
        score *= _TOP_SCORE / float(scale)
    elif 0 < score <= 1 and "." in text:
        score *= _TOP_SCORE
    return min(max(score, 0), _TOP_SCORE) if math.isfinite(score) else 0


_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else str(value))]


class Scored(BaseModel):
    quote: _Text = ""
    answer: _Text = ""
    score: Annotated[float, BeforeValidator(_as_score)] = 0


@dataclass(frozen=True, slots=True)
class _Candidate:
    answer: str
    score: float
    quoted: Excerpt
    chunk: Excerpt


async def plan(run: Run) -> Plan[UncheckedAnswer]:
    prompt = Prompt(_INSTRUCTIONS, run.question, Scored)
    size = min(chunk_tokens(run, prompt), _CANDIDATE_TOKENS)
    chunks: list[Excerpt] = []
    for scope in run.scopes:
        best = await ranked(run, await asyncio.to_thread(scope.chunks, size))
        chunks += best[: max(_CANDIDATES // len(run.scopes), 2)]

    async def execute() -> UncheckedAnswer:
        candidates = await run.each("map", chunks, lambda chunk: _ask(run, prompt, chunk))
        require_something_read(run)
        # Of equal scores `max` keeps the first, which search ranked higher.
        if not (best := max(filter(None, candidates), key=lambda each: each.score, default=None)):
            return no_answer(run)
        return UncheckedAnswer(f"{best.answer} [1]", [best.quoted.citation(1)], evidence=[best.chunk.text])

    return Plan(await run.estimate(prompt.request(for_prompt(chunk)) for chunk in chunks), execute)


async def _ask(run: Run, prompt: Prompt, chunk: Excerpt) -> _Candidate | None:
    """Ask the question of one chunk. Returns None unless an answer comes with a quote that is there."""
    request = prompt.request(for_prompt(chunk))

    async def ask() -> Json:
        reply = await complete(run.cheap, request)
        # Told that it may not find the answer, a model often says so in words instead of JSON.
        declines = "{" not in reply.text and await is_refusal(run, reply.text)
        return (Scored() if declines else read_json(run.cheap, reply, Scored)).model_dump()

    if (reply := await run.read(request, chunk, ask)) is None:
        return None
    answer = clean(reply["answer"]).strip()
    if reply["score"] < _MIN_SCORE or not answer or await is_refusal(run, answer):
        return None
    if not (span := QuoteFinder(chunk.text).find(reply["quote"])):
        run.account.dropped += 1
        return None
    return _Candidate(answer, reply["score"], chunk.within(span), chunk)
