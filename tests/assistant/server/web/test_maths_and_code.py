"""Formulas, coloured code and tables in a reply, and copying from it."""

from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import PHONE, bodies, link, open_page, press, token_for

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only

CODE = 'def f(x):\n\treturn "<b>"  # note'
FORMULAS = r"So $\frac{a}{b}$ is \(50%\), for $5."
REPLY = f"{FORMULAS}\n\n$$x^2$$\n\n```python\n{CODE}\n```"
REFUSED = (
    r"\frac{1}{",
    r"\href{https://a.test}{x}",
    r"\includegraphics{https://a.test/i.png}",
    r"\style{position:fixed}{x}",
    r"\class{toast}{x}",
    r"x\ref{a}",
    r"\phantom{}",
    r"\def\a#1{\a{#1#1}}\a x",
    r"\newcommand\a[1]{\a{#1#1}}\a x",
    r"\begin{alignat}{999999999}x\end{alignat}",
    *(f"{command}{{" * 30 + "x" + "}" * 30 for command in (r"\llap", r"\cancelto{a}", r"\equilibriumLeft")),
    r"\bordermatrix{a&b\\c&" * 25 + "x" + "}" * 25,
    r"\llap\bgroup" * 30 + " x" + r"\egroup" * 30,
    r"\sqrt{" * 500 + "x" + "}" * 500,
    "x+" * 5000 + "x",
)
STREAM = """async ([start, more]) => {
    const { MarkdownView } = await import("./web/markdown/view.js");
    const view = new MarkdownView();
    const made = () => [...view.element.querySelectorAll("math, [data-token]")];
    view.show(start);
    while (!made().length) await new Promise(requestAnimationFrame);
    const [first] = made();
    return [...more].map((_, at) => view.show(start + more.slice(0, at + 1)).contains(first));
}"""


async def show(page, server, reply, url=None):
    await server.import_texts(["Show me.", reply], "c")
    await page.goto(link(server, token_for(server), conversation="c").replace(server.url, url or server.url))
    await expect(bodies(page)).to_have_count(2)
    return bodies(page).last


async def test_formulas_are_typeset_and_code_is_coloured_in_both_themes(page, server):
    reply = await show(page, server, REPLY)
    await expect(reply.locator("math")).to_have_text(["ab", "50%", "x2"])
    await expect(reply.locator("math[display=block] msup")).to_be_visible()
    await expect(reply.locator("[data-token=keyword]")).to_have_text(["def", "return"])
    assert await reply.locator("pre").text_content() == CODE

    colours = []
    for theme in ("light", "dark"):
        await page.emulate_media(color_scheme=theme)
        for part in ("pre", "[data-token=keyword]", "[data-token=string]"):
            colours.append(await reply.locator(part).first.evaluate("each => getComputedStyle(each).color"))
    assert len(set(colours)) == len(colours)


async def test_a_reply_that_needs_no_library_loads_none_and_one_that_gets_none_keeps_its_source(page, server):
    asked = []

    async def refuse(route):
        asked.append(route.request.url)
        await route.abort()

    await page.route("**/vendor/{temml,highlight.js}/*", refuse)
    await show(page, server, "$5 and $10\n\n```\nplain\n```")
    assert asked == []

    await server.import_texts(["Go on.", REPLY], "other")
    async with page.expect_event("requestfailed"):
        await page.evaluate("location.hash = 'conversation=other'")
    await expect(bodies(page).last).to_contain_text(FORMULAS)


async def test_tex_that_is_bad_links_loads_or_has_no_bound_stays_as_its_source(page, server):
    sources = [f"$${tex}$$" for tex in REFUSED]
    allowed = r"$\textcolor{white}{a} \label{b} \kern{9999em} c$"
    reply = await show(page, server, "\n\n".join([allowed, *sources, allowed]))
    # Work that waits is done from the end, and the rest from the start.
    await expect(reply.locator("math")).to_have_count(2)
    assert await reply.locator(".display").all_text_contents() == sources
    assert await reply.locator("a, img, [href], [id], [mathcolor], [style*=color]").count() == 0
    assert (await reply.locator("math").first.bounding_box())["width"] < 300


async def test_a_growing_block_keeps_its_formulas_and_its_coloured_code(page, server):
    await page.goto(f"{server.url}/docs")
    for start, more in (("- $a$", " and $b$\n- c"), ("```js\n" + "let a = 1;\n" * 400, "let b;\n```")):
        assert all(await page.evaluate(STREAM, [start, more]))


async def test_copying_gives_the_source_also_on_plain_http(page, server):
    # Browsers trust loopback addresses, so the page gets another name, which only this test resolves.
    url = "http://chat.test"

    async def from_server(route):
        await route.fulfill(response=await route.fetch(url=route.request.url.replace(url, server.url)))

    async def pasted():
        box = page.get_by_role("textbox", name="Message")
        await box.fill("")
        await box.press("ControlOrMeta+v")
        return await box.input_value()

    await page.route(f"{url}/**", from_server)
    await page.route_web_socket("**", lambda _: None)
    reply = await show(page, server, REPLY, url)
    await expect(reply.locator("math")).to_have_count(3)
    assert not await page.evaluate("isSecureContext")

    await press(reply, "Copy the code")
    assert await pasted() == CODE
    await reply.hover()
    await press(page.get_by_role("article").last, "Copy the message")
    assert await pasted() == REPLY
    await page.get_by_role("textbox", name="Message").blur()
    await reply.locator("p").first.select_text()
    await page.keyboard.press("ControlOrMeta+c")
    assert (await pasted()).strip() == FORMULAS
    await page.unroute_all(behavior="ignoreErrors")


async def test_chinese_columns_stay_readable_on_a_phone(browser, server):
    cells = ["标准套餐", "包含所有基础功能以及每月十次的人工客服支持", *["internationalization"] * 3]
    lines = """cell => {
        const range = new Range();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    }"""
    async with open_page(browser, **PHONE) as page:
        reply = await show(page, server, "a|b|c|d|e\n-|-|-|-|-\n" + "|".join(cells))
        short, long = [await reply.locator("td").nth(at).evaluate(lines) for at in (0, 1)]
        assert short == 1 and long <= 3
        assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
