"""The `map_reduce` strategy: read piece by piece, check and merge the findings in code, then answer."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from memory.llm.tokens import clip, count_tokens
from memory.packing import batches, fill
from tools.answers.citations import content_words
from tools.answers.prompts import ONLY_DATA, Prompt
from tools.answers.run import Plan, Run, UncheckedAnswer
from tools.answers.steps.collapsing import collapse, collapse_estimate
from tools.answers.steps.mapping import Finding, Piece, chunk_tokens, every_piece, finding_prompt, plan_map
from tools.answers.steps.writing import ANSWER, answer_prompt, write, writing_estimate
from tools.answers.strategies import counting, small_model_map, structure
from tools.answers.strategies.find import ranked
from tools.documents.excerpts import in_order, joined

TOPIC_SHARE = 0.18
"""How much of a text the filter keeps for a question about a topic."""
_MIN_TOPIC_TOKENS = 1500
_FILTER_TOKENS = 150
_NOTE_TOKENS = 120
_COMPARE = (
    "The numbered claims are grouped by subject. Name each pair of claims that contradict each other, citing "
    f"them like [1], or say that there is none. Use the language of the question. {ONLY_DATA}"
)


async def plan(run: Run) -> Plan[UncheckedAnswer]:
    if run.route.phrase:
        return counting.plan_occurrences(run, run.route.phrase)
    if run.route.unit and (from_outline := structure.plan(run, run.route.unit)):
        return from_outline
    match run.route.intent:
        case "count" | "list":
            return await counting.plan_count(run)
        case "key_information":
            return await counting.plan_key_information(run)
        case "contradictions":
            prompt = finding_prompt("every factual claim in the text", "its subject, in a few words", None)
            return await _plan_reduce(run, prompt, await every_piece(run, prompt), compare=True)
        case _:
            prompt = relevance_prompt(run)
            pick = kept_pieces if run.route.intent == "topic" else every_piece
            return await _plan_reduce(run, prompt, await pick(run, prompt), compare=False)


def relevance_prompt(run: Run) -> Prompt:
    return finding_prompt("what, if anything, helps to answer the question", "the point made", run.question)


async def kept_pieces(run: Run, prompt: Prompt) -> list[Piece]:
    """Return pieces made of the parts that search ranks best, in document order.

    The parts are small, so that little unrelated text comes with them.
    """
    size = chunk_tokens(run, prompt)
    pieces: list[Piece] = []
    for scope in run.scopes:
        parts = await asyncio.to_thread(scope.passages, min(_FILTER_TOKENS, size))
        allowance = max(scope.tokens * TOPIC_SHARE, _MIN_TOPIC_TOKENS / len(run.scopes), _FILTER_TOKENS * 2)
        kept = in_order(fill(await ranked(run, parts), lambda part: part.tokens, int(allowance)))
        groups = batches(kept, lambda part: part.tokens + count_tokens(part.column_names) + 4, size)
        pieces += [Piece(joined(group)) for group in groups]
    return pieces


def notes(run: Run, findings: Sequence[Finding]) -> list[str]:
    """Write each finding as a numbered line, with its name and its quote."""
    lines = []
    for number, finding in enumerate(findings, 1):
        filename = finding.excerpt.document.filename if len(run.scopes) > 1 else ""
        label = ", ".join(filter(None, (filename, finding.name)))
        text = " ".join(f"{label}: {finding.excerpt.text}".removeprefix(": ").split())
        names = finding.excerpt.column_names.partition("\n")[0]
        lines.append(f"[{number}] {f'({names}) ' if names else ''}{clip(text, _NOTE_TOKENS)}")
    return lines


def distinct_findings(findings: Sequence[Finding]) -> list[Finding]:
    """Drop each finding that quotes the same words of a document as an earlier one."""
    first: dict[tuple[int, str], Finding] = {}
    for finding in findings:
        first.setdefault((finding.excerpt.document.pk, finding.excerpt.text), finding)
    return list(first.values())


async def _plan_reduce(
    run: Run, prompt: Prompt, pieces: Sequence[Piece], *, compare: bool
) -> Plan[UncheckedAnswer]:
    """Plan mapping the pieces and answering from the findings. `compare` looks for contradictions."""
    parts = [part for piece in pieces for part in piece.parts]
    if run.cheap.info.is_small and not compare:
        passages = await asyncio.to_thread(
            lambda: [each for part in joined(parts) for each in part.passages(_NOTE_TOKENS)]
        )
        mapping = await small_model_map.plan_parts(run, passages, f"Does this help to answer: {run.question}")
    else:
        mapping = await plan_map(run, prompt, pieces)
    instructions = _COMPARE if compare else ANSWER
    keep = (
        "only claims that disagree, or that give a figure, date or rule"
        if compare
        else "what the question needs"
    )
    room = answer_prompt(run, instructions).room(run.main)
    expected = sum(part.tokens for part in parts) // 6

    async def execute() -> UncheckedAnswer:
        findings = distinct_findings(await mapping.execute())
        if compare:
            findings = await asyncio.to_thread(_by_subject, findings, room)
        lines = await collapse(run, await asyncio.to_thread(notes, run, findings), keep, room)
        return await write(run, lines, [finding.excerpt for finding in findings], instructions)

    reducing = collapse_estimate(run, expected, room) + writing_estimate(run, expected)
    return Plan(mapping.estimate + reducing, execute)


def _by_subject(findings: Sequence[Finding], room: int) -> list[Finding]:
    """Sort claims so that those about one subject are side by side, where collapsing keeps them together.

    A subject goes by its rarest word that another subject has too. If the claims would not fit `room`,
    those that share no word with any other are left out: they have nothing to contradict.
    """
    subjects = [content_words(finding.name or finding.excerpt.text) for finding in findings]
    uses = Counter(word for subject in subjects for word in subject)
    keyed = [
        (sorted((uses[word], word) for word in subject if uses[word] > 1), finding)
        for subject, finding in zip(subjects, findings, strict=True)
    ]
    crowded = sum(finding.excerpt.tokens for finding in findings) > room // 2
    return [finding for key, finding in sorted(keyed, key=lambda pair: pair[0]) if key or not crowded]
