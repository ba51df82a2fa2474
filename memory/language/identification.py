"""Telling which language a message is in."""

from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from memory.language.scripts import UNSPACED

_NAMES = {
    "ar": "Arabic",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "hi": "Hindi",
    "id": "Indonesian",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ru": "Russian",
    "th": "Thai",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "vi": "Vietnamese",
    "zh": "Chinese",
}
_READ_CHARS = 300
_CLEAR_MAJORITY = 0.5
_AS_LIKELY = 0.25
"""A few words of Russian pass for Bulgarian too, but Swedish is far likelier to be Swedish than German."""
_QUOTATION_OR_FILE_NAME = regex.compile(r'["“„«「][^"“”»」]+["“”»」]|[\w-]+\.[a-z]{2,4}\b', regex.ASCII)
_NAME = regex.compile(r"(?<=\w,? )(?:\p{Ll}['’])?\p{Lu}[\w'’-]*")
_LATIN_WORD = regex.compile(r"\p{Latin}+")
_OTHER_WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}|[^\P{{L}}\p{{Latin}}{UNSPACED}][\p{{L}}\p{{M}}]*")


def language_name(text: str) -> str | None:
    """Return the English name of a text's language, or None if that is unclear or not a main one."""
    return _NAMES.get(language_code(text) or "")


def language_code(text: str) -> str | None:
    """Return the ISO 639-1 code of a text's language, or None if that is unclear or not a main one."""
    text = _QUOTATION_OR_FILE_NAME.sub(" ", text[:_READ_CHARS]).strip() or text[:_READ_CHARS]
    odds = _odds(text)
    best = _likeliest(odds)
    # Names make English look foreign. They cannot always be left out, as German nouns look the same.
    if best != "en" and _NAME.search(text) and _likeliest(_odds(_NAME.sub("", text))) == "en":
        return None
    is_clear = odds[best] >= _CLEAR_MAJORITY * sum(odds[code] for code in _NAMES)
    return best if is_clear and odds[best] >= _AS_LIKELY * max(odds.values()) else None


@cache
def language_identifier() -> LanguageIdentifier:
    """Load the identifier, which takes half a second."""
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _likeliest(odds: dict[str, float]) -> str:
    return max(_NAMES, key=odds.__getitem__)


def _odds(text: str) -> dict[str, float]:
    """Return how likely each language is, leaving out the words in the text's rarer script."""
    is_latin = len(_LATIN_WORD.findall(text)) > len(_OTHER_WORD.findall(text))
    return dict(language_identifier().rank((_OTHER_WORD if is_latin else _LATIN_WORD).sub(" ", text).lower()))
