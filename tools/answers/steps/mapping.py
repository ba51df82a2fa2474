"""The map step: the cheap model reads each piece of text, and code checks what it says that it found."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from zlib import crc32

from pydantic import BaseModel, Field, create_model
from pydantic_core import from_json

from memory.errors import BadModelReply, ContextOverflow, ModelError, ReplyCutOff
from memory.language.quotes import QuoteFinder
from memory.language.sentences import sentences
from memory.llm.model import Json, complete
from memory.llm.structured import read_json
from memory.llm.tokens import clip, count_tokens
from memory.text import clean
from tools.answers.prompts import ONLY_DATA, Prompt
from tools.answers.run import TOO_DENSE, Plan, Run
from tools.answers.steps.writing import for_prompt
from tools.documents.excerpts import Excerpt

_MAX_CHUNK_TOKENS = 1800
_SMALL_MODEL_TOKENS = 400
_SMALL_MODEL_FINDINGS = 2
_ANCHOR_CHARS = 100
_ANCHOR_ONE_IN = 8
_LEAD_IN_TOKENS = 80
_LEAD_IN_CHARS = 320
_MIN_SPLIT_TOKENS = 80
_NAME_TOKENS = 40
_LINES_AFTER_ID = 2
_GAP = "\n[…]\n"


class Mention(BaseModel):
    quote: str
    name: str = ""


class Mentions(BaseModel):
    findings: list[Mention]


@dataclass(frozen=True, slots=True, eq=False)
class Piece:
    """The text of one map step: a chunk, or scattered parts of one document."""

    parts: Sequence[Excerpt]

    @property
    def source(self) -> Excerpt:
        return self.parts[0].at(self.parts[0].start, self.parts[-1].end)

    @property
    def text(self) -> str:
        return _GAP.join(for_prompt(part) for part in self.parts)

    def halves(self) -> list["Piece"]:
        """Split the piece in two. Returns nothing if it is too short to be worth splitting."""
        if len(self.parts) > 1:
            middle = len(self.parts) // 2
            return [Piece(self.parts[:middle]), Piece(self.parts[middle:])]
        whole = self.parts[0]
        if (tokens := count_tokens(whole.text)) < _MIN_SPLIT_TOKENS:
            return []
        first = whole.split(tokens * 3 // 5)[0]
        second = _with_lead_in(whole.at(first.end, whole.end), min(first.length // 3, _LEAD_IN_CHARS))
        return [Piece([first]), Piece([second])]


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that the model found in a piece, with the place where its quote stands in the text."""

    name: str
    excerpt: Excerpt
    piece: Piece
    kind: str | None = None


class _ReplyLooped(ReplyCutOff):
    """The model repeated itself, or invented quotes, until its reply was cut off."""

    findings: Sequence[Finding] = ()
    """Those from before the cut whose quotes are in the text."""


def finding_prompt(what: str, name: str, question: str | None, shape: type[BaseModel] = Mentions) -> Prompt:
    """Build a map prompt that asks for `what` as exact quotes. `name` says how to name each."""
    instructions = (
        f'Find {what}. Reply in JSON: "findings", each a short exact "quote" and a "name": {name}. '
    )
    instructions += ONLY_DATA
    return Prompt(instructions, question, shape)


