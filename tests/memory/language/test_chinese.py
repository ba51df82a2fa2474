import random

from memory.key_info.capture.secrets import mask_secrets
from memory.key_info.labels import sole_kind
from memory.language.chinese import SIMPLIFIED_FORMS, to_simplified
from memory.language.patterns import any_of
from memory.language.scripts import HAN


def test_traditional_characters_become_simplified_and_nothing_moves():
    assert to_simplified("這裡的 SLA 是什麼？") == "这里的 SLA 是什么？"
    rng = random.Random(0)
    characters = [*SIMPLIFIED_FORMS, *"a \n\x00\ud800😀𠀀简" * 500]
    for _ in range(200):
        text = "".join(rng.choices(characters, k=20))
        assert to_simplified(text) == "".join(map(to_simplified, text))
        assert len(to_simplified(text)) == len(text)


def test_a_pattern_matches_either_script_and_keeps_what_was_typed():
    pattern = any_of(r"总结[这该]份(\w+)", r"\bsum up\b", f"^[{HAN}]$")
    assert pattern.search("請總結這份報告")[1] == "報告"
    assert pattern.search("请总结该份报告")[1] == "报告"
    assert pattern.search("Sum up") and pattern.search("龍") and not pattern.search("總結那份報告")


def test_keys_and_secrets_are_recognised_in_traditional_characters():
    assert sole_kind("電話") == sole_kind("电话") == "phone"
    assert sole_kind("過敏") is None
    assert mask_secrets("這是我的密碼：abc12345，謝謝") == "這是我的密碼：********，謝謝"
