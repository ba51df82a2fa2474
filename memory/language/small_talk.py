"""Recognising greetings, thanks and assent, which are worth neither a search nor a model call."""

import regex

from memory.language.chinese import to_simplified
from memory.language.terms import STOP_WORDS, fold, stems_of, word_set, words_of

_MAX_CHARS = 2000

_PLEASANTRIES = word_set("""
    afternoon alright appreciate awesome bye cheers cool day else evening fine good goodbye great haha hello
    help helpful hey hi hmm k lol lot many morning much nice no nope not nothing ok okay perfect please
    sounds sure thank thanks thx welcome yeah yep yes
""")
_CHINESE_PLEASANTRIES = regex.compile(
    "[你您]好吗?|谢谢[你您]?|多谢|感谢|再见|好的|没事|没有了|[嗯哦好啊哈吧呢]"
)
# "See you tomorrow" is a pleasantry, but "tomorrow", "I work nights" and "I am Ty" are facts.
_LIKELY_PLEASANTRIES = frozenset(
    stems_of(
        _PLEASANTRIES
        | word_set("""
            absolutely agreed ah amazing anything anyway assistance bad best brb brilliant bunch care
            certainly course cya done enjoy enough everything exactly excellent fair fantastic glad go got
            gotcha grateful guess ha hahaha hear hehe indeed interesting kind kindly know later let lmao
            love lovely makes mind moment need never night noted now np oh okey omg one pleasure problem
            really right see sense soon sorry super sweet take talk think today tomorrow totally true ty ugh
            understood up weekend well wonderful works worries wow yay yo yup
            谢 你 您 好 的 了 啊 吧 呀 哦 嗯 哈 啦 多 感 再 见 拜 知 道 收 到
            行 对 是 没 问 题 太 棒 很 非 常 不 客 气 辛 苦 吗 早 上 晚 安 明 白
        """)
    )
)
_CLOSINGS = frozenset(stems_of(word_set("thanks bye goodbye appreciate")))
_QUESTION = regex.compile(r"\?|\b(?:what|when|where|which|who|why|how|did you)\b")
_HOW_ARE_YOU = regex.compile(
    r"(?:how(?:.s| is| are| have) (?:it|you|things|your day)|what(?:.?s| is) up|are you there"
    r"|你好吗)[\w ]{0,12}\?*"
)


def is_small_talk(text: str, *, strict: bool = False) -> bool:
    """Return whether the text only greets, thanks or agrees.

    No list has every word that people add to their thanks, so one unknown word is let pass there. With
    `strict`, no word that could be a fact is let pass: "Thanks, I'm vegan" is then not small talk.
    """
    if len(text) > _MAX_CHARS:
        return False
    folded = to_simplified(fold(text))
    if _QUESTION.search(_HOW_ARE_YOU.sub("", folded)):
        return False
    if strict:
        words = words_of(_CHINESE_PLEASANTRIES.sub(" ", folded))
        return all(word in _PLEASANTRIES or word in STOP_WORDS or not word.isalnum() for word in words)
    stems = stems_of(words_of(folded))
    others = [stem for stem in stems if stem.isalnum() and stem not in _LIKELY_PLEASANTRIES]
    allowed = 0 if _CLOSINGS.isdisjoint(stems) else 1
    return len(others) <= allowed and all(map(str.isalpha, others))
