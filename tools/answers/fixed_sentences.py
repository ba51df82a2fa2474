"""The sentences that code writes into an answer, in the language of the question."""

from memory.language.scripts import is_mostly_han

_ENGLISH_AND_CHINESE = {
    "no_answer": ("The document does not answer this.", "文档中没有这个问题的答案。"),
    "nothing_in_part": (
        "I found no answer in the part that was read.",
        "在已读的部分中没有找到答案。",
    ),
    "nothing_read": ("The model gave no usable reply.", "模型没有给出可用的回复。"),
    "nothing_likely": ("Search found no passage about this.", "没有搜索到相关的段落。"),
    "cannot_count_absent": (
        "A small model cannot count what is not mentioned. Ask what is, or use a stronger model.",
        "小模型无法统计未提到某事的条目。请改问提到它的条目，或改用更强的模型。",
    ),
    "count": ("I count {count}:", "共 {count} 项："),
    "count_at_least": ("I count at least {count}:", "至少 {count} 项："),
    "count_about": ("I count about {count}:", "约 {count} 项："),
    "count_none": ("I count 0: the document has none.", "共 0 项：文档中没有。"),
    "more": ("… and {count} more.", "……另有 {count} 项。"),
    "occurrences": ("{count} occurrences of “{phrase}”.", "“{phrase}”出现了 {count} 次。"),
    "one_occurrence": ("1 occurrence of “{phrase}”.", "“{phrase}”出现了 1 次。"),
    "same_case": ("With exactly this capitalisation: {count}.", "大小写完全一致的有 {count} 次。"),
    "pages": ("The page count is {count}.", "共 {count} 页。"),
    "no_pages": ("This document is not divided into pages.", "这份文档没有分页。"),
    "unreadable": ("I could not read {filename}. {why}", "无法读取 {filename}。{why}"),
    "unread": (
        "{share}% of the text could not be read, so this may be incomplete. Ask again to retry that part.",
        "有 {share}% 的内容未能读取，结果可能不完整。再问一次即可重试该部分。",
    ),
    "not_narrowed": (
        "The question names no single part that I could find, so this covers all of the text.",
        "没有找到问题所指的单个章节，因此以上结果针对全文。",
    ),
    "dropped": (
        "Findings left out because their quotes are not in the text: {count}.",
        "有 {count} 条结果的引文不在原文中，已略去。",
    ),
    "rough": (
        "A small model judged {share}% of the text. It misses things and takes wrong ones, so check the "
        "quotes, or use a stronger model.",
        "一个小模型判断了 {share}% 的内容，可能有遗漏或误判。请核对引文，或改用更强的模型。",
    ),
    "unsupported": ("Not found in the sources: {what}.", "以下内容未在原文中找到：{what}。"),
    "also": ("It also covers:", "文档还包括："),
    "confirm": (
        "That takes about {calls:,} model calls and {tokens:,} tokens{price}. Shall I go ahead?",
        "这大约需要 {calls:,} 次模型调用、{tokens:,} 个词元{price}。要继续吗？",
    ),
    "confirm_more": (
        "I stopped after {calls:,} model calls and {tokens:,} tokens{price}. Shall I go on?",
        "已用去 {calls:,} 次模型调用、{tokens:,} 个词元{price}，我先停下了。要继续吗？",
    ),
    "price": (", about ${cost:.2f}", "，约 {cost:.2f} 美元"),
    "topic": ("Topic", "主题"),
    "claim": ("Claims", "观点"),
    "figure": ("Figures", "数据"),
    "method": ("Methods", "方法"),
    "conclusion": ("Conclusions", "结论"),
}


def fixed_sentence(name: str, question: str, **values: object) -> str:
    """Return the sentence called `name` in the language of `question`, with `values` filled in."""
    english, chinese = _ENGLISH_AND_CHINESE[name]
    return (chinese if is_mostly_han(question) else english).format(**values)
