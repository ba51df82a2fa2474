"""Telling which language a message is in."""

from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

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


def language_name(text: str) -> str | None:
    """Return the English name of a text's language, or None if that is unclear or not a main one."""
    odds = dict(language_identifier().rank(text[:_READ_CHARS].lower()))
    best = max(_NAMES, key=odds.__getitem__)
    is_clear = odds[best] >= _CLEAR_MAJORITY * sum(odds[code] for code in _NAMES)
    return _NAMES[best] if is_clear and odds[best] >= _AS_LIKELY * max(odds.values()) else None


@cache
def language_identifier() -> LanguageIdentifier:
    """Load the identifier, which takes half a second."""
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
