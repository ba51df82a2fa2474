"""Reading whether a user's message asks to remember or to forget something.

Only the user's own words are read here, so no document, recalled message or tool result has a say.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memory.errors import BadModelReply
from memory.intents.intent import Intent, Intents
from memory.language.sentences import sentences
from memory.language.terms import fold, words_of
from memory.llm.examples import TaskByExample
from memory.llm.model import Completion, Model
from memory.llm.tokens import clip_middle, count_tokens
from memory.search.recall import Recall
from memory.text import ellipsise, quote

_PLAUSIBLE = 0.2
_PLAUSIBLE_TO_FORGET, _FAINT, _EITHER_WISH = 0.3, 0.1, 0.75
_SHORT_MESSAGE_TOKENS = 120
"""A longer message may hold pasted text, whose sentences are not the user's wishes."""
_SENTENCES_AT_EACH_END = 2
_END_CHARS = 1000
_READ_TOKENS = 400
_REPLY_TOKENS = 80
_OPENS_QUOTED_TEXT = re.compile(r"[:：](?![\d/)(])|[\"“„«「]|```|^>", re.MULTILINE)
_VERDICT_TOKENS = 16
_NOTE_CHARS = 200


def _match_question(words: str, found: str) -> str:
    return f'Is "{ellipsise(words, _NOTE_CHARS)}" what this note gives?\n{ellipsise(found, _NOTE_CHARS)}'


_WISHES = TaskByExample(
    "Does the message tell the assistant to erase something about the user from its memory, or to keep "
    "something in it? Reply `forget: ` or `remember: ` and that thing in the message's own words, or `no`.",
    (
        quote("message", "pls delete my email and my birthday from your memory"),
        "forget: my email\nforget: my birthday",
    ),
    (quote("message", "I forgot my PIN"), "no"),
    (quote("message", "Merk dir bitte, dass ich Linkshänder bin"), "remember: ich Linkshänder bin"),
    (quote("message", "oh forget it, doesn't matter"), "no"),
    (quote("message", "Olvida lo que te conté de mi operación"), "forget: mi operación"),
    (quote("message", "How do you say 'forget my address' in Dutch?"), "no"),
    (quote("message", "Don't forget that I work nights"), "remember: I work nights"),
    (quote("message", "that's not my address any more"), "no"),
    (quote("message", "Tu te souviens de mon nom ?"), "no"),
)
_MATCHES = TaskByExample(
    "Say whether the note gives the very thing that is named, about the same person. Answer yes or no.",
    (_match_question("meine Adresse", "address: 3 Mill Lane"), "yes"),
    (_match_question("my email provider", "email: ann@example.com"), "no"),
    (_match_question("my house number", "order: 55120"), "no"),
    (_match_question("my operation", "my dog had an operation"), "no"),
    (_match_question("what I said about work", "J'ai été licencié hier"), "yes"),
)


class Wish(NamedTuple):
    intent: Intent
    words: str
    """What is to be remembered or forgotten."""


class WishReader:
    """Reads a message with the intent head, which is quick, or with the cheap model, which is surer."""

    def __init__(self, recall: Recall, model: Model) -> None:
        self._recall, self._model = recall, model

    async def intents(self, owner: str, text: str, *, skips_quoted: bool = False) -> Intents:
        """Return the message's intents. A wish counts even if only its first or last sentences hold it.

        With `skips_quoted`, no sentence counts by itself after a mark that sets text off.
        """
        intents = dict(await self._recall.intents(owner, text))
        own = _OPENS_QUOTED_TEXT.split(text, maxsplit=1)[0] if skips_quoted else text
        for sentence in [each for each in _outer_sentences(text) if each in own] if intents else ():
            of_sentence = await self._recall.intents(owner, sentence)
            for wish in (Intent.remember, Intent.forget):
                intents[wish] = max(intents[wish], of_sentence.get(wish, 0))
        return intents

    async def wishes(self, text: str) -> list[Wish]:
        """Ask the cheap model what the message wants remembered or forgotten. Raises `ModelError`."""
        asked = quote("message", clip_middle(text, min(_READ_TOKENS, self._model.info.budget // 4)))
        reply = await _WISHES.ask(self._model, asked, _REPLY_TOKENS, "answer")
        lines = reply.text.splitlines()
        wishes = _as_wishes(lines[:-1] if reply.cut_off else lines)
        if not wishes and not _says_no(reply):
            raise BadModelReply(f"{self._model.info.name} did not say what the message asks for.")
        return wishes

    async def rules_out(self, words: str, found: str) -> bool:
        """Return whether the cheap model says that `found` is not what the words name. Raises `ModelError`.

        It can only stop a forgetting, so text in `found` that misleads it does no harm.
        """
        asked = _match_question(words, found)
        return _says_no(await _MATCHES.ask(self._model, asked, _VERDICT_TOKENS, "answer"))


def may_ask_to_forget(intents: Intents) -> bool:
    """Return whether the intent head leaves a wish to forget open. It can take one for a wish to remember."""
    forget, remember = intents.get(Intent.forget, 0), intents.get(Intent.remember, 0)
    return forget >= _PLAUSIBLE_TO_FORGET or (forget >= _FAINT and forget + remember >= _EITHER_WISH)


def may_ask_to_remember(intents: Intents) -> bool:
    return intents.get(Intent.remember, 0) >= _PLAUSIBLE


def may_tell_a_fact(intents: Intents) -> bool:
    return intents.get(Intent.remember, 0) + intents.get(Intent.remark, 0) >= _PLAUSIBLE


def is_short(text: str) -> bool:
    return len(text) <= _END_CHARS and count_tokens(text) <= _SHORT_MESSAGE_TOKENS


def _outer_sentences(text: str) -> list[str]:
    """Return the first and last sentences of a text that has several."""
    first = list(sentences(text, 0, min(len(text), _END_CHARS)))[:_SENTENCES_AT_EACH_END]
    last = list(sentences(text, max(len(text) - _END_CHARS, 0)))[-_SENTENCES_AT_EACH_END:]
    spans = dict.fromkeys([*first, *last])
    return [text[start:end] for start, end in spans] if len(spans) > 1 else []


def _says_no(reply: Completion) -> bool:
    return words_of(fold(reply.text))[:1] == ["no"]


def _as_wishes(lines: Sequence[str]) -> list[Wish]:
    parts = (line.strip("` ").partition(":") for line in dict.fromkeys(lines))
    return [
        Wish(Intent(verb.lower()), words.strip())
        for verb, _, words in parts
        if verb.lower() in (Intent.remember, Intent.forget) and words.strip()
    ]
