"""Whose a phone or an e-mail address is, and whether it still holds.

Calling a value the speaker's own replaces the one before, so the words that do so must lead straight to it.
In "my phone broke, call the shop on ..." they do not.
"""

import re
from dataclasses import replace

from memory.key_info.capture.short_replies import request_in
from memory.key_info.labels import kind_of, localised
from memory.key_info.values import JUST_SAID, FoundValue

CHANGED = re.compile(r"\b(?:new|now|changed?|moved|updated?|switch(?:ed)?|set)\b|[新换改]", re.I)

_CONTACT = r"(?:e-?mail|mail|(?:tele|cell)?phone|mobile|cell|number|contact|address)"
_CHINESE_CONTACT = "(?:联系|电子)?(?:电话|手机|邮箱|号码|方式)(?:号码?|地址)?"
_OLD, _CHINESE_OLD = "old|previous|former", "(?:旧|原来?|以前|之前)的?"
_LEADS_ON = (
    r"(?:[\W_]|\b(?:is|isn|was|s|t|it|its|has|have|been|be|should|used|to|from|now|still|actually|again|not|no"
    r"|longer|but|so|and|changed?|updated?|wrong|correct|right|new|one|the|this|that|my|here|use|instead|please"
    r"|yes|yeah|sure|ok|okay|oh|sorry|i|meant?|at|on|for|file|account|order|booking|id"
    r"|will|really|going forward|by the way|you can|of course"
    rf"|{_CONTACT})\b|[是为就不而了的好嗯新改换成到更已经用请]|现在|应该|[说打写]?错)*\Z"
)
_NOTHING_BUT_LINKS = re.compile(_LEADS_ON, re.I)
_USE = "(?:work|office|home|business|personal|billing)"
_WHOSE = re.compile(
    r"(?<!\bhis )(?<!\bher )(?<!\btheir )(?<!\byour )"
    rf"\b({_USE}|(?!(?:it|that|here|what|let)['’])[\w-]+['’]s(?: {_USE})?) (?:(?:new|{_OLD}) )?{_CONTACT}\b"
    + _LEADS_ON,
    re.I,
)
_CHINESE_WHOSE = re.compile(rf"([^\W\d我]{{1,10}}?的|工作|公司|家里)新?{_CHINESE_CONTACT}{_LEADS_ON}")
_OWN = re.compile(
    r"(?:\bmy (?:(?:new|current|correct|right|real|actual|main|primary|preferred|best|own|updated|account"
    rf"|registered|{_OLD}) ){{0,2}}{_CONTACT}\b"
    rf"|(?:\A|[.,!:] |\bthe |\bi\b[\w'’ ]{{1,14}} a )new {_CONTACT}\b"
    r"|\b(?:me (?:back )?(?:at|on)|(?:call|text|e?-?mail) me|i can be reached)\b"
    rf"|(?:我的?(?:新|现在的|{_CHINESE_OLD})?|(?:\A|[，。！把])新){_CHINESE_CONTACT}|联系我|打给我"
    rf"|(?:\A|[，。！把]){_CHINESE_CONTACT}(?=更?[换改])){_LEADS_ON}",
    re.I,
)
_OWN_AFTER = re.compile(rf" is my (?:new |current )?{_CONTACT}\b|是我的新?{_CHINESE_CONTACT}", re.I)
_SENT_TO = re.compile(r"\b(?:sen[dt]|forward(?:ed)?) my e?-?mail to\W*\Z", re.I)
_ASKS_OWN = re.compile(
    rf"\byour(?: \w+){{0,2}} {_CONTACT}|\b(?:reach|contact|call) you\b|[你您]的\w{{0,6}}{_CHINESE_CONTACT}",
    re.I,
)
_FORMER = re.compile(
    rf"(?:\b(?:{_OLD}) (?:[\w-]+ ){{1,3}}?(?:is|was)?|\b(?:{_OLD}) [\w -]{{1,16}}:|\bmy (?:[\w-]+ ){{1,2}}was"
    r"|\b(?:change|update)[\w -]{1,24} from|\bused to (?:be|use|have)"
    r"|(?:\bnot|n['’]t|\bno longer|\bnever|\bstop(?:ped)?) (?:use|using|have|call|text|e-?mail|write to)"
    rf"|{_CHINESE_OLD}{_CHINESE_CONTACT}[是为]?|(?:不再|不要|别)(?:使?用|打))\W{{0,3}}\Z",
    re.I,
)
_FORMER_AFTER = re.compile(
    rf" (?:is my (?:{_OLD})|(?:is not|isn['’]t|was) (?:my|mine)|is no longer)\b|不用了|不是我的", re.I
)
_QUOTED_OR_SUPPOSED = re.compile(
    r"(?:(?<![a-z\d\"])\"|“)\w[^\"”]*\Z|(?:\A|[.!?] )(?:is|if|what if|suppose) (?:my|i)\b[^.!?,]*\Z", re.I
)


def attributed(found: FoundValue, before: str, after: str, question: str) -> FoundValue:
    """Return a contact with whose it is worked out from the words around it.

    The speaker's own replaces their old one. One that may be a shop's or a friend's replaces nothing.
    """
    kind = kind_of(found.key)
    if is_quoted_or_supposed(before):
        return found
    if whose := _WHOSE.search(before):
        key = f"{whose[1].lower()} {kind}"
        return replace(found, key=key, replaces=key)
    is_own = _OWN.search(before) and not _SENT_TO.search(before)
    if not is_own and (whose := _CHINESE_WHOSE.search(before)):
        return replace(found, key=whose[1] + localised(kind, before))
    is_answer = only_leads_on(before.rpartition(", ")[2]) and _ASKS_OWN.search(request_in(question))
    if is_own or is_answer or _OWN_AFTER.match(after):
        return replace(found, replaces=kind, corrects=JUST_SAID if CHANGED.search(before) else None)
    return found


def is_former(before: str, after: str) -> bool:
    """Return whether the words around a contact say that it is no longer in use."""
    return bool(_FORMER.search(before) or _FORMER_AFTER.match(after))


def is_quoted_or_supposed(before: str) -> bool:
    """Return whether a value is in a quotation or a supposition, where "my" may not mean the speaker's.

    Examples are `He wrote "my name is ...` and `If I moved to ...`.
    """
    return _QUOTED_OR_SUPPOSED.search(before) is not None


def only_leads_on(words: str) -> bool:
    """Return whether words only link to a value and bring in no new topic, as with "but now it is"."""
    return _NOTHING_BUT_LINKS.match(words) is not None