def chunk_tokens(run: Run, prompt: Prompt) -> int:
    """Return the most tokens that a chunk may have. The average chunk has four fifths of that.

    A small budget suggests a small model, which loses track in a full one. Where the budget allows,
    the size does not depend on the question, so that borders stay put.
    """
    room = (prompt.room(run.cheap) - _LEAD_IN_TOKENS) // 100 * 100
    return max(min(_MAX_CHUNK_TOKENS, run.cheap.info.budget // 2, room), _MIN_SPLIT_TOKENS)


def grouped_chunks(scope: Excerpt, max_tokens: int) -> list[Excerpt]:
    """Split `scope` into chunks, joining short ones, since each call pays for the instructions again."""
    joined: list[Excerpt] = []
    filled = max_tokens
    for chunk in scope.chunks(max_tokens):
        tokens = count_tokens(chunk.column_names + chunk.text)
        # Some chunks always start afresh, so that an edit regroups only its neighbours.
        is_anchor = crc32(chunk.text[:_ANCHOR_CHARS].encode()) % _ANCHOR_ONE_IN == 0
        if joined and filled + tokens <= max_tokens and not is_anchor:
            joined[-1], filled = chunk.at(joined[-1].start, chunk.end), filled + tokens
        else:
            joined.append(chunk)
            filled = tokens
    return joined


async def every_piece(run: Run, prompt: Prompt) -> list[Piece]:
    """Split all of the run's text into pieces, one for each map call."""
    size = min(
        chunk_tokens(run, prompt), _SMALL_MODEL_TOKENS if run.cheap.info.is_small else _MAX_CHUNK_TOKENS
    )

    def cut() -> list[Piece]:
        return [
            Piece([_with_lead_in(chunk, min(chunk.start - scope.start, _LEAD_IN_CHARS))])
            for scope in run.scopes
            for chunk in grouped_chunks(scope, size)
        ]

    return await asyncio.to_thread(cut)


async def plan_map(run: Run, prompt: Prompt, pieces: Sequence[Piece]) -> Plan[list[Finding]]:
    """Plan reading each piece with `prompt`. The result is the findings whose quotes are in the text."""
    if run.cheap.info.is_small:
        prompt = replace(prompt, shape=_with_few_findings(prompt.shape))

    async def execute() -> list[Finding]:
        found = await run.each("map", pieces, lambda piece: _read(run, prompt, piece))
        require_something_read(run)
        run.account.is_rough |= run.cheap.info.is_small
        return [finding for findings in found for finding in findings]

    return Plan(await run.estimate(prompt.request(piece.text) for piece in pieces), execute)


@cache
def _with_few_findings(shape: type[BaseModel]) -> type[BaseModel]:
    """Return the reply's shape with a limit on its findings.

    Without a limit, a small model copies out the whole text.
    """
    few: Any = (shape.model_fields["findings"].annotation, Field(max_length=_SMALL_MODEL_FINDINGS))
    return create_model(shape.__name__, findings=few)


def require_something_read(run: Run) -> None:
    """Raise the model's error if nothing was read and the cause was not an unusable reply.

    The user needs to see why a model could not be reached at all.
    """
    error = run.account.error
    if error and not run.account.read and not isinstance(error, BadModelReply):
        raise error


async def _read(run: Run, prompt: Prompt, piece: Piece) -> list[Finding]:
    """Return a piece's findings, reading it in halves if it is too much for one call."""
    request = prompt.request(piece.text)

    async def ask() -> Json:
        try:
            reply = await complete(run.cheap, request)
            if reply.cut_off:
                await asyncio.to_thread(_raise_if_looped, piece, reply.text)
            return read_json(run.cheap, reply, prompt.shape or Mentions).model_dump()
        except (ReplyCutOff, ContextOverflow) as error:
            if isinstance(error, _ReplyLooped) or not piece.halves():
                raise
            return TOO_DENSE

    try:
        result = await run.step(request, piece.source, ask)
    except ModelError as error:
        run.account.unread += piece.parts
        return list(error.findings) if isinstance(error, _ReplyLooped) else []
    if result == TOO_DENSE:
        return [finding for half in piece.halves() for finding in await _read(run, prompt, half)]
    run.account.read += piece.parts
    located = await asyncio.to_thread(_locate_all, piece, result["findings"])
    run.account.dropped += located.count(None)
    return _in_order(located)


def _raise_if_looped(piece: Piece, cut_reply: str) -> None:
    """Raise `_ReplyLooped` if most findings of a cut-off reply are repeated or invented.

    Such a model would do the same on every half of the piece, so splitting would not help.
    """
    try:
        written = from_json(cut_reply[cut_reply.find("{") :], allow_partial=True)
        mentions = Mentions(findings=written["findings"][:-1]).model_dump()["findings"]
    except (ValueError, LookupError, TypeError):
        return
    findings = _in_order(_locate_all(piece, mentions))
    if len({(each.name, each.excerpt.start) for each in findings}) * 2 < len(mentions):
        error = _ReplyLooped("The model repeated itself until it ran out of room.")
        error.findings = findings
        raise error


def _in_order(located: Sequence[Finding | None]) -> list[Finding]:
    return sorted(filter(None, located), key=lambda finding: finding.excerpt.start)


def _locate_all(piece: Piece, mentions: Sequence[dict[str, Any]]) -> list[Finding | None]:
    """Find each mention's quote in the piece. One that is not there gives None."""
    findings: list[Finding | None] = []
    parts = [(part, QuoteFinder(part.text)) for part in piece.parts]
    taken: defaultdict[str, list[Excerpt]] = defaultdict(list)
    for mention in mentions:
        name = clip(" ".join(clean(mention["name"]).split()), _NAME_TOKENS)
        # Words that are quoted twice, and stand in the text twice, are two mentions.
        earlier = taken[mention["quote"]]
        places = _find_quotation(parts, mention["quote"], name)
        excerpt = next((each for each in places if not any(map(each.overlaps, earlier))), None)
        earlier += [excerpt] if excerpt else []
        findings.append(Finding(name, earlier[-1], piece, mention.get("kind")) if earlier else None)
    return findings


def _find_quotation(
    parts: Sequence[tuple[Excerpt, QuoteFinder]], quotation: str, name: str
) -> Iterator[Excerpt]:
    """Yield the places where the parts have `quotation`, first those near an id that `name` holds."""
    id = next((word for word in name.split() if any(map(str.isdigit, word))), "")
    for part, finder in parts:
        for start, end in finder.find_all(id):
            span = finder.find(quotation, finder.text.rfind("\n", 0, start) + 1)
            if span and span[1] <= start:  # In running text, the words after an id are its own.
                span = finder.find(quotation, start) or span
            if span and finder.text.count("\n", end, span[0]) <= _LINES_AFTER_ID:
                yield part.within(span)
    for part, finder in parts:
        yield from map(part.within, finder.find_all(quotation))


def _with_lead_in(chunk: Excerpt, reach: int) -> Excerpt:
    """Extend a chunk back over the last sentences of its paragraph, within `reach` characters.

    A cut inside a paragraph may split an item, so those sentences are read again.
    """
    before = chunk.at(chunk.start - reach, chunk.start).text
    paragraph = before.rpartition("\n\n")[2]
    starts = [start for start, _ in sentences(paragraph)]
    # Unless the paragraph began within reach, its first sentence here is only the tail of one.
    whole_sentences = starts[1:] if paragraph == before and len(starts) > 1 else starts
    for start in whole_sentences:
        if count_tokens(paragraph[start:]) <= _LEAD_IN_TOKENS:
            return chunk.at(chunk.start - len(paragraph) + start, chunk.end)
    return chunk
