"""The last step of most strategies: the main model writes the answer from numbered sources."""

import asyncio
from collections.abc import Sequence
from itertools import pairwise

from memory.errors import BadModelReply
from memory.language.patterns import any_of
from memory.llm.model import complete
from memory.packing import fill
from tools.answers.citations import cite, marks_in
from tools.answers.estimates import Estimate
from tools.answers.fixed_sentences import say
from tools.answers.prompts import ONLY_DATA, Prompt, line_tokens
from tools.answers.run import Run, UncheckedAnswer
from tools.documents.excerpts import Excerpt

ANSWER = (
    "Answer the question from the numbered passages only, in the language of the question. "
    f'Cite passages like [1]. If they do not hold the answer, say "No answer." {ONLY_DATA}'
)
_EXPECTED_ANSWER_TOKENS = 400
_MAX_REFUSAL_CHARS = 240
_REFUSAL = any_of(
    r"^\W*no answer\b|^\W*(?:i do not|i don't) know\b|^\W*(?:无答案|没有答案|无法回答)"
    r"|^(?:the|this|these) (?:\w+ ){0,2}(?:document|text|passage)s? (?:\w+ )?"
    r"do(?:es)?(?: not|n't) (?:answer|say|mention|hold|contain|provide)\b(?!(?s:.*)\b(?:but|however)\b)"
)


def answer_prompt(run: Run, instructions: str = ANSWER) -> Prompt:
    return Prompt(instructions, run.question)


def writing_estimate(run: Run, text_tokens: int) -> Estimate:
    info = run.main.info
    tokens = min(answer_prompt(run).request("").count_tokens() + text_tokens, info.budget)
    return Estimate.of(run.main, tokens, min(_EXPECTED_ANSWER_TOKENS, info.reply_tokens))


def labels(sources: Sequence[Excerpt], *, with_filename: bool) -> list[str]:
    """A number for each source, and its place where that changes."""
    places = [source.place(with_filename=with_filename) for source in sources]
    return [
        f"[{number}] ({place})" if place and place != before else f"[{number}]"
        for number, (before, place) in enumerate(pairwise(["", *places]), 1)
    ]


def numbered(run: Run, sources: Sequence[Excerpt]) -> list[str]:
    marks = labels(sources, with_filename=len(run.scopes) > 1)
    return [f"{label} {compact(source.text)}" for label, source in zip(marks, sources, strict=True)]


def compact(text: str) -> str:
    """Without the indentation and blank lines that cost tokens and say nothing."""
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def best_that_fit(ranked: Sequence[Excerpt], room: int) -> list[Excerpt]:
    """Each is costed with the longest label that it could get."""

    def cost(source: Excerpt) -> int:
        return line_tokens(f"[1000] ({source.place(with_filename=True)}) {compact(source.text)}")

    return fill(ranked, cost, room)


async def write(
    run: Run, lines: Sequence[str], sources: Sequence[Excerpt], instructions: str = ANSWER
) -> UncheckedAnswer:
    """Answer from `lines`, which fit the prompt and refer to `sources` by their numbers."""
    if not lines:
        return no_answer(run)
    text = await write_text(run, lines, instructions)
    if is_refusal(text):
        return no_answer(run)
    citations = await asyncio.to_thread(cite, text, run.question, sources)
    places = {source.place(with_filename=True) for source in sources}
    return UncheckedAnswer(text, citations, evidence=[*(source.text for source in sources), *places])


async def write_text(run: Run, lines: Sequence[str], instructions: str) -> str:
    run.progress("write", 0, 1)
    reply = await complete(run.main, answer_prompt(run, instructions).request("\n".join(lines), "answer"))
    if not (text := reply.text.strip()):
        raise BadModelReply(f"{run.main.info.name} wrote no answer.")
    run.progress("write", 1, 1)
    return f"{text} …" if reply.cut_off else text


def is_refusal(text: str) -> bool:
    return len(text) <= _MAX_REFUSAL_CHARS and not marks_in(text) and bool(_REFUSAL.search(text))


def no_answer(run: Run) -> UncheckedAnswer:
    ledger = run.ledger
    if ledger.complete:
        phrase = "no_answer"
    elif ledger.read:
        phrase = "nothing_in_part"
    else:
        phrase = "nothing_read" if ledger.unread else "nothing_likely"
    return UncheckedAnswer(say(phrase, run.question), answered=False)
