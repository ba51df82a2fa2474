import random

import pytest
from markdown_it import MarkdownIt
from yarl import URL

from assistant.slack.api import is_slack
from assistant.slack.markup import (
    disable_mentions,
    escape,
    paginate,
    to_plain,
    with_sources,
    without_last_word,
)
from tests.support import sqlite_only
from tests.support.slack_server import PING


@pytest.mark.parametrize(
    ("sent", "seen"),
    [
        ("a &lt; b &amp;&amp; c &gt; d", "a < b && c > d"),
        ("&amp;lt;", "&lt;"),
        ("<mailto:ada@example.com|ada@example.com>", "ada@example.com"),
        ("<tel:5550100123|555 010 0123>", "555 010 0123"),
        ("<https://example.com/?a=1&amp;b=2>", "https://example.com/?a=1&b=2"),
        ("<http://example.com|example.com>", "example.com"),
        ("<https://example.com|the docs>", "the docs (https://example.com)"),
        ("<!here> see <#C9|general>, <!subteam^S1|@ops> and <@U7>", "@here see #general, @ops and <@U7>"),
    ],
)
def test_incoming_text_is_what_the_writer_saw(sent, seen):
    assert to_plain(sent) == seen


def test_ordinary_markdown_is_untouched():
    text = "# Hi\n> a < b & **c**\n[x](https://e.com/?a&b) bob@here.com\n"
    text += "```html\n<!DOCTYPE html><!-- x --><p>\n```"
    assert paginate(text) == [text]


def test_no_draft_page_or_notice_can_ping():
    pieces = [
        "<",
        "!",
        "@",
        "\\",
        "channel",
        "here",
        "everyone",
        "subteam^S1",
        "U1",
        ">",
        "|",
        " ",
        "`",
        "_",
        "中",
    ]
    chance, dangerous = random.Random(1), 0
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=12))
        dangerous += bool(PING.search(text))
        drafts = [disable_mentions(without_last_word(text[:length])) for length in range(len(text))]
        # A stream can only be added to, so every draft must be the start of the whole.
        assert all(disable_mentions(text).startswith(draft) for draft in drafts)
        assert not any(map(PING.search, [*paginate(text), escape(text)]))
    assert dangerous > 100
    assert not any(map(PING.search, paginate("x" * 3900 + "@here")))


def test_pages_fit_and_lose_nothing():
    chance = random.Random(2)
    for _ in range(50):
        text = "".join(
            chance.choices(["word ", "句子。", "\n", "\n\n", "x" * 5000], [900, 300, 9, 3, 1], k=3000)
        )
        pages = paginate(text)
        assert "".join(pages).split() == text.split()
        assert max(map(len, pages)) <= 4000


def test_a_cut_code_block_is_code_on_every_page():
    code = "".join(f"print({number})\n" for number in range(1200))
    pages = paginate(f"Here:\n\n```python\n{code}```\n\nDone.")
    blocks = [token for page in pages for token in MarkdownIt().parse(page) if token.type == "fence"]
    assert [block.info for block in blocks] == ["python"] * len(pages) == ["python"] * 4
    assert "".join(block.content for block in blocks) == code


def test_sources_are_shown_as_text():
    source = {"kind": "document", "number": 2, "filename": "[a](b)_c.pdf", "section": "Fees", "page": 3}
    sources = [source | {"quote": "Pay\n*now*."}, source | {"matched": False}, {"kind": "message"}]
    sources.append(source | {"number": None, "filename": "d.md", "page": None, "quote": "Found."})
    assert MarkdownIt().render(with_sources("```\ncut off", sources)) == (
        "<pre><code>cut off\n</code></pre>\n<p><strong>Sources</strong></p>\n"
        "<ul>\n<li>[2] [a](b)_c.pdf, Fees, page 3: “Pay *now*.”</li>\n"
        "<li>d.md, Fees: “Found.”</li>\n</ul>\n"
    )


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://files.slack.com/a", True),
        ("https://slack.com/a", True),
        ("http://files.slack.com/a", False),
        ("https://files.slack.com:8443/a", False),
        ("https://slack.com.example/a", False),
        ("https://files.slack.com@files.example/a", False),
        ("https://notslack.com/a", False),
        ("/a", False),
    ],
)
def test_which_addresses_are_slack(url, trusted):
    assert is_slack(URL(url), URL("https://slack.com/api/")) is trusted


@sqlite_only
async def test_a_reply_reaches_slack_with_its_sums_and_names_escaped(bot, slack, model):
    model.script = lambda body: "**Use** 2*3*4 in __init__.py, not `2*3`."
    await slack.say("How?")
    await bot.settle()
    assert slack.texts() == [r"**Use** 2\*3\*4 in \_\_init\_\_.py, not `2*3`."]
