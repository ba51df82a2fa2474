"""A history laid out as a document, so that the strategies for documents can read it."""

import asyncio
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from io import StringIO
from itertools import groupby, pairwise
from typing import Self

from sqlmodel import col

from memory.llm.tokens import count_tokens, split_spans
from memory.store.database import Database
from memory.store.tables import Message
from tools.document import Content, Document, Section
from tools.documents.excerpts import Excerpt
from tools.history.lines import LINE_COLUMNS, MessageLine, lines_of
from tools.history.scope import HistoryScope

_LINE_TOKENS = 250
"""A longer message takes several lines, so that no chunk starts without a day and a speaker."""
_OTHER_CONVERSATION = "(Another conversation)\n"


class Transcript:
    """Messages as one text, with a section for each occasion: one conversation on one day.

    Occasions are in order of time, so new messages leave the chunks before them as they were.
    """

    def __init__(self, owner_pk: int, messages: Sequence[MessageLine]) -> None:
        """`messages` are in the order of their conversations and turns."""
        occasions = [list(some) for _, some in groupby(messages, occasion_of)]
        occasions.sort(key=lambda some: (some[0].sent_at, some[0].pk))
        self.message_count = len(messages)
        self.lines: list[MessageLine] = []
        self._starts: list[int] = []
        """Where the text of each line starts, after its label."""
        written, borders = StringIO(), []
        for occasion in occasions:
            borders.append(written.tell())
            if self.lines and self.lines[-1].conversation != occasion[0].conversation:
                written.write(_OTHER_CONVERSATION)
            for line in (line for message in occasion for line in _split(message)):
                written.write(line.label)
                self.lines.append(line)
                self._starts.append(written.tell())
                written.write(f"{line.text}\n\n")
        text = written.getvalue()
        outline = [Section("", 1, start, end) for start, end in pairwise([*borders, len(text)])]
        document = Document(0, owner_pk, "history", "history", "", count_tokens(text), Content(text, outline))
        self.whole = Excerpt(document, 0, len(text))

    @classmethod
    async def load(cls, database: Database, scope: HistoryScope) -> Self:
        order = (col(Message.conversation_pk), col(Message.turn), col(Message.seq))
        chosen = LINE_COLUMNS.where(scope.condition).order_by(*order)
        rows = await database.read(lambda session: session.connection().execute(chosen).all())
        return await asyncio.to_thread(lambda: cls(scope.owner.pk, lines_of(rows)))

    def excerpts(self) -> list[Excerpt]:
        """Return the text of each line, without its label."""
        return [
            self.whole.at(start, start + len(line.text))
            for start, line in zip(self._starts, self.lines, strict=True)
        ]

    def lines_in(self, start: int, end: int) -> Iterator[MessageLine]:
        """Yield the parts of messages that lie between two offsets of the text."""
        for at in range(max(bisect_right(self._starts, start) - 1, 0), bisect_right(self._starts, end - 1)):
            line, offset = self.lines[at], self._starts[at]
            if start < offset + len(line.text):
                yield line.within(max(start - offset, 0), end - offset)

    def days_in(self, start: int, end: int) -> set[date]:
        """Return the days of the messages between two offsets of the text."""
        return {line.day for line in self.lines_in(start, end)}

    def coverage_note(self, coverage: float) -> str:
        """Return a sentence that says how much was read."""
        days = day_range(line.day for line in self.lines)
        share = "All" if coverage == 1 else f"Only {int(coverage * 100)}%"
        return f"{share} of {self.message_count:,} messages ({days}) were read."


def day_range(days: Iterable[date]) -> str:
    """Write the first and the last of some days, or the only one."""
    ordered = sorted(set(days))
    return " to ".join(map(str, [*ordered[:1], *ordered[1:][-1:]]))


def occasion_of(line: MessageLine) -> tuple[str, int]:
    return line.conversation, line.day.toordinal()


def _split(message: MessageLine) -> list[MessageLine]:
    if len(message.text) <= _LINE_TOKENS:
        return [message]
    return [message.within(*span) for span in split_spans(message.text, _LINE_TOKENS)]
