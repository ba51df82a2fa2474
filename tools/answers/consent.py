"""Telling whether a user agrees to the cost of a run."""

import unicodedata

from memory.intents.cues import Cue, examples_of
from memory.language.terms import fold, words_of
from memory.search.recall import Recall
from tools.answers.fixed_sentences import in_every_language

_MOST_CHARS = 60
_QUESTION_MARKS = frozenset("?？؟¿")


async def agrees(recall: Recall, text: str) -> bool:
    """Return whether a message says yes, in any language or with an emoji, and asks or adds nothing."""
    if len(text) >= _MOST_CHARS or not _QUESTION_MARKS.isdisjoint(text):
        return False
    words, emoji = _words(text), _emoji(text)
    if emoji & _REFUSING_EMOJI:
        return False
    if not words:
        return bool(emoji & _AGREEING_EMOJI)
    return words in _OFFERED or await recall.has_cue(text, Cue.consent)


def _words(text: str) -> str:
    return " ".join(words_of(fold("".join(each for each in text if not _is_part_of_emoji(each)))))


def _is_part_of_emoji(character: str) -> bool:
    return unicodedata.category(character) in ("So", "Sk") or character in "\u200d\ufe0f"


def _emoji(text: str) -> set[str]:
    """Return the text's symbols, without their skin tones and other modifiers."""
    return {each for each in text if unicodedata.category(each) == "So"}


_EXAMPLES = examples_of(Cue.consent)
# An encoder can hardly tell one emoji from another, so those of the examples are compared as they are.
_AGREEING_EMOJI = _emoji("".join(_EXAMPLES["yes"]))
_REFUSING_EMOJI = _emoji("".join(_EXAMPLES["refusal"]))
_OFFERED = {
    _words(part)
    for label in in_every_language("agree")
    for part in (label, *unicodedata.normalize("NFKC", label).split(","))
} | set(map(_words, _EXAMPLES["yes"]))
"""Even without an encoder, the button's words count, whole or either half, and so do the head's examples."""
