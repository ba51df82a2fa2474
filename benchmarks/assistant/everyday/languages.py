"""How the benchmark's languages write dates, and how to tell them apart."""

import re
from datetime import timedelta

_NUMBERED_MONTHS = " ".join(f"{number}月" for number in range(1, 13))
_MONTH_NAMES = {
    "en": "January February March April May June July August September October November December",
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "pt": "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "ru": "январе феврале марте апреле мае июне июле августе сентябре октябре ноябре декабре",
    "hi": "जनवरी फरवरी मार्च अप्रैल मई जून जुलाई अगस्त सितंबर अक्टूबर नवंबर दिसंबर",
    "zh": _NUMBERED_MONTHS,
    "ja": _NUMBERED_MONTHS,
}
"""Russian has the form that follows "в"."""

_COMMON_WORDS = {
    "en": r"\b(the|you|your|is|are|and|to|of|it|that|have|for|with|I)\b",
    "de": r"\b(der|die|das|ist|und|ich|du|sie|nicht|dein\w*|ihre?|mit|für|eine?)\b",
    "es": r"\b(el|la|los|las|es|y|de|que|tu|su|una?|con|para|por|en|no|del|está)\b",
    "fr": r"\b(le|la|les|est|et|de|que|vous|votre|tu|je|une?|pour|pas|en|du)\b",
    "it": r"\b(il|la|è|e|di|che|una?|per|non|del\w*)\b",
    "pt": r"\b(o|os|é|e|de|que|você|seu|sua|uma?|com|para|por|não|no|do|da|está)\b",
    "ru": r"[а-яё]+",
    "hi": r"[\u0900-\u097f]+",
    "zh": r"[的了是你您我在吗请们这有]",
    "ja": r"[\u3040-\u30ff]",
}
_LEAST_WORDS = 2


def with_months(message, language, days):
    """Replace each `{month id}` with the name of that conversation's month."""
    return re.sub(
        r"\{month (\w+)\}", lambda found: _MONTH_NAMES[language].split()[days[found[1]].month - 1], message
    )


def with_days(pattern, days):
    """Replace each `{day id}` or `{day id+N}` with a pattern for that day."""
    return re.sub(
        r"\{day (\w+)(\+\d+)?\}",
        lambda found: _day_pattern(days[found[1]] + timedelta(days=int(found[2] or 0))),
        pattern,
    )


def is_in_other_language(text, language):
    """Return whether a text is plainly in another language. A bare name or number is in none."""
    words = {each: len(re.findall(common, text, re.IGNORECASE)) for each, common in _COMMON_WORDS.items()}
    return max(words.values()) >= words[language] + _LEAST_WORDS


def _day_pattern(day):
    """Return a pattern for a day and its month, in figures or in any of the languages. No year is needed."""
    names = {each.split()[day.month - 1] for each in _MONTH_NAMES.values()}
    # Russian inflects the last letter, and English is often abbreviated.
    stems = {re.sub("е$", "[аяе]", name) for name in names} | {_MONTH_NAMES["en"].split()[day.month - 1][:3]}
    name, month, number = f"(?:{'|'.join(sorted(stems))})", f"0?{day.month}", f"0?{day.day}"
    forms = (
        rf"{month}[-/]{number}",
        rf"{number}[./]{month}",
        rf"{month} ?月 ?{number}",
        rf"{number}(?:\.|st|nd|rd|th|er|º|-го)? (?:of |de )?{name}",
        rf"{name}\.? (?:the )?{number}",
    )
    return rf"(?<!\d)(?:{'|'.join(forms)})(?!\d)"
