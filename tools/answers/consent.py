"""Telling whether a user agrees to the cost of a run."""

import unicodedata

from memory.intents.cues import Cue, examples_of
from memory.language.terms import fold, words_of
from memory.search.recall import Recall
from tools.answers.fixed_sentences import in_every_language

_MOST_CHARS = 60


async def agrees(recall: Recall, text: str) -> bool:
    """Return whether a message says yes, in any language, with nothing added."""
    if len(text) >= _MOST_CHARS:
        return False
    return _words(text) in _OFFERED or await recall.has_cue(text, Cue.consent)


def _words(text: str) -> str:
    return " ".join(words_of(fold(text)))


_OFFERED = {
    _words(part)
    for label in in_every_language("agree")
    for part in (label, *unicodedata.normalize("NFKC", label).split(","))
} | set(map(_words, examples_of(Cue.consent)["yes"]))
"""Even without an encoder, the button's words count, whole or either half, and so do the head's examples."""
