from assistant.server.completions.chat_format import json_response
from assistant.server.completions.reply_stream import ReplyEnd
from memory.llm.model import Usage


async def test_a_link_that_an_operators_tool_cites_does_not_fail_the_response():
    async def reply():
        sources = [{"kind": "order", "url": "https://shop.example.com/orders/7"}]
        yield ReplyEnd("It has shipped.", Usage(), cut_off=False, stored={"sources": sources})

    assert b"It has shipped." in (await json_response(reply(), "any")).body
