"""What the cheap model is asked about commitments, and the check of its report against the messages."""

from collections.abc import Sequence
from functools import cache

from pydantic import BaseModel

from memory.commitments.store import Commitment, CommitmentChanges
from memory.key_info.extraction.transcript import TranscriptLine
from memory.language.quotes import QuoteFinder
from memory.language.sentences import sentences
from memory.llm.tokens import clip, count_tokens
from memory.packing import fill
from memory.store.tables import Message
from memory.text import Span, quote

COMMITMENT_INSTRUCTIONS = (
    "owed: exact quotes of AI's or Agent's promises, and users' questions, still open at the end. "
    "done: each <owed> number now done or cancelled, with a quote showing it."
)

_LIST_TOKENS = 120
_ITEM_TOKENS = 20
_TAG_TOKENS = 10
_MOST_REPORTED = 8


class Done(BaseModel):
    number: int
    quote: str


class CommitmentReport(BaseModel):
    owed: list[str] = []
    done: list[Done] = []


def open_block(commitments: Sequence[Commitment], room: int) -> str:
    """List the open commitments that fit `room` tokens, each under its key. There may be none."""
    lines = (f"{each.pk} {clip(each.words, _ITEM_TOKENS)}" for each in commitments)
    fitting = fill(lines, lambda line: count_tokens(line) + 1, min(room, _LIST_TOKENS) - _TAG_TOKENS)
    return quote("owed", "\n".join(fitting)) + "\n" if fitting else ""


class QuoteCheck:
    """Holds a model's report against the lines that it read. What does not quote them does not count."""

    def __init__(self, lines: Sequence[TranscriptLine]) -> None:
        self._newest_first = [line for line in reversed(lines) if line.message.role != "system"]
        self._finder = cache(QuoteFinder)

    def borne_out(self, report: CommitmentReport) -> CommitmentReport:
        """Return the parts of a report that quote the lines. The rest could hold other messages' words."""
        return CommitmentReport(
            owed=[words for words in report.owed[:_MOST_REPORTED] if self._find(words)],
            done=[each for each in report.done[:_MOST_REPORTED] if self._find(each.quote)],
        )

    def changes(self, report: CommitmentReport, known: Sequence[Commitment]) -> CommitmentChanges:
        """Return the changes that a report asks for. Only a later message settles a known commitment.

        Whether a quote is a promise follows from who said it, so neither a user nor a tool can make one.
        """
        by_key = {each.pk: each for each in known}
        made = [found for found in map(self._find, report.owed) if found and found[0].role != "tool"]
        settled = [
            (each.number, found[0])
            for each in report.done
            if each.number in by_key
            and (found := self._find(each.quote))
            and by_key[each.number].precedes(found[0])
        ]
        return CommitmentChanges(made, settled)

    def _find(self, words: str) -> tuple[Message, Span] | None:
        """Return the last message that holds `words`, with the span of the sentences that they are in.

        A part of a sentence could leave out a condition, or a "not".
        """
        for line in self._newest_first:
            if span := self._finder(line.words).find(words):
                touched = [each for each in sentences(line.words) if each[0] < span[1] and span[0] < each[1]]
                return line.message, (line.start + touched[0][0], line.start + touched[-1][1])
        return None
