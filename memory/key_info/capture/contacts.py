"""E-mail addresses and phone numbers, which mostly need no label."""

import re
from collections.abc import Iterator

from memory.key_info.capture.codes import code_end
from memory.key_info.capture.hints import HintedText
from memory.key_info.capture.phones import could_be_phone, find_phone_numbers
from memory.key_info.labels import EMAIL, PHONE
from memory.key_info.values import FoundValue
from memory.language.scripts import WORD_CHARACTER

# `logo@2x.png` is a file, and `git@example.com:ada` a repository.
_DOMAIN = re.compile(
    r"@(?:[a-z0-9][a-z0-9-]{0,62}\.){1,6}(?!(?:png|jpe?g|gif|svg|webp|js|css|service)\b)[a-z]{2,24}"
    r"(?![a-z0-9]|:[\w/~]|\.[a-z]{2,24}:[\w/~])",
    re.I,
)
_LOCAL_PART = re.compile(rf"{WORD_CHARACTER}(?:{WORD_CHARACTER}|[_.%+'-]){{0,63}}\Z")
_BEFORE_LOGIN = re.compile(r"(?://\S*|\b(?:ssh|sftp) (?:-\S+ (?:[^\s-]\S* )?)*)\Z")
_CALL = re.compile(
    r"\b(?:call|text|reach|ring|contact) (?:me|us|him|her|them)(?: back)?(?: at| on)?:? "
    r"|\breach(?:ed|able) (?:at|on) |(?:联系我|打给我|拨?打)[:：，\s]?",
    re.I,
)


def find_emails(hinted: HintedText) -> Iterator[FoundValue]:
    """Yield the e-mail addresses, leaving out file names and logins that look like one."""
    text = hinted.text
    for domain in hinted.matches(_DOMAIN):
        local = _LOCAL_PART.search(text, max(domain.start() - 64, 0), domain.start())
        if local and not _BEFORE_LOGIN.search(text, max(local.start() - 40, 0), local.start()):
            yield FoundValue(EMAIL, local.start(), domain.end())


def find_phones(hinted: HintedText) -> Iterator[FoundValue]:
    """Yield the numbers that follow words such as "call me on", then those that have a phone's form."""
    for cue in hinted.matches(_CALL):
        if (end := code_end(hinted.text, cue.end())) and could_be_phone(hinted.text[cue.end() : end]):
            yield FoundValue(PHONE, cue.end(), end)
    for span in find_phone_numbers(hinted):
        yield FoundValue(PHONE, *span)
