"""Card numbers, passwords and keys: never key info, and cards can be masked on entry."""

import re
from collections.abc import Iterator
from unicodedata import normalize

from memory.key_info.finding import WORD_END, WORD_START
from memory.text import Span

_GAP = r"(?:[ \u00a0\u3000.\-–]| - |  )"
# A lookahead, so that a card is still found when other digits stand right before it.
_CARD_SHAPE = re.compile(
    rf"(?=\d)(?<!\d)(?=(\d{{13,19}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}|(?:\d{{4}}{_GAP}){{3}}\d{{1,4}})"
    rf"(?!\d)({_GAP}\d{{3}}(?!\d))?)"
)
# Visa; American Express, Diners and JCB; Mastercard, Mir, Maestro, Discover, UnionPay and RuPay.
_ISSUED = re.compile(r"4\d{12}(?:\d{3}){0,2}|3\d{13,15}|(?:2[2-7]|[56]\d|8[12])\d{14,17}")
_DIGIT, _NOT_DIGIT = re.compile(r"\d"), re.compile(r"\D")
_DOUBLED = str.maketrans("0123456789", "0246813579")
"""Twice each digit, with the digits of the result added up."""

# Keys that their issuers mark, a password in a URL, and a social security number.
_SECRET_SHAPE = re.compile(
    r"(?<![A-Za-z\d])(?:(?:sk-|[sr]k_(?:live|test)_|gh[oprsu]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)"
    r"[\w.-]{16,}|(?<!-)\d{3}-\d\d-\d{4}(?![\d-]))|(?<=://)[^\s/:@]{0,60}:[^\s/@]{1,100}@",
    re.ASCII,
)

_PASSWORD_WORD = r"pass(?:word|wd|code|phrase| code| word)(?!s? (?:manager|policy|reset(?! to)))"
_WORDS = (
    rf"{_PASSWORD_WORD}|pwd?|pin|cvv2?|cvc|otp|ssn|social security|(?:seed|recovery) phrase"
    r"|(?:security|verification|one[- ]time|2fa|recovery|backup|reset|auth|authentication|access|sms|login"
    r"|digit) (?:code|answer)|code (?:that )?(?:we|i|you) (?:just )?(?:sent|texted|e-?mailed)"
    r"|(?:api|secret|private|access|auth|bearer|reset)[ _-]?(?:key|token)|client[ _-]secret"
    r"|my (?:\w+ )?(?:token|secret)(?= is|:)"
)
_CARD = (
    r"(?<!loyalty )(?<!library )(?<!membership )(?<!sim )(?<!id )card|visa(?! application)|mastercard|amex"
    r"|credit(?! note)|debit"
)
_CHINESE_WORDS = "密码|口令|验证码|安全码|密钥|令牌|身份证"
_CHINESE_CARD = "信用卡|银行卡|借记卡|储蓄卡|(?<!会员)卡号"

_PASSWORD = rf"(?:{WORD_START}(?:{_WORDS})s?{WORD_END}|{_CHINESE_WORDS})"
_ANY_SECRET = rf"(?:{WORD_START}(?:{_WORDS}|{_CARD})s?{WORD_END}|{_CHINESE_WORDS}|{_CHINESE_CARD})"
_NAMED = re.compile(_ANY_SECRET, re.I)
_PASSWORD_NAMED = re.compile(_PASSWORD, re.I)
_PASSWORD_MENTIONED = re.compile(rf"{WORD_START}{_PASSWORD_WORD}|密码|口令", re.I)
_CARD_NUMBER_NAMED = re.compile(rf"card\s*(?:number|no\b|#|details)|digits of|{_CHINESE_CARD}", re.I)
_REST_OF_CLAUSE = r"(?:(?![,.;] | and |[，。；])[^\n]){1,200}"
_COMPLAINT = r" (?:not|no longer|still|wrong|incorrect|invalid|expired|locked|rejected)[ ,.]"
_GIVEN = re.compile(
    rf"{_PASSWORD}(?:(?: (?!and |but |so )[\w'.@]{{1,30}}){{0,8}}?(?:(?: is| are| was| to|'s)\b|\"? ?[:=])"
    r"|\w{0,4}?[是为成：])"
    rf"(?!{_COMPLAINT})[\s:：]{{0,3}}(?P<said>{_REST_OF_CLAUSE})"
    rf"|{_PASSWORD}[\s,-]{{0,3}}(?P<token>[!-~]{{0,60}}[\d!@#$%*][!-~]{{0,60}})"
    rf"|{_ANY_SECRET}(?:[\s:：#.,是为号码]|account|number|num|no|code|is|ends?|ending|in|with|尾号){{0,12}}"
    rf"(?P<digits>\d[\d \-]{{1,40}}\d)",
    re.I,
)
_GIVEN_FIRST = re.compile(rf"(?<!\S)(\S{{1,60}}) [ia]s (?:my|the|our) (?:\w{{1,20}} )?{_PASSWORD}", re.I)


def mask_cards(text: str) -> str:
    """Star out all but the last four digits of each card number. Offsets are unchanged."""
    pieces, done = [], 0
    for start, end in _card_spans(text):
        number = text[start:end]
        pieces += [text[done:start], _DIGIT.sub("*", number, count=len(_DIGIT.findall(number)) - 4)]
        done = end
    return "".join([*pieces, text[done:]])


def holds_secret(text: str, start: int = 0, end: int | None = None) -> bool:
    """Whether a span touches a secret, known by its form or by what its context calls it."""
    end = len(text) if end is None else end
    offset = max(start - 120, 0)
    context = text[offset : end + 60]
    spans = [*_card_spans(context), *(match.span() for match in _SECRET_SHAPE.finditer(context))]
    if _NAMED.search(context):
        spans += [match.span(match.lastgroup or 0) for match in _GIVEN.finditer(context)]
        spans += [match.span(1) for match in _GIVEN_FIRST.finditer(context)]
    return any(first < end - offset and start - offset < last for first, last in spans)


def names_secret(label: str) -> bool:
    """Whether a key, or a question, is about a password or a card's number."""
    label = label.replace("_", " ")
    return bool(_PASSWORD_NAMED.search(label) or _CARD_NUMBER_NAMED.search(label))


def mentions_password(note: str) -> bool:
    """A note to remember that speaks of a password most likely holds it, however it is worded."""
    return _PASSWORD_MENTIONED.search(note) is not None


def _card_spans(text: str) -> Iterator[Span]:
    done = 0
    for match in _CARD_SHAPE.finditer(text):
        start = match.start()
        # Three more digits are the end of a long number, or else the security code.
        for end in (match.end(1), match.end(2)):
            if done <= start < end and _is_card(text[start:end]):
                yield start, end
                done = end


def _is_card(number: str) -> bool:
    digits = _NOT_DIGIT.sub("", normalize("NFKC", number))
    if not _ISSUED.fullmatch(digits):
        return False
    luhn = digits[-1::-2] + digits[-2::-2].translate(_DOUBLED)
    return sum(map(int, luhn)) % 10 == 0
