"""Markdown in the page, and the policy that keeps any text from running or loading."""

import random
import re

import pytest
from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies, link, open_page, send, token_for
from tests.support.model_server import in_turn

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

RENDER = """async (texts) => {
    const { renderMarkdown } = await import("./web/markdown/view.js");
    const cite = (n) => n > 1 && Object.assign(document.createElement("cite"), { textContent: n });
    return texts.map((text) => renderMarkdown(text, cite).innerHTML);
}"""
DEPTH_AND_TEXT = """async (texts) => {
    const { renderMarkdown } = await import("./web/markdown/view.js");
    const depth = (node) => [...node.children].reduce((most, child) => Math.max(most, depth(child)), 0) + 1;
    return texts.map((text) => renderMarkdown(text)).map((node) => {
        node.querySelector(".plain > button")?.click();
        return [depth(node), node.textContent];
    });
}"""
KEPT_NODES = """async ([start, more]) => {
    const { MarkdownView } = await import("./web/markdown/view.js");
    const view = new MarkdownView();
    const nodes = [...view.show(start).children];
    view.show(start + more);
    return nodes.map((node) => view.element.contains(node));
}"""
DIFFERENT_WHEN_STREAMED = """async (texts) => {
    const { MarkdownView, renderMarkdown } = await import("./web/markdown/view.js");
    // A formula is typeset later if the page is busy.
    const sources = (node) => {
        for (const each of node.querySelectorAll(".formula")) each.replaceChildren();
        return node;
    };
    return texts.filter((text) => {
        const view = new MarkdownView();
        view.show("An earlier\\n\\nattempt\\n\\nthat was\\n\\nrestarted");
        for (let end = 1; end <= text.length; end++) view.show(text.slice(0, end));
        return !sources(view.element).isEqualNode(sources(renderMarkdown(text)));
    });
}"""
EXAMPLES = {
    "**c** ***d*** ~~e~~": "<p><strong>c</strong> <em><strong>d</strong></em> <del>e</del></p>",
    "**a *b* c** *d **e***": "<p><strong>a <em>b</em> c</strong> <em>d <strong>e</strong></em></p>",
    "snake_case_name, 2 * 3 * 4, \\*a\\*": "<p>snake_case_name, 2 * 3 * 4, *a*</p>",
    "**注意：**这里": "<p><strong>注意：</strong>这里</p>",
    "**重要：**请看*“条款”*和~~旧的。~~吧": (
        "<p><strong>重要：</strong>请看<em>“条款”</em>和<del>旧的。</del>吧</p>"
    ),
    "`*a*` ``b ` c`` `d": "<p><code>*a*</code> <code>b ` c</code> `d</p>",
    "one\r\ntwo\r\n\r\n## Three\r\n---": "<p>one<br>two</p><h4>Three</h4><hr>",
    "> a\n> > b": "<blockquote><p>a</p><blockquote><p>b</p></blockquote></blockquote>",
    "- a\n  - b\n\n- c": "<ul><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ul>",
    "3. a\n   b\n- c": '<ol start="3"><li><p>a<br>b</p></li></ol><ul><li><p>c</p></li></ul>',
    "1. a\n  - b\n2. c": "<ol><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>",
    "````text\n```\n<b>\n````\nend": "<figure><pre><code>```\n&lt;b&gt;</code></pre></figure><p>end</p>",
    "a | b\n--|--\n`c` | d \\| e": (
        "<div><table><thead><tr><th>a</th><th>b</th></tr></thead>"
        "<tbody><tr><td><code>c</code></td><td>d | e</td></tr></tbody></table></div>"
    ),
    "[**a**](https://a.test/b_(c)) [1]": '<p><a href="https://a.test/b_(c)"><strong>a</strong></a> [1]</p>',
    "(见 https://a.test/b_c_d。)": '<p>(见 <a href="https://a.test/b_c_d">https://a.test/b_c_d</a>。)</p>',
    "[a](javascript:f()) [b](/v1/me) [c](data:,x)": "<p>[a](javascript:f()) [b](/v1/me) [c](data:,x)</p>",
    "见https://a.test/b。然后**http://c.test**[2]": (
        '<p>见<a href="https://a.test/b">https://a.test/b</a>。然后'
        '<strong><a href="http://c.test">http://c.test</a></strong><cite>2</cite></p>'
    ),
    "[![a](https://a.test/i) [2]](mailto:b@a.test)": '<p><a href="mailto:b@a.test">Image: a [2]</a></p>',
    "[2][3，4] [1, 2] `[2]` \\[2]": (
        "<p><cite>2</cite><cite>3</cite><cite>4</cite> [1, 2] <code>[2]</code> [2]</p>"
    ),
    "[2]: lease.pdf\n\na\n---": "<p><cite>2</cite>: lease.pdf</p><p>a</p><hr>",
    "http://xn--e1a.test": '<p><a href="http://xn--e1a.test">http://xn--e1a.test</a></p>',
    "9. a\n  - b\n10. c\n  - d": (
        '<ol start="9"><li><p>a</p><ul><li><p>b</p></li></ul></li>'
        "<li><p>c</p><ul><li><p>d</p></li></ul></li></ol>"
    ),
    "| a | b |\n|-|-|\n| c | `d || e` \\| f |": (
        "<div><table><thead><tr><th>a</th><th>b</th></tr></thead>"
        "<tbody><tr><td>c</td><td><code>d || e</code> | f</td></tr></tbody></table></div>"
    ),
    "fns[0]()": "<p>fns<span>[0]()</span></p>",
    "a<br>b <xsl:if> &lt;": "<p>a<br>b &lt;xsl:if&gt; &amp;lt;</p>",
}
PIECES = (
    *(*"\n\n\n\n*_`|->#1. a", "\n\n", "\n- ", "\n  ", "\n2. ", "\n```", "\na|b\n-|-\n", "**", "[a](", ")"),
    *("\n$$", "\n\\[", "\\]", "\\"),
)
FLOODS = (*"*[> |\\", "*a ", "*a* ", "**a *b ", "[a](", "![", "`a ``", "- ", "a|\n-|\n", "http://", "\\(")


