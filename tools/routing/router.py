"""Choosing a strategy from the wording of a question, in English or Chinese, without a model.

A wrong look-up costs one call and a wrong full read costs hundreds, so anything unclear is a look-up.
"""

import re
from collections.abc import Sequence

from memory.language.chinese import to_simplified
from memory.language.numbers import ENGLISH_NUMERAL, SMALL_CHINESE_NUMERAL
from memory.language.patterns import any_of
from memory.language.scripts import HAN
from tools.routing.routes import QuestionKind, Route, Strategy

_STRATEGIES: dict[QuestionKind, Strategy] = {
    "look_up": "find",
    "summary": "summarize",
    "development": "refine",
    "compound": "decompose",
}


TEXT_NOUN = (
    r"(?:doc(?:ument)?|file|attachment|upload|pdf|docx|csv|paper|report|text|article|book|novel|story|essay|"
    r"manual|handbook|guide|contract|agreement|policy|law|statute|spec(?:ification)?|rfc|transcript|meeting|"
    r"minutes|notes|log|thesis|study|readme|paste|spreadsheet|lease|nda|licen[cs]e|proposal|"
    r"terms (?:and conditions|of (?:service|use)))s?"
)
CHINESE_TEXT_NOUN = (
    "文档|文件|档案|文章|论文|报告|附件|合同|合约|契约|协议|"
    "全文|本文|文中|书中|本书|本法|这部法|手册|材料|记录|日志"
)
_WRITTEN = (
    r"mention(?:s|ed)?|list(?:s|ed)|raise[sd]?|cite[sd]?|define[sd]?|describe[sd]?|discuss(?:es|ed)?|"
    r"appears?|named|specif(?:y|ies|ied)|referenced"
)
SPEAKS_OF_TEXT = any_of(rf"\b(?:{_WRITTEN})\b", "提到|提及|列出了|列举了|提出了|规定了|出现")

