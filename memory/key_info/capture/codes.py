"""Telling a code from the other numbers in a sentence: prices, dates, times and quantities."""

import re

from memory.key_info.labels import FILLER_WORDS
from memory.key_info.values import comparable
from memory.language.scripts import WORD_CHARACTER, WORD_END

_MAX_CODE_CHARS = 45
_PIECE = re.compile(
    rf"\+?(?:\(\d{{1,4}}\)[ -]?)?{WORD_CHARACTER}{{1,40}}(?:[-_/.]{WORD_CHARACTER}{{1,40}}){{0,8}}{WORD_END}"
)
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_UNIT = (
    r"[ap]\.?m|o'?clock|(?:second|sec|minute|min|hour|hr|day|night|week|month|year|yr|time|dollar|buck|euro"
    r"|pound|rupee|cent|point|mile|meter|metre|item|unit|piece|seat|ticket|room|star|person|passenger|guest"
    r"|adult|member|word|token|line|row|page|byte|user|step|lb)s|people|copies|percent"
    r"|usd|eur|gbp|inr|rs|rmb|yuan|yen|kg|km|cm|mm|ml|mph|ms|px|[kmgt]b|[kmg]?hz"
)
_UNIT_AFTER = re.compile(
    rf" ?(?:[%$€£°]|(?:{_UNIT}){WORD_END}|[元块万个件人位天晚年月日点份张次岁米]|分钟|小时|公里)"
    rf"|(?<!\w{{4}})(?:[,:]\d{{2,3}}(?!\d)|(?<!\d{{3}}) (?:st|nd|rd|th|{_MONTH}){WORD_END})",
    re.I,
)
_MEASURE = re.compile(
    rf"\d+\.\d{{1,2}}|\d{{1,3}}\.\d+|\d[\d.]*(?:[-/ ]\d+)?[ -]?(?:{_UNIT}|st|nd|rd|th|k|p)"
    r"|\d+x\d+|v\d+(?:\.\d+)+"
    rf"|(?:{_MONTH}|usd|eur|gbp|inr|rs)[ .-]?\d+(?: ?(?:st|nd|rd|th))?(?:[ -]\d+)?"
    rf"|\d\d?[ -]?(?:st|nd|rd|th)?[ -]?(?:{_MONTH})[ -]?\d*"
    r"|\d\d?[-/. ]\d\d?[-/. ](?:19|20)?\d\d|(?:19|20)\d\d[-/. ]\d\d?[-/. ]\d\d?(?:t\d+)?|\d\d?/\d\d(?:\d\d)?",
    re.I,
)
_CODE_LIKE = re.compile(r"(?<![!-~])(?![$])(?=[!-~]*\d)[!-~]+")
_AMOUNT_OR_YEAR = re.compile(r"[\d,.]+00|(?:19|20)\d\d|\d{1,3}(?:[,.]\d{3})+")
"""Any likely price or year. It is wide, so that a budget of 12500 is not taken for a PIN."""
_CAPITALS = re.compile(rf"[A-Z]{{5,8}}{WORD_END}(?! [A-Z]{{2}})")
_WORDS_IN_CAPITALS = FILLER_WORDS | {
    "missing",
    "invalid",
    "unknown",
    "expired",
    "blank",
    "empty",
    "agent",
    "human",
    "never",
}
_CLAUSE_END = re.compile(r"\s*(?:\Z|[^\w\s]|(?:and|is|please|thanks?)\b)", re.I)


def code_end(text: str, start: int) -> int | None:
    """Return where the code that begins at `start` ends, or None if there is no code there.

    A code may be written in groups, as in `GB29 NWBK 6016`.
    """
    pieces: list[re.Match[str]] = []
    at = start
    while len(pieces) < 10 and (piece := _PIECE.match(text, at)) and _continues(pieces, piece):
        pieces.append(piece)
        if text[piece.end() : piece.end() + 1] != " ":
            break
        at = piece.end() + 1
    while pieces and (_UNIT_AFTER.match(text, pieces[-1].end()) or _is_next_word(text, pieces)):
        pieces.pop()
    code = text[start : pieces[-1].end()] if pieces else ""
    is_code = any(map(str.isdigit, code)) and len(code) <= _MAX_CODE_CHARS and not _MEASURE.fullmatch(code)
    return start + len(code) if is_code else None


def holds_code(value: str) -> bool:
    """Return whether a value is a code, or has one among its words."""
    words = _CODE_LIKE.findall(value)
    is_alone = len(words) == 1 and not any(map(str.isalpha, value.replace(words[0], "")))
    return any(
        len(comparable(word)) >= (4 if is_alone and word.isdigit() else 6) and not _MEASURE.fullmatch(word)
        for word in words
        if not _AMOUNT_OR_YEAR.fullmatch(word) and "@" not in word.rpartition(".")[0]
    )


def capitals_end(text: str, start: int) -> int | None:
    """Return where a code of capitals alone ends, such as an airline's `XKQJPL`, or None."""
    match = _CAPITALS.match(text, start)
    return match.end() if match and match[0].lower() not in _WORDS_IN_CAPITALS else None


def _continues(pieces: list[re.Match[str]], piece: re.Match[str]) -> bool:
    """Return whether `piece` can be the next group of the code in `pieces`."""
    word = piece[0]
    if word.isalpha() and (len(word) > (4 if pieces else 6) or _is_filler(word)):
        return False
    if not pieces:
        return True
    last = pieces[-1][0]
    if not word.isalpha() and (
        not any(map(str.isdigit, word)) or (len(last) > 3 and _MEASURE.fullmatch(word))
    ):
        return False
    if last.isalpha():
        return not word.isalpha() or len(last + word) == 2
    if last.startswith(("+", "(")) or pieces[0][0].startswith("+"):
        return comparable(word).isdigit()
    # Groups are short. After a long one, the sentence has moved on.
    if word.isalpha():
        return len(last) <= 3 or (len(last) <= 5 and len(word) <= 2) or (len(last) == 4 and word.isupper())
    return len(last) <= 5 and len(word) <= 8 and (len(comparable(word)) >= 2 or len(last) < 4)


def _is_filler(word: str) -> bool:
    """Return whether letters are an everyday word. One letter, or capitals, may be a group of a code."""
    return len(word) > 1 and not word.isupper() and word.lower() in FILLER_WORDS


def _is_next_word(text: str, pieces: list[re.Match[str]]) -> bool:
    """Return whether the last piece is a word of the sentence, and not the end of the code."""
    last = pieces[-1]
    return last[0].isalpha() and (last[0] == "I" or not _CLAUSE_END.match(text, last.end()))
