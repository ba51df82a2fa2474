"""What people call their identifiers, in English and Chinese, and the keys that those names become."""

import re

from memory.language.chinese import to_simplified
from memory.language.scripts import WORD_END, WORD_START, has_chinese
from memory.language.terms import STOP_WORDS, word_set

PHONE, EMAIL, REFERENCE = "phone", "email", "reference number"
ADDRESS, NAME, NOTE = "address", "name", "note"
UNKNOWN_CODE = ""
"""The key of a code whose purpose is unknown. Capture does not store it."""
_OLD_UNKNOWN_CODE_KEYS = ("reference", "编号")
"""The keys that version 0.1.0 gave such codes."""
_IN_CHINESE = {PHONE: "电话", EMAIL: "邮箱", NOTE: "备注"}
_SAMPLE_CHARS = 200

_NUMBERED_THINGS = (
    "order|booking|reservation|confirmation|account|acct?|a/?c|invoice|ticket|case|tracking|reference|ref"
    "|policy|claim|serial|receipt|transaction|shipment|parcel|package|pnr|rma|sku|iban|imei|vin|passport"
    "|membership|subscription|voucher|coupon|flight|plate|zip|postcode|locator"
)
_NUMBER = r"numbers?|num|nbr|nr|no|ids?|code|identifier"
_PHONE = r"(?:tele|cell)?phone|mobile|cell|tel|ph|landline|whatsapp|fax"
_CHINESE_NUMBERED_THINGS = (
    "订单|快递|运单|物流|工单|预订|预约|订位|确认|会员|账户|帐户|发票|合同|保单|航班|序列|护照|车牌|客户|用户"
    "|流水|交易|取件|取票|房间|房|票|账|帐|单|工|学|编"
)
_CHINESE_PHONE = "(?:电话|手机|座机|传真)(?:号码?)?|联系方式"

LABEL = re.compile(
    rf"{WORD_START}(?:(?P<phone>{_PHONE})|(?P<thing>{_NUMBERED_THINGS})s?|(?P<number>{_NUMBER})){WORD_END}"
    rf"(?P<numbered>(?:[ _-]?(?:{_NUMBER}|ref|reference){WORD_END}| ?#))?"
    rf"|(?P<chinese_phone>{_CHINESE_PHONE})"
    rf"|(?P<chinese>(?:{_CHINESE_NUMBERED_THINGS})(?:[单编]?号码?|码|id)|订单|工单|账户|号码)",
    re.I,
)

FILLER_WORDS = STOP_WORDS | word_set("""
    yes yeah yep no nope not ok okay sure oh oops sorry please pls plz thanks thank hi hello hey well um uh
    actually right correct wrong new old current updated different full last first other second another
    its im ive id thats heres whats give provide share tell confirm enter send use need want get know got
    check change update cancel close find see have one two now still only may
""")
_SPELLED_OUT = {"ac": "account", "a/c": "account", "acc": "account", "acct": "account", "ref": "reference"}
_BARE_CHINESE = ("号码", "编号", "编号码", "编码")
_WORDS_BEFORE = re.compile(r"(?:[^\W\d_][\w'’-]*[ ]){1,3}\Z")
_OWNED = re.compile(r"\b(?:my|our|your|the|his|her|their)\s(?:\w+\s){1,2}\Z", re.I)
_SYNONYMS = {
    PHONE: rf"(?:(?:{_PHONE}) ?)+(?:number|no)?|contact (?:number|phone)|(?:联系)?(?:电话|手机)(?:号码?)?",
    EMAIL: r"e-?mail(?: address| id)?|(?:电子)?邮[箱件](?:地址)?",
    ADDRESS: r"(?:home |street |residential )?address|(?:家庭)?[住地]址",
    NAME: r"(?:full )?name|姓名|名字",
}
# A second allergy does not cure the first, and a second order does not cancel it.
_ACCUMULATES = re.compile(
    r"\b(?:allerg\w+|(?:dis)?likes?|loves?|hobb\w+|interests?|pets?|child\w*|kids?|sons?|daughters?|friends?"
    r"|sisters?|brothers?|medic\w+|conditions?|symptoms?|skills?|languages?|goals?|issues?|problems?|preferences?"
    r"|restrictions?|purchases?|items?|events?|notes?|facts?|details?|requests?|activit\w+)$|^allerg"
    r"|\b(?:order|booking|reservation|confirmation|account|ticket|tracking|invoice)(?: (?:number|id|code))?$"
    r"|过敏|爱好|喜欢|宠物|孩子|朋友|单号|备注",
)


