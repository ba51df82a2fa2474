"""Recognising greetings, thanks and assent, which are worth neither a search nor a model call."""

import regex

from memory.language.chinese import to_simplified
from memory.language.terms import fold, stems_of, word_set, words_of

_MAX_CHARS = 2000

_PLEASANTRIES = frozenset(
    stems_of(
        word_set("""
            absolutely afternoon agreed ah alright amazing anything anyway appreciate assistance awesome brb
            brilliant bye certainly cheers cool cya day done else enough evening everything exactly excellent
            fantastic fine glad good goodbye got gotcha grateful great guess ha haha hahaha hehe hello help
            helpful hey hi hmm indeed k kindly know let lmao lol lot makes many mind moment morning much need
            nice no nope not noted nothing now np oh ok okay okey omg one perfect please pleasure really
            right see sense sorry sounds super sure take talk thank thanks think thx totally true ty ugh
            understood up welcome well wonderful wow yay yeah yep yes yo yup
            谢 你 您 好 的 了 啊 吧 呀 哦 嗯 哈 啦 多 感 再 见 拜 知 道 收 到
            行 对 是 没 问 题 太 棒 很 非 常 不 客 气 辛 苦 吗
        """)
    )
)
# "See you tomorrow" is a pleasantry, but "tomorrow" and "I work nights" are facts.
_PLEASANTRIES_OR_FACTS = _PLEASANTRIES | frozenset(
    stems_of(
        word_set("""
            bad best bunch care course enjoy fair go hear interesting kind later love lovely never night
            problem soon sweet today tomorrow weekend works worries 早 上 晚 安 明 白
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
    stems = stems_of(words_of(folded))
    known = _PLEASANTRIES if strict else _PLEASANTRIES_OR_FACTS
    others = [stem for stem in stems if stem.isalnum() and stem not in known]
    allowed = 0 if strict or _CLOSINGS.isdisjoint(stems) else 1
    return len(others) <= allowed and all(map(str.isalpha, others))
