import pytest

from tools.document import Content, Section
from tools.search.references import referenced_spans

TERMS = "Contents\n2. Fees\n3. End\n\nARTICLE IV Sale\n2. Fees\n2.1 Due monthly.\n2.2 In euros.\n3. End\nBye."
LAW = "第二章 经营者\n第九条 甲。\n第十条 乙。\n第三章 合同\n第二十一条 丙。\n第一百零二条 丁。"


@pytest.mark.parametrize(
    ("content", "query", "expected"),
    [
        (Content(TERMS), "clause 2", ["2. Fees\n2.1 Due monthly.\n2.2 In euros.\n"]),
        (Content(TERMS), "compare sections 2.1 and 2.2", ["2.1 Due monthly.\n", "2.2 In euros.\n"]),
        (Content(TERMS), "article 4", [TERMS[TERMS.index("ARTICLE") :]]),
        (Content(TERMS), "section 9, or the part I like, or 2 fees", []),
        (Content(LAW), "第十条说什么", ["第十条 乙。\n"]),
        (Content(LAW), "第102條", ["第一百零二条 丁。"]),
        (Content(LAW), "第二章", ["第二章 经营者\n第九条 甲。\n第十条 乙。\n"]),
        (
            Content("abcdef", [Section("1 A", 1, 0, 2), Section("Appendix B. X", 1, 2, 6)]),
            "appendix b",
            ["cdef"],
        ),
        (Content("abcdef", page_starts=[0, 2, 4]), "page 2, 第三页 and page 7", ["cd", "ef"]),
        (Content("abcdef", page_starts=[0, 2, 4]), "pp. 2-9", ["cdef"]),
    ],
)
def test_references(content, query, expected):
    assert [content.text[start:end] for start, end in referenced_spans(content, query)] == expected