_SUMMARISE = r"summari[sz]e|sum up|recap|(?:summary|overview|synopsis|gist|rundown|outline) of"
_THE_TEXT = (
    r"(?:(?:the|this|that|these|those|my|our|both|all|whole|entire|full|attached) ){0,3}"
    rf"(?:(?:[\w-]+ ){{0,3}}{TEXT_NOUN}|this|that|it|them|these|everything|thing|above|following|below|"
    r"attached|contents?)"
)
_WHOLE = _THE_TEXT + (
    r"(?= ?$| ?[^\w ']| (?:in|for|as|to|and|with|into|please|briefly|so|I|we|using|above|below|again|from)\b)"
)
_REQUEST_START = r"(?:^|[.?!,:] |\b(?:please|you) )"
"""Where a verb is a request, and not part of a question such as "Must I name every driver?"."""
_MAIN = r"(?:main|key|major|general) (?:\w+ )?"
_SUMMARY = any_of(
    rf"\b(?:{_SUMMARISE}) {_WHOLE}",
    r"\bsummari[sz]e(?= ?$| ?[^\w ]| (?:in|for|please|briefly)\b)",
    r"\b(?:a|an|the|short|brief|quick|executive) (?:summary|overview|synopsis|gist)"
    r"(?= ?$|[^\w ]| (?:in|please)\b)",
    rf"{_REQUEST_START}(?:write|give|provide|make|create)(?: me)? an? "
    r"(?:[\w-]+ ){1,2}(?:summary|overview)\W*$",
    rf"{_REQUEST_START}(?:briefly )?(?:describe|explain|outline) (?:this|the) (?:whole )?{TEXT_NOUN}"
    r"(?:\W*$| (?:in|to me|briefly|please)\b)",
    r"^\W*(?:summary|overview)\W*(?:please\W*)?$|\btl;? ?dr\b|\bsum (?:it|this|that) up\b",
    rf"\bwhat(?:'s| is| are| was) {_THE_TEXT} (?:mainly |all )?about\W*$",
    rf"\bwhat (?:does|do) {_THE_TEXT} (?:say|cover)\W*$",
    rf"\b(?:{_SUMMARISE}) (?:the |its |{_THE_TEXT}'s ){_MAIN}\w+(?:\W*$| (?:of|in|from) {_WHOLE})",
    rf"\bwhat(?:'s| is) in {_THE_TEXT}\W*$",
    rf"\b{_MAIN}(?:points?|ideas?|themes?|topics?|takeaways?|discussion)"
    rf"(?:(?:,? please)?\W*$| (?:of|in|from) {_WHOLE})",
    r"(?:总结|概括|概述|归纳|摘要|综述)(?:一下|下)?(?:\W*$|\W|吧|这|该|此|它|上面|以上|以下|下面|整|全|本)",
    rf"(?:总结|概括|概述|归纳).{{0,12}}(?:{CHINESE_TEXT_NOUN})",
    rf"(?:{CHINESE_TEXT_NOUN})的?(?:主要|大致|大概)?(?:内容|大意|要点|重点|在?[讲说写][了的]?是?些?什么)",
)
_TOPIC = any_of(
    rf"\b(?:{_SUMMARISE}) \w",
    r"\b(?:everything|all) (?:\w+ ){0,5}(?:about|regarding|concerning)\b",
    rf"\b(?:throughout|across) {_WHOLE}",
    r"\b(?:where|wherever|everywhere) (?:\w+ ){1,5}(?:mentioned|discussed)\b",
    "总结|概括|归纳|梳理|汇总|(?:关于|有关).{1,20}(?:所有|全部)(?:内容|论述|说法|信息|规定)",
)
_NARROWED = any_of(r"(?:关于|有关|对于)")
_KEY_INFORMATION = any_of(
    rf"\bkey (?:information|info|facts)(?:\W*$| (?:of|in|from) {_WHOLE})", "(?:关键|核心|重要)(?:信息|资讯)"
)
_CONTRADICTIONS = any_of(
    r"\b(?:any|find|list|spot|identify|for|all|there|the|what|which|many) (?:\w+ )?"
    r"(?:contradictions?|inconsistenc(?:y|ies)|discrepanc(?:y|ies))\b(?! (?:of|was|did)\b)",
    r"\bcontradicts? (?:itself|themselves|each other|one another)\b",
    r"\bconflict with (?:each other|one another)",
    r"\bany (?:clauses|sections|provisions|statements) (?:that )?(?:conflict|contradict)\W*$",
    r"\banything (?:inconsistent|contradictory)\W*$|\bany conflicting (?:clauses|provisions)\b",
    r"\b(?:self-contradictory|internally (?:in)?consistent)\b",
    r"\b(?:conflicting|contradictory|inconsistent) (?:statements|claims|figures|numbers|terms|information)\b",
    "(?:自相|前后|相互|互相)(?:矛盾|冲突|不一致)|(?:有没有|是否有|是否存在|有无|有哪些|找出).{0,8}(?:矛盾|不一致)",
)
_CHANGE = r"(?:develop|evolve|change|progress|shift|unfold)(?:s|d|ed)?"
_DEVELOPMENT = any_of(
    rf"\bhow\b.{{1,80}}\b{_CHANGE} "
    rf"(?:over (?:time|the course|{_THE_TEXT})|through(?:out)?|across|from (?:the )?(?:start|beginning))\b",
    rf"\bhow (?:does|do) .{{1,80}}\b(?:develop|evolve|unfold|progress)(?:\W*$| (?:in|over|during) {_WHOLE})",
    r"\btrace (?:how|the)\b|\b(?:build|give|make|write|create) (?:me )?(?:a|the) (?:timeline|chronology)\b",
    "(?:如何|怎样|怎么)(?:一步步|逐步|逐渐)?(?:演变|演进|发展变化|展开)|是(?:如何|怎样|怎么)(?:发展|变化)的|时间线|发展脉络",
)
_LIST = any_of(
    rf"(?:{_REQUEST_START}|\b(?:and|(?:you|like|want|need) to) )"
    r"(?:list|enumerate|name|find|extract|identify|show|give|pull)(?: me)?(?: out)? (?:all|every|each)\b",
    rf"{_REQUEST_START}(?:tell me|get|I need) (?:all (?:of )?(?:the )?"
    r"(?!about|that|you|my)(?:\w+ )?\w+s|every \w+)"
    rf"(?:\W*$| (?:in|from) {_WHOLE})",
    r"\b(?:complete|full|exhaustive) list\b|\blist of (?:all|every)\b|\b(?:what|which|who) are all\b",
    rf"{_REQUEST_START}(?:give me|make|create|compile) a list of (?:the|its)\b",
    r"(?:^|\b(?:please|you) )(?:list|enumerate) "
    rf"(?!an? |some |{ENGLISH_NUMERAL} |\d|the top |price\b)\w",
    r"\bwhich (?:tickets|complaints|entries|rows|records|clauses|reviews)\b",
    r"\bwhich (?:sections|articles|chapters|pages) (?:mention|refer to)\b",
    "(?:列出|列举|找出|罗列|提取).{0,20}(?:所有|全部|每一)|(?:所有|全部).{1,20}(?:列出|列举|找出)|逐[一条]列",
    rf"(?:^|请|帮我)(?:列出|罗列)(?!{SMALL_CHINESE_NUMERAL}|[几\d])|哪些条款",
)
_HOW_OFTEN = r"\bhow (?:often|many times|frequently)"
_WHERE = r"(?: (?:in (?:total|all|(?:the|this|that|these|my|section|article|chapter) .*)|altogether))?[?.]?$"
_IN_ALL = "(?:一共|总共|共)?"
_OCCURRENCES = (
    any_of(
        rf"{_HOW_OFTEN} (?:does|do|did|is|are|was|were) (.{{1,80}}?) "
        r"(?:occur(?! under)|appear|come up|show up|mentioned|used|said|written|repeated)\b"
    ),
    any_of(rf"{_HOW_OFTEN} (?:does|do|did) (?:\w+ ){{1,3}}?(?:mention|use|say|contain) (.{{1,80}}?){_WHERE}"),
    any_of(rf"{_HOW_OFTEN} (.{{1,80}}?) (?:appears|occurs|is (?:mentioned|used))\b"),
    any_of(r"\b(?:occurrences|mentions) of (.{1,80}?)(?: are there.*| in \w.*)?[?.]?$"),
    any_of(rf"\b(?:count|many (?:instances|uses) of) (the (?:word|phrase) .{{1,80}}?|\W.{{1,80}}?){_WHERE}"),
    any_of("(?:提到|提及|出现|使用)[了过]?(?:多少|几)次([^?？。]{1,30})[?？。]?$"),
    any_of(
        rf"(?:^|，)(?:请问，?)?(?:[\w ]{{0,12}}?(?:{CHINESE_TEXT_NOUN}|[文书章节条])[中里]面?，?)?{_IN_ALL}"
        rf"([^，]{{1,30}}?)(?:在.{{1,10}}[中里])?{_IN_ALL}被?(?:出现|提到|提及)(?:[了过]?(?:多少|几)次|的次数)"
    ),
)
# An apostrophe inside a word neither opens nor closes a quotation.
_QUOTED = re.compile(r"[\"“「『`]([^\"”」』`]{1,80})[\"”」』`]|(?<![a-zA-Z])['‘](.{1,80}?)['’](?![a-zA-Z])")
_CALLED_A_WORD = any_of(r"^the (?:key)?(?:word|term|phrase|name|string) (?=\S)", "(?:这个词语?|一词|这个字)$")
_HOW_MANY_PARTS = any_of(
    rf"^how many (page|chapter|section|article)s (?:are there|(?:is|are in|are there in|does) {_THE_TEXT}"
    r"(?: have| contain)?)(?: in total| long)?\W*$",
    r"(?:^|有|共)(?:多少|几)个?([页章节条])(?:节|款|条款)?\W*$",
)
_CHINESE_SUBJECT = any_of(f"(?:(?:[这该此][份篇个本]?)?(?:{CHINESE_TEXT_NOUN}|它)律?[中里]?)?[一总共]*")
_CHINESE_PARTS = {"页": "page", "章": "chapter", "节": "section", "条": "article"}
_COUNT_REQUEST = any_of(
    r"(?:^|[.?!,] |\b(?:please|you) )(?:count|tally) (?:up )?(?:the|all|every|how|each)\b",
    r"^count \w+s\b|\bgive me (?:a|the) count of\b",
    "统计.{0,30}(?:数量|个数|次数|多少)|数一[数下]",
)
_HOW_MANY = re.compile(
    r"\b(?:how many|(?:(?:what is|what's|tell me|give me) the |^)(?:total )?number of) "
    r"(?:of the |different |distinct |separate |unique |total )*+((?:[\w-]+ ?){1,4})",
    re.IGNORECASE,
)
_CHINESE_HOW_MANY = any_of("(?:多少|几)[个条项种处张份位名次起类点笔]|多少(?:工单|投诉|问题|客户|用户)")
ENTRIES = any_of(
    r"\b(?:tickets|complaints|objections|entries|rows|records|items|messages|queries|questions|reviews|"
    r"comments|clauses|sections|chapters|recommendations|arguments|examples|incidents|issues|requirements)\b",
    "工单|投诉|条款|反对意见|异议",
)
_CHINESE_IN_TEXT = any_of(CHINESE_TEXT_NOUN, "提到|提及|提出了|列出了|列举了|规定了", ENTRIES.pattern)
_UNITS = any_of(
    r"\b(?:seconds|minutes|hours|days|weeks|months|years|percent|dollars|euros|pounds|bytes|bits|characters|"
    r"digits|miles|(?:kilo)?met(?:er|re)s)\b",
    "(?:多少|几)个?(?:工作[日天]|月|小时|星期|百分点)",
)
_ALLOWANCE = any_of(
    r"\b(?:can|may|must|should|need|allow(?:s|ed)?|required|maximum|minimum)\b", "可以|最多|至少|需要"
)
_SAYING = any_of(r"\b(?:ask(?:s|ed)?|complain(?:s|ed)?|wr[io]te|sa(?:y|id)|(?:are|were) about|concern)\b")
_IN_TEXT = any_of(rf"\b(?:(?:in|does|do) (?:this|the|these|my) (?:\w+ )?(?!study){TEXT_NOUN})\b")
_AFTER_NOUN = any_of(r" (?:are|is|were|was|do|does|did|have|has|had|in|of|can|will|with|that|\w+ed)\b.*")
# "One of the patients" states no total.
_NUMBER_BEFORE = re.compile(
    rf"\b(?:\d[\d,.]*|(?!one ){ENGLISH_NUMERAL}|hundred|thousand|million)"
    r" (?:[a-z-]+ ){0,2}$",
    re.IGNORECASE,
)
_QUESTION_WORD = r"(?:what|which|who|when|where|why|how)\b"
_COMPOUND = any_of(
    rf"\b{_QUESTION_WORD}[^?]{{12,200}}(?:\? (?:and |also,? )?|, and |; )"
    rf"(?={_QUESTION_WORD}(?: \S+){{3}})",
    r"\bhow many\b.{1,120}\b(?:and|plus|minus|versus|vs\.?) how many\b",
    r"\bhow many (?:more|fewer)\b.{1,120}\bthan\b",
    r"\b(?:are|were) there (?:more|fewer)\b.{1,120}\b(?:than|or)\b",
    r"(?:^|\b(?:please|you) )(?:compare|contrast)\b",
    rf"\b(?:differences?|changed|differ) between (?:the|these) two (?:\w+ )?(?:{TEXT_NOUN}|versions)\b",
    rf"\bhow do (?:the|these) (?:two )?(?:{TEXT_NOUN}|versions) (?:differ|compare)\b",
    rf"两[份篇个](?:{CHINESE_TEXT_NOUN}).{{0,6}}(?:区别|不同|差异|差别)",
    rf"[{HAN}]{{4}}[？?](?!如果)[^？?]{{5,80}}[{HAN}][？?]",
    "(?:^|请)(?:比较|对比)|比.{1,30}[多少](?:多少|几)",
)
_DIRECT: tuple[tuple[QuestionKind, re.Pattern[str]], ...] = (
    ("contradictions", _CONTRADICTIONS),
    ("key_information", _KEY_INFORMATION),
    ("list", _LIST),
    ("development", _DEVELOPMENT),
)


