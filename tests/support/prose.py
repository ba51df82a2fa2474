"""Seeded filler text."""

_WORDS = {
    "english": ["garden", "river", "budget", "ticket", "window", "coffee", "planning", "museum", "quiet"],
    "chinese": ["花园", "河流", "预算", "车票", "窗户", "咖啡", "计划", "博物馆", "安静"],
    "odd": ["😀", "naïve", "</recall>", "<|endoftext|>", "\n\n", "    ", "x_1=f(y)", "Привет", "ｆｕｌｌ"],
}


def prose(rng, words, language=None):
    language = language or rng.choice(list(_WORDS))
    space, stop = ("", "。") if language == "chinese" else (" ", ". ")
    sentences = (rng.choices(_WORDS[language], k=min(9, left)) for left in range(words, 0, -9))
    return "".join(space.join(sentence) + stop for sentence in sentences).rstrip()
