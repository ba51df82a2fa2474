"""The tools `search_memory` and `read_history`. Their docstrings are written for the model."""

from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import Session

from memory.errors import InvalidInput, TooLarge
from memory.intents.cues import Cue
from memory.language.dates import periods_in
from memory.language.terms import fold
from memory.llm.tokens import clip, count_tokens
from memory.messages.log import MessageLog, require_conversation
from memory.search.recall import Recall
from memory.store.owners import find_owner
from memory.store.tables import Message, Owner
from memory.text import clean
from tools.answers.answerer import Answerer
from tools.answers.consent import agrees
from tools.answers.estimates import NOT_RUN, ConfirmationRequired
from tools.history.erasure import READ_HISTORY
from tools.history.kept_facts import KeptFacts
from tools.history.reader import WholeHistoryReader
from tools.history.scope import HistoryScope, read_period
from tools.history.search import show_matches, show_nearest, show_period
from tools.history.task import Kind
from tools.tool import ToolContext, ToolResult, repeatable

_MOST_AROUND = 10
_LEAST_SCORE = 0.01
_PROBE_TOKENS = 100
_NO_MODEL = (
    "The history is too long to show, and no model is set up here to read it. This is only a sample, so draw "
    "no count or full list from it. To read everything, ask for shorter periods or a larger max_tokens."
)
_NOBODY = Owner(pk=0, name="")
"""Stands for an owner who has stored nothing yet."""


class HistoryTools:
    def __init__(self, log: MessageLog, recall: Recall, answerer: Answerer, facts: KeptFacts) -> None:
        self._facts = facts
        self._log = log
        self._recall = recall
        self._answerer = answerer
        self._database = answerer.database
        self._reader = WholeHistoryReader(answerer, recall)
        self.search = repeatable(self.search_memory)
        self.read = repeatable(self.read_history)

    async def search_memory(
        self, context: ToolContext, query: str, period: str = "", around: int = 0
    ) -> ToolResult:
        """Search memory and past chats by words and/or period (2026-05). around: messages to add."""
        scope = await self._scope(context, period)
        if not ((query := clean(query)).strip() or scope.periods):
            raise InvalidInput("query: give words to search for, or a period to list.")
        if context.turn:  # Its prompt has the facts already.
            return await self._search(scope, query, around, context.max_tokens)
        facts = await self._facts.matching(scope, query, context.max_tokens // 2)
        return facts.before(await self._search(scope, query, around, context.max_tokens - facts.tokens))

    async def _search(self, scope: HistoryScope, query: str, around: int, max_tokens: int) -> ToolResult:
        if not query.strip():
            return await self._database.read(show_period, scope, max_tokens)
        is_clear = bool(await scope.search(self._recall, query, _PROBE_TOKENS, only_relevant=True))
        named = () if is_clear or scope.periods else periods_in(fold(clip(query, _PROBE_TOKENS)), scope.now)
        if named:  # The query was a period, with no words worth finding.
            return await self._database.read(show_period, replace(scope, periods=named), max_tokens)
        # More than fits, to learn whether there are further matches.
        found = await scope.search(self._recall, query, 2 * max_tokens)
        found = [each for each in found if each.score >= _LEAST_SCORE]
        show, around = show_matches if is_clear else show_nearest, min(max(around, 0), _MOST_AROUND)
        return await self._database.read(show, scope, found, around, max_tokens)

    async def read_history(
        self,
        context: ToolContext,
        question: str,
        kind: Kind | None = None,
        period: str = "",
        this_chat: bool | None = None,
    ) -> ToolResult:
        """Read all past chats to count times, list things or summarize. Name the topic."""
        if not (question := clean(question).strip()):
            raise InvalidInput("question: must not be blank")
        most = self._answerer.question_tokens
        if not context.turn and clip(question, most) != question:
            raise TooLarge(f"question: may take at most {most} tokens with this model")
        question = clip(question, most)
        turn = context.turn
        if this_chat is None:
            # In a conversation's first message, "this chat" can only mean what came before it.
            this_chat = bool(turn and turn.question.turn > 1) and await self._recall.has_cue(
                question, Cue.this_chat
            )
        scope = await self._scope(context, period, this_chat=this_chat)
        if context.max_cost is not None:
            return await self._read_for_a_caller(context, scope, question, kind)
        # The ceiling is the whole turn's.
        ceiling: float | None = max(self._answerer.max_cost - context.spent, 0)
        if (
            turn
            and turn.is_routed
            and (agreed := await agreed_call(self._recall, turn.question, turn.recent))
        ):
            # The user agreed to the cost of what there was to read then.
            scope, ceiling = replace(scope, through=agreed.pk), None
        try:
            return await self._reader.read(context, scope, question, kind, ceiling)
        except ConfirmationRequired as error:
            return error.as_result(question)

    async def _read_for_a_caller(
        self, context: ToolContext, scope: HistoryScope, question: str, kind: Kind | None
    ) -> ToolResult:
        """Read a history outside a turn. Facts that no message holds come first, as no prompt shows them."""
        has_messages = (await self._database.read(scope.measure)).messages > 0
        room = context.max_tokens // 2 if has_messages else context.max_tokens - _PROBE_TOKENS
        facts = await self._facts.without_messages(scope, room)
        context = replace(context, max_tokens=context.max_tokens - facts.tokens)
        if context.has_model:
            return facts.before(await self._reader.read(context, scope, question, kind, context.max_cost))
        if whole := await self._reader.word_for_word(scope, context.max_tokens):
            return facts.before(replace(whole, details={"complete": True} | whole.details))
        room = context.max_tokens - count_tokens(_NO_MODEL) - 1
        found = await self._search(scope, "" if kind == "summary" else question, 0, room)
        return facts.before(ToolResult(f"{_NO_MODEL}\n{found.text}", found.sources, {"complete": False}))

    async def _scope(self, context: ToolContext, period: str, *, this_chat: bool = False) -> HistoryScope:
        now = await self._log.local_now(context.owner)
        periods = read_period(period, now)

        def look_up(session: Session) -> HistoryScope:
            owner = find_owner(session, context.owner) or _NOBODY
            if not (this_chat or context.is_confined):
                return HistoryScope(owner, now, None, periods)
            if not context.conversation:
                raise InvalidInput("this_chat: needs a conversation")
            conversation = require_conversation(session, context.owner, context.conversation)
            return HistoryScope(owner, now, conversation, periods)

        return await self._database.read(look_up)


async def agreed_call(recall: Recall, question: Message, recent: Sequence[Message]) -> Message | None:
    """Return the last turn's call of `read_history`, if it stopped for its cost and `question` agrees to it.

    The server then makes that call again, and it may pass the ceiling. A model's own call never may.
    """
    refused = (
        call
        for call in reversed(recent)
        if call.turn == recent[-1].turn and (call.role, call.name) == ("tool", READ_HISTORY)
        if "arguments" in (call.details or {}) and not call.hidden and call.text.startswith(NOT_RUN)
    )
    call = next(refused, None)
    return call if call and await agrees(recall, question.visible_text) else None
