from memory.language.scripts import has_han, is_mostly_han, starts_full_width


def test_a_chinese_name_does_not_make_a_text_chinese():
    english, chinese = "What does the contract say about 王芳?", "合同里的 SLA 是什么？"
    assert has_han(english) and has_han(chinese) and not has_han("こんにちは, café")
    assert is_mostly_han(chinese) and not is_mostly_han(english) and not is_mostly_han("")


def test_full_width_text_includes_kana_and_punctuation_but_not_korean():
    assert all(map(starts_full_width, ["合同", "かな", "，a", "。"]))
    assert not any(map(starts_full_width, ["a合同", "한국", ""]))
