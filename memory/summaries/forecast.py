"""Foreseeing the model calls that upkeep will make to read a conversation."""

from collections.abc import Iterator, Sequence

from memory.llm.budget import Budget
from memory.llm.model import MESSAGE_OVERHEAD, Model
from memory.packing import batches
from memory.summaries.digest import instruction_tokens, known_tokens
from memory.summaries.plan import batch_tokens, idle_batch_tokens, summary_tokens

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
        sizes = [tokens + MESSAGE_OVERHEAD for tokens in message_tokens]
        is_full = sum(sizes) > self._budget.high_water
        summaries = 0
        for batch in batches(sizes, int, self._batch if is_full else idle_batch_tokens(self._budget)):
            # One message may be longer than a request.
            for start in range(0, sum(batch), self._room):
                read = min(sum(batch) - start, self._room)
                summary = min(read // 2, self._summary)
                summaries += summary
                yield self._instructions + known_tokens(read) // 2 + read, summary + _REPORT_TOKENS
        # Summaries that outgrow their share of a prompt are merged, about that share at a time.
        for _ in range(summaries // self._budget.summaries if is_full else 0):
            yield self._budget.summaries, self._summary
