"""The `compare` strategy: code finds and lists what differs between two drafts, and the model explains it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from memory.errors import BadModelReply
from memory.llm.model import Json, complete
from memory.llm.tokens import clip
from memory.packing import batches
from memory.text import Span, ellipsise
from tools.answers.fixed_sentences import fixed_sentence
from tools.answers.prompts import ONLY_DATA, Prompt, line_tokens
from tools.answers.run import Plan, Run, UncheckedAnswer, ready
from tools.answers.steps.collapsing import collapse, collapse_estimate
from tools.answers.steps.writing import answer_prompt, write_text, writing_estimate
from tools.comparison.changes import Change
from tools.comparison.cited_changes import STRIKE, CitedChange, cite_changes
from tools.comparison.results import ComparisonResults
from tools.document import Document

MAX_CHANGES = 1000
_QUOTED_CHARS = 700
_NAMING_CHARS = 100
_MAX_BATCH_TOKENS = 3000
_MAX_NOTE_TOKENS = 400

_EXPLAIN = (
    "The text lists every difference between an old and a new draft. Answer the question from it, in the "
    "language of the question. Say briefly what each change means, the important ones first, and cite it "
    'with its marks, as in: "Notice is now 60 days instead of 30 [1][2]." ' + ONLY_DATA
)
_TAKE_NOTES = (
    "The text lists differences between an old and a new draft. Say in at most {words} words what they mean, "
    "the important ones first. Keep old and new figures, and the marks like [1]. " + ONLY_DATA
)


def is_asked_for(run: Run) -> bool:
    """Return whether differences would answer the question. Two drafts disagree exactly where they differ."""
    return run.route.intent == "changes" or (run.route.intent == "contradictions" and len(run.scopes) == 2)


async def plan(run: Run, *, even_if_unrelated: bool = False) -> Plan[UncheckedAnswer] | None:
    """Plan comparing the run's two documents, or its one with the earlier version.

    Returns None if there are not two texts, or if two documents are not drafts of one another.
    """
    compared = await run.comparer.compare([scope.document for scope in run.scopes])
    if not (compared and (compared.are_drafts or even_if_unrelated)):
        return None
    old, new = compared.old, compared.new
    changes = await asyncio.to_thread(_asked_about, run, compared.changes, old, new)
    cited = cite_changes(compared, changes[:MAX_CHANGES])
    run = replace(run, results=ComparisonResults(run.comparer.database, run.owner, old, new))
    explaining = await _plan_explanation(run, cited) if cited else ready("")

    async def execute() -> UncheckedAnswer:
        run.account.read += run.scopes
        if not cited:
            return UncheckedAnswer(fixed_sentence("no_changes", run.question), count=0)
        try:
            explanation = await explaining.execute()
        except BadModelReply:
            explanation = fixed_sentence("nothing_read", run.question)
        run.account.is_cut_short |= len(changes) > len(cited)
        return await asyncio.to_thread(_answer, run.question, explanation, cited, len(changes))

    return Plan(explaining.estimate, execute)


def _asked_about(run: Run, changes: Sequence[Change], old: Document, new: Document) -> Sequence[Change]:
    """Keep the changes in the section that the question names, if it names one."""
    if not (sections := [scope for scope in run.scopes if scope.is_section]):
        return changes

    def is_asked(document: Document, span: Span) -> bool:
        return any(
            each.document is document and each.start < span[1] and span[0] < each.end for each in sections
        )

    return [change for change in changes if is_asked(old, change.old) or is_asked(new, change.new)]


async def _plan_explanation(run: Run, changes: Sequence[CitedChange]) -> Plan[str]:
    """Plan one call if the changes fit it. Otherwise the cheap model first takes notes, in batches."""
    room = answer_prompt(run, _EXPLAIN).room(run.main)
    note_tokens = min(_MAX_NOTE_TOKENS, room // 3, run.cheap.info.reply_tokens)
    prompt = Prompt(_TAKE_NOTES.format(words=note_tokens // 2), run.question, max_tokens=note_tokens)
    batch_tokens = min(prompt.room(run.cheap), _MAX_BATCH_TOKENS)
    lines = await asyncio.to_thread(lambda: [_for_the_model(each, batch_tokens) for each in changes])
    if (tokens := await asyncio.to_thread(sum, map(line_tokens, lines))) <= room:
        return Plan(writing_estimate(run, tokens), lambda: write_text(run, lines, _EXPLAIN))
    texts = await asyncio.to_thread(list, map("\n".join, batches(lines, line_tokens, batch_tokens)))

    async def take_notes(text: str) -> str:
        request = prompt.request(text)

        async def ask() -> Json:
            if not (notes := (await complete(run.cheap, request)).text.strip()):
                raise BadModelReply(f"{run.cheap.info.name} wrote no notes.")
            return {"text": clip(notes, note_tokens)}

        return str((await run.step(request, None, ask))["text"])

    async def execute() -> str:
        notes = await run.each("map", texts, take_notes)
        return await write_text(run, await collapse(run, notes, "old and new figures", room), _EXPLAIN)

    noted = note_tokens * len(texts)
    estimate = await run.estimate(map(prompt.request, texts))
    return Plan(estimate + collapse_estimate(run, noted, room) + writing_estimate(run, noted), execute)


def _for_the_model(cited: CitedChange, max_tokens: int) -> str:
    """Describe a change in at most `max_tokens`."""
    kind, (old_mark, new_mark) = cited.change.kind, cited.marks
    old, new = (clip(text, max_tokens // 3) for text in cited.texts)
    heading = f"{kind.capitalize()}{f' in {cited.place}' if cited.place else ''} [{old_mark}][{new_mark}]"
    lines = {
        "changed": [f"Old: {old}", f"New: {new}"],
        "added": [f"New: {new}"],
        "removed": [f"Old: {old}"],
        "moved": [
            f"It stood in: {cited.excerpts[0].place(with_filename=True)}",
            ellipsise(new, _NAMING_CHARS),
        ],
        "renumbered": [f"From: {ellipsise(new, _NAMING_CHARS)}"],
    }[kind]
    edits = [f"Edits: {cited.edits}"] if cited.edits else []
    legend = [f"Text between {STRIKE} marks is struck out."] if STRIKE in old + new else []
    return clip("\n".join([heading, *lines, *edits, *legend]), max_tokens - 2) + "\n"


def _for_the_user(cited: CitedChange, question: str) -> str:
    kind, (old_mark, new_mark) = cited.change.kind, cited.marks
    chars = _NAMING_CHARS if kind in ("moved", "renumbered") else _QUOTED_CHARS
    old, new = (ellipsise(text, chars) for text in cited.texts)
    marks = {"old_mark": f"[{old_mark}]", "new_mark": f"[{new_mark}]"}
    line = fixed_sentence(kind, question, old=old, new=new, **marks)
    place = f"{cited.place.rstrip('.:')} — " if cited.place else ""
    return f"{place}{line}{f' ({cited.edits})' if cited.edits else ''}"


def _answer(question: str, explanation: str, changes: Sequence[CitedChange], count: int) -> UncheckedAnswer:
    """Put code's list of the changes under the model's explanation, which may have skipped some."""
    lines = [_for_the_user(each, question) for each in changes]
    old, new = changes[0].old_document, changes[0].new_document
    name = "changes_in_version" if old.pk == new.pk else "changes_between"
    listing = [
        fixed_sentence(name, question, old=old.filename, new=new.filename, count=count),
        "\n".join(f"- {line}" for line in lines),
        *([fixed_sentence("more", question, count=count - len(lines))] if count > len(lines) else []),
    ]
    citations = [citation for each in changes for citation in each.citations]
    return UncheckedAnswer(
        "\n\n".join([explanation, *listing]),
        citations,
        evidence=[*listing, *(citation["quote"] for citation in citations)],
        count=count,
        items=[_item(each, line) for each, line in zip(changes, lines, strict=True)],
    )


def _item(cited: CitedChange, line: str) -> Json:
    side = cited.change.kind != "removed"
    mentions = [
        {name: each[name] for name in ("document", "version", "start", "end")} for each in cited.citations
    ]
    return {
        "name": line,
        "kind": cited.change.kind,
        "quote": cited.excerpts[side].text,
        "citation": cited.marks[side],
        "mentions": mentions,
    }
