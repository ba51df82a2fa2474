"""Facts that a phrase announces: "remember that ...", a name, an address, or a configured key phrase."""

import re
from collections.abc import Iterator, Sequence

from memory.key_info.capture.hints import HintedText
from memory.key_info.capture.secrets import mentions_password
from memory.key_info.labels import ADDRESS, NAME, kind_of, sole_kind
from memory.key_info.values import MAX_VALUE_CHARS, FoundValue, comparable
from memory.language.chinese import to_simplified
from memory.language.scripts import HAN, WORD_END, WORD_START, has_han
from memory.text import Span

_REMEMBER = re.compile(
    r"(?:\A|(?<=[.!?,;:\n>。！？，；]))\s{0,3}(?:(?:@\w{1,30}|hey|hi|and|also|oh|ok|okay|just|but|so|please"
    r"|always|kindly|(?:can|could|will|would) you(?= please)|i (?:want|need|'d like) you to),? ){0,3}"
    r"(?:(?:remember|don['’]?t forget|do not forget|keep in mind)"
    r"(?: that\b,?|(?: this)?:|,?(?= (?:i|my|we|our)\b)| to(?= (?:always|never|call me|use|reply|answer)\b))"
    r"|(?:请你?|麻烦你?|你要?)?(?:帮我)?(?:记住(?![了吗没])|(?:别|不要)忘记?了?(?=[，,]?我))[:：，,]?)\s{0,3}",
    re.I,
)
_SENTENCE_END = re.compile(
    r"\.(?=\s|\Z)(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|No)\.)(?<!\b(?:Mrs|Apt|Ave)\.)"
    r"(?!(?<=\b[a-z]\.[a-z]\.) [a-z])|[!?;\n。！？；]"
)
_TAG_QUESTION = re.compile(r"(?:, (?:ok|okay|alright|will you|please|thanks)|，?好吗)\Z", re.I)
REMEMBER_IT = re.compile(
    r"(?:[.!,;] |please )(?:remember|don['’]t forget) (?:it|that|this)\b(?! ?[\w?:])|请记住[。！]", re.I
)
_NAMED_VALUE = re.compile(
    r"(?:my|our) (?:new )?((?:[\w'’-]+ ){1,4}?)(?:is|are) (?!not |no longer )(?:now )?(?=\S)"
    r"|我的(\w{1,10}?)(?<!不)是",
    re.I,
)
# "My sister is vegan" and "my sister is a nurse" are both true, but there is one favourite colour.
_HAS_ONE_VALUE = re.compile(
    r"^(?:favou?rite|preferred)\b|\b(?:name|size|birthday|budget|time ?zone|deadline|plan)$"
    "|最喜欢|名$|生日|预算"
)
# "My phone is broken" gives no phone.
_HAS_ONE_CODE = re.compile(
    r"\b(?:address|number|code|id|reference|e-?mail|phone|seat|locker|room)$|[址号码箱话]$"
)
_CODE = re.compile(r"[\d@]|[A-Z]{5}")
_ADDRESS = re.compile(
    r"\bmy (?:new |current |correct )?(?P<kind>(?:home|shipping|delivery|billing|mailing|work|office) )?"
    r"address(?: is(?: now)?| has changed to| to|:) "
    r"(?=\d|(?!not\b)(?:(?-i:[A-ZÀ-Þ])|flat|apartment|apt|unit|suite|po box)[^.\n]{0,30}\d)"
    r"|\b(?:i|we)(?:['’]ve| have)?(?: just| now)? (?:live at|moved to) "
    r"(?=\d{1,5}\w? (?:(?-i:[A-ZÀ-Þ\d])\w* \w"
    r"|(?:\w+ ){1,3}(?:st|street|rd|road|ave|avenue|lane|drive|way)\b))"
    r"|(?:我的?新?(?P<chinese_kind>收货|公司|账单)?[地住]址(?:是|[改换][成为]了?|：)|我搬到了?|我住在)"
    r"(?=\w{2,30}[路街道巷区]\w{0,10}\d)",
    re.I,
)
_ADDRESS_END = re.compile(
    r",? (?:and|but|so|please|now|last|not|can|could|if|i|my|it|we|the|thanks?)\b"
    r"|, (?:phone|tel|mobile|e-?mail|order|account)\b|，|了",
    re.I,
)
_NAME = re.compile(
    r"\b[Mm]y name(?: is|['’]s) (?!Not\b)(?:(?:Dr|Mrs?|Ms|Prof)\.? )?"
    r"(?P<name>[A-ZÀ-Þ][\w'’-]{1,30}(?: [A-ZÀ-Þ][\w'’-]{1,30}){0,3})"
    rf"|(?:\A|(?<=[，。！,\s]))我的?(?:名字[是叫]|叫(?![了不你他她车个外什]))(?P<chinese>[{HAN}]{{2,3}})(?![{HAN}])"
)
_STATES_VALUE = re.compile(r"[*_ ]{0,3}(?:(?:is|are|was|will be)(?: now)?\b:?|[:：=是为])[*_ \t]{0,5}", re.I)


def find_notes(hinted: HintedText) -> Iterator[FoundValue]:
    """Yield what the speaker asked to have remembered."""
    text = hinted.text
    for cue in hinted.matches(_REMEMBER):
        start, end = _rest_of_sentence(text, cue.end())
        is_question = text[end : end + 1] in ("?", "？") and "please" not in cue[0].lower()
        if tag := _TAG_QUESTION.search(text, start, end):
            end, is_question = tag.start(), False
        if (
            not is_question
            and len(comparable(text[start:end])) >= 3
            and not mentions_password(text[start:end])
        ):
            yield note(text, start, end)


def note(text: str, start: int, end: int) -> FoundValue:
    """Return a sentence as a pinned note, or its value alone where it reads "my seat is 14C"."""
    named = _NAMED_VALUE.match(text, start, end)
    if named and named.end() < end:
        key = (named[1] or named[2]).strip().lower()
        if _HAS_ONE_VALUE.search(key) or (_HAS_ONE_CODE.search(key) and _CODE.search(text, named.end(), end)):
            return FoundValue(key, named.end(), end, replaces=sole_kind(key), pinned=True)
    return FoundValue("备注" if has_han(text[start:end]) else "note", start, end, pinned=True)


def find_personal(hinted: HintedText) -> Iterator[FoundValue]:
    """Yield the speaker's name and street address, where they are given in so many words."""
    text = hinted.text
    for match in hinted.matches(_NAME):
        yield FoundValue(NAME, *match.span(match.lastgroup or 0), replaces=NAME)
    for cue in hinted.matches(_ADDRESS):
        start, end = _rest_of_sentence(text, cue.end())
        end = stop.start() if (stop := _ADDRESS_END.search(text, start, end)) else end
        key = f"{cue['chinese_kind']}地址" if cue["chinese_kind"] else (cue["kind"] or "").lower() + ADDRESS
        yield FoundValue(key, start, end, replaces=kind_of(key))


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
                yield FoundValue(phrase, start, end, replaces=kind_of(phrase))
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
