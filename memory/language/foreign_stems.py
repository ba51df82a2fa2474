"""Stemming words of the Latin alphabet without knowing their language.

A short message does not show whether it is Spanish or Italian, and a query and a text that were stemmed as
different languages would not meet. So each word is stemmed in every language, and two words match if they
have a stem in common. Text that is plainly English is left out, because "care" must not find "car".
"""

from collections.abc import Sequence

import Stemmer

from memory.language.scripts import script_of
from memory.language.terms import STOP_WORDS, without_accents, word_set

_LANGUAGES = ("dutch", "french", "german", "italian", "polish", "portuguese", "spanish", "swedish", "turkish")
_STEMMERS = [Stemmer.Stemmer(language, 0) for language in _LANGUAGES]
_ONLY_ENGLISH = STOP_WORDS - word_set("""
    a all also am an are as at be but by ca can do for had has he her i in is just me my of on or so such to
    us was we will wo
""")
_ENGLISH_SHARE = 0.1


def foreign_stems(words: Sequence[str]) -> list[set[str]]:
    """Return, for each of a text's `written_words`, its stems in the languages other than English.

    Each starts with `~`, which keeps it apart from the word's own term.
    """
    if sum(word in _ONLY_ENGLISH for word in words) >= _ENGLISH_SHARE * len(words):
        return [set() for _ in words]
    return [_stems(word) if word.isalpha() and script_of(word[0]) == "LATIN" else set() for word in words]


def _stems(word: str) -> set[str]:
    stems = {stemmer.stemWord(word) for stemmer in _STEMMERS}
    return {f"~{without_accents(stem)}" for stem in stems if len(stem) > 1}
