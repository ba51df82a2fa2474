"""The values of the operator's key phrases."""

import re
from collections.abc import Iterator, Sequence

from memory.key_info.values import MAX_VALUE_CHARS, FoundValue, comparable
from memory.language.chinese import to_simplified
from memory.language.scripts import WORD_END, WORD_START, has_han
from memory.text import Span

_SENTENCE_END = re.compile(
    r"\.(?=\s|\Z)(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|No)\.)(?<!\b(?:Mrs|Apt|Ave)\.)"
    r"(?!(?<=\b[a-z]\.[a-z]\.) [a-z])|[!?;\n。！？；]"
)
_STATES_VALUE = re.compile(r"[*_ ]{0,3}(?:(?:is|are|was|will be)(?: now)?\b:?|[:：=是为])[*_ \t]{0,5}", re.I)


class KeyPhrases:
    """Finds the operator's key phrases.

    `plan: Gold` gives a value. Any other statement that uses a phrase is kept whole.
    """

    def __init__(self, phrases: Sequence[str]) -> None:
        self._phrases = sorted({" ".join(phrase.split()) for phrase in phrases} - {""}, key=len, reverse=True)
        self._first_words = {to_simplified(phrase).split()[0].lower() for phrase in self._phrases}
        self._pattern = re.compile("|".join(map(_phrase_pattern, self._phrases)), re.I)

    def find(self, text: str) -> Iterator[FoundValue]:
        """Yield what each use of a phrase states. Chinese in `text` must be Simplified."""
        # Looking for a plain string is many times quicker than the pattern, and mostly finds nothing.
        lowered = text.lower() if self._first_words else ""
        if not any(word in lowered for word in self._first_words):
            return
        for match in self._pattern.finditer(text):
            phrase = self._phrases[(match.lastindex or 1) - 1]
            link = _STATES_VALUE.match(text, match.end())
            start, end = _rest_of_sentence(text, link.end() if link else match.end())
            if text[end : end + 1] in ("?", "？"):
                continue
            if link and start < end:
                yield FoundValue(phrase, start, end)
                continue
            reach = max(match.start() - MAX_VALUE_CHARS // 2, 0)
            start = max(
                (stop.end() for stop in _SENTENCE_END.finditer(text, reach, match.start())), default=reach
            )
            start, end = _rest_of_sentence(text, start)
            if comparable(text[start:end]).strip("0123456789") != comparable(to_simplified(phrase)):
                yield FoundValue(phrase, start, end)


def _phrase_pattern(phrase: str) -> str:
    words = r"\s+".join(map(re.escape, to_simplified(phrase).split()))
    return f"({words})" if has_han(phrase) else f"{WORD_START}({words}){WORD_END}"


def _rest_of_sentence(text: str, start: int) -> Span:
    reach = text[start : start + MAX_VALUE_CHARS]
    sentence = reach[: stop.start()] if (stop := _SENTENCE_END.search(reach)) else reach
    first = start + len(sentence) - len(sentence.lstrip())
    return first, first + len(sentence.strip())
