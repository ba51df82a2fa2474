"""Calling the memory tools on behalf of a model that is not offered them."""

import json
import logging

from memory.errors import ModelError, RateLimited
from memory.intents.intent import Intent, Intents
from memory.key_info.values import keywords
from memory.language.sentences import sentences
from memory.language.terms import fold, words_of
from memory.llm.model import ToolCall
from memory.llm.tokens import clip_middle
from memory.messages.calls import ROUTED
from memory.prompt.history import History
from memory.search.recall import Recall
from tools.chat.memory_edits import is_choice, unclear_request
from tools.chat.wishes import Wish, WishReader, is_short, may_ask_to_forget
from tools.history.history_tools import agreed_call

log = logging.getLogger(__name__)

_WORTH_READING = 0.15
_LIKELY = 0.55
_CERTAIN = 0.9
_BEYOND_DOUBT = 0.97
_FEWEST_WORDS_OF_A_NOTE = 5
_QUESTION_TOKENS = 300


class ToolRouter:
    """Picks the messages that may need a tool by their intent, and has the cheap model confirm a wish."""

    def __init__(self, reader: WishReader, recall: Recall) -> None:
        self._reader, self._recall = reader, recall

    async def agreed_calls(self, history: History) -> list[ToolCall]:
        """Return the last turn's call again, if it stopped for its cost and the question agrees to that."""
        call = await agreed_call(self._recall, history.question, history.recent)
        return [ToolCall("", call.name or "", (call.details or {})["arguments"])] if call else []

    async def calls_for(self, history: History, *, shows_documents: bool) -> list[ToolCall]:
        """Return the calls that the question asks for, usually none. A model's failure is not raised."""
        text = history.question.visible_text
        intents = await self._reader.intents(history.owner.name, text)
        wishes = await self._choices(history)
        if not wishes and intents.get(Intent.remember, 0) + intents.get(Intent.forget, 0) >= _WORTH_READING:
            wishes = await self._wishes(history.owner.name, text, intents)
        # To the intent head, "summarise this file" is much like "summarise our chat".
        if not wishes and intents.get(Intent.whole_history, 0) >= (
            _BEYOND_DOUBT if shows_documents else _LIKELY
        ):
            return [_call("read_history", question=clip_middle(text, _QUESTION_TOKENS))]
        return [
            _call("forget", what=words) if intent == Intent.forget else _call("remember", fact=words)
            for intent, words in wishes
        ]

    async def _choices(self, history: History) -> list[Wish]:
        """Return what the user now names, if the turn before asked what they meant to forget."""
        if not (first := unclear_request(history.question, history.recent)):
            return []
        text = history.question.visible_text
        wishes = await self._read(f"{first.visible_text}\n{text}") or []
        return [each for each in wishes if each.intent == Intent.forget and is_choice(each.words, text)]

    async def _wishes(self, owner: str, text: str, intents: Intents) -> list[Wish]:
        """Return the message's wishes. To forget, the intent head and the cheap model must agree."""
        read = await self._read(text)
        is_note = is_short(text) and len(words_of(fold(text))) >= _FEWEST_WORDS_OF_A_NOTE
        if wishes := [
            each for each in read or () if each.intent != Intent.forget or may_ask_to_forget(intents)
        ]:
            return [_in_own_words(wish, text) for wish in wishes] if is_note else wishes
        if read is None and intents[Intent.forget] >= _LIKELY:
            # A call that names nothing forgets nothing, and its result keeps the model from claiming it did.
            return [Wish(Intent.forget, "")]
        # A note destroys nothing, so the intent head may decide on one alone.
        own = await self._reader.intents(owner, text, skips_quoted=True) if is_note else {}
        return [Wish(Intent.remember, text)] if own.get(Intent.remember, 0) >= _CERTAIN else []

    async def _read(self, text: str) -> list[Wish] | None:
        """Return the wishes that the cheap model finds, or None if it fails."""
        try:
            return await self._reader.wishes(text)
        except (ModelError, RateLimited) as error:
            log.warning("A message could not be routed. %s", error)
            return None


def has_only_to_report(history: History) -> bool:
    """Return whether the reply need only say what came of a wish that the server has acted on."""
    text, names = history.question.visible_text, {call.name for call in history.calls}
    if not (is_short(text) and all(ROUTED in (call.details or {}) for call in history.calls)):
        return False
    return "forget" in names or (names == {"remember"} and len(list(sentences(text))) == 1)


def _in_own_words(wish: Wish, text: str) -> Wish:
    """Return a wish to remember the whole message, if the model has translated or reworded it."""
    is_copied = keywords(wish.words) <= keywords(text)
    return wish if is_copied or wish.intent == Intent.forget else Wish(wish.intent, text)


def _call(name: str, **arguments: str) -> ToolCall:
    return ToolCall("", name, json.dumps(arguments, ensure_ascii=False))