def route(question: str, texts: Sequence[str] = ()) -> Route:
    """Choose the route for a question.

    `texts` are the documents, which decide whether a "how many" is a count or a look-up.
    """
    typed = " ".join(question.split())
    question = typed.replace("’s", "'s")
    if _COMPOUND.search(question):
        return route_for("compound")
    if phrase := _counted_phrase(typed):
        return Route("occurrences", "map_reduce", phrase)
    if unit := _counted_unit(question):
        return Route("count", "map_reduce", unit=unit)
    if not _CONTRADICTIONS.search(question) and _is_count(question, texts):
        return route_for("count")
    for intent, pattern in _DIRECT:
        if pattern.search(question):
            return route_for(intent)
    if _SUMMARY.search(question) and not _NARROWED.search(question):
        return route_for("summary")
    return route_for("topic" if _TOPIC.search(question) else "look_up")


def route_for(intent: QuestionKind) -> Route:
    """Return the usual route for an intent."""
    return Route(intent, _STRATEGIES.get(intent, "map_reduce"))


def could_be_a_count(question: str) -> bool:
    """Return whether the question asks how many things, and not how many of a unit such as days."""
    match = _HOW_MANY.search(question) or _CHINESE_HOW_MANY.search(question)
    return bool(match) and not _UNITS.search(question)


