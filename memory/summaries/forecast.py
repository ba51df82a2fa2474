"""Foreseeing the model calls that upkeep will make to read a conversation."""

from collections.abc import Iterator, Sequence

from memory.llm.budget import Budget
from memory.llm.model import MESSAGE_OVERHEAD, Model
from memory.summaries.digest import instruction_tokens, known_tokens
from memory.summaries.plan import batch_tokens, idle_batch_tokens, low_water_cut, summary_tokens, turn_ranges

_REPORT_TOKENS = 60
"""What a reply is assumed to take beside its summary: its JSON, and a fact or a promise."""


class Forecast:
    """Foresees calls from the sizes of messages alone. It assumes that summaries are as long as allowed."""

    def __init__(self, model: Model, budget: Budget) -> None:
        self._budget = budget
        self._batch = batch_tokens(model, budget)
        self._summary = summary_tokens(model, budget)
        self._instructions = instruction_tokens(model, self._summary)
        self._room = (model.info.budget - self._instructions) * 9 // 10

    def calls(self, message_tokens: Sequence[int]) -> Iterator[tuple[int, int]]:
        """Yield the input and output tokens of each call that reads these messages of one conversation."""
        budget, summaries = self._budget, 0
        sizes = [tokens + MESSAGE_OVERHEAD for tokens in message_tokens]
        turns = [(turn, min(size, budget.one_message)) for turn, size in enumerate(sizes, 1)]
        # The newest turns are not compacted. They are read by themselves, once the conversation is idle.
        cut = low_water_cut(turns, budget.low_water) if sum(sizes) > budget.high_water else 0
        idle = turn_ranges(turns, cut, len(turns), idle_batch_tokens(budget))
        for first, last in turn_ranges(turns, 0, cut, self._batch) + idle:
            leaf = sum(sizes[first - 1 : last])
            # A long message takes several requests, and one more to merge their summaries.
            reads = [min(leaf - start, self._room) for start in range(0, leaf, self._room)]
            for read in reads:
                summary = min(read // 2, self._summary)
                yield self._instructions + known_tokens(read) // 2 + read, summary + _REPORT_TOKENS
            if len(reads) > 1:
                yield len(reads) * self._summary, self._summary
            summaries += min(leaf // 2, self._summary) if last <= cut else 0
        # Summaries that outgrow their share of a prompt are merged, about that share at a time.
        for _ in range(summaries // budget.summaries):
            yield budget.summaries, self._summary
