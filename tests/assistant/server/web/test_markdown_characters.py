"""Markdown takes only its own marks out of a reply."""

import random
import re

import pytest

from tests.support import sqlite_only
from tests.support.markdown import AWKWARD_CELLS, LITERALS, query_table

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

RENDER = """async (texts) => {
    const { renderMarkdown } = await import("./web/markdown/view.js");
    return texts.map((text) => renderMarkdown(text)).map((node) => {
        for (const each of node.querySelectorAll("br")) each.replaceWith("\\n");
        for (const each of node.querySelectorAll(".formula")) each.replaceWith(`⟦${each.dataset.source}⟧`);
        const links = [...node.querySelectorAll("a")].map((link) => decodeURI(link.getAttribute("href")));
        return { text: node.textContent, html: node.innerHTML, links };
    });
}"""
MARKED = {
    "*one two*": "one two",
    "**one**": "one",
    "***one***": "one",
    "_one_": "one",
    "__one two__": "one two",
    "~~one~~": "one",
    "请**注意：**这里": "请注意：这里",
    "、*大事*です": "、大事です",
    "**10,000원**입니다": "10,000원입니다",
    "`*a*`": "*a*",
    r"\*a\*": "*a*",
    "[北京](https://zh.wikipedia.org/wiki/北京)": "北京",
    r"$a_1*b_2*\{c\}$": r"⟦$a_1*b_2*\{c\}$⟧",
    r"\(a*b*c\)": r"⟦\(a*b*c\)⟧",
}
HTML = {
    "**2*3*4** *a*b*c*": "<strong>2*3*4</strong> <em>a*b*c</em>",
    "**use *args** **__init__.py**": "<strong>use *args</strong> <strong>__init__.py</strong>",
    r"**C:\dir\** **src/** **/etc/hosts**": (
        r"<strong>C:\dir\</strong> <strong>src/</strong> <strong>/etc/hosts</strong>"
    ),
    "用*args和**kwargs传**任意**参数": "用*args和**kwargs传<strong>任意</strong>参数",
    "**Machine Learning 模型**是": "<strong>Machine Learning 模型</strong>是",
    "**5**kg, **Note:**text": "<strong>5</strong>kg, <strong>Note:</strong>text",
    "用Python**很好**，共**3**个": "用Python<strong>很好</strong>，共<strong>3</strong>个",
    "**「重要」**です、**중요**합니다": "<strong>「重要」</strong>です、<strong>중요</strong>합니다",
    "(*a*), “*b*”—*c.* ✅**d**": "(<em>a</em>), “<em>b</em>”—<em>c.</em> ✅<strong>d</strong>",
    "***a** b* ***c* d** ~~**e**~~": (
        "<em><strong>a</strong> b</em> <strong><em>c</em> d</strong> <del><strong>e</strong></del>"
    ),
    r"\#1 \_\_c\_\_ \$x\$ \[2\] \`d\` \$5 2\*3": "#1 __c__ $x$ [2] `d` $5 2*3",
    "the $n$th": "the ⟦$n$⟧th",
    "* * * * * job": "* * * * * job",
    "**$20**/**$30**": "<strong>$20</strong>/<strong>$30</strong>",
    "$$ - $$$. A ($$)": "$$ - $$$. A ($$)",
    "1\\. a\n\\- b\n\\# c": "1. a\n- b\n# c",
    "**yes**/**no**": "<strong>yes</strong>/<strong>no</strong>",
    ">= 3": "&gt;= 3",
    "C:\\dir\\\nmake \\\nall": "C:\\dir\\\nmake \\\nall",
    "$x$, $2^n$个, $ a^2 $ and **$f(x)$**": "⟦$x$⟧, ⟦$2^n$⟧个, ⟦$ a^2 $⟧ and <strong>⟦$f(x)$⟧</strong>",
    "$5 for $x$ [2], $$ or $$$": "$5 for ⟦$x$⟧ [2], $$ or $$$",
    "$$\na\n+ b\n- c\n$$ [2]": "⟦$$\na\n+ b\n- c\n$$⟧ [2]",
    "\\[\nx \\\\[2pt]\n\\]": "⟦\\[\nx \\\\[2pt]\n\\]⟧",
    "so $$a\n$$": "so ⟦$$a\n$$⟧",
    "\\[ a_1 \\\\ b": "\\[ a_1 \\\\ b",
}
# Each text has its address in braces.
ADDRESSES = (
    "见{https://zh.wikipedia.org/wiki/北京市}。然后",
    "{https://zh.wikipedia.org/wiki/2008年夏季奥林匹克运动会}",
    "（{https://zh.wikipedia.org/wiki/苹果_(消歧义)}）",
    "{https://ja.wikipedia.org/wiki/ドナルド・キーン}、",
    "{https://a.test/s?q=天气&page=2}查看",
    "{https://a.test/files/2024年报.pdf}里有",
    "{https://a.test/item/北京}和{https://b.test/c}",
    "访问{https://a.test}了解，或{https://a.test/}获取，或{https://a.test/docs}查看",
    "{https://en.wikipedia.org/wiki/Python}了解更多",
    "{https://a.test}에서",
    "({https://de.wikipedia.org/wiki/Köln}), {http://[::1]:8000/_a_/~b}.",
)


@pytest.fixture
async def render(page, server):
    await page.goto(f"{server.url}/docs")
    return lambda texts: page.evaluate(RENDER, list(texts))


async def test_any_mix_of_code_sums_paths_and_markup_loses_only_the_markup(render):
    shown = {literal: literal for literal in LITERALS} | MARKED
    chance = random.Random(1)
    mixes = [[piece] for piece in shown] + [chance.choices(list(shown), k=6) for _ in range(1500)]
    expected = {}
    for pieces in mixes:
        gap = chance.choice((" and then some ", ", or ", "\nor "))
        expected[f"See {gap.join(pieces)}"] = f"See {gap.join(shown[piece] for piece in pieces)}"
    found = [each["text"] for each in await render(expected)]
    assert [(text, got) for text, got in zip(expected, found, strict=True) if got != expected[text]][:5] == []


async def test_real_emphasis_escapes_and_formulas_are_read(render):
    found = [re.sub(r"</?p\b[^>]*>", "", each["html"]) for each in await render(HTML)]
    assert dict(zip(HTML, found, strict=True)) == HTML

    numbers, table = await render(["1. a\n1. b\n\nor\n\n5. c\n9. d", "a|b\n-|-\n$|x|$ | `a|b`"])
    assert re.findall("<li[^>]*>", numbers["html"]) == ["<li>", "<li>", "<li>", '<li value="9">']
    assert "<td>⟦$|x|$⟧</td><td><code>a|b</code></td>" in table["html"]


async def test_the_cells_of_a_querys_result_are_shown_as_they_are(render):
    [table] = await render([query_table()])
    assert table["text"] == "h" * len(AWKWARD_CELLS) + "".join(AWKWARD_CELLS)


async def test_an_address_keeps_its_own_chinese_and_leaves_the_sentences(render):
    texts = [re.sub("[{}]", "", marked) for marked in ADDRESSES]
    found = [(each["text"], each["links"]) for each in await render(texts)]
    assert found == [
        (text, re.findall("{(.*?)}", marked)) for text, marked in zip(texts, ADDRESSES, strict=True)
    ]