def _counted_unit(question: str) -> str | None:
    """Return "page", "chapter", "section" or "article" if the question asks how many the document has."""
    if not (match := _HOW_MANY_PARTS.search(question)):
        return None
    if match[1]:
        return match[1].lower()
    # "这本小说有几章" may ask about a novel that the document describes.
    if not _CHINESE_SUBJECT.fullmatch(question[: match.start()]):
        return None
    return _CHINESE_PARTS[to_simplified(match[2])]


def _counted_phrase(question: str) -> str | None:
    """Return the X of "how often does X occur?", if it is plainly a string and not a kind of event."""
    for pattern in _OCCURRENCES:
        if not (match := pattern.search(question)):
            continue
        if quoted := _QUOTED.search(match[1]):
            return quoted[1] or quoted[2]
        phrase, called_a_word = _CALLED_A_WORD.subn("", match[1].strip())
        # A word "does" occur. Backups "do", and how often is for the document to say.
        occurs = "occur" in question and " do " not in question
        about_text = SPEAKS_OF_TEXT.search(question) or _IN_TEXT.search(question) or occurs
        is_name = len(phrase.split()) <= 3 and not re.match(r"(?i)(?:an?|the|any|some\w*) ", phrase)
        if called_a_word or (about_text and is_name):
            return phrase
    return None


