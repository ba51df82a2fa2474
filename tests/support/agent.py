"""An agent's loop on OpenAI's own client, with tools that the test answers for."""

import json
import re

import pytest
from openai import APIStatusError, AsyncOpenAI

from tests.support.model_server import in_turn
from tests.support.server import KEY, OWNER
from tools.tool import Tool


def tool(name, description="Does something."):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def user(text):
    return {"role": "user", "content": text}


def result(call, content):
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


def only_replies(script):
    """Return a script that leaves the server's own tasks, such as summaries, to the default."""
    return lambda body: script(body) if body.get("stream") else None


async def refusal(request):
    """Return the status and the code with which a request fails."""
    with pytest.raises(APIStatusError) as raised:
        await request
    return raised.value.status_code, raised.value.code


class Agent:
    """Sends requests in one conversation. It keeps no history of its own."""

    def __init__(self, server, conversation="c", *, stream=False, key=KEY):
        self.server, self.conversation, self.stream = server, conversation, stream
        self.tools = [tool("weather"), tool("book")]
        self._client = AsyncOpenAI(
            base_url=f"{server.url}/v1", api_key=key, max_retries=0, http_client=server.http
        )

    def script(self, *replies):
        """Have the model give these replies in order, and then repeat the last.

        Asked what a text wishes, it takes any "forget" in it for a wish.
        """
        script = only_replies(in_turn(*replies))

        def answer(body):
            if "`forget: `" not in body["messages"][0]["content"]:
                return script(body)
            wish = re.search(r"forget ([\w ]+)", body["messages"][-1]["content"])
            return f"forget: {wish[1]}" if wish else "no"

        self.server.model.script = answer

    def add_servers_tool(self):
        """Give the server a tool of the operator's, `stock`."""

        async def stock(context):
            """Look up the stock."""
            return "7 left"

        self.server.service.assistant.tools.append(Tool(stock))

    async def ask(self, *messages, headers=None, **fields):
        """Return the assistant's message, as the next request would hold it."""
        headers = {"X-Conversation-Id": self.conversation, "X-User-Id": OWNER} | (headers or {})
        fields = {
            "model": "any",
            "messages": messages,
            "tools": self.tools,
            "extra_headers": headers,
        } | fields
        if not self.stream:
            self.completion = await self._client.chat.completions.create(**fields)
            choice = self.completion.choices[0]
            text, finish = choice.message.content, choice.finish_reason
            calls = choice.message.tool_calls or []
        else:
            chunks = await self._client.chat.completions.create(**fields, stream=True)
            choices = [chunk.choices[0] async for chunk in chunks]
            text, finish = "".join(each.delta.content or "" for each in choices), choices[-1].finish_reason
            calls = [call for each in choices for call in each.delta.tool_calls or ()]
        assert finish == ("tool_calls" if calls else "stop")
        made = [call.model_dump(include={"id", "type", "function"}) for call in calls]
        return {"role": "assistant", "content": text or None} | ({"tool_calls": made} if made else {})

    async def run(self, *messages, answer=lambda call: "sunny", **fields):
        """Answer calls until there are none, and return the whole history."""
        history = [*messages, await self.ask(*messages, **fields)]
        while calls := history[-1].get("tool_calls"):
            history += [result(call, answer(call)) for call in calls]
            history.append(await self.ask(*history, **fields))
        return history

    async def log(self):
        """Return the live messages as their roles and texts, in order."""
        messages = [each for each in await self.server.messages(self.conversation) if not each["superseded"]]
        return [
            f"{each['role']}: {each['text']}"
            for each in sorted(messages, key=lambda m: (m["turn"], m["seq"]))
        ]

    @property
    def requests(self):
        """The model's requests for replies."""
        return [body for body in self.server.model.requests if body.get("stream")]

    @property
    def prompt(self):
        return json.dumps(self.requests[-1]["messages"], ensure_ascii=False)

    @property
    def offered(self):
        return [each["function"]["name"] for each in self.requests[-1].get("tools", ())]
