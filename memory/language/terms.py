"""Turning text into search terms.

A term is the 32-bit hash of a stem, of one unspaced character, or of an identifier. Terms are stored, so a
change in how they are made needs the indexes to be rebuilt.
"""

import unicodedata
from collections.abc import Iterable
from zlib import crc32

import numpy as np
import regex
import Stemmer
from numpy.typing import NDArray

from memory.language.scripts import UNSPACED, script_of

Terms = NDArray[np.uint32]

# Where spaces do not mark off words, characters and their pairs stand in for words.
WORD = regex.compile(
    rf"(?V1)[{UNSPACED}\p{{Extended_Pictographic}}]|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+"
)

# A Thai letter says too little alone, so it is taken with the vowels and marks that are written around it.
WRITTEN_WORD = regex.compile(rf"(?V1)[เ-ไ]?[ก-ฮ][\p{{M}}ะา]*|{WORD.pattern.removeprefix('(?V1)')}")

_JOINED = regex.compile(r"[a-z0-9]++(?:[-_.@/:+]{1,2}[a-z0-9]++)*+")
_CODE_MARK = regex.compile(r"[0-9_@]")
_CONTRACTION = regex.compile(r"(?<=\w)['’](?:s|m|d|re|ve|ll)\b")
_NEGATED = regex.compile(r"n['’]t\b")
_ACCENT_OR_INVISIBLE = regex.compile(r"[\u0300-\u036f\ufe0f\p{Cf}]")
_DASH = regex.compile(r"[\u2010-\u2012\u2212]")
_INVISIBLE = regex.compile(r"[\u0307\ufe0f\p{Cf}]")  # The first is the dot that a Turkish İ leaves behind.
_STROKED = str.maketrans("đıłø", "dilo")
_LANGUAGE_OF_SCRIPT = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}
# No cache: it would hold one owner's words for all.
_ENGLISH = Stemmer.Stemmer("english", 0)
_STEMMERS = {script: Stemmer.Stemmer(language, 0) for script, language in _LANGUAGE_OF_SCRIPT.items()}


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


STOP_WORDS = word_set("""
    a about after again all also am an and any are as at be because been before being both but by ca can
    could did do does doing during each for from had has have having he her here hers herself him himself
    his how i if in into is it its itself just me might my myself of on or our ours she should so some such
    than that the their theirs them themselves then there these they this those through to too until us very
    was we were what when where which while who whom whose why will with wo would you your yours
""")
# The stemmer leaves these apart, and people ask "did she buy" about "I bought".
_IRREGULAR = {
    form: forms[0]
    for forms in (
        group.split("/")
        for group in word_set("""
            begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
            child/children/kid/kids choose/chose/chosen come/came draw/drew/drawn drink/drank
            drive/drove/driven eat/ate/eaten fall/fell/fallen feel/felt find/found fly/flew/flown
            forget/forgot/forgotten get/got give/gave/given go/went/gone grow/grew/grown hear/heard
            hold/held keep/kept know/knew/known lead/led lose/lost make/made man/men meet/met mouse/mice
            pay/paid ride/rode run/ran say/said see/saw/seen sell/sold send/sent sing/sang/sung sleep/slept
            speak/spoke/spoken spend/spent steal/stole/stolen swim/swam take/took/taken teach/taught
            tell/told think/thought wear/wore/worn win/won woman/women write/wrote/written
        """)
    )
    for form in forms[1:]
}


def fold(text: str) -> str:
    """Return the text in lower case, without accents, and with full-width characters made plain."""
    if not text.isascii():
        bare = _ACCENT_OR_INVISIBLE.sub("", unicodedata.normalize("NFKD", text))
        text = _DASH.sub("-", unicodedata.normalize("NFC", bare))
    return text.casefold()


def words_of(folded: str) -> list[str]:
    """Split folded text into words, with English contractions undone.

    Each emoji, and each character of an unspaced script, is a word of its own.
    """
    return WORD.findall(_without_contractions(folded))


def lower_case(text: str) -> str:
    """Return the text as `fold` does, but with its accents, which stemmers need."""
    return (
        text.lower() if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text).casefold())
    )


def written_words(lowered: str) -> list[str]:
    """Split the result of `lower_case` into the words that search stems."""
    return WRITTEN_WORD.findall(_without_contractions(lowered))


def without_accents(word: str) -> str:
    """Return a word as it is typed on a keyboard that lacks its language's letters."""
    return word if word.isascii() else fold(word).translate(_STROKED)


def stems_of(words: Iterable[str]) -> list[str]:
    """Return the stems of the words in order, leaving out stop words."""
    return stemmed(word for word in words if word not in STOP_WORDS)


def stemmed(words: Iterable[str]) -> list[str]:
    """Return the stem of every word, stop words included.

    The script decides the language, so a word has the same stem in every text. Latin counts as English.
    """
    return [_stem(word) for word in words]


def _stem(word: str) -> str:
    if not word.isascii():
        if stemmer := _STEMMERS.get(script_of(word[0])):
            return without_accents(stemmer.stemWord(word) or word)
        word = without_accents(word)
    return str(_ENGLISH.stemWord(_IRREGULAR.get(word, word)))


def _without_contractions(text: str) -> str:
    return _NEGATED.sub(" not", _CONTRACTION.sub("", text)) if "'" in text or "’" in text else text


def identifiers_of(folded: str) -> list[str]:
    """Return the codes, addresses and long numbers in folded text, each one whole.

    Each starts with `#`, which keeps it apart from the stems.
    """
    if not _CODE_MARK.search(folded):
        return []
    runs = _JOINED.findall(folded)
    # "order:a-1" and "/orders/a-1" hold the identifier "a-1" too.
    parts = [part for run in runs if "/" in run or ":" in run for part in run.replace(":", "/").split("/")]
    return [
        f"#{run}"
        for run in runs + parts
        if len(run) >= (5 if run.isdigit() else 4) and _CODE_MARK.search(run)
    ]


def hashed(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def terms_of(stems: Iterable[str]) -> Terms:
    return np.fromiter(map(hashed, stems), np.uint32)


def pairs_of(terms: Terms) -> Terms:
    """Return a term for each two neighbours: a phrase in English, and most often a word in Chinese."""
    return terms[:-1] * np.uint32(0x9E3779B1) + terms[1:] + np.uint32(1)
