"""Writing recalled passages into a prompt, as a transcript with few labels."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from memory.language.dates import spell_out, with_dates_in_place
from memory.language.terms import fold
from memory.llm.model import Json
from memory.llm.tokens import count_tokens
from memory.search.passages import Collector, RecalledPassage
from memory.search.ranking.selection import pack
from memory.search.width import LABEL_TOKENS
from memory.speakers import join_false_labels, tool_label, user_label
from memory.store.tables import shorten_name
from memory.text import quote

LEFT_OUT = "(Further matches were left out.)"

_BEST_HITS = 4
"""Two hits and what later changed them. They stand nearest the question, where a model attends most."""
_FULLY_LABELLED = 10
_DATES = 2
_DATE_TOKENS = 3
"""A line's share of the dates, which only some lines have."""
_FRAME_TOKENS = 40
_GOES_ON = "…"
"""Joins one speaker's passages. A small model cannot tell whose words a line without a name holds."""


@dataclass(frozen=True)
class RecallBlock:
    """What a turn recalls."""

    passages: Sequence[RecalledPassage] = ()
    """Best first."""
    is_partial: bool = False
    """Whether further messages match."""
    in_time_order: bool = False
    """Whether even the best hits keep their place in time, for a question about the course of events."""
    dates_in_place: bool = False
    """Whether dates replace words such as "tomorrow", and do not only stand beside them."""
    shown_elsewhere: Set[tuple[str, int]] = frozenset()
    """The conversation and `seq` of each message that the prompt has already. Only the best are repeated."""

    @cached_property
    def text(self) -> str:
        """The block as it stands in a prompt. Empty if nothing was recalled."""
        lines = [LEFT_OUT] * self.is_partial + self._lines()
        return quote("recall", "\n".join(lines)) + "\n\n" if self.passages else ""

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text)

    @property
    def sources(self) -> list[Json]:
        return [passage.source for passage in self.passages]

    def beside(self, shown: Set[tuple[str, int]]) -> "RecallBlock":
        """Return the block for a prompt that has the `shown` messages already, if that is shorter."""
        return (
            min(replace(self, shown_elsewhere=shown), self, key=lambda block: block.tokens) if shown else self
        )

    def _lines(self) -> list[str]:
        """Label the best passages in full, and the others only where the day or the speaker changes."""
        in_full = set(self.passages[:_FULLY_LABELLED])
        speakers = {voice: _speaker(*voice) for voice in {(each.role, each.name) for each in self.passages}}
        lines: list[str] = []
        previous = None
        for passage in self._in_reading_order():
            speaker, day, text = speakers[passage.role, passage.name], passage.local_time.date(), passage.text
            if passage.role in ("user", "tool"):
                text = join_false_labels(text, speakers.values())
            if self.dates_in_place:
                text = with_dates_in_place(text, passage.local_time)
            if passage in in_full:
                meanings = spell_out(fold(text), passage.local_time)[:_DATES]
                lines.append(f"[{'; '.join([str(day), *meanings])}] {speaker}: {text}")
            elif not previous or _sitting(previous) != _sitting(passage):
                lines.append(f"[{day}] {speaker}: {text}")
            elif (previous.role, previous.name) != (passage.role, passage.name):
                lines.append(f"{speaker}: {text}")
            else:
                lines[-1] += f" {_GOES_ON} {text}"
            previous = passage
        return lines

    def _in_reading_order(self) -> list[RecalledPassage]:
        """Sort by time, keeping each day of a conversation together. The best hits then move to the end."""
        by_time = sorted(self.passages, key=lambda each: (each.local_time, each.seq, each.start))
        sittings = {sitting: place for place, sitting in enumerate(dict.fromkeys(map(_sitting, by_time)))}
        best = self.passages[:_BEST_HITS]
        # A hit takes the messages beside it along, or an answer would be parted from its question.
        leading = {(hit.conversation, hit.seq + step) for hit in best for step in (-1, 0, 1)}
        repeats, last = self.shown_elsewhere - leading, () if self.in_time_order else leading
        return sorted(
            (each for each in by_time if (each.conversation, each.seq) not in repeats),
            key=lambda each: ((each.conversation, each.seq) in last, sittings[_sitting(each)]),
        )


def fit_block(collector: Collector, max_tokens: int, *, is_partial: bool, in_time_order: bool) -> RecallBlock:
    """Return a block of the collector's best units that fits `max_tokens`. If some do not fit, it says so."""
    ranking = collector.ranking

    def render(places: list[int]) -> list[RecallBlock]:
        is_cut = len(places) < len(ranking.units)
        return [RecallBlock(collector.read(places), is_partial or is_cut, in_time_order)]

    costs = (collector.units["tokens"][ranking.units] + LABEL_TOKENS + _DATE_TOKENS).tolist()
    # A part of the best unit is worth more than the whole of a worse one.
    if costs and costs[0] + _FRAME_TOKENS > max_tokens:
        blocks = [RecallBlock(collector.fill(max_tokens - _FRAME_TOKENS)[:1], is_partial=True)]
    else:
        blocks, _, _ = pack(costs, max_tokens, render, lambda block: block.tokens)
    return next((block for block in blocks if block.tokens <= max_tokens), RecallBlock())


def _speaker(role: str, name: str | None) -> str:
    if role == "user" and name:
        return user_label(name)
    if role == "tool":
        return tool_label(name)
    return shorten_name(name) or role


def _sitting(passage: RecalledPassage) -> tuple[str, date]:
    return passage.conversation, passage.local_time.date()
