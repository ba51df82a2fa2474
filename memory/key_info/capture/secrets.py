"""Recognising card numbers, passwords and keys.

`holds_secret` decides what may become key info, and errs on the side of refusing. `find_secrets` decides
what is masked in recall, summaries and briefs, where a false alarm costs words, so it is stricter.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from unicodedata import normalize

from memory.language.chinese import to_simplified
from memory.language.scripts import WORD_END, WORD_START
from memory.language.terms import STOP_WORDS
from memory.llm.tokens import count_tokens
from memory.store.tables import mask
from memory.text import Span

_GAP = r"(?:[ \u00a0\u3000.\-–]| - |  )"
# A lookahead, so that a card is still found when other digits stand right before it.
_CARD_SHAPE = re.compile(
    rf"(?=\d)(?<!\d)(?=(\d{{13,19}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}|(?:\d{{4}}{_GAP}){{3}}\d{{1,4}})"
    rf"(?!\d)({_GAP}\d{{3}}(?!\d))?)"
)
# Visa; American Express, Diners and JCB; Mastercard, Mir, Maestro, Discover, UnionPay and RuPay.
_ISSUER_PREFIX_AND_LENGTH = re.compile(r"4\d{12}(?:\d{3}){0,2}|3\d{13,15}|(?:2[2-7]|[56]\d|8[12])\d{14,17}")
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
_SECRET_WORDS = (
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
_CHINESE_SECRET_WORDS = "密码|口令|验证码|安全码|密钥|令牌|身份证"
_CHINESE_CARD = "信用卡|银行卡|借记卡|储蓄卡|(?<!会员)卡号"

_PASSWORD = rf"(?:{WORD_START}(?:{_SECRET_WORDS})s?{WORD_END}|{_CHINESE_SECRET_WORDS})"
_ANY_SECRET = (
    rf"(?:{WORD_START}(?:{_SECRET_WORDS}|{_CARD})s?{WORD_END}|{_CHINESE_SECRET_WORDS}|{_CHINESE_CARD})"
)
_NAMED = re.compile(_ANY_SECRET, re.I)
_PASSWORD_NAMED = re.compile(_PASSWORD, re.I)
_PASSWORD_MENTIONED = re.compile(rf"{WORD_START}{_PASSWORD_WORD}|密码|口令", re.I)
_CARD_NUMBER_NAMED = re.compile(rf"card\s*(?:number|no\b|#|details)|digits of|{_CHINESE_CARD}", re.I)
_REST_OF_CLAUSE = r"(?:(?![,.;] | and |[，。；])[^\n]){1,200}"
_COMPLAINT = r" (?:not|no longer|still|wrong|incorrect|invalid|expired|locked|rejected)[ ,.]"
_GIVEN = re.compile(
    rf"{_PASSWORD}(?:(?: (?!and |but |so )[\w'.@]{{1,30}}){{0,8}}?(?:(?: is| are| was| to|'s)\b|\"? ?[:=])"
    r"|\w{0,4}?[是为成：])"
    rf"(?!{_COMPLAINT})[\s:：]{{0,3}}(?P<clause>{_REST_OF_CLAUSE})"
    rf"|{_PASSWORD}[\s,-]{{0,3}}(?P<token>[!-~]{{0,60}}[\d!@#$%*][!-~]{{0,60}})"
    rf"|{_ANY_SECRET}(?:[\s:：#.,是为号码]|account|number|num|no|code|is|ends?|ending|in|with|尾号){{0,12}}"
    rf"(?P<digits>\d[\d \-]{{1,40}}\d)",
    re.I,
)
_GIVEN_FIRST = re.compile(rf"(?<!\S)(\S{{1,60}}) [ia]s (?:my|the|our) (?:\w{{1,20}} )?{_PASSWORD}", re.I)
_OWN = re.compile(r"(?:\b(?:my|our) (?:[\w-]+ ){0,2}|我的\w{0,6})\Z", re.I)
_PIECE = re.compile(r"""["“'`][^\n"”'`]{3,100}["”'`]|[!-~]+|[^\s!-~]+""")
_LETTER = re.compile(r"[^\W\d]")
_EXPRESSION = re.compile(r"""(?:\w+ )?[A-Za-z_][\w.]*(?:\(|\[['"])|<|\$?\{|```""")
"""Source code that reads a password from somewhere, and so does not hold one."""
_UNLIKE_A_WORD = re.compile(r"\d|[a-z][A-Z]|\w[!#$%&*+]\w")

_MOST_SPANS = 1000
_LONGEST_PHRASE = 24
_SCAN_CHARS = 10_000
_LONGEST_MATCH = 600
_LEAST_CARD_DIGITS = 8
_LEAST_SECRET_CHARS = 3


def find_secrets(text: str) -> list[Span]:
    """Return the spans of the secrets that a text gives away by their form, or by what it calls them."""
    spans: set[Span] = set()
    # In stretches, because no other thread runs during one search.
    for start in range(0, len(text), _SCAN_CHARS):
        offset = max(start - _LONGEST_MATCH, 0)
        stretch = to_simplified(text[offset : start + _SCAN_CHARS + _LONGEST_MATCH])
        found = [*_spans_by_form(stretch), *_spans_by_name(stretch)]
        spans.update((offset + a, offset + b) for a, b in found if 0 <= offset + a - start < _SCAN_CHARS)
    return limit_spans(spans)


def mask_secrets(text: str) -> str:
    """Star out what `find_secrets` finds. Offsets are unchanged."""
    return mask(text, [list(span) for span in find_secrets(text)])


def is_unusual(value: str) -> bool:
    """Return whether a value is more than one common word, which would be a single token."""
    return count_tokens(f" {value.lower()}") > 1


def limit_spans(spans: Iterable[Span]) -> list[Span]:
    """Sort spans, and merge those past the thousandth into one, so that there are few enough to store."""
    ordered = sorted(spans)
    if rest := ordered[_MOST_SPANS:]:
        return [*ordered[:_MOST_SPANS], (rest[0][0], max(end for _, end in rest))]
    return ordered


def mask_cards(text: str) -> str:
    """Star out all but the last four digits of each card number. Offsets are unchanged."""
    pieces, done = [], 0
    for start, end in _card_spans(text):
        number = text[start:end]
        pieces += [text[done:start], _DIGIT.sub("*", number, count=len(_DIGIT.findall(number)) - 4)]
        done = end
    return "".join([*pieces, text[done:]])


def holds_secret(text: str, start: int = 0, end: int | None = None) -> bool:
    """Return whether a span touches a secret, known by its form or by what its context calls it."""
    end = len(text) if end is None else end
    offset = max(start - 120, 0)
    context = to_simplified(text[offset : end + 60])
    spans = _spans_by_form(context)
    if _NAMED.search(context):
        spans += [match.span(match.lastgroup or 0) for match in _GIVEN.finditer(context)]
        spans += [match.span(1) for match in _GIVEN_FIRST.finditer(context)]
    return any(first < end - offset and start - offset < last for first, last in spans)


def names_secret(label: str) -> bool:
    """Return whether a key, or a question, is about a password or a card's number."""
    label = to_simplified(label).replace("_", " ")
    return bool(_PASSWORD_NAMED.search(label) or _CARD_NUMBER_NAMED.search(label))


def mentions_password(note: str) -> bool:
    """Return whether a note speaks of a password. If so it most likely holds it, however it is worded."""
    return _PASSWORD_MENTIONED.search(to_simplified(note)) is not None


def _spans_by_form(text: str) -> list[Span]:
    """Return the spans of the secrets that are known by their form."""
    return [*_card_spans(text), *(match.span() for match in _SECRET_SHAPE.finditer(text))]


def _spans_by_name(text: str) -> Iterator[Span]:
    """Yield the spans of what the text calls a password, a key or a card."""
    if not _NAMED.search(text):
        return
    at = 0
    while match := _GIVEN.search(text, at):
        # The clause after one secret can name the next.
        at = match.start("clause") if match["clause"] else match.end()
        if match["clause"]:
            yield from _secret_in_clause(text, match)
        elif match["token"]:
            if _is_unlike_a_word(match["token"]) and not _EXPRESSION.match(match["token"]):
                yield _without_punctuation(text, *match.span("token"))
        # "A credit 1500" and "the card ending in 1111" give no card away.
        elif len(_DIGIT.findall(match["digits"])) >= _LEAST_CARD_DIGITS or _PASSWORD_NAMED.match(match[0]):
            yield match.span("digits")
    for match in _GIVEN_FIRST.finditer(text):
        # In "what is my password" and "here is the key", the first word is not it.
        if _is_unlike_a_word(match[1]) or _is_unusual_word(match[1]):
            yield match.span(1)


def _secret_in_clause(text: str, given: re.Match[str]) -> Iterator[Span]:
    """Yield the span of those words after "the password is" that are likely to be the password."""
    if _EXPRESSION.match(given["clause"]):
        return
    pieces = list(islice(_PIECE.finditer(text, *given.span("clause")), _LONGEST_PHRASE))
    lead = text[given.start() : given.start("clause")].lower().split()
    is_direct = len(lead) <= 3 or lead[-1] != "to"
    is_own = _OWN.search(text, max(given.start() - 40, 0), given.start())
    opening = list(takewhile(lambda piece: _is_unlike_a_word(piece[0]) or piece[0].isdigit(), pieces))
    if opening and (is_direct or is_own):
        chosen = opening
    elif is_direct and (is_own or not any(piece[0].lower() in STOP_WORDS for piece in pieces)):
        # "The password is swordfish", but not "the password is stored in a table".
        chosen = pieces
    else:
        # In "the token is valid for 3600 seconds", a plain number is not it.
        chosen = [each for each in pieces[:4] if _is_unlike_a_word(each[0]) and _LETTER.search(each[0])]
    if chosen:
        yield _without_punctuation(text, chosen[0].start(), chosen[-1].end())


def _is_unusual_word(word: str) -> bool:
    return word.isalpha() and is_unusual(word)


def _is_unlike_a_word(piece: str) -> bool:
    is_quoted = piece[0] in "\"“'`"
    return len(piece) >= _LEAST_SECRET_CHARS and (is_quoted or _UNLIKE_A_WORD.search(piece) is not None)


def _without_punctuation(text: str, start: int, end: int) -> Span:
    value = text[start:end].lstrip("\"“'`*(")
    return end - len(value), end - len(value) + len(value.rstrip("\"”'`*).,;?。"))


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
    """Return whether a number has an issuer's prefix and length, and passes the Luhn check."""
    digits = _NOT_DIGIT.sub("", normalize("NFKC", number))
    if not _ISSUER_PREFIX_AND_LENGTH.fullmatch(digits):
        return False
    luhn = digits[-1::-2] + digits[-2::-2].translate(_DOUBLED)
    return sum(map(int, luhn)) % 10 == 0
