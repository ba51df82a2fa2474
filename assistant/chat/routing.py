"""Calling the memory tools on behalf of a model that is not offered them."""

import json
import logging

from memory.errors import ModelError, RateLimited
from memory.intents.intent import Intent, Intents
from memory.language.terms import fold, words_of
from memory.llm.model import ToolCall
from memory.llm.tokens import clip_middle
from memory.prompt.history import History
from tools.chat.memory_edits import unclear_request
from tools.chat.wishes import Wish, WishReader, is_short
from tools.history.history_tools import agreed_call

log = logging.getLogger(__name__)

_WORTH_READING = 0.15
_LIKELY = 0.6
_CERTAIN = 0.9
_FEWEST_WORDS_OF_A_NOTE = 5
_QUESTION_TOKENS = 300


class ToolRouter:
    """Picks the messages that may need a tool by their intent, and has the cheap model confirm a wish."""

    def __init__(self, reader: WishReader) -> None:
        self._reader = reader

    async def calls_for(self, history: History) -> list[ToolCall]:
        """Return the calls that the question asks for, usually none. A model's failure is not raised."""
        text = history.question.visible_text
        intents = await self._reader.intents(history.owner.name, text)
        if first := unclear_request(history.question, history.recent):
            wishes = await self._wishes(f"{first.visible_text}\n{text}", intents)
        elif intents.get(Intent.remember, 0) + intents.get(Intent.forget, 0) >= _WORTH_READING:
            wishes = await self._wishes(text, intents)
        else:
            wishes = []
        if not wishes and intents.get(Intent.whole_history, 0) >= _LIKELY:
            return [_call("read_history", question=clip_middle(text, _QUESTION_TOKENS))]
        return [
            _call("forget", what=wish.words)
            if wish.intent == Intent.forget
            else _call("remember", fact=wish.words)
            for wish in wishes
        ]

    async def _wishes(self, text: str, intents: Intents) -> list[Wish]:
        try:
            if wishes := await self._reader.wishes(text):
                return wishes
            looks_like_forget = _CERTAIN
        except (ModelError, RateLimited) as error:
            log.warning("A message could not be routed. %s", error)
            looks_like_forget = _LIKELY
        if intents.get(Intent.forget, 0) >= looks_like_forget:
            # A call that names nothing forgets nothing, and its result keeps the model from claiming it did.
            return [Wish(Intent.forget, "")]
        # A note destroys nothing, so the intent head may decide on one alone.
        is_note = is_short(text) and len(words_of(fold(text))) >= _FEWEST_WORDS_OF_A_NOTE
        return (
            [Wish(Intent.remember, text)] if is_note and intents.get(Intent.remember, 0) >= _CERTAIN else []
        )


def agreed_calls(history: History) -> list[ToolCall]:
    """Return the last turn's call again, if it stopped for its cost and the question agrees to that."""
    call = agreed_call(history.question, history.recent)
    return [ToolCall("", call.name or "", (call.details or {})["arguments"])] if call else []


def _call(name: str, **arguments: str) -> ToolCall:
    return ToolCall("", name, json.dumps(arguments, ensure_ascii=False))