@pytest.fixture
async def reference(page, server):
    await page.goto(f"{server.url}/docs")
    return page


async def test_markdown_renders_the_same_whole_or_streamed(reference):
    decoration = re.compile(r' (dir|class|title|target|rel)="[^"]*"|<figcaption>.*?</figcaption>')
    rendered = [decoration.sub("", html) for html in await reference.evaluate(RENDER, list(EXAMPLES))]
    assert dict(zip(EXAMPLES, rendered, strict=True)) == EXAMPLES

    chance = random.Random(1)
    texts = [*EXAMPLES, *("".join(chance.choices(PIECES, k=40)) for _ in range(200))]
    assert await reference.evaluate(DIFFERENT_WHEN_STREAMED, texts) == []


async def test_a_growing_text_keeps_the_nodes_of_unchanged_blocks(reference):
    kept = await reference.evaluate(KEPT_NODES, ["# a\n\n- b\n\nc\n\nd", " e\n\nf"])
    assert kept == [True, True, True, False]


async def test_endless_nesting_makes_a_shallow_tree_and_loses_no_words(reference):
    texts = [f"{piece * 2000}inside{piece[::-1] * 2000}\n\nafter" for piece in FLOODS]
    for piece, (depth, text) in zip(FLOODS, await reference.evaluate(DEPTH_AND_TEXT, texts), strict=True):
        assert depth < 70 and "inside" in text and text.endswith("after"), piece


async def test_what_is_too_costly_to_draw_is_folded_and_can_be_shown_as_written(reference):
    floods = ["1. a\n" * 40_000, "- - - a\n" * 20_000, "*a* " * 50_000, "אa " * 60_000, "a" * 200_001]
    for html in await reference.evaluate(RENDER, floods):
        assert html.count("</") < 25_000 and "Show all" in html
    [(_, text)] = await reference.evaluate(DEPTH_AND_TEXT, ["**a**\n\n" * 2500 + "**b**\n\nend"])
    assert text == "a" * 2500 + "**b**\n\nend"


async def test_short_rows_do_not_multiply_into_a_huge_table(reference):
    [html] = await reference.evaluate(RENDER, ["a|" * 200 + "\n" + "-|" * 200 + "\nrow" * 200])
    assert html.count("<td") < 2000 and html.count("row") == 200


async def test_no_text_becomes_markup_or_loads_anything(browser, server):
    bait = f"{server.url}/bait"
    # Without the server's port, whose digits would change how the message is routed from run to run.
    markup = "<img src=/bait onerror=alert(1)><script>alert(1)</script>"
    server.model.script = in_turn(f"{markup}\n\n![secret]({bait})")
    await server.post("/v1/key-info", key="<b>key</b>", value=markup)
    await server.http.put("/v1/documents/d", params={"filename": "<i>.txt", "wait": True}, content=markup)
    async with open_page(browser) as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        await page.goto(link(server, token_for(server)))
        await send(page, markup)
        await expect(bodies(page)).to_have_text([markup, f"{markup}Image: secret"])
        await expect(page.locator(".fact")).to_contain_text(markup)
        await page.locator(".entry").click()
        await expect(page.get_by_role("region", name="Text")).to_have_text(markup)

        assert await page.locator("body :is(img:not(.logo), script, b, i)").count() == 0
        assert all(url.startswith((f"{server.url}/web/", f"{server.url}/v1/")) for url in requested[1:])


async def test_the_policy_would_stop_what_got_past_the_renderer(browser, server, model):
    breaches = """(elsewhere) => new Promise((resolve) => {
        const seen = new Set();
        document.addEventListener("securitypolicyviolation", (event) => {
            if (seen.add(event.effectiveDirective).size === 3) resolve([...seen].sort());
        });
        new Image().src = elsewhere;
        fetch(elsewhere).catch(() => {});
        try { document.body.innerHTML = "<b>"; } catch {}
    })"""
    async with await browser.new_context() as context:
        page = await context.new_page()
        await page.goto(server.url)
        assert await page.evaluate(breaches, model.url) == [
            "connect-src",
            "img-src",
            "require-trusted-types-for",
        ]

    paths = ("/", "/docs", "/web/index.html", "/web/icon.svg")
    policies = {(await server.http.get(path)).headers["content-security-policy"] for path in paths}
    assert len(policies) == 1
    assert (await server.http.get("/web/%2e%2e/page.py")).status_code == 404