def key_of(text: str, label: re.Match[str]) -> str:
    """Return the key for the value that a `LABEL` introduces: `my acct no` gives `account number`."""
    if label["chinese_phone"]:
        nearby = text[max(label.start() - _SAMPLE_CHARS // 2, 0) : label.end() + _SAMPLE_CHARS]
        return "传真" if "传真" in label[0] else localised(PHONE, nearby)
    if label["chinese"]:
        return {"订单": "订单号", "工单": "工单号"}.get(
            label[0], UNKNOWN_CODE if label[0] in _BARE_CHINESE else label[0]
        )
    if label["phone"]:
        return "fax" if label["phone"].lower() == "fax" else PHONE
    head, words = (label["thing"] or label["number"]).lower(), qualifiers(text, label.start())
    if label["number"]:
        noun = head.rstrip("s") if head.startswith(("id", "code")) else "number"
        # "Code" is a word for a password in many languages, so only an English phrase says what it is for.
        if not words or (noun == "code" and not is_owned(text, label.start())):
            return UNKNOWN_CODE
        return PHONE if words[-1] == "contact" else " ".join([*words, noun])
    # In "my savings account" the word before the label narrows it; in "track order" it does not.
    narrowing = words[-1:] if is_owned(text, label.start()) else []
    thing = " ".join([*narrowing, _SPELLED_OUT.get(head, head)])
    return thing if head in ("iban", "zip", "postcode", "locator") else f"{thing} number"


def qualifiers(text: str, end: int) -> list[str]:
    """Return the words that narrow the label at `end`: `frequent flyer` in `my new frequent flyer number`."""
    before = _WORDS_BEFORE.search(text, max(end - 50, 0), end)
    words: list[str] = []
    for word in reversed(before[0].lower().split() if before else []):
        if word in FILLER_WORDS or word.replace("’", "'").partition("'")[0] in FILLER_WORDS:
            break
        words.insert(0, word)
    return words[-2:]


def is_owned(text: str, end: int) -> bool:
    """Return whether the label at `end` is in a phrase with a determiner, such as "my locker code"."""
    return _OWNED.search(text, max(end - 40, 0), end) is not None


def localised(key: str, text: str) -> str:
    """Return the Chinese name of a common key if the text's start has Chinese in it, or else the key."""
    return _IN_CHINESE.get(key, key) if has_chinese(text[:_SAMPLE_CHARS]) else key


def is_note(key: str) -> bool:
    return key in (NOTE, _IN_CHINESE[NOTE])


def kind_of(key: str) -> str:
    """Return one name for all the keys that mean the same, in English or Chinese, or else the key itself."""
    simplified = to_simplified(key)
    return next((kind for kind, names in _SYNONYMS.items() if re.fullmatch(names, simplified, re.I)), key)


def is_contact(key: str) -> bool:
    """Return whether a key says no more than that its value is a phone number or an e-mail address."""
    return kind_of(key) in (PHONE, EMAIL)


def sole_kind(key: str) -> str | None:
    """Return the kind of fact that a value typed in under this key replaces, or None if values add up."""
    return None if _ACCUMULATES.search(to_simplified(key).lower()) else kind_of(key)


def names_identifier(key: str) -> bool:
    """Return whether a key is about a contact, or about a thing that a `LABEL` gives a number."""
    key = to_simplified(key)
    labels = (label for label in LABEL.finditer(key) if not label["number"])
    return any(labels) or any(re.search(names, key, re.I) for names in (_SYNONYMS[ADDRESS], _SYNONYMS[EMAIL]))


def names_only_a_code(key: str) -> bool:
    """Return whether a key that a model chose is just "code", "id", "number" or the like."""
    key = to_simplified(key)
    label = LABEL.fullmatch(key)
    return says_no_purpose(key) or bool(label and key_of(key, label) == UNKNOWN_CODE)


def is_vague(key: str) -> bool:
    """Return whether a key leaves open which kind of identifier its value is."""
    return key == REFERENCE or says_no_purpose(key)


def says_no_purpose(key: str) -> bool:
    """Return whether a key says only that its value is some code, which could as well be a password."""
    return key == UNKNOWN_CODE or key in _OLD_UNKNOWN_CODE_KEYS