def _is_count(question: str, texts: Sequence[str]) -> bool:
    """Return whether the answer has to be counted, and is not a figure that the text states."""
    if _COUNT_REQUEST.search(question):
        return True
    if _CHINESE_HOW_MANY.search(question):
        is_figure = _UNITS.search(question) or _ALLOWANCE.search(question)
        return not is_figure and bool(_CHINESE_IN_TEXT.search(question))
    if not (match := _HOW_MANY.search(question)):
        return False
    things = _AFTER_NOUN.sub("", match[1]).strip()
    if _UNITS.search(things):
        return False
    if SPEAKS_OF_TEXT.search(question) or _SAYING.search(question):
        return True
    if _ALLOWANCE.search(question):
        return False
    if ENTRIES.search(things):
        return True
    if things.lower().startswith("times"):
        return bool(_IN_TEXT.search(question))
    noun = next((word for word in things.split() if word.endswith("s")), things.rpartition(" ")[2])
    mentions, with_figure = _mentions(noun, texts)
    # A text that says "41 patients" states the figure. One that only names patients must be counted.
    if with_figure * 20 > mentions:
        return False
    return mentions >= 3 or bool(_IN_TEXT.search(question))


def _mentions(noun: str, texts: Sequence[str]) -> tuple[int, int]:
    """Count how often the texts have `noun`, and how often it follows a number."""
    forms = {noun, noun.removesuffix("s"), noun.removesuffix("es"), re.sub("ies$", "y", noun)}
    any_form = re.compile(rf"\b(?:{'|'.join(map(re.escape, forms))})\b", re.IGNORECASE)
    mentions = with_figure = 0
    for text in texts:
        for match in any_form.finditer(text):
            mentions += 1
            is_plural = match[0].lower() == noun.lower()
            with_figure += bool(
                is_plural and _NUMBER_BEFORE.search(text, max(match.start() - 40, 0), match.start())
            )
    return mentions, with_figure
