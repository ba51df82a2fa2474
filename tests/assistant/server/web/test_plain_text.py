"""What a person typed is shown as typed."""

import pytest
from playwright.async_api import expect

from tests.support import sqlite_only
from tests.support.browser import bodies

pytest_plugins = ["tests.support.browser"]
pytestmark = sqlite_only


@pytest.mark.parametrize("role", ["agent", "user"])
async def test_a_persons_message_is_shown_as_typed_with_its_addresses_as_links(chat, role):
    addresses = ["https://shop.test/a_(b)?c=1", "https://zh.wikipedia.org/wiki/北京"]
    text = "2*15*3 euros, *each* \\_ $x$\n# 1 [a](b) ({}). 见{}。谢谢".format(*addresses)
    await chat.evaluate(
        """async (message) => {
            const { renderMessage } = await import("./web/chat/message.js");
            document.body.append(renderMessage({ ...message, created_at: Date.now() }, {}));
        }""",
        {"role": role, "text": text},
    )
    assert await bodies(chat).inner_text() == text
    await expect(bodies(chat).get_by_role("link")).to_have_text(addresses)
