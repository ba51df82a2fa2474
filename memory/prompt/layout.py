"""Laying out a prompt under a budget, with the parts that change least first."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from memory.errors import ContextOverflow
from memory.llm.budget import Budget
from memory.llm.model import MESSAGE_OVERHEAD, REQUEST_OVERHEAD, ChatMessage, Json, message_tokens
from memory.llm.tokens import count_tokens
from memory.packing import fill
from memory.passage import Passage
from memory.prompt.chat_messages import alternating
from memory.prompt.days import day_label, today_note
from memory.prompt.glimpses import Glimpse
from memory.prompt.history import History
from memory.prompt.pictures import last_pictures_tokens, question_pictures, turns_with_pictures, with_pictures
from memory.prompt.tool_rounds import ToolRounds, call_limits, show_rounds
from memory.prompt.turns import (
    DAY_LABEL_TOKENS,
    ShownMessage,
    ShownTurns,
    agent_left_note,
    dated_for,
    left_unanswered,
    show_message,
    with_hints,
    with_unanswered,
)
from memory.search.recall_block import RecallBlock
from memory.store.tables import Message, Summary
from memory.text import quote

_TAG_TOKENS = 12
_EARLIER = "earlier_conversations"
_LEAST_ROOM = 100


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
    glimpses: Sequence[Glimpse] = ()
    """What it shows of other conversations, and of what is owed."""

    @property
    def messages(self) -> list[ChatMessage]:
        at = len(self.opening) - self.rounds.precede_question
        return alternating([*self.opening[:at], *self.rounds.messages, *self.opening[at:]])

    @property
    def tokens(self) -> int:
        return sum(self.spent.values())


class PromptLayout:
    """Builds one prompt within a budget.

    The budget goes by priority: to the question, its tool results, key info, summaries, what is owed,
    earlier conversations, attached files, document sections, recent turns and, last, recall. `finish` then
    puts the parts in the order of the prompt.

    With `is_small`, what goes with the question gets a turn of its own. A small model that finds both in one
    message copies them instead of answering. It is also told the question's language, and shown dates in
    place of words such as "tomorrow".
    """

    _question: ShownMessage

    def __init__(
        self,
        history: History,
        budget: Budget,
        instructions: str,
        tools: Sequence[Json],
        *,
        is_small: bool = False,
        format_tokens: int = 0,
    ) -> None:
        self._history, self.budget = history, budget
        self._is_small = is_small
        self._system = {"role": "system", "content": instructions}
        self._spent = {"instructions": REQUEST_OVERHEAD + message_tokens(self._system)}
        self._spent["tools"] = (count_tokens(json.dumps(list(tools))) if tools else 0) + format_tokens
        self._spent["message"] = _aside_tokens() if is_small else 0
        self._today = today_note(history.question, () if is_small else history.recent)
        self._agent_left = agent_left_note(history.question, history.handoff_note)
        self._unseen = _unseen_note(history.background.other_conversations, tools)
        self._room = budget.total - sum(self._spent.values()) - count_tokens(self._closing(False))
        self._add_question(offers_tools=bool(tools))
        self._new_facts = self._quoted_block("key_info", history.facts.volatile, budget.key_info)
        self._glimpses: list[Glimpse] = []
        self._memory = self._memory_messages()
        self._meanwhile = self._glimpse_block(_EARLIER, history.background.meanwhile, self._room // 8)
        self._turns = ShownTurns()
        self._files: list[ChatMessage] = []
        self._sections = ""
        self._sources: list[Json] = []

    @property
    def room_for_sections(self) -> int:
        longest = self.budget.one_message
        recent = sum(min(row.tokens, longest) + MESSAGE_OVERHEAD for row in self._history.recent)
        spare = self._room_beside_pictures - recent - DAY_LABEL_TOKENS - self.budget.recall_floor
        return max(min(max(spare, self.budget.documents), self._room) - _TAG_TOKENS, 0)

    @property
    def room_for_files(self) -> int:
        return max(min(self.budget.files, self._room * 3 // 5) - _aside_tokens() - _TAG_TOKENS, 0)

    def add_hint(self, hint: str) -> None:
        """Tell a small model, right after the question, how to go about it. Any other model needs no hint."""
        if hint and self._is_small:
            hinted = with_hints(self._bare_question, hint)
            if (more := hinted.tokens - self._question.tokens) <= self._room:
                self._spend("message", more)
                self._question = hinted

    def add_documents(self, files: Sequence[Passage], sections: Sequence[Passage]) -> None:
        """Add what is said of attached files on every turn, and the sections that were found for this one."""
        self._room -= (framing := _aside_tokens())
        block = self._passage_block("files", files)
        self._room += framing
        if block:
            self._spend("files", framing)
            self._files = _aside_turn(block)
        self._sections = self._passage_block("documents", sections)

    def add_recent(self) -> Sequence[Message]:
        """Keep the newest whole turns that fit, and return their rows. Recall still finds the others."""
        return self._show_turns(self.budget.recall_floor)

    @property
    def room_for_recall(self) -> int:
        return max(min(self.budget.recall, self._room), 0)

    def finish(self, recalled: RecallBlock) -> Context:
        """Add what was recalled, which must fit `room_for_recall`, and return the whole prompt."""
        stable = alternating([self._system, *self._files, *self._memory, *self._turns.messages])
        # Room for the longest closing was set aside at the start.
        closing = self._closing(self._has_shown_all)
        self._spent["message"] += count_tokens(closing)
        if recalled.passages:
            recalled = recalled.beside(
                {(each.conversation, seq) for each in self._glimpses for seq in each.quoted}
            )
            if self._is_small and (dated := replace(recalled, dates_in_place=True)).tokens <= self._room:
                recalled = dated
            self._spend("recall", recalled.tokens)
        notes = self._meanwhile + recalled.text + self._new_facts + self._sections + closing
        question = with_notes(notes, self._question.messages[0]["content"], apart=self._is_small)
        question[-1] = self._question.messages[0] | question[-1]  # It keeps its pictures.
        # A last message that got no reply is joined with the question, and so is not repeated as it is.
        repeated = len(stable) - (stable[-1]["role"] == "user")
        sources = self._sources + recalled.sources + [each.source for each in self._glimpses if each.source]
        return Context([*stable, *question], repeated, self._spent, sources, self._rounds, self._glimpses)

    def without_memory(self) -> Context:
        """Return a prompt of only the instructions, the question and its tool results."""
        spent = {part: self._spent[part] for part in ("instructions", "tools", "tool_results")}
        spent["message"] = self._question.tokens
        return Context([self._system, *self._question.messages], 1, spent, [], self._rounds)

    def continuing(self, earlier: Context) -> Context | None:
        """Extend an earlier prompt for this question with the tool rounds since. None if it overflows.

        Leaving the start as it was keeps the provider's cache, and the signatures that are bound to it.
        """
        spent = earlier.spent | {part: self._spent[part] for part in ("tools", "tool_results")}
        context = replace(earlier, spent=spent, rounds=self._rounds)
        return context if context.tokens <= self.budget.total else None

    def _add_question(self, *, offers_tools: bool) -> None:
        """Spend budget on the question's tool results, and on the question. A long one loses its middle."""
        history, is_small = self._history, self._is_small
        if self._room < _LEAST_ROOM:
            raise ContextOverflow(
                f"The instructions and tools leave no room in a budget of {self.budget.total} tokens."
            )
        self._rounds = show_rounds(history, self._room, offers_tools=offers_tools, is_small=is_small)
        self._spend("tool_results", self._rounds.tokens)
        pictures, picture_tokens = question_pictures(history, self._room * 4 // 5)
        room = max(self._room - picture_tokens, 0)
        self.question_fits = history.question.tokens <= room * 4 // 5
        shown = show_message(history.question, room * 4 // 5 if self.question_fits else room // 5)
        reminded = with_unanswered(shown, left_unanswered(history.question, history.recent))
        shown = reminded if reminded.tokens <= room // 2 else shown
        self._bare_question = with_pictures(history, shown, pictures)
        self._question = with_hints(self._bare_question) if is_small else self._bare_question
        self._spend("message", self._question.tokens)

    @cached_property
    def _recent(self) -> list[ShownMessage]:
        history, longest = self._history, self.budget.one_message
        limits = call_limits(history.recent, longest if self._room > 2 * longest else self._room // 2)
        rows = [row for row in history.recent if limits.get(row.seq, not row.is_empty)]
        shown = [show_message(row, limits.get(row.seq, longest)) for row in rows]
        return [dated_for(history.question, each) for each in shown] if self._is_small else shown

    def _show_turns(self, reserve: int, *, last_goes_first: bool = True) -> Sequence[Message]:
        """Show the newest turns that leave `reserve` tokens, in place of any so far, and return their rows.

        With `last_goes_first`, the last turn, which the question may refer to, goes ahead of the reserve.
        """
        self._spend("recent", -self._turns.tokens)
        room = self._room - reserve
        self._turns = turns_with_pictures(
            self._history, self._recent, room, self._room if last_goes_first else room
        )
        self._spend("recent", self._turns.tokens)
        return self._turns.rows

    @property
    def _starts_after_summaries(self) -> bool:
        return bool(self._history.conversation.compacted_through)

    @property
    def _room_beside_pictures(self) -> int:
        return self._room - last_pictures_tokens(self._history)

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

    def _passage_block(self, part: str, passages: Sequence[Passage]) -> str:
        """Spend budget on the passages that fit, record their sources, and return them as a block."""
        shown = fill(passages, lambda passage: passage.tokens, self._room - _TAG_TOKENS)
        lines = [passage.render() for passage in shown]
        if any("<" in line for line in lines):
            lines = self._charge_lines(part, lines)
        elif lines:
            # Quoting changes nothing here, so the text need not be counted again.
            self._spend(part, count_tokens(f"<{part}>\n</{part}>\n\n") + sum(each.tokens for each in shown))
        self._sources += [each.source for each in shown[: len(lines)] if each.source is not None]
        return _quoted(part, lines)

    def _glimpse_block(self, part: str, glimpses: Sequence[Glimpse], limit: int) -> str:
        """Spend budget on the glimpses that fit, record them, and return them as a block."""
        fitting = fill(glimpses, lambda each: each.tokens, min(limit, self._room - _TAG_TOKENS))
        lines = self._charge_lines(part, [each.text for each in fitting])
        self._glimpses += fitting[: len(lines)]
        return _quoted(part, lines)

    def _memory_messages(self) -> list[ChatMessage]:
        """Spend budget on the parts of memory that seldom change, and return the turn that holds them."""
        history, budget, framing = self._history, self.budget, _aside_tokens()
        self._room -= framing
        facts = self._quoted_block("key_info", history.facts.stable, budget.key_info)
        newest_first = map(_summary_line, reversed(history.summaries))
        oldest_first = self._fitting(newest_first, budget.summaries)[::-1]
        summaries = _quoted("summaries", self._charge_lines("summaries", oldest_first))
        owed = self._glimpse_block("owed", history.background.owed, budget.owed)
        earlier = self._glimpse_block(_EARLIER, history.background.earlier, budget.earlier_conversations)
        self._room += framing
        blocks = {_EARLIER: earlier, "summaries": summaries, "owed": owed, "key_info": facts}
        if (first := next((part for part, block in blocks.items() if block), None)) is None:
            return []
        self._spend(first, framing)
        return _aside_turn("".join(blocks.values()))

    @property
    def _has_shown_all(self) -> bool:
        """Whether the prompt holds every earlier message of the owner's, word for word."""
        history = self._history
        whole = sum(bool(each.quoted) for each in self._glimpses)
        first = next((row for row in history.recent if not row.is_empty), None)
        is_cut = self._starts_after_summaries or (
            first and first.turn < min((row.turn for row in self._turns.rows), default=math.inf)
        )
        return whole == history.background.other_conversations and not is_cut

    def _closing(self, has_shown_all: bool) -> str:
        """Return the last lines before the question: what the model has not seen, who left, and the date."""
        return f"{'' if has_shown_all else self._unseen}{self._agent_left}{self._today}\n\n"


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


def _summary_line(summary: Summary) -> str:
    return f"{day_label(summary.local_start, summary.local_end)} {summary.text}"


def _unseen_note(other_conversations: int, tools: Sequence[Json]) -> str:
    """Return the line that tells a model that it has seen only a part, and how to get the rest."""
    count = f" ({other_conversations + 1} conversations)" if other_conversations else ""
    can_fetch = any(tool["function"]["name"] == "search_memory" for tool in tools)
    advice = " search_memory finds more, and read_history reads it all." if can_fetch else ""
    return f"You see only part of this user's history{count}.{advice}\n"
