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
from tools.answers.steps.writing import compact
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
        return _GAP.join(compact(part.text) for part in self.parts)

    def halves(self) -> list["Piece"]:
        """Empty if this is too short to be worth splitting."""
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
    name: str
    excerpt: Excerpt
    piece: Piece
    kind: str | None = None


class _Looped(ReplyCutOff):
    findings: Sequence[Finding] = ()
    """The true ones, from before the reply was cut off."""


def finding_prompt(what: str, name: str, question: str | None, shape: type[BaseModel] = Mentions) -> Prompt:
    instructions = (
        f'Find {what}. Reply in JSON: "findings", each a short exact "quote" and a "name": {name}. '
    )
    instructions += ONLY_DATA
    return Prompt(instructions, question, shape)


def chunk_tokens(run: Run, prompt: Prompt) -> int:
    """The limit for a chunk; the average is four fifths of it.

    A small budget suggests a small model, which loses track in a full one. Where the budget allows,
    the size does not depend on the question, so that borders stay put.
    """
    room = (prompt.room(run.cheap) - _LEAD_IN_TOKENS) // 100 * 100
    return max(min(_MAX_CHUNK_TOKENS, run.cheap.info.budget // 2, room), _MIN_SPLIT_TOKENS)


def readings(scope: Excerpt, max_tokens: int) -> list[Excerpt]:
    """The chunks of `scope`. Short ones share a call, as each call pays for the instructions again."""
    joined: list[Excerpt] = []
    filled = max_tokens
    for chunk in scope.chunks(max_tokens):
        tokens = count_tokens(chunk.text)
        # Some chunks always start afresh, so that an edit regroups only its neighbours.
        is_anchor = crc32(chunk.text[:_ANCHOR_CHARS].encode()) % _ANCHOR_ONE_IN == 0
        if joined and filled + tokens <= max_tokens and not is_anchor:
            joined[-1], filled = chunk.at(joined[-1].start, chunk.end), filled + tokens
        else:
            joined.append(chunk)
            filled = tokens
    return joined


async def every_piece(run: Run, prompt: Prompt) -> list[Piece]:
    size = min(
        chunk_tokens(run, prompt), _SMALL_MODEL_TOKENS if run.cheap.info.is_small else _MAX_CHUNK_TOKENS
    )

    def cut() -> list[Piece]:
        return [
            Piece([_with_lead_in(chunk, min(chunk.start - scope.start, _LEAD_IN_CHARS))])
            for scope in run.scopes
            for chunk in readings(scope, size)
        ]

    return await asyncio.to_thread(cut)


async def plan_map(run: Run, prompt: Prompt, pieces: Sequence[Piece]) -> Plan[list[Finding]]:
    if run.cheap.info.is_small:
        prompt = replace(prompt, shape=_with_few_findings(prompt.shape))

    async def execute() -> list[Finding]:
        found = await run.each("map", pieces, lambda piece: _read(run, prompt, piece))
        require_something_read(run)
        run.ledger.is_rough |= run.cheap.info.is_small
        return [finding for findings in found for finding in findings]

    return Plan(await run.estimate(prompt.request(piece.text) for piece in pieces), execute)


@cache
def _with_few_findings(shape: type[BaseModel]) -> type[BaseModel]:
    """Without a limit, a small model copies out the whole text."""
    few: Any = (shape.model_fields["findings"].annotation, Field(max_length=_SMALL_MODEL_FINDINGS))
    return create_model(shape.__name__, findings=few)


def require_something_read(run: Run) -> None:
    """A model that could not be reached at all is an error, whose cause the user needs to see."""
    error = run.ledger.error
    if error and not run.ledger.read and not isinstance(error, BadModelReply):
        raise error


async def _read(run: Run, prompt: Prompt, piece: Piece) -> list[Finding]:
    request = prompt.request(piece.text)

    async def ask() -> Json:
        try:
            reply = await complete(run.cheap, request)
            if reply.cut_off:
                await asyncio.to_thread(_refuse_loop, piece, reply.text)
            return read_json(run.cheap, reply, prompt.shape or Mentions).model_dump()
        except (ReplyCutOff, ContextOverflow) as error:
            if isinstance(error, _Looped) or not piece.halves():
                raise
            return TOO_DENSE

    try:
        result = await run.step(request, piece.source, ask)
    except ModelError as error:
        run.ledger.unread += piece.parts
        return list(error.findings) if isinstance(error, _Looped) else []
    if result == TOO_DENSE:
        return [finding for half in piece.halves() for finding in await _read(run, prompt, half)]
    run.ledger.read += piece.parts
    located = await asyncio.to_thread(_locate_all, piece, result["findings"])
    run.ledger.dropped += located.count(None)
    return _in_order(located)


def _refuse_loop(piece: Piece, cut_reply: str) -> None:
    """A model that repeats or invents until it runs out of room would do so on every half, too."""
    try:
        written = from_json(cut_reply[cut_reply.find("{") :], allow_partial=True)
        mentions = Mentions(findings=written["findings"][:-1]).model_dump()["findings"]
    except (ValueError, LookupError, TypeError):
        return
    findings = _in_order(_locate_all(piece, mentions))
    if len({(each.name, each.excerpt.start) for each in findings}) * 2 < len(mentions):
        error = _Looped("The model repeated itself until it ran out of room.")
        error.findings = findings
        raise error


def _in_order(located: Sequence[Finding | None]) -> list[Finding]:
    return sorted(filter(None, located), key=lambda finding: finding.excerpt.start)


def _locate_all(piece: Piece, mentions: Sequence[dict[str, Any]]) -> list[Finding | None]:
    findings: list[Finding | None] = []
    parts = [(part, QuoteFinder(part.text)) for part in piece.parts]
    taken: defaultdict[str, list[Excerpt]] = defaultdict(list)
    for mention in mentions:
        name = clip(" ".join(clean(mention["name"]).split()), _NAME_TOKENS)
        # Words that are quoted twice, and stand in the text twice, are two mentions.
        earlier = taken[mention["quote"]]
        places = _places(parts, mention["quote"], name)
        excerpt = next((each for each in places if not any(map(each.overlaps, earlier))), None)
        earlier += [excerpt] if excerpt else []
        findings.append(Finding(name, earlier[-1], piece, mention.get("kind")) if earlier else None)
    return findings


def _places(parts: Sequence[tuple[Excerpt, QuoteFinder]], quotation: str, name: str) -> Iterator[Excerpt]:
    """Where the parts have `quotation`. Where words recur, an id in the name tells which place is meant."""
    id = next((word for word in name.split() if any(map(str.isdigit, word))), "")
    for part, quotable in parts:
        for start, end in quotable.find_all(id):
            span = quotable.find(quotation, quotable.text.rfind("\n", 0, start) + 1)
            if span and span[1] <= start:  # In running text, the words after an id are its own.
                span = quotable.find(quotation, start) or span
            if span and quotable.text.count("\n", end, span[0]) <= _LINES_AFTER_ID:
                yield part.within(span)
    for part, quotable in parts:
        yield from map(part.within, quotable.find_all(quotation))


def _with_lead_in(chunk: Excerpt, reach: int) -> Excerpt:
    """A cut inside a paragraph may part an item, so the sentences before it are read again."""
    before = chunk.at(chunk.start - reach, chunk.start).text
    paragraph = before.rpartition("\n\n")[2]
    starts = [start for start, _ in sentences(paragraph)]
    # Unless the paragraph began within reach, its first sentence here is only the tail of one.
    whole_sentences = starts[1:] if paragraph == before and len(starts) > 1 else starts
    for start in whole_sentences:
        if count_tokens(paragraph[start:]) <= _LEAD_IN_TOKENS:
            return chunk.at(chunk.start - len(paragraph) + start, chunk.end)
    return chunk
