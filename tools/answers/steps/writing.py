"""The last step of most strategies: the main model writes the answer from numbered sources."""

import asyncio
from collections.abc import Sequence
from itertools import pairwise

from memory.errors import BadModelReply
from memory.intents.cues import Cue
from memory.language.terms import fold, words_of
from memory.llm.model import complete
from memory.packing import fill
from tools.answers.citations import cite, marks_in
from tools.answers.estimates import Estimate
from tools.answers.fixed_sentences import fixed_sentence
from tools.answers.prompts import ONLY_DATA, Prompt, line_tokens
from tools.answers.run import Run, UncheckedAnswer
from tools.documents.excerpts import Excerpt

ANSWER = (
    "Answer the question from the numbered passages only, in the language of the question. "
    f'Cite passages like [1]. If they do not hold the answer, say "No answer." {ONLY_DATA}'
)
_EXPECTED_ANSWER_TOKENS = 400
_MAX_REFUSAL_CHARS = 240


def answer_prompt(run: Run, instructions: str = ANSWER) -> Prompt:
    return Prompt(instructions, run.question)


def writing_estimate(run: Run, text_tokens: int) -> Estimate:
    """Estimate the call that writes an answer from `text_tokens` of sources."""
    info = run.main.info
    tokens = min(answer_prompt(run).request("").count_tokens() + text_tokens, info.budget)
    return Estimate.of(run.main, tokens, min(_EXPECTED_ANSWER_TOKENS, info.reply_tokens))


def labels(sources: Sequence[Excerpt], *, with_filename: bool, first: int = 1) -> list[str]:
    """Return a prompt label for each source: its number, and its place if the last source's was another."""
    places = [source.place(with_filename=with_filename) for source in sources]
    return [
        f"[{number}] ({place})" if place and place != before else f"[{number}]"
        for number, (before, place) in enumerate(pairwise(["", *places]), first)
    ]


def numbered(run: Run, sources: Sequence[Excerpt]) -> list[str]:
    """Return each source's text after its label, ready for a prompt."""
    marks = labels(sources, with_filename=len(run.scopes) > 1)
    return [f"{label} {for_prompt(source)}" for label, source in zip(marks, sources, strict=True)]


def for_prompt(excerpt: Excerpt) -> str:
    """Return an excerpt's text as a model gets it: compact, and never a row without its column names."""
    return compact(excerpt.column_names + excerpt.text)


def compact(text: str) -> str:
    """Remove the indentation and blank lines that cost tokens and say nothing."""
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def best_that_fit(ranked: Sequence[Excerpt], room: int) -> list[Excerpt]:
    """Return the best sources that fit in `room` tokens, each counted with its longest possible label."""

    def cost(source: Excerpt) -> int:
        return line_tokens(f"[1000] ({source.place(with_filename=True)}) {for_prompt(source)}")

    return fill(ranked, cost, room)


async def write(
    run: Run, lines: Sequence[str], sources: Sequence[Excerpt], instructions: str = ANSWER
) -> UncheckedAnswer:
    """Write an answer with citations from `lines`, which fit the prompt and refer to `sources` by number."""
    if not lines:
        return no_answer(run)
    text = await write_text(run, lines, instructions)
    if await is_refusal(run, text):
        return no_answer(run)
    citations = await asyncio.to_thread(cite, text, run.question, sources)
    places = {source.place(with_filename=True) for source in sources}
    return UncheckedAnswer(
        text, citations, evidence=[*(source.column_names + source.text for source in sources), *places]
    )


async def write_text(run: Run, lines: Sequence[str], instructions: str) -> str:
    """Ask the main model for the answer's text. One that was cut off ends in an ellipsis."""
    run.progress("write", 0, 1)
    reply = await complete(run.main, answer_prompt(run, instructions).request("\n".join(lines), "answer"))
    if not (text := reply.text.strip()):
        raise BadModelReply(f"{run.main.info.name} wrote no answer.")
    run.progress("write", 1, 1)
    return f"{text} …" if reply.cut_off else text


async def is_refusal(run: Run, text: str) -> bool:
    """Return whether a reply only says that the sources hold no answer."""
    if len(text) > _MAX_REFUSAL_CHARS or marks_in(text):
        return False
    # The prompts dictate these words, but a model may translate them or use its own.
    is_dictated = words_of(fold(text))[:2] == ["no", "answer"]
    return is_dictated or await asyncio.to_thread(run.finder.cues.has_cue, text, Cue.no_answer)


def no_answer(run: Run) -> UncheckedAnswer:
    """Return a fixed sentence that no answer was found, worded by how much of the text was read."""
    account = run.account
    if account.complete:
        phrase = "no_answer"
    elif account.read:
        phrase = "nothing_in_part"
    else:
        phrase = "nothing_read" if account.unread else "nothing_likely"
    return UncheckedAnswer(fixed_sentence(phrase, run.question), answered=False)
