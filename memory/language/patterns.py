"""Patterns for what people write, in any letter case and in Simplified or Traditional characters."""

import re

# Only the characters that the patterns use. Each is followed by its Traditional forms.
_FORMS = """
们們 这這 对對 话話 刚剛 说說 讨討 论論 帮幫 给給 为為 诉訴 释釋 译譯 点點 评評 个個 请請 总總 结結
统統 计計 继繼 续續 确確 认認 档檔 报報 书書 册冊 记記 录錄 志誌 举舉 规規 现現 归歸 纳納 综綜 该該
内內 讲講 写寫 么麼 汇匯彙 关關 于於 键鍵 后後 冲衝 没沒 无無 样樣 渐漸 变變 进進 发發 开開 时時 间間
线線 脉脈 络絡 罗羅 条條 过過 几幾 里裡裏 词詞 语語 页頁 节節 数數 项項 种種 处處 张張 类類 单單 问問
题題 户戶 见見 异異 议議 较較 两兩 编編 简簡 约約 协協 资資 讯訊 笔筆 区區 别別
"""
_VARIANTS = {forms[0]: forms for forms in _FORMS.split()}
_ESCAPE_SET_OR_CHARACTER = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|[^\x00-\x7f]")
_IN_A_SET = str.maketrans(_VARIANTS)


def any_of(*alternatives: str) -> re.Pattern[str]:
    """Write Chinese in Simplified characters. The pattern is widened, so a match keeps the words as typed."""
    return re.compile(_ESCAPE_SET_OR_CHARACTER.sub(_widened, "|".join(alternatives)), re.IGNORECASE)


def _widened(part: re.Match[str]) -> str:
    return f"[{_VARIANTS[part[0]]}]" if part[0] in _VARIANTS else part[0].translate(_IN_A_SET)
