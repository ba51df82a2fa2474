"""Laying out a prompt under a budget, with the parts that change least first."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from memory.errors import ContextOverflow
from memory.llm.budget import Budget
from memory.llm.model import MESSAGE_OVERHEAD, REQUEST_OVERHEAD, ChatMessage, Json, message_tokens
from memory.llm.tokens import clip_middle, count_tokens
from memory.packing import fill
from memory.passage import Passage
from memory.prompt.chat_messages import alternating
from memory.prompt.history import History
from memory.prompt.tool_rounds import ToolRounds, call_as_text, show_rounds
from memory.speakers import defuse_memory_tags, user_label
from memory.store.tables import Message, Summary
from memory.text import quote

_TAG_TOKENS = 12
_DATE_TOKENS = 24
_LEAST_ROOM = 100
_OPENER_TOKENS = 12
_BEST_HITS = 4
"""Two hits and what later changed them. They stand nearest the question, where a model attends most."""


@dataclass(frozen=True, slots=True)
class Context:
    """A finished prompt, with its sources and what each part of it costs."""

    opening: list[ChatMessage]
    """The prompt as far as the question."""
    stable_messages: int
    spent: dict[str, int]
    """Tokens by part of the prompt."""
    sources: list[Json]
    rounds: ToolRounds = field(default_factory=lambda: ToolRounds([]))

    @property
    def messages(self) -> list[ChatMessage]:
        return alternating([*self.opening, *self.rounds.messages])

    @property
    def tokens(self) -> int:
        return sum(self.spent.values())


@dataclass(frozen=True, slots=True)
class _ShownMessage:
    """One row of the log as a model sees it."""

    row: Message
    messages: list[ChatMessage]
    tokens: int


class PromptLayout:
    """Builds one prompt within a budget.

    The budget goes by priority: to the question, its tool results, key info, summaries, document sections,
    recent turns and, last, recall. `finish` then puts the parts in the order of the prompt.

    With `notes_apart`, what goes with the question gets a turn of its own. A small model that finds
    both in one message copies them instead of answering.
    """

    def __init__(
        self,
        history: History,
        budget: Budget,
        instructions: str,
        tools: Sequence[Json],
        *,
        notes_apart: bool = False,
    ) -> None:
        self._history, self.budget = history, budget
        self._notes_apart = notes_apart
        self._system = {"role": "system", "content": instructions}
        self._spent = {"instructions": REQUEST_OVERHEAD + message_tokens(self._system)}
        self._spent["tools"] = count_tokens(json.dumps(list(tools))) if tools else 0
        self._spent["message"] = _aside_tokens() if notes_apart else 0
        self._room = budget.total - sum(self._spent.values()) - _DATE_TOKENS
        if self._room < _LEAST_ROOM:
            raise ContextOverflow(
                f"The instructions and tools leave no room in a budget of {budget.total} tokens."
            )

        self._rounds = show_rounds(history, self._room // 2, offers_tools=bool(tools))
        self._spend("tool_results", self._rounds.tokens)
        self.question_fits = history.question.tokens <= self._room * 4 // 5
        self._question = self._show_row(
            history.question, self._room * 4 // 5 if self.question_fits else self._room // 5
        )
        self._spend("message", self._question.tokens)
        self._new_facts = self._quoted_block("key_info", history.facts.volatile, budget.key_info)
        self._memory = self._memory_messages()
        self._turns: list[list[_ShownMessage]] = []
        self._sections = ""
        self._sources: list[Json] = []

    @property
    def room_for_sections(self) -> int:
        longest = self.budget.one_message
        recent = sum(min(row.tokens, longest) + MESSAGE_OVERHEAD for row in self._history.recent)
        spare = self._room - recent - self.budget.recall_floor
        return max(min(max(spare, self.budget.documents), self._room) - _TAG_TOKENS, 0)

    def add_sections(self, passages: Sequence[Passage]) -> None:
        self._sections = self._passage_block("documents", passages)

    def add_recent(self) -> list[Message]:
        """Keep the newest whole turns that fit, and return their rows. Recall still finds the others."""
        longest = self.budget.one_message
        entries = (
            self._show_row(row, longest) for row in self._history.recent if row.text or row.role == "tool"
        )
        turns = [list(turn) for _, turn in groupby(entries, key=lambda entry: entry.row.turn)]
        tokens = [sum(entry.tokens for entry in turn) for turn in turns]
        # Only the last turn, which the question may refer to, goes ahead of recall's floor.
        allowance = max(self._room - self.budget.recall_floor, min(self._room, sum(tokens[-1:])))
        allowance = min(allowance, self._room - _OPENER_TOKENS)
        first = len(tokens)
        while first and tokens[first - 1] <= allowance:
            first -= 1
            allowance -= tokens[first]
        self._turns = turns[first:]
        roles = (message["role"] for turn in self._turns for entry in turn for message in entry.messages)
        needs_opener = not self._memory and next(roles, None) == "assistant"
        self._spend("recent", sum(tokens[first:]) + needs_opener * _OPENER_TOKENS)
        return [entry.row for turn in self._turns for entry in turn]

    @property
    def room_for_recall(self) -> int:
        return max(min(self.budget.recall, self._room) - _TAG_TOKENS, 0)

    def finish(self, recalled: Sequence[Passage]) -> Context:
        """Add the recalled passages that fit, and return the whole prompt."""
        recent = (message for turn in self._turns for entry in turn for message in entry.messages)
        stable = alternating([self._system, *self._memory, *recent])
        today = f"Today is {self._history.question.created_at:%A, %Y-%m-%d}.\n\n"
        self._spent["message"] += count_tokens(today)
        notes = self._passage_block("recall", recalled, _BEST_HITS) + self._new_facts + self._sections + today
        question = with_notes(notes, self._question.messages[0]["content"], apart=self._notes_apart)
        # A last message that got no reply is joined with the question, and so is not repeated as it is.
        repeated = len(stable) - (stable[-1]["role"] == "user")
        return Context([*stable, *question], repeated, self._spent, self._sources, self._rounds)

    def continuing(self, earlier: Context) -> Context | None:
        """Extend an earlier prompt for this question with the tool rounds since. None if it overflows.

        Leaving the start as it was keeps the provider's cache, and the signatures that are bound to it.
        """
        spent = earlier.spent | {part: self._spent[part] for part in ("tools", "tool_results")}
        context = replace(earlier, spent=spent, rounds=self._rounds)
        return context if context.tokens <= self.budget.total else None

    def _spend(self, part: str, tokens: int) -> None:
        self._spent[part] = self._spent.get(part, 0) + tokens
        self._room -= tokens

    def _fitting(self, lines: Iterable[str], limit: int) -> list[str]:
        return fill(lines, lambda line: count_tokens(line) + 1, min(limit, self._room - _TAG_TOKENS))

    def _charge_lines(self, part: str, lines: list[str]) -> list[str]:
        """Spend budget on the first lines that fit, and return them.

        Quoting can add tokens, so what is charged is the finished block.
        """
        while lines and (tokens := count_tokens(_quoted(part, lines))) > self._room:
            lines = lines[:-1]
        if lines:
            self._spend(part, tokens)
        return lines

    def _quoted_block(self, part: str, lines: Iterable[str], limit: int) -> str:
        return _quoted(part, self._charge_lines(part, self._fitting(lines, limit)))

    def _passage_block(self, part: str, passages: Sequence[Passage], last: int = 0) -> str:
        """Spend budget on the passages that fit, record their sources, and return them as a block.

        The first `last` passages go to the end, and the others lead up to them.
        """
        shown = fill(passages, lambda passage: passage.tokens, self._room - _TAG_TOKENS)
        lines = [passage.render() for passage in shown]
        if any("<" in line for line in lines):
            lines = self._charge_lines(part, lines)
        elif lines:
            # Quoting changes nothing here, so the text need not be counted again.
            self._spend(part, count_tokens(f"<{part}>\n</{part}>\n\n") + sum(each.tokens for each in shown))
        self._sources += [passage.source for passage in shown[: len(lines)]]
        return _quoted(part, [*reversed(lines[last:]), *lines[:last]] if last else lines)

    def _memory_messages(self) -> list[ChatMessage]:
        """Spend budget on the stable key info and the summaries, and return the turn that holds them."""
        framing = _aside_tokens()
        self._room -= framing
        facts = self._quoted_block("key_info", self._history.facts.stable, self.budget.key_info)
        newest_first = map(_summary_line, reversed(self._history.summaries))
        oldest_first = self._fitting(newest_first, self.budget.summaries)[::-1]
        summaries = _quoted("summaries", self._charge_lines("summaries", oldest_first))
        self._room += framing
        if not (facts or summaries):
            return []
        self._spend("summaries" if summaries else "key_info", framing)
        return _aside_turn(summaries + facts)

    def _show_row(self, row: Message, limit: int) -> _ShownMessage:
        if row.role == "tool":
            messages = call_as_text(row, limit)
            return _ShownMessage(row, messages, sum(map(message_tokens, messages)))
        # A label ends in a line break, so its tokens and the text's can simply be added.
        label = _label(row)
        text, tokens = row.visible_text, row.tokens
        if tokens > limit:
            text = clip_middle(text, limit)
            tokens = count_tokens(text)
        if row.role == "user" and (defused := defuse_memory_tags(text)) != text:
            text = clip_middle(defused, limit)
            tokens = count_tokens(text)
        role = "assistant" if row.role in ("assistant", "agent") else "user"
        tokens += MESSAGE_OVERHEAD + (count_tokens(label) if label else 0)
        return _ShownMessage(row, [{"role": role, "content": label + text}], tokens)


def with_notes(notes: str, question: str, *, apart: bool) -> list[ChatMessage]:
    """Return the messages that ask the question after the notes. With `apart`, those get their own turn."""
    if apart:
        return [*_aside_turn(notes), {"role": "user", "content": question}]
    return [{"role": "user", "content": notes + question}]


def _aside_turn(text: str) -> list[ChatMessage]:
    """Return `text` as a user's message and an acknowledgement, for templates that need alternating roles."""
    return [{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}]


def _aside_tokens() -> int:
    return sum(map(message_tokens, _aside_turn("")))


def _quoted(part: str, lines: Sequence[str]) -> str:
    return quote(part, "\n".join(lines)) + "\n\n" if lines else ""


def _label(row: Message) -> str:
    if row.role == "user" and row.name:
        return f"{user_label(row.name)}:\n"
    kind = "Human agent" if row.role == "agent" else None
    speaker = " ".join(filter(None, (kind, row.short_name)))
    return speaker and f"{speaker}:\n"


def _summary_line(summary: Summary) -> str:
    days = dict.fromkeys(f"{moment:%Y-%m-%d}" for moment in (summary.started_at, summary.ended_at))
    return f"[{' to '.join(days)}] {summary.text}"
